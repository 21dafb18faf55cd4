package reader

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/internal/cluster/monitor"
	"github.com/pulsarwire/pulsarwire/internal/retry"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/reader/internal/chunks"
	"github.com/pulsarwire/pulsarwire/reader/internal/hold"
	"github.com/pulsarwire/pulsarwire/reader/internal/peek"
	"github.com/pulsarwire/pulsarwire/reader/internal/resume"
	"github.com/pulsarwire/pulsarwire/wire"
)

// readerPartition connects a reader's partition to package resume, which makes the decisions.
// What it has queued survives a reconnect, after which it subscribes anew behind the last entry received.
type readerPartition struct {
	*partition
	reader *Reader
	// patient is set if the reader has been open before.
	patient bool

	// The receiver's lock guards these.
	tracker  *resume.Tracker
	progress *resume.Partition
	cursor   readerCursor

	// Only the attachment's goroutine uses these.
	subscription string
	subscribed   bool
	lastFlowing  *cluster.Session
}

// startPartition runs under the lock. A held start comes from a checkpoint that was made under this reader's hold.
func (r *Reader) startPartition(at found, start resume.Place, held, patient bool) {
	p := &readerPartition{partition: r.newPartition(at.topic, at.source), reader: r, patient: patient}
	p.tracker = resume.NewTracker(resume.Read{Start: start, Stop: r.stop, Compacted: r.compacted, Held: held}, p)
	p.cursor = readerCursor{owner: p, urge: make(chan struct{}, 1)}
	p.progress = r.progress.Partition(p.name)
	p.progress.Restart(start)
	p.progress.SetVerified(held || !start.HasPosition())
	// A missing hold is made only once the place has been checked. It would otherwise seem to have kept what was trimmed without it.
	r.holds.Ensure(p.topic, hold.Options{CreateTopic: p.create, MustExist: start.HasPosition(), Patient: patient})
	p.start(p, patient)
}

// replaced reports whether a seek or discovery has put another in the partition's place. It runs under the lock.
func (p *readerPartition) replaced() bool { return p.receiver.partitions[p.name] != p.partition }

func (p *readerPartition) attach(ctx context.Context, s *cluster.Session) error {
	if err := p.reader.holds.Await(ctx, p.topic); err != nil {
		return err
	}
	s, end, err := p.subscribeAndConfirm(ctx, s, p.nextStart(s))
	if err != nil {
		return p.retryAtLimit(err)
	}
	var held resume.Hold
	if p.topic.Persistent {
		if held, err = p.locate(ctx, s, end); err != nil {
			return err
		}
	}
	p.receiver.mu.Lock()
	defer p.receiver.mu.Unlock()
	p.startFlow()
	if p.topic.Persistent && !p.complete {
		urgent := p.tracker.Flowing(end, held, time.Now())
		if p.flowing {
			p.lastFlowing = s
			p.cursor.attached(end, urgent)
		}
	}
	return nil
}

func (p *readerPartition) nextStart(s *cluster.Session) resume.Place {
	p.receiver.mu.Lock()
	defer p.receiver.mu.Unlock()
	if p.migrations != s.Migrations {
		p.migrations = s.Migrations
		p.tracker.Migrated()
	}
	return p.tracker.SubscribeAt()
}

// subscribeAndConfirm returns the session that has the subscription, and its end. A start without
// a position has nothing to compare the new cursor with, so it is looked up twice.
func (p *readerPartition) subscribeAndConfirm(ctx context.Context, s *cluster.Session, from resume.Place) (_ *cluster.Session, end cluster.End, err error) {
	if s, err = p.subscribeFrom(ctx, s, from); err != nil || !p.topic.Persistent {
		return s, end, err
	}
	p.subscribed = true
	if end, err = s.AskEnd(ctx); err != nil {
		return nil, end, err
	}
	look := resume.Confirmed
	if from.IsTime() {
		look = p.look(end)
	}
	if look == resume.LookAgain {
		if s, err = p.moveTo(s, from); err != nil {
			return nil, end, err
		}
		if end, err = s.AskEnd(ctx); err != nil {
			return nil, end, err
		}
		look = p.look(end)
	}
	switch {
	case look != resume.Confirmed:
		return nil, end, retry.Transient(resume.ErrCursorMoved)
	case resume.MayHideLedgers(from, end), end.Last.Entry < 0 && p.reader.stop.Kind == resume.CurrentEnd:
		end, err = p.askSecondCursor(ctx, s, from, end)
	}
	return s, end, err
}

