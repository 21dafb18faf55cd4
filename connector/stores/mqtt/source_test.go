package mqtt

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/conn"
	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/storetest"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/testserver"
	"github.com/pulsarwire/pulsarwire/registry/column"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	broker := testserver.StartMosquitto(t)
	storetest.Run(t, storetest.Store{
		Types: storetest.AllTypes(), Endless: true, Kill: func() { broker.Stop(syscall.SIGTERM) }, Restart: broker.Restart,
		Create: func(t testing.TB, fields []column.Field) storetest.Table {
			s := newScene(t, broker)
			s.open(ReadConfig{}, fresh).close() // the session keeps what is sent from now on
			return storetest.Table{
				Append: func(t testing.TB, rows *column.Batch) {
					for _, line := range storetest.JSONLines(t, rows) {
						s.send(string(line))
					}
				},
				Source: func(_ testing.TB, options storetest.Options) connector.Source {
					return s.source(ReadConfig{Format: connector.JSON, Schema: connector.Schema{Fields: fields}, BatchRows: options.BatchRows})
				},
				Denied: func(_ testing.TB, secret string) connector.Source {
					return s.source(ReadConfig{URI: fmt.Sprintf("mqtt://%s:%s@%s/?client_id=denied", broker.User, secret, broker.Address)})
				},
			}
		},
	})
}

func TestExactlyTheUncommittedComeAgain(t *testing.T) {
	for qos := 1; qos <= 2; qos++ {
		t.Run(fmt.Sprint("QoS ", qos), func(t *testing.T) {
			s := parallelScene(t)
			config := ReadConfig{QoS: &qos, BatchRows: 1}
			first := s.open(config, fresh)
			s.send(numbers(0, 50)...)
			first.until(3)
			third := first.last.Checkpoint
			first.until(5)
			require.NoError(t, first.from.Commit(s.ctx, third))
			first.close()

			second := s.open(ReadConfig{QoS: &qos}, third)
			require.Equal(t, numbers(3, 50), second.until(47), "which is more than the broker sends without a commit")
			require.JSONEq(t, fmt.Sprintf(`{"mqtt":{"format":2,"behind":true,"topic":%q,"messages":50}}`, s.topic), second.last.Checkpoint.String())
			require.Empty(t, s.log.String())
		})
	}
}

func TestWildcardsAndRetainedMessages(t *testing.T) {
	s := parallelScene(t)
	s.write(WriteConfig{Format: connector.Raw, Retain: true}, storetest.FromLines(t, "old", "retained"))
	all := s.open(ReadConfig{Topic: s.topic + "/#"}, fresh)
	level := s.open(ReadConfig{Topic: s.topic + "/+/t", URI: s.broker.URI(testserver.Name())}, fresh)
	s.sendTo(s.topic+"/a/b/t", 2, "deep")
	s.sendTo(s.topic+"/a/t", 2, " untrimmed\n")
	require.Equal(t, []string{"retained", "deep", " untrimmed\n"}, all.until(3))
	require.Equal(t, []string{" untrimmed\n"}, level.until(1))
}

func TestTheTopicCanBeAColumn(t *testing.T) {
	s, schema := parallelScene(t), storetest.Schema(t, "id int key, name string")
	source := s.open(ReadConfig{Topic: s.topic + "/#", TopicColumn: "device", Format: connector.JSON, Schema: schema}, fresh).from
	s.sendTo(s.topic+"/a", 2, `{"id":1,"name":"x"}`)
	s.sendTo(s.topic+"/b", 2, `{"id":1,"diff":-1,"time":2}`)
	var devices []string
	for len(devices) < 2 {
		batch, err := source.Next(s.ctx)
		require.NoError(t, err)
		require.Equal(t, "device", batch.Columns.Fields()[2].Name)
		for row := range batch.Len() {
			devices = append(devices, string(batch.Columns.Column(2).Bytes(row)))
		}
	}
	require.Equal(t, []string{s.topic + "/a", s.topic + "/b"}, devices)

	_, err := NewSource(ReadConfig{URI: s.broker.URI("c"), Topic: "t", TopicColumn: "data"})
	require.ErrorContains(t, err, "TopicColumn needs another name")
}

func TestSessionTakeover(t *testing.T) {
	s := parallelScene(t)
	r := s.open(ReadConfig{SkipLostSession: true}, fresh)
	s.send("before")
	r.until(1)
	stale := r.last.Checkpoint

	s.peer(s.topic, true) // which also wipes the subscription
	s.write(WriteConfig{Format: connector.Raw, Retain: true}, storetest.FromLines(t, "resubscribed"))
	r.until(2)
	s.send("after")
	require.Equal(t, []string{"before", "resubscribed", "after"}, r.until(3))
	require.Contains(t, s.log.String(), "reconnecting")
	require.Contains(t, s.log.String(), "has lost the session")

	// The first message's packet id now belongs to the second, which its acknowledgement must not reach.
	require.NoError(t, r.from.Commit(s.ctx, stale))
	r.close()
	require.Equal(t, []string{"resubscribed", "after"}, s.open(ReadConfig{}, stale).until(2)[:2])
}

