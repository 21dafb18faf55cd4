package link_test

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	protobuf "google.golang.org/protobuf/proto"

	"github.com/pulsarwire/pulsarwire/internal/link"
	"github.com/pulsarwire/pulsarwire/internal/link/buffer"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/pulsartest"
	"github.com/pulsarwire/pulsarwire/wire"
)

// The handshake, keep-alive and requests are tested through package conn. This is the data path.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func dial(t *testing.T) *link.Link {
	broker, err := pulsartest.Start(pulsartest.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Close()) })
	l, err := link.Dial(t.Context(), link.Address{Host: strings.TrimPrefix(broker.URL(), "pulsar://")},
		link.Config{Dial: new(net.Dialer).DialContext, KeepAlive: time.Minute, RequestTimeout: time.Minute})
	require.NoError(t, err)
	t.Cleanup(l.Close)
	return l
}

// Each sender releases its buffer at once, so poisoning shows what the writer fails to hold.
func TestConcurrentEntriesArriveWholeAndInOrder(t *testing.T) {
	const entries = 200
	l := dial(t)
	var pool buffer.Pool
	bodyOf := func(n uint64) []byte { return bytes.Repeat([]byte{byte(n)}, []int{0, 100, 4095, 4096, 70_000}[n%5]) }
	var playing sync.WaitGroup
	for _, topic := range []string{"a", "b", "c"} {
		receipts, arrived := make(chan wire.ReceiptCommand, entries), make(chan wire.Position, entries)
		producer := l.Register(&link.Handlers{Receipts: func(burst []wire.ReceiptCommand) {
			for _, r := range burst {
				receipts <- r
			}
		}})
		var burst []wire.Position // passed on only by Wake, so one that is missed hangs the test
		wake := func() {
			assert.NotEmpty(t, burst)
			for _, position := range burst {
				arrived <- position
			}
			burst = nil
		}
		consumer := l.Register(&link.Handlers{Pool: func() *buffer.Pool { return &pool }, Wake: wake, Messages: func(received []link.Received) {
			for _, r := range received {
				var e wire.Entry
				assert.NoError(t, e.Parse(r.Command.Position, r.Entry))
				assert.True(t, bytes.Equal(bodyOf(e.Metadata.SequenceID), e.Body))
				assert.Equal(t, len(e.Body) > 64<<10, r.Owned && r.Owner != nil && len(received) == 1)
				r.Owner.Release()
				burst = append(burst, r.Command.Position)
			}
		}})
		for _, command := range []*proto.BaseCommand{
			{Type: proto.BaseCommand_PRODUCER.Enum(), Producer: &proto.CommandProducer{Topic: &topic, ProducerId: &producer}},
			{Type: proto.BaseCommand_SUBSCRIBE.Enum(), Subscribe: &proto.CommandSubscribe{
				Topic: &topic, ConsumerId: &consumer, Subscription: protobuf.String("s"), SubType: proto.CommandSubscribe_Exclusive.Enum(),
			}},
		} {
			_, err := l.Request(t.Context(), command)
			require.NoError(t, err)
		}
		playing.Go(func() {
			l.SendFlow(wire.FlowCommand{ConsumerID: consumer, Permits: entries})
			for n := range uint64(entries) {
				owner := pool.Get(len(bodyOf(n)))
				owner.Bytes = append(owner.Bytes, bodyOf(n)...)
				head := wire.AppendEntryHead(nil, &wire.Metadata{Attributes: wire.Attributes{SequenceID: n}}, owner.Bytes)
				l.QueueEntry(&wire.SendCommand{ProducerID: producer, SequenceID: n, Messages: 1}, head, owner.Bytes, owner)
				if n%3 == 0 {
					l.WriteNow(t.Context())
				} else {
					l.Flush()
				}
				owner.Release()
			}
			for n := range uint64(entries) {
				receipt := <-receipts
				assert.Equal(t, n, receipt.SequenceID)
				assert.Equal(t, receipt.Position, <-arrived)
				assert.NoError(t, l.RequestAck(t.Context(), wire.AckCommand{ConsumerID: consumer, Acks: []wire.Ack{{Position: receipt.Position}}}, link.Waiter{}))
			}
		})
	}
	playing.Wait()
}

func TestAnAckThatGetsNoAnswerCanBeAbandoned(t *testing.T) {
	abandon, why := make(chan struct{}), errors.New("the consumer is gone")
	close(abandon)
	assert.Equal(t, why, dial(t).RequestAck(t.Context(), wire.AckCommand{ConsumerID: 99}, link.Waiter{Abandon: abandon, Why: func() error { return why }}))
}
