package resume

import (
	"math"

	"github.com/pulsarwire/pulsarwire/wire"
)

// Kind says how a [Place] is to be understood.
type Kind uint8

// The kinds of place. The first two have no position.
const (
	Earliest Kind = iota
	Latest
	AfterPosition
	AtPosition // the message there is known to exist, so its absence is a loss
)

// Place is where reading goes on in one partition. Starts, reconnects and checkpoints
// all use it. The zero value is the earliest message.
type Place struct {
	Position wire.Position
	// ChunksFrom is the first chunk of the oldest unfinished message, if HasChunks.
	ChunksFrom wire.Position
	// Index is the broker's number for the last message before Next, if HasIndex.
	Index int64
	// NotBefore, in milliseconds since 1970, hides entries until one is that new.
	NotBefore int64

	Kind      Kind
	HasChunks bool
	HasIndex  bool
}

// At returns the place at a message or an entry that is known to exist.
func At(position wire.Position) Place { return Place{Kind: AtPosition, Position: position} }

// After returns the place that follows a message or an entry.
func After(position wire.Position) Place { return Place{Kind: AfterPosition, Position: position} }

// WithChunks returns the place with the first chunk of an unfinished message, unless that is nil.
func (p Place) WithChunks(first *wire.Position) Place {
	if first != nil {
		p.ChunksFrom, p.HasChunks = *first, true
	}
	return p
}

// HasPosition reports whether the place is a position, and not an edge of the partition or a time.
func (p Place) HasPosition() bool { return p.Kind >= AfterPosition }

// IsTime reports whether the broker must search for the place by publish time.
func (p Place) IsTime() bool { return !p.HasPosition() && p.NotBefore > 0 }

// Floats reports whether the place would mean another message if it were looked up later.
func (p Place) Floats() bool { return p.Kind == Latest || p.IsTime() }

// Next returns the least position that is still to be handed over.
func (p Place) Next() wire.Position { return p.next() }

// FirstEntry returns the first entry that the broker must send.
func (p Place) FirstEntry() wire.Position { return p.firstEntry() }

// These three run for every entry, where a copy of the place would cost more than all the rest.

func (p *Place) next() wire.Position {
	at := p.Position
	switch {
	case p.Kind < AfterPosition:
		return wire.EntryPosition(-1, -1)
	case p.Kind == AtPosition && at.BatchIndex <= 0:
		return wire.EntryPosition(at.Ledger, max(at.Entry, 0))
	case p.Kind == AtPosition:
		return at
	case at.BatchIndex < 0:
		return wire.EntryPosition(at.Ledger, at.Entry+1)
	default:
		at.BatchIndex++
		return at
	}
}

func (p *Place) firstEntry() wire.Position {
	if p.HasChunks {
		return p.ChunksFrom
	}
	return p.next().WholeEntry()
}

// moveAfter keeps only NotBefore.
func (p *Place) moveAfter(entry wire.Position, index int64, hasIndex bool) {
	p.Kind, p.Position, p.Index, p.HasIndex = AfterPosition, entry, index, hasIndex
	p.ChunksFrom, p.HasChunks = wire.Position{}, false
}

// ValidPosition reports whether a position lies in a ledger, and leaves room for the arithmetic of [Place.Next].
func ValidPosition(p wire.Position) bool {
	return p.Ledger >= 0 && p.Entry >= -1 && p.Entry < math.MaxInt64 && p.BatchIndex >= -1 && p.BatchIndex < math.MaxInt32
}

// PreviousEntry returns the entry before p's in the same ledger, which is entry -1 before the first.
func PreviousEntry(p wire.Position) wire.Position { return wire.EntryPosition(p.Ledger, p.Entry-1) }
