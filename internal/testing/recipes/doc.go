// Package recipes has the manual's snippets as test files, word for word, and their tests. Each file is named after a
// page. A snippet that is safe to repeat is tested with package faultinject, which fails each of its requests in turn.
package recipes
