package resume

import (
	"errors"
	"fmt"
	"time"

	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/internal/retry"
	"github.com/pulsarwire/pulsarwire/wire"
)

var (
	// ErrBeyondEnd means that the read was to start after all that its partition has ever stored.
	ErrBeyondEnd = errors.New("position is beyond the end of the partition")
	// ErrCursorMoved is why a subscription is given up under rule 1.
	ErrCursorMoved = errors.New("the cursor may have been moved past messages, which a new subscription will tell")

	errProbe = errors.New("the last ledger read may be gone, which a new subscription will tell")
	nowhere  = wire.EntryPosition(-1, -1)
)

// Entry is what a [Tracker] must know of an entry that has arrived.
type Entry struct {
	Position wire.Position
	// Index is the broker's number for the last of its Messages, if HasIndex.
	Index       int64
	PublishTime int64
	Txn         wire.TxnID
	Messages    int32

	HasIndex, InTxn, IsChunk bool
	// Damaged entries did not parse, so their metadata says nothing.
	Damaged bool
}

// Gap is a part of a partition that is, or may be, gone unread.
type Gap struct {
	Saved, FirstSurviving wire.Position
	Certain               bool
	// HoldLost means that the hold that was to prevent it no longer exists.
	HoldLost bool
	// Next is where reading goes on if the gap is accepted. It is nil where the next entry, or the end, follows anyway.
	Next *Place
}

// Listener hears what a [Tracker] finds, during the call that finds it.
type Listener interface {
	// Fixed gives the position that a start at the latest message, or at a time, has turned out to be.
	Fixed(start Place)
	// Advanced tells that no message lies between two places.
	Advanced(from, to Place)
	// Verified tells that nothing was lost before the subscription began.
	Verified()
	// FoundGap tells of a gap after the entries that have been accepted so far.
	FoundGap(gap Gap)
}

// Read says what a [Tracker] is to follow.
type Read struct {
	Start     Place
	Stop      Stop
	Compacted bool
	// Held means that Start comes from a checkpoint that was made under the reader's hold.
	Held bool
}

// Tracker applies the package's rules to one partition, through any number of subscriptions. For each of
// them, call [Tracker.SubscribeAt], [Tracker.Subscribed] and [Tracker.Flowing]. Then give it each entry that
// arrives, and the broker's answers. After every call, [Tracker.Done] may have become true.
type Tracker struct {
	listener  Listener
	stop      Stop
	compacted bool

	// received is the place after the last entry accepted.
	received Place
	// replayBefore is the entry of the start. Earlier ones are fetched only for their chunks.
	replayBefore wire.Position
	// held means that the reader's hold has kept all that follows its place.
	held bool
	last lastEntry
	done bool

	cursor cursorCheck
	start  startCheck
	index  indexCheck
	view   viewCheck
}

// NewTracker returns a tracker that has had no subscription yet.
func NewTracker(read Read, listener Listener) *Tracker {
	return &Tracker{
		listener: listener, stop: read.Stop, compacted: read.Compacted, held: read.Held,
		received: read.Start, replayBefore: read.Start.Next().WholeEntry(), last: read.Stop.lastEntry(), view: viewCheck{unbroken: nowhere},
	}
}

// Done reports whether a bounded read has had its last entry.
func (t *Tracker) Done() bool { return t.done }

// Cleared returns the entry up to which the broker owes nothing. The reader must acknowledge no further.
func (t *Tracker) Cleared() wire.Position { return t.cursor.cleared }

// Migrated starts over, since positions mean nothing in another cluster.
func (t *Tracker) Migrated() {
	if saved := t.received; saved.HasPosition() {
		*t = *NewTracker(Read{Stop: t.stop, Compacted: t.compacted}, t.listener)
		t.listener.FoundGap(Gap{Saved: saved.Position, FirstSurviving: nowhere, Next: &Place{}})
	}
}

// SubscribeAt returns where the next subscription is to start.
func (t *Tracker) SubscribeAt() Place { return t.start.subscribeAt(t.received) }

// Look comes before Subscribed, for a new cursor that nothing else confirms. Expiry only moves a cursor
// forward, and not twice in a moment, so of two cursors the earlier is at the start.
func (t *Tracker) Look(end cluster.End) Look {
	switch c := &t.start; {
	case !c.looked:
		c.first, c.looked = end.MarkDelete, true
		return LookAgain
	case t.received.Kind == Earliest && ValidPosition(c.first) && c.first.Compare(end.MarkDelete) < 0:
		t.fix(c.first)
		return FirstStands
	default:
		return Confirmed
	}
}

