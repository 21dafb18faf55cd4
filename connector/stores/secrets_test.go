package stores_test

import (
	"crypto/ed25519"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/option"

	"github.com/pulsarwire/pulsarwire/connector/stores"
	"github.com/pulsarwire/pulsarwire/connector/stores/bigquery"
	"github.com/pulsarwire/pulsarwire/connector/stores/databricks"
	"github.com/pulsarwire/pulsarwire/connector/stores/delta"
	"github.com/pulsarwire/pulsarwire/connector/stores/files"
	"github.com/pulsarwire/pulsarwire/connector/stores/kafka"
	"github.com/pulsarwire/pulsarwire/connector/stores/mqtt"
	"github.com/pulsarwire/pulsarwire/connector/stores/postgres"
	"github.com/pulsarwire/pulsarwire/connector/stores/snowflake"
)

func TestAConfigShowsNoSecret(t *testing.T) {
	const secret, shown = "hush", "orders"
	const login = "me:" + secret + "@127.0.0.1"
	identity := &tls.Config{Certificates: []tls.Certificate{{PrivateKey: ed25519.PrivateKey(secret)}}}
	s3 := stores.S3Config{AccessKeyID: shown, SecretAccessKey: secret, SessionToken: secret}
	sasl := kafka.SASL{Mechanism: "PLAIN", User: shown, Password: secret}
	cluster := kafka.Cluster{Brokers: []string{shown + ":9092", login}, TLS: identity, SASL: sasl}
	for _, config := range []any{
		s3,
		stores.S3Credentials{AccessKeyID: shown, SecretAccessKey: secret, SessionToken: secret},
		files.WriteConfig{S3: s3},
		delta.ReadConfig{S3: s3},
		databricks.ReadConfig{Table: shown, Token: secret, ClientSecret: secret},
		postgres.ReadConfig{Table: shown, DSN: "postgres://" + login, TLS: identity},
		postgres.WriteConfig{Table: shown, DSN: "password=" + secret, TLS: identity},
		snowflake.ReadConfig{Table: shown, DSN: login + "/db?token=" + secret},
		bigquery.ReadConfig{Table: shown, DSN: "p?credentials_file={" + secret, ClientOptions: []option.ClientOption{option.WithAPIKey(secret)}},
		sasl,
		cluster,
		kafka.ReadConfig{Topics: []string{shown}, Cluster: cluster, SchemaRegistry: "https://" + login},
		kafka.WriteConfig{Topic: shown, Cluster: cluster},
		mqtt.ReadConfig{Topic: shown, URI: "mqtts://" + login, TLS: identity},
		mqtt.WriteConfig{Topic: shown, URI: "mqtts://" + login, TLS: identity},
		mqtt.WriteConfig{TopicColumn: shown, URI: "mqtt://" + login},
	} {
		t.Run(fmt.Sprintf("%T", config), func(t *testing.T) {
			pointer := reflect.New(reflect.TypeOf(config))
			pointer.Elem().Set(reflect.ValueOf(config))
			for _, held := range []any{config, pointer.Interface(), struct{ Store any }{config}} {
				for way, printed := range printings(t, held) {
					assert.Contains(t, printed, shown, way)
					assert.NotContains(t, printed, secret, way)
					assert.NotContains(t, printed, fmt.Sprintf("%d", []byte(secret)), way)
				}
			}
		})
	}
}

// printings has, by the way of printing it, what a value shows.
func printings(t *testing.T, value any) map[string]string {
	var text, structured strings.Builder
	slog.New(slog.NewTextHandler(&text, nil)).Info("", "config", value)
	slog.New(slog.NewJSONHandler(&structured, nil)).Info("", "config", value)
	marshalled, err := json.Marshal(value)
	require.NoError(t, err)
	printed := map[string]string{"slog as text": text.String(), "slog as JSON": structured.String(), "JSON": string(marshalled)}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		printed[verb] = fmt.Sprintf(verb, value)
	}
	return printed
}
