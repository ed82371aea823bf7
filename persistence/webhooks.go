package persistence

import "wardn/access"

func (tx *Tx) eraseWebhookDeliveries(access.User) {}
