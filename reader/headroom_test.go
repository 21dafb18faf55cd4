package reader

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestANewBallastAllocatesOnlyWhatThereIsRoomFor(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b := newBallast(10, 3*pieceBytes+1)
	runtime.ReadMemStats(&after)
	assert.Len(t, b.reserve, 3)
	assert.Len(t, b.recent, 12*pieceBytes/slotBytes)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(5*pieceBytes))
}
