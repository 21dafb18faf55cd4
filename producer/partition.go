package producer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarwire/pulsarwire/internal/backoff"
	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/internal/lifecycle"
	"github.com/pulsarwire/pulsarwire/internal/link"
	"github.com/pulsarwire/pulsarwire/internal/retry"
	"github.com/pulsarwire/pulsarwire/producer/internal/batch"
	"github.com/pulsarwire/pulsarwire/producer/internal/pending"
	"github.com/pulsarwire/pulsarwire/wire"
)

// errNoMemory makes a sender wait, and never reaches it.
var errNoMemory = errors.New("the memory limit is reached")

// partition is the producer on one partition, or on a topic that has none. This file moves
// its batches from the builder through the queue to the link; attach.go keeps it attached.
type partition struct {
	producer *Producer
	topic    wire.Topic
	name     string
	index    int // in the producer's list

	// These are read without the lock.
	terms    atomic.Pointer[batch.Terms]
	detached atomic.Bool
	refusing atomic.Bool
	usable   atomic.Bool // a lazy partition has started far enough to take messages

	mu      sync.Mutex
	refusal error // why it takes no messages
	builder *batch.Builder
	queue   *pending.Queue
	memory  memoryShare
	// closedAt is when the first batch closed since the last update, and burstAt when the
	// first receipt came, or zero. They spare the others a look at the clock.
	closedAt, burstAt time.Time
	encoders          int              // goroutines that are encoding a batch
	session           *cluster.Session // nil while detached
	linkFull          bool             // the link will call onLinkRoom
	// onLinkRoom is made once, so that asking for room allocates nothing.
	onLinkRoom func()
	timer      *time.Timer
	timerDue   time.Time // zero if the timer is not running

	attachment   *cluster.Attachment
	registration registration
	migrations   int   // as of the last session
	trouble      error // why it is detached
	closed       bool
	startFailed  bool // it failed for good before it was ever attached
}

func (p *Producer) newPartition(index int, topic wire.Topic) *partition {
	_, number := topic.Parent()
	pt := &partition{
		producer: p, topic: topic, name: topic.String(), index: index,
		memory: memoryShare{pool: &p.memory, firstInLine: make(chan struct{}, 1)},
	}
	pt.queue = pending.New(pending.Config{
		Topic: pt.name, Partition: int32(number), Persistent: topic.Persistent, Timeout: p.config.SendTimeout, Prepare: pt.labelSchema,
	})
	pt.builder = p.batches.NewBuilder(int32(number), p.config.FirstSequenceID, func(b *batch.Batch) {
		pt.queue.Push(b, nowOnce(&pt.closedAt))
	})
	pt.registration = registration{producer: p, topic: pt.name, epochs: map[string]*uint64{}}
	pt.onLinkRoom = func() { pt.change(func() { pt.linkFull = false }) }
	pt.usable.Store(!p.config.LazyStart)
	return pt
}

// nowOnce sets a time that is zero to now, and returns it.
func nowOnce(t *time.Time) time.Time {
	if t.IsZero() {
		*t = time.Now()
	}
	return *t
}

