package resume

import (
	"slices"
	"time"

	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/wire"
)

const (
	// maxTxns bounds the transactions whose markers are awaited. More only cause a new subscription.
	maxTxns = 64
	// recheckLasts is far shorter than the time between two of the broker's checks for expiry.
	recheckLasts = 30 * time.Second
	// caughtUpLasts covers the longest time between two looks at a silent partition, and a reconnect.
	caughtUpLasts = 2 * time.Minute
)

// cursorCheck tells whether the broker has moved the cursor past entries without sending them (rule 2).
// Where it cannot explain a jump or a silence, the reader subscribes anew behind cleared. If that
// subscription shows the same again at once, the broker has passed over entries that it never sends.
type cursorCheck struct {
	// cleared is the entry up to which the broker owes nothing.
	cleared wire.Position
	// floor is where the cursor began, which in a compacted read can be beyond what it sends first.
	floor wire.Position
	// stored is the last message that the broker had when the cursor began.
	stored wire.Position
	// unread is the first message that a subscription showed to exist, and did not deliver.
	unread wire.Position
	// txns have had messages since the last jump, so each has a marker still to come.
	txns []wire.TxnID

	// caughtUp is when the broker last had nothing more to send, or zero once it has sent more.
	caughtUp time.Time
	// listening means that it had permits then, so that it would send what came next at once.
	listening bool
	// emptied means that all had been trimmed by then.
	emptied bool

	// doubted is what the last subscription was given up over: an entry, or a mark-delete position.
	doubted      wire.Position
	inDoubt      bool
	recheckUntil time.Time
}

// start begins a subscription that is to go on after cleared.
func (c *cursorCheck) start(cleared wire.Position, end cluster.End, now time.Time) {
	c.cleared, c.floor, c.stored = cleared, end.MarkDelete, end.Last.WholeEntry()
	c.caughtUp, c.unread, c.recheckUntil = time.Time{}, c.stored, now.Add(recheckLasts)
}

// misses reports whether a new cursor at passed is beyond a message that the last subscription showed to exist.
func (c *cursorCheck) misses(passed wire.Position) bool { return c.between(c.unread, passed) }

// follows reports whether an entry leaves no room for another before it.
func (c *cursorCheck) follows(entry wire.Position) bool {
	before := PreviousEntry(entry)
	return before == c.cleared || before.Compare(c.reach()) <= 0
}

// accept notes an entry before which nothing is missing.
func (c *cursorCheck) accept(e *Entry) {
	if len(c.txns) > 0 && !c.follows(e.Position) {
		c.txns = c.txns[:0]
	}
	if e.InTxn && len(c.txns) < maxTxns && !slices.Contains(c.txns, e.Txn) {
		c.txns = append(c.txns, e.Txn)
	}
	c.cleared, c.caughtUp, c.inDoubt = e.Position, time.Time{}, false
}

// discard notes an entry that has come, and is to be fetched again.
func (c *cursorCheck) discard(entry wire.Position) {
	c.caughtUp = time.Time{}
	c.noteUnread(entry)
}

func (c *cursorCheck) noteUnread(entry wire.Position) {
	if !c.between(c.unread, entry) {
		c.unread = entry
	}
}

// jump reports whether nothing is missing before an entry that does not follow. The end
// must have been asked for after the entry came.
func (c *cursorCheck) jump(entry wire.Position, end cluster.End, now time.Time) bool {
	switch sameLedger := entry.Ledger == c.cleared.Ledger; {
	case c.unmoved(end):
	case !sameLedger && c.onlyMarkers(end.MarkDelete):
	case sameLedger && end.MarkDelete.Compare(entry) >= 0 && c.onlyMarkers(PreviousEntry(entry)):
		// The cursor has gone beyond the entry since, and no longer shows where it was.
	case c.rechecking(now) && entry == c.doubted && !c.owes(PreviousEntry(entry)):
	default:
		c.doubt(entry, end)
		return false
	}
	return true
}

