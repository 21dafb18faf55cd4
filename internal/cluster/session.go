package cluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/pulsarwire/pulsarwire/conn/observe"
	"github.com/pulsarwire/pulsarwire/internal/link"
	"github.com/pulsarwire/pulsarwire/internal/retry"
	"github.com/pulsarwire/pulsarwire/internal/transport/serviceurl"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/wire"
)

// Session is one stretch of an attachment: an id on a link, from the attempt to
// attach until its loss. Whoever holds state compares sessions to void what
// arrives from older ones.
type Session struct {
	Link *link.Link
	// Service is the cluster that the client was using, from which a topic may have migrated.
	Service *Service
	// ID is the producer's, consumer's or watcher's, once Register has been called.
	ID uint64
	// Migrations counts the clusters left behind, by migration or failover. Positions do not carry over.
	Migrations int
	// Migrated holds from a migration until a session has been in use on the new cluster, which may lack the topic.
	Migrated bool

	owner *attacher
	life  context.Context // ends with the session, and has the cause
	end   context.CancelCauseFunc

	closedByBroker atomic.Bool
	assigned       atomic.Pointer[serviceurl.URL] // the broker that the topic is moving to
	migrated       atomic.Pointer[serviceurl.URL] // the cluster that it is moving to
}

func newSession(l *link.Link, service *Service, owner *attacher) *Session {
	s := &Session{Link: l, Service: service, owner: owner}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// Register gives the session its id, and routes to h what arrives for it. The
// session itself sees to closes and moves.
func (s *Session) Register(h link.Handlers) {
	pass := h.Event
	h.Event = func(command *proto.BaseCommand) {
		if !s.noteMove(command) && pass != nil {
			pass(command)
		}
	}
	s.ID = s.Link.Register(&h)
}

// Renew replaces a session that the broker closed on purpose, as a seek does,
// with another on the same link. Only Spec.Attach may call it.
func (s *Session) Renew() *Session {
	s.Link.Unregister(s.ID)
	return s.owner.newSession(s.Link)
}

// Uninterrupted returns a context for steps that would leave something on the
// broker if they were cut off. It ends only when a Close runs out of time.
func (s *Session) Uninterrupted() context.Context { return s.owner.grace }

// RoundTrip returns how far away the broker is. A new link alone would take a busy broker for a distant one.
func (s *Session) RoundTrip() time.Duration { return s.Service.pool.roundTrip(s.Link) }

// Drop ends the session, so that the attachment starts another.
func (s *Session) Drop(cause error) { s.end(cause) }

// Lost is closed once the session has ended.
func (s *Session) Lost() <-chan struct{} { return s.life.Done() }

// ClosedByBroker reports whether the broker has ended the session, and so freed its id.
func (s *Session) ClosedByBroker() bool { return s.closedByBroker.Load() }

// noteMove reports whether the command is one that ends the session.
func (s *Session) noteMove(command *proto.BaseCommand) bool {
	closed := func(plain, secure string) {
		target, _ := s.Service.pick(plain, secure) // without a usable URL, a lookup finds the way
		s.assigned.Store(target)
		s.closedByBroker.Store(true)
		s.Drop(retry.Transient(errors.New("the broker closed the attachment, as it does to unload or move a topic")))
	}
	switch command.GetType() {
	case proto.BaseCommand_CLOSE_PRODUCER:
		closed(command.GetCloseProducer().GetAssignedBrokerServiceUrl(), command.GetCloseProducer().GetAssignedBrokerServiceUrlTls())
	case proto.BaseCommand_CLOSE_CONSUMER:
		closed(command.GetCloseConsumer().GetAssignedBrokerServiceUrl(), command.GetCloseConsumer().GetAssignedBrokerServiceUrlTls())
	case proto.BaseCommand_TOPIC_MIGRATED:
		target, err := s.Service.pick(command.GetTopicMigrated().GetBrokerServiceUrl(), command.GetTopicMigrated().GetBrokerServiceUrlTls())
		if err != nil {
			s.Drop(errors.Join(errors.New("the topic has migrated to a cluster that cannot be reached"), err))
			break
		}
		s.migrated.Store(target)
		s.Drop(retry.Transient(errors.New("the topic has migrated to another cluster")))
	default:
		return false
	}
	return true
}

// wait returns why the session ended.
func (s *Session) wait(ctx context.Context) error {
	select {
	case <-s.Lost():
	case <-s.Link.Done():
		s.Drop(s.Link.Err())
	case <-ctx.Done():
		s.Drop(context.Cause(ctx))
	}
	return s.why()
}

// Leave ends the session here and at the broker. An attachment does so itself for all but those of SubscribeAlso.
func (s *Session) Leave(ctx context.Context) {
	s.Drop(retry.ErrClosed)
	s.Link.Unregister(s.ID)
	s.closeAtBroker(ctx)
}

// closeAtBroker frees the session's id there, also after an attempt that was
// abandoned, since the broker may be completing that.
func (s *Session) closeAtBroker(ctx context.Context) {
	if s.ID == 0 || s.ClosedByBroker() || s.Link.Err() != nil {
		return
	}
	_, err := s.Link.Request(ctx, s.closeCommand())
	if errors.Is(err, retry.ErrTimeout) {
		s.Link.Fail(err) // hanging up frees the id too
	}
}

func (s *Session) closeCommand() *proto.BaseCommand {
	switch id := s.ID; s.owner.spec.Role {
	case observe.Producer:
		return &proto.BaseCommand{Type: proto.BaseCommand_CLOSE_PRODUCER.Enum(), CloseProducer: &proto.CommandCloseProducer{ProducerId: &id}}
	case observe.Watcher:
		return &proto.BaseCommand{Type: proto.BaseCommand_WATCH_TOPIC_LIST_CLOSE.Enum(), WatchTopicListClose: &proto.CommandWatchTopicListClose{WatcherId: &id}}
	default:
		return &proto.BaseCommand{Type: proto.BaseCommand_CLOSE_CONSUMER.Enum(), CloseConsumer: &proto.CommandCloseConsumer{ConsumerId: &id}}
	}
}

// Request is Link.Request, but gives up when the session ends: a broker that
// migrates a topic never answers the request that would attach to it.
func (s *Session) Request(ctx context.Context, command *proto.BaseCommand) (*proto.BaseCommand, error) {
	waiter := link.Waiter{Abandon: s.Lost(), Why: s.why}
	switch command.GetType() {
	case proto.BaseCommand_PRODUCER, proto.BaseCommand_SUBSCRIBE, proto.BaseCommand_WATCH_TOPIC_LIST:
		waiter.Undo = link.Undo{Topic: s.owner.spec.Topic.String(), Command: s.closeCommand()}
	default:
	}
	return s.Link.RequestUnless(ctx, command, waiter)
}

// RequestAck sends an ACK for the session's consumer and waits for the answer.
func (s *Session) RequestAck(ctx context.Context, command wire.AckCommand) error {
	command.ConsumerID = s.ID
	return s.Link.RequestAck(ctx, command, link.Waiter{Abandon: s.Lost(), Why: s.why})
}

func (s *Session) why() error { return context.Cause(s.life) }
