package batches

import (
	"context"
	"fmt"
	"slices"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
)

// chunkItems is how many items share a transaction, unless more depend on each other.
const chunkItems = 500

// divide cuts a batch's entries into chunks. An entry that takes over a PIN goes
// with the entry that gives it up, so that both happen in one transaction or neither does.
func divide(ctx context.Context, env *control.Env, tenant access.ID, entries []entry) ([][]entry, error) {
	if len(entries) <= chunkItems {
		return slices.Collect(slices.Chunk(entries, chunkItems)), nil
	}
	hashKey := env.HashKey(tenant)
	wanting := map[access.ZoneKey][]int{}
	var pins []access.ZoneKey
	for i, e := range entries {
		if !e.Terms.Granted {
			continue
		}
		for _, pin := range hashKey.PINs(e.Terms.Zone, e.Terms.Credentials) {
			wanting[pin] = append(wanting[pin], i)
			pins = append(pins, pin)
		}
	}
	holders, err := persistence.PINHolders(ctx, env.DB, wire.KindRight, pins)
	if err != nil {
		return nil, fmt.Errorf("find who holds the batch's PINs: %w", err)
	}
	return pack(entries, handovers(entries, wanting, holders)), nil
}

// handovers links, both ways, each entry that wants a PIN to the entries whose bookings must first let it go.
func handovers(entries []entry, wanting map[access.ZoneKey][]int, holders map[access.ZoneKey][]persistence.PINHolder) map[int][]int {
	places := make(map[access.Booking]int, len(entries))
	for i, e := range entries {
		places[e.booking()] = i
	}
	links := map[int][]int{}
	for pin, held := range holders {
		for _, holder := range held {
			giver, inBatch := places[access.Booking{Zone: pin.Zone, ExternalID: holder.ExternalID}]
			if !inBatch {
				continue
			}
			_, stillWants := slices.BinarySearch(wanting[pin], giver)
			if t := entries[giver].Terms; stillWants && entries[giver].isFor(holder.User, holder.Subject) && t.From.Equal(holder.From) && t.To.Equal(holder.To) {
				continue
			}
			for _, taker := range wanting[pin] {
				e := &entries[taker]
				if taker != giver && !e.isFor(holder.User, holder.Subject) && holder.Overlaps(access.Window{From: e.Terms.From, To: e.Terms.To}) {
					links[taker] = append(links[taker], giver)
					links[giver] = append(links[giver], taker)
				}
			}
		}
	}
	return links
}

// pack fills chunks in the order of the entries, and pulls forward whatever is linked to each.
func pack(entries []entry, links map[int][]int) (chunks [][]entry) {
	packed := make([]bool, len(entries))
	var members []int
	position := 0
	closeChunk := func() {
		slices.Sort(members)
		chunk := make([]entry, len(members))
		for i, index := range members {
			chunk[i] = entries[index]
			if index != position {
				chunk[i].Index = &index
			}
			position++
		}
		chunks, members = append(chunks, chunk), nil
	}
	for i := range entries {
		for group := []int{i}; len(group) > 0; group = group[1:] {
			if next := group[0]; !packed[next] {
				packed[next] = true
				members = append(members, next)
				group = append(group, links[next]...)
			}
		}
		if len(members) >= chunkItems {
			closeChunk()
		}
	}
	if len(members) > 0 {
		closeChunk()
	}
	return chunks
}
