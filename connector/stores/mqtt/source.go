package mqtt

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/check"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/checkpoint"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/message"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/summary"
)

// Source follows a topic, and reconnects by itself. It is a connector.Source that cannot
// replay: the broker sends again what was not acknowledged, and Commit acknowledges.
type Source struct {
	printed
	config     *ReadConfig
	subscriber subscriber
	reader     *rowReader
	rows       *message.Gatherer
	// origin keeps the ids of rows apart from those of other runs.
	origin uint64

	isOpen bool
	// mustCommit means that no checkpoint yet says that there is a session, or has the broker's count of drops.
	mustCommit   bool
	drops        dropWatch
	watchesDrops bool
	// taken has left the inbox, and is in no batch yet.
	taken []delivery
	// delivered and committed count messages, from the job's first run.
	delivered, committed int64
	unacked              unacked
	// failure ends the source, once the rows before it are delivered.
	failure error
}

// printed is embedded under a name that is not exported.
type printed = summary.Text

var _ connector.Source = (*Source)(nil)

// NewSource checks the config, and reaches nothing.
func NewSource(config ReadConfig) (*Source, error) {
	s := &Source{printed: summary.Of("mqtt.Source{Topic: %q}", config.Topic), config: &config, origin: rand.Uint64()}
	if err := s.configure(); err != nil {
		return nil, check.In("mqtt.ReadConfig", err)
	}
	return s, nil
}

func (s *Source) configure() error {
	c := s.config
	at, uriErr := parseURI(c.URI, c.TLS)
	qos, qosErr := checkQoS(c.QoS)
	err := cmp.Or(check.About("URI", uriErr), qosErr, c.prepare())
	if err != nil {
		return err
	}
	s.subscriber = subscriber{endpoint: &at, filter: c.Topic, qos: qos, persistent: qos > 0 && !c.CleanSession, skipLost: c.SkipLostSession, maxPause: 5 * time.Second, logger: c.Logger}
	if s.subscriber.persistent && at.clientID == "" {
		return check.Errorf("URI", "the URI's client_id is empty, and the broker keeps the session under it; give one, or set CleanSession")
	}
	// A source of the broker's own figures takes the count as a row.
	s.watchesDrops = s.subscriber.persistent && !strings.HasPrefix(c.Topic, "$SYS/")
	s.subscriber.wantsDropCount = s.watchesDrops
	s.drops.window = min(c.MaxInFlight, brokerWindow)
	s.reader, err = newRowReader(c)
	if err != nil {
		return err
	}
	s.rows, err = message.NewGatherer(s.reader.schema, c.BatchRows, c.OnBadRow, c.Logger)
	return err
}

// CanReplay is false.
func (*Source) CanReplay() bool { return false }

// CanLoseRows is true at QoS 0, and with CleanSession.
func (s *Source) CanLoseRows() bool { return !s.subscriber.persistent }

// Open connects and subscribes. The broker's session says where to resume; the checkpoint only continues the count.
func (s *Source) Open(ctx context.Context, from connector.Checkpoint) (connector.Schema, error) {
	if s.failure != nil || s.isOpen {
		return connector.Schema{}, cmp.Or(s.failure, errOpen)
	}
	traits := s.rows.Traits()
	traits.CanLoseRows = s.CanLoseRows()
	if err := connector.Declare(ctx, traits); err != nil {
		return connector.Schema{}, err
	}
	saved, err := s.readCheckpoint(from)
	if err != nil {
		return connector.Schema{}, err
	}
	if s.subscriber.qos == 0 && !s.config.CleanSession {
		s.config.Logger.Warn("at QoS 0 the broker keeps nothing, so a restart loses messages")
	}
	s.delivered, s.committed, s.subscriber.hadSession = saved.count(), saved.count(), !from.IsZero()
	s.drops.resume(saved, time.Now())
	if err := s.subscriber.start(ctx); err != nil {
		return connector.Schema{}, err
	}
	s.isOpen, s.mustCommit = true, from.IsZero() && s.subscriber.persistent
	return s.reader.schema, nil
}

