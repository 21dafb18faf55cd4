package conn_test

import (
	"crypto/ed25519"
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pulsarwire/pulsarwire/admin"
	"github.com/pulsarwire/pulsarwire/conn"
)

// An Ed25519 key is a slice, where the others are pointers that fmt does not follow.
func TestAPrintedConfigShowsNoTLSKey(t *testing.T) {
	secured := &tls.Config{Certificates: []tls.Certificate{{PrivateKey: ed25519.PrivateKey("key")}}}
	for _, config := range []fmt.Formatter{conn.Config{TLS: secured, TLSCAFile: "ca.pem"}, &admin.Config{TLS: secured, TLSCAFile: "ca.pem"}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%x", "%t"} {
			printed := fmt.Sprintf(verb, config)
			assert.Contains(t, printed, "ca.pem", verb)
			assert.NotContains(t, printed, "107 101 121", verb)
			assert.NotContains(t, printed, "key", verb)
		}
	}
}
