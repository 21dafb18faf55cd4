package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/cmd/pulsarwire-pipe/internal/jobfile"
	"github.com/pulsarwire/pulsarwire/connector/stores/mqtt"
)

func brokerKeys(uri, name *string, qos **int, inFlight *int, secure **tls.Config) []jobfile.Key {
	return slices.Concat([]jobfile.Key{
		{Name: "uri", Field: "URI", Required: true, Set: jobfile.Address(uri)},
		{Name: "name", Set: jobfile.Text(name)},
		{Name: "qos", Field: "QoS", Set: jobfile.Number(0, 2, func(n int64) { *qos = new(int(n)) })},
		{Name: "max_in_flight", Set: jobfile.Count(inFlight)},
	}, tlsKeys(secure))
}

// asAnotherClient lengthens the client id, since a broker drops whoever has the same one.
func asAnotherClient(uri string) string {
	u, _ := url.Parse(uri) // the constructor has checked it
	query := u.Query()
	query.Set("client_id", query.Get("client_id")+"check"+rand.Text()[:6])
	u.RawQuery = query.Encode()
	return u.String()
}

type mqttSource struct {
	config     mqtt.ReadConfig
	autocommit autocommit
}

func (m *mqttSource) keys() []jobfile.Key {
	c := &m.config
	return slices.Concat(brokerKeys(&c.URI, &c.Name, &c.QoS, &c.MaxInFlight, &c.TLS), []jobfile.Key{
		{Name: "topic", Required: true, Set: jobfile.Text(&c.Topic)},
		{Name: "topic_column", Set: jobfile.Text(&c.TopicColumn)},
		{Name: "clean_session", Set: jobfile.Bool(&c.CleanSession)},
		{Name: "skip_lost_session", Set: jobfile.Bool(&c.SkipLostSession)},
		{Name: "skip_dropped", Set: jobfile.Bool(&c.SkipDropped)},
		{Name: "format", Set: jobfile.Choice(&c.Format, connector.Raw, connector.Plaintext, connector.JSON)},
		{Name: "schema", Set: columns(&c.Schema)},
		{Name: "json_field_paths", Field: "FieldPaths", Set: jobfile.Pairs(&c.FieldPaths)},
		{Name: "on_decode_error", Field: "OnBadRow", Set: jobfile.Choice(&c.OnBadRow, connector.Halt, connector.Skip)},
		{Name: "max_backlog_size", Field: "MaxBacklog", Set: jobfile.Count(&c.MaxBacklog)},
		{Name: "batch_size", Field: "BatchRows", Set: jobfile.Count(&c.BatchRows)},
		m.autocommit.key(),
	})
}

func (m *mqttSource) prepare(j *Job, s *jobfile.Section) error {
	if j.Batch {
		return j.top.Mistake("mode", "an mqtt source has no end, so it must be streaming")
	}
	m.config.Name, m.config.Logger = cmp.Or(m.config.Name, j.Name), j.logger
	return m.autocommit.prepare(j, s)
}

func (m *mqttSource) build() (connector.Source, error) { return mqtt.NewSource(m.config) }

// check keeps no session, and stays out of a shared subscription, whose messages it would take.
func (m *mqttSource) check(ctx context.Context, _ connector.Checkpoint, _ func(string)) (connector.Schema, error) {
	harmless := *m
	c := &harmless.config
	c.URI, c.CleanSession = asAnotherClient(c.URI), true
	if parts := strings.SplitN(c.Topic, "/", 3); len(parts) == 3 && parts[0] == "$share" {
		c.Topic = parts[2]
	}
	c.Topic = strings.TrimPrefix(c.Topic, "$queue/")
	return readSchema(ctx, &harmless, connector.Checkpoint{})
}

type mqttSink struct{ config mqtt.WriteConfig }

func (m *mqttSink) keys() []jobfile.Key {
	c := &m.config
	return slices.Concat(brokerKeys(&c.URI, &c.Name, &c.QoS, &c.MaxInFlight, &c.TLS), []jobfile.Key{
		{Name: "topic", Set: jobfile.Text(&c.Topic)},
		{Name: "topic_column", Set: jobfile.Text(&c.TopicColumn)},
		{Name: "retain", Set: jobfile.Bool(&c.Retain)},
		{Name: "format", Set: jobfile.Choice(&c.Format, connector.JSON, connector.DSV, connector.Plaintext, connector.Raw)},
	}, encodingKeys(&c.Plain, &c.Delimiter, &c.Value, &c.SortBy))
}

func (m *mqttSink) prepare(j *Job, _ *jobfile.Section) error {
	m.config.Name, m.config.Logger = cmp.Or(m.config.Name, j.Name), j.logger
	return nil
}

func (m *mqttSink) build() (connector.Sink, error) { return mqtt.NewSink(m.config) }

func (m *mqttSink) check(ctx context.Context, schema connector.Schema, _ func(string)) error {
	config := m.config
	config.URI = asAnotherClient(config.URI)
	if len(schema.Fields) == 0 { // only the login can be tried
		schema, _ = connector.ParseSchema("data string") // it is valid
		config = mqtt.WriteConfig{URI: config.URI, TLS: config.TLS, Topic: "unused"}
	}
	trial, err := mqtt.NewSink(config)
	if err != nil {
		return err
	}
	defer trial.Close(ctx)
	return trial.Open(ctx, schema)
}
