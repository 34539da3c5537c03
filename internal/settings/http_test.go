package settings

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestModuleVersion(t *testing.T) {
	t.Parallel()
	dep := func(m debug.Module) *debug.BuildInfo {
		m.Path = modulePath
		return &debug.BuildInfo{Main: debug.Module{Path: "app", Version: "v9.0.0"}, Deps: []*debug.Module{{Path: "other", Version: "v8.0.0"}, &m}}
	}
	assert.Equal(t, "v1.2.3", moduleVersion(dep(debug.Module{Version: "v1.2.3"})))
	assert.Equal(t, "v1.2.4", moduleVersion(dep(debug.Module{Version: "v1.2.3", Replace: &debug.Module{Version: "v1.2.4"}})))
	assert.Equal(t, "devel", moduleVersion(dep(debug.Module{Version: "v1.2.3", Replace: &debug.Module{Path: "../ptaas"}})))
	assert.Equal(t, "v1.0.0", moduleVersion(&debug.BuildInfo{Main: debug.Module{Path: modulePath, Version: "v1.0.0"}}))
	assert.Equal(t, "devel", moduleVersion(nil))
}

func TestJavaScriptGetsNoDialer(t *testing.T) {
	t.Parallel()
	assert.Nil(t, newTransport("js").DialContext)
	assert.NotNil(t, newTransport("linux").DialContext)
}
