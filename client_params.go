package ptaas

import (
	"fmt"
	"strings"
)

// This file has what the params and options of all resources share.

// lowerCase spells an enum value as the service does. In a filter, another case would silently
// match nothing.
func lowerCase[S ~string](value S) S { return S(strings.ToLower(strings.TrimSpace(string(value)))) }

func isBlank[S ~string](value S) bool { return strings.TrimSpace(string(value)) == "" }

func required[S ~string](field string, value S) error {
	if isBlank(value) {
		return fmt.Errorf("%s is required", field)
	}
	return nil
}

// noBlanks refuses a list that has a blank element.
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
			return nil, fmt.Errorf("%s[%d] holds a comma, and the service would split it in two", field, i)
		}
	}
	return new(strings.Join(values, ",")), noBlanks(field, values)
}
