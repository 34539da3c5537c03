package ptaas

import "strings"

func descending[S ~string](order S) S {
	if order == "" || strings.HasPrefix(string(order), "-") {
		return order
	}
	return "-" + order
}
