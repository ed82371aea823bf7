package httpapi

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"
)

func TestAControlFrameNeverSplitsAFrameThatWaitsForItsReader(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer listener.Close()
	reader, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	defer reader.Close()
	conn, err := listener.Accept()
	must(err)
	must(conn.(*net.TCPConn).SetWriteBuffer(64 << 10))

	w := newFrameWriter(conn)
	if w.write([][]byte{[]byte("a"), []byte("b")}) != nil {
		t.Fatal("a small write did not go out at once")
	}
	large := bytes.Repeat([]byte("0123456"), 1<<20)
	finish := w.write([][]byte{[]byte("c"), large, []byte("d")})
	if finish == nil {
		t.Fatal("the kernel took 7 MiB that no one reads")
	}
	pinged := make(chan error)
	go func() { pinged <- w.inTurn(func() error { return w.send(net.Buffers{[]byte("!")}) }) }()
	go func() {
		defer conn.Close()
		if finished, ping := finish(), <-pinged; finished != nil || ping != nil {
			t.Error(finished, ping)
		}
	}()
	got, err := io.ReadAll(reader)
	must(err)
	rest, whole := bytes.CutPrefix(got, slices.Concat([]byte("abc"), large))
	if !whole || string(rest) != "d!" && string(rest) != "!d" {
		t.Errorf("read %d bytes, with the control frame at %d", len(got), bytes.IndexByte(got, '!'))
	}
}
