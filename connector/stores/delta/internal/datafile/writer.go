package datafile

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/pulsarwire/pulsarwire/connector/stores/delta/internal/convert"
	"github.com/pulsarwire/pulsarwire/connector/stores/delta/internal/parquetrows"
	"github.com/pulsarwire/pulsarwire/connector/stores/delta/internal/txlog"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/objects"
	"github.com/pulsarwire/pulsarwire/connector/stores/internal/parquetfile"
	"github.com/pulsarwire/pulsarwire/registry/column"
)

const (
	// maxHeldBytes limits the rows that wait for their row group, in all partitions together.
	maxHeldBytes = 4 * parquetfile.GroupBytes
	// Beyond maxOpenFiles, a partition's rows go into a file that ends at once. Beyond maxPartitions, all files end.
	maxOpenFiles, maxPartitions = 64, 4096
)

// Writer makes the files of one commit after another. After an error other than for a row, only Discard is of use.
type Writer struct {
	*Layout
	store     objects.Store
	codec     compress.Compression
	fileBytes int64

	partitions      map[string]*partition
	held, openFiles int
	finished        []txlog.NewFile
	// keys and converted are filled anew with each batch's partition columns and its others, and empty stays so.
	keys, converted, empty *column.Batch
}

// NewWriter ends each file once it has fileBytes.
func NewWriter(layout *Layout, store objects.Store, codec compress.Compression, fileBytes int64) *Writer {
	w := &Writer{Layout: layout, store: store, codec: codec, fileBytes: fileBytes, partitions: map[string]*partition{}}
	w.keys, _ = column.NewBatch(parquetrows.Fields(layout.keys.table)) // the layout has checked them
	w.empty, _ = column.NewBatch(parquetrows.Fields(layout.stored.table))
	w.converted = w.empty.Next()
	return w
}

// Write copies rows. After a connector.RowError it has taken none of them.
func (w *Writer) Write(ctx context.Context, rows *column.Batch) error {
	touched, err := w.split(rows)
	if err != nil {
		for _, p := range touched {
			p.rows.Truncate(p.kept)
		}
		return err
	}
	for _, p := range touched {
		w.held += p.rows.Size() - p.size
		p.kept, p.size = p.rows.Len(), p.rows.Size()
		if int64(p.size) >= min(parquetfile.GroupBytes, w.fileBytes) {
			if err := w.writeGroup(ctx, p); err != nil {
				return err
			}
		}
	}
	if len(w.partitions) > maxPartitions {
		return w.endFiles(ctx)
	}
	for w.held > maxHeldBytes {
		largest := slices.MaxFunc(slices.Collect(maps.Values(w.partitions)), func(a, b *partition) int { return a.size - b.size })
		if err := w.writeGroup(ctx, largest); err != nil {
			return err
		}
	}
	return nil
}

// split appends the rows to their partitions, and returns those that may have got any.
func (w *Writer) split(rows *column.Batch) (touched []*partition, err error) {
	touched, picks, err := w.assign(rows)
	if err != nil {
		return nil, err
	}
	if len(touched) == 1 {
		return touched, convert.Append(touched[0].rows, w.stored.fill, rows, 0, rows.Len())
	}
	// Converting is much cheaper for a whole batch than for the few rows in a run of one partition.
	w.converted.Truncate(0)
	err = convert.Append(w.converted, w.stored.fill, rows, 0, rows.Len())
	for i := 0; i < len(touched) && err == nil; i++ {
		err = touched[i].rows.AppendRows(w.converted, picks[i])
	}
	return touched, err
}

// assign returns the partitions that the rows go to, and if they are several, the indexes of each one's rows.
func (w *Writer) assign(rows *column.Batch) (touched []*partition, picks [][]int32, err error) {
	w.keys.Truncate(0)
	if err := convert.Append(w.keys, w.Layout.keys.fill, rows, 0, rows.Len()); err != nil {
		return nil, nil, err
	}
	count := rows.Len()
	if !w.Table.Partitioned {
		count = 1
	}
	var key []byte
	places := map[string]int{}
	for row := range count {
		key = appendKey(key[:0], w.keys, row)
		at, isKnown := places[string(key)]
		if !isKnown {
			p, err := w.partitionOf(string(key), row)
			if err != nil {
				return nil, nil, err
			}
			at, touched, picks = len(touched), append(touched, p), append(picks, nil)
			places[string(key)] = at
		}
		picks[at] = append(picks[at], int32(row))
	}
	return touched, picks, nil
}

