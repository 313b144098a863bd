package hub

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
	"github.com/faas-slice/faas-slice/internal/model/weights"
)

const ggufMagic = "GGUF"

// resolveURL finds a single file's size, version and format. It sends a GET, since a signed URL is not valid for a HEAD.
func resolveURL(ctx context.Context, source weights.Source, format weights.Format) (weights.Manifest, error) {
	reply, err := Client{}.get(ctx, source.URL, rangeHeader(0, int64(len(ggufMagic))))
	if err != nil {
		return weights.Manifest{}, err
	}
	defer discard(reply)
	start, size, err := readStart(ctx, reply)
	if err != nil {
		return weights.Manifest{}, err
	}
	file := weights.File{Path: fileNameOf(source.URL), Size: size}
	if source.SHA256 != "" {
		file.Checksum = weights.SHA256Prefix + source.SHA256
	}
	isGGUF, isNamedGGUF := start == ggufMagic, strings.EqualFold(path.Ext(file.Path), ".gguf")
	isPage := strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html")
	switch {
	case !isGGUF && isPage:
		return weights.Manifest{}, refusal.Invalid("its URL leads to a web page; give the address of the file itself, " +
			"or write hf://ORG/REPO for a repository on Hugging Face")
	case !isGGUF && (format == weights.GGUF || isNamedGGUF):
		return weights.Manifest{}, refusal.Invalid("its URL leads to something that is not a GGUF file; give the address of the file itself")
	case format == weights.Safetensors:
		return weights.Manifest{}, refusal.Invalid("a URL gives one file, and this engine needs safetensors with a config.json; " +
			"write hf://ORG/REPO, or serve a GGUF file with the engine llama.cpp")
	case isGGUF && weights.IsSplit(file.Path):
		return weights.Manifest{}, refusal.Invalid("a URL gives one file, and %s is one of several parts; write hf://ORG/REPO/FILE, "+
			"or merge the parts with llama-gguf-split", file.Path)
	case isGGUF && !isNamedGGUF:
		file.Path += ".gguf"
	}
	m := weights.Manifest{URL: source.URL, Version: versionOf(reply.Header), Files: []weights.File{file}, Main: file.Path}
	if isGGUF {
		m.Format = weights.GGUF
	}
	return m, nil
}

// readStart returns the first bytes of a file and its size, from the reply to a request for those bytes.
func readStart(ctx context.Context, reply *http.Response) (start string, size int64, _ error) {
	if reply.StatusCode != http.StatusOK && reply.StatusCode != http.StatusPartialContent {
		return "", 0, explainURL(reply)
	}
	host := reply.Request.URL.Host
	read, err := io.ReadAll(io.LimitReader(reply.Body, int64(len(ggufMagic))))
	if err != nil {
		return "", 0, unreachable(ctx, host, err)
	}
	_, size = extentOf(reply)
	if size < 0 && reply.StatusCode == http.StatusOK {
		// The only way to learn the size is to count, which works for a file that comes within the deadline.
		if rest, err := io.Copy(io.Discard, reply.Body); err == nil {
			size = int64(len(read)) + rest
		}
	}
	switch {
	case size < 0 || size > weights.MaxFileSize:
		return "", 0, refusal.Invalid("%s does not say how large the file is; serve it with a Content-Length", host)
	case size == 0:
		return "", 0, refusal.Invalid("its URL leads to an empty file; check the URL")
	}
	return string(read), size, nil
}

// fileNameOf returns the last part of a URL's path, or "model" where that is no plain name for a file.
func fileNameOf(address string) string {
	const maxLength = 200
	if parsed, err := url.Parse(address); err == nil {
		name := path.Base(parsed.Path)
		if weights.IsLocalPath(name) && len(name) <= maxLength && !strings.HasPrefix(name, ".") {
			return name
		}
	}
	return "model"
}

// versionOf returns what If-Range accepts: a strong ETag, or else the time of change. It is "" where there is neither.
func versionOf(header http.Header) string {
	const maxLength = 200
	if tag := header.Get("ETag"); isETag(tag) && len(tag) <= maxLength {
		return tag
	}
	if _, err := http.ParseTime(header.Get("Last-Modified")); err == nil {
		return header.Get("Last-Modified")
	}
	return ""
}

// isETag accepts only ASCII, since a version has to survive being stored as JSON.
func isETag(version string) bool {
	return strings.HasPrefix(version, `"`) && !strings.ContainsFunc(version, func(r rune) bool { return r > '~' })
}

// hasChanged tells whether a reply is of another version than the pinned one. One that does not say has not changed.
func hasChanged(header http.Header, pinned string) bool {
	present := header.Get("Last-Modified")
	if isETag(pinned) {
		present = strings.TrimPrefix(header.Get("ETag"), "W/")
	}
	return pinned != "" && present != "" && present != pinned
}
