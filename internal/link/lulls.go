package link

import "net"

// floodBytes bounds how long a Lull is put off on a socket that never runs dry.
const floodBytes = 1 << 20

// lulls calls [Handlers.Lull] for the handlers that have had a message. Only the link's reader uses it.
type lulls struct {
	owed []*Handlers
	// A read calls them first if bytesRead, since the last call, has reached afterBytes.
	bytesRead, afterBytes int
}

// follow puts the calls off until the stream runs dry, if it can tell. With any other, each read may wait.
func (l *lulls) follow(stream net.Conn) {
	if s, ok := stream.(interface{ whenDry(func()) }); ok {
		s.whenDry(l.call)
		l.afterBytes = floodBytes
	}
}

func (l *lulls) owe(h *Handlers) {
	if h.Lull != nil && !h.owed {
		h.owed, l.owed = true, append(l.owed, h)
	}
}

func (l *lulls) beforeRead() {
	if l.bytesRead >= l.afterBytes {
		l.call()
	}
}

func (l *lulls) call() {
	for i, h := range l.owed {
		h.owed, l.owed[i] = false, nil
		h.Lull()
	}
	l.owed, l.bytesRead = l.owed[:0], 0
}
