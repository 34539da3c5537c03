// Package recipes has the manual's snippets as test files, word for word, and their tests. A snippet that
// makes requests is swept: each of its requests fails in turn.
package recipes
