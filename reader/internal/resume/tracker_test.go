package resume

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/internal/retry"
	"github.com/pulsarwire/pulsarwire/wire"
)

// heard is a tracker with all that it has told its listener.
type heard struct {
	*Tracker
	start    Place
	advanced []Place
	verified bool
	gaps     []Gap
}

func (h *heard) Fixed(start Place)    { h.start = start }
func (h *heard) Advanced(_, to Place) { h.advanced = append(h.advanced, to) }
func (h *heard) Verified()            { h.verified = true }
func (h *heard) FoundGap(gap Gap)     { h.gaps = append(h.gaps, gap) }

func track(read Read) *heard {
	h := &heard{}
	h.Tracker = NewTracker(read, h)
	return h
}

// stored is a broker's partition. It has the entries from first to last, and has written none after last.
type stored struct {
	first, last wire.Position
	// empty means that all has been trimmed, and first is in the ledger that is open.
	empty bool
	hold  Hold
	// unloaded means that the broker closed the reader's last session.
	unloaded bool
}

// subscribe answers as the broker does, until the tracker is content. It returns the number of subscriptions.
func (s stored) subscribe(h *heard) (count int, err error) {
	for count == 0 || err != nil && retry.Retryable(err) && count < 10 {
		from := h.SubscribeAt()
		end := cluster.End{Last: s.last, MarkDelete: PreviousEntry(from.FirstEntry())}
		switch {
		case from.Kind == Latest:
			end.MarkDelete = s.last
		case end.MarkDelete.Compare(PreviousEntry(s.first)) < 0:
			end.MarkDelete = PreviousEntry(s.first)
		case !s.empty && end.MarkDelete.Compare(s.last) > 0:
			end.MarkDelete = s.last
		}
		if s.empty {
			end.Last = nothing
		}
		count, err = count+1, h.Subscribed(end, s.hold, s.unloaded, now)
	}
	return count, err
}

func (s stored) open(t *testing.T, read Read) *heard {
	h := track(read)
	_, err := s.subscribe(h)
	require.NoError(t, err)
	return h
}

func indexed(entry wire.Position, index int64) Place {
	return Place{Kind: AfterPosition, Position: entry, Index: index, HasIndex: true}
}

func TestWhatBecameOfThePlace(t *testing.T) {
	const none, possible, certain = "none", "possible", "certain"
	whole, later := stored{first: at(1, 0), last: at(3, 9)}, stored{first: at(3, 0), last: at(3, 9)}
	held := func(passed wire.Position) stored {
		return stored{first: later.first, last: later.last, hold: Hold{MarkDelete: passed, Exists: true}}
	}
	for _, c := range []struct {
		name          string
		read          Read
		broker        stored
		gap           string
		subscriptions int
	}{
		{"it is there", Read{Start: After(at(1, 5))}, whole, none, 1},
		{"its ledger is gone", Read{Start: After(at(1, 5))}, later, possible, 2},
		{"its very message is gone", Read{Start: At(at(1, 5))}, later, certain, 2},
		{"its chunks are gone", Read{Start: Place{Kind: AfterPosition, Position: at(3, 2), ChunksFrom: at(1, 5), HasChunks: true}}, later, certain, 2},
		{"compaction has kept what matters", Read{Start: At(at(1, 5)), Compacted: true}, later, none, 1},
		{"its hold has kept the rest", Read{Start: After(at(1, 5)), Held: true}, held(at(3, -1)), none, 1},
		{"its hold has been moved", Read{Start: After(at(1, 5)), Held: true}, held(at(3, 4)), possible, 2},
		{"the hold is newer than the place", Read{Start: After(at(1, 5))}, held(at(3, -1)), possible, 2},
		{"nothing was written after it", Read{Start: After(at(1, 5))}, stored{first: at(3, 0), last: at(1, 5), empty: true}, none, 2},
		{"something was", Read{Start: After(at(1, 5))}, stored{first: at(3, 0), last: at(1, 6), empty: true}, possible, 3},
	} {
		h := track(c.read)
		subscriptions, err := c.broker.subscribe(h)
		require.NoError(t, err, c.name)
		assert.Equal(t, c.subscriptions, subscriptions, c.name)
		assert.Equal(t, c.gap == none, h.verified, c.name)
		if c.gap == none {
			assert.Empty(t, h.gaps, c.name)
		} else if assert.Len(t, h.gaps, 1, c.name) {
			assert.Equal(t, c.gap == certain, h.gaps[0].Certain, c.name)
			assert.Equal(t, at(3, 0), h.gaps[0].Next.Next(), c.name)
		}
	}
}