func TestCleanSessionKeepsNothing(t *testing.T) {
	s := parallelScene(t)
	first := s.open(ReadConfig{CleanSession: true, MaxInFlight: 1}, fresh)
	s.send(numbers(0, 30)...)
	require.Equal(t, numbers(0, 30), first.until(30))
	require.False(t, first.last.CommitDue)
	first.close()
	s.send("missed")
	second := s.open(ReadConfig{CleanSession: true}, fresh)
	s.send("live")
	require.Equal(t, []string{"live"}, second.until(1))
	require.Empty(t, s.log.String())

	s.open(ReadConfig{QoS: new(0), URI: s.broker.URI("")}, fresh)
	require.Contains(t, s.log.String(), "at QoS 0")
}

func TestMaxBacklogPausesUntilACommit(t *testing.T) {
	s := parallelScene(t)
	r := s.open(ReadConfig{MaxBacklog: 2}, fresh)
	s.send("a", "b", "c")
	for !r.last.CommitDue || r.last.Len() == 0 {
		require.NoError(t, r.next())
	}
	require.Equal(t, []string{"a", "b"}, r.rows)
	glance, cancel := context.WithTimeout(s.ctx, 100*time.Millisecond)
	defer cancel()
	_, err := r.from.Next(glance)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	r.commit()
	require.Equal(t, []string{"a", "b", "c"}, r.until(3))
}

func TestBadRowsHaltOrAreCounted(t *testing.T) {
	s := parallelScene(t)
	config := ReadConfig{Format: connector.JSON, Schema: storetest.Schema(t, `v string = "none"`), FieldPaths: map[string]string{"v": "/a/b"}}
	halted := s.open(config, fresh)
	s.send(`{"a":{"b":"x"}}`, ``, `{"a":`, `{}`)
	err := halted.untilError()
	require.ErrorContains(t, err, s.topic)
	require.False(t, conn.Retryable(err))
	require.Equal(t, []string{"x"}, halted.rows)
	halted.commit()
	halted.close()

	config.OnBadRow = connector.Skip
	resumed := s.open(config, halted.last.Checkpoint)
	require.Equal(t, []string{"none"}, resumed.until(1))
	require.Equal(t, 1, resumed.skipped, "the bad message was kept, and the empty one is no error")
}

func TestAPacketOverTheLimitIsNamed(t *testing.T) {
	s := parallelScene(t)
	r := s.open(ReadConfig{URI: s.broker.URI(s.topic) + "&max_incoming_packet_size_bytes=1000"}, fresh)
	s.send("small", strings.Repeat("x", 1000))
	err := r.untilError()
	require.ErrorContains(t, err, "max_incoming_packet_size_bytes")
	require.False(t, conn.Retryable(err))
	require.Equal(t, []string{"small"}, r.rows)
	r.close()

	// It now comes from the session, ahead of the answer to the subscription.
	r.from = s.source(ReadConfig{URI: s.broker.URI(s.topic) + "&max_incoming_packet_size_bytes=1000"})
	if _, err = r.from.Open(s.ctx, fresh); err == nil {
		err = r.untilError()
	}
	require.ErrorContains(t, err, "max_incoming_packet_size_bytes")
}

func TestALongOutageBecomesAnError(t *testing.T) {
	s := parallelScene(t)
	relay := testserver.StartRelay(t, s.broker.Address)
	source := s.source(ReadConfig{URI: "mqtt://" + relay.Address + "/?client_id=" + s.topic})
	source.subscriber.maxPause = time.Millisecond
	_, err := source.Open(s.ctx, fresh)
	require.NoError(t, err)
	_, err = source.Next(s.ctx) // the checkpoint of the new session
	require.NoError(t, err)
	relay.Kill()
	_, err = source.Next(s.ctx)
	require.ErrorContains(t, err, "33 failures in a row")
	require.True(t, conn.Retryable(err))
	require.Equal(t, 32, strings.Count(s.log.String(), "reconnecting"))
}

func TestABacklogLargerThanTheInbox(t *testing.T) {
	s := parallelScene(t)
	s.open(ReadConfig{}, fresh).close()
	large := strings.Repeat("x", maxInboxBytes/4)
	s.send(large, large, large, large, large)
	r := s.open(ReadConfig{}, fresh)
	s.send("live")
	for i := range 6 {
		require.NoError(t, r.next())
		require.Equal(t, i == 3, r.last.CommitDue, "the fourth makes 64 MiB that wait for a commit")
		if r.last.CommitDue {
			r.commit()
		}
	}
	require.Equal(t, "live", r.rows[5])
	require.Empty(t, s.log.String())
}

func TestTLSAndLogin(t *testing.T) {
	s := parallelScene(t)
	uri := fmt.Sprintf("mqtts://%s:%s@%s/?client_id=", s.broker.User, s.broker.Password, s.broker.TLSAddress)
	r := s.open(ReadConfig{URI: uri + s.topic, TLS: s.broker.TLS}, fresh)
	s.write(WriteConfig{URI: uri, TLS: s.broker.TLS, Format: connector.Plaintext}, storetest.FromLines(t, "private"))
	require.Equal(t, []string{"private"}, r.until(1))

	for want, config := range map[string]WriteConfig{
		"certificate":       {URI: uri, TLS: &tls.Config{}},
		"user and password": {URI: strings.Replace(uri, s.broker.Password, "s3cret", 1), TLS: s.broker.TLS},
	} {
		err := s.sink(config).Open(s.ctx, storetest.Schema(t, "n int"))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "s3cret")
		require.False(t, conn.Retryable(err))
	}
}
