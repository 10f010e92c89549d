package request

import "testing"

func TestRulesAfterAStrayBraceAreNotDropped(t *testing.T) {
	for _, source := range []string{`{"max_leases": 5}, "max_ttl": "1h"}`, `{"max_leases": 5}} "max_ttl": "1h"`, `{"max_leases": 5} {"max_ttl": "1h"}`} {
		if policy, err := ParsePolicy(source, true); err == nil {
			t.Errorf("%s was read as %+v", source, policy)
		}
	}
}
