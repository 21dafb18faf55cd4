package column_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/connector/rowtest"
	"github.com/pulsarwire/pulsarwire/registry/column"
)

func TestRowsThatAreShuffledAndPutBackAreTheSame(t *testing.T) {
	for seed := range uint64(300) {
		_, batch := rowtest.Random(seed, rowtest.Limits{})
		want := batch.Columns
		order, back := make([]int32, want.Len()), make([]int32, want.Len())
		for to, from := range rand.New(rand.NewPCG(seed, 0)).Perm(want.Len()) {
			order[to], back[from] = int32(from), int32(to)
		}
		shuffled, got := want.Next(), want.Next()
		for piece := range slices.Chunk(order, 3) {
			require.NoError(t, shuffled.AppendRows(want, piece))
		}
		for to, from := range order {
			require.Equal(t, want.Column(0).Int(int(from)), shuffled.Column(0).Int(to), "seed %d", seed)
		}
		require.NoError(t, got.AppendRows(shuffled, back))
		require.Empty(t, rowtest.Diff(want, got), "seed %d", seed)
		for i := range want.Fields() {
			requireSameBuffers(t, want.Column(i), got.Column(i))
		}
	}
}

func TestAppendRowsRefusesOtherFieldsAndMissingRows(t *testing.T) {
	_, batch := rowtest.Random(1, rowtest.Limits{})
	from := batch.Columns
	to := from.Next()
	require.ErrorContains(t, to.AppendRows(from, []int32{0, int32(from.Len())}), "has no row")
	require.Zero(t, to.Len())
	other, err := column.NewBatch([]column.Field{{Name: "id", Type: column.Type{Kind: column.String}}})
	require.NoError(t, err)
	require.ErrorContains(t, other.AppendRows(from, nil), "same fields")
}
