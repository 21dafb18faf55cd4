// Package link is one connection to one broker: its handshake, keep-alive,
// requests and the routing of what arrives. It does not reconnect.
//
// Three goroutines serve a link. The reader frames, routes and wakes; it never
// waits on anyone. The writer drains a queue that callers add to without
// waiting. The third sends pings and answers authentication challenges.
package link

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulsarwire/pulsarwire/conn/auth"
	"github.com/pulsarwire/pulsarwire/internal/link/buffer"
	"github.com/pulsarwire/pulsarwire/internal/retry"
	"github.com/pulsarwire/pulsarwire/internal/transport/login"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/wire"
)

// Address is the way to a broker.
type Address struct {
	// Host is the host and port to dial.
	Host string
	// Behind is the broker's host and port where Host is a proxy.
	Behind string
}

// String names the broker, and its proxy if it has one.
func (a Address) String() string {
	if a.Behind == "" {
		return a.Host
	}
	return a.Behind + " via " + a.Host
}

// Config is complete: it has no defaults.
type Config struct {
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// TLS is nil for a plain connection.
	TLS            *tls.Config
	Auth           auth.Provider
	KeepAlive      time.Duration
	RequestTimeout time.Duration
	// IdleTimeout, if set, ends a link that has had no handler and no request for this long.
	IdleTimeout time.Duration
	Description string
	// MaxFrameSize, if set, admits larger frames than the broker's limit on messages calls for.
	MaxFrameSize int
	// Unrouted, if set, gets the frames that neither a request nor a handler
	// claims. Its error ends the link.
	Unrouted func(wire.Frame) error
}

// Handlers receive what the broker sends to one producer, consumer or watcher.
// They run on the socket's reader, so they must not wait.
type Handlers struct {
	// Messages gets entries that came one after another in one read. The slice is
	// valid only during the call, and so are the entries that are not Owned.
	Messages func(burst []Received)
	// Pool, if set, says where an Owned entry goes: into a pool's buffer, or with nil into new memory.
	Pool func() *buffer.Pool
	// Receipts is Messages for a producer.
	Receipts func(burst []wire.ReceiptCommand)
	// Wake follows one or more calls of Messages or Receipts, before the reader can wait
	// for the socket. Waking a goroutine here costs one wake-up for a whole read.
	Wake func()
	// Slack, if set, says how long the next entries or receipts may be left unread. It runs under the link's lock.
	Slack func() time.Duration
	Event func(*proto.BaseCommand)

	wakeDue bool
}

// Received is a MESSAGE.
type Received struct {
	Command wire.MessageCommand
	Entry   []byte
	// Owned is set for an entry of over 64 KiB, which comes alone and is the handler's to
	// keep. Owner is its buffer, if Handlers.Pool gave a pool.
	Owned bool
	Owner *buffer.Buffer
}

// Link is a connection that has completed its handshake. It is safe for concurrent use.
type Link struct {
	address Address
	config  Config
	socket  net.Conn // beneath any TLS
	stream  net.Conn
	frames  *wire.FrameReader
	login   *login.Connection
	hello   *proto.CommandConnected
	inbox   inbox

	ctx     context.Context // ends with the link, and has the cause
	end     context.CancelCauseFunc
	running sync.WaitGroup

	outbox     outbox
	heard      atomic.Bool // bytes have arrived since the last ping
	challenges chan []byte
	lastID     atomic.Uint64
	roundTrip  atomic.Int64

	mu        sync.RWMutex
	handlers  map[uint64]*Handlers
	calls     map[uint64]chan *proto.BaseCommand
	abandoned map[uint64]abandoned
	// gathering is set while the reader lets bytes gather in the socket, which it does not while any caller is hurried.
	gathering bool
	hurried   int
}

// Address returns where the link leads.
func (l *Link) Address() Address { return l.address }

// Hello returns the broker's CONNECTED, which must not be changed.
func (l *Link) Hello() *proto.CommandConnected { return l.hello }

// MaxMessageSize returns the most that the broker takes in one entry.
func (l *Link) MaxMessageSize() int {
	// Below this, no metadata fits; above, sizes would overflow.
	const least, most = 128, 1 << 30
	if size := int(l.hello.GetMaxMessageSize()); size > 0 {
		return min(max(size, least), most)
	}
	return wire.DefaultMaxMessageSize
}

// Register routes to h what the broker sends for the id that it returns. Ids are
// never used twice, so nothing meant for an earlier attachment reaches a later one.
func (l *Link) Register(h *Handlers) uint64 {
	id := l.lastID.Add(1)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handlers[id] = h
	return id
}

// Unregister ends the routing. A call to a handler may still be under way.
func (l *Link) Unregister(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.handlers, id)
}

// Done is closed when the link has ended.
func (l *Link) Done() <-chan struct{} { return l.ctx.Done() }

// Err returns why the link ended, or nil.
func (l *Link) Err() error { return context.Cause(l.ctx) }

// Close ends the link at once and waits for its goroutines.
func (l *Link) Close() {
	l.end(retry.ErrClosed)
	_ = l.socket.Close() // there is nothing left to save
	l.running.Wait()
}

// Fail ends the link, for a reason that a new one may cure.
func (l *Link) Fail(cause error) {
	l.end(&Error{Address: l.address, Op: "connection to", Err: cause, retryable: true})
	_ = l.socket.Close() // the cause is already recorded
}
