package reader_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/internal/test/faultproxy"
	"github.com/pulsarwire/pulsarwire/internal/test/testenv"
	"github.com/pulsarwire/pulsarwire/producer"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/pulsartest"
	"github.com/pulsarwire/pulsarwire/reader"
)

// withoutIndex is onBoth for brokers that do not number their messages, as is the default.
func withoutIndex(t *testing.T, test func(s *scene), policies ...testenv.Policy) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(embeddedScene(t, pulsartest.Config{})) })
	t.Run("real", func(t *testing.T) { test(realScene(t, testenv.Real(t), policies...)) })
}

// expireAll moves every subscription to the end, as a TTL does.
func (s *scene) expireAll(topic string) {
	if s.real == nil {
		require.NoError(s, s.embedded.Expire(topic))
		return
	}
	for _, name := range s.subscriptions(topic) {
		s.real.Do(s, http.MethodPost, testenv.TopicPath(topic)+"/subscription/"+name+"/skip_all", "")
	}
}

func (s *scene) awaitReconnect(r *reader.Reader, cause func()) {
	reconnects := r.Stats().Reconnects
	cause()
	s.until("the reader is back", func() bool { return r.Stats().Reconnects > reconnects })
}

func TestMovedCursorSkipsNothingThatIsStored(t *testing.T) {
	slow := func(stop reader.Stop) reader.Config { return reader.Config{Stop: stop, Prefetch: reader.NoPrefetch} }
	for name, test := range map[string]func(s *scene, topic string){
		"a bounded read": func(s *scene, topic string) {
			r := s.open(topic, slow(reader.CurrentEnd))
			s.take(r, 1)
			s.expireAll(topic)
			got, err := s.drain(r)
			require.NoError(s, err)
			assert.Equal(s, numbers(1, 9), got)
		},
		"before the first message": func(s *scene, topic string) {
			r := s.open(topic, slow(nil))
			s.expireAll(topic)
			s.publish(topic, 9, 10, 0)
			assert.Equal(s, numbers(0, 10), texts(s.take(r, 10)))
		},
		"again and again": func(s *scene, topic string) {
			r := s.open(topic, slow(nil))
			for i := range 4 {
				assert.Equal(s, numbers(i, i+1), texts(s.take(r, 1)))
				s.expireAll(topic)
				s.publish(topic, 9+i, 10+i, 0)
			}
			assert.Equal(s, numbers(4, 13), texts(s.take(r, 9)))
		},
		"to the end of a terminated topic": func(s *scene, topic string) {
			s.terminate(topic)
			r := s.open(topic, slow(nil))
			s.take(r, 1)
			s.expireAll(topic)
			got, err := s.drain(r)
			require.NoError(s, err)
			assert.Equal(s, numbers(1, 9), got)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withoutIndex(t, func(s *scene) {
				topic := s.topic(0)
				s.publish(topic, 0, 9, 0)
				test(s, topic)
			})
		})
	}
}

func TestCursorMovedToALaterLedgerAsTheReaderOpensSkipsNothing(t *testing.T) {
	s := embeddedScene(t, pulsartest.Config{EntriesPerLedger: 1})
	topic := s.topic(0)
	s.publish(topic, 0, 3, 0)
	var once sync.Once
	s.embedded.Intercept(func(r *pulsartest.Request) {
		if r.Command.GetType() == proto.BaseCommand_GET_LAST_MESSAGE_ID {
			once.Do(func() {
				assert.NoError(t, s.embedded.Expire(topic))
				s.separately().publish(topic, 3, 4, 0)
			})
		}
	})
	got, err := s.drain(s.open(topic, reader.Config{Stop: reader.CurrentEnd}))
	require.NoError(t, err)
	assert.Equal(t, numbers(0, 4), got)
}

