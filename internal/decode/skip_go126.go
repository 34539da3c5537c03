//go:build goexperiment.jsonv2 && !go1.27

package decode

import "encoding/json/v2"

// errUseDefault makes an unmarshal function pass a value on to the default reader. With the jsonv2 experiment, the JSON
// module is an alias for the standard library's package, which on Go 1.26 has its own sentinel for this.
var errUseDefault = json.SkipFunc
