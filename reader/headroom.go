package reader

import (
	"slices"
	"time"
)

const (
	maxHeadroom = 16 << 20
	// pieceBytes is the step in which the reserve gives way. It is also the largest entry
	// that is kept, and so how far the kept entries can reach beyond their slots.
	pieceBytes = 1 << 20
	// Entries are kept by their place in the stream, in slots of this many bytes.
	slotBytes = 32 << 10

	// A read is fast if it makes this much garbage in a period: one collection's worth, in a small heap.
	fastGarbage    = 4 << 20
	headroomPeriod = time.Second
)

// headroom spends the unused budget of a fast read on keeping the heap large and level. The
// collector runs when the heap has doubled, so a caller that keeps the queue empty would
// otherwise pay for a hundred collections a second, and a third of its CPU.
// The intake's lock guards it.
type headroom struct {
	ballast *ballast
	garbage int64
	// crowded means that prefetched entries have needed some of the reserve's room in this period.
	crowded bool
	review  *time.Timer
	timing  bool
}

// ballast is memory that is held and never read.
type ballast struct {
	// reserve is never written either, so it need not be resident.
	reserve [][]byte
	// recent is the entries that arrived last. Without it the heap would swing as the queue fills
	// and drains, and the runtime would give back pages and fault them in again. Only entries
	// from slotBytes to pieceBytes that are not a pool's fill it; with others it holds less.
	recent [][]byte
	slot   int
	filled int // of that slot
}

func newBallast(pieces int, room int64) *ballast {
	b := &ballast{reserve: make([][]byte, pieces), recent: make([][]byte, brokerReadBytes/slotBytes)}
	b.fit(room)
	for i := range b.reserve {
		b.reserve[i] = make([]byte, pieceBytes)
	}
	return b
}

// fit turns the reserve that is beyond room into slots.
func (b *ballast) fit(room int64) {
	for n := len(b.reserve); n > 0 && int64(n)*pieceBytes > room; n-- {
		b.reserve = slices.Delete(b.reserve, n-1, n)
		b.recent = slices.Insert(b.recent, b.slot, make([][]byte, pieceBytes/slotBytes)...)
	}
}

// keep lets an entry displace the oldest, even if it cannot be kept itself.
func (b *ballast) keep(d *delivery) {
	var entry []byte
	if d.raw == nil && d.size <= pieceBytes {
		entry = d.entry.Body
	}
	for b.filled += min(d.size, maxHeadroom); b.filled >= slotBytes; b.filled -= slotBytes {
		b.recent[b.slot], b.slot = entry, (b.slot+1)%len(b.recent)
	}
}

// reservePieces is the full size of the reserve. With none, there is no headroom.
func (t *intake) reservePieces() int {
	if t.client.Settings().MemoryLimit > 0 { // that budget is shared, and none of it is ours to spend
		return 0
	}
	return max(min(t.memoryLimit, maxHeadroom)-brokerReadBytes-pieceBytes, 0) / pieceBytes
}

// noteGarbage counts what the collector will have to free of an entry that has arrived.
func (t *intake) noteGarbage(d *delivery) {
	h, pieces := &t.headroom, t.reservePieces()
	switch {
	case pieces == 0:
		return
	case t.reuseBuffers:
		h.garbage += deliveryOverhead
	case d.onlyCompressed():
		h.garbage += deliveryOverhead + int64(d.entry.Metadata.UncompressedSize)
	default:
		h.garbage += int64(d.size)
	}
	room := t.memory.Room()
	if h.ballast == nil && h.garbage >= fastGarbage {
		h.ballast = newBallast(pieces, room)
	}
	if b := h.ballast; b != nil {
		h.crowded = h.crowded || room < int64(pieces)*pieceBytes
		b.fit(room)
		b.keep(d)
	}
	if !h.timing {
		if h.timing = true; h.review == nil {
			h.review = time.AfterFunc(headroomPeriod, t.reviewHeadroom)
		} else {
			h.review.Reset(headroomPeriod)
		}
	}
}

// reviewHeadroom drops the ballast once the read has slowed, or so that a new one has its full reserve.
func (t *intake) reviewHeadroom() {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := &t.headroom
	if b := h.ballast; b != nil && (h.garbage < fastGarbage || !h.crowded && len(b.reserve) < t.reservePieces()) {
		h.ballast = nil
	}
	if h.garbage, h.crowded, h.timing = 0, false, h.ballast != nil; h.timing {
		h.review.Reset(headroomPeriod)
	}
}

func (h *headroom) release() {
	if h.ballast = nil; h.review != nil {
		h.review.Stop()
	}
}
