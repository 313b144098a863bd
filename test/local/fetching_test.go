package local_test

import (
	"testing"

	"github.com/faas-slice/faas-slice/internal/testing/fakehub"
	"github.com/faas-slice/faas-slice/test/internal/suite"
)

func TestFetchingSuite(t *testing.T) {
	t.Parallel()
	suite.Fetching{Provider: start(t, t.TempDir()).Provider, Hub: fakehub.Start(t)}.RunAll(t)
}
