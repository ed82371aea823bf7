package routes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/fasthttp/websocket"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/hardware/uplink"
	"wardn/persistence/baseline"
	"wardn/transport/wire"
)

// role is who calls a route.
type role string

const (
	asKey      role = "key"
	asOperator role = "operator"
	// asAdmin is used only where neither of the others may call.
	asAdmin role = "admin"
	// asItsOwn is for a route whose recipe brings the credential.
	asItsOwn role = "its own"

	socketPatience = 30 * time.Second
)

var (
	roles        = []role{asKey, asOperator, asAdmin}
	errForbidden = errors.New("the caller may not use the route")
)

// site is one estate on its server.
type site struct {
	*rig.Server
	baseline.Sample
	size  baseline.Size
	until time.Time

	callers       map[role]rig.Caller
	operatorEmail string
	// online is a connected cabinet in the sample's tenant, which takes every command.
	online *rig.Cabinet
	// updates gets the commands to update, while there is room.
	updates    chan *wire.Update
	disconnect func()
}

func (s *site) fill(ctx context.Context, size baseline.Size, until time.Time, name string, progress *measure.Progress) (err error) {
	s.size, s.until, s.updates = size, until, make(chan *wire.Update, 1)
	progress.Say("Filling the %v estate with %v events and %v rights", name, size.Events, size.Rights)
	s.Sample, err = baseline.Fill(ctx, s.DatabaseURL, size, until, func(step string) {
		if size.Events >= 1e6 {
			progress.Say("  %v", step)
		}
	})
	if err != nil {
		return err
	}
	estate := rig.Plan(1, 1, 1)
	estate.Tenants[0].ID, s.online = s.Tenant, estate.Cabinets[0]
	if err := s.Build(ctx, estate, progress); err != nil {
		return err
	}
	s.disconnect, err = estate.Connect(ctx, progress, func(_ *rig.Cabinet, cfg *uplink.Config) { cfg.Execute = s.execute })
	if err != nil {
		return err
	}
	s.callers = map[role]rig.Caller{asKey: estate.Tenants[0].Key, asAdmin: s.Admin}
	d := s.draft(ctx)
	s.operatorEmail, s.callers[asOperator] = d.signUp()
	return d.err
}

func (s *site) execute(command *wire.Command) uplink.Refusal {
	if update := command.GetUpdate(); update != nil {
		select {
		case s.updates <- update:
		default:
		}
	}
	return uplink.Refusal{}
}

func (s *site) close() error {
	if s.disconnect != nil {
		s.disconnect()
	}
	return s.Close()
}

// fixedFilterValues are those of [site.filterValues] that are the same in every estate.
var fixedFilterValues = map[string]string{"local": "2027-01-15T16:00"}

// filterValues has a value for each filter whose values the document does not list.
func (s *site) filterValues() map[string]string {
	ago := func(d time.Duration) string { return s.until.Add(-d).UTC().Format(time.RFC3339) }
	values := map[string]string{
		"tenantId": s.Tenant.String(), "zoneId": s.Zone.String(), "controllerId": s.Cabinet.String(), "doorId": s.Door.String(),
		"userId": s.User.String(), "externalSiteId": s.SiteID, "externalSubjectId": s.SubjectID, "externalId": s.ExternalID,
		"q": s.ExternalID, "ids": s.Door.String() + "," + s.User.String(),
		"firmware": s.Firmware, "from": ago(baseline.History * 3 / 4), "to": ago(baseline.History / 4),
	}
	maps.Copy(values, fixedFilterValues)
	return values
}

// resolve fills each placeholder of a path with the first item of the list
// before it, which is made if there is none.
func (s *site) resolve(ctx context.Context, path string) (string, error) {
	// An export is not paged, so it is only comparable for a history of the same size.
	if strings.HasSuffix(path, "/users/{id}/personal-data") {
		return strings.Replace(path, "{id}", s.OrdinaryUser.String(), 1), nil
	}
	pattern, segments := strings.Split(path, "/"), strings.Split(path, "/")
	for i, segment := range pattern {
		if !strings.HasPrefix(segment, "{") {
			continue
		}
		id, err := s.first(strings.Join(segments[:i], "/"))
		if err != nil {
			return "", err
		}
		if id == "" {
			d := s.draft(ctx)
			if id = d.make(operation{method: http.MethodPost, path: strings.Join(pattern[:i], "/")}.String()); d.err != nil {
				return "", d.err
			}
		}
		segments[i] = id
	}
	return strings.Join(segments, "/"), nil
}

// first returns the id of a list's first item, as the lowest role that may read it sees it.
func (s *site) first(list string) (id string, err error) {
	var answer rig.Answer
	for _, caller := range roles {
		err = s.perform(call{Request: rig.Request{As: s.callers[caller], Method: http.MethodGet, Path: rig.PagePath(list, "", 1)}}, &answer)
		if !errors.Is(err, errForbidden) {
			break
		}
	}
	return answer.Get("items.0.id").Str, err
}

// perform makes a call once, and fails unless its status is the one due.
func (s *site) perform(c call, answer *rig.Answer) error {
	do := s.Do
	if c.socket {
		do = s.openSocket
	}
	switch err := do(c.Request, answer); {
	case err != nil:
		return err
	case answer.Status == c.refusal, c.refusal == 0 && answer.Status < http.StatusMultipleChoices:
		return nil
	case answer.Status == http.StatusForbidden:
		return errForbidden
	}
	return fmt.Errorf("%s %s answered %d: %.600s", c.Method, c.Path, answer.Status, answer.Body)
}

func (s *site) openSocket(r rig.Request, answer *rig.Answer) error {
	began := time.Now()
	dialer := websocket.Dialer{HandshakeTimeout: socketPatience}
	socket, response, err := dialer.Dial("ws"+strings.TrimPrefix(s.URL, "http")+r.Path, r.As.Header())
	if response == nil {
		return err
	}
	defer response.Body.Close()
	if *answer = (rig.Answer{Status: response.StatusCode}); socket == nil {
		return nil
	}
	defer socket.Close()
	if r.Path == "/ws/cabinet" { // In the tunnel the cabinet speaks first.
		answer.Took = time.Since(began)
		return nil
	}
	if err := socket.SetReadDeadline(began.Add(socketPatience)); err != nil {
		return err
	}
	_, answer.Body, err = socket.ReadMessage()
	answer.Took = time.Since(began)
	return err
}
