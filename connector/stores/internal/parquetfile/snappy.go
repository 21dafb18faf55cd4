package parquetfile

import (
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
)

const (
	// quickSnappy is a number that the format leaves unused, so registering it changes nothing for the library's other users.
	quickSnappy compress.Compression = 0x70770001
	// formatSnappy is the number that a footer must give in its place.
	formatSnappy = 1
)

// quickSnappyCodec compresses as hard as other Parquet writers do. The library's own tries harder, and takes twice as long.
type quickSnappyCodec struct{ compress.Codec }

func (quickSnappyCodec) Encode(dst, src []byte) []byte { return s2.EncodeSnappy(dst, src) }

func (c quickSnappyCodec) EncodeLevel(dst, src []byte, _ int) []byte { return c.Encode(dst, src) }

// The library's registry has no lock, so it can only be written at this time.
func init() {
	snappy, _ := compress.GetCodec(compress.Codecs.Snappy) // it is built in
	compress.RegisterCodec(quickSnappy, quickSnappyCodec{snappy})
}
