// Package controlplane runs "faas-slice serve" against a real kube-apiserver and etcd on loopback. There is no scheduler
// and no kubelet: the caller starts the replicas as plain processes, and this package writes their addresses into the pods.
// It needs no root, but does need the PATH of "scripts/with cluster scripts/with etcd".
package controlplane

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/faas-slice/faas-slice/test/internal/harness"
)

const (
	// release names the chart's namespace and Service.
	release  = "faas-slice"
	nodeName = "loopback"
	// manifest is the rendered chart, as seen from a package directly under test/.
	manifest = "../../yaml/faas-slice.yaml"
)

// Cluster is an API server that has the chart's objects and one node.
type Cluster struct {
	api             *kubernetes.Clientset
	dir, kubeconfig string
}

// Start starts a cluster, which ends with the test.
func Start(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{dir: t.TempDir()}
	c.startAPIServer(t)
	c.kubectl(t, "create", "namespace", release)
	c.kubectl(t, "create", "--filename", manifest)
	c.kubectl(t, "wait", "--for=condition=Established", "--all", "customresourcedefinitions")
	_, err := c.api.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	return c
}

func (c *Cluster) startAPIServer(t testing.TB) {
	etcd := "http://" + harness.FreeAddresses(t, 1)[0]
	etcdPeer := "http://" + harness.FreeAddresses(t, 1)[0]
	harness.Spawn(t.Context(), t, nil, "etcd", "--data-dir", filepath.Join(c.dir, "etcd"),
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", etcdPeer, "--initial-advertise-peer-urls", etcdPeer, "--initial-cluster", "default="+etcdPeer)

	address, token := harness.FreeAddresses(t, 1)[0], rand.Text()
	host, port, err := net.SplitHostPort(address)
	harness.Must(t, err)
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	harness.Must(t, err)
	keyFile := c.write(t, "accounts.key", string(key))
	harness.Spawn(t.Context(), t, nil, "kube-apiserver", "--etcd-servers", etcd, "--cert-dir", c.dir,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--token-auth-file", c.write(t, "tokens.csv", token+",admin,admin,system:masters\n"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://"+address, "--service-account-key-file", keyFile,
		"--service-account-signing-key-file", keyFile, "--service-cluster-ip-range", "10.96.0.0/24",
		// The chart has DaemonSets that are privileged. Nothing here runs them.
		"--allow-privileged",
		// These two plugins wait for the controller manager, which does not run.
		"--disable-admission-plugins", "ServiceAccount,TaintNodesByCondition",
		// This etcd cannot serve streaming lists. Clients then fall back to plain lists.
		"--feature-gates", "WatchList=false")
	harness.AwaitPort(t, address)

	c.kubeconfig = filepath.Join(c.dir, "kubeconfig")
	harness.Must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			release: {Server: "https://" + address, CertificateAuthority: filepath.Join(c.dir, "apiserver.crt")},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{release: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{release: {Cluster: release, AuthInfo: release}},
		CurrentContext: release,
	}, c.kubeconfig))
	harness.Eventually(t, func() error {
		config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
		if err != nil {
			return err
		}
		config.QPS = -1
		if c.api, err = kubernetes.NewForConfig(config); err != nil {
			return err
		}
		return c.api.RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error()
	})
}

func (c *Cluster) kubectl(t testing.TB, args ...string) {
	t.Helper()
	flags := []string{"--kubeconfig", c.kubeconfig, "--cache-dir", filepath.Join(c.dir, "kubectl")}
	if output, err := exec.CommandContext(t.Context(), "kubectl", append(flags, args...)...).CombinedOutput(); err != nil {
		harness.Must(t, fmt.Errorf("kubectl %v: %w\n%s", args, err, output))
	}
}

// write puts a file into the cluster's folder, and returns its path.
func (c *Cluster) write(t testing.TB, name, text string) string {
	path := filepath.Join(c.dir, name)
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
