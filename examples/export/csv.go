package main

import (
	"bufio"
	"encoding/csv"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// csvWriter writes the header, and returns a function that writes a row. Out keeps any
// error for its Flush.
func csvWriter(out *bufio.Writer) func(row) error {
	_, _ = out.WriteString("\ufeff") // Without this mark, Excel garbles accents.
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

// asText keeps a spreadsheet from running a cell as a formula, and a terminal from
// obeying it. A finding's text holds attack payloads.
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

// formulaStart matches a formula wherever a cell can begin. A spreadsheet whose separator is a semicolon
// or a tab ignores our quotes, and starts a cell after each of those, and after each line break.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([\p{Z}"]*[=+\-@＝＋－＠])`)

func dateTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.DateTime)
}