// fix turns a start without a position into the place after an entry.
func (t *Tracker) fix(before wire.Position) {
	t.received = Place{Kind: AfterPosition, Position: before, NotBefore: t.received.NotBefore}
	t.replayBefore = t.received.Next()
	t.listener.Fixed(t.received)
}

// Subscribed judges a new subscription by its end, before it has permits. unloaded means that the broker
// itself closed the last one that flowed. A retryable error asks for another subscription.
func (t *Tracker) Subscribed(end cluster.End, hold Hold, unloaded bool, now time.Time) error {
	cleared := end.MarkDelete
	switch from := t.received; {
	case from.HasPosition():
		if err := t.checkStart(end, hold, unloaded, now); err != nil {
			return err
		}
		if t.index.gap == nil {
			cleared = PreviousEntry(t.received.FirstEntry())
		}
	case from.Floats() && ValidPosition(end.MarkDelete):
		t.fix(end.MarkDelete)
	case from.Kind == Earliest && isAmidEntries(end):
		return retry.Transient(ErrCursorMoved)
	case t.compacted:
		t.view.oldest, cleared = end.MarkDelete, nowhere // the compacted entries may be older than the first ledger
		if !t.last.known {
			t.view.unbroken = end.MarkDelete
		}
	case end.HasBacklog() && ValidPosition(end.MarkDelete):
		t.received = After(end.MarkDelete) // these are owed from now on
	}
	// While the reader's ledger is there, a hold at entry -1 of the next shows nothing either way.
	t.held = hold.covers(cleared, end.MarkDelete) || t.held && hold.Exists && hold.MarkDelete.Entry < 0
	t.cursor.start(cleared, end, now)
	if t.stop.Kind == CurrentEnd && !t.last.known {
		t.last = lastEntry{position: end.Last.WholeEntry(), known: true, existed: true}
		t.done = end.Last.Entry < 0
	}
	t.done = t.done || t.last.isBefore(t.received.FirstEntry())
	return nil
}

func (t *Tracker) checkStart(end cluster.End, hold Hold, unloaded bool, now time.Time) error {
	saved := t.received
	before := PreviousEntry(saved.FirstEntry())
	known := evidence{
		missing:  saved.Kind == AtPosition || saved.HasChunks || t.last.existed && t.last.isWithin(end.MarkDelete) || t.cursor.misses(end.MarkDelete),
		readLast: t.cursor.endsAt(before, end.MarkDelete, unloaded, now),
		// Under a hold, a ledger goes only after all of it was committed.
		readLedger: t.held && hold.covers(before, end.MarkDelete),
		compacted:  t.compacted,
	}
	gap := Gap{Saved: saved.Position, FirstSurviving: After(end.MarkDelete).Next()}
	switch t.start.judge(saved, end, known) {
	case probeNeeded:
		return retry.Transient(errProbe)
	case cursorMoved:
		return retry.Transient(ErrCursorMoved)
	case placeBeyondEnd:
		return fmt.Errorf("%w: reading was to go on from %s, and the end is %s", ErrBeyondEnd, saved.Position, end.MarkDelete)
	case trimmedWithGap:
		gap.Certain, gap.HoldLost = known.missing, t.held && !hold.Exists
		t.noteGap(gap, end)
		return nil
	case trimmedNothingWritten:
		t.advance(end.MarkDelete)
		t.advance(t.start.oldest) // or the next message would make the same place a possible gap
	case trimmedNothingUnread:
		if saved.HasIndex { // which can still prove a loss, as when a TTL has moved the hold
			t.index.gap, t.index.onlyIfCertain = &gap, true
		}
		t.advance(end.MarkDelete)
	case placeIntact:
	}
	t.listener.Verified()
	return nil
}

// noteGap reports that the reader's ledger is gone, unless the next entry's index will tell more.
func (t *Tracker) noteGap(gap Gap, end cluster.End) {
	saved := t.received
	survivors := Place{Kind: AfterPosition, Position: end.MarkDelete, NotBefore: saved.NotBefore}
	t.index.gap, t.index.onlyIfCertain = nil, false
	if !gap.Certain && saved.HasIndex {
		waiting := gap
		t.index.gap = &waiting
		if end.Last.Entry >= 0 {
			return
		}
		// No entry is there to tell, and none may come for long.
		t.index.onlyIfCertain, survivors.Index, survivors.HasIndex = true, saved.Index, true
	}
	t.received, gap.Next = survivors, &survivors
	t.listener.FoundGap(gap)
}

// advance notes that the broker has nothing to send up to an entry.
func (t *Tracker) advance(entry wire.Position) {
	from := t.received
	if !ValidPosition(entry) || from.HasPosition() && entry.Compare(from.FirstEntry()) < 0 {
		return
	}
	t.received = Place{Kind: AfterPosition, Position: entry, Index: from.Index, HasIndex: from.HasIndex, NotBefore: from.NotBefore}
	t.listener.Advanced(from, t.received)
}

