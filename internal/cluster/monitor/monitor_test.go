package monitor_test

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulsarwire/pulsarwire/conn/observe"
	"github.com/pulsarwire/pulsarwire/internal/cluster/monitor"
)

func TestHandlesCountForThemselvesAndTheirClient(t *testing.T) {
	var events []string
	client := &monitor.Monitor{Logger: slog.New(slog.DiscardHandler), Hooks: observe.Hooks{
		Receive: func(e observe.Receive) { events = append(events, "receive "+e.Topic) },
		Ack:     func(e observe.Ack) { events = append(events, "ack "+e.Topic) },
		Problem: func(e observe.Problem) { events = append(events, e.Err.Error()+" "+e.Topic) },
	}}
	sender, receiver := client.Child(), client.Child()
	var sends monitor.Sends
	sends.Add(observe.Send{Messages: 2, Bytes: 30, Latency: 400})
	sends.Add(observe.Send{Messages: 5, Bytes: 60, Err: errors.New("refused")})
	sender.CountSends(&sends)
	receiver.CountReceive(observe.Receive{Topic: "a", Messages: 7, Bytes: 80, Redelivered: true})
	receiver.CountReceive(observe.Receive{Topic: "b", Messages: 1, Bytes: 10})
	receiver.Ack(observe.Ack{Topic: "b"})
	receiver.Problem(observe.Reader, "c", errors.New("gap"))

	want := observe.Stats{MessagesSent: 2, BytesSent: 30, BatchesSent: 1, SendLatency: 400, MessagesFailed: 5, Errors: 1}
	assert.Equal(t, want, sender.Stats())
	want.MessagesReceived, want.BytesReceived, want.Redeliveries, want.Errors = 8, 90, 7, 2
	assert.Equal(t, want, client.Stats())
	assert.Equal(t, []string{"ack b", "gap c"}, events)
}
