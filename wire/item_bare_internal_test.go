package wire

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSkipBareTakesOnlyWhatTheGeneralCheckDoes(t *testing.T) {
	for _, size := range []int{0, 1, 127, 128, 300, maxBarePayload} {
		for _, id := range []uint64{0, 127, 128, 1 << 21, maxBareID} {
			// Neither the payload nor what follows it can pass for another item.
			item := AppendItem(nil, &Attributes{SequenceID: id}, bytes.Repeat([]byte{0xff}, size))
			body := append(bytes.Clone(item), bytes.Repeat([]byte{0xff}, 200)...)
			rest, count := skipBare(body)
			require.Equal(t, []int{1, 200}, []int{int(count), len(rest)}, "size %d, id %d", size, id)
			_, count = skipBare(item[:len(item)-1])
			require.Zero(t, count, "size %d, id %d, cut short", size, id)
			for at := range bareHeadRoom {
				for range 256 { // back to where it was
					body[at]++
					requireSkipsAsChecked(t, body)
				}
			}
		}
	}
}

func requireSkipsAsChecked(t *testing.T, body []byte) {
	t.Helper()
	skipped, count := skipBare(body)
	rest := body
	for range count {
		metadata, after, ok := cutSized(rest)
		shape := checkItem(metadata)
		if !ok || shape.payloadSize < 0 || shape.payloadSize > len(after) || !shape.plain || shape.compacted {
			t.Fatalf("% x is taken for bare", rest[:bareHeadRoom])
		}
		rest = after[shape.payloadSize:]
	}
	if len(rest) != len(skipped) {
		t.Fatalf("% x leaves %d bytes, not %d", body[:bareHeadRoom], len(skipped), len(rest))
	}
}
