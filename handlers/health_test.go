package handlers

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// unusedStores lets a test build the routes without a back end.
type unusedStores struct {
	functionStore
	secretStore
}

func TestOnlyHealthzFailsDuringAStall(t *testing.T) {
	var verdict error
	handler := New(Config{Functions: unusedStores{}, Secrets: unusedStores{}, Health: func() error { return verdict }})
	get := func(path string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		return reply
	}
	if reply := get("/healthz"); reply.Code != http.StatusOK {
		t.Errorf("without a stall, /healthz gave %d", reply.Code)
	}
	verdict = errors.New("the control loop has stalled")
	if reply := get("/healthz"); reply.Code != http.StatusServiceUnavailable || !strings.Contains(reply.Body.String(), "has stalled; the provider's log") {
		t.Errorf("/healthz gave %d %s", reply.Code, reply.Body)
	}
	if reply := get("/readyz"); reply.Code != http.StatusOK {
		t.Errorf("/readyz gave %d", reply.Code)
	}
}
