package testserver

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func init() { _ = os.Setenv("SF_DISABLE_MINICORE", "true") } // or the driver unpacks a native library

// SnowflakeDSN is a DSN for the emulator, or a relay to it, at this address. The emulator takes any password.
func SnowflakeDSN(address, password string) string {
	return "test:" + password + "@" + address + "/db/public?account=test&protocol=http&disableOCSPChecks=true&CLIENT_TELEMETRY_ENABLED=false"
}

// StartSnowflake starts the emulator fakesnow for as long as the test lasts, and returns its address.
func StartSnowflake(t testing.TB) string {
	t.Helper()
	python := Python(t, "fakesnow")
	port := FreePort(t)
	Start(t, Command{
		Args: []string{python, filepath.Join(filepath.Dir(python), "fakesnow"), "-s", "-p", strconv.Itoa(port)},
		Env:  []string{"SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true"}, Dir: t.TempDir(), Ready: Listening(port),
	})
	return Address(port)
}
