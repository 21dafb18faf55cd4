package pulsartest_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/internal/test/testenv"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/pulsartest"
	"github.com/pulsarwire/pulsarwire/wire"
)

func TestStartMessageID(t *testing.T) {
	onBoth(t, pulsartest.Config{}, func(s *stage) {
		c := s.client()
		p := c.producer()
		at := p.fill(3, 5)
		before, latest := at[0].plus(-1), pos{math.MaxInt64, math.MaxInt64}

		assert.Equal(s, before, c.reader(earliest, orLatest).markDelete())
		assert.Equal(s, at[0], c.reader(at[1], orLatest).markDelete())
		assert.Equal(s, at[2], c.reader(at[2].plus(1), orFirst).markDelete(), "one past the end is a start")
		assert.Equal(s, before, c.reader(at[2].plus(2), orFirst).markDelete(), "two past the end falls back")
		assert.Equal(s, before, c.reader(latest, orFirst).markDelete())
		assert.Equal(s, at[2], c.reader(latest, orLatest).markDelete())
		assert.Equal(s, before, c.reader(pos{0, 7}, orLatest).markDelete(), "an unknown old ledger")
		assert.Equal(s, at[2], c.subscribeWith(&proto.CommandSubscribe{StartMessageId: at[1].id(), InitialPosition: orLatest.Enum()}).markDelete(), "durable")

		inside := at[1].id(0b11000)
		inside.BatchIndex = ptr[int32](3)
		r := c.subscribeWith(&proto.CommandSubscribe{Subscription: ptr("inside"), Durable: ptr(false), StartMessageId: inside})
		assert.Empty(s, r.flow(100).expect(at[1], at[2])[0].AckSet, "the entry comes whole")
		r.close()
		assert.NotContains(s, s.subscriptions(s.topic), "inside")
	})
}

func TestLastMessageID(t *testing.T) {
	onBoth(t, pulsartest.Config{}, func(s *stage) {
		c := s.client()
		k := c.subscribe(exclusive)
		empty := k.last()
		assert.Equal(s, earliest, posOf(empty.LastMessageId))

		p := c.producer()
		for size, index := range map[int32]int32{0: -1, 1: 0, 7: 6} {
			at := p.fill(1, size)[0]
			last := k.last()
			assert.Equal(s, at, posOf(last.LastMessageId))
			assert.Equal(s, index, last.LastMessageId.GetBatchIndex(), "batch of %d", size)
			assert.Equal(s, pos{at.ledger, -1}, posOf(last.ConsumerMarkDeletePosition))
			assert.Equal(s, pos{at.ledger, -1}, posOf(empty.ConsumerMarkDeletePosition))
		}
		c.refusedWith(proto.ServerError_MetadataError, c.ask(&proto.CommandGetLastMessageId{ConsumerId: ptr[uint64](999)}))
	})
}

func TestSeek(t *testing.T) {
	onBoth(t, pulsartest.Config{}, func(s *stage) {
		c := s.client()
		p := c.producer()
		var at []pos
		var times []uint64
		for range 4 {
			// Each in a millisecond of its own, by the producer's clock and by the broker's.
			time.Sleep(2 * time.Millisecond)
			times = append(times, uint64(time.Now().UnixMilli()))
			at = append(at, p.send(wire.Metadata{BatchSize: 4}))
		}
		open := func() *consumer {
			return c.subscribeWith(&proto.CommandSubscribe{Durable: ptr(false), StartMessageId: at[3].id()})
		}
		k := open()
		seek := func(cmd *proto.CommandSeek) {
			cmd.ConsumerId = k.id
			c.succeeded(c.ask(cmd))
			k.awaitClosed() // Pulsar mostly sends this before SUCCESS, but not always
			if _, isReal := s.operator.(realOperator); isReal {
				// Pulsar drops the subscription on another thread, together with a consumer that has joined it by then.
				require.Eventually(s, func() bool { return len(s.subscriptions(s.topic)) == 0 }, patience, time.Millisecond)
			}
			k = open() // the cursor has outlived the seek, so the start is ignored
		}

		seek(&proto.CommandSeek{MessageId: at[1].id(0b1100)})
		assert.Equal(s, []int64{0b1100}, k.flow(100).expect(at[1:]...)[0].AckSet)
		seek(&proto.CommandSeek{MessagePublishTime: &times[2]})
		assert.Equal(s, at[1], k.markDelete())
		seek(&proto.CommandSeek{MessagePublishTime: ptr(times[3] + 3_600_000)})
		assert.Equal(s, at[3], k.markDelete())
		seek(&proto.CommandSeek{MessageId: earliest.id()})
		assert.Equal(s, at[0].plus(-1), k.markDelete())
		seek(&proto.CommandSeek{MessageId: at[3].plus(50).id()})
		assert.Equal(s, at[3], k.markDelete())
		seek(&proto.CommandSeek{MessagePublishTime: ptr[uint64](1)})
		k.flow(100).expect(at...)
	})
}