func (p *readerPartition) look(end cluster.End) resume.Look {
	p.receiver.mu.Lock()
	defer p.receiver.mu.Unlock()
	return p.tracker.Look(end)
}

// subscribeFrom returns the session that has the subscription. A start by time takes a seek, which closes the
// first and leaves the cursor behind for the next. So its name is kept over attempts, and its steps are not cut off.
func (p *readerPartition) subscribeFrom(ctx context.Context, s *cluster.Session, from resume.Place) (*cluster.Session, error) {
	config, byTime := &p.reader.config, from.IsTime()
	if !byTime || p.subscription == "" { // a name that the broker still knows would keep its old place
		p.subscription = cmp.Or(config.Name, cmp.Or(config.NamePrefix, "pulsarwire")+"-reader-"+randomName())
	}
	// A chosen name cannot be new each time, so its cursor is moved as for a time.
	moves := byTime || config.Name != "" && p.topic.Persistent
	if err := p.subscribe(ctx, s, p.subscribeCommand(from)); err != nil || !moves {
		return s, err
	}
	return p.moveTo(s, from)
}

func (p *readerPartition) moveTo(s *cluster.Session, from resume.Place) (*cluster.Session, error) {
	ctx := s.Uninterrupted()
	if err := seek(ctx, s, from); err != nil {
		return nil, err
	}
	s = s.Renew()
	return s, p.subscribe(ctx, s, p.subscribeCommand(from))
}

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

func (p *readerPartition) subscribeCommand(from resume.Place) *proto.CommandSubscribe {
	// A start beyond the end falls back to the initial position, and must not replay the topic.
	initial, durable := proto.CommandSubscribe_Latest, false
	if from.Kind == resume.Earliest {
		initial = proto.CommandSubscribe_Earliest
	}
	consumer := cmp.Or(p.reader.config.ConsumerName, p.subscription)
	return &proto.CommandSubscribe{
		Subscription: &p.subscription, ConsumerName: &consumer, SubType: proto.CommandSubscribe_Exclusive.Enum(),
		Durable: &durable, StartMessageId: startID(from), InitialPosition: &initial,
	}
}

// retryAtLimit is for a topic's limit on subscriptions, under which the reader's own last one
// still counts for a moment: the broker drops it only after it has answered the close.
func (p *readerPartition) retryAtLimit(err error) error {
	var refusal *wire.BrokerError
	if (p.patient || p.subscribed) && errors.As(err, &refusal) && strings.Contains(refusal.Message, "maximum number of subscriptions") {
		return retry.Transient(err)
	}
	return err
}

// locate asks where the hold stands, and has the tracker judge that and the new cursor.
func (p *readerPartition) locate(ctx context.Context, s *cluster.Session, end cluster.End) (held resume.Hold, err error) {
	holds := p.reader.holds
	if p.reader.stop.Kind == resume.CurrentEnd {
		err = p.checkConversion(ctx, s)
	}
	if err == nil {
		held, err = holds.Locate(ctx, p.topic)
	}
	if err == nil {
		err = p.checkStart(end, held)
	}
	if err == nil {
		err = holds.Await(ctx, p.topic)
	}
	if err == nil && !held.Exists { // it may have been made just now
		held, err = holds.Locate(ctx, p.topic)
	}
	return held, err
}

