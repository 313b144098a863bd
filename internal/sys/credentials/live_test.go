package credentials

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mount is a directory that is laid out as the kubelet lays out a Secret, and the login that follows it.
type mount struct {
	*Login
	t             *testing.T
	dir, password string
	log           *os.File
}

func newMount(t *testing.T) *mount {
	m := &mount{t: t, dir: t.TempDir()}
	m.password = filepath.Join(m.dir, PasswordFile)
	m.project("admin", "s3cret-old")
	for _, name := range []string{UserFile, PasswordFile} {
		must(t, os.Symlink("..data/"+name, filepath.Join(m.dir, name)))
	}
	var err error
	m.Login, err = LoadLogin(m.dir)
	must(t, err)
	m.log, err = os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() { must(t, m.log.Close()) })
	go m.Follow(t.Context(), slog.New(slog.NewTextHandler(m.log, nil)))
	time.Sleep(readEvery / 2) // The test then acts between the reads.
	return m
}

func (m *mount) write(path, text string) { must(m.t, os.WriteFile(path, []byte(text), 0o600)) }

func (m *mount) project(user, password string) {
	data, err := os.MkdirTemp(m.dir, "..version")
	must(m.t, err)
	m.write(filepath.Join(data, UserFile), user)
	m.write(filepath.Join(data, PasswordFile), password)
	must(m.t, os.Symlink(data, filepath.Join(m.dir, "..data_tmp")))
	must(m.t, os.Rename(filepath.Join(m.dir, "..data_tmp"), filepath.Join(m.dir, "..data")))
}

// isAfter checks the login after a number of reads.
func (m *mount) isAfter(reads time.Duration, want string) {
	m.t.Helper()
	time.Sleep(reads * readEvery)
	if login, _ := m.Get(); login.User+":"+login.Password != want {
		m.t.Errorf("the login is %v, and not %s", login, want)
	}
}

func (m *mount) logged(text string) int {
	log, err := os.ReadFile(m.log.Name())
	must(m.t, err)
	return strings.Count(string(log), text)
}

func TestEveryWayOfReplacingAFileWorks(t *testing.T) {
	for name, replace := range map[string]func(*mount){
		"in place":    func(m *mount) { m.write(m.password, "s3cret-new\n") },
		"the kubelet": func(m *mount) { m.project("admin", "s3cret-new") },
		"a rename": func(m *mount) {
			m.write(m.password+".new", "s3cret-new")
			must(m.t, os.Rename(m.password+".new", m.password))
		},
		"a backup and a new file": func(m *mount) {
			must(m.t, os.Rename(m.password, m.password+"~"))
			m.isAfter(1, "admin:s3cret-old")
			m.write(m.password, "s3cret-new")
		},
		"two writes": func(m *mount) {
			m.write(m.password, "s3")
			m.isAfter(1, "admin:s3cret-old")
			m.write(m.password, "s3cret-new")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newMount(t)
				_, valid := m.Get()
				replace(m)
				m.isAfter(2, "admin:s3cret-new")
				if valid.Err() == nil || m.logged("\n") != 1 || m.logged("s3") != 0 {
					t.Error("the old login should be revoked, and the log should have one line and no secret")
				}
				m.project("root", "s3cret-new")
				m.isAfter(2, "root:s3cret-new")
			})
		})
	}
}

func TestBadFileKeepsTheLastGoodValueAndIsLoggedOnce(t *testing.T) {
	for cause, damage := range map[string]func(*mount){
		"is empty":       func(m *mount) { m.write(m.password, " \n") },
		"a zero byte":    func(m *mount) { m.write(m.password, "s3\x00\x00") },
		"no such file":   func(m *mount) { must(m.t, os.Remove(filepath.Join(m.dir, "..data"))) },
		"-user is empty": func(m *mount) { m.project("", "s3cret-new") },
	} {
		synctest.Test(t, func(t *testing.T) {
			m := newMount(t)
			_, valid := m.Get()
			damage(m)
			m.isAfter(10, "admin:s3cret-old")
			if _, err := LoadLogin(m.dir); err == nil || m.logged(cause) == 0 || m.logged("\n") != 1 || valid.Err() != nil {
				t.Errorf("%q should be an error at the start, and later one line in the log", cause)
			}
			m.project("admin", "s3cret-new")
			m.isAfter(2, "admin:s3cret-new")
		})
	}
}

func TestHangingDiskDelaysNoGet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := make(chan string, 1)
		defer close(disk)
		disk <- "old"
		live, err := Load("the key", func() (string, error) { return <-disk, nil })
		must(t, err)
		go live.Follow(t.Context(), slog.New(slog.DiscardHandler))
		time.Sleep(time.Minute)
		if key, _ := live.Get(); key != "old" {
			t.Errorf("the key is %q", key)
		}
	})
}
