// Package tfstate turns a Terraform state into a manifest of existing objects.
// It copies only what each provider's importer picks, so nothing sensitive.
package tfstate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sublet/sublet/shared/driver"
	"github.com/sublet/sublet/shared/lease"
	"github.com/sublet/sublet/shared/manifest"
	"github.com/sublet/sublet/shared/text"
)

// MaxSize bounds a state.
const MaxSize = 64 << 20

// instance is one object of a state, in either format.
type instance struct {
	Address   string          `json:"address"`
	Mode      string          `json:"mode"`
	Type      string          `json:"type"`
	Values    json.RawMessage `json:"values"`
	DependsOn []string        `json:"depends_on"`
}

// module is how `terraform show -json` nests them.
type module struct {
	Resources []instance `json:"resources"`
	Children  []module   `json:"child_modules"`
}

type state struct {
	Version   json.Number `json:"version"`
	Resources []struct {
		Module, Mode, Type, Name string
		Instances                []struct {
			Index        json.RawMessage `json:"index_key"`
			Attributes   json.RawMessage `json:"attributes"`
			Dependencies []string        `json:"dependencies"`
		}
	} `json:"resources"`

	FormatVersion string `json:"format_version"`
	Values        struct {
		Root module `json:"root_module"`
	} `json:"values"`
	Planned json.RawMessage `json:"planned_values"`
}

func (m module) all() []instance {
	instances := m.Resources
	for _, child := range m.Children {
		instances = append(instances, child.all()...)
	}
	return instances
}

const notAState = "not a Terraform state; give the state file, or the output of `terraform show -json`"

func read(data []byte) ([]instance, error) {
	data = text.StandardJSON(data)
	var s state
	// A decoder's own message may quote the state, which holds secrets.
	switch err := json.Unmarshal(data, &s); {
	case err != nil:
		var offset int64
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset = syntax.Offset
		} else if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			offset = mistyped.Offset
		}
		line := 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n"))
		return nil, fmt.Errorf("line %d: %s", line, notAState)
	case s.Planned != nil:
		return nil, errors.New("this is a plan, not a state; run `terraform show -json` without a plan file")
	case s.FormatVersion != "":
		return s.Values.Root.all(), nil
	case s.Version == "":
		return nil, errors.New("it has no version, so it is " + notAState)
	case strings.TrimSuffix(s.Version.String(), ".0") != "4":
		return nil, fmt.Errorf("the state has version %.10s, and Sublet reads version 4; give the output of `terraform show -json`", s.Version)
	}
	var instances []instance
	for _, r := range s.Resources {
		for _, i := range r.Instances {
			address := strings.TrimPrefix(r.Module+"."+r.Type+"."+r.Name, ".")
			if i.Index != nil {
				address += "[" + string(i.Index) + "]"
			}
			instances = append(instances, instance{address, r.Mode, r.Type, i.Attributes, i.Dependencies})
		}
	}
	return instances, nil
}

// Options shape the manifest.
type Options struct {
	Name, TTL string
	Mode      manifest.Mode
	// Project is for objects whose state does not name theirs.
	Project string
}

// Import drafts a manifest, and says what it left out and why.
func Import(data []byte, options Options, catalog driver.Catalog) (draft manifest.Draft, skipped []string, err error) {
	instances, err := read(data)
	if err != nil {
		return draft, nil, err
	}
	slices.SortStableFunc(instances, func(a, b instance) int { return cmp.Compare(a.Address, b.Address) })
	var identity []string
	names := map[string][]string{} // by address, without indexes
	for _, i := range instances {
		found, why := convert(i, catalog)
		if why != "" {
			skipped = append(skipped, i.Address+": "+why)
		}
		for _, existing := range found {
			if project, needed := existing.Spec["project"]; needed && project == "" {
				if existing.Spec["project"] = options.Project; options.Project == "" {
					return draft, nil, fmt.Errorf("%s: the state does not name its Google Cloud project; pass --project", i.Address)
				}
			}
			mode := options.Mode
			if kind, _ := catalog.Kind(existing.Kind); kind.NoAdopt {
				mode = manifest.Use
			}
			name := draft.Add(strings.Trim(strings.TrimSuffix(i.Address, "]")+"_"+existing.Suffix, `_"`), existing, mode)
			names[unindexed(i.Address)], identity = append(names[unindexed(i.Address)], name), append(identity, existing.Kind, existing.ID)
		}
	}
	switch count := len(draft.Resources); {
	case count == 0:
		return draft, skipped, errors.New("the state holds nothing that Sublet can import")
	case count > manifest.MaxResources:
		return draft, skipped, fmt.Errorf("the state holds %d resources, over the limit of %d a lease", count, manifest.MaxResources)
	}
	if options.Mode == manifest.Adopt {
		keepOrder(draft, instances, names)
	}
	// An adopted object is deleted when its lease expires, which must not come as a surprise.
	ttl := map[manifest.Mode]string{manifest.Adopt: "never", manifest.Watch: "30d"}[options.Mode]
	draft.Name, draft.TTL = cmp.Or(options.Name, "imported-"+lease.Digest(8, identity...)), cmp.Or(options.TTL, ttl)
	return draft, skipped, nil
}

func convert(i instance, catalog driver.Catalog) (found []driver.Existing, why string) {
	if i.Mode != "managed" {
		return nil, "a data source"
	}
	for _, provider := range catalog {
		if importer := provider.Import[i.Type]; importer != nil {
			found, err := importer(i.Values)
			if err != nil {
				return nil, err.Error()
			}
			return found, ""
		}
	}
	return nil, "Sublet has no such kind"
}

var index = regexp.MustCompile(`\[(\d+|"(?:[^"\\]|\\.)*")\]`)

// unindexed is an address as dependencies spell it: with no index on the resource or on its modules.
func unindexed(address string) string { return index.ReplaceAllString(address, "") }

// keepOrder carries Terraform's dependencies over, so that teardown follows them.
func keepOrder(draft manifest.Draft, instances []instance, names map[string][]string) {
	for _, i := range instances {
		var first []string
		for _, address := range i.DependsOn {
			first = append(first, names[unindexed(address)]...)
		}
		for _, name := range names[unindexed(i.Address)] {
			resource := draft.Resources[name]
			resource.DependsOn = first
			draft.Resources[name] = resource
		}
	}
}
