package reader

import "time"

const (
	maxReserve = 10 << 20
	// The entries that arrived last are kept by their place in the stream, in slots of this many bytes.
	slotBytes   = 32 << 10
	recentSlots = brokerReadBytes / slotBytes
	// A kept entry can reach this far beyond the slots.
	maxRecentEntry = 1 << 20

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
	// crowded means that prefetched entries have needed the room in this period.
	crowded bool
	review  *time.Timer
	timing  bool
}

// ballast is memory that is held and never read.
type ballast struct {
	// reserve is never written either, so it need not be resident.
	reserve []byte
	// recent is one of the broker's reads' worth of entries. Without it the heap would swing by that
	// much as the queue fills and drains, and the runtime would give back pages and fault them in again.
	recent [recentSlots][]byte
	slot   int
	filled int // of that slot
}

func (b *ballast) keep(d *delivery) {
	if d.raw != nil || d.size > maxRecentEntry {
		return
	}
	for b.filled += d.size; b.filled >= slotBytes; b.filled -= slotBytes {
		b.recent[b.slot], b.slot = d.entry.Body, (b.slot+1)%recentSlots
	}
}

// noteGarbage counts what the collector will have to free of an entry that has arrived.
func (t *intake) noteGarbage(d *delivery) {
	if t.client.Settings().MemoryLimit > 0 { // that budget is shared, and none of it is ours to spend
		return
	}
	h := &t.headroom
	switch {
	case t.reuseBuffers:
		h.garbage += deliveryOverhead
	case d.onlyCompressed():
		h.garbage += deliveryOverhead + int64(d.entry.Metadata.UncompressedSize)
	default:
		h.garbage += int64(d.size)
	}
	switch reserve := min(t.memoryLimit-brokerReadBytes-maxRecentEntry, maxReserve); {
	case reserve <= 0 || t.memory.Room() < int64(reserve):
		h.ballast, h.crowded = nil, true
	case h.ballast == nil && !h.crowded && h.garbage >= fastGarbage:
		h.ballast = &ballast{reserve: make([]byte, reserve)}
	}
	if h.ballast != nil {
		h.ballast.keep(d)
	}
	if !h.timing {
		if h.timing = true; h.review == nil {
			h.review = time.AfterFunc(headroomPeriod, t.reviewHeadroom)
		} else {
			h.review.Reset(headroomPeriod)
		}
	}
}

func (t *intake) reviewHeadroom() {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := &t.headroom
	if h.garbage < fastGarbage {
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
