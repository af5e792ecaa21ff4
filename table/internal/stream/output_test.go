package stream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tungsort/tungsort/internal/errs"
	"github.com/tungsort/tungsort/internal/testkit"
	"github.com/tungsort/tungsort/table/internal/diag"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// brackets is a row format with a header and a trailer. It drops the errors of both.
type brackets struct {
	io.Writer
	closed int
}

func (b *brackets) wrap(w io.Writer) (io.WriteCloser, error) {
	b.Writer = w
	_, _ = io.WriteString(w, "[")
	return b, nil
}

func (b *brackets) Close() error {
	b.closed++
	_, _ = io.WriteString(b, "]")
	return nil
}

func started(t *testing.T, name string, w io.Writer, like *Style, wrap func(io.Writer) (io.WriteCloser, error)) *Output {
	out, err := Create(t.Context(), name, w, OutputOptions{})
	testkit.Must(t, err)
	testkit.Must(t, out.Start(like, wrap))
	t.Cleanup(out.Close)
	return out
}

func TestAnOutputIsWhatItsNameSaysOrRefused(t *testing.T) {
	for ext, want := range map[string]string{".gzip": "gzip", ".ZSTD": "zstd", ".bzip2": "bzip2", ".br.gz": "gzip"} {
		var stored bytes.Buffer
		testkit.Must(t, write(t.Context(), "a"+ext, &stored, []byte("a\n")))
		if c := compressionOf(stored.Bytes()); c == nil || c.name != want {
			t.Errorf("%s holds %q", ext, &stored)
		}
	}
	for _, ext := range []string{".gzip", ".ZSTD", ".bzip2", ".bgz"} {
		if got := Uncompressed("a.csv" + ext); got != "a.csv" {
			t.Errorf("%s leaves %s", ext, got)
		}
	}
	dir := t.TempDir()
	for ext := range strings.FieldsSeq(".bgz .tgz .br .lzma .Z .bz .tbz2 .txz .tar .tar.gz .7z .snappy .sz .lz .lzo .rar .orc .avro .sqlite .ODS .zip .parquet.gz") {
		name := filepath.Join(dir, "a"+ext)
		_, stagingErr := NewStaging(t.Context(), dir, name, OutputOptions{})
		for _, err := range []error{write(t.Context(), name, nil, nil), stagingErr} {
			if !errors.Is(err, diag.ErrJob) || !strings.Contains(err.Error(), ".gz, .zst") {
				t.Errorf("%s: %v", ext, err)
			}
		}
	}
	if names := testkit.Names(t, dir); len(names) > 0 {
		t.Errorf("left %v", names)
	}
}

func TestAReplacementHasTheStyleOfItsInput(t *testing.T) {
	for _, test := range []struct{ encoding, mark, row string }{
		{"", "", "é\n"},
		{"", utf8Mark, "é\n"},
		{"latin1", utf8Mark, "é\n"},
		{"", "\xff\xfe", "\xe9\x00\n\x00"},
		{"", "\xfe\xff", "\x00\xe9\x00\n"},
		{"utf-16le", "", "\xe9\x00\n\x00"},
		{"utf-32", "\xff\xfe\x00\x00", "\xe9\x00\x00\x00\n\x00\x00\x00"},
		{"utf-32", "\x00\x00\xfe\xff", "\x00\x00\x00\xe9\x00\x00\x00\n"},
		{"utf-32le", "", "\xe9\x00\x00\x00\n\x00\x00\x00"},
		{"windows-1252", "", "\xe9\n"},
		{"shift_jis", "", "\x82\xa0a\n"},
	} {
		encoding, err := EncodingNamed(test.encoding)
		testkit.Must(t, err)
		plain := test.mark + strings.Repeat(test.row, writeSize/2) // Buffers end inside characters.
		for _, stored := range []string{plain, compressed(t, compressions[0], plain)} {
			text, path := openStored(t, stored, InputOptions{Encoding: encoding})
			rows, err := io.ReadAll(text)
			testkit.Must(t, errors.Join(err, text.Close()))
			out := started(t, path, nil, &text.Style, nil)
			out.Put(rows)
			testkit.Must(t, out.Commit())
			got, err := os.ReadFile(path)
			testkit.Must(t, err)
			if stored != plain {
				member, err := decompressGzip(bufio.NewReader(bytes.NewReader(got)))
				testkit.Must(t, err)
				got, err = io.ReadAll(member)
				testkit.Must(t, err)
			}
			if string(got) != plain || out.BytesWritten() != int64(len(rows)) {
				t.Errorf("%q became %.20q, counted as %d of %d", test, got, out.BytesWritten(), len(rows))
			}
		}
	}
}

