package wire

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"slices"
)

// Split validates the entry's plain body, which is Body once it is decrypted and
// decompressed, and makes its messages available as views of it. Its error is an
// [*EntryError].
func (e *Entry) Split(plain []byte) error {
	e.messages, e.survivors, e.count, e.irregular = nil, nil, 0, false
	if len(plain) > math.MaxInt32 {
		return e.fault(&SizeError{"the entry's size in bytes", int64(len(plain)), math.MaxInt32})
	}
	count := int32(1)
	if e.Metadata.Batched {
		var err error
		if count, err = e.checkBatch(plain); err != nil {
			return e.fault(err)
		}
	}
	if plain == nil {
		plain = []byte{}
	}
	e.messages, e.count = plain, count
	return nil
}

// checkBatch returns the number of messages that compaction has left.
func (e *Entry) checkBatch(body []byte) (live int32, err error) {
	var items int32
	for {
		var bare int32
		body, bare = skipBare(body)
		if items, live = items+bare, live+bare; len(body) == 0 {
			break
		}
		metadata, rest, ok := cutSized(body)
		if !ok {
			return 0, fmt.Errorf("%w batch: it ends inside the metadata of message %d", ErrMalformed, items)
		}
		shape := checkItem(metadata)
		if shape.payloadSize < 0 {
			return 0, fmt.Errorf("%w batch: the metadata of message %d is damaged", ErrMalformed, items)
		}
		if shape.payloadSize > len(rest) {
			return 0, fmt.Errorf("%w batch: message %d claims %d bytes, and %d are left", ErrMalformed, items, shape.payloadSize, len(rest))
		}
		if !shape.plain {
			e.irregular = true
		}
		if !shape.compacted {
			live++
		}
		items++
		body = rest[shape.payloadSize:]
	}
	if items != e.Metadata.BatchSize && !e.findSurvivors(int(items)) {
		return 0, fmt.Errorf("%w batch: it claims %d messages and holds %d", ErrMalformed, e.Metadata.BatchSize, items)
	}
	return live, nil
}

// findSurvivors reports whether the metadata gives the indexes of exactly the items present.
func (e *Entry) findSurvivors(items int) bool {
	var indexes []int32
	valid := true
	add := func(number uint64) {
		index := int32(number & math.MaxUint32)
		valid = valid && len(indexes) < items && index >= 0 && index < e.Metadata.BatchSize &&
			(len(indexes) == 0 || index > indexes[len(indexes)-1])
		if valid {
			indexes = append(indexes, index)
		}
	}
	f := fields{rest: e.rawMetadata}
	for f.next() {
		switch f.tag {
		case survivorsTag | varintField:
			add(f.number)
		case survivorsTag | bytesField:
			f.eachPacked(add)
		}
	}
	if !valid || items == 0 || len(indexes) != items {
		return false
	}
	e.survivors, e.irregular = indexes, true
	return true
}

// Len returns the number of messages that All yields.
func (e *Entry) Len() int { return int(e.count) }

// All yields the messages of an entry that has been split, but not those that
// compaction removed.
func (e *Entry) All() iter.Seq[Message] {
	return func(yield func(Message) bool) {
		m, ok := e.First()
		if !ok {
			return
		}
		for yield(m) {
			// This is Next for an item that leads with its size, written out so that it takes no call.
			const word = 8
			if at := int(m.end); at <= len(e.messages)-word && !e.irregular {
				head := (*[word]byte)(e.messages[at : at+word])
				if size, width := leadingSize(head[4:]); width > 0 {
					m.start = m.end + 4
					m.payload = m.start + binary.BigEndian.Uint32(head[:])
					m.end = m.payload + uint32(size)
					m.index++
					continue
				}
			}
			if m, ok = m.Next(); !ok {
				return
			}
		}
	}
}

// First returns the first message that All would yield.
func (e *Entry) First() (Message, bool) {
	e.mustBeLive()
	if !e.Metadata.Batched {
		return Message{entry: e, span: span{end: uint32(len(e.messages))}, index: -1}, e.count > 0
	}
	return Message{entry: e, index: -1}.Next()
}

// Next returns the message after m in its entry.
func (m Message) Next() (Message, bool) {
	e := m.entry
	if int(m.end) >= len(e.messages) {
		e.mustBeLive()
		return Message{}, false
	}
	m.start = m.end + 4
	m.payload = m.start + binary.BigEndian.Uint32(e.messages[m.end:])
	metadata := e.messages[m.start:m.payload]
	if e.irregular {
		return m.finishIrregular(metadata)
	}
	size, width := leadingSize(metadata)
	if width == 0 {
		size = firstPayloadSize(metadata)
	}
	m.end = m.payload + uint32(size)
	m.index++
	return m, true
}

func (m Message) finishIrregular(metadata []byte) (Message, bool) {
	e := m.entry
	for {
		shape := checkItem(metadata)
		m.end = m.payload + uint32(shape.payloadSize)
		m.index++
		if e.survivors != nil {
			next, _ := slices.BinarySearch(e.survivors, m.index)
			m.index = e.survivors[next]
		}
		if !shape.compacted {
			return m, true
		}
		var ok bool
		if metadata, _, ok = cutSized(e.messages[m.end:]); !ok {
			return Message{}, false
		}
		m.start = m.end + 4
		m.payload = m.start + uint32(len(metadata))
	}
}

func (e *Entry) mustBeLive() {
	if e.released {
		panic("pulsarwire: a message or batch was used after Release; Clone what must outlive it")
	}
}
