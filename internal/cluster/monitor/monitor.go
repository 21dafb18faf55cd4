// Package monitor turns what happens in a client into counters, health, hook calls and log lines.
package monitor

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/pulsarwire/pulsarwire/conn/observe"
)

// Counter names one field of observe.Stats.
type Counter int

// The counters.
const (
	Attached Counter = iota
	Reconnects
	Errors
	MessagesSent
	BytesSent
	BatchesSent
	MessagesFailed
	MessagesMaybeStoredTwice
	SendLatency
	PendingBytes
	MessagesReceived
	BytesReceived
	Redeliveries
	PrefetchedBytes
	MessagesDropped
	Gaps
	counterCount
)

// Monitor belongs to a client or to one of its handles. Add, CountSends and CountReceive never
// run user code; the other methods do, so no lock may be held over them.
type Monitor struct {
	Hooks  observe.Hooks
	Logger *slog.Logger

	parent *Monitor
	counts [counterCount]atomic.Int64
	health health
	closed atomic.Pointer[error]
}

// Child returns a monitor whose counts also add to m's.
func (m *Monitor) Child() *Monitor { return &Monitor{Hooks: m.Hooks, Logger: m.Logger, parent: m} }

// Add changes a counter.
func (m *Monitor) Add(c Counter, n int) { m.add(c, int64(n)) }

func (m *Monitor) add(c Counter, n int64) {
	for ; m != nil; m = m.parent {
		m.counts[c].Add(n)
	}
}

// Stats reads the counters.
func (m *Monitor) Stats() observe.Stats {
	get := func(c Counter) int64 { return m.counts[c].Load() }
	return observe.Stats{
		Attached: get(Attached), Reconnects: get(Reconnects), Errors: get(Errors),
		MessagesSent: get(MessagesSent), BytesSent: get(BytesSent), BatchesSent: get(BatchesSent),
		MessagesFailed: get(MessagesFailed), SendLatency: time.Duration(get(SendLatency)), PendingBytes: get(PendingBytes),
		MessagesReceived: get(MessagesReceived), BytesReceived: get(BytesReceived), Redeliveries: get(Redeliveries),
		PrefetchedBytes: get(PrefetchedBytes), MessagesDropped: get(MessagesDropped), Gaps: get(Gaps),
		MessagesMaybeStoredTwice: get(MessagesMaybeStoredTwice),
	}
}

// State reports a change of an attachment's state.
func (m *Monitor) State(change observe.StateChange) {
	level := slog.LevelInfo
	attrs := []slog.Attr{slog.String("topic", change.Topic), slog.String("broker", change.Broker)}
	if change.Err != nil {
		level, attrs = slog.LevelWarn, append(attrs, slog.String("cause", change.Err.Error()))
	}
	if change.State == observe.Failed {
		level = slog.LevelError
	}
	m.Logger.LogAttrs(context.Background(), level, string(change.Role)+" "+string(change.State), attrs...)
	if m.Hooks.State != nil {
		m.Hooks.State(change)
	}
}

// Sends sums the outcomes of batches that came together, so that the shared counters change only once.
type Sends [counterCount]int64

// Add takes one batch's outcome.
func (s *Sends) Add(send observe.Send) {
	if send.Err != nil {
		s[MessagesFailed] += int64(send.Messages)
		s[Errors]++
		return
	}
	s[MessagesSent] += int64(send.Messages)
	s[BytesSent] += int64(send.Bytes)
	s[BatchesSent]++
	s[SendLatency] += int64(send.Latency)
	if send.MaybeStoredTwice {
		s[MessagesMaybeStoredTwice] += int64(send.Messages)
	}
}

// CountSends counts outcomes. The producer calls the hook itself, later.
func (m *Monitor) CountSends(sends *Sends) {
	for c, n := range sends {
		if n != 0 {
			m.add(Counter(c), n)
		}
	}
}

// CountReceive counts an entry that is being handed over. The reader calls the hook itself, later.
func (m *Monitor) CountReceive(receive observe.Receive) {
	m.Add(MessagesReceived, receive.Messages)
	m.Add(BytesReceived, receive.Bytes)
	if receive.Redelivered {
		m.Add(Redeliveries, receive.Messages)
	}
}

// Ack reports a group of acknowledgements.
func (m *Monitor) Ack(ack observe.Ack) {
	if m.Hooks.Ack != nil {
		m.Hooks.Ack(ack)
	}
}

// Problem reports trouble that the handle goes on after.
func (m *Monitor) Problem(role observe.Role, topic string, err error) {
	m.Add(Errors, 1)
	m.Logger.Warn(string(role)+" problem", "topic", topic, "cause", err.Error())
	if m.Hooks.Problem != nil {
		m.Hooks.Problem(observe.Problem{Role: role, Topic: topic, Err: err})
	}
}
