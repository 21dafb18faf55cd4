package producer

import (
	"context"
	"time"

	"github.com/pulsarwire/pulsarwire/conn/observe"
	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/internal/link"
	"github.com/pulsarwire/pulsarwire/internal/retry"
	"github.com/pulsarwire/pulsarwire/producer/internal/batch"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/wire"
)

// start begins attaching, unless that has begun or the partition is closed. Until it succeeds, batches
// are built on the terms given. A late partition starts after Open has returned, so it waits out a refusal.
func (pt *partition) start(expected *batch.Terms, late bool) *cluster.Attachment {
	pt.mu.Lock()
	defer pt.mu.Unlock()
	if p := pt.producer; pt.attachment == nil && !pt.closed {
		pt.terms.Store(expected)
		pt.attachment = p.client.Attach(cluster.Spec{
			Role: observe.Producer, Topic: pt.topic, Monitor: p.monitor,
			Patient: late || p.config.Access == WaitForExclusive, Late: late,
			// The broker hangs up on the next send of a producer that it has evicted.
			Private: p.config.Access != Shared,
			Attach:  pt.attach, Detached: pt.onDetached, Failed: pt.onFailed,
		})
	}
	return pt.attachment
}

// startLazily starts the partition at its first message. A named producer waits,
// since it must number on from the last sequence id that the broker has for it.
func (pt *partition) startLazily(ctx context.Context) error {
	p := pt.producer
	attachment := pt.start(p.firstTerms, true)
	if refusal := pt.status().refusal; refusal != nil {
		return refusal
	}
	if p.config.Name != "" {
		waiting, cancel := context.WithTimeout(ctx, p.config.SendTimeout)
		defer cancel()
		if err := attachment.Ready(waiting); err != nil && ctx.Err() == nil && waiting.Err() != nil {
			return p.timedOut(attachment.LastError())
		} else if err != nil {
			return err
		}
	}
	pt.usable.Store(true)
	return nil
}

// retryStart tries again on a new or lazy partition whose first attachment has failed, as
// when it is missing or over its quota. It goes on refusing messages until it is attached.
func (pt *partition) retryStart(ctx context.Context) {
	pt.mu.Lock()
	ended, startFailed := pt.attachment, pt.startFailed
	pt.mu.Unlock()
	if !startFailed {
		return
	}
	ended.Close(ctx)
	pt.change(func() { pt.attachment, pt.startFailed = nil, false })
	pt.start(pt.terms.Load(), true)
}

func (pt *partition) attach(ctx context.Context, s *cluster.Session) error {
	var slack time.Duration // only the socket's reader uses it
	s.Register(link.Handlers{
		Receipts: func(burst []wire.ReceiptCommand) { pt.onReceipts(s, burst) },
		Wake:     func() { pt.change(func() { slack = pt.queue.Slack(nowOnce(&pt.burstAt), s.Link.RoundTrip()) }) },
		Slack:    func() time.Duration { return slack },
		Event:    func(command *proto.BaseCommand) { pt.onEvent(s, command) },
	})
	terms, lastID, err := pt.registration.request(ctx, s, string(pt.terms.Load().Name))
	if pt.registration.granted && cluster.IsRefusal(err, proto.ServerError_ProducerBlockedQuotaExceededException) {
		// The policy asks that sends fail, but only until the backlog shrinks.
		pt.refuseAll(err)
		return retry.Transient(err)
	} else if err != nil {
		return err
	}
	pt.producer.memory.fitTo(s.RoundTrip())
	pt.change(func() {
		pt.terms.Store(terms)
		pt.refuse(nil)
		if lastID >= 0 {
			pt.builder.Close() // so that the queue checks their ids too
		}
		pt.builder.SkipTo(lastID)
		if pt.migrations != s.Migrations {
			pt.migrations = s.Migrations
			pt.queue.Move()
		}
		pt.queue.Attach(lastID, terms.MaxEntrySize)
		pt.session, pt.trouble, pt.linkFull = s, nil, false
		pt.setDetached(false)
	})
	return nil
}

// onReceipts leaves the rest of the work to the end of the read that they came in.
func (pt *partition) onReceipts(s *cluster.Session, burst []wire.ReceiptCommand) {
	pt.mu.Lock()
	defer pt.mu.Unlock()
	if s != pt.session {
		return
	}
	for _, receipt := range burst {
		pt.queue.Confirm(int64(receipt.SequenceID), receipt.Position, nowOnce(&pt.burstAt))
	}
}

func (pt *partition) onEvent(s *cluster.Session, command *proto.BaseCommand) {
	if command.GetType() != proto.BaseCommand_SEND_ERROR {
		return
	}
	answer := command.GetSendError()
	refusal := &wire.BrokerError{Code: answer.GetError(), Message: answer.GetMessage()}
	if refusal.Retryable() {
		s.Drop(refusal) // all that is unconfirmed is sent again in order
		pt.mu.Lock()
		defer pt.mu.Unlock()
		if s == pt.session {
			pt.queue.Postpone(int64(answer.GetSequenceId()), refusal)
		}
		return
	}
	// After a ChecksumError the broker stores what follows, so deduplication would
	// take a resend for a repeat. It fails like any other refusal.
	pt.change(func() {
		if s == pt.session {
			pt.queue.Refuse(int64(answer.GetSequenceId()), refusal)
		}
		// This can follow the end of its session, and be the only word: a topic that is
		// terminated during a write tells producers from then on to try again later.
		if refusal.Code == proto.ServerError_TopicTerminatedError && pt.attachment != nil {
			pt.attachment.Fail(refusal)
		}
	})
}

func (pt *partition) onDetached(cause error) {
	pt.change(func() {
		pt.session, pt.trouble = nil, cause
		pt.queue.Detach()
		pt.setDetached(true)
	})
}

func (pt *partition) onFailed(err error) {
	pt.refuseAll(err)
	pt.change(func() { pt.startFailed = !pt.registration.granted })
}

// refuseAll fails the messages that the partition has, and those to come.
func (pt *partition) refuseAll(cause error) {
	pt.change(func() {
		pt.refuse(cause)
		pt.failAll(cause)
	})
}

// refuse sets why the partition takes no messages; nil for no reason. It needs the lock.
func (pt *partition) refuse(cause error) {
	if !pt.closed {
		pt.refusal = cause
		pt.refusing.Store(cause != nil)
		pt.producer.memory.Wake()
	}
}

func (pt *partition) setDetached(detached bool) {
	switch p := pt.producer; {
	case pt.detached.Swap(detached) == detached:
	case detached:
		p.router.detached.Add(1)
		p.memory.Wake()
	default:
		p.router.detached.Add(-1)
	}
}

// close refuses messages for good. Those that the partition has are still sent.
func (pt *partition) close() {
	pt.change(func() {
		pt.refuse(errClosed())
		pt.closed = true
	})
}

// stop ends the timer of a partition that has no batches, and returns its attachment, or nil.
func (pt *partition) stop() *cluster.Attachment {
	pt.mu.Lock()
	defer pt.mu.Unlock()
	if pt.timer != nil {
		pt.timer.Stop()
	}
	return pt.attachment
}
