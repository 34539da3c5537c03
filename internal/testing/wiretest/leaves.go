package wiretest

import (
	"encoding/json"
	"strconv"
	"testing"
)

// Leaves returns each scalar, null and empty array in a JSON text, by a path such as
// "/data/0/resource/id".
func Leaves(t testing.TB, text string) map[string]any {
	t.Helper()
	var root any
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	leaves := map[string]any{}
	var visit func(path string, v any)
	visit = func(path string, v any) {
		switch v := v.(type) {
		case map[string]any:
			for name, member := range v {
				visit(path+"/"+name, member)
			}
		case []any:
			if len(v) == 0 {
				leaves[path] = v
			}
			for i, element := range v {
				visit(path+"/"+strconv.Itoa(i), element)
			}
		default:
			leaves[path] = v
		}
	}
	visit("", root)
	return leaves
}
