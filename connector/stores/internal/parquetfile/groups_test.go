package parquetfile_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/connector"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/parquetfile"
	"github.com/pulsarwire/pulsarwire/registry/column"
)

func TestJoinedColumnsReadAsTheLibrarysOwnFile(t *testing.T) {
	declared, err := connector.ParseSchema("id int, few int, pair struct<a int, b string?>")
	require.NoError(t, err)
	schema, err := parquetfile.Schema(declared.Fields)
	require.NoError(t, err)
	var joined, plain bytes.Buffer
	groups, err := parquetfile.NewGroupWriter(&joined, schema, compress.Codecs.Snappy)
	require.NoError(t, err)
	library, err := parquetfile.NewWriter(&plain, schema, parquetfile.Options{})
	require.NoError(t, err)
	for _, count := range []int64{70_000, 1, 300} {
		rows, err := column.NewBatch(declared.Fields)
		for id := int64(0); id < count && err == nil; id++ {
			pair := rows.Column(2)
			err = errors.Join(rows.Column(0).AppendInt(id), rows.Column(1).AppendInt(id*7919%5000%(1+id%100)),
				pair.Child(0).AppendInt(-id), pair.Child(1).AppendNull(), pair.EndStruct(), rows.EndRow())
		}
		require.NoError(t, errors.Join(err, groups.Write(rows), library.Write(rows)))
	}
	footer, err := groups.Close()
	require.NoError(t, errors.Join(err, library.Close()))
	require.EqualValues(t, joined.Len(), groups.Size())
	require.Len(t, footer.RowGroups, 3)
	first := footer.RowGroups[0].Columns
	require.Nil(t, first[0].MetaData.DictionaryPageOffset, "the ids are unique")
	require.NotNil(t, first[1].MetaData.DictionaryPageOffset)

	got, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(joined.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	want, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(plain.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err)
	require.EqualValues(t, 70_301, got.NumRows())
	require.True(t, array.TableEqual(want, got))
}
