package kafka

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pulsarwire/pulsarwire/conn"
	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/storetest"
)

const userSchema = `{"type":"record","name":"User","fields":[{"name":"n","type":"long"},{"name":"name","type":"string"}]}`

// ann is {n: 21, name: "Ann"} in Avro.
const ann = "\x2a\x06Ann"

type user struct {
	N    int64  `json:"n"`
	Name string `json:"name"`
}

// values leaves the metadata out of each row.
func (r *reading) values() (values []string) {
	for _, row := range r.rows {
		value, _, _ := strings.Cut(row, fmt.Sprintf(" %q", r.topic))
		values = append(values, value)
	}
	return values
}

func TestFormatsAndMetadata(t *testing.T) {
	t.Parallel()
	fromStruct, err := connector.SchemaOf[user]()
	require.NoError(t, err)
	const annJSON, userColumns = `{"name":"Ann","n":21}`, "n int64 name string"
	for name, c := range map[string]struct {
		config                 ReadConfig
		payload, columns, want string
	}{
		"raw":                {ReadConfig{WithMetadata: true}, "hi", "value binary", `"hi"`},
		"avro from text":     {ReadConfig{Format: connector.Avro, AvroSchema: "\ufeff" + userSchema + "\r\n"}, ann, userColumns, `21 "Ann"`},
		"avro from a struct": {ReadConfig{Format: connector.Avro, Schema: fromStruct}, ann, userColumns, `21 "Ann"`},
		"avro, some columns": {ReadConfig{Format: connector.Avro, AvroSchema: userSchema, Schema: storetest.Schema(t, "name string")}, ann, "name string", `"Ann"`},
		"json from text":     {ReadConfig{Format: connector.JSON, AvroSchema: userSchema}, annJSON, userColumns, `21 "Ann"`},
		"json from a struct": {ReadConfig{Format: connector.JSON, Schema: fromStruct}, annJSON, userColumns, `21 "Ann"`},
		"json by a path": {
			ReadConfig{Format: connector.JSON, Schema: storetest.Schema(t, "n int"), FieldPaths: map[string]string{"n": "/a/0"}}, `{"a":[21]}`, "n int64", "21",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 2)
			at := time.Now().Truncate(time.Millisecond)
			for _, key := range [][]byte{[]byte("k"), {}, nil} {
				s.produce(&kgo.Record{Partition: 1, Key: key, Value: []byte(c.payload), Timestamp: at})
			}
			r := s.readAll(c.config, fresh)
			require.Equal(t, "["+c.columns+" _topic string _partition int32 _offset int64 _timestamp timestamp[ms,UTC] _key binary?]", fmt.Sprint(r.schema.Fields))
			for offset, key := range []string{`"k"`, `""`, "null"} {
				require.Equal(t, fmt.Sprintf("%s %q 1 %d %s %s", c.want, s.topic, offset, at.UTC(), key), r.rows[offset])
			}
		})
	}
}

func TestHeadersKeepTheirOrderRepeatsAndNulls(t *testing.T) {
	s := parallelScene(t, 1)
	s.produce(&kgo.Record{Value: []byte("a"), Headers: []kgo.RecordHeader{{Key: "k", Value: []byte{0xff}}, {Key: "k", Value: []byte{}}, {Key: "none"}}})
	s.send(0, "b")
	r := s.readAll(ReadConfig{WithHeaders: true}, fresh)
	require.Equal(t, "_headers", r.schema.Fields[1].Name)
	require.Equal(t, []string{`"a" [["k" "\xff"] ["k" ""] ["none" null]]`, `"b" []`}, r.rows)
}

func TestBadRowsHaltOrAreCounted(t *testing.T) {
	s := parallelScene(t, 1)
	s.send(0, `{"n":1}`, `{"n":"two"}`, `{"n":3}`, ``)
	config := ReadConfig{Format: connector.JSON, Schema: storetest.Schema(t, "n int")}

	halted := s.open(config, fresh)
	err := halted.untilError()
	require.ErrorContains(t, err, "offset 1 in partition 0 of "+s.topic)
	require.False(t, conn.Retryable(err))
	require.Equal(t, err, halted.next(), "it stays halted")
	require.Equal(t, []string{"1"}, halted.values())
	require.Equal(t, s.at(1).String(), halted.checkpoint.String())

	config.OnBadRow = connector.Skip
	resumed := s.readAll(config, halted.checkpoint)
	require.Equal(t, []string{"3"}, resumed.values())
	require.Equal(t, 2, resumed.skipped)
	require.Equal(t, s.at(4).String(), resumed.checkpoint.String())
	require.Contains(t, s.log.String(), "offset 1 in partition 0")
}

