package wire

import (
	"encoding/binary"
	"math/bits"
)

// The commonest item is bare: a payload size, a sequence id and nothing else. These are
// short cuts for it, with the same results as the general code.

const (
	// A bare head is written as two words, for a size of up to two bytes and an id of up to eight.
	bareHeadRoom   = 16
	maxBarePayload = 1<<14 - 1
	maxBareID      = 1<<56 - 1
	// bareHeadSlack is how far the second word can reach beyond the head. The payload must cover that.
	bareHeadSlack = 7

	sizeTag, idTag = 3<<3 | varintField, 8<<3 | varintField

	topBits = 0x8080808080808080
)

func (a *Attributes) isBare() bool {
	return a.Key == nil && a.OrderingKey == nil && len(a.Properties.encoded) == 0 && a.EventTime == 0 &&
		!a.KeyIsBase64 && !a.NullKey && !a.NullValue && a.SequenceID <= maxBareID
}

// putBareHead writes what goes before the payload, and returns its size. A batch's
// buffer is seldom in the cache, so each store that is saved counts.
func putBareHead(head *[bareHeadRoom]byte, size, id uint64) int {
	const prefix = 4
	lead, leadWidth := sizeTag|size<<8|idTag<<16, 3
	if size >= 0x80 {
		lead, leadWidth = sizeTag|(size&0x7f|0x80)<<8|size>>7<<16|idTag<<24, 4
	}
	idWidth := int(uint(bits.Len64(id|1)+6) / 7)
	// These spread the id to seven bits a byte, by halves.
	id = id&0x000000000fffffff | id&0x00fffffff0000000<<4
	id = id&0x00003fff00003fff | id&0x0fffc0000fffc000<<2
	id = id&0x007f007f007f007f | id&0x3f803f803f803f80<<1
	binary.LittleEndian.PutUint64(head[:], uint64(leadWidth+idWidth)<<24|lead<<32)
	binary.LittleEndian.PutUint64(head[prefix+leadWidth:], id|topBits&(1<<(8*uint(idWidth-1))-1))
	return prefix + leadWidth + idWidth
}

// leadingSize reads the payload size of an item that has no key or property in
// front of it, if it is below 16 KiB. Otherwise width is 0.
func leadingSize(metadata []byte) (size, width int) {
	switch {
	case len(metadata) < 3 || uint64(metadata[0]) != sizeTag:
		return 0, 0
	case metadata[1] < 0x80:
		return int(metadata[1]), 2
	case metadata[2] < 0x80:
		return int(metadata[1]&0x7f) | int(metadata[2])<<7, 3
	default:
		return 0, 0
	}
}

// skipBare steps over a run of bare items. It leaves to checkItem whatever it is not sure of.
func skipBare(body []byte) (rest []byte, count int32) {
	// From its low end, an item's first word has the metadata's length in four bytes, of which three
	// are zero, and then the two tags around a size that is one byte if small and two if large.
	const (
		smallMask, small = 0x00_ff_80_ff_00ffffff, idTag<<48 | sizeTag<<32
		largeMask, large = 0xff_80_80_ff_00ffffff, idTag<<56 | 0x80<<40 | sizeTag<<32
	)
	at, last := 0, len(body)-bareHeadRoom
	for ; at <= last; count++ {
		head := (*[bareHeadRoom]byte)(body[at : at+bareHeadRoom])
		size, fixed, id := int(head[5]), 3, uint64(0)
		switch lead := binary.LittleEndian.Uint64(head[:]); {
		case lead&smallMask == small:
			id = binary.LittleEndian.Uint64(head[7:])
		case lead&largeMask == large:
			size, fixed, id = size&0x7f|int(head[6])<<7, 4, binary.LittleEndian.Uint64(head[8:])
		default:
			return body[at:], count
		}
		// A varint ends at its first byte without the top bit. One that fits in a word cannot overflow.
		ends, length := ^id&topBits, int(head[3])
		next := at + 4 + length + size // compared without its sign, since it can wrap on 32 bits
		if ends == 0 || length != fixed+1+bits.TrailingZeros64(ends)>>3 || uint(next) > uint(len(body)) {
			break
		}
		at = next
	}
	return body[at:], count
}