func TestABoundedReadOutlastsAFalseClaimThatTheTopicIsEmpty(t *testing.T) {
	s := embeddedScene(t, pulsartest.Config{})
	topic := s.topic(0)
	at := s.publish(topic, 0, 3, 0)
	var once sync.Once
	s.embedded.Intercept(func(r *pulsartest.Request) {
		if r.Command.GetType() != proto.BaseCommand_GET_LAST_MESSAGE_ID {
			return
		}
		once.Do(func() { // as Pulsar can answer during an unload
			none, ledger, entry := uint64(math.MaxUint64), uint64(at[0].Ledger), uint64(at[0].Entry)
			r.Swallow()
			r.Conn.Send(&proto.BaseCommand{
				Type: proto.BaseCommand_GET_LAST_MESSAGE_ID_RESPONSE.Enum(),
				GetLastMessageIdResponse: &proto.CommandGetLastMessageIdResponse{
					RequestId:                  r.Command.GetGetLastMessageId().RequestId,
					LastMessageId:              &proto.MessageIdData{LedgerId: &none, EntryId: &none},
					ConsumerMarkDeletePosition: &proto.MessageIdData{LedgerId: &ledger, EntryId: &entry},
				},
			})
		})
	})
	got, err := s.drain(s.open(topic, reader.Config{Start: reader.After(at[0]), Stop: reader.CurrentEnd}))
	require.NoError(t, err)
	assert.Equal(t, numbers(1, 3), got)
}

func TestCursorMovedAsAStartIsLookedUpSkipsNothing(t *testing.T) {
	for name, start := range map[string]reader.Start{"at a time": reader.Since(time.UnixMilli(1)), "with room for one subscription": reader.Earliest} {
		for _, look := range []int32{1, 2} {
			t.Run(fmt.Sprint(name, ", look ", look), func(t *testing.T) {
				s := embeddedScene(t, pulsartest.Config{EntriesPerLedger: 1})
				topic := s.topic(0)
				s.publish(topic, 0, 3, 0)
				var looks atomic.Int32
				s.embedded.Intercept(func(r *pulsartest.Request) {
					switch kind := r.Command.GetType(); {
					case kind == proto.BaseCommand_SUBSCRIBE && strings.Count(r.Command.GetSubscribe().GetSubscription(), "-reader-") > 1:
						r.Fail(proto.ServerError_NotAllowedError, "Exceed the maximum number of subscriptions of the topic")
					case kind == proto.BaseCommand_GET_LAST_MESSAGE_ID && looks.Add(1) == look:
						assert.NoError(t, s.embedded.Expire(topic))
						s.separately().publish(topic, 3, 4, 0)
					}
				})
				got, err := s.drain(s.open(topic, reader.Config{Start: start, Stop: reader.CurrentEnd}))
				require.NoError(t, err)
				assert.Equal(t, numbers(0, 4), got)
			})
		}
	}
}

func TestCursorMovedOverALedgerThatIsThenTrimmedIsAGap(t *testing.T) {
	s := embeddedScene(t, pulsartest.Config{})
	topic := s.topic(0)
	s.publish(topic, 0, 3, 0)
	r := s.open(topic, reader.Config{Prefetch: reader.NoPrefetch})
	s.take(r, 1)
	s.expireAll(topic)
	s.trim(topic) // its rollover leaves the cursor where that of a reader that had read everything would be
	s.publish(topic, 3, 4, 0)
	_, err := r.Receive(s.ctx)
	var gap *reader.GapError
	require.ErrorAs(t, err, &gap)
	assert.True(t, gap.Certain)
}

func TestPossibleGapAfterAReconnectIsAnError(t *testing.T) {
	for name, later := range map[string]int{"in an empty topic": 0, "before a later message": 1} {
		t.Run(name, func(t *testing.T) {
			withoutIndex(t, func(s *scene) {
				topic, away := s.topic(0), s.separately()
				s.publish(topic, 0, 1, 0)
				r := away.open(topic, reader.Config{})
				s.take(r, 1)
				away.disconnect()
				s.publish(topic, 1, 2, 0)
				s.trimAll(topic)
				s.publish(topic, 2, 2+later, 0)
				away.proxy.Heal()
				_, err := r.Receive(s.ctx)
				var gap *reader.GapError
				require.ErrorAs(s, err, &gap)
				assert.False(s, gap.Certain)
			})
		})
	}
}

func TestCheckpointAtTheEndOfAnEmptiedTopicIsNoGap(t *testing.T) {
	withoutIndex(t, func(s *scene) {
		topic := s.topic(0)
		s.publish(topic, 0, 3, 0)
		first := s.open(topic, reader.Config{})
		s.take(first, 3)
		require.NoError(s, first.Close(s.ctx))
		s.trimAll(topic)
		r := s.open(topic, reader.Config{Start: stored(s, first.Checkpoint())})
		s.publish(topic, 3, 5, 0)
		assert.Equal(s, numbers(3, 5), texts(s.take(r, 2)))
	})
}

