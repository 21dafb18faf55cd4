package mqtt

import (
	"bufio"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/conn"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/testserver"
)

// overflowing has Mosquitto's default limits, and only counts sooner.
func overflowing(t *testing.T) *scene {
	t.Parallel()
	return newScene(t, testserver.StartMosquitto(t, "sys_interval 1"))
}

func (r *reading) commitUntilError() (err error) {
	for err = r.next(); err == nil; err = r.next() {
		r.commit()
	}
	return err
}

func TestAnOverflowWhileStoppedIsAnErrorUntilItIsAccepted(t *testing.T) {
	s := overflowing(t)
	r := s.open(ReadConfig{}, fresh)
	r.close()
	s.sendTo(s.topic, 1, numbers(0, 1100)...)
	for range 2 {
		saved := r.last
		r = s.open(ReadConfig{}, saved.Checkpoint)
		r.last = saved
		err := r.commitUntilError()
		require.ErrorIs(t, err, ErrDropped)
		require.False(t, conn.Retryable(err))
		r.close()
	}
	r = s.open(ReadConfig{SkipDropped: true}, r.last.Checkpoint)
	for r.from.drops.count < 100 {
		require.NoError(t, r.next())
		r.commit()
	}
	require.Contains(t, s.log.String(), ErrDropped.Error())
	r.close()
	r = s.open(ReadConfig{}, r.last.Checkpoint)
	for !slices.Contains(r.rows, "later") {
		s.send("later")
		require.NoError(t, r.next())
		r.commit()
	}
}

func TestAnOverflowBehindASlowSinkIsAnError(t *testing.T) {
	s := overflowing(t)
	r := s.open(ReadConfig{}, fresh)
	s.sendTo(s.topic, 1, numbers(0, 1100)...)
	require.ErrorIs(t, r.commitUntilError(), ErrDropped)
}

func TestAnotherSessionsOverflowDoesNotStopASourceThatKeepsUp(t *testing.T) {
	s := overflowing(t)
	r := s.open(ReadConfig{}, fresh)
	abandoned := s.peer("abandoned", false)
	s.wait(abandoned.Subscribe("other", 1, nil))
	abandoned.Disconnect(disconnectMillis)
	s.sendTo("other", 1, numbers(0, 1100)...)
	for r.from.drops.count == 0 {
		require.NoError(t, r.next())
		require.True(t, r.last.CommitDue, "the checkpoint follows the count")
	}
	s.send("kept")
	require.Equal(t, []string{"kept"}, r.until(1))
}

func TestWhichDropsAreSuspect(t *testing.T) {
	start := time.Now()
	suspect := func(w *dropWatch, count string, retained bool) uint64 {
		n, _ := w.noteCount([]byte(count), retained)
		return n
	}
	w := &dropWatch{window: 20}
	w.holding(20, start)
	assert.Zero(t, suspect(w, "7", true), "these came before the job")
	assert.EqualValues(t, 2, suspect(w, "9", false))
	assert.EqualValues(t, 3, suspect(w, "3", true), "after the broker's restart")
	assert.Zero(t, suspect(w, "many", false))
	w.noteMessage(start.Add(dropCountLag))
	w.holding(19, start.Add(dropCountLag))
	assert.Zero(t, suspect(w, "50", false), "it has kept up since")

	w = &dropWatch{window: 20, hasCount: true}
	for range 20 {
		w.holding(1, start)
		w.noteMessage(start)
	}
	assert.EqualValues(t, 5, suspect(w, "5", true), "each message of the window was committed at once")

	w = &dropWatch{window: 20}
	w.resume(&state{Format: 2, Dropped: 4, Behind: true}, start)
	assert.EqualValues(t, 1, suspect(w, "5", true), "the last run ended before the count came")
}

// Some brokers hang up on a subscription that they do not allow.
func TestABrokerThatHangsUpOnTheCountIsStillRead(t *testing.T) {
	s := parallelScene(t)
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			serveWithoutCount(socket)
		}
	}()
	r := s.open(ReadConfig{URI: "mqtt://" + listener.Addr().String() + "/?client_id=c"}, fresh)
	require.Equal(t, []string{"hello"}, r.until(1))
	r.close()
}

func serveWithoutCount(socket net.Conn) {
	defer socket.Close()
	for in := bufio.NewReader(socket); ; {
		packet, err := packets.ReadPacket(in)
		if err != nil {
			return
		}
		switch p := packet.(type) {
		case *packets.ConnectPacket:
			_ = (&packets.ConnackPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Connack}}).Write(socket)
		case *packets.SubscribePacket:
			if p.Topics[0] == dropCountTopic {
				return
			}
			_ = (&packets.SubackPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Suback}, MessageID: p.MessageID, ReturnCodes: p.Qoss}).Write(socket)
			_ = (&packets.PublishPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Publish}, TopicName: p.Topics[0], Payload: []byte("hello")}).Write(socket)
		default:
			return
		}
	}
}
