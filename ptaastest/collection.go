package ptaastest

import (
	"fmt"
	"net/http"
	"reflect"

	"github.com/ptaas/ptaas/internal/misuse"
)

// resource is an object that belongs to an organization. To make a type a resource, embed owned and add a noun method.
// There is nothing to register, because the type's collection is created on first use.
type resource interface {
	row
	owner() *Org
	// noun returns the name of the type for error messages. It must work on a nil pointer.
	noun() string
}

type owned struct {
	record
	org *Org
}

func (o owned) owner() *Org { return o.org }

func (o *Org) own() owned { return owned{o.s.ids.newRecord(), o} }

// collection stores every resource of one type, both by id and in a table for each organization.
type collection[T resource] struct {
	byID   map[string]T
	tables map[*Org]*table[T]
}

func collectionOf[T resource](s *Server) *collection[T] {
	c, ok := s.collections[reflect.TypeFor[T]()].(*collection[T])
	if !ok {
		c = &collection[T]{byID: map[string]T{}, tables: map[*Org]*table[T]{}}
		s.collections[reflect.TypeFor[T]()] = c
	}
	return c
}

// tableOf returns an organization's resources of one type.
func tableOf[T resource](o *Org) *table[T] {
	c := collectionOf[T](o.s)
	if c.tables[o] == nil {
		c.tables[o] = &table[T]{}
	}
	return c.tables[o]
}

func insert[T resource](id string, object T) {
	collectionOf[T](object.owner().s).byID[id] = object
	tableOf[T](object.owner()).add(object)
}

func remove[T resource](id string, object T) {
	delete(collectionOf[T](object.owner().s).byID, id)
	tableOf[T](object.owner()).remove(object)
}

// change runs edit and then updates the table. Use it to modify any field that a list sorts or filters by.
func change[T resource](object T, edit func()) { tableOf[T](object.owner()).change(object, edit) }

// find returns o's resource with that id.
func find[T resource](o *Org, id string) (T, error) {
	object, ok := collectionOf[T](o.s).byID[id]
	if !ok {
		return object, misuse.UnknownIDError{Noun: object.noun(), ID: id}
	}
	if object.owner() != o {
		owner := object.owner().name
		return object, fmt.Errorf("the %s %q belongs to the organization %q, not to %q", object.noun(), id, owner, o.name)
	}
	return object, nil
}

func has[T resource](o *Org, id string) bool {
	_, err := find[T](o, id)
	return err == nil
}

// on wraps a handler that needs the resource named by {id} in the path. It responds with 404 if there is no such
// resource, and with 403 if the resource belongs to another organization.
func on[T resource](handle func(*call, T) *reply) handler {
	return func(c *call) *reply {
		object, ok := collectionOf[T](c.s).byID[c.req.PathValue("id")]
		if !ok {
			return problem(http.StatusNotFound, "no such %s", object.noun())
		}
		if object.owner() != c.org {
			return problem(http.StatusForbidden, "the %s belongs to another organization", object.noun())
		}
		return handle(c, object)
	}
}

// findOrFirst is like find, except that for an empty id it returns the organization's first resource of that type. If
// there is none, it calls add to create one.
func findOrFirst[T resource](o *Org, id string, add func() (T, error)) (T, error) {
	all := tableOf[T](o).rows()
	switch {
	case id != "":
		return find[T](o, id)
	case len(all) > 0:
		return all[0], nil
	}
	return add()
}
