package httpapi

import (
	"wardn/access"
	"wardn/actors/control/webhooks"
)

func webhookRoutes() []*route {
	routes := group("Webhooks",
		read("/webhooks listWebhooks", "List webhooks", listWebhooks),
		read("/webhooks/{id} getWebhook", "Show a webhook", getWebhook),
		change("POST /webhooks createWebhook", "Create a webhook", 201, createWebhook, showKeyedWebhook).selectsBy("tenantId").
			about("It is sent `{type, timestamp, data}` for what happens from now on where the caller may read, signed as Standard Webhooks specifies. "+
				"secret is in this answer and nowhere else. A tenant has at most 20; one more is 409 webhook_limit."),
		change("PATCH /webhooks/{id} updateWebhook", "Change a webhook", 200, patchWebhook, showWebhook).
			about("The caller becomes its owner, and what is due is tried at once."),
		remove("DELETE /webhooks/{id} deleteWebhook", "Delete a webhook", byID(webhooks.Delete)),
		change("POST /webhooks/{id}/rotate-secret rotateWebhookSecret", "Give a webhook a new secret", 200, rotateWebhookSecret, showKeyedWebhook).
			about("Messages are signed with both secrets until the overlap ends. secret is in this answer and nowhere else."),
		change("POST /webhooks/{id}/replay replayFailedWebhookDeliveries", "Send every failed delivery again", 200, byID(webhooks.ReplayFailed), showReplayed),
		read("/webhooks/{id}/deliveries listWebhookDeliveries", "Read a webhook's log, newest first", listWebhookDeliveries).about("It is kept for 7 days."),
		read("/webhooks/{id}/deliveries/{deliveryId} getWebhookDelivery", "Show a delivery", getWebhookDelivery),
		change("POST /webhooks/{id}/deliveries pingWebhook", "Send a ping", 201, byID(webhooks.Ping), showWebhookDelivery).
			about("A webhook that is not active is 409 webhook_stopped."),
		change("POST /webhooks/{id}/deliveries/{deliveryId}/replay replayWebhookDelivery", "Send a delivery again", 200, byIDs(webhooks.Replay), showWebhookDelivery).
			about("It keeps its webhook-id, and its data is read anew."),
	)
	for _, r := range routes {
		r.needs(access.MayManage).hides("url") // Many receivers have a token in theirs.
	}
	return routes
}
