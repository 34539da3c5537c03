package ptaas

import (
	"fmt"
	"strings"
)

// This file has the helpers that the params and options of all resources share.

// lowerCase converts an enum value to the service's spelling. A filter in any other letter case would silently match
// nothing.
func lowerCase[S ~string](value S) S { return S(strings.ToLower(strings.TrimSpace(string(value)))) }

func isBlank[S ~string](value S) bool { return strings.TrimSpace(string(value)) == "" }

func required[S ~string](field string, value S) error {
	if isBlank(value) {
		return fmt.Errorf("%s is required", field)
	}
	return nil
}

// noBlanks returns an error if a list has a blank element.
func noBlanks[S ~string](field string, values []S) error {
	for i, value := range values {
		if isBlank(value) {
			return fmt.Errorf("%s[%d] is empty", field, i)
		}
	}
	return nil
}

// commaList joins values for a comma-separated field. It returns nil for nil.
func commaList(field string, values []string) (*string, error) {
	if values == nil {
		return nil, nil
	}
	for i, value := range values {
		if strings.Contains(value, ",") {
			return nil, fmt.Errorf("%s[%d] contains a comma, so the service would split it into two values", field, i)
		}
	}
	return new(strings.Join(values, ",")), noBlanks(field, values)
}
