package httpapi

import (
	_ "embed"

	"github.com/swaggest/swgui"
	"github.com/swaggest/swgui/v5emb"
	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"wardn/access"
)

//go:embed setup.html
var setupPage []byte

// servePages adds what a browser opens. All of it is in the binary, so it works offline.
func (s *Server) servePages() {
	page := func(path string, serve fasthttp.RequestHandler) {
		s.router.GET(path, s.handler(&route{method: fasthttp.MethodGet, path: path, atRoot: true, who: anyone, budget: unlimited, serve: func(r *request) error {
			r.http.Response.Header.Set("X-Frame-Options", "DENY")
			if serve(r.http); r.http.Response.StatusCode() == fasthttp.StatusNotFound {
				return access.NotFound("page", "of that name")
			}
			return nil
		}}))
	}
	file := func(media string, content func() []byte) fasthttp.RequestHandler {
		return func(http *fasthttp.RequestCtx) {
			http.SetContentType(media)
			http.Response.SetBodyRaw(content())
		}
	}
	reference := fasthttpadaptor.NewFastHTTPHandler(v5emb.NewWithConfig(swgui.Config{
		SettingsUI: map[string]string{"validatorUrl": "null"},
	})("wardn API", "/openapi.json", "/docs/"))

	page("/", func(http *fasthttp.RequestCtx) {
		http.Response.Header.Set("Location", "/docs")
		http.SetStatusCode(fasthttp.StatusFound)
	})
	page("/openapi.json", file("application/json", s.document))
	page("/setup", file("text/html; charset=utf-8", func() []byte { return setupPage }))
	page("/docs", reference)
	page("/docs/{file:*}", reference)
}
