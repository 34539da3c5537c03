package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/demo"
	"github.com/ptaas/ptaas/ptaastest"
)

const seedVersion = 1

// seedFile is a stored format: it may gain fields, and any other change needs a new
// version and a migration.
type seedFile struct {
	Version int       `json:"version"`
	Orgs    []seedOrg `json:"orgs"`
}

type seedOrg struct {
	Name     string                `json:"name"`
	Assets   []ptaas.Asset         `json:"assets"`
	Pentests []ptaas.Pentest       `json:"pentests"`
	Findings []ptaas.Finding       `json:"findings"`
	Reports  []ptaas.PentestReport `json:"reports"`

	Engagements        []ptaas.Engagement        `json:"engagements"`
	EngagementFindings []ptaas.EngagementFinding `json:"engagement_findings"`
	DASTTargets        []ptaas.DASTTarget        `json:"dast_targets"`
	DASTFindings       []ptaas.DASTFinding       `json:"dast_findings"`
	Comments           []seedComment             `json:"comments"`
}

type seedComment struct {
	FindingID string `json:"finding_id"`
	ptaas.Comment
}

// world is a fake with its organizations.
type world struct {
	*ptaastest.Server
	orgs []*ptaastest.Org
}

// loadDemo returns a fake that holds the demo data.
func loadDemo(opts ...ptaastest.Option) (*world, error) {
	fake := new(world)
	err := catch(func() {
		fake.Server = ptaastest.New(opts...)
		fake.orgs = demo.Seed(fake.Server)
	})
	return fake, err
}

// load returns a fake that holds a seed file's data.
func load(data []byte, opts ...ptaastest.Option) (*world, error) {
	seed, err := parse(data)
	if err != nil {
		return nil, err
	}
	if len(seed.Orgs) > 0 && seed.Orgs[0].Name != "" {
		opts = append(slices.Clip(opts), ptaastest.WithOrgName(seed.Orgs[0].Name))
	}
	fake := new(world)
	if err := catch(func() { fake.Server = ptaastest.New(opts...) }); err != nil {
		return nil, err
	}
	fake.orgs = []*ptaastest.Org{fake.Org}
	for i, o := range seed.Orgs {
		if i > 0 {
			fake.orgs = append(fake.orgs, fake.AddOrg(cmp.Or(o.Name, fmt.Sprint("Organization ", i+1))))
		}
		if err := o.addTo(fake.orgs[i]); err != nil {
			fake.Close()
			return nil, fmt.Errorf("at /orgs/%d/%w", i, err)
		}
	}
	return fake, nil
}

func (o *seedOrg) addTo(org *ptaastest.Org) error {
	// An export may list a finding before its predecessor. The fake then links the two
	// when the predecessor comes, by its SuccessorID.
	toCome, successors := map[string]bool{}, map[string]string{}
	for _, f := range o.Findings {
		toCome[f.ID] = f.ID != ""
	}
	addFinding := func(f ptaas.Finding) {
		predecessor := f.PredecessorID
		if toCome[predecessor] {
			f.PredecessorID = ""
		}
		f.SuccessorID = cmp.Or(f.SuccessorID, successors[f.ID])
		if id := org.AddFinding(f).ID; toCome[predecessor] {
			successors[predecessor] = id
		}
		delete(toCome, f.ID)
	}
	return cmp.Or(
		each("assets", o.Assets, func(a ptaas.Asset) { org.AddAsset(a) }),
		each("pentests", o.Pentests, func(p ptaas.Pentest) { org.AddPentest(p) }),
		each("findings", o.Findings, addFinding),
		each("reports", o.Reports, func(r ptaas.PentestReport) { org.SetReport(r.ID, r) }),
		each("engagements", o.Engagements, func(e ptaas.Engagement) { org.AddEngagement(e) }),
		each("engagement_findings", o.EngagementFindings, func(f ptaas.EngagementFinding) { org.AddEngagementFinding(f) }),
		each("dast_targets", o.DASTTargets, func(t ptaas.DASTTarget) { org.AddDASTTarget(t) }),
		each("dast_findings", o.DASTFindings, func(f ptaas.DASTFinding) { org.AddDASTFinding(f) }),
		each("comments", o.Comments, func(c seedComment) { org.AddComment(c.FindingID, c.Comment) }),
	)
}

func each[T any](name string, list []T, add func(T)) error {
	for i, v := range list {
		if err := catch(func() { add(v) }); err != nil {
			return fmt.Errorf("%s/%d: %w", name, i, err)
		}
	}
	return nil
}

// catch turns the fake's report of misuse into an error.
func catch(f func()) (err error) {
	defer func() {
		p := recover()
		misuse, ok := p.(error)
		if _, bug := p.(runtime.Error); p != nil && (bug || !ok) {
			panic(p)
		}
		if ok {
			err = errors.New(strings.TrimPrefix(misuse.Error(), "ptaastest: "))
		}
	}()
	f()
	return nil
}

func parse(data []byte) (*seedFile, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		return nil, errors.New("the file is UTF-16: save it as UTF-8")
	}
	// The version comes first, since a later format may have fields that this one lacks.
	var head struct {
		Version int `json:"version"`
	}
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return nil, locate(data, err)
	case head.Version < 1:
		return nil, fmt.Errorf(`the file needs "version": %d`, seedVersion)
	case head.Version > seedVersion:
		return nil, fmt.Errorf("the file is of a later format, version %d: upgrade ptaas-fake", head.Version)
	}
	seed := new(seedFile)
	if err := json.Unmarshal(data, seed, json.RejectUnknownMembers(true)); err != nil {
		return nil, locate(data, err)
	}
	return seed, nil
}

// locate words a JSON error by its line, column and path.
func locate(data []byte, err error) error {
	var (
		offset  int64
		pointer jsontext.Pointer
	)
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, pointer, err = e.ByteOffset, e.JSONPointer, e.Err
	} else if e, ok := errors.AsType[*json.SemanticError](err); ok {
		offset, pointer, err = e.ByteOffset, e.JSONPointer, misfit(e)
	}
	before := data[:min(offset, int64(len(data)))]
	line, column := 1+bytes.Count(before, []byte("\n")), 1+utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("line %d, column %d, at %q: %w", line, column, cmp.Or(pointer, "/"), err)
}

// misfit says in JSON's words what a value should have been.
func misfit(e *json.SemanticError) error {
	switch {
	case e.GoType == reflect.TypeFor[time.Time]():
		return errors.New(`want a time such as "2024-03-08T10:00:00Z"`)
	case e.GoType == reflect.TypeFor[ptaas.Date]():
		return errors.New(`want a day such as "2024-03-08"`)
	case e.Err != nil || e.GoType == nil:
		return cmp.Or(e.Err, error(e))
	}
	kinds := map[reflect.Kind]string{reflect.Struct: "an object", reflect.Map: "an object", reflect.Slice: "an array", reflect.String: "a string", reflect.Bool: "true or false"}
	return fmt.Errorf("want %s", cmp.Or(kinds[e.GoType.Kind()], "a number"))
}
