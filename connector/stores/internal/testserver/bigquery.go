package testserver

import (
	"strconv"
	"testing"
)

// BigQueryProject is the project in [BigQueryDSN].
const BigQueryProject = "test-project"

// As it comes, the emulator downloads a DuckDB extension at its start.
const bigQueryLauncher = `
from bqemulator.storage.engine import DuckDBEngine
DuckDBEngine._load_spatial = lambda engine: engine.execute("SET autoinstall_known_extensions=false")
from bqemulator.cli import main
main()
`

// BigQueryEndpoint is the API's URL for the emulator, or a relay to it, at this address.
func BigQueryEndpoint(address string) string { return "http://" + address + "/bigquery/v2/" }

// BigQueryDSN is a DSN for that endpoint. It is anonymous, so the client looks for no credentials.
func BigQueryDSN(address string) string {
	return "bigquery://" + BigQueryProject + "?anonymous=true&endpoint=" + BigQueryEndpoint(address)
}

// StartBigQuery starts the emulator bqemulator for as long as the test lasts, and returns its address.
func StartBigQuery(t testing.TB) string {
	t.Helper()
	python := Python(t, "bqemulator")
	port := FreePort(t)
	Start(t, Command{
		Args: []string{python, "-c", bigQueryLauncher, "start", "--rest-port", strconv.Itoa(port), "--grpc-port", strconv.Itoa(FreePort(t))},
		Env:  []string{"BQEMU_ENABLE_FORMAT_EXTENSIONS=false"}, Dir: t.TempDir(), Ready: Listening(port),
	})
	return Address(port)
}
