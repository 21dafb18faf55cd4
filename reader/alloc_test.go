package reader_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/producer"
	"github.com/pulsarwire/pulsarwire/pulsartest"
	"github.com/pulsarwire/pulsarwire/reader"
	"github.com/pulsarwire/pulsarwire/wire"
)

func TestNoAllocationPerMessage(t *testing.T) {
	const batch, batches = 1000, 50
	s := embeddedScene(t, pulsartest.Config{})
	topic := s.topic(0)
	s.publish(topic, 0, batch*(batches+1), batch)
	r, c := s.open(topic, reader.Config{}), s.subscribe(topic, reader.Subscription{Type: reader.Shared})
	for name, read := range map[string]func() error{
		"read":    func() error { _, err := r.Receive(s.ctx); return err },
		"consume": func() error { m, _ := c.Receive(s.ctx); return c.Ack(s.ctx, m) },
	} {
		// The count includes the broker's and the proxy's, which are in this process.
		perBatch := testing.AllocsPerRun(batches, func() {
			for range batch {
				if err := read(); err != nil {
					t.Fatal(err)
				}
			}
		})
		assert.Less(t, perBatch, batch/20.0, name)
	}
}

// clientAllocations counts those made so far under the client's code, which leaves out the embedded broker's.
func clientAllocations() (count int64) {
	liveHeap() // the profile lags two collections behind
	size, _ := runtime.MemProfile(nil, true)
	records := make([]runtime.MemProfileRecord, 2*size+100)
	size, _ = runtime.MemProfile(records, true)
	for _, record := range records[:size] {
		if slices.ContainsFunc(record.Stack(), func(pc uintptr) bool {
			name := runtime.FuncForPC(pc).Name()
			return strings.Contains(name, "/internal/link.") || strings.Contains(name, "/reader.")
		}) {
			count += record.AllocObjects
		}
	}
	return count
}

// It profiles the whole process, so it does not run in parallel.
func TestAnEntryTakesTwoAllocations(t *testing.T) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	build, _ := debug.ReadBuildInfo()
	poolsLeak := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	for _, codec := range []wire.Compression{wire.NoCompression, wire.LZ4, wire.ZSTD, wire.Snappy} {
		synctest.Test(t, func(t *testing.T) {
			most := 2.25 // the rest is for checkpoints, and for what is set up once
			if poolsLeak && codec != wire.NoCompression {
				most = 3
			}
			perEntry := embeddedScene(t, pulsartest.Config{}).allocationsPerEntry(codec)
			assert.True(t, perEntry >= 2 && perEntry < most, "%.2f with %s", perEntry, codec)
		})
	}
}

func (s *scene) allocationsPerEntry(codec wire.Compression) float64 {
	const batch, warmUp, entries = 20, 100, 1000
	topic, messages := s.topic(0), make([]producer.Message, batch*(warmUp+entries))
	for i := range messages {
		messages[i].Payload = fmt.Appendf(nil, "%040d", i)
	}
	s.send(topic, producer.Config{Compression: codec, MaxBatchMessages: batch, Linger: time.Hour}, messages...)
	// Without prefetch, every entry that is counted arrives while it is counted.
	r := s.open(topic, reader.Config{Prefetch: reader.NoPrefetch})
	require.Equal(s, codec, s.take(r, batch*warmUp)[0].Entry().Metadata.Compression)
	runtime.MemProfileRate = 1
	defer func() { runtime.MemProfileRate = 0 }()
	before, left := clientAllocations(), entries
	for b, err := range r.Batches(s.ctx) {
		require.NoError(s, err)
		for range b.All() {
		}
		if left--; left == 0 {
			break
		}
	}
	return float64(clientAllocations()-before) / entries
}
