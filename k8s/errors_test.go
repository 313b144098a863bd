package k8s

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/faas-slice/faas-slice/internal/model/refusal"
)

func TestWriteThatTheClusterCannotStoreNamesTheCauseInPrivate(t *testing.T) {
	for words, test := range map[string]struct {
		err    error
		status int
	}{
		"etcd is full":   {apierrors.NewInternalError(errors.New("etcdserver: mvcc: database space exceeded")), 507},
		"exceeded quota": {apierrors.NewForbidden(schema.GroupResource{}, "f", errors.New("exceeded quota: team")), 403},
	} {
		err := toRefusal(test.err, nil, nil)
		if refusal.Status(err) != test.status || !strings.Contains(err.Error(), words) || refusal.PublicPart(err) != nil {
			t.Errorf("%v became %d, %v", test.err, refusal.Status(err), err)
		}
	}
}
