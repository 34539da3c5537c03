// Package systemtest contains the tests of the module as a whole: retries, rate limits, hostile servers, HTTP/2,
// secrets, published samples, docs, fuzzing and benchmarks. They use only the exported API.
package systemtest
