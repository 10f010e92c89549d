package driver

import "fmt"

// Problem is one fault in a spec. Message names the likely fix, and does not
// quote a value that may be secret.
type Problem struct{ Field, Message string }

// Problems collects a spec's faults.
type Problems []Problem

// Add reports a fault in a field.
func (p *Problems) Add(field, format string, args ...any) {
	*p = append(*p, Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// AddIf reports a fault if there is one.
func (p *Problems) AddIf(faulty bool, field, format string, args ...any) {
	if faulty {
		p.Add(field, format, args...)
	}
}

// Require reports a fault unless a rule holds.
func (p *Problems) Require(holds bool, field, format string, args ...any) {
	p.AddIf(!holds, field, format, args...)
}