func TestALostHoldIsNamed(t *testing.T) {
	h := stored{first: at(3, 0), last: at(3, 9)}.open(t, Read{Start: After(at(1, 5)), Held: true})
	require.Len(t, h.gaps, 1)
	assert.True(t, h.gaps[0].HoldLost)
}

func TestAPlaceBeyondTheEndIsFinal(t *testing.T) {
	count, err := stored{first: at(1, 0), last: at(1, 3)}.subscribe(track(Read{Start: After(at(1, 5))}))
	require.ErrorIs(t, err, ErrBeyondEnd)
	assert.Equal(t, 1, count)
}

func TestOnlyARecentUnloadThatLeftNoMessageIsNoGap(t *testing.T) {
	for _, c := range []struct{ unloaded, recent, empty bool }{{true, true, true}, {true, false, true}, {false, true, true}, {true, true, false}} {
		h := stored{first: at(1, 0), last: at(1, 5)}.open(t, Read{Start: After(at(1, 5))})
		since, after := now, stored{first: at(3, 0), last: at(3, 0), unloaded: c.unloaded}
		if !c.recent {
			since = now.Add(-caughtUpLasts)
		}
		if c.empty {
			after.last, after.empty = at(3, -1), true
		}
		require.True(t, h.Silence(cluster.End{Last: at(1, 5), MarkDelete: at(1, 5)}, true, since))
		_, err := after.subscribe(h)
		require.NoError(t, err)
		assert.Equal(t, c.unloaded && c.recent && c.empty, len(h.gaps) == 0, "%+v", c)
	}
}

func TestWhatCameJustBeforeAnUnloadAndWasTrimmedIsAGap(t *testing.T) {
	for _, c := range []struct {
		read, written wire.Position
		gaps          int
	}{{at(1, 5), at(1, 9), 1}, {at(1, 5), at(1, 5), 0}, {at(2, -1), at(1, 5), 0}, {at(1, 5), at(3, -1), 0}} {
		h := stored{first: at(1, 0), last: c.read}.open(t, Read{Start: After(c.read)})
		require.True(t, h.Silence(cluster.End{Last: at(1, 5), MarkDelete: c.read}, true, now))
		_, err := stored{first: at(3, 0), last: c.written, empty: true, unloaded: true}.subscribe(h)
		require.NoError(t, err)
		assert.Len(t, h.gaps, c.gaps, "%+v", c)
	}
}

func TestATopicEmptiedAndLoadedAgainDuringAnOutageIsAPossibleGap(t *testing.T) {
	for lastSeen, gaps := range map[wire.Position]int{at(1, 5): 1, nothing: 0} {
		h := stored{first: at(1, 0), last: at(1, 5)}.open(t, Read{Start: After(at(1, 5))})
		require.True(t, h.Silence(cluster.End{Last: lastSeen, MarkDelete: at(1, 5)}, true, now))
		_, err := stored{first: at(3, 0), last: at(3, -1), empty: true}.subscribe(h)
		require.NoError(t, err)
		assert.Len(t, h.gaps, gaps, "the last message seen was %s", lastSeen)
	}
}

