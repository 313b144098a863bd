package refusal

import (
	"encoding/json"
	"reflect"
)

// Mismatch returns the refusal for a JSON field whose value has the wrong type.
func Mismatch(field string, mismatch *json.UnmarshalTypeError) error {
	return Invalid("%s: found a JSON %s where %s belongs", field, mismatch.Value, describeType(mismatch.Type))
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a whole number of 0 or more"
	}
}
