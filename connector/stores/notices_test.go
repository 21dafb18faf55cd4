package stores_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pulsarwire/pulsarwire/connector/stores/internal/testserver"
)

func TestTheNoticesAreThoseOfTheLinkedPackages(t *testing.T) {
	var complaints strings.Builder
	command := exec.Command(testserver.Tool(t, "bash"), "../../.ci/notices", "connector/stores", "./cmd/pulsarwire-pipe")
	command.Env, command.Stderr = append(os.Environ(), "GOPROXY=off"), &complaints
	output, err := command.Output()
	if err != nil && strings.Contains(complaints.String(), "GOPROXY=off") {
		testserver.Missing(t, "needs the pipe's dependencies: run go mod download\n%s", &complaints)
	}
	require.NoError(t, err, "%s", &complaints)
	var files []string
	for _, heading := range regexp.MustCompile(`(?m)^==== (\S+: \S+)\n\n.`).FindAllSubmatch(output, -1) {
		files = append(files, string(heading[1]))
	}
	for file, where := range map[string]string{
		"github.com/jackc/pgx/v5: LICENSE":                                             "at a module's root",
		"github.com/aws/aws-sdk-go-v2: NOTICE.txt":                                     "at a root that is no linked package",
		"github.com/klauspost/compress/zstd/internal/xxhash: LICENSE.txt":              "in a linked package",
		"github.com/prometheus/client_golang/internal/github.com/golang/gddo: LICENSE": "between a linked package and the root",
	} {
		assert.Contains(t, files, file, where)
	}
	assert.NotContains(t, files, "github.com/google/flatbuffers/swift: LICENSE", "it is not linked")
	assert.NotContains(t, files, "github.com/jackc/pgx/v5/pgproto3: notice_response.go", "it is source")
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(files))), len(files), "each comes once")
}