// askSecondCursor confirms an end by that of a new cursor at the earliest message. A topic that is being
// unloaded can claim to be empty, but takes no second subscription. Where the broker allows
// none at any time, as at a limit of one, the reader's next subscription is the second.
func (p *readerPartition) askSecondCursor(ctx context.Context, s *cluster.Session, from resume.Place, first cluster.End) (cluster.End, error) {
	peeker := p.receiver.peeker()
	peeker.Subscription, peeker.Compacted = p.subscription, p.receiver.compacted
	side, err := peeker.Open(ctx, s, peek.Earliest)
	if refusal := (*wire.BrokerError)(nil); errors.As(err, &refusal) && !refusal.Retryable() {
		if p.look(first) != resume.Confirmed {
			return first, retry.Transient(resume.ErrCursorMoved)
		}
		return first, nil
	} else if err != nil {
		return first, err
	}
	defer side.Leave(ctx)
	second, err := side.AskEnd(ctx)
	if err != nil {
		return first, err
	}
	if first.Last.Entry < 0 {
		first.Last = second.Last
	}
	if resume.MayHideLedgers(from, first) && resume.ValidPosition(second.MarkDelete) && second.MarkDelete.Compare(first.MarkDelete) < 0 {
		return first, retry.Transient(resume.ErrCursorMoved)
	}
	return first, nil
}

func (p *readerPartition) checkStart(end cluster.End, held resume.Hold) error {
	p.receiver.mu.Lock()
	defer p.receiver.mu.Unlock()
	if p.replaced() || p.complete && p.everAttached {
		return nil
	}
	unloaded := p.lastFlowing != nil && p.lastFlowing.ClosedByBroker()
	if err := p.tracker.Subscribed(end, held, unloaded, time.Now()); err != nil {
		return err
	}
	p.bounded = p.reader.stop.Kind != resume.Never
	p.finishIfDone()
	return nil
}

func (p *readerPartition) finishIfDone() {
	if p.tracker.Done() {
		p.finish()
	}
}

// These four are the tracker's listener, and so run under the lock.

func (p *readerPartition) Fixed(start resume.Place) { p.progress.Restart(start) }

func (p *readerPartition) Advanced(from, to resume.Place) { p.progress.Advance(from, to) }

func (p *readerPartition) Verified() {
	p.reader.holds.Ensure(p.topic, hold.Options{CreateTopic: p.create, Patient: p.everAttached})
	p.progress.SetVerified(true)
}

func (p *readerPartition) FoundGap(gap resume.Gap) {
	p.notify(func() error { return p.reportGap(gap) })
}

// reportGap runs without the lock, once the entries before the gap have been handed over.
func (p *readerPartition) reportGap(gap resume.Gap) error {
	t, config := p.receiver, &p.reader.config
	report := &GapError{Topic: p.name, Saved: gap.Saved, FirstSurviving: gap.FirstSurviving, Certain: gap.Certain}
	if gap.HoldLost {
		report.LostHold = config.Hold
	}
	t.monitor.Add(monitor.Gaps, 1)
	var err error = report
	if config.OnGap != nil {
		t.problem(p.name, report)
		err = config.OnGap(report)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		return p.fail(err)
	}
	if !p.replaced() {
		p.Verified()
		p.progress.AcceptGap(gap)
	}
	return nil
}

func (p *readerPartition) detached() { p.cursor.detached() }

func (p *readerPartition) terminated() { p.cursor.terminated() }

func (p *readerPartition) idle(end cluster.End) { p.cursor.explainSilence(end, p.cursor.listening()) }

func (p *readerPartition) event(*proto.BaseCommand) {}

func (p *readerPartition) skip(*delivery, []wire.Position) {}

