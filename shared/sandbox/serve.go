package sandbox

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc/test/bufconn"
)

// Server is a World on real ports.
type Server struct {
	URL string
	// Env holds the variables that point any client at it.
	Env map[string]string

	http      *http.Server
	listeners []net.Listener
}

// Listen serves the world at a loopback address such as "127.0.0.1:0". Clouds
// that need a port of their own take a free one.
func (w *World) Listen(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &Server{
		URL: "http://" + listener.Addr().String(), Env: map[string]string{},
		http: &http.Server{Handler: w, ReadHeaderTimeout: time.Minute},
	}
	go func() { _ = server.http.Serve(listener) }()
	for _, cloud := range w.clouds {
		at := Address{URL: server.URL}
		if own, ok := cloud.(Listener); ok {
			port, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				server.Close()
				return nil, err
			}
			server.listeners = append(server.listeners, port)
			at.Host = port.Addr().String()
			go own.Serve(port)
		}
		w.Locked(func() { maps.Copy(server.Env, cloud.Env(at)) })
	}
	return server, nil
}

// Close stops serving.
func (s *Server) Close() {
	_ = s.http.Close()
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
}

// memoryHost is loopback with a port that nothing serves, so that a client
// which bypasses RoundTrip and Dial fails at once and reaches nobody.
func memoryHost(index int) string { return "127.0.0.1:" + strconv.Itoa(index+1) }

// Env gives the variables for clients that use RoundTrip and Dial.
func (w *World) Env() map[string]string {
	env := map[string]string{}
	w.Locked(func() {
		for i, cloud := range w.clouds {
			maps.Copy(env, cloud.Env(Address{URL: "http://" + memoryHost(0), Host: memoryHost(i + 1)}))
		}
	})
	return env
}

type pipeListener struct {
	*bufconn.Listener
	serving sync.WaitGroup
}

// Dial connects in memory to a cloud that has a port of its own.
func (w *World) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	w.mu.Lock()
	for i, cloud := range w.clouds {
		if own, ok := cloud.(Listener); ok && address == memoryHost(i+1) && w.listeners[address] == nil {
			pipe := &pipeListener{Listener: bufconn.Listen(8 << 10)}
			if w.listeners == nil {
				w.listeners = map[string]*pipeListener{}
			}
			w.listeners[address] = pipe
			pipe.serving.Go(func() { own.Serve(pipe) })
		}
	}
	pipe := w.listeners[address]
	w.mu.Unlock()
	if pipe == nil {
		return nil, fmt.Errorf("dial %s: the sandbox has no such address", address)
	}
	return pipe.DialContext(ctx)
}

// Close ends the connections that Dial opened.
func (w *World) Close() {
	w.mu.Lock()
	listeners := w.listeners
	w.listeners = nil
	w.mu.Unlock()
	for _, pipe := range listeners {
		_ = pipe.Close()
		pipe.serving.Wait()
	}
}
