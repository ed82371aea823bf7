package access

// Followers says how far the cabinets of one zone have followed its log.
type Followers struct {
	// Head is the number of the zone's latest revision.
	Head int64
	// Confirmed has each cabinet's revision, or -1 if what it holds is not of this log.
	Confirmed []int64
	Online    []bool
}

// Delivery is how far one revision has reached a zone's cabinets.
type Delivery struct {
	Confirmed, Total int
	// Offline counts those that have not confirmed and are away.
	Offline int
}

// Delivery counts the cabinets that have confirmed a revision.
func (f Followers) Delivery(revision int64) Delivery {
	d := Delivery{Total: len(f.Confirmed)}
	for i, confirmed := range f.Confirmed {
		if confirmed >= revision {
			d.Confirmed++
		} else if !f.Online[i] {
			d.Offline++
		}
	}
	return d
}

// State sums the delivery up in one word.
func (d Delivery) State() string {
	switch {
	case d.Total == 0:
		return "no_devices"
	case d.Confirmed == d.Total:
		return "delivered"
	case d.Offline > 0:
		return "offline"
	}
	return "pending"
}
