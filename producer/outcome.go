package producer

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulsarwire/pulsarwire/conn/observe"
	"github.com/pulsarwire/pulsarwire/internal/cluster/monitor"
	"github.com/pulsarwire/pulsarwire/producer/internal/batch"
	"github.com/pulsarwire/pulsarwire/producer/internal/callback"
	"github.com/pulsarwire/pulsarwire/producer/internal/pending"
)

// report counts the outcomes of popped items, and then passes them on. It takes the items over, and never waits.
func (p *Producer) report(first *pending.Item) {
	var sends monitor.Sends
	for it := first; it != nil; it = it.Next {
		sends.Add(eventOf(it))
	}
	p.monitor.CountSends(&sends)
	for it := first; it != nil; {
		next := it.Next
		p.passOn(it)
		it = next
	}
}

func (p *Producer) passOn(it *pending.Item) {
	b, outcome, reported := it.Batch, &it.Outcome, it.Reported
	if outcome.Err != nil {
		failure := sendErrorOf(outcome)
		outcome.Err = failure
		if appended := outcome.Messages - len(b.Waiters); appended > 0 && (b.Txn == nil || !b.Txn.Abandoned()) {
			p.failures.record(SendError{Topic: failure.Topic, Messages: appended, MaybeStored: failure.MaybeStored, Err: failure.Err})
		}
	}
	if b.Txn != nil {
		b.Txn.Finish(outcome.Err)
	}
	for _, w := range b.Waiters {
		w.Batch = nil
		w.Done <- *outcome
	}
	if len(b.Listeners) > 0 || p.monitor.Hooks.Send != nil {
		p.monitor.Add(monitor.PendingBytes, b.Size())
		p.callbacks.Add(it, b.Size())
	} else {
		it.Free()
	}
	if reported != nil {
		close(reported)
	}
}

func sendErrorOf(o *batch.Outcome) *SendError {
	return &SendError{Topic: o.ID.Topic, Messages: o.Messages, MaybeStored: o.MaybeStored, Err: o.Err}
}

func eventOf(it *pending.Item) observe.Send {
	o := &it.Outcome
	return observe.Send{
		Topic: o.ID.Topic, Messages: o.Messages, Bytes: it.Batch.PayloadBytes, Latency: o.Latency, Err: o.Err, MaybeStoredTwice: o.MaybeStoredTwice,
	}
}

// receiptOf returns the outcome of one message of a batch.
func receiptOf(o *batch.Outcome, at batch.Place) (r Receipt, err error) {
	if o.Err != nil {
		return r, o.Err
	}
	r.MessageID, r.SequenceID, r.Duplicate, r.MaybeStoredTwice = o.ID, at.SequenceID, o.Duplicate, o.MaybeStoredTwice
	if o.ID.BatchSize > 0 {
		r.Position.BatchIndex = at.Index
	}
	return r, nil
}

// callbackFunc is what AppendFunc takes.
type callbackFunc func(Receipt, error)

func (f callbackFunc) Call(o *batch.Outcome, at batch.Place) { f(receiptOf(o, at)) }

// runCallbacks calls the Send hook and a batch's callbacks.
func (p *Producer) runCallbacks(it *pending.Item) {
	if hook := p.monitor.Hooks.Send; hook != nil {
		p.callbacks.Begin()
		hook(eventOf(it))
	}
	for _, l := range it.Batch.Listeners {
		p.callbacks.Begin()
		l.Callback.Call(&it.Outcome, l.Place)
	}
	p.monitor.Add(monitor.PendingBytes, -it.Batch.Size())
	it.Free()
}

// awaitCallbacks holds back a message that would add to a full backlog of callbacks.
// One that adds only a call of the Send hook has more room, since a callback may send it.
func (p *Producer) awaitCallbacks(ctx context.Context, hasCallback bool) error {
	var slack int64
	if !hasCallback {
		slack = p.callbacks.Limit()
	}
	if p.callbacks.Admits(slack) {
		return nil
	}
	if p.config.FailWhenFull {
		return ErrFull
	}
	switch err := p.callbacks.AwaitRoom(ctx, slack); {
	case errors.Is(err, callback.ErrStuck):
		p.monitor.Problem(observe.Producer, p.Topic(), err)
	case err != nil:
		return fmt.Errorf("wait for memory that callbacks hold: %w", err)
	}
	return nil
}
