package link

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func socketPair(t *testing.T) (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	far, err = listener.AcceptTCP()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func directly(t *testing.T, socket *net.TCPConn) *directSocket {
	raw, err := socket.SyscallConn()
	require.NoError(t, err)
	return newDirectSocket(socket, raw)
}

// The far end is a plain socket, which echoes. A small buffer makes most writes partial.
func TestDirectSocketMovesTheSameBytes(t *testing.T) {
	for seed := range byte(8) {
		near, far := socketPair(t)
		if seed%2 == 0 {
			require.NoError(t, near.SetWriteBuffer(64<<10))
		}
		source := rand.NewChaCha8([32]byte{seed})
		random, s := rand.New(source), directly(t, near)
		vectors := make([][]byte, 3*maxVectors)
		for i := range vectors {
			vectors[i] = make([]byte, random.IntN(1<<random.IntN(14)))
		}
		vectors[random.IntN(len(vectors))] = make([]byte, 2*maxCallBytes+1)
		for _, vector := range vectors {
			_, _ = source.Read(vector)
		}
		want := slices.Concat(vectors...)
		go func() {
			_, _ = io.Copy(far, far)
			_ = far.Close()
		}()
		go func() {
			first, err := s.Write(vectors[0])
			assert.NoError(t, err)
			rest, err := s.writeVectors(vectors[1:])
			assert.NoError(t, err)
			assert.Equal(t, len(want), first+rest)
			assert.False(t, slices.ContainsFunc(vectors[1:], func(v []byte) bool { return v != nil }), "the list keeps a body alive")
			assert.NoError(t, near.CloseWrite())
		}()
		got, err := io.ReadAll(s)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, got), "seed %d", seed)
	}
}

func TestDirectSocketFailsAsAPlainOneDoes(t *testing.T) {
	for name, fault := range map[string]func(near, far *net.TCPConn) error{
		"closed":   func(near, _ *net.TCPConn) error { return near.Close() },
		"hung up":  func(near, far *net.TCPConn) error { return errors.Join(far.CloseWrite(), near.CloseWrite()) },
		"reset":    func(_, far *net.TCPConn) error { return errors.Join(far.SetLinger(0), far.Close()) },
		"deadline": func(near, _ *net.TCPConn) error { return near.SetDeadline(time.Unix(1, 0)) },
	} {
		var outcomes [2][]string
		for i := range outcomes {
			near, far := socketPair(t)
			s := []net.Conn{near, directly(t, near)}[i]
			require.NoError(t, fault(near, far))
			for _, use := range []func([]byte) (int, error){s.Read, s.Write} {
				n, err := use(make([]byte, 1))
				require.Error(t, err, name)
				if op := new(net.OpError); errors.As(err, &op) {
					op.Source, op.Addr = nil, nil // the ports differ
				}
				outcomes[i] = append(outcomes[i], fmt.Sprint(n, err))
			}
		}
		assert.Equal(t, outcomes[0], outcomes[1], name)
	}
}

func TestDirectSocketKeepsWhatItReadAhead(t *testing.T) {
	near, far := socketPair(t)
	want := make([]byte, 10*spillBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	_, err := far.Write(want)
	require.NoError(t, err)
	require.NoError(t, far.Close())
	require.NoError(t, iotest.TestReader(directly(t, near), want))
}

// A direct call that blocked would stop the whole program at its next collection.
func TestDirectSocketDoesNotBlockThoughItsDialerLeftItSo(t *testing.T) {
	near, far := socketPair(t)
	file, err := near.File()
	require.NoError(t, err)
	require.NoError(t, syscall.SetsockoptInt(int(file.Fd()), syscall.SOL_SOCKET, syscall.SO_KEEPALIVE, 1))
	require.NoError(t, file.Close())
	s := directly(t, near)
	defer time.AfterFunc(20*time.Second, func() { _ = far.Close() }).Stop() // ends a read that blocks
	require.NoError(t, s.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	_, err = s.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestDirectSocketDoesNotAllocate(t *testing.T) {
	near, far := socketPair(t)
	from, to, data := directly(t, near), directly(t, far), make([]byte, 1)
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		_, sendErr := from.Write(data)
		if _, err := to.Read(data); err != nil || sendErr != nil {
			t.Fatal(err, sendErr)
		}
	}))
}

// A kernel timer stands in for the broker, since a writer in this process would itself wake the
// monitor thread. Left asleep, the monitor preempts nothing for a minute.
func TestWorkAfterADirectReadIsStillPreempted(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const monotonic = 1
	fd, _, errno := syscall.Syscall(syscall.SYS_TIMERFD_CREATE, monotonic, syscall.O_NONBLOCK, 0)
	require.Zero(t, errno)
	ticks := os.NewFile(fd, "ticks")
	defer ticks.Close()
	raw, err := ticks.SyscallConn()
	require.NoError(t, err)
	s := newDirectSocket(nil, raw)
	for _, gap := range []time.Duration{coverTime / 4, 2 * coverTime} {
		every := syscall.NsecToTimespec(int64(gap))
		_, _, errno = syscall.Syscall6(syscall.SYS_TIMERFD_SETTIME, fd, 0, uintptr(unsafe.Pointer(&[2]syscall.Timespec{every, every})), 0, 0, 0)
		require.Zero(t, errno)
		for reads := range 6 {
			for range reads + 1 {
				_, err := s.Read(make([]byte, 8))
				require.NoError(t, err)
			}
			var otherRan atomic.Bool
			go otherRan.Store(true)
			for start := time.Now(); !otherRan.Load(); {
				if time.Since(start) > 30*time.Second {
					t.Fatal("a busy goroutine has kept another from running")
				}
			}
		}
	}
}
