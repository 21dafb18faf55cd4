package pending_test

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/internal/link/buffer"
	"github.com/pulsarwire/pulsarwire/producer/internal/batch"
	"github.com/pulsarwire/pulsarwire/producer/internal/pending"
	"github.com/pulsarwire/pulsarwire/proto"
	"github.com/pulsarwire/pulsarwire/wire"
)

const timeout = time.Minute

var (
	terms       = &batch.Terms{Name: []byte("p"), MaxEntrySize: 1 << 20}
	errTimedOut = errors.New("timed out")
)

type queue struct {
	*pending.Queue
	*testing.T
	builder *batch.Builder
	now     time.Time
	last    *batch.Batch
}

func newQueue(t *testing.T) *queue {
	factory := &batch.Factory{Config: batch.Config{MaxMessages: 1000, MaxBytes: 1 << 20, Buffers: new(buffer.Pool)}}
	q := &queue{Queue: pending.New(pending.Config{Persistent: true, Timeout: timeout}), T: t, now: time.Unix(1, 0)}
	q.builder = factory.NewBuilder(-1, 0, func(b *batch.Batch) {
		q.last = b
		q.Push(b, q.now)
	})
	q.Attach(-1, terms.MaxEntrySize)
	return q
}

// push adds a batch of messages with these sequence ids.
func (q *queue) push(ids ...uint64) *batch.Batch {
	for _, id := range ids {
		m, a := batch.Message{Payload: make([]byte, 1000), HasID: true}, wire.Attributes{SequenceID: id}
		if !q.builder.Append(&m, &a) {
			require.NoError(q, q.builder.Allocate(&m, &a, batch.Limits{Terms: terms, MaxBytes: math.MaxInt}, q.now))
		}
	}
	q.builder.Close()
	return q.last
}

// write returns the first id of each batch that may go.
func (q *queue) write() (ids []int64) {
	for it := q.NextToEncode(false); it != nil; it = q.NextToEncode(false) {
		it.Batch.Encode(terms)
		q.Encoded(it)
	}
	for {
		b, _, err := q.NextToWrite(func() bool { return true })
		require.NoError(q, err)
		if b == nil {
			return ids
		}
		ids = append(ids, b.FirstID)
	}
}

func (q *queue) confirm(id int64) { q.Confirm(id, wire.EntryPosition(1, id), q.now) }

func (q *queue) wait(d time.Duration) {
	q.now = q.now.Add(d)
	q.Tick(q.now, func() error { return errTimedOut })
}

func (q *queue) pop() (outcomes []string) {
	for it := q.Pop(q.now); it != nil; it = it.Next {
		o, fate := it.Outcome, "stored"
		switch {
		case o.Err != nil && o.MaybeStored:
			fate = "unknown"
		case o.Err != nil:
			fate = "failed"
		case o.Duplicate:
			fate = "duplicate"
		case o.MaybeStoredTwice:
			fate = "maybe twice"
		}
		outcomes = append(outcomes, fmt.Sprint(it.Batch.FirstID, " ", fate))
	}
	return outcomes
}

func TestOutcomesComeInOrderWhateverThatOfTheAnswers(t *testing.T) {
	q := newQueue(t)
	for id := range uint64(3) {
		q.push(id)
	}
	require.Equal(t, []int64{0, 1, 2}, q.write())
	q.Confirm(2, wire.EntryPosition(-1, -1), q.now)
	q.Refuse(1, &wire.BrokerError{Code: proto.ServerError_ChecksumError})
	require.Empty(t, q.pop())
	q.confirm(0)
	require.Equal(t, []string{"0 stored", "1 failed", "2 duplicate"}, q.pop())
	require.EqualValues(t, 2, q.ConfirmedID())
	require.Zero(t, q.Size()+q.Messages())
}

func TestAnIDIsNeverInFlightTwice(t *testing.T) {
	q := newQueue(t)
	q.push(5)
	q.push(5)
	require.Equal(t, []int64{5}, q.write())
	q.confirm(5)
	require.Equal(t, []int64{5}, q.write())

	q.wait(timeout)
	q.push(5)
	it := q.NextToEncode(false)
	it.Batch.Encode(terms)
	q.Encoded(it)
	_, _, err := q.NextToWrite(func() bool { return true })
	require.ErrorContains(t, err, "used again")
}

