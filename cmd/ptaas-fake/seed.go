package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ptaas/ptaas"
	"github.com/ptaas/ptaas/internal/testing/demo"
	"github.com/ptaas/ptaas/ptaastest"
)

const seedVersion = 1

// seedFile is a format that users store. You may add fields, but any other change needs a new version and a migration.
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

// loadDemo returns a fake that contains the demo data.
func loadDemo(opts ...ptaastest.Option) (*world, error) {
	fake := new(world)
	err := catch(func() {
		fake.Server = ptaastest.New(opts...)
		fake.orgs = demo.Seed(fake.Server)
	})
	return fake, err
}

// load returns a fake that contains a seed file's data.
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
	// An export may list a finding before its predecessor, but the fake rejects an unknown PredecessorID. So such a
	// finding is added without it, and the two are linked later through the predecessor's SuccessorID.
	toCome := map[string]bool{}
	successors := map[string]string{}
	for _, f := range o.Findings {
		toCome[f.ID] = f.ID != ""
	}
	addFinding := func(f ptaas.Finding) {
		predecessor := f.PredecessorID
		if toCome[predecessor] {
			f.PredecessorID = ""
		}
		f.SuccessorID = cmp.Or(f.SuccessorID, successors[f.ID])
		added := org.AddFinding(f)
		if toCome[predecessor] {
			successors[predecessor] = added.ID
		}
		delete(toCome, f.ID)
	}
	var s seeder
	each(&s, "assets", o.Assets, func(a ptaas.Asset) { org.AddAsset(a) })
	each(&s, "pentests", o.Pentests, func(p ptaas.Pentest) { org.AddPentest(p) })
	each(&s, "findings", o.Findings, addFinding)
	each(&s, "reports", o.Reports, func(r ptaas.PentestReport) { org.SetReport(r.ID, r) })
	each(&s, "engagements", o.Engagements, func(e ptaas.Engagement) { org.AddEngagement(e) })
	each(&s, "engagement_findings", o.EngagementFindings, func(f ptaas.EngagementFinding) { org.AddEngagementFinding(f) })
	each(&s, "dast_targets", o.DASTTargets, func(t ptaas.DASTTarget) { org.AddDASTTarget(t) })
	each(&s, "dast_findings", o.DASTFindings, func(f ptaas.DASTFinding) { org.AddDASTFinding(f) })
	each(&s, "comments", o.Comments, func(c seedComment) { org.AddComment(c.FindingID, c.Comment) })
	return s.err
}

// seeder keeps the first error, after which nothing more is added.
type seeder struct{ err error }

// each adds the items of one list. An error includes the list's name and the item's index.
func each[T any](s *seeder, name string, list []T, add func(T)) {
	for i, item := range list {
		if s.err != nil {
			return
		}
		if err := catch(func() { add(item) }); err != nil {
			s.err = fmt.Errorf("%s/%d: %w", name, i, err)
		}
	}
}

// catch runs f. If the fake panics because it was misused, catch returns that as an error.
func catch(f func()) (err error) {
	defer func() {
		p := recover()
		if p == nil {
			return
		}
		reported, isError := p.(error)
		_, isBug := p.(runtime.Error)
		if !isError || isBug || errors.Unwrap(reported) == nil {
			panic(p)
		}
		err = errors.Unwrap(reported) // Unwrapping drops the "ptaastest:" prefix.
	}()
	f()
	return nil
}

func parse(data []byte) (*seedFile, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("the file is not valid UTF-8: save it as UTF-8")
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	// Read the version first, because a newer format may have fields that would be rejected as unknown.
	var head struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(data, &head)
	if err != nil {
		return nil, locate(data, err)
	}
	if head.Version < 1 {
		return nil, fmt.Errorf(`the file needs "version": %d`, seedVersion)
	}
	if head.Version > seedVersion {
		return nil, fmt.Errorf("the file uses a newer format, version %d: upgrade ptaas-fake", head.Version)
	}
	seed := new(seedFile)
	if err := json.Unmarshal(data, seed, json.RejectUnknownMembers(true)); err != nil {
		return nil, locate(data, err)
	}
	return seed, nil
}

// locate rewrites a JSON error to include its line, column and path.
func locate(data []byte, err error) error {
	var (
		offset  int64
		pointer jsontext.Pointer
	)
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = e.ByteOffset
		pointer = e.JSONPointer
		err = e.Err
	} else if e, ok := errors.AsType[*json.SemanticError](err); ok {
		offset = e.ByteOffset
		pointer = e.JSONPointer
		err = describeMismatch(e)
	}
	before := data[:min(offset, int64(len(data)))]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("line %d, column %d, at %q: %w", line, column, cmp.Or(pointer, "/"), err)
}

// describeMismatch says what a value should have been, in terms of JSON types rather than Go types.
func describeMismatch(e *json.SemanticError) error {
	switch {
	case e.GoType == reflect.TypeFor[time.Time]():
		return errors.New(`want a time such as "2024-03-08T10:00:00Z"`)
	case e.GoType == reflect.TypeFor[ptaas.Date]():
		return errors.New(`want a date such as "2024-03-08"`)
	case e.Err != nil:
		return e.Err
	case e.GoType == nil:
		return e
	}
	return fmt.Errorf("want %s", cmp.Or(jsonKinds[e.GoType.Kind()], "a number"))
}

var jsonKinds = map[reflect.Kind]string{
	reflect.Struct: "an object",
	reflect.Map:    "an object",
	reflect.Slice:  "an array",
	reflect.String: "a string",
	reflect.Bool:   "true or false",
}