// add takes a message, once there is memory for it.
func (pt *partition) add(ctx context.Context, m *batch.Message, a *wire.Attributes) error {
	if !pt.usable.Load() {
		if err := pt.startLazily(ctx); err != nil {
			return err
		}
	}
	if m.Txn != nil {
		if err := m.Txn.JoinPartition(ctx, pt.name, pt); err != nil {
			return err
		}
	}
	if pt.producer.config.DisableBatching || m.Delayed() {
		return pt.addSingle(ctx, m, a)
	}
	for admitted := false; ; admitted = true {
		pt.mu.Lock()
		appended := pt.refusal == nil && pt.builder.Append(m, a)
		if appended && pt.closedAt.IsZero() && m.Waiter == nil && !m.EndsBatch {
			pt.mu.Unlock()
			return nil
		}
		var err error
		now := pt.closedAt
		nowOnce(&now)
		if !appended {
			err = pt.allocate(m, a, admitted, now)
		}
		if err == nil && m.EndsBatch {
			pt.builder.Close()
		}
		out := pt.update(now)
		pt.mu.Unlock()
		out.flushFor(ctx, m)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, batch.ErrUnbatchable):
			return pt.addSingle(ctx, m, a)
		case errors.Is(err, errNoMemory):
			err = pt.awaitMemory(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// allocate gives the builder memory for a message. Admitted says that the sender has waited for it.
func (pt *partition) allocate(m *batch.Message, a *wire.Attributes, admitted bool, now time.Time) error {
	p := pt.producer
	if pt.refusal != nil {
		return pt.refusal
	}
	if !admitted && !pt.hasMemory(p.memory.Room()) {
		return errNoMemory
	}
	limits := batch.Limits{Terms: pt.terms.Load(), MaxBytes: pt.queue.MaxBatchBytes(), Reserve: math.MaxInt}
	sendAtOnce := (m.EndsBatch || pt.batchDelay(m.Waiter != nil) == 0) && pt.closedAt.IsZero()
	if sendAtOnce {
		limits.Reserve = 0
	} else if p.config.FailWhenFull { // the empty room of many partitions must not be what refuses messages
		limits.Reserve = p.config.MemoryLimit / 2 / len(p.router.partitions())
	}
	err := pt.builder.Allocate(m, a, limits, now)
	if sendAtOnce && pt.closedAt.IsZero() {
		pt.builder.Close()
		pt.closedAt = time.Time{} // the turn stays, or a burst over many idle partitions would never be batched
	}
	return err
}

// addSingle takes a message that gets an entry of its own. One that is large or to be
// compressed is prepared before the lock is taken.
func (pt *partition) addSingle(ctx context.Context, m *batch.Message, a *wire.Attributes) error {
	p := pt.producer
	if pt.builder.QuickToPrepare(m) {
		pt.mu.Lock()
		if pt.refusal == nil && pt.hasMemory(p.memory.Room()) {
			now := nowOnce(&pt.closedAt)
			b, err := pt.builder.NewSingle(m, a, pt.terms.Load(), now)
			if err == nil {
				err = pt.pushSingle(b, m, a)
			}
			out := pt.update(now)
			pt.mu.Unlock()
			out.flushFor(ctx, m)
			return err
		}
		pt.mu.Unlock()
	}
	if err := pt.awaitMemory(ctx); err != nil {
		return err
	}
	now := time.Now()
	p.memory.Add(len(m.Payload))
	defer p.memory.Add(-len(m.Payload))
	b, err := pt.builder.NewSingle(m, a, pt.terms.Load(), now)
	if err != nil {
		return err
	}
	pt.mu.Lock()
	err = pt.pushSingle(b, m, a)
	out := pt.update(now)
	pt.mu.Unlock()
	out.flushFor(ctx, m)
	return err
}

// pushSingle queues a prepared message, or frees it. It needs the lock.
func (pt *partition) pushSingle(b *batch.Batch, m *batch.Message, a *wire.Attributes) error {
	err := pt.refusal
	if err == nil {
		err = pt.builder.AddSingle(b, m, a)
	}
	if err != nil {
		b.Free()
	}
	return err
}

// hasMemory reports whether the partition may take another buffer, if the budget has
// this room. The limit is soft, so that no message is too large for it.
func (pt *partition) hasMemory(room int64) bool {
	p := pt.producer
	return pt.queue.Admits(pt.memory.held) && (room > 0 ||
		// The client's other handles must not starve this one,
		p.memory.Used() == 0 ||
		// nor a detached partition the healthy ones.
		p.router.detached.Load() > 0 && !pt.detached.Load() && pt.queue.AtMostOne())
}

func (pt *partition) awaitMemory(ctx context.Context) error {
	p := pt.producer
	var trouble error
	mayProceed := func(room int64) (bool, error) {
		pt.mu.Lock()
		done, refusal := pt.refusal != nil || pt.hasMemory(room), pt.refusal
		trouble = pt.trouble
		pt.mu.Unlock()
		if !done && p.config.Linger > 0 {
			for _, other := range p.router.partitions() {
				other.stopLingering()
			}
		}
		return done, refusal
	}
	if done, refusal := mayProceed(p.memory.Room()); done {
		return refusal
	}
	if p.config.FailWhenFull {
		return backoff.Interrupted(ErrFull, trouble)
	}
	if done, refusal := pt.memory.await(ctx, mayProceed); done {
		return refusal
	}
	return backoff.Interrupted(fmt.Errorf("wait for memory: %w", ctx.Err()), pt.status().trouble)
}

// stopLingering sends the batches that hold memory and wait for nothing but time.
func (pt *partition) stopLingering() {
	pt.change(func() {
		if pt.queue.Empty() {
			pt.builder.Close()
		}
	})
}

// abandon ends a Send's wait, and withdraws its batch if that is unwritten and nobody else wants it.
func (pt *partition) abandon(w *batch.Waiter, cause error) (outcome batch.Outcome, at batch.Place) {
	pt.change(func() {
		at = w.Place
		if w.Batch == nil {
			outcome = <-w.Done
			return
		}
		var done bool
		if outcome, done = pt.queue.OutcomeOf(w.Batch); !done {
			w.GaveUp, cause = true, backoff.Interrupted(cause, pt.trouble)
			withdrawn := !w.Batch.Wanted() && pt.withdraw(w.Batch, cause)
			outcome = batch.Outcome{ID: wire.MessageID{Topic: pt.name}, Messages: 1, MaybeStored: !withdrawn, Err: cause}
		}
		if outcome.Err != nil {
			outcome.Err = sendErrorOf(&outcome)
		}
	})
	return outcome, at
}

func (pt *partition) withdraw(b *batch.Batch, cause error) bool {
	if pt.builder.IsOpen(b) {
		pt.builder.Close()
	}
	return pt.queue.Withdraw(b, cause)
}

// flush sends the open batches. It returns a channel that closes once
// all that was taken has its outcome, or nil if that is so already.
func (pt *partition) flush() (drained <-chan struct{}) {
	pt.change(func() {
		pt.builder.Close()
		drained = pt.queue.Drained()
	})
	return drained
}

// FlushOpen is called when a transaction starts to end.
func (pt *partition) FlushOpen() {
	pt.change(func() {
		pt.builder.Close()
		pt.queue.FailAborted()
	})
}

// failAll needs the lock.
func (pt *partition) failAll(cause error) {
	pt.builder.Close()
	pt.queue.FailAll(cause)
}

// change calls f under the lock, and then does whatever has become possible.
func (pt *partition) change(f func()) {
	pt.mu.Lock()
	f()
	out := pt.update(time.Now())
	pt.mu.Unlock()
	out.flush()
}

// update moves each batch as far as it can go, and sets the timer for what must wait. It needs
// the lock, and never waits or takes long, since it also runs on the socket's reader.
func (pt *partition) update(now time.Time) (out output) {
	p := pt.producer
	pt.burstAt = time.Time{}
	for {
		if !pt.closedAt.IsZero() {
			pt.closedAt = time.Time{}
			p.router.passTurn(pt)
		}
		pt.encode()
		if pt.write() {
			out = output{pt.session.Link, pt.queue.AtMostOne()}
		}
		done := pt.queue.Pop(now)
		pt.memory.set(pt.builder.Size()+pt.queue.Size(), pt.queue.InFlight())
		if done != nil && pt.queue.Empty() && p.config.Linger == 0 {
			p.router.passTurn(pt)
		}
		if done != nil {
			p.report(done)
		}
		due, awaited := pt.builder.Opened()
		if !due.IsZero() {
			due = due.Add(pt.batchDelay(awaited))
		}
		if due.IsZero() || due.After(now) {
			pt.wakeBy(due, now)
			pt.wakeBy(pt.queue.Deadline(), now)
			return out
		}
		pt.builder.Close()
	}
}

func (pt *partition) batchDelay(awaited bool) time.Duration {
	p := pt.producer
	return p.config.batchDelay(pt.queue.Empty(), !awaited && p.memory.holders.Load() > manyPartitions)
}

// encode does the batches that are quick in place, and the others on up to one goroutine for each core.
func (pt *partition) encode() {
	for {
		it := pt.queue.NextToEncode(pt.encoders > 0 && pt.encoders >= runtime.GOMAXPROCS(0))
		if it == nil {
			return
		}
		terms := pt.terms.Load()
		if it.Batch.QuickToEncode() {
			it.Batch.Encode(terms)
			pt.queue.Encoded(it)
			continue
		}
		pt.encoders++
		go func() {
			it.Batch.Encode(terms)
			pt.change(func() {
				pt.encoders--
				pt.queue.Encoded(it)
			})
		}()
	}
}

// write queues on the link what may go, and reports whether there was any.
func (pt *partition) write() (wrote bool) {
	s := pt.session
	mayWrite := func() bool {
		if lifecycle.IsClosed(s.Lost()) {
			return false
		}
		pt.linkFull = pt.linkFull || !s.Link.HasRoom(pt.onLinkRoom)
		return !pt.linkFull
	}
	for s != nil {
		b, entries, err := pt.queue.NextToWrite(mayWrite)
		if err != nil {
			s.Drop(err)
		}
		if b == nil {
			break
		}
		command := wire.SendCommand{
			ProducerID: s.ID, SequenceID: uint64(b.FirstID), HighestSequenceID: uint64(b.LastID),
			Messages: b.Count, IsChunk: len(b.Entries) > 1,
		}
		if b.Txn != nil {
			command.InTxn, command.Txn = true, b.Txn.ID()
		}
		for _, entry := range entries {
			s.Link.QueueEntry(&command, entry.Head, entry.Body, b.Body)
		}
		wrote = true
	}
	return wrote
}

// labelSchema gives a batch the version that its schema has in the session's cluster.
func (pt *partition) labelSchema(b *batch.Batch) (err error) {
	version := pt.terms.Load().SchemaVersion
	if len(b.SchemaVersion) > 0 {
		if version, err = pt.session.Service.Unqualify(b.SchemaVersion); err != nil {
			return fmt.Errorf("%w, so the message's schema must be registered again", cluster.ErrFailedOver)
		}
	}
	return b.Relabel(version)
}

// wakeBy makes the timer fire by due, unless that is zero. Moving a timer can wake a thread,
// so it is never put off: it fires early instead, and is set again.
func (pt *partition) wakeBy(due, now time.Time) {
	if due.IsZero() || !pt.timerDue.IsZero() && !due.Before(pt.timerDue) {
		return
	}
	pt.timerDue = due
	if pt.timer != nil {
		pt.timer.Reset(due.Sub(now))
		return
	}
	pt.timer = time.AfterFunc(due.Sub(now), func() {
		pt.change(func() {
			pt.timerDue = time.Time{}
			pt.queue.Tick(time.Now(), func() error { return pt.producer.timedOut(pt.trouble) })
		})
	})
}

func (p *Producer) timedOut(trouble error) error {
	return retry.Transient(backoff.Interrupted(fmt.Errorf("%w after %s", retry.ErrTimeout, p.config.SendTimeout), trouble))
}

// output is a link on which entries were queued. It is flushed after the lock is released.
type output struct {
	link *link.Link
	// lone is set if the partition has no other batch on its way.
	lone bool
}

func (o output) flush() {
	if o.link != nil {
		o.link.Flush()
	}
}

// flushFor lets a lone Send, which is going to wait anyway, spare the link's writer from waking.
func (o output) flushFor(ctx context.Context, m *batch.Message) {
	if o.lone && m.Waiter != nil {
		o.link.WriteNow(ctx)
	} else {
		o.flush()
	}
}

// status is a view of a partition at one moment.
type status struct {
	confirmedID      int64
	queued           int // messages in closed batches
	trouble, refusal error
}

func (pt *partition) status() status {
	pt.mu.Lock()
	defer pt.mu.Unlock()
	return status{pt.queue.ConfirmedID(), pt.queue.Messages(), pt.trouble, pt.refusal}
}
