package resume

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/wire"
)

var (
	at      = wire.EntryPosition
	nothing = at(-1, -1)
	now     = time.Unix(1_000_000, 0)
)

// having returns a check that has had entry 1:5, in a transaction or not.
func having(inTxn bool) *cursorCheck {
	w := &cursorCheck{}
	w.start(at(1, 4), cluster.End{Last: at(1, 5), MarkDelete: at(1, 4)}, now)
	w.accept(&Entry{Position: at(1, 5), InTxn: inTxn})
	return w
}

func TestJump(t *testing.T) {
	for _, c := range []struct {
		name          string
		inTxn, want   bool
		entry, passed wire.Position
	}{
		{"markers", false, true, at(1, 9), at(1, 4)},
		{"expiry", false, false, at(1, 9), at(1, 8)},
		{"expiry by as much as a marker", true, false, at(1, 7), at(1, 6)},
		{"a marker, and then a trim", true, true, at(1, 7), at(1, 20)},
		{"a rollover", false, true, at(3, 0), at(1, 4)},
		{"a trim of what was read", false, true, at(3, 0), at(1, 5)},
		{"a trim of one more", false, false, at(3, 0), at(1, 6)},
		{"a trim of the marker", true, true, at(3, 0), at(1, 6)},
		{"a trim of more than the marker", true, false, at(3, 0), at(1, 7)},
		{"expiry, and then a rollover", false, false, at(3, 0), at(3, -1)},
	} {
		w := having(c.inTxn)
		assert.False(t, w.follows(c.entry), c.name)
		assert.Equal(t, c.want, w.jump(c.entry, cluster.End{Last: c.entry, MarkDelete: c.passed}, now), c.name)
	}
}

func TestASecondSubscriptionResolvesADoubt(t *testing.T) {
	moved := cluster.End{Last: at(1, 9), MarkDelete: at(1, 8)}
	for _, c := range []struct {
		name   string
		stored wire.Position
		after  time.Duration
		want   bool
	}{
		{"at once", at(1, 9), 0, true},
		{"not after expiry has had time for another round", at(1, 9), time.Minute, false},
		{"not over a message that is known to exist", at(1, 7), 0, false},
	} {
		w := having(false)
		assert.False(t, w.jump(at(1, 9), moved, now))
		w.start(w.cleared, cluster.End{Last: c.stored, MarkDelete: at(1, 5)}, now)
		assert.Equal(t, c.want, w.jump(at(1, 9), moved, now.Add(c.after)), c.name)
	}
}

func TestALongRunOfAbortedEntriesIsPassedInSteps(t *testing.T) {
	w := having(false)
	passed := func(entry int64) cluster.End { return cluster.End{Last: at(1, 5), MarkDelete: at(1, entry)} }
	assert.False(t, w.silence(passed(100), true, now))
	w.start(w.cleared, passed(5), now)
	assert.True(t, w.silence(passed(50), true, now))
	assert.Equal(t, at(1, 5), w.cleared)
	assert.False(t, w.silence(passed(150), true, now))
	assert.Equal(t, at(1, 100), w.cleared)
}

func TestOnlyAListeningReaderTrustsARollover(t *testing.T) {
	for _, listening := range []bool{true, false} {
		w := having(false)
		assert.True(t, w.silence(cluster.End{Last: at(1, 5), MarkDelete: at(1, 5)}, listening, now))
		assert.True(t, w.wasCaughtUp(now))
		assert.False(t, w.wasCaughtUp(now.Add(time.Hour)))
		assert.Equal(t, listening, w.silence(cluster.End{Last: nothing, MarkDelete: at(3, -1)}, listening, now))
	}
}
