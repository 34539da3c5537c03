// Package listmodel has two models of a list of findings that changes while it is read. [Shifting] is for the
// pager, and [Updating] for Changes. They respond with literal JSON and share no code with the fake.
package listmodel