func TestANewSessionResendsOnlyWhatKeepsTheOrder(t *testing.T) {
	q := newQueue(t)
	for id := range uint64(3) {
		q.push(id)
	}
	q.write()
	q.confirm(1)
	q.Detach()
	q.push(3)
	q.Attach(-1, terms.MaxEntrySize)
	require.Equal(t, []int64{2, 3}, q.write())
	q.confirm(2)
	q.confirm(3)
	require.Equal(t, []string{"0 unknown", "1 stored", "2 maybe twice", "3 stored"}, q.pop())
}

func TestAResendWhoseFirstWriteIsUnderWayIsNotOvertaken(t *testing.T) {
	for refusal, want := range map[string]string{
		"Cannot determine whether the message is a duplicate at this time": "0 duplicate",
		"the bookie is away": "0 unknown",
	} {
		q := newQueue(t)
		q.push(0)
		q.push(1)
		q.write()
		q.Postpone(0, &wire.BrokerError{Code: proto.ServerError_PersistenceError, Message: refusal})
		q.confirm(1)
		q.Detach()
		q.Attach(1, terms.MaxEntrySize)
		for _, id := range q.write() {
			q.Confirm(id, wire.EntryPosition(-1, -1), q.now)
		}
		require.Equal(t, []string{want, "1 stored"}, q.pop())
	}
}

func TestReceiptsMayWaitOnlyBehindALongQueue(t *testing.T) {
	q := newQueue(t)
	for id := range uint64(256) {
		q.push(id)
	}
	require.Zero(t, q.Slack(q.now.Add(time.Second), 0), "nothing is in flight")
	q.write()
	require.Equal(t, 10*time.Millisecond, q.Slack(q.now.Add(210*time.Millisecond), 50*time.Millisecond))
	q.confirm(0)
	require.Zero(t, q.Slack(q.now.Add(time.Second), 0))
}

func TestBatchesTimeOutEachAtItsOwnDeadline(t *testing.T) {
	q := newQueue(t)
	q.push(0)
	q.write()
	q.wait(time.Second)
	q.push(1)
	require.Equal(t, q.now.Add(timeout-time.Second), q.Queue.Deadline())
	q.wait(timeout - time.Second)
	require.Equal(t, []string{"0 unknown"}, q.pop())
	q.wait(time.Second)
	require.Equal(t, []string{"1 failed"}, q.pop())
	require.Zero(t, q.Queue.Deadline())

	require.True(t, q.Admits(1<<20))
	q.confirm(0)
	require.False(t, q.Admits(1), "a late receipt shows a slow broker")
}

func TestABatchThatFailsWhileItIsEncodedKeepsItsBody(t *testing.T) {
	q := newQueue(t)
	b := q.push(0)
	it := q.NextToEncode(false)
	require.True(t, q.Withdraw(b, errTimedOut))
	require.Empty(t, q.pop())
	require.Zero(t, q.Queue.Deadline())
	b.Encode(terms)
	q.Encoded(it)
	require.Equal(t, []string{"0 failed"}, q.pop())
	require.Zero(t, q.Size())
}

func TestABatchOverTheTopicsLimitIsReplacedByPieces(t *testing.T) {
	q := newQueue(t)
	q.push(0, 1, 2, 3)
	drained := q.Drained()
	q.push(4)
	require.Equal(t, []int64{0}, q.write(), "nothing smaller follows an untried size")
	q.Refuse(0, &wire.BrokerError{Code: proto.ServerError_NotAllowedError, Message: "Exceed maximum message size"})
	require.Empty(t, q.write())
	require.False(t, q.Queue.Deadline().After(q.now))
	q.wait(0)
	require.Equal(t, []int64{0, 2}, q.write())
	q.confirm(0)
	require.Nil(t, q.Pop(q.now).Reported)
	q.confirm(2)
	require.True(t, drained == q.Pop(q.now).Reported, "a flush waits for the last piece")
	require.Equal(t, []int64{4}, q.write())
	q.confirm(4)
	require.Equal(t, []string{"4 stored"}, q.pop())
	require.Zero(t, q.Size()+q.Messages())
}