func TestOneClaimThatAllIsEmptyIsNoGap(t *testing.T) {
	partition := stored{first: at(1, 0), last: at(1, 9)}
	h := partition.open(t, Read{Start: After(at(1, 4)), Stop: Stop{Kind: CurrentEnd}})
	assert.False(t, h.Silence(cluster.End{Last: nothing, MarkDelete: at(1, 4)}, true, now), "it asks for a new subscription")
	_, err := partition.subscribe(h)
	require.NoError(t, err)
	assert.Empty(t, h.gaps)
	assert.False(t, h.Done())
}

func TestTheIndexDecidesAPossibleGap(t *testing.T) {
	for _, c := range []struct {
		name  string
		entry Entry
		want  []bool // whether each gap is certain
	}{
		{"nothing is missing", Entry{Index: 13, HasIndex: true}, nil},
		{"one is", Entry{Index: 14, HasIndex: true}, []bool{true}},
		{"a marker may be", Entry{Index: 14, HasIndex: true, InTxn: true}, []bool{false}},
		{"the broker no longer counts", Entry{}, []bool{false}},
	} {
		h := stored{first: at(3, 0), last: at(3, 9)}.open(t, Read{Start: indexed(at(1, 5), 10)})
		assert.Empty(t, h.gaps, c.name)
		c.entry.Position, c.entry.Messages = at(3, 0), 3
		assert.True(t, h.Follows(&c.entry) && h.Accept(&c.entry), c.name)
		var got []bool
		for _, gap := range h.gaps {
			got = append(got, gap.Certain)
		}
		assert.Equal(t, c.want, got, c.name)
		assert.Equal(t, c.want == nil, h.verified, c.name)
	}
}

func TestAMovedCursorSendsTheReaderBackToItsOwnPlace(t *testing.T) {
	h := stored{first: at(1, 0), last: at(1, 9)}.open(t, Read{})
	require.True(t, h.Accept(&Entry{Position: at(1, 0)}))
	assert.False(t, h.Follows(&Entry{Position: at(1, 7)}))
	assert.False(t, h.Jump(at(1, 7), cluster.End{Last: at(1, 9), MarkDelete: at(1, 6)}, now))
	assert.Equal(t, at(1, 1), h.SubscribeAt().FirstEntry())
	assert.True(t, h.Repeats(at(1, 0)))
	assert.False(t, h.Repeats(at(1, 1)))
}

func TestWhichEntriesAreHandedOver(t *testing.T) {
	broker := stored{first: at(1, 0), last: at(1, 9)}
	assert.Equal(t, After(at(1, 9)), broker.open(t, Read{Start: Place{Kind: Latest}}).start)

	h := broker.open(t, Read{Start: Place{NotBefore: 100}})
	assert.False(t, h.Accept(&Entry{Position: at(1, 0), PublishTime: 99}))
	assert.True(t, h.Accept(&Entry{Position: at(1, 1), Damaged: true}))
	assert.False(t, h.Accept(&Entry{Position: at(1, 2), PublishTime: 99}), "a damaged entry has no time")
	assert.True(t, h.Accept(&Entry{Position: at(1, 3), PublishTime: 100}))
	assert.True(t, h.Accept(&Entry{Position: at(1, 4), PublishTime: 99}), "a time only finds the start")

	h = broker.open(t, Read{Start: Place{Kind: AfterPosition, Position: at(1, 3), ChunksFrom: at(1, 2), HasChunks: true}})
	assert.True(t, h.Accept(&Entry{Position: at(1, 2), IsChunk: true}))
	assert.False(t, h.Accept(&Entry{Position: at(1, 3)}), "it was handed over before the checkpoint")
	assert.True(t, h.Accept(&Entry{Position: at(1, 4)}))
}

