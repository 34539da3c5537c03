//go:build !goexperiment.jsonv2 || go1.27

package decode

import "errors"

// errUseDefault makes an unmarshal function pass a value on to the default reader.
var errUseDefault = errors.ErrUnsupported
