package httpapi

type signInOptionsView struct {
	Realm *realmView `json:"realm" doc:"Null when people have only local accounts."`
	Demo  bool       `json:"demo" doc:"Whether this is wardn demo, with its known accounts and its simulator routes."`
}

type realmView struct {
	Issuer   string `json:"issuer" example:"https://sso.example/realms/wardn"`
	ClientID string `json:"clientId" doc:"A public client, for the authorization code flow with PKCE." example:"wardn-spa"`
}

func getSignInOptions(r *request, _ *none) (signInOptionsView, error) {
	view := signInOptionsView{Demo: r.s.Simulator != nil}
	if realm := r.s.Realm; realm != nil {
		view.Realm = &realmView{realm.Issuer(), realm.Client()}
	}
	return view, nil
}
