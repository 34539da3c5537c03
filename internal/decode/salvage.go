package decode

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxSalvageDepth is how many levels of nested objects we search to find the field that is unreadable. It is limited
// because each level parses its bytes again.
const maxSalvageDepth = 4

// salvage decodes raw, which must be valid JSON, into out. It skips the fields that cannot be decoded, and returns them
// as faults. It fails if raw as a whole is the wrong kind of JSON value.
func salvage(raw jsontext.Value, out any) ([]Fault, error) {
	fits := func(v []byte) error { return json.Unmarshal(v, newLike(out), lenient) }
	var faults []Fault
	if err := fits(raw); err != nil {
		if raw.Kind() != '{' || fits([]byte("{}")) != nil {
			return nil, describe(err)
		}
		id := idOf(raw)
		raw, faults = dropMisfits(raw, fits, maxSalvageDepth)
		for i := range faults {
			faults[i].ID = cmp.Or(id, faults[i].ID)
		}
	}
	if err := json.Unmarshal(raw, out, lenient); err != nil {
		return nil, describe(err)
	}
	return faults, nil
}

// dropMisfits returns object without the fields for which fits returns an error, and a fault for each of those fields.
func dropMisfits(object []byte, fits func([]byte) error, depth int) (kept []byte, faults []Fault) {
	kept = []byte("{")
	dec := newDecoder(object)
	_ = eachField(dec, func(name string) error { // The caller has checked the syntax.
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		quoted, _ := jsontext.AppendQuote(nil, name) // It replaces what it cannot quote.
		fieldFits := func(v []byte) error { return fits(slices.Concat([]byte("{"), quoted, []byte(":"), v, []byte("}"))) }
		if err := fieldFits(value); err != nil {
			if depth == 1 || value.Kind() != '{' || fieldFits([]byte("{}")) != nil {
				faults = append(faults, Fault{Field: name, Err: describe(err)})
				return nil //nolint:nilerr // The error is reported as a fault.
			}
			var inner []Fault
			id := idOf(value)
			value, inner = dropMisfits(value, fieldFits, depth-1)
			for _, f := range inner {
				faults = append(faults, Fault{ID: cmp.Or(id, f.ID), Field: name + "." + f.Field, Err: f.Err})
			}
		}
		if len(kept) > 1 {
			kept = append(kept, ',')
		}
		kept = append(append(append(kept, quoted...), ':'), value...)
		return nil
	})
	return append(kept, '}'), faults
}

// idOf returns the "id" field of an object, or "".
func idOf(object []byte) string {
	var v struct {
		ID string `json:"id"`
	}
	_ = json.Unmarshal(object, &v, lenient) // An unreadable id is reported as a separate fault.
	return v.ID
}

// tokenOf returns the "token" field of an object, or "". A comment has its id there.
func tokenOf(object []byte) string {
	var v struct {
		Token string `json:"token"`
	}
	_ = json.Unmarshal(object, &v, lenient)
	return v.Token
}