// silence reports whether nothing is missing, given an end with no entry since it was asked
// for. listening is whether the broker has permits. It can move cleared, whatever it reports.
func (c *cursorCheck) silence(end cluster.End, listening bool, now time.Time) bool {
	nothingAfter := end.Last.WholeEntry().Compare(c.cleared) <= 0
	switch secondTime := c.rechecking(now) && !c.owes(end.MarkDelete); {
	case end.Last.Entry < 0 && c.unmoved(end) && c.owes(c.stored):
		// A trim would have moved the cursor, and a topic that is being unloaded can claim to be empty.
		c.caughtUp = time.Time{}
		return false
	case c.unmoved(end), nothingAfter && c.onlyMarkers(end.MarkDelete), secondTime && end.MarkDelete == c.doubted:
	case secondTime && end.MarkDelete.Compare(c.doubted) < 0:
		return true // the broker is still passing over what it does not send
	case secondTime:
		c.clear(c.doubted)
		fallthrough
	default:
		c.doubt(end.MarkDelete, end)
		return false
	}
	if end.MarkDelete.Compare(c.reach()) > 0 {
		c.clear(end.MarkDelete)
	}
	c.caughtUp, c.listening, c.emptied = time.Time{}, listening, end.Last.Entry < 0
	if nothingAfter {
		c.caughtUp = now
	}
	return true
}

// reach is the furthest that the cursor can be without anyone's help.
func (c *cursorCheck) reach() wire.Position {
	if c.floor.Compare(c.cleared) > 0 {
		return c.floor
	}
	return c.cleared
}

// unmoved reports whether the cursor is where the reader alone could have brought it.
func (c *cursorCheck) unmoved(end cluster.End) bool {
	// A rollover takes a cursor that is done with its ledger to entry -1 of the next.
	rolledOver := end.MarkDelete.Entry < 0 && !c.caughtUp.IsZero() && c.listening
	return rolledOver || end.MarkDelete.Compare(c.reach()) <= 0
}

// onlyMarkers reports whether the markers that are awaited can fill the entries after cleared, up to through.
func (c *cursorCheck) onlyMarkers(through wire.Position) bool {
	return through.Ledger == c.cleared.Ledger && through.Entry-c.cleared.Entry <= int64(len(c.txns))
}

// owes reports whether a message that is known to exist lies after cleared, up to through.
func (c *cursorCheck) owes(through wire.Position) bool { return c.between(c.stored, through) }

func (c *cursorCheck) between(entry, through wire.Position) bool {
	return entry.Entry >= 0 && entry.Compare(c.cleared) > 0 && entry.Compare(through) <= 0
}

func (c *cursorCheck) rechecking(now time.Time) bool { return c.inDoubt && now.Before(c.recheckUntil) }

func (c *cursorCheck) clear(through wire.Position) {
	c.cleared, c.txns, c.inDoubt = through, c.txns[:0], false
}

func (c *cursorCheck) doubt(seen wire.Position, end cluster.End) {
	c.doubted, c.inDoubt, c.caughtUp = seen, true, time.Time{}
	if end.MarkDelete.Entry >= 0 && len(c.txns) == 0 { // otherwise it may be a marker
		c.noteUnread(end.MarkDelete)
	}
}

// endsAt reports whether a reader that has read through an entry has missed nothing, if last is the
// newest entry that the broker has written or loaded. That is entry -1 if it found the partition empty,
// which proves nothing. It is trusted only if the broker closed the session, or the partition was empty before.
func (c *cursorCheck) endsAt(through, last wire.Position, unloaded bool, now time.Time) bool {
	if last.Entry < 0 {
		return last == through || c.wasCaughtUp(now) && (unloaded || c.emptied)
	}
	return last.Compare(through) <= 0 || c.onlyMarkers(last)
}

func (c *cursorCheck) wasCaughtUp(now time.Time) bool {
	return !c.caughtUp.IsZero() && now.Sub(c.caughtUp) < caughtUpLasts
}
