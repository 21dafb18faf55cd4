package main

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/cmd/pulsarwire/internal/cli"
	"github.com/pulsarwire/pulsarwire/internal/test/testenv"
	"github.com/pulsarwire/pulsarwire/pulsartest"
)

func TestReadStartsAndStops(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, sh shell, newTopic func(int) string) {
		topic := newTopic(0)
		assert.Empty(t, sh.ok("read", topic))
		sh.with(numbers(0, 99)).ok("produce", topic)
		all := sh.messages(topic)
		require.Len(t, all, 100)
		last, err := time.Parse(time.RFC3339, all[99].PublishTime)
		require.NoError(t, err)
		later := last.Add(time.Millisecond)
		time.Sleep(time.Until(later))
		sh.with(numbers(100, 101)).ok("produce", topic)

		for want, flags := range map[string][]string{
			numbers(0, 101):   {"--from", "earliest"},
			"":                {"--from", "latest"},
			numbers(50, 101):  {"--from", all[50].position()},
			numbers(51, 101):  {"--after", all[50].position()},
			numbers(51, 53):   {"--after", all[50].position(), "--count", "3"},
			numbers(0, 60):    {"--through", all[60].position()},
			numbers(100, 101): {"--from", later.Format(time.RFC3339Nano)},
			numbers(0, 1):     {"--from", "1h", "-n", "2"},
		} {
			assert.Equal(t, want, sh.ok(append([]string{"read", topic}, flags...)...), flags)
		}
	})
}

func TestReadCoversAllPartitions(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, sh shell, newTopic func(int) string) {
		topic := newTopic(3)
		sh.with("a:0\nb:1\nc:2\na:3\n").ok("produce", topic, "--key-separator", ":")
		assert.ElementsMatch(t, []string{"0", "1", "2", "3"}, strings.Fields(sh.ok("read", topic)))

		// Java's hash of "a" is 97.
		ofA := sh.messages(topic, "--partition", "1")
		require.Len(t, ofA, 2)
		assert.Equal(t, []any{topic + "-partition-1", 1}, []any{ofA[0].Topic, ofA[0].Partition})
		assert.Equal(t, "3\n", sh.ok("read", topic, "--partition", "1", "--after", ofA[0].position()))
		sh.fails(cli.Failed, "partition", "read", topic, "--after", ofA[0].position())
		sh.fails(cli.Failed, "partition-3", "read", topic, "--partition", "3")
	})
}

func TestReadFollowsUntilASignal(t *testing.T) {
	onBothBrokers(t, func(t *testing.T, sh shell, newTopic func(int) string) {
		topic := newTopic(0)
		sh.with("old\n").ok("produce", topic)
		following := sh.start("read", topic, "--follow")
		assert.Equal(t, "old", following.line())
		sh.with("new\n").ok("produce", topic)
		assert.Equal(t, "new", following.line())
		assert.Equal(t, result{status: cli.Done}, following.stop(os.Interrupt))
	})
}

func TestReadEndsQuietlyAtAClosedPipe(t *testing.T) {
	sh, _ := embeddedShell(t, pulsartest.Config{})
	sh.with("0\n"+strings.Repeat("x", 2<<20)).ok("produce", "t", "--whole") // more than a pipe holds
	reading := sh.start("read", "t", "--follow", "--delimiter", "|")
	assert.Equal(t, "0", reading.line())
	require.NoError(t, reading.pipe.Close())
	r := reading.wait()
	assert.Equal(t, cli.Done, r.status)
	assert.Empty(t, r.stderr)
}

func TestReadReportsAFailedWrite(t *testing.T) {
	sh, _ := embeddedShell(t, pulsartest.Config{})
	sh.with("x\n").ok("produce", "t")
	r := sh.stream(nil, &fullDisk{}, "read", "t")
	assert.Equal(t, result{status: cli.Failed, stderr: "pulsarwire: standard output: no space left on device\n"}, r)
}

func TestReadCompacted(t *testing.T) {
	broker := testenv.Real(t)
	sh, topic := shellOn(t, broker), broker.CreateTopic(t, 0)
	sh.with("a:1\nb:1\nc:1\na:2\nb:\n").ok("produce", topic, "--key-separator", ":", "--empty-as-null")
	broker.Compact(t, topic)
	assert.Equal(t, "c:1\na:2\n", sh.ok("read", topic, "--compacted", "--key-separator", ":"))
	assert.Len(t, sh.messages(topic), 5)
	assert.EventuallyWithT(t, func(c *assert.CollectT) { // the broker drops a reader's subscription after it has answered the close
		assert.Equal(c, []string{"__compaction"}, broker.Subscriptions(t, topic))
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, "1\n2\n", sh.ok("consume", topic, "-s", "s", "--compacted", "--count", "2"))
}

func TestReadPassesABadEntryOnlyWhenTold(t *testing.T) {
	sh, broker := embeddedShell(t, pulsartest.Config{})
	sh.with("before\n").ok("produce", "t")
	position, err := broker.Store("t", []byte("\x0e\x01 damaged"))
	require.NoError(t, err)
	sh.with("after\n").ok("produce", "t")

	r := sh.fails(cli.Failed, position.String(), "read", "t")
	assert.Equal(t, "before\n", r.stdout)
	assert.Contains(t, r.stderr, "--skip-bad-entries")
	assert.Equal(t, "before\nafter\n", sh.fails(cli.Done, position.String(), "read", "t", "--skip-bad-entries").stdout)
}

func TestReadPassesAGapOnlyWhenTold(t *testing.T) {
	sh, broker := embeddedShell(t, pulsartest.Config{EntryIndex: true})
	sh.with("read\nlost\n").ok("produce", "t", "--no-batching")
	first := sh.messages("t")[0].position()
	require.NoError(t, broker.Trim("t"))
	sh.with("kept\n").ok("produce", "t")

	assert.Empty(t, sh.fails(cli.Failed, "--allow-gaps", "read", "t", "--after", first).stdout)
	assert.Equal(t, "kept\n", sh.fails(cli.Done, "WARN", "read", "t", "--after", first, "--allow-gaps").stdout)
}

func keyPair(t *testing.T) (publicFile, privateFile string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	require.NoError(t, err)
	return tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))),
		tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
}

func TestEncryptedMessagesNeedTheirKey(t *testing.T) {
	public, private := keyPair(t)
	sh, _ := embeddedShell(t, pulsartest.Config{})
	sh.with("secret\n").ok("produce", "t", "--encrypt-key", public)
	assert.Empty(t, sh.fails(cli.Failed, "--decrypt-key", "read", "t").stdout)
	assert.Equal(t, "secret\n", sh.ok("read", "t", "--decrypt-key", private))
	assert.Equal(t, "secret\n", sh.ok("consume", "t", "-s", "s", "-n", "1", "--decrypt-key", private))
}
