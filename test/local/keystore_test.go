package local_test

import (
	"testing"

	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestSuiteWithKeys(t *testing.T) {
	t.Parallel()
	suite.RunWithKeys(t, start(t, t.TempDir()).Provider)
}
