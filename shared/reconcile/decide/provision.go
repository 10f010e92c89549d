package decide

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sublet/sublet/shared/driver"
	"github.com/sublet/sublet/shared/lease"
	"github.com/sublet/sublet/shared/manifest"
)

// mostSends bounds the creates of one attempt, for kinds that allow a re-send.
const mostSends = 3

// intent is a create that has been decided on and has no mark yet.
type intent struct {
	resource *lease.Resource
	spec     *spec
	account  string
	memo     any
	succeeds *lease.Holding
}

// MissingSecrets names the variables that a manifest needs and that are not set.
func MissingSecrets(m *manifest.Manifest, secrets map[string]string) error {
	var missing []error
	for _, name := range m.Secrets {
		if _, known := secrets[name]; !known {
			missing = append(missing, fmt.Errorf("${secret.%s} has no value; set SUBLET_SECRET_%[1]s where Sublet runs", name))
		}
	}
	return errors.Join(missing...)
}

// pursue brings a resource's holding to its spec.
func (l *Lease) pursue(r *lease.Resource, s *spec, h *lease.Holding) []intent {
	read := l.reads[h]
	var object *driver.Object
	if read != nil {
		object = read.object
	}
	switch {
	case h.ID == "":
		l.resend(s, h, read)
		return nil
	case h.Step == lease.Succeeding, object == nil && h.Phase != lease.Ended:
		return nil
	}

	d := compare(s, h, object, l.up())
	if broken := h.Phase == lease.Failed || h.Phase == lease.Stopping; broken {
		d.via, d.why = driver.Replacement, cmp.Or(h.Reason, "it is "+string(h.Phase))
		if !h.Owned() || l.awaited(h) {
			l.fail(r, d.why)
			return nil
		}
	} else if h.Phase == lease.Ended && len(d.changed) > 0 {
		d.via, d.why = driver.Replacement, "its spec has changed"
	}
	if d.via != driver.ByTags {
		return l.replace(r, s, h, d)
	}

	if object != nil {
		if fault := Disputed(s.want.Kind, h, object); fault != "" && l.now.Before(h.InFlight) {
			set(l, &r.Reason, waitingOut) // it may have moved the mark, which reads do not show yet
			return nil
		} else if fault != "" {
			l.fail(r, fault+"; to make another, pass --replace "+r.Name+" and then `sublet forget` this one")
			return nil
		}
	}
	// An update may change an early output, such as the name.
	if !r.Conforms && len(d.changed) == 0 {
		r.Conforms, l.moved = true, true
	}
	l.Dirty = l.Dirty || string(h.Local) != string(s.local)
	h.Local, h.Aliases = s.local, freshAliases(r, s.want, h.ID)
	switch {
	case len(d.changed) > 0:
		l.update(r, s, h, object, d)
	case h.Phase == lease.Ready || h.Phase == lease.Ended:
		h.Applied, h.Ties = d.applied, s.want.Ties
		l.finish(r, h)
	default:
		r.Setback, r.Reason = lease.Setback{}, ""
	}
	return nil
}

// up is the request being applied, or nil. Once it is over, its permissions are spent.
func (l *Lease) up() *lease.Up {
	if l.pending() {
		return l.Wanted.Up
	}
	return nil
}

func (l *Lease) replace(r *lease.Resource, s *spec, h *lease.Holding, d difference) []intent {
	member := l.guarded(h, cmp.Or(l.up(), &lease.Up{}).Discard)
	switch {
	case h.Owned() && s.want.Pinned() && outgrown(s, h) == "":
		l.fail(r, d.why+", and an object given by id is never replaced")
	case member != nil && h.Phase != lease.Stopping:
		l.fail(r, lossOf(member, d.why))
	case d.via == driver.Succession:
		return []intent{{resource: r, spec: s, account: h.Account, succeeds: h}}
	default:
		l.dismiss(h, "it is being replaced: "+d.why)
	}
	return nil
}