func TestHowABoundedReadEnds(t *testing.T) {
	broker := stored{first: at(1, 0), last: at(1, 1)}
	begin := func(stop Stop) *heard {
		h := broker.open(t, Read{Stop: stop})
		require.True(t, h.Accept(&Entry{Position: at(1, 0)}))
		require.True(t, h.Silence(cluster.End{Last: at(1, 1), MarkDelete: at(1, 0)}, true, now))
		require.False(t, h.Done(), "silence alone is not the end")
		return h
	}
	h := begin(Stop{Kind: CurrentEnd})
	assert.True(t, h.Accept(&Entry{Position: at(1, 1)}) && h.Done())
	assert.Empty(t, h.gaps)

	h = begin(Stop{Kind: CurrentEnd})
	assert.False(t, h.Accept(&Entry{Position: at(3, 0)}))
	assert.True(t, h.Done())
	assert.Equal(t, []Gap{{Saved: at(1, 0), FirstSurviving: at(3, 0), Certain: true}}, h.gaps)

	h = begin(Stop{Kind: CurrentEnd})
	assert.False(t, h.Silence(cluster.End{Last: nothing, MarkDelete: at(1, 0)}, true, now))
	_, err := stored{first: at(3, 0), last: at(1, 1), empty: true}.subscribe(h)
	require.NoError(t, err)
	assert.True(t, h.Done())
	assert.Equal(t, []Gap{{Saved: at(1, 0), FirstSurviving: at(3, 0), Certain: true, Next: &Place{Kind: AfterPosition, Position: at(3, -1)}}}, h.gaps)

	h = begin(Stop{Kind: Through, Position: at(1, 1)})
	assert.False(t, h.Accept(&Entry{Position: at(3, 0)}))
	assert.True(t, h.Done())
	assert.Empty(t, h.gaps, "nothing says that there was a message at the stop")

	assert.True(t, stored{first: at(3, 0), empty: true}.open(t, Read{Stop: Stop{Kind: CurrentEnd}}).Done())
}

func TestMigrationStartsOver(t *testing.T) {
	h := stored{first: at(7, 0), last: at(7, 9)}.open(t, Read{Start: After(at(7, 5))})
	h.Migrated()
	assert.Equal(t, []Gap{{Saved: at(7, 5), FirstSurviving: nothing, Next: &Place{}}}, h.gaps)
	assert.Equal(t, Place{}, h.SubscribeAt())
	assert.False(t, h.Repeats(at(1, 0)))
}

func TestSawAllOfACompactedView(t *testing.T) {
	for _, c := range []struct {
		name    string
		sent    []wire.Position
		thinned wire.Position
		want    bool
	}{
		{"holes only in what was trimmed", []wire.Position{at(1, 4), at(3, 0), at(3, 1), at(3, 2)}, at(1, 4), true},
		{"a hole in a ledger that was there", []wire.Position{at(3, 0), at(3, 2)}, nothing, false},
		{"a hole at its start", []wire.Position{at(3, 1), at(3, 2)}, nothing, false},
		{"a hole at its end", []wire.Position{at(3, 0), at(3, 1)}, nothing, false},
		{"a hole in a batch", []wire.Position{at(3, 0), at(3, 1), at(3, 2)}, at(3, 1), false},
	} {
		h := stored{first: at(3, 0), last: at(3, 2)}.open(t, Read{Stop: Stop{Kind: CurrentEnd}, Compacted: true})
		for _, position := range c.sent {
			h.Accept(&Entry{Position: position})
		}
		h.Thinned(c.thinned)
		assert.Equal(t, c.want, h.SawAll(), c.name)
		assert.Equal(t, After(at(3, -1)), h.OutOfTrimmed(After(at(1, 4))))
	}
}

// BenchmarkEntry times all that the package does for an entry that follows the last.
func BenchmarkEntry(b *testing.B) {
	h, progress := track(Read{Stop: Stop{Kind: CurrentEnd}}), NewProgress(nil, "").Partition("p")
	_, err := stored{first: at(1, 0), last: at(2, 0)}.subscribe(h)
	require.NoError(b, err)
	b.ReportAllocs()
	for e := (Entry{Position: at(1, 0)}); b.Loop(); e.Position.Entry++ {
		if h.Repeats(e.Position) || !h.Follows(&e) || !h.Accept(&e) || h.Done() {
			b.Fatal("refused", e.Position)
		}
		progress.Pass(e.Position, 0, false, false, nil)
	}
}
