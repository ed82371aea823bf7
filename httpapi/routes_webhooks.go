package httpapi

func webhookRoutes() []*route { return nil }
