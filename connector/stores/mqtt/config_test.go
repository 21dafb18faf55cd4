package mqtt

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/storetest"
)

const unreached = "mqtt://127.0.0.1:1/?client_id=x"

func TestURIs(t *testing.T) {
	e, err := parseURI(" MQTT://me:p%40ss%2F@[::1]?client_id=a%20b&keep_alive_secs=5&max_incoming_packet_size_bytes=9\r\n", nil)
	require.NoError(t, err)
	require.Equal(t, endpoint{"[::1]:1883", nil, "me", "p@ss/", "a b", 5 * time.Second, 9, maxPacket}, e)
	e, err = parseURI("mqtts://host/?client_id=", nil)
	require.NoError(t, err)
	require.Equal(t, endpoint{"host:8883", &tls.Config{}, "", "", "", time.Minute, maxPacket, maxPacket}, e)

	for uri, want := range map[string]string{
		"":                                                      "must have the form",
		"host:1883":                                             "must have the form",
		"mqtt://me:s3cret%@host/?client_id=x":                   "must have the form",
		"mqtt://me:12/s3cret@host/?client_id=x":                 "must have the form",
		"mqtt://me:12#s3cret@host/?client_id=x":                 "must have the form",
		"mqtt://me:12?s3cret@host/?client_id=x":                 "percent-encoded",
		"mqtt://me:12?s3cret=a&b@host/?client_id=x":             "percent-encoded",
		"mqtt://:s3cret@host/?client_id=x":                      "no user",
		"ws://host/?client_id=x":                                "mqtt or mqtts",
		"mqtt://host:70000/?client_id=x":                        "port",
		"mqtt://me:s3cret@host/":                                "needs a client_id",
		"mqtt://host/?client_id=x&client_id=y":                  "twice",
		"mqtt://host/?client_id=%00":                            "control characters",
		"mqtt://host/?client_id=x&keepalive=1":                  `unknown option "keepalive"`,
		unreached + "&keep_alive_secs=0":                        "keep_alive_secs must",
		unreached + "&max_outgoing_packet_size_bytes=268435456": "from 1 to 268435455",
	} {
		_, err := parseURI(uri, nil)
		require.ErrorContains(t, err, want, uri)
		require.NotContains(t, err.Error(), "s3cret")
	}
}

func TestReadRejections(t *testing.T) {
	columns := storetest.Schema(t, "n int")
	for want, config := range map[string]ReadConfig{
		"Topic is empty":          {},
		"+ must be a whole level": {Topic: "a+"},
		"# the whole last":        {Topic: "#/a"},
		"QoS is 3":                {Topic: "t", QoS: new(3)},
		"client_id is empty":      {Topic: "t", URI: "mqtt://127.0.0.1:1/?client_id="},
		"must be mqtts":           {Topic: "t", TLS: &tls.Config{}},
		"raw, plaintext or json":  {Topic: "t", Format: connector.Avro, Schema: columns},
		"needs a Schema":          {Topic: "t", Format: connector.JSON},
		"Schema has no effect":    {Topic: "t", Schema: columns},
		"FieldPaths need":         {Topic: "t", FieldPaths: map[string]string{"data": "/a"}},
		`"other"`:                 {Topic: "t", Format: connector.JSON, Schema: columns, FieldPaths: map[string]string{"other": "/a"}},
		"FieldPaths: ":            {Topic: "t", Format: connector.JSON, Schema: columns, FieldPaths: map[string]string{"n": "a"}},
		"_metadata":               {Topic: "t", Format: connector.JSON, Schema: storetest.Schema(t, "_metadata json")},
		"OnBadRow":                {Topic: "t", OnBadRow: connector.DeadLetter},
		"MaxInFlight":             {Topic: "t", MaxInFlight: -1},
		"MaxBacklog":              {Topic: "t", MaxBacklog: -1},
		"BatchRows":               {Topic: "t", BatchRows: -1},
	} {
		if config.URI == "" {
			config.URI = unreached
		}
		_, err := NewSource(config)
		require.ErrorContains(t, err, want)
	}
}

func TestWriteRejections(t *testing.T) {
	schema := storetest.Schema(t, "time int, note string?, text string")
	for want, config := range map[string]WriteConfig{
		"Topic is empty":              {},
		`"a/+", and the wildcards`:    {Topic: "a/+"},
		`"a/#", and the wildcards`:    {Topic: "a/#"},
		"cannot both":                 {Topic: "t", TopicColumn: "text"},
		"QoS is -1":                   {Topic: "t", QoS: new(-1)},
		"MaxInFlight":                 {Topic: "t", MaxInFlight: 65536},
		"json, dsv, plaintext or raw": {Topic: "t", Format: connector.Avro},
		"Value needs the Format":      {Topic: "t", Value: "text"},
		"Delimiter needs":             {Topic: "t", Delimiter: ";"},
		"one character":               {Topic: "t", Format: connector.DSV, Delimiter: ";;"},
		`"time" clashes`:              {Topic: "t"},
		"needs Value to choose":       {Topic: "t", Format: connector.Raw},
		"Value needs a column that":   {Topic: "t", Format: connector.Raw, Value: "note"},
		"Value needs a column of":     {Topic: "t", Format: connector.Raw, Value: "time"},
		"SortBy names":                {Topic: "t", Plain: true, SortBy: []string{"other"}},
		"TopicColumn names":           {TopicColumn: "other", Plain: true},
		"a column of strings, and":    {TopicColumn: "time", Plain: true},
		"TopicColumn needs a column that is not optional": {TopicColumn: "note", Plain: true},
	} {
		config.URI = unreached
		sink, err := NewSink(config)
		if err == nil {
			err = sink.Open(context.Background(), schema)
		}
		require.ErrorContains(t, err, want)
	}
}

func TestCheckpointFormat(t *testing.T) {
	source, err := NewSource(ReadConfig{URI: unreached, Topic: "sensors/#", Name: "plant"})
	require.NoError(t, err)
	read := func(text string) (int64, error) {
		var checkpoint connector.Checkpoint
		require.NoError(t, json.Unmarshal([]byte(text), &checkpoint))
		saved, err := source.readCheckpoint(checkpoint)
		return saved.count(), err
	}
	golden, err := os.ReadFile("testdata/checkpoint-v1.json")
	require.NoError(t, err)
	count, err := read(string(golden))
	require.NoError(t, err)
	require.EqualValues(t, 42, count)

	golden, err = os.ReadFile("testdata/checkpoint-v2.json")
	require.NoError(t, err)
	source.delivered, err = read(string(golden))
	require.NoError(t, err)
	source.drops = dropWatch{count: 7, behind: true}
	written, err := json.Marshal(source.checkpoint())
	require.NoError(t, err)
	require.JSONEq(t, string(golden), string(written))

	for state, want := range map[string]string{
		`{"format":3,"later":true}`:                         "format 3",
		`{"topic":"sensors/#","messages":1,"later":true}`:   "later",
		`{"name":"plant","topic":"sensors/#"}`:              "no count",
		`{"name":"plant","topic":"other","messages":1}`:     `topic "other"`,
		`{"name":"other","topic":"sensors/#","messages":1}`: `Name "other"`,
	} {
		_, err := read(`{"mqtt":` + state + `}`)
		require.ErrorIs(t, err, connector.ErrCheckpoint)
		require.ErrorContains(t, err, want)
	}
}
