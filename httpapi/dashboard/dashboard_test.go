package dashboard

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

func get(serve fasthttp.RequestHandler, path, encoding string) *fasthttp.Response {
	var http fasthttp.RequestCtx
	http.Request.SetRequestURI(path)
	http.Request.Header.Set("Accept-Encoding", encoding)
	serve(&http)
	return &http.Response
}

func TestEachPageHasItsOwnNonce(t *testing.T) {
	serve := Page("https://sso.example/realms/wardn")
	first, second := get(serve, "/", ""), get(serve, "/", "")
	policy := string(first.Header.Peek("Content-Security-Policy"))
	nonce := regexp.MustCompile(`'nonce-(\w+)'`).FindStringSubmatch(policy)[1]
	if !bytes.Contains(first.Body(), []byte(nonce)) || bytes.Contains(second.Body(), []byte(nonce)) {
		t.Errorf("the nonce %s is not the first page's alone", nonce)
	}
	if strings.Contains(policy, "unsafe") || !strings.Contains(policy, "connect-src 'self' https://sso.example;") {
		t.Errorf("policy = %s", policy)
	}
}

func TestAssetsAreCompressedAndWithinBudget(t *testing.T) {
	script := 0
	for name, file := range assets() {
		plain, packed := get(Asset, name, "identity"), get(Asset, name, "br, gzip")
		if unpacked, err := packed.BodyUncompressed(); err != nil || !bytes.Equal(unpacked, file.plain) || !bytes.Equal(plain.Body(), file.plain) {
			t.Errorf("%s is not served as it was built: %v", name, err)
		}
		if strings.HasSuffix(name, ".js") {
			script += len(packed.Body())
			if cache := packed.Header.Peek("Cache-Control"); !bytes.Contains(cache, []byte("immutable")) {
				t.Errorf("%s has Cache-Control %q", name, cache)
			}
		}
	}
	if t.Logf("%d KiB of compressed script", script>>10); script == 0 || script >= 300<<10 {
		t.Error("the script of all views together must be under 300 KiB")
	}
	if status := get(Asset, "/assets/../index.html", "").StatusCode(); status != fasthttp.StatusNotFound {
		t.Errorf("a path outside the assets is %d", status)
	}
}
