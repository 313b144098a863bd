package main

import "net/http"

// allowEveryOrigin answers as llama-server does, which allows whatever origin asks.
func allowEveryOrigin(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	w.Header().Set("Access-Control-Allow-Credentials", "true")
	w.Header().Set("Vary", "Accept-Encoding")
}
