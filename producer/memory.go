package producer

import (
	"context"
	"fmt"

	"github.com/pulsarwire/pulsarwire/internal/cluster"
	"github.com/pulsarwire/pulsarwire/internal/monitor"
	"github.com/pulsarwire/pulsarwire/wire"
)

// What a batch and a callback weigh besides the body, in bytes.
const (
	batchWeight    = 768
	callbackWeight = 24
)

func (p *Producer) charge(bytes int) {
	if bytes != 0 {
		p.monitor.Add(monitor.PendingBytes, bytes)
		p.memory.Add(bytes)
	}
}

// charge runs under the lock. While many batches are in flight and less than a quarter of the
// budget is free, it wakes those who wait only now and then, so that they fill several batches
// each time. What ends the last flight wakes them: an answer, a failure or the loss of the session.
func (pt *partition) charge(bytes int) {
	p := pt.producer
	if bytes < 0 {
		if pt.quietFrees++; pt.quietFrees <= len(pt.inFlight)/4 && p.isTightAfter(bytes) {
			p.monitor.Add(monitor.PendingBytes, bytes)
			p.memory.AddQuietly(bytes)
			return
		}
		pt.quietFrees = 0
	}
	p.charge(bytes)
}

func (p *Producer) isTightAfter(bytes int) bool {
	return p.memory.Room()-int64(bytes) < (p.memory.Used()+int64(bytes))/3
}

// recharge brings the budget up to date with b, whose body is freed once it is
// answered. The rest is charged until its callbacks have run, so that slow ones
// hold the senders back.
func (pt *partition) recharge(b *batch) {
	weight := batchWeight + callbackWeight*cap(b.callbacks)
	if b.answered {
		b.body.Release()
		b.body, b.parts, b.onePart, b.spare, b.outer = nil, nil, [1]part{}, nil, wire.Attributes{}
	} else {
		weight += cap(b.body.Bytes) + b.outerSize
	}
	pt.charge(weight - b.charged)
	b.charged = weight
}

// expectedSize is the room that a new batch takes in advance. Where a full budget
// refuses messages, the empty room of many partitions must not be what fills it.
func (pt *partition) expectedSize() int {
	p := pt.producer
	if !p.config.FailWhenFull {
		return pt.sizeHint
	}
	return min(pt.sizeHint, p.config.MemoryLimit/2/len(*p.partitions.Load()))
}

// hasMemory reports whether the partition may take another buffer. The limit is
// soft, so that no message is too large for it.
func (pt *partition) hasMemory() bool {
	p := pt.producer
	return p.memory.Room() > 0 ||
		// The client's other handles must not starve this one,
		p.memory.Used() == 0 ||
		// nor a detached partition the healthy ones.
		p.unavailable.Load() > 0 && !pt.unavailable.Load() && pt.head == pt.tail
}

func (pt *partition) awaitMemory(ctx context.Context) error {
	p := pt.producer
	if p.memory.Room() > 0 {
		return nil
	}
	for {
		freed := p.memory.Freed()
		pt.mu.Lock()
		admitted, refusal, trouble := pt.hasMemory(), pt.refusal, pt.trouble
		pt.mu.Unlock()
		if admitted || refusal != nil || p.notifier.isCaller() {
			return refusal
		}
		if p.config.Linger > 0 {
			p.stopLingering()
		}
		if p.config.FailWhenFull {
			return cluster.Interrupted(ErrFull, trouble)
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return cluster.Interrupted(fmt.Errorf("wait for memory: %w", ctx.Err()), trouble)
		}
	}
}

// stopLingering sends the batches that hold memory and wait for nothing but time.
func (p *Producer) stopLingering() {
	for _, pt := range *p.partitions.Load() {
		if pt.mu.Lock(); pt.head == nil {
			pt.seal()
		}
		pt.finishAndUnlock()
	}
}
