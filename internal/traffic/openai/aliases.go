package openai

import (
	"net/url"
	"slices"
	"strings"

	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/traffic/memory"
)

// replaceAliases puts a function's first name in each place where the call has one of its aliases. No other byte changes.
func (h *Handler) replaceAliases(c *call, name function.ModelName) error {
	isNoAlias := func(m mention) bool {
		if m.value == name.Model {
			return !name.Alias
		}
		return !slices.ContainsFunc(h.Models.Table.ModelClaims(m.value), func(claim function.ModelName) bool {
			return claim.Alias && claim.By == name.By
		})
	}
	if inQuery := slices.DeleteFunc(slices.Clone(c.modelsInQuery), isNoAlias); len(inQuery) > 0 {
		c.route.Target = replaceInQuery(c.route.Target, inQuery, name.First)
	}
	inBody := slices.DeleteFunc(slices.Clone(c.fields.models), isNoAlias)
	if len(inBody) == 0 {
		return nil
	}
	text := name.First
	if !c.fields.isForm {
		text = `"` + text + `"` // No character of a model's name needs an escape in JSON.
	}
	if err := replaceInBody(c.route.Body, inBody, text); err != nil {
		return err
	}
	c.describeNewBody()
	return nil
}

// replaceInQuery returns a path and query with a model's name in the given places of the query.
func replaceInQuery(target string, places []mention, model string) string {
	path, query, _ := strings.Cut(target, "?")
	var out strings.Builder
	out.WriteString(path + "?")
	end := 0
	for _, place := range places {
		out.WriteString(query[end:place.start] + url.QueryEscape(model))
		end = place.end
	}
	return out.String() + query[end:]
}

func replaceInBody(body *memory.Buffer, places []mention, text string) error {
	size := int64(len(body.Bytes))
	for _, place := range places {
		size += int64(max(len(text)-(place.end-place.start), 0))
	}
	if size > int64(cap(body.Bytes)) {
		if err := body.Grow(size, memory.ShareFor(size)); err != nil {
			return err
		}
	}
	for _, place := range slices.Backward(places) {
		body.Bytes = slices.Replace(body.Bytes, place.start, place.end, []byte(text)...)
	}
	return nil
}