func TestTombstones(t *testing.T) {
	s := parallelScene(t, 1)
	s.produce(&kgo.Record{Value: []byte(ann)}, &kgo.Record{Key: []byte("gone")})
	avro := ReadConfig{Format: connector.Avro, Schema: storetest.Schema(t, "n int, name string")}
	for _, config := range []ReadConfig{{}, avro} {
		require.ErrorContains(t, s.open(config, fresh).untilError(), "tombstone")
		config.OnBadRow = connector.Skip
		require.Equal(t, 1, s.readAll(config, fresh).skipped)
		config.OnTombstone = TombstoneIgnore
		ignored := s.readAll(config, fresh)
		require.Len(t, ignored.rows, 1)
		require.Zero(t, ignored.skipped)
		require.Equal(t, s.at(2).String(), ignored.checkpoint.String())
	}
	require.Equal(t, []string{quoted(ann)[0], "null"}, s.readAll(ReadConfig{OnTombstone: TombstoneNullRow}, fresh).rows)
	avro.OnTombstone = TombstoneNullRow
	r := s.readAll(avro, fresh)
	require.Equal(t, []string{`21 "Ann"`, "null null"}, r.values())
	require.True(t, strings.HasSuffix(r.rows[1], `"gone"`))
	require.False(t, avro.Schema.Fields[0].Nullable, "the caller's schema is left alone")
}

func framed(id uint32, datum string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + datum
}

func TestConfluentFraming(t *testing.T) {
	s := parallelScene(t, 1)
	const reordered = `{"type":"record","name":"User","fields":[{"name":"name","type":"string"},{"name":"vip","type":"boolean"},{"name":"n","type":"int"}]}`
	var asked atomic.Int32
	var isDown atomic.Bool
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		answer, known := map[string]map[string]string{
			"/sr/schemas/ids/7":   {"schema": userSchema},
			"/sr/schemas/ids/300": {"schema": reordered, "schemaType": "AVRO"},
			"/sr/schemas/ids/8":   {"schema": "message A {}", "schemaType": "PROTOBUF"},
		}[r.URL.Path]
		switch _, password, _ := r.BasicAuth(); {
		case password != "s3cret":
			w.WriteHeader(http.StatusUnauthorized)
		case isDown.Load() && strings.HasSuffix(r.URL.Path, "300"):
			w.WriteHeader(http.StatusServiceUnavailable)
		case !strings.HasPrefix(r.URL.Path, "/sr/"):
			http.Error(w, `{"error_code":404}`, http.StatusNotFound)
		case !known:
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		default:
			_ = json.NewEncoder(w).Encode(answer)
		}
	}))
	defer registry.Close()
	s.send(0, framed(7, ann), framed(300, "\x04Bo\x01\x02"), framed(9, ann), framed(8, ""), ann, framed(7, ann))

	config := ReadConfig{Format: connector.Avro, AvroSchema: userSchema, Static: true}
	require.ErrorContains(t, s.open(config, fresh).untilError(), "Confluent's framing, with the schema id 7")
	require.ErrorContains(t, s.open(ReadConfig{Format: connector.JSON, AvroSchema: userSchema}, fresh).untilError(), "Confluent's framing")

	host := registry.Listener.Addr().String()
	config.SchemaRegistry, config.OnBadRow = "http://me:s3cret@"+host+"/sr/", connector.Skip
	require.ErrorIs(t, s.open(config, fresh).untilError(), connector.ErrNewColumn)
	config.Schema = storetest.Schema(t, "n int, name string")
	isDown.Store(true)
	r := s.open(config, fresh)
	err := r.untilError()
	require.True(t, conn.Retryable(err), "an outage skips nothing: %v", err)
	require.Equal(t, s.at(1).String(), r.checkpoint.String())
	isDown.Store(false)
	asked.Store(0)
	require.Equal(t, io.EOF, r.untilError())
	require.Equal(t, []string{`21 "Ann"`, `1 "Bo"`, `21 "Ann"`}, r.values())
	require.Equal(t, 3, r.skipped)
	require.EqualValues(t, 3, asked.Load(), "each id is asked for once")

	plans := r.from.reader.registry
	unknown := plans.plans[9]
	unknown.expires = unknown.expires.Add(-unknownFor)
	plans.plans[9] = unknown
	require.NoError(t, plans.prepare(s.ctx, []byte(framed(9, ann))))
	require.EqualValues(t, 4, asked.Load(), "but an unknown one again after a while")
	require.True(t, plans.plans[9].isCurrent())

	for want, address := range map[string]string{"401": "http://me:s3cret2@" + host + "/sr", "404": "http://me:s3cret@" + host} {
		config.SchemaRegistry = address
		err := s.open(config, fresh).untilError()
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "s3cret")
		require.False(t, conn.Retryable(err))
	}
}
