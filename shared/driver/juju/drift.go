package juju

import (
	"maps"
	"slices"
	"strconv"
)

// settings is the configuration of a model or an application, as read.
type settings map[string]struct {
	Value  any    `json:"value"`
	Source string `json:"source"`
}

// holds compares by the setting's type: Juju takes text and stores typed values.
func (s settings) holds(key, wanted string) bool {
	switch value := s[key].Value.(type) {
	case nil:
		return wanted == ""
	case string:
		return value == wanted
	case bool:
		flag, err := strconv.ParseBool(wanted)
		return err == nil && flag == value
	case float64:
		number, err := strconv.ParseFloat(wanted, 64)
		return err == nil && number == value
	}
	return true // a list or a map, which has no one spelling as text
}

// differ reports whether a wanted value is not set, or a dropped one still is.
func (s settings) differ(wanted map[string]string, earlier []string) bool {
	for key, value := range wanted {
		if !s.holds(key, value) {
			return true
		}
	}
	return len(s.dropped(wanted, earlier)) > 0
}

// dropped lists the keys that an earlier spec set, and that are no longer wanted.
// Keys that someone else set are left alone.
func (s settings) dropped(wanted map[string]string, earlier []string) []string {
	return slices.DeleteFunc(slices.Clone(earlier), func(key string) bool {
		_, kept := wanted[key]
		return kept || s[key].Source != "user" && s[key].Source != "model"
	})
}

// keysOf lists, in order, the keys of a config and any others.
func keysOf(config map[string]string, others ...string) []string {
	keys := slices.AppendSeq(slices.Clone(others), maps.Keys(config))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// overrides reports whether an optional value is set, and is not the actual one.
func overrides(wanted, actual string) bool { return wanted != "" && wanted != actual }

func differing(fields map[string]bool) []string {
	maps.DeleteFunc(fields, func(_ string, differs bool) bool { return !differs })
	return slices.Sorted(maps.Keys(fields))
}
