package decide

import (
	"cmp"
	"time"

	"github.com/sublet/sublet/shared/driver"
	"github.com/sublet/sublet/shared/lease"
)

// dismiss has a holding leave, and with it all that live in or on it.
func (l *Lease) dismiss(root *lease.Holding, cause string) {
	if !root.Wanted() {
		return
	}
	members := []*lease.Holding{root}
	if l.live() && root.Owned() && root.Step == lease.Current && !root.Stray {
		members = l.family(root)
	}
	renewing := l.pursued(l.resources[root.Resource])
	for _, h := range members {
		l.unwant(h)
		if r := l.resources[h.Resource]; h != root && r != nil && r.Done && r.Fate == "" && renewing {
			l.reopen(r)
		} else if h != root && r != nil && r.Done && r.Fate == "" {
			r.Fate, r.Reason = lease.FateLost, "it went with "+root.Resource
		}
		h.Step, h.Since, h.Cause, h.Reason, h.Sends, h.Setback = lease.Leaving, l.now, cause, "", 0, lease.Setback{}
		delete(l.pollAt, h)
		delete(l.reads, h)
		l.note(lease.EventResource, h.Resource, lease.ResourceTearingDown, cause)
	}
	l.moved = true
}

// unwant frees a holding's resource for another object.
func (l *Lease) unwant(h *lease.Holding) {
	r := l.resources[h.Resource]
	if h.Step == lease.Succeeding && l.current[h.Resource] != nil {
		l.recheck[l.current[h.Resource]] = true // it may have been taken over from all the same
	}
	if l.current[h.Resource] != h {
		return
	}
	delete(l.current, h.Resource)
	if r == nil || r.Kind != h.Kind {
		return
	}
	for _, alias := range h.Aliases {
		if r.SpentAliases == nil {
			r.SpentAliases = map[string]string{}
		}
		r.SpentAliases[alias] = h.ID
	}
	if l.pursued(r) || l.pending() && r.Fate == "" {
		l.reopen(r)
	}
}

// retire records that a holding's object does not exist. Its helpers still may.
func (l *Lease) retire(h *lease.Holding, reason string) {
	if h.Attempt != "" {
		l.State.Retired = append(l.State.Retired, h.Attempt)
		l.State.Retired = l.State.Retired[max(0, len(l.State.Retired)-mostRetired):]
	}
	l.note(lease.EventResource, h.Resource, lease.ResourceGone, reason)
	if !h.Resent.IsZero() && h.ID != "" && h.Owned() {
		l.seekTwin(h)
	}
	l.drop(h)
}

// seekTwin has a holding's mark looked for once more. Its create was sent twice,
// and if someone deleted the object between the two, each of them made one.
func (l *Lease) seekTwin(h *lease.Holding) {
	l.State.Holdings = append(l.State.Holdings, &lease.Holding{
		Seat: l.rules.Token(seatWidth), Resource: h.Resource, Kind: h.Kind, Account: h.Account, Ref: lease.Ref{Scope: h.Scope, Name: h.Name},
		Mark: h.Mark, Attempt: h.Attempt, Tenure: lease.Created, Step: lease.Leaving, Local: h.Local, Memo: h.Memo, Ties: h.Ties,
		Since: l.now, AbsentSince: h.Resent, Stray: true, Cause: "a twin from a create that was sent again",
	})
}

// letGo ends a holding and leaves its object, with its mark and helpers, as it is.
func (l *Lease) letGo(h *lease.Holding, reason string) {
	h.Mark, h.Attempt = "", ""
	l.note(lease.EventResource, h.Resource, "released", reason)
	l.drop(h)
	l.syncMapping(h) // at once, for another of this lease's holders may be the last
}

func (l *Lease) drop(h *lease.Holding) {
	if h.Wanted() {
		h.Sends = 0 // from here on it counts deletes
	}
	l.unwant(h)
	l.State.SpentUSD += h.Spend().At(l.now)
	delete(l.Onces, h.Attempt)
	delete(l.pollAt, h)
	if !h.Owned() {
		h.Mark = ""
	}
	h.Step, h.Since, h.Setback, h.Reason = lease.Tidying, l.now, lease.Setback{}, "removing what was made to mark it"
	l.Dirty, l.moved = true, true
}

func (l *Lease) tearDown() {
	for _, h := range l.State.Holdings {
		switch blocker := l.blocked[h]; {
		case h.Wanted() || h.Step == lease.Tidying || h.ID == "":
		case blocker != nil && h.Step == lease.Leaving:
			set(l, &h.Reason, "waiting for "+blocker.Resource+" to be gone")
		case l.now.Before(h.InFlight):
			set(l, &h.Reason, waitingOut)
		case !h.Owned():
			l.release(h)
		default:
			l.remove(h)
		}
	}
	l.tidy()
}

// release ends a borrowing. The last borrower of a bequeathed object deletes it.
func (l *Lease) release(h *lease.Holding) {
	record := l.mappings[mappingID(h)]
	if record == nil {
		return
	}
	if record.Bequest == nil || len(record.Borrowers) != 1 || !l.is(&record.Borrowers[0], h) {
		l.letGo(h, "")
		return
	}
	h.Tenure, h.Mark, h.Memo, h.Acknowledged = lease.Created, record.Bequest.Mark, record.Bequest.Memo, record.Created
	h.Attempt, h.Step, h.Cause = lease.AttemptID(h.Kind, h.Mark, h.Name), lease.Deleting, "its last borrower has left"
	record.Bequest, l.Dirty, l.moved = nil, true, true
}

