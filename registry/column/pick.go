package column

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// AppendRows copies the rows at these indexes, in their order, from another batch with the same fields. After an error it has added nothing.
func (b *Batch) AppendRows(from *Batch, rows []int32) error {
	if b == from || !b.rows.isLike(from.rows) {
		return errors.New("column: rows can be copied only from another batch with the same fields")
	}
	if at := slices.IndexFunc(rows, func(row int32) bool { return row < 0 || int(row) >= from.Len() }); at >= 0 {
		return fmt.Errorf("column: a batch of %d rows has no row %d", from.Len(), rows[at])
	}
	before := b.Len()
	err := b.rows.pick(from.rows, rows)
	if err != nil {
		b.rows.truncate(before)
	}
	return err
}

// isLike reports whether every value of the other column is valid in c, with the same meaning.
func (c *Column) isLike(other *Column) bool {
	a, b := c.field.Type, other.field.Type
	return a.Kind == b.Kind && a.Unit == b.Unit && a.Zone == b.Zone && a.Precision == b.Precision && a.Scale == b.Scale &&
		c.field.Nullable == other.field.Nullable && slices.EqualFunc(c.children, other.children, (*Column).isLike)
}

func (c *Column) pick(from *Column, rows []int32) error {
	inChildren := rows
	switch {
	case c.offsets != nil:
		if !c.pickOffsets(from, rows) {
			return ErrFull
		}
		inChildren = c.pickItems(from, rows)
	case c.field.Type.Kind == Bool:
		for i, row := range rows {
			c.data = appendBit(c.data, c.length+i, bit(from.data, int(row)))
		}
	case c.width == 8: // a copy of a known size needs no call
		c.data = slices.Grow(c.data, 8*len(rows))
		for _, row := range rows {
			c.data = binary.LittleEndian.AppendUint64(c.data, binary.LittleEndian.Uint64(from.data[8*int(row):]))
		}
	case c.width > 0:
		for _, row := range rows {
			c.data = append(c.data, from.data[int(row)*c.width:][:c.width]...)
		}
	}
	c.pickValidity(from, rows)
	for i, child := range c.children {
		if err := child.pick(from.children[i], inChildren); err != nil {
			return err
		}
	}
	return nil
}

// pickOffsets reports false, and adds nothing, if they would overflow.
func (c *Column) pickOffsets(from *Column, rows []int32) bool {
	end := int64(c.offsets[c.length])
	for _, row := range rows {
		end += int64(from.offsets[row+1] - from.offsets[row])
		c.offsets = append(c.offsets, int32(end))
	}
	if end > math.MaxInt32 {
		c.offsets = c.offsets[:c.length+1]
	}
	return end <= math.MaxInt32
}

// pickItems copies the rows' bytes, or for lists and maps returns the indexes of their items.
func (c *Column) pickItems(from *Column, rows []int32) (items []int32) {
	for _, row := range rows {
		start, end := from.offsets[row], from.offsets[row+1]
		if c.class == variable {
			c.data = append(c.data, from.data[start:end]...)
			continue
		}
		for item := start; item < end; item++ {
			items = append(items, item)
		}
	}
	return items
}

// pickValidity also counts the rows.
func (c *Column) pickValidity(from *Column, rows []int32) {
	if c.nulls == 0 && from.nulls == 0 {
		c.length += len(rows)
		return
	}
	if c.nulls == 0 {
		c.validity = appendBits(c.validity[:0], 0, nil, 0, c.length)
	}
	for _, row := range rows {
		valid := from.nulls == 0 || bit(from.validity, int(row))
		if !valid {
			c.nulls++
		}
		c.validity = appendBit(c.validity, c.length, valid)
		c.length++
	}
	if c.nulls == 0 {
		c.validity = c.validity[:0]
	}
}
