package kubeobject_test

import (
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/faas-slice/faas-slice/internal/backend/cluster/kubeobject"
	"github.com/faas-slice/faas-slice/internal/model/function"
)

// Whoever may edit a claim can write its records.
func FuzzWeightsRecordStaysWithinItsClaimAndReadsBack(f *testing.F) {
	const id = "0123456789abcdef0123456789abcdef"
	f.Add("a/b", id, `"claim": "ours", "complete": true, "fetched": "2027-01-01T00:00:00+23:59"`)
	f.Add("", id, `"claim": "another", "complete": true`)
	f.Add("../x", id, `"claim": "ours", "remove": true`)
	f.Add("", "..", `"claim": "ours", "remove": true`)
	f.Fuzz(func(t *testing.T, cache, id, fields string) {
		key := kubeobject.WeightsPlace{Cache: cache, ID: id}.Key()
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{UID: "ours", Annotations: map[string]string{
			key: `{"cache": "` + cache + `", "id": "` + id + `", ` + fields + `}`,
		}}}
		for _, record := range kubeobject.WeightsRecords(claim) {
			container := (&kubeobject.WeightsPodTemplate{}).NewRemovePod(claim, record, nil, kubeobject.WeightsNodes{}, nil).Spec.Containers[0]
			if !filepath.IsLocal(container.VolumeMounts[0].SubPath) || strings.ContainsAny(container.Args[2], "./$-") {
				t.Fatalf("it would remove %q in %q", container.Args[2], container.VolumeMounts[0].SubPath)
			}
			if record.Complete && !strings.Contains(claim.Annotations[key], "ours") && !strings.Contains(claim.Annotations[key], `\u`) {
				t.Fatal("another claim's record counts as complete")
			}
			claim.Annotations[key] = record.Encode()
			if again := kubeobject.WeightsRecordOf(claim, record.WeightsPlace); again == nil || again.Encode() != record.Encode() {
				t.Fatalf("%s reads back as %+v", record.Encode(), again)
			}
		}
	})
}

func FuzzWeightsReportIsAPossibleProgress(f *testing.F) {
	f.Add(`{"done": 1, "total": 2}`)
	f.Add(`{"done": 3, "total": 2}`)
	f.Add(`{"failure": "no room"}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, text string) {
		report := kubeobject.ReadWeightsReport(text)
		if report != nil && (report.Done < 0 || report.Done > report.Total || report.Total == 0 && report.Failure == "") {
			t.Fatalf("it reports %#v", *report)
		}
	})
}

func TestFolderThatWasFetchedForAnotherCountsAsUsed(t *testing.T) {
	const id = "0123456789abcdef0123456789abcdef"
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{function.KeyModel: "pvc://models/a/weights/" + id + "/b"}}}
	used := kubeobject.WeightsOfPod(pod)
	if len(used) != 1 || used[0].Claim.Name != "models" || used[0].WeightsPlace != (kubeobject.WeightsPlace{Cache: "a", ID: id}) {
		t.Errorf("it uses %v", used)
	}
}