func (w *Writer) partitionOf(key string, row int) (p *partition, err error) {
	if p = w.partitions[key]; p == nil {
		if p, err = w.newPartition(w.keys, row); err == nil {
			p.rows, w.partitions[key] = w.empty.Next(), p
		}
	}
	return p, err
}

// writeGroup moves a partition's rows into its file.
func (w *Writer) writeGroup(ctx context.Context, p *partition) (err error) {
	if p.file == nil {
		p.file, err = w.begin(p.folder + "part-" + txlog.NewUUID() + ".parquet")
		if err != nil {
			return err
		}
		w.openFiles++
	}
	findNaN(p.rows.Struct(), 0, p.file.hasNaN)
	if err := cmp.Or(ctx.Err(), p.file.parquet.Write(p.rows)); err != nil {
		return err
	}
	w.held, p.kept, p.size = w.held-p.size, 0, 0
	if len(w.partitions) == 1 {
		p.rows.Truncate(0)
	} else { // each would otherwise keep the most memory that it has ever needed
		p.rows = w.empty.Next()
	}
	if p.file.parquet.Size() >= w.fileBytes || w.openFiles > maxOpenFiles {
		return w.endFile(ctx, p)
	}
	return nil
}

// file is one that is being written.
type file struct {
	name    string
	draft   objects.Draft
	parquet *parquetfile.GroupWriter
	hasNaN  map[int]bool
}

func (w *Writer) begin(name string) (_ *file, err error) {
	f := &file{name: name, hasNaN: map[int]bool{}}
	f.draft, err = w.store.Begin(name)
	if err != nil {
		return nil, err
	}
	f.parquet, err = parquetfile.NewGroupWriter(f.draft, w.schema, w.codec)
	if err != nil {
		f.draft.Discard()
		return nil, err
	}
	return f, nil
}

func (w *Writer) endFile(ctx context.Context, p *partition) error {
	f := p.file
	p.file, w.openFiles = nil, w.openFiles-1
	defer f.draft.Discard()
	footer, err := f.parquet.Close()
	if err != nil {
		return err
	}
	w.finished = append(w.finished, txlog.NewFile{
		Path: strings.ReplaceAll(f.name, "%", "%25"), Partition: p.values, Size: f.parquet.Size(), Modified: time.Now().UnixMilli(),
		Stats: w.statsOf(footer, f.hasNaN), Rows: footer.NumRows,
	})
	return objects.IgnoreExisting(f.draft.Finish(ctx)) // nobody else has this name
}

func (w *Writer) endFiles(ctx context.Context) error {
	for _, key := range slices.Sorted(maps.Keys(w.partitions)) {
		p := w.partitions[key]
		if p.kept > 0 {
			if err := w.writeGroup(ctx, p); err != nil {
				return err
			}
		}
		if p.file != nil {
			if err := w.endFile(ctx, p); err != nil {
				return err
			}
		}
	}
	if w.Table.Partitioned {
		clear(w.partitions)
	}
	return nil
}

// Take stores all rows, and hands their files over. They are then the caller's, since a commit may name them.
func (w *Writer) Take(ctx context.Context) ([]txlog.NewFile, error) {
	if err := w.endFiles(ctx); err != nil {
		return nil, err
	}
	files := w.finished
	w.finished = nil
	return files, nil
}

// Discard deletes what has not been taken, as far as it can. What it leaves is in no version, and goes at a VACUUM.
func (w *Writer) Discard(ctx context.Context) {
	for _, p := range w.partitions {
		if p.file != nil {
			p.file.draft.Discard()
		}
	}
	for _, f := range w.finished {
		name, _ := url.PathUnescape(f.Path) // it was escaped here
		if w.store.Delete(ctx, name) != nil {
			return
		}
	}
}
