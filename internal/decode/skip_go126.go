//go:build goexperiment.jsonv2 && !go1.27

package decode

import "encoding/json/v2"

// errUseDefault makes an unmarshal function pass a value on to the default reader. Under
// this experiment the JSON module is an alias of the standard library's, which on Go 1.26
// has a sentinel of its own for that.
var errUseDefault = json.SkipFunc
