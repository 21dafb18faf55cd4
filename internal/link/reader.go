package link

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/pulsarwire/pulsarwire/internal/link/buffer"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/wire"
)

// noRequest is the request id, -1, of a command that answers none.
const noRequest = math.MaxUint64

// maxBurst bounds how long a handler holds its lock for one call.
const maxBurst = 256

// inbox gathers the consecutive entries of one consumer, or receipts of one producer. Only the link's reader uses it.
type inbox struct {
	burst    []Received
	receipts []wire.ReceiptCommand
	handlers *Handlers // of the burst
	toWake   []*Handlers
}

func (in *inbox) deliver() {
	h := in.handlers
	switch {
	case len(in.burst) > 0:
		h.Messages(in.burst)
	case len(in.receipts) > 0:
		h.Receipts(in.receipts)
	default:
		return
	}
	if h.Wake != nil && !h.wakeDue {
		h.wakeDue, in.toWake = true, append(in.toWake, h)
	}
	clear(in.burst)
	in.burst, in.receipts, in.handlers = in.burst[:0], in.receipts[:0], nil
}

// flush delivers what has come, and wakes all who got something.
func (in *inbox) flush() {
	in.deliver()
	for _, h := range in.toWake {
		h.wakeDue = false
		h.Wake()
	}
	clear(in.toWake)
	in.toWake = in.toWake[:0]
}

func (l *Link) read() {
	err := l.readFrames()
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("the broker hung up: %w", err)
	}
	l.Fail(err)
}

func (l *Link) readFrames() error {
	defer l.inbox.flush()
	for {
		if !l.frames.Buffered() {
			l.inbox.flush() // the next read may wait, and overwrites the burst's entries
		}
		if err := l.readFrame(); err != nil {
			return err
		}
	}
}

func (l *Link) readFrame() error {
	frame, entrySize, err := l.frames.NextCommand()
	if err != nil {
		return err
	}
	if frame.Type == proto.BaseCommand_MESSAGE {
		return l.readMessage(frame, entrySize)
	}
	frame.Entry, _, err = l.readEntry(nil, entrySize)
	if err != nil {
		return err
	}
	if frame.Type == proto.BaseCommand_SEND_RECEIPT {
		return l.readReceipt(frame)
	}
	l.inbox.deliver()
	if _, known := proto.BaseCommand_Type_name[int32(frame.Type)]; !known {
		return l.unrouted(frame)
	}
	command, err := frame.Unmarshal()
	if err != nil || l.route(command) {
		return err
	}
	if refused := command.GetError(); refused.GetRequestId() == noRequest && refused.GetError() == proto.ServerError_AuthenticationError {
		return refusal(command) // renewed credentials were turned down, and the hang-up follows
	}
	return l.unrouted(frame)
}

func (l *Link) readReceipt(frame wire.Frame) error {
	var receipt wire.ReceiptCommand
	if err := receipt.Decode(frame); err != nil {
		return err
	}
	in := &l.inbox
	if n := len(in.receipts); n == 0 || n == maxBurst || in.receipts[0].ProducerID != receipt.ProducerID {
		in.deliver()
		in.handlers = l.handler(receipt.ProducerID)
	}
	if in.handlers == nil || in.handlers.Receipts == nil {
		return l.unrouted(frame)
	}
	in.receipts = append(in.receipts, receipt)
	return nil
}

func (l *Link) readMessage(frame wire.Frame, entrySize int) error {
	var command wire.MessageCommand
	if err := command.Decode(frame); err != nil {
		return err
	}
	in := &l.inbox
	if n := len(in.burst); n == 0 || n == maxBurst || in.burst[0].Command.ConsumerID != command.ConsumerID {
		in.deliver()
		in.handlers = l.handler(command.ConsumerID)
	}
	h := in.handlers
	if h == nil || h.Messages == nil {
		var err error
		frame.Entry, _, err = l.readEntry(nil, entrySize)
		if err != nil {
			return err
		}
		return l.unrouted(frame)
	}
	if entry, ok := l.frames.ViewEntry(entrySize); ok {
		in.burst = append(in.burst, Received{Command: command, Entry: entry})
		return nil
	}
	in.deliver()
	var pool *buffer.Pool
	if h.Pool != nil {
		pool = h.Pool()
	}
	entry, owner, err := l.readEntry(pool, entrySize)
	if err == nil {
		in.burst, in.handlers = append(in.burst, Received{Command: command, Entry: entry, Owned: true, Owner: owner}), h
		in.deliver()
	}
	return err
}

func (l *Link) readEntry(pool *buffer.Pool, size int) (entry []byte, owner *buffer.Buffer, err error) {
	if pool == nil {
		entry = make([]byte, size)
	} else {
		owner = pool.Get(size)
		owner.Bytes = owner.Bytes[:size]
		entry = owner.Bytes
	}
	return entry, owner, l.frames.ReadEntry(entry)
}

// route reports whether the command found its addressee.
func (l *Link) route(command *proto.BaseCommand) bool {
	var id uint64
	switch command.GetType() {
	case proto.BaseCommand_PING:
		_ = l.Send(pong(), nil) // fails only once the link has ended
		return true
	case proto.BaseCommand_PONG:
		return true
	case proto.BaseCommand_AUTH_CHALLENGE:
		select {
		case l.challenges <- command.GetAuthChallenge().GetChallenge().GetAuthData():
		default: // one is waiting already, and its answer serves for both
		}
		return true
	case proto.BaseCommand_SEND_ERROR:
		id = command.GetSendError().GetProducerId()
	case proto.BaseCommand_CLOSE_PRODUCER:
		id = command.GetCloseProducer().GetProducerId()
	case proto.BaseCommand_CLOSE_CONSUMER:
		id = command.GetCloseConsumer().GetConsumerId()
	case proto.BaseCommand_ACTIVE_CONSUMER_CHANGE:
		id = command.GetActiveConsumerChange().GetConsumerId()
	case proto.BaseCommand_REACHED_END_OF_TOPIC:
		id = command.GetReachedEndOfTopic().GetConsumerId()
	case proto.BaseCommand_TOPIC_MIGRATED:
		id = command.GetTopicMigrated().GetResourceId()
	case proto.BaseCommand_WATCH_TOPIC_UPDATE:
		id = command.GetWatchTopicUpdate().GetWatcherId()
	default:
		return l.reply(command)
	}
	h := l.handler(id)
	if h == nil || h.Event == nil {
		return false
	}
	h.Event(command)
	return true
}

func (l *Link) handler(id uint64) *Handlers {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.handlers[id]
}

func (l *Link) unrouted(frame wire.Frame) error {
	if l.config.Unrouted == nil {
		return nil
	}
	frame.Command = slices.Clone(frame.Command)
	return l.config.Unrouted(frame)
}