// remove is the one path to a delete: a fresh read, the mapping, and the mark.
func (l *Lease) remove(h *lease.Holding) {
	read := l.reads[h]
	if read == nil || read.Result.Err != nil {
		return
	}
	if h.Step == lease.Leaving && !l.condemn(h) {
		return
	}
	object := read.object
	if object == nil {
		if !l.lagging(h, l.now) || l.kind(h.Kind).ReusedID || h.Stray {
			l.recover(h)
			return
		}
		object = &driver.Object{Ref: h.Ref} // the create's reply vouches for the ID
	}
	proof, fault := prove(l.kind(h.Kind), h, object)
	if fault != "" {
		l.stumble(h, driver.Errorf(driver.Invalid, "%s", fault))
		return
	}
	if !h.Accepted.IsZero() && l.now.Before(h.Accepted.Add(resendAfter(h))) {
		l.recover(h)
		return
	}
	if l.kind(h.Kind).ReusedID {
		l.launch(h)
	}
	call := l.call(Delete, h, l.item(h))
	h.OpenDeletes, l.Dirty = h.OpenDeletes+1, true
	call.Object = *object
	if !h.Logged || !h.Accepted.IsZero() {
		call.Deletion = &Deletion{
			Lease: l.State.Name, Incarnation: l.State.Incarnation, Resource: h.Resource,
			Kind: h.Kind, Account: h.Account, Ref: h.Ref, Cause: h.Cause, Proof: proof,
		}
	}
}

// resendAfter is how long an accepted delete may go without effect.
func resendAfter(h *lease.Holding) time.Duration {
	const longest = 5 * time.Minute
	if h.Phase == lease.Stopping {
		return longest
	}
	return min(7500*time.Millisecond<<min(h.Sends, 8), longest)
}

// condemn checks a holding's mapping, and closes it to borrowers in the commit
// that precedes the delete.
func (l *Lease) condemn(h *lease.Holding) bool {
	record := l.mappings[mappingID(h)]
	if record == nil || l.blocked[h] != nil {
		return false
	}
	l.syncMapping(h)
	switch {
	case record.Owner != nil && !l.is(record.Owner, h) && record.Owner.Tenure == lease.Created && l.kind(h.Kind).ReusedID && !h.Stray:
		l.vanish(h, "") // another lease has since made an object with its handle
	case record.Bequest != nil || record.Owner != nil && !l.is(record.Owner, h):
		l.letGo(h, "the ledger maps it to another holder")
	case len(record.Borrowers) > 0 && l.kind(h.Kind).Shared:
		record.Bequest = &lease.Bequest{Mark: h.Mark, Memo: h.Memo}
		l.letGo(h, l.say("lease %q still uses it, and the last to do so deletes it", record.Borrowers[0].Lease))
	default:
		h.Step, l.Dirty = lease.Deleting, true
		l.bind(record, h)
		return true
	}
	return false
}

// prove says why an object may be written to, or else why not.
func prove(kind *driver.Kind, h *lease.Holding, object *driver.Object) (proof, fault string) {
	it := describe(h.Kind, h.Ref, h.CloudName)
	recorded := "the ledger maps this ID to the lease, as " + string(h.Tenure)
	switch {
	case h.Mark != "" && object.Mark == h.Mark:
		return recorded + ", and a fresh read shows its mark " + string(h.Mark), ""
	case object.Mark != "" && object.Mark != h.Bore:
		return "", it + " now bears a mark that is not this lease's, so Sublet leaves it alone"
	case !kind.ReusedID && !h.Stray:
		return recorded + ", and the provider never reuses an ID", ""
	case !h.Stray && !h.Created.IsZero() && object.Created.Equal(h.Created):
		return recorded + ", and a fresh read shows the recorded creation time", ""
	}
	return "", it + " does not show this lease's mark, so it may be someone else's and Sublet leaves it alone"
}

// Disputed says why a ready object that the lease relies on may not be its own, or "".
// Reporting it ready would hand out what may be a stranger's address.
func Disputed(kind *driver.Kind, h *lease.Holding, object *driver.Object) string {
	if !h.Owned() || object.Phase != lease.Ready || unmarkedYet(h) && (object.Mark == "" || object.Mark == h.Bore) {
		return ""
	}
	_, fault := prove(kind, h, object)
	return fault
}

// tidy has the helpers of each mark removed once its last object is gone.
func (l *Lease) tidy() {
	bearers, doubtful := map[lease.Mark]int{}, map[lease.Mark]bool{}
	for _, h := range l.State.Holdings {
		if h.Owned() {
			bearers[h.Mark]++
			doubtful[h.Mark] = doubtful[h.Mark] || h.Step == lease.Tidying && !h.Answered
		}
	}
	for _, h := range l.State.Holdings {
		h.Answered = h.Answered && !doubtful[h.Mark] // the last bearer tidies for them all
		switch {
		case h.Step != lease.Tidying || h.Mark == "":
		case bearers[h.Mark] > 1:
			bearers[h.Mark]--
			h.Mark = ""
		case !l.now.Before(cmp.Or(h.Setback.RetryAt, l.now)):
			l.call(Tidy, h, l.item(h))
		}
	}
}
