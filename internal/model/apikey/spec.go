package apikey

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

const (
	// MaxPriority is the highest priority, and its negative is the lowest.
	MaxPriority = 1000
	// MaxPerMinute is the highest limit of requests or tokens.
	MaxPerMinute = 1_000_000_000_000
	// A key's models are limited so that the key is always a small object in a cluster's etcd.
	maxModels, maxModelBytes = 200, function.MaxModelNameBytes
)

// ParseSpec reads and checks the JSON of a key that is to be made now. It refuses every field that it does not know, because a
// misspelt restriction would otherwise make a key that lacks the restriction.
func ParseSpec(body []byte, now time.Time) (Spec, error) {
	var fields map[string]json.RawMessage
	repeated, err := strictjson.UnmarshalStrict(body, &fields)
	if err != nil {
		return Spec{}, refusal.Invalid(`body: it is not a JSON object; send one like {"name": "chat", "models": ["llama"]}`)
	}
	if len(repeated) > 0 {
		return Spec{}, refusal.Invalid("body: it has a %.100s; give each field once", repeated[0])
	}
	var spec Spec
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if err := spec.setField(field, fields[field], now); err != nil {
			return Spec{}, err
		}
	}
	return spec, spec.Check()
}

// setField decodes one field of a new key. A null counts as a field that is left out.
func (s *Spec) setField(field string, value json.RawMessage, now time.Time) error {
	decode := func(into any, wanted string) error {
		if json.Unmarshal(value, into) != nil {
			return refusal.Invalid("%s: %.80s is not %s", field, value, wanted)
		}
		return nil
	}
	switch field {
	case "name":
		return decode(&s.Name, "a string in quotes")
	case "models":
		return decode(&s.Models, `a list of names, such as ["llama", "qwen"]`)
	case "priority":
		return decode(&s.Priority, fmt.Sprintf("a whole number from %d to %d", -MaxPriority, MaxPriority))
	case "requestsPerMinute":
		return decode(&s.RequestsPerMinute, "a whole number, such as 600")
	case "tokensPerMinute":
		return decode(&s.TokensPerMinute, "a whole number, such as 100000")
	case "expires":
		var expires *time.Time
		if err := decode(&expires, `a time in RFC 3339's form, such as "2030-01-31T00:00:00Z"`); err != nil || expires == nil {
			return err
		}
		if !expires.After(now) {
			return refusal.Invalid("expires: %s is in the past, as it is %s now; give a later time, or leave it out",
				expires.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
		}
		s.Expires = expires.UTC()
		return nil
	}
	return refusal.Invalid("body: a key has no field %.80q; its fields are name, models, priority, requestsPerMinute, "+
		"tokensPerMinute and expires", field)
}

// Check refuses what no key may have, at any time.
func (s Spec) Check() error {
	if err := CheckName(s.Name); err != nil {
		return err
	}
	if s.Priority < -MaxPriority || s.Priority > MaxPriority {
		return refusal.Invalid("priority: %d is out of range; give a whole number from %d to %d", s.Priority, -MaxPriority, MaxPriority)
	}
	if err := checkLimit("requestsPerMinute", s.RequestsPerMinute); err != nil {
		return err
	}
	if err := checkLimit("tokensPerMinute", s.TokensPerMinute); err != nil {
		return err
	}
	if s.Expires.UTC().Year() > 9999 {
		return refusal.Invalid("expires: it is after the year 9999; leave it out for a key that never expires")
	}
	return checkModels(s.Models)
}

// CheckName refuses a name that no stored key may have. A valid name is safe as a file's name, an object's and a metric's label.
func CheckName(name string) error {
	switch {
	case name == "":
		return refusal.Invalid(`name: it is missing; give the key's name, such as "chat"`)
	case ContainsSecret(name):
		return refusal.Invalid(`name: that is a key's secret; give its name, which "faas-slice key list" shows`)
	case name == FileKeyName:
		return refusal.Invalid("name: %s stands for the key in --%[1]s, which only that file changes; use another name", name)
	case len(validation.IsDNS1123Label(name)) > 0:
		return refusal.Invalid("name: %.80q is not a valid name; use at most 63 lower-case letters, digits and dashes, "+
			"with no dash at either end", name)
	}
	return nil
}

func checkLimit(field string, limit int64) error {
	if limit < 0 || limit > MaxPerMinute {
		return refusal.Invalid("%s: %d is out of range; give a number from 1 to %d, or leave it out for no limit",
			field, limit, int64(MaxPerMinute))
	}
	return nil
}

func checkModels(models []string) error {
	switch {
	case models != nil && len(models) == 0:
		return refusal.Invalid("models: the list is empty; name a model, or leave the list out to allow all")
	case len(models) > maxModels:
		return refusal.Invalid("models: it has %d names, more than the limit of %d; make several keys, or leave it out to allow all",
			len(models), maxModels)
	}
	for _, name := range models {
		switch {
		case name == "":
			return refusal.Invalid("models: one of the names is empty; remove it, or leave the list out to allow all")
		case len(name) > maxModelBytes:
			return refusal.Invalid("models: %.80q has more than the limit of %d bytes; give a model's name", name, maxModelBytes)
		case strings.ContainsAny(name, ",*"):
			return refusal.Invalid("models: %q has a comma or a star; list each name by itself and in full, "+
				"or leave the list out to allow all", name)
		case name != strings.TrimSpace(name), strings.ContainsFunc(name, unicode.IsControl), !utf8.ValidString(name):
			return refusal.Invalid("models: %q has a space at one end, or a character that is not text; remove that", name)
		}
	}
	return nil
}

// Exists returns the refusal of a second key with one name.
func Exists(name string) error {
	return refusal.New(http.StatusConflict, "there is a key named %s already; revoke it first, or choose another name", name)
}

// NotFound returns the refusal to revoke a key that does not exist.
func NotFound(name string) error {
	return refusal.NotFound(`there is no key named %s; "faas-slice key list" shows the names`, name)
}
