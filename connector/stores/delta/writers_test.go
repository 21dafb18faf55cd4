package delta_test

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/connector/stores/delta"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/objects"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/testserver"
)

// Each of these is a folder of tables. Beside each table is what its writer itself read back.
var (
	byDeltalake = testserver.Shared(func(t testing.TB) string {
		folder, python := t.TempDir(), testserver.Python(t, "deltalake")
		output, err := exec.Command(python, "-B", "testdata/write_deltalake.py", folder).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return folder
	})
	bySpark = testserver.Shared(func(t testing.TB) string {
		archive, err := zip.OpenReader("testdata/spark.zip")
		require.NoError(t, err)
		defer archive.Close()
		folder := t.TempDir()
		require.NoError(t, os.CopyFS(folder, archive))
		return folder
	})
)

// readBack is a version as its writer reads it. Changes is nil without a feed.
type readBack struct{ Snapshot, Changes []string }

func loadJSON[T any](t testing.TB, path string) (value T) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

type writtenTable struct {
	folder func(testing.TB) string
	name   string
	// checkpoint matches a file that shows the form that the table is there to test.
	checkpoint string
	// appends is set if no version removes rows or changes the schema.
	appends bool
}

func forEachWrittenTable(t *testing.T, check func(t *testing.T, w writtenTable, path string, want []readBack)) {
	for title, w := range map[string]writtenTable{
		"deltalake/appends": {byDeltalake, "appends", "*.checkpoint.parquet", true},
		"deltalake/changes": {byDeltalake, "changes", "*.checkpoint.parquet", false},
		"deltalake/grown":   {byDeltalake, "grown", "*.checkpoint.parquet", false},
		"deltalake/by_name": {byDeltalake, "by_name", "*.checkpoint.parquet", true},
		"deltalake/by_id":   {byDeltalake, "by_id", "*.checkpoint.parquet", true},
		"spark/vectors":     {bySpark, "vectors", "*.checkpoint.parquet", false},
		"spark/by_name":     {bySpark, "by_name", "*.checkpoint.*-*.json", false},
		"spark/by_id":       {bySpark, "by_id", "*.checkpoint.*-*.parquet", false},
		"spark/types":       {bySpark, "types", "*.checkpoint.parquet", true},
		"spark/partitions":  {bySpark, "partitions", "*.checkpoint.0000000002.*.parquet", true},
	} {
		t.Run(title, func(t *testing.T) {
			path := filepath.Join(w.folder(t), w.name)
			want := loadJSON[[]readBack](t, path+".json")
			require.NotEmpty(t, want[len(want)-1].Snapshot)
			check(t, w, path, want)
		})
	}
}

func TestEachVersionIsAsItsWriterReadsIt(t *testing.T) {
	forEachWrittenTable(t, func(t *testing.T, _ writtenTable, path string, want []readBack) {
		path = copyTable(t, path)
		for version := int64(len(want) - 1); version >= 0; version-- {
			removeLog(t, path, func(v int64, _ string) bool { return v > version })
			got := read(t, delta.ReadConfig{Path: path}, fromStart)
			require.Equal(t, want[version].Snapshot, sorted(got.rows()), "version %d", version)
			require.Contains(t, got.last().String(), fmt.Sprintf(`{"delta":{"version":%d,`, version))
		}
	})
}

// byVersion reads all commits, and splits their rows where a checkpoint ends a version.
func byVersion(t *testing.T, c delta.ReadConfig) (versions [][]string) {
	c.InitialVersion, c.BatchRows = new(int64(0)), 4
	var pending batches
	for _, batch := range read(t, c, fromStart) {
		if pending = append(pending, batch); !strings.Contains(batch.Checkpoint.String(), `"next"`) {
			require.Contains(t, batch.Checkpoint.String(), fmt.Sprintf(`"version":%d,`, len(versions)))
			versions, pending = append(versions, sorted(pending.rows())), nil
		}
	}
	return versions
}

func TestEachCommitIsAsItsWriterReadsIt(t *testing.T) {
	forEachWrittenTable(t, func(t *testing.T, w writtenTable, path string, want []readBack) {
		if !w.appends && want[0].Changes == nil {
			refused(t, delta.ReadConfig{Path: path, Mode: delta.CDF}, "delta.enableChangeDataFeed")
		}
		if w.appends {
			got := byVersion(t, delta.ReadConfig{Path: path})
			require.Len(t, got, len(want))
			for version := range want {
				require.Equal(t, want[version].Snapshot, sorted(slices.Concat(got[:version+1]...)), "appends up to version %d", version)
			}
		}
		if want[0].Changes != nil {
			got := byVersion(t, delta.ReadConfig{Path: path, Mode: delta.CDF})
			require.Len(t, got, len(want))
			for version := range want {
				require.Equal(t, want[version].Changes, got[version], "changes of version %d", version)
			}
		}
	})
}

