package ptaas_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/wiretest"
)

// withoutExtra are the resources that were released with no Extra. A map would stop == from
// comparing some of them. Every other resource must have it.
var withoutExtra = []string{"Org", "PentestReport", "PossibleStates", "Webhook"}

// TestEveryResourceKeepsUnknownFieldsAndLogsNoSecret calls each method of each service, so it
// also covers the resources that are yet to be added.
func TestEveryResourceKeepsUnknownFieldsAndLogsNoSecret(t *testing.T) {
	t.Parallel()
	const resource = `{"id":"x","token":"hunter2","status":"completed","ticketing_system":"x","surprise":"hunter2","logo":"hunter2","attachments":[{"download_url":"hunter2"}]}`
	listClient := wiretest.New(t, wiretest.Reply(200, wiretest.PageOf("", resource))).Client()
	client := wiretest.New(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("limit") || strings.HasSuffix(r.URL.Path, "/search") {
			wiretest.Reply(200, wiretest.PageOf("", resource))(w, r)
		} else {
			wiretest.Reply(200, `{"resource":`+resource+`}`)(w, r)
		}
	}).Client()

	found := map[string]bool{}
	for field, service := range reflect.ValueOf(client).Elem().Fields() {
		if !field.IsExported() {
			continue
		}
		for method, call := range service.Methods() {
			if method.Name == "Chain" { // It returns what Get does.
				continue
			}
			if call.Type().Out(0).Kind() == reflect.Slice { // It reads a list that has no pages.
				call = reflect.ValueOf(listClient).Elem().FieldByIndex(field.Index).Method(method.Index)
			}
			value, ok := resourceFrom(t, call)
			if !ok {
				continue
			}
			name := value.Type().Name()
			found[name] = true
			if !slices.Contains(withoutExtra, name) {
				require.True(t, value.FieldByName("Extra").IsValid(), "%s has no Extra", name)
				assert.EqualValues(t, `"hunter2"`, value.FieldByName("Extra").Interface().(map[string]json.RawMessage)["surprise"], "%s.%s", field.Name, method.Name)
			}
			if name == "Comment" {
				value.FieldByName("ID").SetString("x") // Its token is no secret.
			}
			var logged bytes.Buffer
			slog.New(slog.NewJSONHandler(&logged, nil)).Info("", "value", value.Interface(), "pointer", value.Addr().Interface())
			assert.NotContains(t, logged.String(), "hunter2", name)
		}
	}
	assert.Subset(t, slices.Collect(maps.Keys(found)), append([]string{"Finding", "Ticket"}, withoutExtra...))
}

// resourceFrom calls a method that returns a resource, a slice of them or a pager, and returns
// the first resource. It reports false for any other method.
func resourceFrom(t *testing.T, method reflect.Value) (reflect.Value, bool) {
	t.Helper()
	if kind := method.Type().Out(0).Kind(); kind != reflect.Pointer && kind != reflect.Slice {
		return reflect.Value{}, false
	}
	var args []reflect.Value
	for i := range method.Type().NumIn() - 1 { // The last is the call options.
		args = append(args, validArgument(t, method.Type().In(i)))
	}
	results := method.Call(args)
	if collect := results[0].MethodByName("Collect"); collect.IsValid() {
		return resourceFrom(t, collect)
	}
	require.True(t, results[1].IsNil(), "%v: %v", method.Type(), results[1])
	if results[0].Kind() == reflect.Slice {
		return results[0].Index(0).Elem(), true
	}
	return results[0].Elem(), true
}

// validArgument returns a value in which every text, list and time is set.
func validArgument(t *testing.T, typ reflect.Type) reflect.Value {
	t.Helper()
	value := reflect.New(typ).Elem()
	switch now := reflect.ValueOf(wiretest.Instant("2024-03-01T10:00:00Z")); {
	case typ == reflect.TypeFor[context.Context]():
		value.Set(reflect.ValueOf(t.Context()))
	case typ == now.Type():
		value.Set(now)
	case typ == reflect.TypeFor[*ptaas.Scoping]():
		value.Set(reflect.ValueOf(&ptaas.Scoping{Web: &ptaas.WebScoping{}}))
	case typ.Kind() == reflect.String:
		value.SetString("x")
	case typ.Kind() == reflect.Slice:
		value.Set(reflect.Append(value, validArgument(t, typ.Elem())))
	case typ.Kind() == reflect.Struct:
		for field, fieldValue := range value.Fields() {
			fieldValue.Set(validArgument(t, field.Type))
		}
	}
	return value
}

func TestJSONNumbersAreNumbers(t *testing.T) {
	t.Parallel()
	type counted struct {
		N json.Number `json:"n"`
	}
	srv := wiretest.New(t, wiretest.Reply(200, `{"n":7.50}`), wiretest.Reply(200, wiretest.PageOf("", `{"n":12345678901234567890}`, `{"n":"8"}`, `{"n":"nine"}`)))
	var got counted
	body := map[string]any{"in": counted{"1e3"}, "pointer": new(json.Number("2"))}
	require.NoError(t, srv.Client().Do(t.Context(), http.MethodPost, "/things", body, &got, ptaas.WithBodyField("n", json.Number("7"))))
	assert.JSONEq(t, `{"in":{"n":1e3},"pointer":2,"n":7}`, srv.Requests()[0].Body)
	assert.Equal(t, counted{"7.50"}, got)

	items, err := ptaas.NewPager[counted](srv.Client(), "/things", nil).Collect(t.Context())
	require.ErrorAs(t, err, new(*ptaas.DecodeError))
	assert.Equal(t, []*counted{{"12345678901234567890"}, {"8"}, {}}, items)
	require.ErrorContains(t, srv.Client().Do(t.Context(), http.MethodPost, "/things", counted{"seven"}, nil), "encoding the body")
}
