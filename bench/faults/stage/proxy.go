package stage

import (
	"net"
	"sync"
	"time"
)

// Weather is what a [Proxy] does to the bytes that cross it. The zero value is a good network.
type Weather struct {
	// Delay holds up each read.
	Delay time.Duration
	// HoldUp keeps what clients send, and HoldDown what they are sent, until the
	// weather changes. It then arrives, even if its sender has gone.
	HoldUp, HoldDown bool
	// DropDown loses what clients are sent. A stream cannot go on with a hole in
	// it, so such a connection is cut when the weather changes.
	DropDown bool
	// Down cuts every connection, and refuses new ones.
	Down bool
}

// Proxy is a link that can be made bad, and a plain load balancer: it deals
// connections out in turn to those of its backends that accept them.
type Proxy struct {
	listener net.Listener
	backends []string
	running  sync.WaitGroup

	mu      sync.Mutex
	changed sync.Cond
	weather Weather
	turn    int
	streams map[*stream]bool
}

type stream struct {
	client, server net.Conn
	// holed is guarded by the proxy's lock.
	holed bool
}

func (s *stream) cut() {
	s.client.Close()
	s.server.Close()
}

// newProxy has backends on the listener's kind of network, and starts with the one at turn.
func newProxy(listener net.Listener, turn int, backends []string) *Proxy {
	p := &Proxy{listener: listener, backends: backends, turn: turn, streams: map[*stream]bool{}}
	p.changed.L = &p.mu
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	return p
}

// Addr is where clients connect.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Set changes the weather.
func (p *Proxy) Set(weather Weather) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.weather = weather
	for s := range p.streams {
		if s.holed || weather.Down {
			s.cut()
		}
	}
	p.changed.Broadcast()
}

func (p *Proxy) close() error {
	err := p.listener.Close()
	p.Set(Weather{Down: true})
	p.running.Wait()
	return err
}

func (p *Proxy) dial() net.Conn {
	p.mu.Lock()
	first, down := p.turn, p.weather.Down
	p.turn++
	p.mu.Unlock()
	for i := 0; i < len(p.backends) && !down; i++ {
		if server, err := net.DialTimeout(p.listener.Addr().Network(), p.backends[(first+i)%len(p.backends)], time.Second); err == nil {
			return server
		}
	}
	return nil
}

func (p *Proxy) serve(client net.Conn) {
	s := &stream{client: client, server: p.dial()}
	if s.server == nil {
		client.Close()
		return
	}
	p.mu.Lock()
	if p.streams[s] = true; p.weather.Down {
		s.cut()
	}
	p.mu.Unlock()

	var both sync.WaitGroup
	both.Go(func() { p.carry(s, s.client, s.server) })
	both.Go(func() { p.carry(s, s.server, s.client) })
	both.Wait()
	s.cut()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.streams, s)
}

// carry passes on one direction, and then its end. It goes on reading after the
// receiver has gone, so that the sender hears of that only after all that it is owed.
func (p *Proxy) carry(s *stream, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		delay, lost := p.await(s, to == s.client)
		time.Sleep(delay)
		if !lost {
			_, _ = to.Write(buffer[:n])
		}
		if err != nil {
			_ = to.(interface{ CloseWrite() error }).CloseWrite() // It may have been cut.
			_ = to.SetReadDeadline(time.Now().Add(time.Minute))
			return
		}
	}
}

// await returns once the weather lets a direction move.
func (p *Proxy) await(s *stream, down bool) (delay time.Duration, lost bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for down && p.weather.HoldDown || !down && p.weather.HoldUp {
		p.changed.Wait()
	}
	s.holed = s.holed || down && p.weather.DropDown
	return p.weather.Delay, down && s.holed
}