// Flowing follows Subscribed with the same end, and with the hold as it is now: one that has just been made
// keeps what follows. It reports whether the subscription is to resolve a doubt about the last one.
// That must be given a permit at once, so that its own cursor has no time to be moved.
func (t *Tracker) Flowing(end cluster.End, hold Hold, now time.Time) (urgent bool) {
	t.held = t.held || hold.covers(t.cursor.cleared, end.MarkDelete)
	t.cursor.silence(end, false, now) // it only notes whether the reader has caught up, since the cursor is new
	return t.cursor.inDoubt
}

// Repeats reports whether an entry is before the place, as the one is that a probe fetches. It is to be dropped.
func (t *Tracker) Repeats(entry wire.Position) bool {
	return entry.Compare(t.received.firstEntry()) < 0
}

// Follows reports whether an entry can be accepted without asking the broker.
func (t *Tracker) Follows(e *Entry) bool {
	if t.cursor.follows(e.Position) {
		return true
	}
	skipped, known := t.indexJump(e)
	return known && skipped == 0
}

// indexJump returns how many numbers the broker's index leaves out before an entry, where that is on.
func (t *Tracker) indexJump(e *Entry) (skipped int64, known bool) {
	if !t.received.HasIndex || !e.HasIndex || e.Damaged || t.compacted {
		return 0, false
	}
	return e.Index - t.received.Index - int64(e.Messages), true
}

// Jump reports whether an entry that does not follow can be accepted, given an end that was asked
// for after it came. If not, the reader must subscribe anew.
func (t *Tracker) Jump(entry wire.Position, end cluster.End, now time.Time) bool {
	explained := t.cursor.jump(entry, end, now)
	if !explained {
		t.advance(t.cursor.cleared)
	}
	return explained
}

// Discard notes an entry that has come, and will be fetched again without having been accepted.
func (t *Tracker) Discard(entry wire.Position) { t.cursor.discard(entry) }

// Accept moves past an entry before which the broker has skipped nothing, and reports whether it is to be handed over.
func (t *Tracker) Accept(e *Entry) bool {
	t.cursor.accept(e)
	t.view.accept(e.Position)
	if t.index.gap != nil {
		t.judgeByIndex(e)
	}
	t.index.lastInTxn = e.InTxn
	if t.last.isBefore(e.Position) { // it has come in place of the last one
		if e.Position.Ledger != t.last.position.Ledger {
			t.reportMissingEnd(e.Position)
		}
		t.done = true
		return false
	}
	at := &t.received
	early := !e.Damaged && at.NotBefore > 0 && e.PublishTime < at.NotBefore
	if !early && !e.Damaged {
		at.NotBefore = 0
	}
	at.moveAfter(e.Position, e.Index, e.HasIndex)
	t.done = t.done || t.last.isWithin(e.Position)
	return !early && (e.IsChunk || e.Position.Compare(t.replayBefore) >= 0)
}

func (t *Tracker) judgeByIndex(e *Entry) {
	skipped, known := t.indexJump(e)
	if gap := t.index.judge(skipped, known, e.InTxn); gap != nil {
		t.listener.FoundGap(*gap)
	} else if !t.index.onlyIfCertain {
		t.listener.Verified()
	}
}

// Silence reports whether nothing is missing, given an end with no entry since it was asked for. If
// not, the reader must subscribe anew. listening is whether the broker had permits before the question.
//
// It ends a read whose last entry will never arrive: a marker, or one since trimmed or compacted away.
func (t *Tracker) Silence(end cluster.End, listening bool, now time.Time) bool {
	before := t.cursor.cleared
	explained := t.cursor.silence(end, listening, now)
	if !explained || t.cursor.cleared != before {
		t.advance(t.cursor.cleared)
	}
	switch {
	case !explained, t.done:
	case t.last.existed && (end.Last.Entry < 0 || t.Repeats(end.Last.WholeEntry())):
		t.reportMissingEnd(After(t.last.position).Next())
		t.done = true
	default:
		t.done = t.last.isWithin(t.cursor.cleared)
	}
	return explained
}

// reportMissingEnd tells that the last message is gone, unless compaction may explain that.
func (t *Tracker) reportMissingEnd(survivor wire.Position) {
	if t.last.existed && !t.compacted {
		saved := nowhere
		if t.received.HasPosition() {
			saved = t.received.Position
		}
		t.listener.FoundGap(Gap{Saved: saved, FirstSurviving: survivor, Certain: true})
	}
}
