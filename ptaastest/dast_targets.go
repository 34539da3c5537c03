package ptaastest

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/ptaas/ptaas"
)

type dastTarget struct {
	owned
	ptaas.DASTTarget
}

func (*dastTarget) noun() string { return "target" }

// AddDASTTarget seeds a scanner target, and returns it. The API returns Enabled as you set it, but the fake lets you
// scan a target even if it is disabled.
func (o *Org) AddDASTTarget(t ptaas.DASTTarget) (added *ptaas.DASTTarget) {
	o.s.test.Helper()
	o.s.do("AddDASTTarget", func() error {
		stored, err := o.addDASTTarget(t)
		if err == nil {
			added = new(stored.DASTTarget)
			added.Extra = cloneExtra(added.Extra)
		}
		return err
	})
	return added
}

func (o *Org) addDASTTarget(given ptaas.DASTTarget) (*dastTarget, error) {
	t := &dastTarget{o.own(), given}
	if err := checkExtra[ptaas.DASTTarget](t.Extra); err != nil {
		return nil, err
	}
	if err := o.s.ids.claim(&t.ID, "dt_"); err != nil {
		return nil, err
	}
	number := o.s.ids.count("target")
	t.Name = cmp.Or(t.Name, fmt.Sprint("Target ", number))
	t.URL = cmp.Or(t.URL, fmt.Sprintf("https://app%d.example.com", number))
	t.Extra = cloneExtra(t.Extra)
	insert(t.ID, t)
	return t, nil
}

type dastTargetJSON struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	URL     string `json:"url"`
	Enabled bool   `json:"enabled"`
}

func showDASTTarget(t *dastTarget) itemJSON {
	return item(withExtra(dastTargetJSON{t.ID, t.Name, t.URL, t.Enabled}, t.Extra), "")
}

func listDASTTargets(c *call) *reply {
	return newListing[*dastTarget](c, 10).page(tableOf[*dastTarget](c.org), showDASTTarget)
}

func getDASTTarget(_ *call, t *dastTarget) *reply { return newReply(http.StatusOK, showDASTTarget(t)) }
