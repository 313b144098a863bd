package function

import (
	"slices"
	"strings"
)

// HoldsCostlyQuantity reports whether decoded JSON has a CostlyQuantity at or below any of the given keys, whatever
// their case. It has to look at decoded values, since YAML and JSON can spell one text in many ways.
func HoldsCostlyQuantity(value any, keys ...string) bool { return holdsCostly(value, keys, false) }

func holdsCostly(value any, keys []string, isQuantity bool) bool {
	switch value := value.(type) {
	case string:
		return isQuantity && CostlyQuantity(value)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holdsCostly(item, keys, isQuantity) })
	case map[string]any:
		for key, inner := range value {
			named := slices.ContainsFunc(keys, func(other string) bool { return strings.EqualFold(key, other) })
			if holdsCostly(inner, keys, isQuantity || named) {
				return true
			}
		}
	}
	return false
}
