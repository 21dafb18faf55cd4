package link

import (
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const (
	// coverTime is about as long as Go lets a goroutine run before it preempts it.
	coverTime = 20 * time.Millisecond
	// A call holds up a collection until it returns, so each moves only this much.
	maxCallBytes = 1 << 20
	maxVectors   = 256
	// spillBytes has room for a frame's command, and is cheap to copy.
	spillBytes = 256
)

// directSocket reads and writes without telling the scheduler. The socket never blocks, so
// it need not know, and being told wakes its monitor thread, which then polls every 20 µs.
// That costs a producer a sixth of its CPU.
//
// The monitor also preempts goroutines, so it must not sleep on while they work on what
// was read. It sleeps no longer than to the next timer. Hence a call is direct only while
// cover is pending, and the call that starts cover is an ordinary one. Cover renews
// itself while calls go on, and stops a period after the last.
//
// One goroutine may read while one writes.
type directSocket struct {
	net.Conn
	raw   syscall.RawConn
	cover *time.Timer
	// periods is how often cover is still to fire. Each call tops it up.
	periods atomic.Int32

	// dry runs on the reading goroutine, before it waits for bytes.
	dry func()

	in, out transfer
	into    [2]syscall.Iovec
	vectors []syscall.Iovec
	// ahead is what came after the end of the last read, in spill. After a large entry that is
	// the head of the next frame, which then takes no call of its own.
	ahead []byte
	spill [spillBytes]byte
}

// transfer is one direction. Its state is here so that no call allocates a closure.
type transfer struct {
	try   func(fd uintptr) (done bool)
	bytes int
	errno syscall.Errno
}

func newDirectSocket(socket net.Conn, raw syscall.RawConn) *directSocket {
	// A dialer that sets options through [os.File.Fd] leaves the socket blocking. This fails only if it is closed.
	_ = raw.Control(func(fd uintptr) { _ = syscall.SetNonblock(int(fd), true) })
	s := &directSocket{Conn: socket, raw: raw, dry: func() {}}
	s.cover = time.AfterFunc(time.Hour, func() {
		if s.periods.Add(-1) > 0 {
			s.cover.Reset(coverTime)
		}
	})
	s.cover.Stop()
	s.into[1] = vectorOf(s.spill[:])
	s.in.try = func(fd uintptr) bool {
		done := s.call(&s.in, syscall.SYS_READV, fd, unsafe.Pointer(&s.into[0]), len(s.into))
		if !done {
			s.dry()
		}
		return done
	}
	s.out.try = func(fd uintptr) bool {
		return s.call(&s.out, syscall.SYS_WRITEV, fd, unsafe.Pointer(&s.vectors[0]), len(s.vectors))
	}
	return s
}

func (s *directSocket) whenDry(dry func()) { s.dry = dry }

func (s *directSocket) call(t *transfer, trap, fd uintptr, data unsafe.Pointer, length int) (done bool) {
	var moved uintptr
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		if s.periods.Swap(2) > 0 {
			moved, _, t.errno = syscall.RawSyscall(trap, fd, uintptr(data), uintptr(length))
		} else {
			s.cover.Reset(coverTime)
			moved, _, t.errno = syscall.Syscall(trap, fd, uintptr(data), uintptr(length))
		}
	}
	t.bytes = int(moved)
	return t.errno != syscall.EAGAIN
}

func (s *directSocket) Read(p []byte) (int, error) {
	if len(p) == 0 || len(s.ahead) > 0 {
		n := copy(p, s.ahead)
		s.ahead = s.ahead[n:]
		return n, nil
	}
	p = p[:min(len(p), maxCallBytes)]
	s.into[0] = vectorOf(p)
	err := s.raw.Read(s.in.try)
	switch s.into[0].Base = nil; {
	case err != nil || s.in.errno != 0:
		return 0, s.failure("read", err, s.in.errno)
	case s.in.bytes == 0:
		return 0, io.EOF
	default:
		n := min(s.in.bytes, len(p))
		s.ahead = s.spill[:s.in.bytes-n]
		return n, nil
	}
}

func (s *directSocket) Write(p []byte) (int, error) {
	return s.writeVectors([][]byte{p})
}

// writeVectors clears the list, as [net.Buffers] does, so that it keeps no body alive.
func (s *directSocket) writeVectors(unsent [][]byte) (written int, err error) {
	defer clear(unsent)
	for {
		if s.gather(unsent); len(s.vectors) == 0 {
			return written, nil
		}
		err := s.raw.Write(s.out.try)
		if clear(s.vectors); err != nil || s.out.errno != 0 {
			return written, s.failure("write", err, s.out.errno)
		}
		written += s.out.bytes
		for left := s.out.bytes; left > 0; {
			step := min(left, len(unsent[0]))
			if left, unsent[0] = left-step, unsent[0][step:]; len(unsent[0]) == 0 {
				unsent = unsent[1:]
			}
		}
	}
}

func (s *directSocket) gather(unsent [][]byte) {
	s.vectors = s.vectors[:0]
	for room := maxCallBytes; len(unsent) > 0 && room > 0 && len(s.vectors) < maxVectors; unsent = unsent[1:] {
		if size := min(len(unsent[0]), room); size > 0 {
			s.vectors, room = append(s.vectors, vectorOf(unsent[0][:size])), room-size
		}
	}
}

func vectorOf(p []byte) syscall.Iovec {
	vector := syscall.Iovec{Base: &p[0]}
	vector.SetLen(len(p))
	return vector
}

// failure words an error as package net does.
func (s *directSocket) failure(op string, err error, errno syscall.Errno) error {
	if wrapped, ok := err.(*net.OpError); ok { //nolint:errorlint // only the outermost is replaced
		err = wrapped.Err
	} else if err == nil {
		err = os.NewSyscallError(op, errno)
	}
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: err}
}
