package mqtt

import (
	"errors"
	"strconv"
	"time"
)

const (
	// dropCountTopic is where Mosquitto counts the messages that found a session's queue full. It
	// sends the count behind the messages that came before, every 10 seconds if it has changed.
	dropCountTopic = "$SYS/broker/publish/messages/dropped"
	// dropCountLag is how late a count may be.
	dropCountLag = time.Minute
)

// ErrDropped is matched when the broker has dropped messages at a time when it had a queue for the source.
var ErrDropped = errors.New("the broker has dropped messages while the source was behind")

// dropWatch tells whether the broker may have dropped messages of the source's. The broker's count is for
// all its clients, but it queues for one only once that holds a full window of unacknowledged messages.
type dropWatch struct {
	window int
	count  uint64
	// hasCount is false until a job's first count, which may include older drops.
	hasCount bool
	// behind means that the last message came so soon after a full window that the count may not yet cover it.
	behind   bool
	lastFull time.Time
	// burst counts the messages of the second that began at burstStart.
	burst      int
	burstStart time.Time
}

// resume goes on from a checkpoint, which is nil on a first run.
func (w *dropWatch) resume(saved *state, now time.Time) {
	if saved != nil && saved.Format >= 2 {
		w.count, w.hasCount, w.behind = saved.Dropped, true, saved.Behind
	}
	if w.behind {
		w.lastFull = now
	}
}

// holding notes how many messages are unacknowledged.
func (w *dropWatch) holding(messages int, now time.Time) {
	if messages >= w.window {
		w.behind, w.lastFull = true, now
	}
}

// noteMessage counts a burst as held, since a caller that commits each batch can take a full window in pieces.
func (w *dropWatch) noteMessage(now time.Time) {
	w.behind = w.behind && now.Sub(w.lastFull) < dropCountLag
	if now.Sub(w.burstStart) > time.Second {
		w.burst, w.burstStart = 0, now
	}
	w.burst++
	w.holding(w.burst, now)
}

// noteCount returns how many messages may have been the source's, and whether the count is a new one.
func (w *dropWatch) noteCount(payload []byte, retained bool) (suspect uint64, changed bool) {
	count, err := strconv.ParseUint(string(payload), 10, 64)
	if err != nil {
		return 0, false // another kind of broker
	}
	before, compares := w.count, w.hasCount || !retained
	w.count, w.hasCount = count, true
	switch {
	case !compares || !w.behind:
	case count < before: // the broker has started anew
		suspect = count
	default:
		suspect = count - before
	}
	return suspect, count != before
}
