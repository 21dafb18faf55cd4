package producer_test

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/conn"
	"github.com/pulsarwire/pulsarwire/internal/test/faultproxy"
	"github.com/pulsarwire/pulsarwire/producer"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/pulsartest"
	"github.com/pulsarwire/pulsarwire/wire"
)

// fill appends until the producer makes it wait, and returns how many it took.
func (s *stage) fill(p *producer.Producer, m producer.Message) (taken int) {
	s.Helper()
	for ctx := s.within(time.Second); taken < 100_000; taken++ {
		if err := p.Append(ctx, m); err != nil {
			require.ErrorContains(s, s.failure(err, context.DeadlineExceeded, false), "wait for memory")
			return taken
		}
	}
	s.Fatal("there is no backpressure")
	return taken
}

func TestTheMemoryLimitHoldsAppendsBack(t *testing.T) {
	const limit, slack = 1 << 20, 130 << 10
	for name, c := range map[string]struct {
		client conn.Config
		config producer.Config
	}{
		"its own":      {config: producer.Config{MemoryLimit: limit}},
		"the client's": {client: conn.Config{MemoryLimit: 2 * limit}},
		"unbatched":    {config: producer.Config{MemoryLimit: limit, DisableBatching: true}},
		"by key":       {config: producer.Config{MemoryLimit: limit, BatchByKey: true}},
	} {
		t.Run(name, func(t *testing.T) {
			onEmbedded(t, scene{client: c.client}, func(s *stage) {
				p, m := s.open(c.config), producer.Message{Payload: make([]byte, 2000)}
				s.proxy.Stall(faultproxy.ToClient)
				taken := s.fill(p, m)
				require.InDelta(s, limit, p.Stats().PendingBytes, slack)
				require.Less(s, taken*2000, limit+slack)
				require.Greater(s, taken*2000, limit/2)
				time.AfterFunc(time.Second, s.proxy.Heal)
				s.append(p, m)
				s.flush(p)
				require.Zero(s, p.Stats().PendingBytes)
				require.Len(s, s.messages(), taken+1)
			})
		})
	}
}

func TestOnlyDefaultLimitsGrowForADistantBroker(t *testing.T) {
	for name, c := range map[string]struct {
		roundTrip               time.Duration
		own, clients, wantLimit int
	}{
		"near":             {roundTrip: 5 * time.Millisecond, wantLimit: 8 << 20},
		"far":              {roundTrip: 20 * time.Millisecond, wantLimit: 20e6},
		"very far":         {roundTrip: 200 * time.Millisecond, wantLimit: 64 << 20},
		"its own limit":    {roundTrip: 200 * time.Millisecond, own: 1 << 20, wantLimit: 1 << 20},
		"a client's limit": {roundTrip: 200 * time.Millisecond, clients: 4 << 20, wantLimit: 2 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			onEmbedded(t, scene{}, func(s *stage) {
				s.client = s.dial(conn.Config{MemoryLimit: c.clients, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
					socket, err := s.proxy.Dial(ctx, network, address)
					return distantConn{socket, c.roundTrip}, err
				}})
				p := s.open(producer.Config{MemoryLimit: c.own})
				s.outage(p)
				s.fill(p, producer.Message{Payload: make([]byte, 200_000)})
				require.InDelta(s, c.wantLimit, p.Stats().PendingBytes, 250_000)
			})
		})
	}
}

func TestOneSlowConnectionDoesNotMakeANearBrokerDistant(t *testing.T) {
	onEmbedded(t, scene{}, func(s *stage) {
		var dials atomic.Int32
		s.client = s.dial(conn.Config{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := s.proxy.Dial(ctx, network, address)
			return distantConn{socket, time.Duration(min(dials.Add(1)-1, 1)) * 200 * time.Millisecond}, err
		}})
		s.open(producer.Config{})
		s.topic += "-other"
		p := s.open(producer.Config{})
		require.Greater(s, dials.Load(), int32(1))
		s.outage(p)
		s.fill(p, producer.Message{Payload: make([]byte, 200_000)})
		require.InDelta(s, 8<<20, p.Stats().PendingBytes, 250_000)
	})
}

type distantConn struct {
	net.Conn
	delay time.Duration
}

func (c distantConn) Write(p []byte) (int, error) {
	time.Sleep(c.delay)
	return c.Conn.Write(p)
}

