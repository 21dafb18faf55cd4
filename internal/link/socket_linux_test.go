package link

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/wire"
)

func backlogHandler(slack time.Duration) *Handlers {
	return &Handlers{Messages: func([]Received) {}, Slack: func() time.Duration { return slack }}
}

func TestOnlyWhatNobodyWaitsForIsLeftUnread(t *testing.T) {
	l := &Link{handlers: map[uint64]*Handlers{}}
	l.Register(&Handlers{}) // a hold or a watcher
	assert.Zero(t, l.slack(time.Hour, true))
	l.Register(backlogHandler(time.Minute))
	l.Register(backlogHandler(time.Second))
	assert.Equal(t, time.Second, l.slack(time.Hour, true))
	done := l.Hurry()
	assert.Zero(t, l.slack(time.Hour, true))
	done()
	for _, live := range []*Handlers{backlogHandler(0), {Messages: func([]Received) {}}} {
		id := l.Register(live)
		assert.Zero(t, l.slack(time.Hour, true))
		l.Unregister(id)
	}
	assert.Equal(t, time.Second, l.slack(time.Hour, true))
}

func TestOnlyReceiptsGatherWithoutABacklog(t *testing.T) {
	l := &Link{handlers: map[uint64]*Handlers{}}
	l.Register(&Handlers{Receipts: func([]wire.ReceiptCommand) {}, Slack: func() time.Duration { return time.Second }})
	assert.Equal(t, time.Second, l.slack(time.Hour, false))
	l.Register(backlogHandler(time.Minute))
	assert.Zero(t, l.slack(time.Hour, false))
}

// Each way must end a wait of an hour, and leave a socket that is woken by a single byte.
func TestGatheringEnds(t *testing.T) {
	send := func(peer net.Conn) { _, _ = peer.Write(make([]byte, 2*gatherBytes)) } // it fails once the test is over
	for name, c := range map[string]struct {
		buffer, sent int
		end          func(l *Link, peer net.Conn)
	}{
		"enough bytes":  {sent: 2 * gatherBytes, end: func(_ *Link, peer net.Conn) { send(peer) }},
		"a full buffer": {buffer: 64 << 10, sent: 2 * gatherBytes, end: func(_ *Link, peer net.Conn) { send(peer) }},
		"a request":     {end: func(l *Link, _ net.Conn) { l.Hurry() }},
	} {
		t.Run(name, func(t *testing.T) {
			socket, peer := socketPair(t)
			if c.buffer > 0 {
				require.NoError(t, socket.SetReadBuffer(c.buffer))
			}
			l, asked := &Link{socket: socket, handlers: map[uint64]*Handlers{}}, make(chan struct{})
			l.Register(&Handlers{Messages: func([]Received) {}, Slack: func() time.Duration { close(asked); return time.Hour }})
			var other sync.WaitGroup
			defer other.Wait()
			other.Go(func() {
				<-asked
				c.end(l, peer)
				_, _ = peer.Write([]byte{1})
			})
			l.gather(socket, time.Now(), time.Hour, true)
			for left := c.sent + 1; left > 0; {
				n, err := socket.Read(make([]byte, left))
				require.NoError(t, err)
				left -= n
			}
		})
	}
}

func TestAFewBytesDoNotEndGathering(t *testing.T) {
	socket, peer := socketPair(t)
	_, err := peer.Write(make([]byte, 1000))
	require.NoError(t, err)
	l, began := &Link{socket: socket, handlers: map[uint64]*Handlers{}}, time.Now()
	l.Register(backlogHandler(maxGather))
	l.gather(socket, began, time.Hour, true)
	assert.GreaterOrEqual(t, time.Since(began), maxGather)
}

func socketPair(t *testing.T) (socket *net.TCPConn, peer net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	dialed, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	peer, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = dialed.Close(), peer.Close() })
	return dialed.(*net.TCPConn), peer
}
