// This program follows one stay through a client that oapi-codegen has generated.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/google/uuid"

	"booking/wardn"
)

// keyed sends the key with each request, and turns a problem into an error.
type keyed struct{ key string }

func (k keyed) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("X-API-Key", k.key)
	response, err := http.DefaultClient.Do(request)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	defer response.Body.Close()
	var problem wardn.Problem
	if err := json.NewDecoder(response.Body).Decode(&problem); err != nil {
		return nil, fmt.Errorf("%s: %w", response.Status, err)
	}
	return nil, fmt.Errorf("%s: %s (trace %s)", problem.Code, problem.Detail, problem.TraceId)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func id(variable string) uuid.UUID { return must(uuid.Parse(os.Getenv(variable))) }

func booking(externalID string, nights int) wardn.NewAccessRight {
	today := time.Now().UTC().Truncate(24 * time.Hour)
	return wardn.NewAccessRight{
		ZoneId: id("ZONE"), ExternalId: &externalID, User: &wardn.UserDetails{ExternalSubjectId: new("guest-of-" + externalID)},
		ValidFrom: today, ValidTo: today.AddDate(0, 0, nights),
		Credentials: []wardn.NewCredential{{Type: "pin", Generate: new(true)}},
	}
}

func main() {
	ctx, wait := context.Background(), new("10s")
	api := must(wardn.NewClientWithResponses(os.Getenv("WARDN"), wardn.WithHTTPClient(keyed{os.Getenv("KEY")})))

	hook := wardn.NewWebhook{TenantId: new(id("TENANT")), Url: os.Getenv("HOOK"), Events: []wardn.EventType{wardn.EventTypeActivity}}
	fmt.Println("secret", *must(api.CreateWebhookWithResponse(ctx, nil, hook)).JSON201.Secret)

	book := func(stay wardn.NewAccessRight) *wardn.AccessRight {
		answer := must(api.ProvisionAccessRightWithResponse(ctx, &wardn.ProvisionAccessRightParams{Wait: wait}, stay))
		return cmp.Or(answer.JSON201, answer.JSON200) // 200 says that nothing has changed.
	}
	right := book(booking("pms-1001", 2))
	pin := right.Credentials[0]
	fmt.Println("booked,", right.Delivery.State)

	fmt.Println("would be", must(api.CheckAccessWithResponse(ctx, nil, wardn.AccessCheck{DoorId: id("DOOR"), Credential: pin})).JSON200.Reason)
	fmt.Println("is", must(api.PresentCredentialWithResponse(ctx, id("READER"), nil, pin)).JSON200.Reason)

	extended := book(booking("pms-1001", 3))
	fmt.Println("extended, same PIN:", extended.Credentials[0] == pin)

	batch := must(api.ReconcileWithResponse(ctx, nil, wardn.NewReconciliation{
		ZoneId: id("ZONE"), ExternalIdPrefix: "pms-", AsOf: new(time.Now()),
		Items: []wardn.NewAccessRight{booking("pms-1001", 3), booking("pms-1002", 1)},
	})).JSON202.OperationId
	for must(api.GetBatchWithResponse(ctx, batch)).JSON200.FinishedAt == nil {
		time.Sleep(200 * time.Millisecond)
	}
	for _, result := range must(api.ListBatchResultsWithResponse(ctx, batch, nil)).JSON200.Items {
		fmt.Println(*result.ExternalId, result.Outcome)
	}

	cancelled := must(api.CancelBookingWithResponse(ctx, &wardn.CancelBookingParams{ZoneId: id("ZONE"), ExternalId: "pms-1001", Wait: wait})).JSON200
	fmt.Printf("%s, %s\n", cancelled.Status, cancelled.Delivery.State)
}
