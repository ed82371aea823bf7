package rig

import (
	"bytes"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fasthttp/websocket"
)

func TestSocketReadsWhatALibraryWrites(t *testing.T) {
	var want []string
	for _, size := range []int{0, 125, 126, 65535, 65536, readBytes - 10, 1} {
		want = append(want, strings.Repeat("a", size))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer conn.Close()
		for _, text := range want {
			_ = conn.WriteMessage(websocket.TextMessage, []byte(text)) // The reader misses what is not written.
		}
		conn.SetPongHandler(func(data string) error {
			return conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(4408, data))
		})
		_ = conn.WriteControl(websocket.PingMessage, []byte("echo"), time.Time{})
		_, _, _ = conn.ReadMessage()
	}))
	defer server.Close()
	socket, err := DialSocket(t.Context(), server.URL, nil, "")
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	var got []string
	err = socket.Listen(func(texts [][]byte) {
		for _, text := range texts {
			got = append(got, string(text))
		}
	})
	if closed, ok := errors.AsType[*websocket.CloseError](err); !ok || closed.Code != 4408 || closed.Text != "echo" || !slices.Equal(got, want) {
		t.Errorf("read %d of %d texts, and ended with %v", len(got), len(want), err)
	}
}

type mute struct{ net.Conn }

func (mute) Write(p []byte) (int, error) { return len(p), nil }

// FuzzFrames checks that where a stream is cut into reads changes nothing.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x81\x01a\x89\x00\x81\x7e\x00\x02bc\x81\x7f\x00\x00\x00\x00\x00\x00\x00\x01d\x88\x02\x03\xe8"), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		read := func(step int) (all [][]byte, err error) {
			s := &Socket{conn: mute{}}
			for piece := range slices.Chunk(stream, step) {
				err = s.parse(slices.Concat(s.unfinished, piece))
				if all = append(all, s.texts...); err != nil {
					break
				}
			}
			return all, err
		}
		whole, wholeErr := read(len(stream) + 1)
		cut, cutErr := read(int(step) + 1)
		if !slices.EqualFunc(whole, cut, bytes.Equal) || (wholeErr == nil) != (cutErr == nil) {
			t.Errorf("whole it is %q (%v), and cut %q (%v)", whole, wholeErr, cut, cutErr)
		}
	})
}
