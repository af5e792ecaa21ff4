package instant

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/itchyny/timefmt-go"
	"pgregory.net/rapid"
)

// check reads text under a format, or under none if it is "". want is a time in RFC 3339 or an error.
func check(t *testing.T, format, text string, want any) {
	t.Helper()
	p := NewParser([]string{format})
	r, err := p.Parse([]byte(text))
	if p.Reads([]byte(text)) != (err == nil) {
		t.Errorf("%q as %q: Reads disagrees with %v", text, format, err)
	}
	if wantErr, ok := want.(error); ok {
		if !errors.Is(err, wantErr) {
			t.Errorf("%q as %q is %v, %v; want %v", text, format, r.Time, err, want)
		}
	} else if err != nil || r.Time.Format(time.RFC3339Nano) != want || r.BuiltIn != (format == "") {
		t.Errorf("%q as %q is %+v, %v; want %s", text, format, r, err, want)
	}
}

func drawTime(t *rapid.T) time.Time {
	zone := time.FixedZone("", rapid.IntRange(-48, 56).Draw(t, "quarters")*15*60)
	return time.Unix(rapid.Int64Range(-3e10, 2e11).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds")).In(zone)
}

func TestBuiltInFormsAgreeWithPackageTime(t *testing.T) {
	layouts := []string{
		time.RFC3339Nano, time.DateTime, "2006-01", "2006-01-02T15:04", "2006-01-02 15:04:05,000 -0700", "20060102", "20060102T150405Z0700",
		time.RFC1123Z, "02/Jan/2006:15:04:05 -0700",
	}
	for _, date := range []string{
		time.DateOnly, "2006/01/02", "2006/1/2", "2006-1-2", "2006.01.02", "2006-Jan-02", "2 Jan 2006", "02 January 2006", "2 Jan. 2006", "2 Jan, 2006",
		"Jan 2, 2006", "January 2 2006", "Jan. _2, 2006", "Jan-02-2006", "02-Jan-2006", "2.Jan.2006", "02.01.2006", "2.1.2006",
		"Mon, 2 Jan 2006", "Monday, January 2, 2006", "Mon. 2.1.2006",
	} {
		for _, clock := range []string{"", " 15:04", ", 3:04 PM", " 3:04:05pm", "T15:04:05.999999999Z07:00", " 15:04:05 GMT", " 3:04\u202fPM -0700", " 15:04 UTC"} {
			layouts = append(layouts, date+clock)
		}
	}
	p := NewParser(nil)
	rapid.Check(t, func(t *rapid.T) {
		at := drawTime(t)
		for _, layout := range layouts {
			text := at.Format(layout)
			want, err := time.Parse(layout, text)
			if err != nil {
				t.Fatal(err)
			}
			for _, text := range []string{text, strings.ToLower(text), strings.ToUpper(text)} {
				if got, err := p.Parse([]byte(text)); err != nil || got != (Reading{Time: want.UTC(), BuiltIn: true}) {
					t.Fatalf("%q is %+v, %v; want %v", text, got, err, want)
				}
			}
		}
	})
}

func TestBuiltInForms(t *testing.T) {
	for _, text := range []string{"9 Sept 2024", "9 Sept. 2024", "SEPT. 9, 2024", "9-sept-2024", "Mon 9.Sept.2024", "2024-09-08T24:00"} {
		check(t, "", text, "2024-09-09T00:00:00Z")
	}
	for _, text := range []string{
		"2024", "2024-03-15T10-15", "2024-03-15 10", "2024-13-01", "2024-01-01T24:01", "2024-01-01T10:00:00.", "03/04/2024", "13/04/2024", "03-04-2024", "3 4 2024", "2024 3 4", "03.15.2024",
		"15.03.24", "15 Mar 24", "15 Mar 20245", "115 Mar 2024", "24/03/15", "2024/03-15", "15 Mar", "Mar 2024", "15 Ma 2024", "15 Marx 2024", "Mon",
		"15 Mar 2024 10", "15 Mar 2024 13:00 PM", "15 Mar 2024 10:60", "15 Mar 2024 10:00 +1", "15 Mar 2024 10:00 +01:", "15 Mar 2024 10:00 GMT+1", "15 Mar 2024,",
	} {
		check(t, "", text, errNotISO)
	}
	for _, text := range []string{"2023-02-29", "2023/2/29", "31 Apr 2024", "Feb 30, 2024 10:00", "29.02.1900"} {
		check(t, "", text, errNoSuchDay)
	}
	for _, text := range []string{"Mon, 11 Mar 2024 10:00:00 EST", "2024-01-01 10:00 IST"} {
		check(t, "", text, errZoneName)
	}
}

func TestFormatsAgreeWithTimefmt(t *testing.T) {
	formats := []string{
		"%d/%m/%Y %T.%f %z", "%D %r", "%x %X", "%c", "%v %R", "%A, %B %e %Y %l:%M %P", "%C%y%m%d %k:%M%S", "%Y-%j %I", "%G-W%V-%u", "%g%V", "%G",
		"%Y %U %w", "%Y %W %a", "%Y %U", "%Y %W", "%s", "%s %z", "%F%t%T%n%:z", "%F %T %::z", "%F %T %:::z", "%h %Y %%", "%H%M%S%f%d", "%j",
	}
	rapid.Check(t, func(t *rapid.T) {
		at := drawTime(t)
		for _, format := range formats {
			text := timefmt.Format(at, format)
			want, err := timefmt.Parse(text, format)
			if err != nil {
				t.Fatal(err)
			}
			got, err := newFormat(format).parse([]byte(text))
			// Two digits may put week 53 in another century's year, which lacks it.
			if format == "%g%V" && strings.HasSuffix(text, "53") && errors.Is(err, errNoSuchDay) {
				continue
			}
			if err != nil || !got.Time.Equal(want) {
				t.Fatalf("%q as %q is %v, %v; want %v", text, format, got.Time, err, want)
			}
		}
	})
}

func TestFormats(t *testing.T) {
	for _, c := range []struct {
		format, text string
		want         any
	}{
		{"%b %e %H:%M", "Feb 29 09:00", "1904-02-29T09:00:00Z"},
		{"%b %e %H:%M", "Mar  1 09:00", "1904-03-01T09:00:00Z"},
		{"%b %d", "Feb 30", errNoSuchDay},
		{"%d/%m/%Y %H:%M %p", "01/03/2024 1:00 PM", "2024-03-01T13:00:00Z"},
		{"%d/%m/%Y %H:%M %p", "01/03/2024 12:05 am", "2024-03-01T00:05:00Z"},
		{"%Y %%S", "2024 %S", "2024-01-01T00:00:00Z"},
		{"%Y %Q", "2024 Q", errNotFormat},
		{"%Y %", "2024 %", errNotFormat},

		{"%d.%m.%Y %T.%f", "1.5.2024 17:38:20", "2024-05-01T17:38:20Z"},
		{"%d.%m.%Y %T.%f", "1.5.2024 17:38:20.10", "2024-05-01T17:38:20.1Z"},
		{"%T.%f %d.%m.%Y", "17:38:20.123456789999 1.5.2024", "2024-05-01T17:38:20.123456789Z"},
		{"%T,%f %z", "17:38:20,1234567 +0100", "1900-01-01T16:38:20.1234567Z"},
		{"%T.%d", "17:38:20.15", "1900-01-15T17:38:20Z"},
		{"%T.%N", "17:38:20.000000001", "1900-01-01T17:38:20.000000001Z"},
		{"%T,%3N", "17:38:20,025", "1900-01-01T17:38:20.025Z"},
		{"%T.%6N", "17:38:20", "1900-01-01T17:38:20Z"},
		{"%T:%L", "17:38:20:250", "1900-01-01T17:38:20.25Z"},
		{"%H%M%S%9N", "173820123456789", "1900-01-01T17:38:20.123456789Z"},
		{"%T.%L%Y", "17:38:20.2502024", "2024-01-01T17:38:20.25Z"},

		{"%s", "1709251200.5", "2024-03-01T00:00:00.5Z"},
		{"%s", "-1.5", "1969-12-31T23:59:58.5Z"},
		{"%s", "-0.5", "1969-12-31T23:59:59.5Z"},
		{"at %s.%N", "at -0.000000001", "1969-12-31T23:59:59.999999999Z"},
		{"%s%3N", "1709251200250", "2024-03-01T00:00:00.25Z"},
		{"%s%N", "1709251200000000001", "2024-03-01T00:00:00.000000001Z"},
		{"%s%L", "-5", "1969-12-31T23:59:59.995Z"},
		{"%s", "18446744073709551617", errNotFormat},
		{"%s", "-", errNotFormat},

		{"%-d/%-m/%Y %-H:%-M", "1/3/2024 9:5", "2024-03-01T09:05:00Z"},
		{"%_d/%_m/%Y %_I %^p", "1/ 3/2024  9 PM", "2024-03-01T21:00:00Z"},
		{"%Y%_m%_d", "2024 112", "2024-01-12T00:00:00Z"},
		{"%0e %^b %4Y", "01 MAR 2024", "2024-03-01T00:00:00Z"},
		{"%Y %_j", "2024   5", "2024-01-05T00:00:00Z"},

		{"%d %b %y", "9 Sept 24", "2024-09-09T00:00:00Z"},
		{"%d %b %y", "9 sep. 24", "2024-09-09T00:00:00Z"},
		{"%d %B %y", "9 SEPT. 24", "2024-09-09T00:00:00Z"},
		{"%a %b %d", "Tues. Jan. 5", "1904-01-05T00:00:00Z"},
		{"%b. %d", "Sept. 9", "1904-09-09T00:00:00Z"},
		{"%d.%b.%y", "9.Sep.24", "2024-09-09T00:00:00Z"},
		{"%d%bT%H", "9SepT10", "1904-09-09T10:00:00Z"},
		{"%d %b", "9 Se", errNotFormat},

		{"%Y-%j", "2024-366", "2024-12-31T00:00:00Z"},
		{"%Y %j", "2023 366", errNoSuchDay},
		{"%G-W%V-%u", "2020-W53-7", "2021-01-03T00:00:00Z"},
		{"%G-W%V-%u", "2023-W53-1", errNoSuchDay},
		{"%G-W%V", "2023-W53", errNoSuchDay},
		{"%Y-W%V", "2023-W10", errNotFormat},
		{"%Y %U %w", "2024 00 0", errNoSuchDay},
		{"%Y %W %a", "2024 53 Wed", errNoSuchDay},
		{"%Y %U", "2024 00", "2023-12-31T00:00:00Z"},
		{"%Y %W", "2024 00", errNoSuchDay},
		{"%Y %W", "2023 53", errNoSuchDay},

		{"%F %R %Z", "2024-05-01 12:00 +08", "2024-05-01T04:00:00Z"},
		{"%F %R %Z", "2024-05-01 12:00 -0330", "2024-05-01T15:30:00Z"},
		{"%+", "Wed May  1 12:00:00 -03 2024", "2024-05-01T15:00:00Z"},
		{"%F %Z", "2024-01-01 GMT", "2024-01-01T00:00:00Z"},
		{"%F %Z", "2024-01-01 EST", errZoneName},
		{"%F %z %Z", "2024-01-01 -0500 EST", "2024-01-01T05:00:00Z"},
		{"%F %R EST", "2024-01-01 10:00 EST", "2024-01-01T10:00:00Z"},
	} {
		check(t, c.format, c.text, c.want)
	}
}

func TestEveryWeekAndDayThatAYearHasIsReadAndNoOther(t *testing.T) {
	for _, format := range []string{"%G %V %w", "%Y %U %w", "%Y %W %w"} {
		f := newFormat(format)
		days := map[string]time.Time{}
		for day := time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 2030; day = day.AddDate(0, 0, 1) {
			days[timefmt.Format(day, format)] = day
		}
		for i := range 28 * 54 * 7 {
			text := fmt.Sprintf("%d %02d %d", 2000+i/7/54, i/7%54, i%7)
			got, err := f.parse([]byte(text))
			if want, exists := days[text]; exists != (err == nil) || !got.Time.Equal(want) {
				t.Fatalf("%q as %q is %v, %v; want %v", text, format, got.Time, err, want)
			}
		}
	}
}

func TestAmbiguities(t *testing.T) {
	for _, c := range []struct {
		formats, text string
		want          Ambiguity
		says          string
	}{
		{"%d/%m/%Y", "15/06/24", ShortYear, `"15/06/24" was read as in the year 24; for years of two digits, add a --time-format with %y`},
		{"%d/%m/%Y", "1/1/0001", None, ""},
		{"%d/%m/%y|%d/%m/%Y", "15/06/24", None, ""},
		{"%d/%m/%Y|%m/%d/%Y", "2/2/2024", None, ""},
		{"%d/%m/%Y|%m/%d/%Y", "1/2/2024", TwoFormats, `as 2024-01-02T00:00:00Z by "%m/%d/%Y", but is 2024-02-01T00:00:00Z by "%d/%m/%Y"; give only`},
		{"%F|%Y-%d-%m", "2024-01-02", TwoFormats, `by "%F"`},
		{"%Y-%d-%m", "2024-01-02", BuiltInDiffers, "is 2024-01-02T00:00:00Z by ISO 8601"},
		{"%m.%d.%Y", "01.02.2024", BuiltInDiffers, "is 2024-02-01T00:00:00Z by a built-in form"},
		{"%m.%d.%Y", "13.02.2024", None, ""},
		{"%d.%m.%Y", "01.02.2024", None, ""},
	} {
		p := NewParser(strings.Split(c.formats, "|"))
		r, err := p.Parse([]byte(c.text))
		says := p.Explain([]byte(c.text))
		if err != nil || r.Ambiguity != c.want || !strings.Contains(says, c.says) || (says == "") != (c.want == None) {
			t.Errorf("%q as %s is %+v, %v: %s", c.text, c.formats, r, err, says)
		}
	}
}

func TestMessages(t *testing.T) {
	for _, c := range [][3]string{
		{"", "03/04/2024", `"03/04/2024" is not an ISO 8601 date or time; it reads with --time-format '%d/%m/%Y' or '%m/%d/%Y'`},
		{"", "13/04/2024 1:05 PM", "it reads with --time-format '%d/%m/%Y %I:%M %p'"},
		{"", "03-04-2024", "'%d-%m-%Y' or '%m-%d-%Y'"},
		{"", "32881", "compares as :num, and --time-format gives any other way of writing times"},
		{"", "31.02.2024", "not a day of the calendar; say how times are written with --time-format, such as '%d/%m/%Y %H:%M'"},
		{"", "1 Mar 2024 10:00 EST", "a --time-format that spells out its name reads them as UTC"},
		{"", "never", `pass --missing "never"`},
		{"", strings.Repeat("1", 1001), `"... is over the limit of 1000 bytes for a time`},
		{"%D", "1", `"1" is not a time in the given format; check --time-format "%D", which may be given more than once`},
	} {
		if _, err := NewParser([]string{c[0]}).Parse([]byte(c[1])); err == nil || !strings.HasSuffix(err.Error(), c[2]) {
			t.Errorf("%q as %q: %v", c[1], c[0], err)
		}
	}
}

// A shuffle's partitions depend on this.
func TestTimeWithNoYearHashesAsIn1900(t *testing.T) {
	p := NewParser([]string{"%b %d"})
	for text, want := range map[string]string{"Jan 5": "1900-01-05", "Feb 29": "1900-03-01", "Mar 1": "1900-03-01", "1904-03-01": "1904-03-01"} {
		if r, err := p.Parse([]byte(text)); err != nil || r.HashTime().Format(time.DateOnly) != want {
			t.Errorf("%q hashes as %v, %v; want %s", text, r.HashTime(), err, want)
		}
	}
}

var samples = []struct{ name, format, text string }{
	{"ISO", "", "2024-03-01T10:30:00.5+01:00"},
	{"common", "", "Mon, 11 Mar 2024 10:00:00 GMT"},
	{"format", "%d/%b/%y %T %z", "01/Mar/24 10:30:00.5 +0100"},
}

func TestReadingDoesNotAllocate(t *testing.T) {
	for _, c := range samples {
		p, text := NewParser([]string{"%m/%d/%Y", c.format}), []byte(c.text)
		allocations := testing.AllocsPerRun(10, func() {
			if _, err := p.Parse(text); err != nil || p.Reads(text[:3]) {
				t.Fatal(c.text, err)
			}
		})
		if allocations > 0 {
			t.Errorf("%q: %v allocations", c.text, allocations)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, c := range samples {
		b.Run(c.name, func(b *testing.B) {
			p, text := NewParser([]string{c.format}), []byte(c.text)
			for b.Loop() {
				if _, err := p.Parse(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
