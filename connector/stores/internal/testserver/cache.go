package testserver

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// environments pin every package, or a new release of any of them could break the tests.
//
//go:embed python/*.txt
var environments embed.FS

// Python returns the interpreter of a virtual environment that has the packages of
// python/name.txt. Their programs lie beside it. It is made once, and then cached.
func Python(t testing.TB, name string) string {
	t.Helper()
	pins, err := environments.ReadFile("python/" + name + ".txt")
	if err != nil {
		t.Fatal(err)
	}
	requirements := strings.Fields(string(pins))
	dir := cached(t, "venv-"+name, requirements, func(dir string) error {
		if err := run(dir, Tool(t, "python3"), "-m", "venv", dir); err != nil {
			return err
		}
		return run(dir, filepath.Join(dir, "bin", "python"), append([]string{"-m", "pip", "install", "--quiet", "--disable-pip-version-check"}, requirements...)...)
	})
	python := filepath.Join(dir, "bin", "python")
	return Tool(t, python)
}

// Java returns the path of java.
func Java(t testing.TB) string {
	t.Helper()
	if home := os.Getenv("JAVA_HOME"); home != "" {
		return Tool(t, filepath.Join(home, "bin", "java"), "java")
	}
	return Tool(t, "java")
}

// Classpath returns "folder/*" for the jars of these Maven artifacts, each
// group:name:version, and of all that they need to run. They are fetched once, and then cached.
func Classpath(t testing.TB, artifacts ...string) string {
	t.Helper()
	dir := cached(t, "jars", artifacts, func(dir string) error {
		pom := "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>test</artifactId><version>1</version><dependencies>"
		for _, artifact := range artifacts {
			parts := strings.Split(artifact, ":")
			if len(parts) != 3 {
				t.Fatalf("%q is not group:name:version", artifact)
			}
			pom += fmt.Sprintf("<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>", parts[0], parts[1], parts[2])
		}
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom+"</dependencies></project>"), 0o644); err != nil {
			return err
		}
		return run(dir, Tool(t, "mvn"), "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib")
	})
	return filepath.Join(dir, "lib", "*")
}

// cached returns a folder that fill has filled, now or in an earlier run. Other processes wait meanwhile.
func cached(t testing.TB, kind string, contents []string, fill func(dir string) error) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := os.UserCacheDir()
	must(err)
	sum := sha256.Sum256([]byte(strings.Join(contents, "\n")))
	dir := filepath.Join(root, "pulsarwire", fmt.Sprintf("%s-%x", kind, sum[:8]))
	must(os.MkdirAll(filepath.Dir(dir), 0o755))
	lock, err := os.Create(dir + ".lock")
	must(err)
	defer lock.Close()
	must(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	done := filepath.Join(dir, "complete")
	if _, err := os.Stat(done); err == nil {
		return dir
	}
	must(os.RemoveAll(dir))
	must(os.Mkdir(dir, 0o755))
	if err := fill(dir); err != nil {
		Missing(t, "cannot install %s: %v", kind, err)
	}
	must(os.WriteFile(done, []byte(strings.Join(contents, "\n")), 0o644))
	return dir
}

func run(dir, program string, args ...string) error {
	command := exec.Command(program, args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output[max(0, len(output)-logTail):])
	}
	return nil
}
