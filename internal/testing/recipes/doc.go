// Package recipes has the manual's snippets as test files, word for word, and their tests. A snippet that
// makes requests is tested with package faultinject, which fails each of its requests in turn.
package recipes
