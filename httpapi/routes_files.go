package httpapi

func dataFileRoutes() []*route { return nil }