// Next waits for a message, and returns it with those that have arrived since.
func (s *Source) Next(ctx context.Context) (_ connector.Batch, err error) {
	if s.failure != nil || !s.isOpen {
		return connector.Batch{}, cmp.Or(s.failure, errNotOpen)
	}
	if s.isBacklogFull() {
		<-ctx.Done() // only Commit makes room, and it cannot be called meanwhile
	}
	if ctx.Err() != nil {
		return connector.Batch{}, ctx.Err()
	}
	before := s.delivered
	for s.delivered == before && !s.mustCommit && s.failure == nil {
		if len(s.taken) == 0 {
			if s.taken, err = s.subscriber.inbox.take(ctx); err != nil {
				return connector.Batch{}, err
			}
		}
		s.failure = s.addTaken()
	}
	if s.delivered == before && !s.mustCommit {
		return connector.Batch{}, s.failure
	}
	batch := s.rows.Take(s.checkpoint(), func(_, before uint64) string { return fmt.Sprintf("message %d on %.200q", before+1, s.config.Topic) })
	batch.CommitDue = s.mustCommit || s.isBacklogFull() || s.unacked.bytes >= maxUnackedBytes || len(s.taken) == 0 && len(s.unacked.messages) >= s.config.MaxInFlight
	s.mustCommit = false
	return batch, nil
}

// addTaken moves messages into the batch while that has room.
func (s *Source) addTaken() error {
	now := time.Now()
	s.drops.holding(len(s.unacked.messages)+len(s.taken), now)
	for len(s.taken) > 0 && s.rows.HasRoom() && !s.isBacklogFull() {
		add := s.add
		if s.watchesDrops && s.taken[0].Topic() == dropCountTopic {
			add = s.checkDrops
		} else {
			s.drops.noteMessage(now)
		}
		if err := add(s.taken[0]); err != nil {
			return err
		}
		s.taken[0], s.taken = delivery{}, s.taken[1:]
	}
	return nil
}

// checkDrops leaves the checkpoint's count as it is after an error, so that the next run reports the same.
func (s *Source) checkDrops(d delivery) error {
	drops := s.drops
	suspect, changed := drops.noteCount(d.Payload(), d.Retained())
	switch {
	case suspect == 0:
	case s.config.SkipDropped:
		s.config.Logger.Warn(ErrDropped.Error(), "count", suspect)
	default:
		return fmt.Errorf("mqtt: %s: %w: %d of them, which may also have been for another client's abandoned session. "+
			"Run with SkipDropped to get what is still queued, and only then restart the broker with a higher max_queued_messages",
			s.subscriber.address, ErrDropped, suspect)
	}
	s.drops, s.mustCommit = drops, s.mustCommit || changed
	return nil
}

func (s *Source) checkpoint() connector.Checkpoint {
	return connector.NewCheckpoint(checkpointKind, state{
		Format: checkpointFormat, Name: s.config.Name, Topic: s.config.Topic, Messages: new(s.delivered),
		Dropped: s.drops.count, Behind: s.drops.behind,
	})
}

func (s *Source) isBacklogFull() bool {
	return s.config.MaxBacklog > 0 && s.delivered-s.committed >= int64(s.config.MaxBacklog)
}

func (s *Source) add(d delivery) error {
	if payload := d.Payload(); len(payload) > 0 || s.config.Format != connector.JSON {
		isDelete, keyOnly, err := s.reader.fill(s.rows.Rows, payload)
		if err == nil && s.reader.hasTopic {
			err = s.rows.Rows.Column(len(s.reader.schema.Fields) - 1).AppendString(d.Topic())
		}
		if err == nil {
			err = s.rows.EndRow(len(payload), s.origin, uint64(s.delivered))
		}
		if err != nil {
			if err := s.rows.Reject(fmt.Errorf("mqtt: a message on %.200q: %w", d.Topic(), err)); err != nil {
				return err
			}
		} else if isDelete {
			s.rows.MarkDelete(keyOnly)
		}
	}
	s.delivered++
	if s.subscriber.persistent && d.Qos() > 0 {
		s.unacked.add(d, s.delivered)
	}
	return nil
}

// Commit acknowledges, in order, the messages up to a checkpoint. Those from a connection
// that has since ended are left out: the broker sends them again.
func (s *Source) Commit(ctx context.Context, committed connector.Checkpoint) error {
	if !s.isOpen {
		return cmp.Or(s.failure, errNotOpen)
	}
	saved, err := s.readCheckpoint(committed)
	if err != nil {
		return err
	}
	count := saved.count()
	if count > s.delivered {
		return checkpoint.Errorf("it counts %d messages, and only %d were delivered", count, s.delivered)
	}
	s.committed = max(s.committed, count)
	s.drops.holding(len(s.unacked.messages)+len(s.taken), time.Now())
	s.unacked.acknowledge(ctx, count, s.subscriber.confirmTimeout())
	return nil
}

// Close disconnects. The session stays on the broker, and gathers messages for the next run.
func (s *Source) Close(ctx context.Context) error {
	if s.isOpen {
		s.subscriber.stop(ctx)
	}
	s.isOpen, s.taken, s.unacked, s.failure = false, nil, unacked{}, errClosed
	return nil
}
