package httpapi

import (
	"github.com/swaggest/swgui"
	"github.com/swaggest/swgui/v5emb"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"wardn/access"
	"wardn/httpapi/dashboard"
)

// servePages adds what a browser opens. All of it is in the binary, so it works offline.
func (s *Server) servePages() {
	page := func(serve fasthttp.RequestHandler, paths ...string) {
		for _, path := range paths {
			s.router.GET(path, s.handler(&route{method: fasthttp.MethodGet, path: path, atRoot: true, who: anyone, budget: unlimited, serve: func(r *request) error {
				r.http.Response.Header.Set("X-Frame-Options", "DENY")
				if serve(r.http); r.http.Response.StatusCode() == fasthttp.StatusNotFound {
					return access.NotFound("page", "of that name")
				}
				return nil
			}}))
		}
	}
	issuer := ""
	if s.Realm != nil {
		issuer = s.Realm.Issuer()
	}
	page(dashboard.Page(issuer), "/", "/setup", "/app/{view:*}")
	page(dashboard.Asset, "/assets/{file:*}")

	page(func(http *fasthttp.RequestCtx) {
		http.SetContentType("application/json")
		http.Response.SetBodyRaw(s.document())
	}, "/openapi.json")
	page(fasthttpadaptor.NewFastHTTPHandler(v5emb.NewWithConfig(swgui.Config{
		SettingsUI: map[string]string{"validatorUrl": "null"},
	})("wardn API", "/openapi.json", "/docs/")), "/docs", "/docs/{file:*}")
}
