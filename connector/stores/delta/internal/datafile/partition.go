package datafile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/delta/internal/scalar"
	"github.com/pulsarwire/pulsarwire/registry/column"
)

// These keep a path within what file systems and S3 take.
const maxFolderBytes, maxFoldersBytes = 200, 600

// partition gathers the rows that have the same values in the partition columns.
type partition struct {
	values map[string]*string
	// folder is empty, or ends in a slash.
	folder string
	// rows are in no file yet. Of them, kept are from earlier batches, and take size bytes.
	rows       *column.Batch
	kept, size int
	file       *file // nil unless one is open
}

// appendKey adds bytes that are the same just for rows of one partition.
func appendKey(key []byte, keys *column.Batch, row int) []byte {
	for i := range keys.Fields() {
		c := keys.Column(i)
		switch _, offsets, data := c.Buffers(); {
		case c.IsNull(row):
			key = append(key, 0)
		case offsets != nil:
			value := data[offsets[row]:offsets[row+1]]
			key = append(binary.AppendUvarint(key, uint64(len(value))+1), value...)
		case keys.Fields()[i].Type.Kind == column.Bool:
			key = append(key, 1, data[row/8]>>(row%8)&1)
		default:
			width := len(data) / c.Len()
			key = append(append(key, 1), data[row*width:][:width]...)
		}
	}
	return key
}

func (l *Layout) newPartition(keys *column.Batch, row int) (*partition, error) {
	p, isTooLong := &partition{values: map[string]*string{}}, false
	for i, c := range l.keys.table {
		folder := "__HIVE_DEFAULT_PARTITION__"
		p.values[c.Physical] = nil
		if values := keys.Column(i); !values.IsNull(row) {
			text, err := partitionText(c.Type, scalar.At(c.Type.Kind, values, row))
			if err != nil {
				return nil, &connector.RowError{Row: row, Column: c.Name, Err: err}
			}
			p.values[c.Physical], folder = &text, escape(text)
		}
		folder = escape(c.Name) + "=" + folder
		p.folder += folder + "/"
		isTooLong = isTooLong || len(folder) > maxFolderBytes || len(p.folder) > maxFoldersBytes
	}
	// Readers go by the log, so folders are only a custom. A mapped column's name can change.
	if isTooLong || l.Table.Mapping != "" {
		p.folder = ""
	}
	return p, nil
}

func escape(text string) string {
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if 'a' <= b|0x20 && b|0x20 <= 'z' || '0' <= b && b <= '9' || b == '-' || b == '_' || b == '.' {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
	}
	return escaped.String()
}

func partitionText(t column.Type, v scalar.Value) (string, error) {
	switch t.Kind {
	case column.String:
		if len(v.Bytes) == 0 {
			return "", errors.New("it is an empty string, which Delta would turn into null in a partition column")
		}
		return string(v.Bytes), nil
	case column.Bool:
		return strconv.FormatBool(v.Int != 0), nil
	case column.Float32, column.Float64:
		bits := map[column.Kind]int{column.Float32: 32, column.Float64: 64}[t.Kind]
		return strings.NewReplacer("+Inf", "Infinity", "Inf", "Infinity").Replace(strconv.FormatFloat(v.Float, 'g', -1, bits)), nil
	case column.Decimal:
		return string(column.AppendDecimalText(nil, v.Digits, t.Scale)), nil
	case column.Date, column.Timestamp:
		layout := "2006-01-02 15:04:05.000000"
		if t.Zone != "" {
			layout = "2006-01-02T15:04:05.000000Z"
		}
		if text, ok := timeText(t, v.Int, layout); ok {
			return text, nil
		}
		return "", errors.New("a partition value must lie in the years 1 to 9999")
	default:
		return strconv.FormatInt(v.Int, 10), nil
	}
}

// timeText takes the layout of a timestamp. It fails outside the years that all readers can parse.
func timeText(t column.Type, count int64, layout string) (string, bool) {
	if t.Kind == column.Date {
		layout = t.Layout()
	}
	at := t.TimeOf(count)
	return at.Format(layout), at.Year() >= 1 && at.Year() <= 9999
}