func TestTrimmedTransactionMarkerIsNoGap(t *testing.T) {
	s := onReal(t)
	topic := s.topic(0)
	s.commit(s.sendIn(topic, "0"))
	keeper := s.subscribe(topic, reader.Subscription{})
	s.unload(topic)
	r := s.open(topic, reader.Config{Prefetch: reader.NoPrefetch})
	s.take(r, 1)
	require.NoError(t, keeper.Unsubscribe(s.ctx))
	s.awaitEmpty(topic)
	s.publish(topic, 1, 2, 0)
	assert.Equal(t, numbers(1, 2), texts(s.take(r, 1)))
}

func TestTransactionsCostAReaderFewSubscriptions(t *testing.T) {
	s := onReal(t)
	topic := s.topic(0)
	s.abort(s.sendIn(topic, "aborted"))
	r := s.open(topic, reader.Config{})
	for _, number := range numbers(0, 20) {
		s.commit(s.sendIn(topic, number))
		s.abort(s.sendIn(topic, "aborted"))
		assert.Equal(t, []string{number}, texts(s.take(r, 1)))
	}
	assert.Less(t, r.Stats().Reconnects, int64(10))
}

func TestIdleReaderOutlivesRollovers(t *testing.T) {
	inBubble(t, pulsartest.Config{}, func(s *scene) {
		topic := s.topic(0)
		r := s.open(topic, reader.Config{})
		for round := range 3 {
			s.publish(topic, round, round+1, 0)
			assert.Equal(s, numbers(round, round+1), texts(s.take(r, 1)))
			time.Sleep(time.Duration(round) * 2 * time.Second) // before and after its last acknowledgement
			s.trim(topic)
			time.Sleep(20 * time.Second)
			synctest.Wait()
		}
		saved := r.Checkpoint()
		s.awaitReconnect(r, s.proxy.Cut)
		s.publish(topic, 3, 4, 0)
		assert.Equal(s, numbers(3, 4), texts(s.take(r, 1)))
		assert.Equal(s, numbers(3, 4), s.readAll(topic, reader.Config{Start: stored(s, saved)}))
	})
}

func TestDeletedHoldVouchesForNothing(t *testing.T) {
	withoutIndex(t, func(s *scene) {
		topic := s.topic(0)
		r := s.open(topic, reader.Config{Hold: "hold"})
		s.publish(topic, 0, 3, 0)
		s.take(r, 1)
		require.NoError(s, r.Close(s.ctx))
		for range 2 {
			require.NoError(s, reader.DropHold(s.ctx, s.client, []string{topic, s.name()}, "hold"))
		}
		s.trimAll(topic)
		s.publish(topic, 3, 4, 0)

		config := reader.Config{Hold: "hold", Start: stored(s, r.Checkpoint()), Stop: reader.CurrentEnd}
		for range 2 { // a restart must not find a new hold, and trust it
			again := s.open(topic, config)
			_, err := s.drain(again)
			var gap *reader.GapError
			require.ErrorAs(s, err, &gap)
			assert.Equal(s, "hold", gap.LostHold)
			require.NoError(s, again.Close(s.ctx))
		}
		config.OnGap = func(*reader.GapError) error { return nil }
		assert.Equal(s, numbers(3, 4), texts(s.take(s.open(topic, config), 1)))
		s.until("the hold is made anew", func() bool { return slices.Contains(s.subscriptions(topic), "hold") })
		s.wantBacklog(topic, "hold", 1)
	})
}

func TestHoldThatWasMovedVouchesForNothing(t *testing.T) {
	withoutIndex(t, func(s *scene) {
		topic := s.topic(0)
		r := s.open(topic, reader.Config{Hold: "hold"})
		s.publish(topic, 0, 3, 0)
		s.take(r, 1)
		require.NoError(s, r.Close(s.ctx))
		s.unload(topic)
		s.publish(topic, 3, 4, 0)
		s.expireAll(topic)
		s.until("the first ledger is trimmed", func() bool {
			s.trim(topic)
			return len(s.survivors(topic)) <= 1
		})
		if s.embedded != nil { // its trim closed the second ledger too
			s.publish(topic, 4, 5, 0)
			s.expireAll(topic)
		}
		_, err := s.drain(s.open(topic, reader.Config{Hold: "hold", Start: stored(s, r.Checkpoint()), Stop: reader.CurrentEnd}))
		var gap *reader.GapError
		require.ErrorAs(s, err, &gap)
	})
}

