package ptaastest

// Route is a row of the route table, for the tests that must cover every route.
type Route struct {
	Version int
	Pattern string
}

// Routes returns the routes of the API, without the file store's.
func Routes() (all []Route) {
	for _, r := range routes {
		if r.version != 0 {
			all = append(all, Route{r.version, r.pattern})
		}
	}
	return all
}
