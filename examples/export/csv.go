package main

import (
	"bufio"
	"encoding/csv"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// csvWriter writes the header row, and returns a function that writes one row. Errors from writing the header can be
// ignored here, because out remembers them and returns them from Flush.
func csvWriter(out *bufio.Writer) func(row) error {
	_, _ = out.WriteString("\ufeff") // Without this byte order mark, Excel garbles accented letters.
	w := csv.NewWriter(out)
	w.UseCRLF = true
	write := func(cells ...string) error {
		for i := range cells {
			cells[i] = asText(cells[i])
		}
		defer w.Flush()
		return w.Write(cells)
	}
	_ = write(
		"org", "asset", "pentest", "id", "tag", "title", "category", "severity",
		"state", "targets", "created (UTC)", "updated (UTC)", "url",
	)
	return func(r row) error {
		return write(r.Org, r.AssetTitle, r.PentestTitle, r.ID, r.Tag, r.Title, r.TypeCategory, string(r.Severity),
			r.State.UIName(), strings.Join(r.AffectedTargets, "\n"), dateTime(r.CreatedAt), dateTime(r.UpdatedAt), r.WebURL)
	}
}

// asText escapes a cell so that a spreadsheet does not run it as a formula, and a terminal does not interpret its
// control characters. This matters because a finding's text often contains attack payloads.
func asText(cell string) string {
	cell = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) {
			return unicode.ReplacementChar
		}
		return r
	}, cell)
	cell = formulaStart.ReplaceAllString(cell, "$1'$2")
	if strings.IndexAny(cell, "\t\r\n") == 0 {
		return "'" + cell
	}
	return cell
}

// formulaStart matches the start of a formula anywhere that a cell could begin. A spreadsheet that uses a semicolon or
// a tab as its separator ignores our quotes, so it starts a new cell after each separator and each line break.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([\p{Z}"]*[=+\-@＝＋－＠])`)

func dateTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.DateTime)
}
