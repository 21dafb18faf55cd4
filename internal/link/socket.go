package link

import (
	"net"
	"time"
)

const (
	// A backlog is gathered until gatherBytes have come, or for at most maxGather.
	gatherBytes          = 512 << 10
	minGather, maxGather = time.Millisecond, 50 * time.Millisecond
	// backlogBytes at once tell a backlog from single messages whose producer's clock is behind.
	backlogBytes = 16 << 10
)

// watchedSocket is the socket as the link's reader uses it, beneath any TLS.
//
// A broker sends a backlog, or the receipts for a long queue, a few at a time, and waking up for each few
// costs more than handling them. So while no handler minds and nobody waits for a reply, the reader lets them gather in the socket.
type watchedSocket struct {
	net.Conn
	link *Link
	// emptied means that the last read has left nothing. The time before that was at since, and bytes have come meanwhile.
	emptied bool
	since   time.Time
	bytes   int
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	if s.emptied {
		now := time.Now()
		if socket, ok := s.Conn.(*net.TCPConn); ok {
			s.link.gather(socket, now, min(2*now.Sub(s.since), maxGather), s.bytes >= backlogBytes) // so the end of a fast stream is not held up
		}
		s.since, s.bytes = now, 0
	}
	n, err := s.Conn.Read(p)
	s.emptied, s.bytes = n < len(p), s.bytes+n
	// Any byte counts, so a large frame on a slow line is not taken for silence.
	if n > 0 && !s.link.heard.Load() {
		s.link.heard.Store(true)
	}
	return n, err
}

// gather waits for more bytes. Deadlines fail only on a closed socket, which the next read tells.
func (l *Link) gather(socket *net.TCPConn, now time.Time, most time.Duration, backlog bool) {
	l.mu.Lock()
	most = l.slack(most, backlog)
	l.gathering = most >= minGather
	if l.gathering {
		_ = socket.SetReadDeadline(now.Add(most))
	}
	l.mu.Unlock()
	if most >= minGather {
		awaitBytes(socket, gatherBytes)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.gathering = false
		_ = socket.SetReadDeadline(time.Time{})
	}
}

// slack returns how long, up to most, whatever comes next can be left unread. It needs the lock.
func (l *Link) slack(most time.Duration, backlog bool) (slack time.Duration) {
	for _, h := range l.handlers {
		switch {
		case h.Messages == nil && h.Receipts == nil:
			continue
		case h.Slack == nil, h.Messages != nil && !backlog, l.hurried > 0, most < minGather:
			return 0
		}
		most = min(most, h.Slack())
		slack = most
	}
	return slack
}

// Hurry has all that arrives read at once, until done is called. Every request but RequestAck does that by itself.
func (l *Link) Hurry() (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurried++
	if l.gathering {
		_ = l.socket.SetReadDeadline(time.Now()) // see gather
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hurried--
	}
}