func (l *Lease) update(r *lease.Resource, s *spec, h *lease.Holding, object *driver.Object, d difference) {
	changed := d.changed
	if l.now.Before(h.InFlight) {
		set(l, &r.Reason, waitingOut)
		return
	}
	marking := slices.Contains(changed, driver.FieldMark) && object.Mark == ""
	if _, fault := prove(s.want.Kind, h, object); fault != "" && !marking {
		l.fail(r, fault)
		return
	}
	if !l.haveOnces(r, s, changed) {
		return
	}
	// Whatever happens to the call, the next request must not take these as applied.
	applied := maps.Clone(d.applied)
	for _, name := range changed {
		if _, isField := driver.FieldNamed(s.want.Kind.SpecFields(), name); isField || name == driver.FieldMark {
			applied[name] = unsure
		}
	}
	if !maps.Equal(applied, h.Applied) {
		h.Applied = applied
		l.note(lease.EventResource, r.Name, updating, l.say("%v", changed))
	}
	l.launch(h)
	item := l.item(h)
	item.Spec, item.Changed, r.Reason = s.Spec, changed, ""
	call := l.call(Update, h, item)
	call.Object, call.applied = *object, d.applied
}

// haveOnces reports whether the once outputs in these fields, or all if nil, are
// still in memory. One that was lost with a worker takes a new object.
func (l *Lease) haveOnces(r *lease.Resource, s *spec, fields []string) bool {
	for _, once := range s.want.Onces() {
		producer := l.current[once.Resource]
		if producer == nil {
			return false
		}
		if _, kept := l.Onces[producer.Attempt][once.Attribute]; kept || fields != nil && !slices.Contains(fields, once.Field) {
			continue
		}
		if producer.Tenure != lease.Created {
			l.fail(r, once.Resource+"."+once.Attribute+" is given only to the lease that creates "+once.Resource)
			return false
		}
		l.dismiss(producer, "its "+once.Attribute+" is given only once, and "+r.Name+" needs it anew")
		l.reopen(l.resources[once.Resource])
		return false
	}
	return true
}

// resend repeats a create whose outcome is unknown, where that cannot make a twin.
func (l *Lease) resend(s *spec, h *lease.Holding, read *Read) {
	if !s.want.Kind.Resend || read == nil || read.Result.Err != nil || !read.Result.Absent || !h.Acknowledged.IsZero() ||
		h.Sends >= mostSends || h.Step != lease.Current || !maps.Equal(h.Applied, s.hashes) {
		return
	}
	for _, once := range s.want.Onces() {
		if producer := l.current[once.Resource]; producer == nil || l.Onces[producer.Attempt] == nil {
			return
		}
	}
	// While the object holds its name, the first send makes no twin if it lands late.
	l.launch(h)
	h.Sends, h.Resent, h.AbsentSince = h.Sends+1, l.now, time.Time{}
	item := l.item(h)
	item.Spec = s.Spec
	l.call(Create, h, item).spec = s
}

// intend records a holding for each create, and groups them into calls. Equal
// specs share a mark, so that a provider's batch call can make them.
func (l *Lease) intend(intents []intent) {
	type batch struct {
		mark  lease.Mark
		names map[string]bool
		call  *Call
	}
	batches := map[string]*batch{}
	for _, i := range intents {
		s, r := i.spec, i.resource
		// An earlier decision of this round may have failed the request or changed an input.
		if !l.pursued(r) || l.specs[r.Name] == nil || !l.haveOnces(r, s, nil) {
			continue
		}
		located := s.Spec.Locate()
		like := r.Kind + s.digest(20, func(field driver.Field) bool { return field.Name != "name" }) + string(s.local)
		b := batches[like]
		if b == nil || s.want.Kind.Batch < 2 || b.names[located.Name] {
			b = &batch{mark: l.newMark(s), names: map[string]bool{}}
			batches[like] = b
		}
		b.names[located.Name] = true

		h := l.hold(r, s, i.account, located, lease.Created)
		h.Mark, h.Attempt, h.Applied, h.Sends = b.mark, lease.AttemptID(r.Kind, b.mark, located.Name), s.hashes, 1
		l.remember(h, i.memo)
		item := l.item(h)
		item.Spec = s.Spec
		if i.succeeds != nil {
			h.Step, l.current[r.Name], item.Succeeds = lease.Succeeding, i.succeeds, new(i.succeeds.Ref)
			h.Aliases = nil
		}
		r.Conforms = i.succeeds == nil
		if r.Setback.Count == 0 {
			l.note(lease.EventResource, r.Name, lease.ResourceProvisioning, "")
		}
		if b.call != nil && len(b.call.Items) < s.want.Kind.Batch {
			b.call.Items, b.call.holdings = append(b.call.Items, item), append(b.call.holdings, h)
		} else {
			b.call = l.call(Create, h, item)
			b.call.spec = s
		}
	}
}

