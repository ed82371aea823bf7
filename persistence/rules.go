package persistence

import "wardn/access"

func (tx *Tx) eraseRules(access.User, []access.ID) {}
