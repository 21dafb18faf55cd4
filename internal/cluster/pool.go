package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pulsarwire/pulsarwire/internal/lifecycle"
	"github.com/pulsarwire/pulsarwire/internal/link"
	"github.com/pulsarwire/pulsarwire/internal/retry"
)

// maxListSize bounds a list of topics, at about a million names.
const maxListSize = 128 << 20

type poolKey struct {
	address link.Address
	lane    lane
}

// pooled is a connection that is being made, or was.
type pooled struct {
	ready chan struct{}
	end   context.CancelFunc
	link  *link.Link
	err   error
}

func (p *pooled) dead() bool {
	return lifecycle.IsClosed(p.ready) && (p.err != nil || p.link.Err() != nil)
}

type pool struct {
	config  link.Config
	timeout time.Duration
	lanes   *lanes
	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	mu    sync.Mutex
	links map[poolKey]*pooled
}

func newPool(config link.Config, timeout time.Duration, lanes *lanes) *pool {
	p := &pool{config: config, timeout: timeout, lanes: lanes, links: map[poolKey]*pooled{}}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	return p
}

// get returns a live connection. Callers share one dial, which outlives any one's context.
func (p *pool) get(ctx context.Context, address link.Address, lane lane) (*link.Link, error) {
	key := poolKey{address, lane}
	p.mu.Lock()
	if err := p.err(); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	entry := p.links[key]
	if entry == nil || entry.dead() {
		life, end := context.WithCancel(p.ctx)
		entry = &pooled{ready: make(chan struct{}), end: end}
		p.links[key] = entry
		p.running.Go(func() { p.keep(life, key, entry) })
	}
	p.mu.Unlock()
	if err := lifecycle.Await(ctx, entry.ready); err != nil {
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	if errors.Is(entry.err, link.ErrConnectionLimit) && p.lanes.sharedByProducers(lane) {
		if other := p.anyProducerLink(address); other != nil { // sharing is better than waiting
			return other, nil
		}
	}
	return entry.link, entry.err
}

func (p *pool) anyProducerLink(address link.Address) *link.Link {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, entry := range p.links {
		if key.address == address && p.lanes.sharedByProducers(key.lane) && lifecycle.IsClosed(entry.ready) && !entry.dead() {
			return entry.link
		}
	}
	return nil
}

// roundTrip returns the shortest of a link's and those of the others to its broker.
func (p *pool) roundTrip(l *link.Link) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	shortest := l.RoundTrip()
	for key, entry := range p.links {
		if key.address == l.Address() && lifecycle.IsClosed(entry.ready) && !entry.dead() {
			shortest = min(shortest, entry.link.RoundTrip())
		}
	}
	return shortest
}

// keep dials, and clears the connection away when it or life ends.
func (p *pool) keep(life context.Context, key poolKey, entry *pooled) {
	defer entry.end()
	ctx, cancel := context.WithTimeoutCause(life, p.timeout, retry.ErrTimeout)
	config := p.config
	if key.lane == listLane {
		config.MaxFrameSize = maxListSize
	}
	entry.link, entry.err = link.Dial(ctx, key.address, config)
	cancel()
	close(entry.ready)
	if entry.err == nil {
		select {
		case <-entry.link.Done():
		case <-life.Done():
			if cause := context.Cause(life); retry.Retryable(cause) { // those on it go on elsewhere
				entry.link.Fail(cause)
			}
		}
		entry.link.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links[key] == entry {
		delete(p.links, key)
	}
}

// closeLane ends the connections of a private lane, also those still being made.
func (p *pool) closeLane(lane lane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, entry := range p.links {
		if key.lane == lane {
			entry.end()
		}
	}
}

// err returns why the pool was closed, or nil.
func (p *pool) err() error { return context.Cause(p.ctx) }

func (p *pool) close(cause error) {
	p.mu.Lock()
	p.stop(cause)
	p.mu.Unlock()
	p.running.Wait()
}
