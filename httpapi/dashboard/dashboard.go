// Package dashboard serves the operator's dashboard from the binary. Its source
// is in src, and dist is what make dashboard builds from that.
//
// # Guarantees
//
//   - The page may run only the scripts in dist, and may connect only to wardn
//     and to the realm. A style element needs the nonce of that one answer.
//   - A file's name holds a hash of its content, so a browser keeps it for good.
//     It is compressed once, when it is first asked for.
package dashboard

import (
	"bytes"
	"crypto/rand"
	"embed"
	"io/fs"
	"net/url"
	"path"
	"sync"

	"github.com/valyala/fasthttp"
)

//go:embed dist/index.html
var page []byte

//go:embed dist/assets
var built embed.FS

// Page returns the handler of every view. issuer is the realm's URL, or empty.
func Page(issuer string) fasthttp.RequestHandler {
	connect := "'self'"
	if realm, err := url.Parse(issuer); err == nil && realm.Host != "" {
		connect += " " + realm.Scheme + "://" + realm.Host
	}
	return func(http *fasthttp.RequestCtx) {
		nonce := rand.Text()
		http.Response.Header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-"+nonce+
			"'; img-src 'self' data:; font-src 'self'; connect-src "+connect+"; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		http.Response.Header.Set("Referrer-Policy", "same-origin")
		http.SetContentType("text/html; charset=utf-8")
		http.Response.SetBodyRaw(bytes.Replace(page, []byte("STYLE_NONCE"), []byte(nonce), 1))
	}
}

var mediaTypes = map[string]string{
	".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".txt": "text/plain; charset=utf-8", ".svg": "image/svg+xml", ".woff2": "font/woff2",
}

type asset struct {
	plain   []byte
	gzipped func() []byte
}

var assets = sync.OnceValue(func() map[string]asset {
	all := map[string]asset{}
	names, _ := fs.Glob(built, "dist/assets/*") // The pattern is valid, and the files are in the binary.
	for _, name := range names {
		plain, _ := built.ReadFile(name)
		all["/assets/"+path.Base(name)] = asset{plain, sync.OnceValue(func() []byte { return fasthttp.AppendGzipBytes(nil, plain) })}
	}
	return all
})

// Asset serves a file below /assets, and sets the status 404 for any other path.
func Asset(http *fasthttp.RequestCtx) {
	name := string(http.Path())
	file, found := assets()[name]
	if !found {
		http.SetStatusCode(fasthttp.StatusNotFound)
		return
	}
	kind, body := path.Ext(name), file.plain
	http.SetContentType(mediaTypes[kind])
	http.Response.Header.Set("Vary", "Accept-Encoding")
	if kind != ".txt" { // The licences keep their name.
		http.Response.Header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	if kind != ".woff2" && http.Request.Header.HasAcceptEncoding("gzip") {
		http.Response.Header.Set("Content-Encoding", "gzip")
		body = file.gzipped()
	}
	http.Response.SetBodyRaw(body)
}