func TestAWaitingAppendGoesOnWhileMostBatchesAreStillInFlight(t *testing.T) {
	for name, c := range map[string]struct{ firstSize, confirmed int }{
		"after a quarter of them": {10_000, 25},
		"after one that is large": {500_000, 1},
	} {
		t.Run(name, func(t *testing.T) {
			onEmbedded(t, scene{}, func(s *stage) {
				confirmations := make(chan func(), 1000)
				s.onSend(func(_ int, r *pulsartest.Request) {
					r.Swallow()
					to, receipt := r.Conn, receiptFor(r.Command.GetSend(), 1)
					confirmations <- func() { to.Send(receipt) }
				})
				p, m := s.open(producer.Config{MemoryLimit: 1 << 20, DisableBatching: true}), producer.Message{Payload: make([]byte, 10_000)}
				s.append(p, producer.Message{Payload: make([]byte, c.firstSize)})
				require.Greater(s, s.fill(p, m), 3*c.confirmed)
				taken := make(chan error, 1)
				go func() { taken <- p.Append(s.ctx, m) }()
				for range c.confirmed {
					synctest.Wait()
					(<-confirmations)()
				}
				synctest.Wait()
				require.Len(s, taken, 1)
				require.NoError(s, <-taken)
				require.ErrorIs(s, p.Close(s.within(0)), conn.ErrClosed)
			})
		})
	}
}

func TestNeitherALargeMessageNorLingeringStallsAtTheLimit(t *testing.T) {
	onEmbedded(t, scene{partitions: 3}, func(s *stage) {
		p, began := s.open(producer.Config{MemoryLimit: 1000, Linger: time.Hour, Router: byLength}), time.Now()
		for _, size := range []int{1 << 20, 3000, 3001, 3002, 3000} {
			s.append(p, producer.Message{Payload: make([]byte, size)})
		}
		s.flush(p)
		require.Zero(s, time.Since(began))
	})
}

func TestSmallBatchesAfterLargeOnesDoNotFillTheLimit(t *testing.T) {
	const partitions = 100
	onEmbedded(t, scene{partitions: partitions}, func(s *stage) {
		p := s.open(producer.Config{FailWhenFull: true, Linger: time.Hour, Router: byLength})
		for i := range partitions {
			s.append(p, producer.Message{Payload: make([]byte, 120_000+i)})
			s.flush(p)
		}
		for i := range partitions {
			s.append(p, producer.Message{Payload: make([]byte, i)})
		}
		s.flush(p)
	})
}

func TestAStuckPartitionOrProducerStarvesNoOther(t *testing.T) {
	onEmbedded(t, scene{partitions: 2, client: conn.Config{MemoryLimit: 100_000}}, func(s *stage) {
		p := s.open(producer.Config{Router: byLength})
		other, err := producer.Open(s.ctx, s.client, "other", producer.Config{})
		require.NoError(s, err)
		s.refuseProducers(0, proto.ServerError_ServiceNotReady)
		require.NoError(s, s.embedded.Unload(s.topic+"-partition-0"))
		synctest.Wait()
		s.fill(p, producer.Message{Payload: make([]byte, 2000)})

		began := time.Now()
		for range 100 {
			s.append(p, text("a"))
			s.append(other, text("a"))
		}
		s.send(p, text("a"))
		s.flush(other)
		require.Zero(s, time.Since(began))
	})
}

func TestSlowCallbacksHoldAppendsBack(t *testing.T) {
	onEmbedded(t, scene{}, func(s *stage) {
		p, release := s.open(producer.Config{MemoryLimit: 100_000}), make(chan struct{})
		defer close(release)
		ctx := s.within(time.Second)
		for taken := 0; p.AppendFunc(ctx, text("a"), func(producer.Receipt, error) { <-release }) == nil; taken++ {
			require.Less(s, taken, 10_000)
			synctest.Wait() // for the receipt, since what is unconfirmed has a limit of its own
		}
		require.InDelta(s, 100_000, p.Stats().PendingBytes, 50_000)
	})
}

