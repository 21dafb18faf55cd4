package resume

import (
	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/wire"
)

// Hold is where the reader's durable subscription stands, if it exists.
type Hold struct {
	MarkDelete wire.Position
	Exists     bool
}

// covers reports whether the hold keeps all that follows an entry, for a reader whose cursor is at another.
// The broker moves a subscription that is done with a ledger to entry -1 of the next.
func (h Hold) covers(entry, cursor wire.Position) bool {
	return h.Exists && (h.MarkDelete.Compare(entry) <= 0 || h.MarkDelete.Entry < 0 && h.MarkDelete.Compare(cursor) <= 0)
}

// startCheck tells from a new subscription what has become of the reader's place (rule 3).
// That can take up to three subscriptions.
type startCheck struct {
	// probe is what the next subscription is for.
	probe probe
	// oldest is where the broker put the cursor before probeLatest: just before its first ledger.
	oldest wire.Position
	// first is where the cursor was at the first [Tracker.Look], if looked.
	first  wire.Position
	looked bool
}

// Look is the result of [Tracker.Look].
type Look int

// With all but Confirmed, the reader looks its start up anew.
const (
	Confirmed Look = iota
	LookAgain
	// FirstStands means that the start is now a position: that of the first cursor.
	FirstStands
)

type probe int

const (
	noProbe probe = iota
	// probeBehind starts one entry early. A rollover moves a cursor off the end of a ledger, which then looks trimmed.
	probeBehind
	// probeLatest starts after the last entry written, which the broker knows even once it is trimmed.
	probeLatest
	// probeAgain starts at the reader's place once more, before a gap is believed.
	probeAgain
)

// finding is the result of a [startCheck].
type finding int

const (
	placeIntact finding = iota
	// probeNeeded and cursorMoved call for another subscription.
	probeNeeded
	cursorMoved
	placeBeyondEnd
	// With the rest, the place has been trimmed.
	trimmedNothingWritten
	trimmedNothingUnread
	trimmedWithGap
)

// evidence is what else is known when a subscription is judged.
type evidence struct {
	// missing means that the new cursor is beyond an unread message that is known to have existed.
	missing bool
	// readLast means that the new cursor, if it is at the broker's last position, has no message between it and the place.
	readLast bool
	// readLedger means that the place's ledger could only be trimmed after all of it had been read.
	readLedger bool
	compacted  bool
}

// subscribeAt returns where the next subscription starts.
func (c *startCheck) subscribeAt(place Place) Place {
	switch c.probe {
	case probeBehind:
		return At(PreviousEntry(place.FirstEntry()))
	case probeLatest:
		return Place{Kind: Latest}
	default:
		return place
	}
}

// judge compares where the broker has put the new cursor with where it was asked to.
func (c *startCheck) judge(place Place, end cluster.End, known evidence) finding {
	before, probed := PreviousEntry(place.FirstEntry()), c.probe
	order, empty := end.MarkDelete.Compare(before), end.Last.Entry < 0
	c.probe = noProbe
	switch {
	case probed == probeLatest && empty && known.readLast:
		return trimmedNothingWritten
	case probed == probeLatest:
		c.probe = probeAgain
	case probed == probeBehind && order <= 0:
		return placeIntact
	case order > 0 && isAmidEntries(end):
		return cursorMoved
	case order < 0 && end.Last.WholeEntry().Compare(end.MarkDelete) <= 0 && (before.Entry >= 0 || place.Kind == AtPosition):
		return placeBeyondEnd // an empty ledger is exempt: the broker forgets those
	case order <= 0, known.compacted: // compaction keeps what matters of trimmed ledgers
		return placeIntact
	case !known.missing && known.readLedger:
		return trimmedNothingUnread
	case probed != noProbe:
		return trimmedWithGap
	case !known.missing && empty:
		c.probe, c.oldest = probeLatest, end.MarkDelete
	case !known.missing && !place.HasIndex && before.Entry >= 0:
		c.probe = probeBehind
	default:
		c.probe = probeAgain
	}
	return probeNeeded
}

// MayHideLedgers reports whether a new cursor at the earliest message could have stored ledgers behind it.
// One that expiry has taken to the end of a ledger rolls over to the next, and then looks untouched.
func MayHideLedgers(from Place, end cluster.End) bool {
	return from.Kind == Earliest && !from.Floats() && end.MarkDelete.Entry < 0 && end.Last.Entry >= 0
}

// isAmidEntries reports whether a new cursor has stored entries behind it. One that had to start
// further on than it was asked to is before the first, unless someone has moved it already.
func isAmidEntries(end cluster.End) bool { return end.MarkDelete.Entry >= 0 && end.Last.Entry >= 0 }