func (l *Lease) hold(r *lease.Resource, s *spec, account string, ref lease.Ref, tenure lease.Tenure) *lease.Holding {
	h := &lease.Holding{
		Seat: l.rules.Token(seatWidth), Resource: r.Name, Kind: r.Kind, Account: account, Ref: ref,
		Aliases: freshAliases(r, s.want, ref.ID), Pin: s.want.ID,
		Request: l.State.Request.ID, Tenure: tenure, Step: lease.Current, Phase: lease.Pending,
		Local: s.local, Ties: s.want.Ties, Since: l.now,
	}
	l.State.Holdings, l.current[r.Name], r.Reason, l.Dirty = append(l.State.Holdings, h), h, "", true
	return h
}

func freshAliases(r *lease.Resource, want *manifest.Resource, id string) []string {
	return slices.DeleteFunc(slices.Clone(want.Aliases), func(alias string) bool { return cmp.Or(r.SpentAliases[alias], id) != id })
}

// finish records that a resource is ready, or has done its work.
func (l *Lease) finish(r *lease.Resource, h *lease.Holding) {
	if r == nil || r.Fate == lease.FateEnded {
		return
	}
	r.Done, r.Conforms, r.Fate, r.Reason, r.Setback = true, true, "", "", lease.Setback{}
	l.Dirty, l.moved, l.refreshOutputs = true, true, true
	switch {
	case h.Phase == lease.Ended:
		r.Fate, r.Reason = lease.FateEnded, cmp.Or(h.Reason, "it has finished")
		l.note(lease.EventResource, r.Name, string(r.Fate), r.Reason)
		if l.kind(h.Kind).EndsLease {
			// It must take no more work, and its machine need not wait for the lease's others.
			for _, member := range l.family(h)[1:] {
				if other := l.resources[member.Resource]; other != nil {
					other.Done, other.Fate, other.Reason = true, lease.FateEnded, r.Name+" has ended"
				}
			}
			l.dismiss(h, r.Name+" has ended: "+r.Reason)
		}
	case h.Request == l.State.Request.ID:
		l.note(lease.EventResource, r.Name, lease.ResourceReady, "")
		l.unsettle(h)
	case l.lastNoted(r.Name) == updating:
		l.note(lease.EventResource, r.Name, lease.ResourceReady, "")
	}
}

// unsettle has the reactive resources that a new holding refers to judged again.
func (l *Lease) unsettle(h *lease.Holding) {
	for _, tie := range h.Ties {
		if !tie.Parent || !l.pending() || l.parse() != nil {
			continue
		}
		for _, want := range l.manifest.Expand(tie.To) {
			if r := l.resources[want.Name]; want.Kind.Reactive && r.Fate == "" && l.current[r.Name] != nil {
				r.Done, l.pollAt[l.current[r.Name]] = false, firstPoll(l.now)
			}
		}
	}
}

// reopen has a resource pursued again, and all that follows from it.
func (l *Lease) reopen(r *lease.Resource) {
	if r == nil || !l.live() || l.parse() != nil {
		return
	}
	open := func(r *lease.Resource) {
		if r.Done {
			*r = lease.Resource{Name: r.Name, Kind: r.Kind, KeepAlive: r.KeepAlive, SpentAliases: r.SpentAliases}
		}
		r.Conforms = false
		delete(l.specs, r.Name)
		l.Dirty, l.moved = true, true
	}
	relied := r.Done || r.Conforms
	if open(r); !relied {
		return
	}
	opened := []string{r.Name}
	for _, want := range l.manifest.Resources {
		follows := slices.ContainsFunc(want.Inputs, func(input string) bool {
			return slices.ContainsFunc(opened, func(name string) bool { return means(input, name) })
		})
		// Outside a request, what has ended or was lost stays so, unless it is kept alive or went with its parent.
		other := l.resources[want.Name]
		if other == nil {
			continue
		}
		revived := other.KeepAlive || other.Fate == lease.FateFailed || slices.ContainsFunc(want.Ties, func(tie lease.Tie) bool { return tie.Parent && means(tie.To, r.Name) })
		// Nor does it start what a failed request left unstarted.
		started := l.pending() || other.Fate != "" || l.current[other.Name] != nil || !other.Done
		if follows && started && (other.Fate == "" || revived && other.Fate != lease.FateEnded) {
			open(other)
			opened = append(opened, want.Name)
		}
	}
}