func TestAppendDoesNotAllocate(t *testing.T) {
	payload, done := make([]byte, 100), func(producer.Receipt, error) {}
	same := func(_ context.Context, m producer.Message) producer.Message { return m }
	for name, c := range map[string]struct {
		config   producer.Config
		m        producer.Message
		callback func(producer.Receipt, error)
	}{
		"plain":      {},
		"callback":   {callback: done},
		"all fields": {m: producer.Message{Key: []byte("key"), OrderingKey: []byte("o"), EventTime: time.Now(), Properties: map[string]string{"a": "1", "b": "2"}}},
		// Encoded, this fills a block of memory exactly.
		"one property": {m: producer.Message{Properties: map[string]string{"a": "1"}}},
		"binary key":   {m: producer.Message{Key: []byte{0xff, 1, 2}}, config: producer.Config{Hash: producer.Murmur3Hash}},
		"by key":       {m: producer.Message{Key: []byte("key")}, config: producer.Config{BatchByKey: true}},
		"user code":    {config: producer.Config{Router: byLength, Intercept: same}},
	} {
		t.Run(name, func(t *testing.T) {
			s := embeddedStage(t, scene{partitions: 2}, time.Minute)
			c.config.Linger, c.m.Payload = time.Hour, payload
			p := s.open(c.config)
			s.outage(p) // so that the broker's allocations are not counted
			const messages = 10_000
			allocations := testing.AllocsPerRun(3, func() {
				for range messages {
					if err := p.AppendFunc(s.ctx, c.m, c.callback); err != nil {
						t.Fatal(err)
					}
				}
			})
			require.Less(t, allocations/messages, 0.05)
			require.ErrorIs(t, p.Close(s.within(0)), conn.ErrClosed)
		})
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	for range 3 { // pools empty in two
		runtime.GC()
	}
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestKeyBatchingKeepsNoMemoryPerKey(t *testing.T) {
	onEmbedded(t, scene{}, func(s *stage) {
		s.onSend(func(_ int, r *pulsartest.Request) { r.Reply(receiptFor(r.Command.GetSend(), 1)) }) // and stores nothing
		var producers []*producer.Producer
		for i := range 15 {
			config := producer.Config{BatchByKey: true, Linger: time.Hour}
			if i == 0 { // the race detector empties pools at random, and encoders are slow to make
				config.Compression = wire.ZSTD
			}
			p, err := producer.Open(s.ctx, s.client, fmt.Sprint("topic-", i), config)
			require.NoError(s, err)
			producers = append(producers, p)
		}
		soak := func(from, to int) int64 {
			for _, p := range producers {
				for round := from; round < to; round++ {
					for key := range 60 {
						s.append(p, producer.Message{Key: fmt.Append(nil, round, "/", key), Payload: make([]byte, 200)})
					}
					s.flush(p)
				}
			}
			return liveHeap()
		}
		early := soak(0, 1)
		require.Less(s, soak(1, 8)-early, int64(1<<20), "6,300 batches of new keys take 6 MB if they are kept")
	})
}

// stacksInBubble stops the world to look. [runtime.NumGoroutine] does not, and can count one that has just ended.
func stacksInBubble() []string {
	dump := make([]byte, 1<<20)
	stacks := strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n")
	return slices.DeleteFunc(stacks, func(stack string) bool { return !strings.Contains(stack, "synctest bubble") })
}

func TestOpeningAndClosingLeaksNothing(t *testing.T) {
	onEmbedded(t, scene{partitions: 2}, func(s *stage) {
		s.onSend(func(_ int, r *pulsartest.Request) { r.Reply(receiptFor(r.Command.GetSend(), 1)) })
		cycle := func(n int) (goroutines []string, heap int64) {
			for i := range n {
				p := s.open(producer.Config{Access: producer.Access(i % 2)})
				_, err := producer.Open(s.ctx, s.client, s.topic, producer.Config{Access: producer.Exclusive})
				require.ErrorIs(s, err, conn.ErrProducerFenced)
				s.append(p, texts("a", "b")...)
				require.NoError(s, p.Close(s.ctx))
			}
			synctest.Wait()
			return stacksInBubble(), liveHeap()
		}
		goroutines, heap := cycle(10)
		require.NotEmpty(s, goroutines)
		connections := s.proxy.Stats().Open
		goroutinesAfter, heapAfter := cycle(1000)
		require.LessOrEqual(s, len(goroutinesAfter), len(goroutines), strings.Join(goroutinesAfter, "\n\n"))
		require.Less(s, heapAfter-heap, int64(500<<10))
		require.Equal(s, connections, s.proxy.Stats().Open)
		require.Zero(s, s.client.Stats().Attached)
	})
}