func TestUnload(t *testing.T) {
	onBoth(t, pulsartest.Config{}, func(s *stage) {
		c := s.client()
		p, k, r := c.producer(), c.subscribe(exclusive), c.reader(earliest, orLatest)
		old := p.fill(2, 4)
		k.flow(100).expect(old...)
		k.ack(old[0].id(0b1100))

		s.unload(s.topic)
		k.awaitClosed()
		r.awaitClosed()
		c.awaitType(proto.BaseCommand_CLOSE_PRODUCER)
		p.post(wire.Metadata{})
		c.nothingElse() // that send is dropped unanswered

		assert.Equal(s, old[1], c.reader(old[1].plus(1), orFirst).markDelete())
		fresh := c.producer().fill(1, 0)[0]
		assert.Greater(s, fresh.ledger, old[1].ledger)
		assert.Zero(s, fresh.entry)
		assert.Equal(s, old[1], c.reader(old[1].plus(1), orFirst).markDelete(), "at a ledger's end")
		assert.Equal(s, old[1], c.reader(fresh, orFirst).markDelete(), "at a ledger's start")
		assert.Empty(s, c.subscribe(exclusive).flow(100).expect(old[0], old[1], fresh)[0].AckSet, "a partial ack is lost")
	})
}

func TestTrim(t *testing.T) {
	onBothWith(t, pulsartest.Config{}, testenv.NoRetention, func(s *stage) {
		c := s.client()
		old := c.producerWith(&proto.CommandProducer{InitialSubscriptionName: ptr("s")}).fill(3, 0)
		s.unload(s.topic)
		connected := c.reader(earliest, orLatest)
		c.succeeded(c.ask(&proto.CommandUnsubscribe{ConsumerId: c.subscribe(exclusive).id}))
		s.trim(s.topic)

		assert.Equal(s, earliest, posOf(connected.last().LastMessageId))

		fresh := c.producer().fill(1, 0)[0]
		connected.flow(10).expect(fresh)
		for _, start := range []pos{earliest, old[1], old[2].plus(1)} {
			assert.Equal(s, fresh.plus(-1), c.reader(start, orLatest).markDelete(), "from %v", start)
		}
	})
}

func TestTrimKeepsWhatASubscriptionHolds(t *testing.T) {
	onBothWith(t, pulsartest.Config{}, testenv.NoRetention, func(s *stage) {
		c := s.client()
		gone := c.producerWith(&proto.CommandProducer{InitialSubscriptionName: ptr("s")}).fill(2, 0)
		s.unload(s.topic)
		held := c.producer().fill(2, 0)
		s.unload(s.topic)
		r := c.reader(earliest, orLatest)
		c.subscribe(exclusive).ackThrough(held[0].id())
		s.trim(s.topic)
		for deadline := time.Now().Add(patience); r.markDelete() == gone[0].plus(-1); s.trim(s.topic) {
			require.True(s, time.Now().Before(deadline), "nothing was trimmed") // Pulsar stores the ack after its receipt
		}
		assert.Equal(s, gone[1], r.markDelete())
		r.flow(10).expect(held...)
		assert.Equal(s, 1, s.backlog(s.topic, "s"))
	})
}

func TestTerminate(t *testing.T) {
	onBoth(t, pulsartest.Config{}, func(s *stage) {
		c := s.client()
		at := c.producer().fill(2, 0)
		k := c.subscribe(exclusive)
		k.flow(10).expect(at...)
		s.terminate(s.topic)
		c.awaitType(proto.BaseCommand_CLOSE_PRODUCER)
		c.refusedWith(proto.ServerError_TopicTerminatedError, c.tryProducer(&proto.CommandProducer{}).reply)
		c.nothingElse()
		k.ackThrough(at[1].id())
		c.awaitType(proto.BaseCommand_REACHED_END_OF_TOPIC)

		late := s.client()
		late.reader(at[1].plus(1), orLatest).flow(1)
		late.awaitType(proto.BaseCommand_REACHED_END_OF_TOPIC)
	})
}