func TestEachFormOfCheckpointStandsInForTheCommitsBeforeIt(t *testing.T) {
	forEachWrittenTable(t, func(t *testing.T, w writtenTable, path string, want []readBack) {
		path = copyTable(t, path)
		order := read(t, delta.ReadConfig{Path: path}, fromStart).rows()
		require.Equal(t, want[len(want)-1].Snapshot, sorted(order))
		var first int64
		_, err := fmt.Sscanf(filepath.Base(glob(t, path, "_delta_log/"+w.checkpoint)[0]), "%d.", &first)
		require.NoError(t, err)

		// A place inside a snapshot relies on this order, whichever files rebuild it.
		bare := copyTable(t, path)
		removeLog(t, bare, func(_ int64, name string) bool { return strings.Contains(name, "checkpoint") })
		require.Equal(t, order, read(t, delta.ReadConfig{Path: bare}, fromStart).rows())
		removeLog(t, path, func(v int64, name string) bool { return v <= first != strings.Contains(name, "checkpoint") })
		for _, hint := range []string{`{"version":1}`, `{"version":99}`, "{"} {
			require.NoError(t, os.WriteFile(filepath.Join(path, "_delta_log", "_last_checkpoint"), []byte(hint), 0o600))
			require.Equal(t, order, read(t, delta.ReadConfig{Path: path}, fromStart).rows())
		}
	})
}

func TestResumingAtAnyCheckpointGivesJustTheRest(t *testing.T) {
	forEachWrittenTable(t, func(t *testing.T, _ writtenTable, path string, want []readBack) {
		configs := []delta.ReadConfig{{}}
		if want[0].Changes != nil {
			configs = append(configs, delta.ReadConfig{Mode: delta.CDF, InitialVersion: new(int64(0))},
				delta.ReadConfig{Mode: delta.CDF, Filters: [][]delta.Filter{{{Column: "id", Op: ">", Value: 7}}}})
		}
		for _, c := range configs {
			c.Path, c.BatchRows = path, 4
			all := read(t, c, fromStart)
			require.NotEmpty(t, all.rows())
			c.BatchRows = 7
			for i, batch := range all {
				require.Equal(t, all[i+1:].rows(), read(t, c, stored(t, batch.Checkpoint.String())).rows(), "from %s", batch.Checkpoint)
			}
		}
	})
}

func upload(t testing.TB, s3 *testserver.S3, folder string) string {
	location := s3.Location + "/a folder/" + testserver.Name()
	bucket, err := objects.New(location, s3.Config)
	require.NoError(t, err)
	defer bucket.Close()
	require.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return bucket.Create(t.Context(), name, func(w io.Writer) error {
			contents, err := os.ReadFile(filepath.Join(folder, name))
			if err == nil {
				_, err = w.Write(contents)
			}
			return err
		})
	}))
	return location
}

func TestWrittenTablesInS3(t *testing.T) {
	s3 := testserver.StartS3(t)
	forEachWrittenTable(t, func(t *testing.T, _ writtenTable, path string, want []readBack) {
		got := read(t, delta.ReadConfig{Path: upload(t, s3, path), S3: s3.Config}, fromStart)
		require.Equal(t, want[len(want)-1].Snapshot, sorted(got.rows()))
	})
}

func TestAnIncompleteCheckpointIsPassedOver(t *testing.T) {
	whole := filepath.Join(bySpark(t), "partitions")
	for _, part := range glob(t, whole, "_delta_log/*.checkpoint.0*") {
		path := copyTable(t, whole)
		require.NoError(t, os.Remove(filepath.Join(path, "_delta_log", filepath.Base(part))))
		require.Equal(t, loadJSON[[]readBack](t, whole+".json")[1].Snapshot, sorted(read(t, delta.ReadConfig{Path: path}, fromStart).rows()))
	}
}

func TestEarlierRowsAreReadInTodaysSchema(t *testing.T) {
	for _, name := range []string{"by_name", "by_id"} {
		c := delta.ReadConfig{Path: filepath.Join(bySpark(t), name), InitialVersion: new(int64(0))}
		// Version 5 has rows in a column that was dropped, and whose name is in use again.
		require.Len(t, refused(t, c, `version 5: its schema is not today's: the name "note" has gone to another column`).ids(), 4)
		c.Columns = []string{"id", "part", "who"}
		rows := read(t, c, fromStart).rows()
		require.Len(t, rows, 6)
		require.Contains(t, rows, `{"id":3,"part":"p1","who":{"age":null,"alias":"n3","pets":[{"legs":3}]}}`)
	}
}
