package request

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sublet/sublet/shared/driver"
	"github.com/sublet/sublet/shared/manifest"
)

// Policy limits what requests may ask for. A nil list allows anything; its
// entries are shell patterns. Zero limits are none.
type Policy struct {
	Kinds           []string `json:"kinds"`
	Projects        []string `json:"projects"`
	Regions         []string `json:"regions"`
	Sizes           []string `json:"sizes"`
	ServiceAccounts []string `json:"service_accounts"`
	Secrets         []string `json:"secrets"`
	MaxResources    int      `json:"max_resources"`
	MaxLeases       int      `json:"max_leases"`
	MaxTTL          string   `json:"max_ttl"`
	AllowAdopt      bool     `json:"allow_adopt"`
	AllowWatch      bool     `json:"allow_watch"`
	AllowNever      bool     `json:"allow_never"`

	longest time.Duration
}

// ParsePolicy reads a policy in JSON over the defaults. Deployed, those deny
// whatever would lend a publisher Sublet's own rights.
func ParsePolicy(source string, deployed bool) (Policy, error) {
	policy := Policy{AllowAdopt: !deployed, AllowWatch: !deployed, AllowNever: !deployed}
	if strings.TrimSpace(source) != "" {
		if err := decodeStrictly([]byte(source), "the policy", &policy); err != nil {
			return Policy{}, err
		}
	}
	if deployed && policy.ServiceAccounts == nil {
		policy.ServiceAccounts = []string{}
	}
	for _, pattern := range slices.Concat(policy.Kinds, policy.Projects, policy.Regions, policy.Sizes, policy.ServiceAccounts, policy.Secrets) {
		if _, err := path.Match(pattern, ""); err != nil {
			return Policy{}, fmt.Errorf("%q: %w", pattern, err)
		}
	}
	if policy.MaxResources < 0 || policy.MaxLeases < 0 {
		return Policy{}, errors.New("max_resources and max_leases cannot be negative")
	}
	if policy.MaxTTL == "" {
		return policy, nil
	}
	var err error
	if policy.longest, err = manifest.ParseDuration(policy.MaxTTL); err != nil {
		return Policy{}, fmt.Errorf("max_ttl: %w", err)
	}
	return policy, nil
}

// Matches reports whether value fits one of the shell patterns. "*" alone fits anything.
func Matches(patterns []string, value string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, value)
		return matched || pattern == "*"
	})
}

func forbids(list []string, rule, value string) string {
	switch {
	case list == nil || Matches(list, value):
		return ""
	case len(list) == 0:
		return fmt.Sprintf("policy does not allow %.100q; the operator has listed no %s", value, rule)
	}
	return fmt.Sprintf("policy does not allow %.100q; its %s are %s", value, rule, strings.Join(list, ", "))
}

// CheckManifest refuses what can be told before any reference has a value.
func (p Policy) CheckManifest(m *manifest.Manifest) error {
	var faults []error
	// What bounds the lease is the shorter of the two.
	ttl := m.TTL
	if m.MaxTTL > 0 && (ttl == 0 || m.MaxTTL < ttl) {
		ttl = m.MaxTTL
	}
	if ttl == 0 && (!p.AllowNever || p.longest > 0) {
		faults = append(faults, errors.New("ttl: policy does not allow `never`; give a ttl (the operator's settings are allow_never and max_ttl)"))
	}
	faults = append(faults, p.CheckTTL(ttl))
	if p.MaxResources > 0 && len(m.Resources) > p.MaxResources {
		faults = append(faults, fmt.Errorf("resources: policy allows %d a lease (max_resources), and there are %d", p.MaxResources, len(m.Resources)))
	}
	for _, secret := range m.Secrets {
		if fault := forbids(p.Secrets, "secrets", secret); fault != "" {
			faults = append(faults, fmt.Errorf("${secret.%s}: %s", secret, fault))
		}
	}
	var problems manifest.Problems
	for _, r := range m.Resources {
		for _, problem := range p.checkResource(r) {
			if !slices.Contains(problems, problem) && len(problems) < 20 {
				problems = append(problems, problem)
			}
		}
	}
	if problems != nil {
		faults = append(faults, problems)
	}
	return errors.Join(faults...)
}

// CheckTTL refuses a lease that would run for too long from now.
func (p Policy) CheckTTL(ttl time.Duration) error {
	if p.longest > 0 && ttl > p.longest {
		return fmt.Errorf("ttl: policy allows at most %s (max_ttl), not %s", p.MaxTTL, manifest.FormatDuration(ttl.Round(time.Second)))
	}
	return nil
}

func (p Policy) checkResource(r *manifest.Resource) manifest.Problems {
	var problems manifest.Problems
	if fault := forbids(p.Kinds, "kinds", r.Kind.Name); fault != "" {
		problems = append(problems, r.Refuse("kind", fault))
	}
	if r.IfExists == manifest.Adopt && !p.AllowAdopt || r.IfExists == manifest.Watch && !p.AllowWatch {
		problems = append(problems, r.Refuse("if_exists", fmt.Sprintf("policy does not allow %s (allow_%[1]s)", r.IfExists)))
	}
	if p.Projects == nil && p.Regions == nil && p.Sizes == nil && p.ServiceAccounts == nil {
		return problems
	}
	resolved, _ := r.Resolve(manifest.Inputs{}) // Parse has reported any fault
	return append(problems, p.checkUses(r, resolved)...)
}

// CheckSpec refuses a resolved spec. The engine calls it again before each write,
// because a reference may supply what the manifest did not show.
func (p Policy) CheckSpec(r *manifest.Resource, resolved manifest.Resolved) error {
	if problems := p.checkUses(r, resolved); problems != nil {
		return problems
	}
	return nil
}

func (p Policy) checkUses(r *manifest.Resource, resolved manifest.Resolved) manifest.Problems {
	governed, ok := resolved.Spec.(driver.Governed)
	if !ok {
		return nil
	}
	lists := map[driver.Rule][]string{
		driver.Projects: p.Projects, driver.Regions: p.Regions, driver.Sizes: p.Sizes, driver.ServiceAccounts: p.ServiceAccounts,
	}
	var problems manifest.Problems
	for _, use := range governed.Uses() {
		field, _, _ := strings.Cut(use.Field, ".")
		field, _ = manifest.SplitName(field)
		if slices.Contains(resolved.Unknown, field) || r.Pinned() && !r.Sets(field) {
			continue
		}
		if fault := forbids(lists[use.Rule], string(use.Rule), use.Value); fault != "" {
			if slices.Contains(r.Sensitive(), field) {
				fault = "policy does not allow this value; see its " + string(use.Rule)
			}
			problems = append(problems, r.Refuse(use.Field, fault))
		}
	}
	return problems
}
