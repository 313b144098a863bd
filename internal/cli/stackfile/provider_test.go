package stackfile

import (
	"strings"
	"testing"
)

func TestStackWithAnEngineNeedsNoProvider(t *testing.T) {
	var in Input
	in.Read("f.yml", strings.NewReader("functions: {a: {annotations: {faas-slice/engine: vllm}}}"))
	if len(in.Errors) > 0 || len(in.Warnings) != 1 || !strings.Contains(in.Warnings[0].Message, "for faas-cli, write openfaas") {
		t.Errorf("it gives the errors %v and the warnings %v", in.Errors, in.Warnings)
	}
}
