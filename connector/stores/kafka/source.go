package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pulsarwire/pulsarwire/conn"
	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/check"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/message"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/summary"
)

// ErrOutOfRange is matched when a partition no longer has the offset to read next:
// retention has deleted unread records, or the log was cut back or made anew.
var ErrOutOfRange = errors.New("the offset is out of range")

var (
	errNotOpen = errors.New("kafka: Open has not succeeded")
	errOpen    = errors.New("kafka: Open has been called before")
	errClosed  = errors.New("kafka: Close has been called")
)

// Source reads committed records as rows, in each partition's order. It is a connector.Source that can replay.
type Source struct {
	printed
	config *ReadConfig
	dialer dialer
	reader *rowReader
	rows   *message.Gatherer

	// consumer is set from Open to Close.
	consumer     *consumer
	hasV1Columns bool
	// fetched has what the driver has handed over, and is in no batch yet.
	fetched []partitionFetch
	// failure ends the source, once the rows before it are delivered.
	failure error
}

// printed is embedded under a name that is not exported.
type printed = summary.Text

var _ connector.Source = (*Source)(nil)

// NewSource checks the config, and reaches nothing.
func NewSource(config ReadConfig) (*Source, error) {
	s := &Source{printed: summary.Of("kafka.Source{Topics: %q}", config.Topics), config: &config}
	if err := s.configure(); err != nil {
		return nil, check.In("kafka.ReadConfig", err)
	}
	return s, nil
}

func (s *Source) configure() (err error) {
	c := s.config
	if err := c.prepare(); err != nil {
		return err
	}
	// Markers are kept so that a checkpoint moves past the end of a transaction.
	s.dialer, err = newDialer(c.Cluster, c.Logger,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.KeepControlRecords(), kgo.WithPools(&fetchPool{}))
	if err != nil {
		return err
	}
	return s.compile(connector.DeduceSchema)
}

func (s *Source) compile(deduce deducer) (err error) {
	s.reader, err = newRowReader(s.config, deduce)
	if err == nil {
		s.rows, err = message.NewGatherer(s.reader.schema, s.config.BatchRows, s.config.OnBadRow, s.dialer.logger)
	}
	return err
}

// CanReplay is true.
func (*Source) CanReplay() bool { return true }

// Open starts after a checkpoint. A topic that the checkpoint lacks starts where
// the config says, and a new partition of one that it has starts at offset 0.
func (s *Source) Open(ctx context.Context, from connector.Checkpoint) (connector.Schema, error) {
	if s.failure != nil || s.consumer != nil {
		return connector.Schema{}, cmp.Or(s.failure, errOpen)
	}
	if err := connector.Declare(ctx, s.rows.Traits()); err != nil {
		return connector.Schema{}, err
	}
	saved, err := readCheckpoint(from, s.config.Topics)
	if err != nil {
		return connector.Schema{}, err
	}
	s.hasV1Columns = saved.hasV1Columns && s.config.isDeduced()
	if s.hasV1Columns {
		if err := s.compile(connector.DeduceSchemaV1); err != nil {
			return connector.Schema{}, check.In("kafka.ReadConfig", err)
		}
	}
	client, err := s.dialer.dial()
	if err != nil {
		return connector.Schema{}, check.In("kafka.ReadConfig", err)
	}
	s.consumer, err = openConsumer(ctx, client, s.config, saved)
	if err != nil {
		return connector.Schema{}, err
	}
	return s.reader.schema, nil
}

// Next waits for records. After an error for which conn.Retryable is true it can be called again.
func (s *Source) Next(ctx context.Context) (connector.Batch, error) {
	c := s.consumer
	if c == nil {
		return connector.Batch{}, cmp.Or(s.failure, errNotOpen)
	}
	for s.failure == nil && !c.moved {
		var err error
		switch {
		case ctx.Err() != nil:
			return connector.Batch{}, ctx.Err()
		case c.isFinished():
			return connector.Batch{}, io.EOF
		case len(s.fetched) == 0:
			s.fetched, err = c.poll(ctx)
		default:
			err = s.gather(ctx)
		}
		switch {
		case err == nil:
		case !conn.Retryable(err) && !errors.Is(err, ctx.Err()):
			s.failure = err
		case !c.moved: // otherwise the rows go first, and it comes up again
			return connector.Batch{}, err
		}
	}
	if !c.moved {
		return connector.Batch{}, s.failure
	}
	next, commitDue := c.takeOffsets()
	batch := s.rows.Take(connector.NewCheckpoint(checkpointKind, state{next: next, ids: c.ids, hasV1Columns: s.hasV1Columns}), next.describe)
	batch.CommitDue = commitDue
	return batch, nil
}

// gather moves fetched records into the batch, for as long as it has room.
func (s *Source) gather(ctx context.Context) error {
	for len(s.fetched) > 0 && s.rows.HasRoom() {
		r := &s.fetched[0]
		if _, unfinished := s.consumer.ends[r.partition]; unfinished || !s.config.Static || r.topic == "" {
			if err := s.gatherFetch(ctx, r); err != nil || len(r.records) > 0 {
				return err
			}
			if r.err != nil && s.consumer.moved {
				return nil // the rows before it go first
			}
			if err := s.consumer.handleFetchError(ctx, r); err != nil {
				return err
			}
		}
		*r, s.fetched = partitionFetch{}, s.fetched[1:]
	}
	return nil
}

func (s *Source) gatherFetch(ctx context.Context, r *partitionFetch) error {
	next := s.consumer.next[r.partition]
	defer func() { s.consumer.advance(r.partition, next) }()
	end, bounded := s.consumer.ends[r.partition]
	origin := r.hash()
	for i, record := range r.records {
		if bounded && record.Offset >= end {
			next, r.err = end, nil
			break
		}
		if !s.rows.HasRoom() {
			r.records = r.records[i:]
			return nil
		}
		if record.Offset < next {
			continue // the driver has gone back, after data loss that it reports by itself
		}
		if err := s.add(ctx, record, origin); err != nil {
			r.records = r.records[i:]
			return err
		}
		next = record.Offset + 1
		record.Recycle()
	}
	r.records = nil
	return nil
}

func (s *Source) add(ctx context.Context, record *kgo.Record, origin uint64) error {
	if record.Attrs.IsControl() || record.Value == nil && s.config.OnTombstone == TombstoneIgnore {
		return nil
	}
	if err := s.reader.prepare(ctx, record); err != nil {
		return err
	}
	if record.Timestamp.UnixMilli() > 0 { // an old record has none
		s.rows.NotePublished(record.Timestamp)
	}
	err := s.reader.fill(s.rows.Rows, record)
	if err == nil {
		err = s.rows.EndRow(s.reader.size(record), origin, uint64(record.Offset))
	}
	if err != nil {
		return s.rows.Reject(fmt.Errorf("kafka: offset %d in %s: %w", record.Offset, partition{record.Topic, record.Partition}, err))
	}
	if isDelete, keyOnly := s.reader.changeOf(record); isDelete {
		s.rows.MarkDelete(keyOnly)
	}
	return nil
}

// Commit does nothing: Kafka keeps records by its own rules, and the sink keeps the checkpoint.
func (*Source) Commit(context.Context, connector.Checkpoint) error { return nil }

// Close ends the source's connections and goroutines.
func (s *Source) Close(context.Context) error {
	if s.consumer != nil {
		s.consumer.close()
	}
	s.consumer, s.fetched, s.failure = nil, nil, errClosed
	return nil
}
