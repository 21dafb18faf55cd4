package link

import (
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// owedALull returns the reader of a link on stream that has just handed a message to a handler.
func owedALull(stream net.Conn, lull func()) io.Reader {
	l := &Link{stream: stream}
	l.lulls.follow(stream)
	l.lulls.owe(&Handlers{Lull: lull})
	return listener{l}
}

// The last byte is sent only by the lull, so one that comes too late hangs the test.
func TestALullComesBeforeTheReaderWaits(t *testing.T) {
	for name, c := range map[string]struct {
		direct bool
		want   int
	}{"a socket that tells when it is dry": {true, 2}, "any other": {false, 0}} {
		near, far := socketPair(t)
		stream := net.Conn(near)
		if c.direct {
			stream = directly(t, near)
		}
		_, err := far.Write([]byte("ab"))
		require.NoError(t, err)
		awaitBytes(t, near)
		var read int
		var readAtLulls []int
		source := owedALull(stream, func() {
			readAtLulls = append(readAtLulls, read)
			_, err := far.Write([]byte("c"))
			assert.NoError(t, err)
		})
		for ; read < 3; read++ {
			_, err := io.ReadFull(source, make([]byte, 1))
			require.NoError(t, err)
		}
		assert.Equal(t, []int{c.want}, readAtLulls, name)
	}
}

func awaitBytes(t *testing.T, socket *net.TCPConn) {
	raw, err := socket.SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Read(func(fd uintptr) bool {
		n, _, _ := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		return n > 0
	}))
}

// flood never runs dry.
type flood struct{ net.Conn }

func (flood) Read(p []byte) (int, error) { return len(p), nil }
func (flood) whenDry(func())             {}

func TestAFloodDoesNotPutALullOffForLong(t *testing.T) {
	lulls := 0
	source := owedALull(flood{}, func() { lulls++ })
	_, err := io.CopyN(io.Discard, source, floodBytes)
	require.NoError(t, err)
	assert.Zero(t, lulls)
	_, err = io.CopyN(io.Discard, source, 1)
	require.NoError(t, err)
	assert.Equal(t, 1, lulls)
}