func (p *readerPartition) admit(d *delivery, _ *wire.MessageCommand) bool {
	if !p.topic.Persistent {
		p.enqueue(d)
		return true
	}
	var e resume.Entry
	describe(d, &e)
	p.arrived = e.Position
	switch {
	case p.tracker.Repeats(e.Position):
		p.cursor.used(e.Position)
		return false
	case len(p.cursor.waiting) == 0 && p.tracker.Follows(&e):
		return p.accept(d, &e)
	default:
		p.cursor.holdBack(d)
		return true
	}
}

// describe fills in what the tracker must know of an entry.
func describe(d *delivery, e *resume.Entry) {
	e.Position, e.PublishTime, e.Messages = d.position(), d.publishTime(), max(d.entry.BatchSize(), 1)
	e.Index, e.HasIndex = d.brokerIndex()
	e.InTxn, e.IsChunk, e.Damaged = d.entry.InTxn(), d.isChunk(), d.damaged()
	if e.InTxn {
		e.Txn = d.metadata().Txn
	}
}

// accept queues an entry before which the broker has skipped nothing, or reports false.
func (p *readerPartition) accept(d *delivery, e *resume.Entry) bool {
	wanted := p.tracker.Accept(e)
	if wanted {
		p.enqueue(d)
	} else {
		p.cursor.used(e.Position)
	}
	p.finishIfDone()
	return wanted
}

func (p *readerPartition) choose(d *delivery) error {
	if d.count < int(d.batchSize) {
		p.tracker.Thinned(d.position())
	}
	if d.count == 0 {
		return nil
	}
	if first := p.progress.First(); d.position().Compare(first) < 0 {
		d.skipBefore(first)
	}
	if ranges := p.reader.config.KeyRanges; len(ranges) > 0 {
		d.narrow(func(m wire.Message) bool { return inKeyRanges(ranges, slotOf(m)) })
	}
	if p.reader.stop.Splits(d.position(), d.batchSize) {
		d.narrow(func(m wire.Message) bool { return m.Position().Compare(p.reader.stop.Position) <= 0 })
	}
	return nil
}

func (p *readerPartition) passed(d *delivery) {
	if !p.topic.Persistent {
		return
	}
	entry := d.position()
	p.cursor.used(entry)
	if p.reader.stop.Splits(entry, d.batchSize) {
		p.passedPart(d, resume.After(p.reader.stop.Position).Next())
		return
	}
	index, hasIndex := d.brokerIndex()
	p.progress.Pass(entry, index, hasIndex, d.damaged(), d.extra().unfinished)
}

func (p *readerPartition) passedPart(d *delivery, next wire.Position) {
	if p.topic.Persistent {
		p.progress.PassPart(resume.At(next).WithChunks(d.extra().unfinished))
	}
}

func (p *readerPartition) snapshot() resume.Snapshot { return p.progress.Snapshot() }

// dropChunks needs no lock for the start, which changes only before the first entry or in a notice.
func (p *readerPartition) dropChunks(d *delivery, dropped chunks.Dropped) (lost bool) {
	first, start := dropped.Positions[0], p.progress.First()
	switch {
	case dropped.Reason == chunks.Evicted:
		return true
	case dropped.Reason == chunks.Restarted, dropped.Reason == chunks.Orphan && first.Compare(start) < 0:
	case dropped.Reason == chunks.Orphan && (p.progress.StartsAt(first) || p.receiver.compacted && hadRoomToBegin(d, start)):
		return true
	default:
		p.receiver.problem(p.name, &wire.EntryError{Topic: p.name, Position: first, Err: errLostChunks(dropped.Reason)})
	}
	return false
}

// hadRoomToBegin reports whether a chunk's message could have begun in its ledger and after the read's start.
// Neither a trim nor the start then explains that the first chunk is missing.
func hadRoomToBegin(d *delivery, start wire.Position) bool {
	first := wire.EntryPosition(d.position().Ledger, d.position().Entry-int64(d.metadata().Chunk.ID))
	return first.Entry >= 0 && first.Compare(start) >= 0
}
