package ptaastest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// validation collects the validation errors of a well-formed request body.
type validation []string

func (v *validation) check(ok bool, format string, args ...any) {
	if !ok {
		*v = append(*v, fmt.Sprintf(format, args...))
	}
}

func (v *validation) required(field, value string) {
	v.check(strings.TrimSpace(value) != "", "%s is required", field)
}

func (v *validation) oneOf(field, value string, allowed []string) {
	v.check(slices.Contains(allowed, value), "%s must be one of %s", field, strings.Join(allowed, ", "))
}

// rejection returns a 422 reply with the collected errors, or nil if there are none.
func (v *validation) rejection() *reply {
	if len(*v) == 0 {
		return nil
	}
	return &reply{status: http.StatusUnprocessableEntity, header: http.Header{}, messages: *v}
}
