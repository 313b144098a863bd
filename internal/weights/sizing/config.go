package sizing

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"regexp"
)

// maxConfig is the largest configuration file that is read. Those of quantised models list tensors, and reach 1 MiB.
const maxConfig = 4 << 20

// config is a JSON object, such as Transformers' config.json. Architectures name the same thing in several ways, and give
// one name values of several types, so a value is looked up by a list of names, and one of another type counts as missing.
type config map[string]json.RawMessage

// notFinite matches the values that Python writes, and that JSON does not have.
var notFinite = regexp.MustCompile(`([:,\[]\s*)(-?Infinity|NaN)\b`)

func parseConfig(file io.Reader, _ int64) (config, error) {
	text, err := io.ReadAll(io.LimitReader(file, maxConfig+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxConfig {
		return nil, damaged("it is over %d MiB", maxConfig>>20)
	}
	text = notFinite.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("${1}null"))
	var c config
	if err := json.Unmarshal(text, &c); err != nil || c == nil {
		return nil, aboutJSON(err)
	}
	return c, nil
}

// valueOf gives a name's value, or the zero value where it is missing or of another type.
func valueOf[T any](c config, name string) (value T) {
	if json.Unmarshal(c[name], &value) != nil {
		var zero T
		return zero
	}
	return value
}

// number gives the first of the names' values that is at least 1, or else 0. For a list, it gives the largest item.
func (c config) number(names ...string) float64 {
	for _, name := range names {
		number := valueOf[float64](c, name)
		for _, item := range valueOf[[maxLayers]float64](c, name) {
			number = max(number, item)
		}
		if number >= 1 {
			return number
		}
	}
	return 0
}

// ofLanguageModel gives the settings of the language model, which a model that also reads images or sound has nested.
func (c config) ofLanguageModel() config {
	flat := maps.Clone(c)
	for _, name := range []string{"thinker_config", "text_config", "llm_config", "language_config"} {
		maps.Copy(flat, valueOf[config](flat, name))
	}
	return flat
}
