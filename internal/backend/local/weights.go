package local

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/faas-slice/faas-slice/internal/backend/local/downloads"
	"github.com/faas-slice/faas-slice/internal/control"
	"github.com/faas-slice/faas-slice/internal/model/function"
	"github.com/faas-slice/faas-slice/internal/model/weights"
	weightstore "github.com/faas-slice/faas-slice/internal/weights/store"
)

var errWeightsGone = errors.New("its weights have been removed from the state directory, and are being fetched again")

func (p *Provider) newDownloads() *downloads.Manager {
	return downloads.New(downloads.Config{
		Store: weightstore.New(filepath.Join(p.config.State.Path, "weights")),
		Token: p.hubToken, Changed: p.loop.Trigger, Log: p.config.Log,
	})
}

// hubToken is read for each attempt, so that a token which is corrected needs no deploy.
func (p *Provider) hubToken(f *function.Function) (string, error) {
	name := function.HubTokenSecretOf(f.Deployment)
	if name == "" || f.Server.Weights.Repo == "" {
		return "", nil
	}
	token, err := p.secrets.read(f, name)
	return string(token), err
}

// weightsDir returns the folder that has fetched weights, once their download is over.
func (p *Provider) weightsDir(m *weights.Manifest) string { return p.downloads.Store.Dir(m) }

// checkWeights looks on the disk for a version's fetched weights, if it has any. It is called before the control loop first
// sees a version, so that weights which are stored delay nothing, and before each start of an instance.
func (p *Provider) checkWeights(f *function.Function) error {
	if f == nil || f.Server.Weights == nil || p.downloads.Check(f.Server.Weights) {
		return nil
	}
	return errWeightsGone
}

// checkAllWeights calls checkWeights for each version of each function.
func (p *Provider) checkAllWeights() {
	p.mu.Lock()
	versions := p.versionsWithWeights()
	p.mu.Unlock()
	for _, f := range versions {
		_ = p.checkWeights(f) // The first pass starts the downloads of those that are missing.
	}
}

// versionsWithWeights lists the wanted and last good versions that have weights to fetch. The caller holds the lock.
func (p *Provider) versionsWithWeights() (versions []*function.Function) {
	for _, e := range p.functions {
		for _, v := range []*version{e.wanted, e.Previous} {
			if v != nil && v.parsed != nil && v.parsed.Spec.Server.Weights != nil {
				versions = append(versions, v.parsed.Spec)
			}
		}
	}
	return versions
}

// observeDownloads asks for the functions' weights, and marks the versions that wait for theirs. The caller holds the lock.
func (p *Provider) observeDownloads(functions []control.Function) {
	pending := p.downloads.Need(p.versionsWithWeights())
	if len(pending) == 0 {
		return
	}
	marked := func(v *control.Version) *control.Version {
		if v == nil || pending[v.Spec] == nil {
			return v
		}
		waiting := *v // The entry's own version is shared with other passes.
		waiting.Download = pending[v.Spec]
		return &waiting
	}
	for i := range functions {
		f := &functions[i]
		f.Wanted, f.LastGood = marked(f.Wanted), marked(f.LastGood)
	}
}

// weightsUsers names, by ID, the functions with a version or a replica that has those weights. It counts a version that the
// provider's present flags rule out, since a restart with other flags would run it again.
func (p *Provider) weightsUsers() map[string][]string {
	annotations := map[*map[string]string]function.Ref{}
	p.mu.Lock()
	for ref, e := range p.functions {
		annotations[e.Deployment.Annotations] = ref
		if e.Previous != nil {
			annotations[e.Previous.Deployment.Annotations] = ref
		}
	}
	for ref, replicas := range p.replicas {
		for _, r := range replicas {
			annotations[r.function.Deployment.Annotations] = ref
		}
	}
	p.mu.Unlock()

	users := map[string][]string{}
	for keys, ref := range annotations {
		if defaults := function.DefaultsOf(keys); defaults != nil && defaults.Weights != nil {
			id := defaults.Weights.ID()
			users[id] = append(users[id], ref.String())
		}
	}
	for id, names := range users {
		slices.Sort(names)
		users[id] = slices.Compact(names)
	}
	return users
}

// StoredWeights lists the fetched weights, with the functions that use them.
func (p *Provider) StoredWeights(context.Context) ([]weights.Stored, error) {
	return p.downloads.List(p.weightsUsers)
}

// PruneWeights removes the fetched weights that no version and no replica has, and lists them.
func (p *Provider) PruneWeights(ctx context.Context) ([]weights.Stored, error) {
	return p.downloads.Prune(ctx, p.weightsUsers)
}
