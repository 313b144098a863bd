package plan_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestSecondFunctionWithAModelsNameIsAnError(t *testing.T) {
	const named = ": {image: f, annotations: {faas-slice/openai-model: %s}}\n"
	r := planned(head+fmt.Sprintf("  a"+named+"  b"+named+"  c"+named+"  d: {image: f}\n", "m", "n", "m"), 1)
	if r.OK || len(r.Errors) != 1 || !strings.Contains(fmt.Sprint(r.Errors[0]), `c: faas-slice/openai-model: "m" is taken by the function a.`) {
		t.Errorf("the errors are %v", r.Errors)
	}
}

func TestNamesAndAliasesClashOneByOne(t *testing.T) {
	const named = ": {image: f, annotations: {faas-slice/openai-model: %q, faas-slice/openai-aliases: %q}}\n"
	r := planned(head+fmt.Sprintf("  a"+named+"  b"+named+"  c"+named, "a,lora", "x", "b", "y,lora", "c,d", "z"), 1)
	if r.OK || len(r.Errors) != 1 || !strings.Contains(fmt.Sprint(r.Errors[0]), `b: faas-slice/openai-aliases: "lora" is taken by the function a.`) {
		t.Errorf("the errors are %v", r.Errors)
	}
}