func TestACharacterThatTheEncodingLacksIsAnError(t *testing.T) {
	for _, test := range []struct{ encoding, rows, says string }{
		{"windows-1252", "a\nあ\n", `"あ"`},
		{"utf-16le", "a\xe9b\n", `"\xe9"`},
		{"utf-32", "a\xc3", `"\xc3"`},
	} {
		encoding, err := EncodingNamed(test.encoding)
		testkit.Must(t, err)
		for _, wrap := range []func(io.Writer) (io.WriteCloser, error){nil, new(brackets).wrap} {
			out := started(t, "", io.Discard, &Style{encoding: encoding}, wrap)
			out.Put([]byte(test.rows))
			if err := out.Commit(); !errors.Is(err, diag.ErrInput) || !strings.Contains(err.Error(), test.encoding) || !strings.Contains(err.Error(), test.says) {
				t.Errorf("%q: %v", test, err)
			}
		}
	}
}

func TestAJobThatFailsEarlyWritesNothing(t *testing.T) {
	for _, name := range []string{"", "a.xz"} {
		var stored bytes.Buffer
		var format brackets
		out := started(t, name, &stored, nil, format.wrap)
		for range writeSize {
			out.PutByte('a')
		}
		out.Close()
		if stored.Len() > 0 || format.Writer != nil {
			t.Errorf("%q holds %.20q", name, &stored)
		}
	}
}

func TestAJobThatFailsLateWritesNoTrailer(t *testing.T) {
	var stored bytes.Buffer
	var format brackets
	out := started(t, "", &stored, nil, format.wrap)
	out.Put(make([]byte, writeSize+1))
	out.Close()
	if stored.Len() != writeSize+1 || format.closed != 1 {
		t.Errorf("%d bytes, closed %d times", stored.Len(), format.closed)
	}
}

func TestEachStagedFileIsWrapped(t *testing.T) {
	for _, c := range compressions {
		dir := t.TempDir()
		name := filepath.Join(dir, "a"+c.extensions[0])
		s, err := NewStaging(t.Context(), dir, name, OutputOptions{Overlap: true})
		testkit.Must(t, err)
		defer s.Close()
		all := []string{"a", "", "bc"}
		for _, rows := range all {
			_, err := s.Next(nil, new(brackets).wrap)
			testkit.Must(t, err)
			s.Output().Put([]byte(rows))
		}
		testkit.Must(t, s.Finish())
		for file, rows := range all {
			testkit.Must(t, s.Publish(int64(file), name, true))
			if got, err := read(t.Context(), name, nil); string(got) != "["+rows+"]" || err != nil || s.Output().BytesWritten() != 9 {
				t.Errorf("%s: %q, %v, counted as %d", c.name, got, err, s.Output().BytesWritten())
			}
		}
	}
}

func TestASmallOutputHasSmallBuffers(t *testing.T) {
	out := started(t, "", io.Discard, nil, nil)
	out.Put([]byte("a\n"))
	testkit.Must(t, out.Commit())
	if size := cap(out.buf) + cap(out.spare); size > firstWriteSize {
		t.Errorf("%d bytes", size)
	}
}

func TestAnOutputIsWrittenInPieces(t *testing.T) {
	var sizes []int
	testkit.Must(t, write(t.Context(), "", writerFunc(func(p []byte) (int, error) {
		sizes = append(sizes, len(p))
		return len(p), nil
	}), make([]byte, writeSize+1)))
	if want := append(slices.Repeat([]int{pieceSize}, writeSize/pieceSize), 1); !slices.Equal(sizes, want) {
		t.Errorf("writes of %v", sizes)
	}
}

func TestACallersWriterIsNotUsedAfterClose(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	err := write(ctx, "", writerFunc(func(p []byte) (int, error) {
		cancel()
		time.Sleep(20 * time.Millisecond) // Time for a Close that does not wait to return.
		calls++
		return len(p), nil
	}), make([]byte, 4*writeSize))
	if !errors.Is(err, context.Canceled) || calls != 1 {
		t.Errorf("%v after %d calls", err, calls)
	}
}

func TestAFaultInACallersCodeIsAnError(t *testing.T) {
	panicked := errors.New("panicked")
	for want, w := range map[error]writerFunc{
		panicked:         func([]byte) (int, error) { panic(panicked) },
		io.ErrShortWrite: func([]byte) (int, error) { return 0, nil },
		errs.ErrGoexit: func([]byte) (int, error) {
			runtime.Goexit()
			return 0, nil
		},
	} {
		for where, out := range map[string]*Output{
			"target": started(t, "a.gz", w, nil, nil),
			"rows":   started(t, "", io.Discard, nil, func(io.Writer) (io.WriteCloser, error) { return &brackets{Writer: w}, nil }),
		} {
			out.PutByte('a')
			if err := out.Commit(); !errors.Is(err, want) {
				t.Errorf("%s: %v, want %v", where, err, want)
			}
		}
	}
	for _, wrap := range []func(io.Writer) (io.WriteCloser, error){
		func(io.Writer) (io.WriteCloser, error) { panic("wrap") },
		func(io.Writer) (io.WriteCloser, error) { return &brackets{}, nil }, // Its Close panics.
	} {
		err := started(t, "", io.Discard, nil, wrap).Commit()
		if _, ok := errors.AsType[*errs.PanicError](err); !ok {
			t.Error(err)
		}
	}
}
