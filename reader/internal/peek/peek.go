// Package peek reads what a partition has stored, whatever a consumer's subscription has
// acknowledged, through a non-durable subscription beside the consumer's session.
package peek

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/internal/link"
	"github.com/pulsarwire/pulsarwire/internal/retry"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/wire"
)

// maxWindow is how many entries a read comes to ask for ahead.
const maxWindow = 8

// At these positions a subscription starts before, and behind, all that is stored.
var (
	Earliest = wire.EntryPosition(-1, -1)
	Latest   = wire.EntryPosition(math.MaxInt64, math.MaxInt64)
)

// Peeker looks into a partition for one subscription.
type Peeker struct {
	// Subscription begins the names of those that it makes, as a cluster that authorises subscriptions by prefix demands.
	Subscription string
	// Timeout bounds the wait for each entry.
	Timeout time.Duration
	// Compacted looks at the compacted view.
	Compacted bool
}

// Entry is a stored entry, in memory of its own.
type Entry struct {
	wire.Entry
	// Fault is why it did not parse.
	Fault error
	// Received is the entry as the broker sent it.
	Received link.Received
}

// Open starts a subscription at an entry. It takes no messages, and the caller must Leave it.
func (p Peeker) Open(ctx context.Context, s *cluster.Session, from wire.Position) (*cluster.Session, error) {
	return p.open(ctx, s, from, link.Handlers{})
}

func (p Peeker) open(ctx context.Context, s *cluster.Session, from wire.Position, h link.Handlers) (*cluster.Session, error) {
	name, durable := p.Subscription+"-reader-"+rand.Text(), false
	ledger, entry := uint64(from.Ledger), uint64(max(from.Entry, 0))
	return s.SubscribeAlso(ctx, &proto.CommandSubscribe{
		Subscription: &name, SubType: proto.CommandSubscribe_Exclusive.Enum(), Durable: &durable, ReadCompacted: &p.Compacted,
		StartMessageId: &proto.MessageIdData{LedgerId: &ledger, EntryId: &entry},
	}, h)
}

// Read shows visit the entries from a position on, until it returns false or the partition's present end is reached.
func (p Peeker) Read(ctx context.Context, s *cluster.Session, from wire.Position, visit func(*Entry) bool) error {
	arrivals := make(chan *Entry, maxWindow)
	side, err := p.open(ctx, s, from, link.Handlers{Messages: func(burst []link.Received) {
		for _, r := range burst {
			if !r.Owned {
				r.Entry, r.Owned = bytes.Clone(r.Entry), true
			}
			select {
			case arrivals <- &Entry{Received: r}:
			default:
				s.Drop(retry.Transient(errors.New("the broker has sent more entries than it had permits for")))
			}
		}
	}})
	if err != nil {
		return err
	}
	defer side.Leave(ctx)
	end, err := side.AskEnd(ctx)
	if err != nil || !end.HasBacklog() {
		return err
	}
	for window, permits := 1, 1; ; {
		side.Link.SendFlow(wire.FlowCommand{ConsumerID: side.ID, Permits: uint32(permits)})
		select {
		case e := <-arrivals:
			e.Fault = e.Parse(e.Received.Command.Position, e.Received.Entry)
			if !visit(e) || e.Position.Compare(end.Last.WholeEntry()) >= 0 {
				return nil
			}
			permits = max(int(e.Metadata.BatchSize), 1)
			if window < maxWindow {
				window, permits = window+1, permits+1
			}
		case <-time.After(p.Timeout):
			return fmt.Errorf("read from %s: %w", from, retry.ErrTimeout)
		case <-s.Lost():
			return retry.Transient(errors.New("the session ended during a read"))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// First returns the first entry from a position on, or nil if there is none.
func (p Peeker) First(ctx context.Context, s *cluster.Session, from wire.Position) (first *Entry, err error) {
	err = p.Read(ctx, s, from, func(e *Entry) bool {
		first = e
		return false
	})
	return first, err
}