func TestSeekWorksAtTheLimitOfSubscriptions(t *testing.T) {
	s := onReal(t, `"max_subscriptions_per_topic":1`)
	topic := s.topic(0)
	s.send(topic, producer.Config{}, producer.Message{Key: []byte("k"), Payload: []byte("v")})
	table, err := reader.OpenTable(s.ctx, s.client, topic, reader.TableConfig[[]byte]{Decode: reader.CopyPayload})
	require.NoError(t, err)
	for range 10 {
		require.NoError(t, table.Refresh(s.ctx))
	}
	require.NoError(t, table.Close(s.ctx))
	s.until("the table's subscription is gone", func() bool { return len(s.subscriptions(topic)) == 0 })
	r := s.open(topic, reader.Config{})
	for range 50 {
		require.NoError(t, r.Seek(s.ctx, reader.Earliest))
	}
	_, err = reader.Open(s.ctx, s.client, topic, reader.Config{})
	require.ErrorContains(t, err, "maximum number of subscriptions")
}

func TestTableDropsAKeyWhoseTombstoneWasCompactedAway(t *testing.T) {
	for name, policy := range map[string]testenv.Policy{"retained": testenv.KeepAll, "trimmed": testenv.NoRetention} {
		t.Run(name, func(t *testing.T) {
			s := onReal(t, policy)
			topic, away := s.topic(0), s.separately()
			put := func(key, value string) {
				s.send(topic, producer.Config{}, producer.Message{Key: []byte(key), Payload: []byte(value)})
			}
			put("deleted", "old")
			put("changed", "old")
			put("kept", "old")
			var changes []string
			table, err := reader.OpenTable(s.ctx, away.client, topic, reader.TableConfig[string]{
				Decode:   func(_ context.Context, m reader.Message) (string, error) { return string(m.Payload()), nil },
				OnChange: func(key, value string, _ bool) { changes = append(changes, key+"="+value) },
			})
			require.NoError(t, err)
			away.disconnect()
			put("deleted", "")
			put("changed", "new")
			s.real.Compact(t, topic)
			if policy == testenv.NoRetention {
				s.trimAll(topic)
			}
			away.proxy.Heal()
			require.NoError(t, table.Refresh(s.ctx))
			require.NoError(t, table.Close(s.ctx))
			assert.Equal(t, map[string]string{"changed": "new", "kept": "old"}, maps.Collect(table.All()))
			assert.ElementsMatch(t, []string{"deleted=", "changed=new"}, changes[3:])
		})
	}
}

func TestTableStopsAtAGapThatNoCompactionCovers(t *testing.T) {
	withoutIndex(t, func(s *scene) {
		topic, away := s.topic(0), s.separately()
		s.send(topic, producer.Config{}, producer.Message{Key: []byte("k"), Payload: []byte("old")})
		table, err := reader.OpenTable(s.ctx, away.client, topic, reader.TableConfig[[]byte]{Decode: reader.CopyPayload})
		require.NoError(s, err)
		away.disconnect()
		s.send(topic, producer.Config{}, producer.Message{Key: []byte("k"), Payload: []byte("new")})
		s.trimAll(topic)
		away.proxy.Heal()
		var gap *reader.GapError
		require.ErrorAs(s, table.Refresh(s.ctx), &gap)
		assert.Equal(s, 1, table.Len())
	})
}

// separately returns the scene as another process sees it, with a network of its own.
func (s *scene) separately() *scene {
	other := &scene{T: s.T, embedded: s.embedded, real: s.real, url: s.url, namespace: s.namespace, proxy: faultproxy.New()}
	if s.embedded != nil {
		other.proxy = faultproxy.Wrap(s.embedded.Dial)
	}
	return other.connect()
}

func (s *scene) disconnect() {
	s.proxy.Refuse(true)
	s.proxy.Cut()
}

func (s *scene) survivors(topic string) []string {
	return s.readAll(topic, reader.Config{OnGap: func(*reader.GapError) error { return nil }})
}

// trimAll closes the ledger, and waits until the broker has dropped it.
func (s *scene) trimAll(topic string) {
	if s.real != nil {
		// A cursor's first acknowledgement makes a ledger for it, and an unload before that is done undoes the acknowledgement.
		s.until("the cursors are stored", func() bool {
			return !bytes.Contains(s.real.Do(s, http.MethodGet, testenv.TopicPath(topic)+"/internalStats", ""), []byte(`"SwitchingLedger"`))
		})
	}
	s.unload(topic)
	s.awaitEmpty(topic)
}

func (s *scene) awaitEmpty(topic string) {
	s.until("the ledger is trimmed", func() bool {
		s.trim(topic)
		return len(s.survivors(topic)) == 0
	})
}
