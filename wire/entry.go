package wire

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
)

const (
	checksumMagic       = 0x0e01
	brokerMetadataMagic = 0x0e02
)

// Entry is the unit that a broker stores: one message, a batch, or a chunk.
// [Decoder.Decode] fills one in a single call. The steps are also public, so that
// a caller can decrypt or join chunks between them: Parse, [Decoder.Decompress], Split.
type Entry struct {
	Position Position
	Broker   BrokerMetadata
	Metadata Metadata
	// Body is as transmitted, so it may be compressed and encrypted. [Decoder.Detach] drops it.
	Body []byte

	rawMetadata []byte
	messages    []byte  // the plain body, once Split has validated it
	survivors   []int32 // the batch indexes, where compaction removed items outright
	count       int32
	irregular   bool // some item is not plain
	released    bool
}

// Checksum continues the CRC32C that Pulsar uses over data. It starts from 0.
func Checksum(crc uint32, data []byte) uint32 {
	return crc32.Update(crc, crc32.MakeTable(crc32.Castagnoli), data)
}

// AppendEntryHead appends all of an entry that goes before its body: the
// checksum, which covers the body too, and the metadata.
func AppendEntryHead(dst []byte, metadata *Metadata, body []byte) []byte {
	dst = append(binary.BigEndian.AppendUint16(dst, checksumMagic), 0, 0, 0, 0)
	summed := len(dst)
	dst, start := openSized(dst)
	dst = metadata.Append(dst)
	closeSized(dst, start)
	binary.BigEndian.PutUint32(dst[summed-4:], Checksum(Checksum(0, dst[summed:]), body))
	return dst
}

// Parse sets e to view the bytes that follow a SEND or a MESSAGE command, and
// verifies their checksum if they have one. Its error is an [*EntryError]; after
// [ErrChecksum], e holds as much as could be read.
func (e *Entry) Parse(position Position, data []byte) error {
	*e = Entry{Position: position.WholeEntry()}
	if rest, found := cutMagic(data, brokerMetadataMagic); found {
		prefix, rest, ok := cutSized(rest)
		if !ok || !e.Broker.decode(prefix) {
			return e.fault(malformed("broker metadata"))
		}
		data = rest
	}
	var mismatch error
	if rest, found := cutMagic(data, checksumMagic); found && len(rest) >= 4 {
		data = rest[4:]
		if stated, actual := binary.BigEndian.Uint32(rest), Checksum(0, data); stated != actual {
			mismatch = fmt.Errorf("%w: it states %08x, and its bytes give %08x", ErrChecksum, stated, actual)
		}
	}
	err := e.parseContent(data)
	if mismatch != nil {
		err = mismatch
	}
	return e.fault(err)
}

func (e *Entry) parseContent(data []byte) error {
	metadata, body, ok := cutSized(data)
	if !ok {
		return malformed("entry: its metadata does not fit in it")
	}
	e.rawMetadata, e.Body = metadata, slices.Clip(body)
	return e.Metadata.Decode(metadata)
}

// Release drops e's hold on its bytes, so that they can be used again. From then
// on its messages know only their positions, and their other accessors panic.
func (e *Entry) Release() {
	e.released = true
	e.Body, e.rawMetadata, e.messages, e.Metadata = nil, nil, nil, Metadata{}
}

func (e *Entry) fault(err error) error {
	if err == nil {
		return nil
	}
	return &EntryError{Position: e.Position, Err: err}
}

func cutMagic(data []byte, magic uint16) (rest []byte, found bool) {
	if len(data) < 2 || binary.BigEndian.Uint16(data) != magic {
		return data, false
	}
	return data[2:], true
}
