//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sublet/sublet/shared/sandbox"
	"github.com/sublet/sublet/shared/wire"
	"github.com/sublet/sublet/test/tools"
)

// job plays GitHub's runner for one use of the action.
type job struct {
	*user
	main, post string
}

func (u *user) job(inputs map[string]string) job {
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Main, Post string
			PostIf     string `yaml:"post-if"`
		}
	}
	source, err := os.ReadFile(filepath.Join(tools.Root(), "action.yml"))
	if err != nil || yaml.Unmarshal(source, &action) != nil || action.Runs.PostIf != "always()" {
		u.Fatalf("action.yml: %v, %+v", err, action.Runs)
	}
	temp := u.TempDir()
	u = u.with("CI", "true", "RUNNER_TEMP", temp, "GITHUB_OUTPUT", temp+"/output", "GITHUB_STATE", temp+"/state", wire.VarStateDir, "")
	for name, input := range action.Inputs {
		value, given := inputs[name]
		if !given {
			value = input.Default
		}
		u.env["INPUT_"+strings.ToUpper(name)] = value
	}
	return job{u, action.Runs.Main, action.Runs.Post}
}

// values reads a file that a step has written for the runner.
func (j job) values(variable string) map[string]string {
	written, _ := os.ReadFile(j.env[variable])
	values := map[string]string{}
	for _, entry := range regexp.MustCompile(`(?m)^([\w-]+)<<\S+\n(.*)\n`).FindAllStringSubmatch(string(written), -1) {
		values[entry[1]] = entry[2]
	}
	return values
}

func (j job) start() *process { return j.spawn("", tools.Path(j.T, "node"), j.main) }

func (j job) finish() {
	j.with("STATE_lease", j.values("GITHUB_STATE")["lease"]).spawn("", tools.Path(j.T, "node"), j.post).exits(0)
}

func TestTheActionExposesOutputsAndTearsDownAfterTheJob(t *testing.T) {
	inBothModes(t, func(u *user) {
		const name = `-x "$(id)"; pr`
		j := u.job(map[string]string{"file": "examples/preview.yaml", "name": name, "vars": "region=ams3\r\n\n", "project": u.env.Project()})
		j.start().exits(0)
		if outputs := j.values("GITHUB_OUTPUT"); outputs["name"] != name || !strings.HasPrefix(outputs["url"], "http://") || !strings.Contains(outputs["outputs"], outputs["url"]) {
			u.Fatalf("%v", outputs)
		}
		u.expect(droplet, 1)
		j.finish()
		eventually(u.T, "nothing is left", func() bool { return len(u.clouds.Objects()) == 0 })
	})
}

func TestTheActionEndsALeaseWhoseNameLooksLikeAReference(t *testing.T) {
	u := embedded(t)
	j := u.job(map[string]string{"file": "examples/preview.yaml", "name": "fix-${var.x}-$${y}"})
	j.start().exits(0)
	u.expect(droplet, 1)
	j.finish()
	u.expectNothing()
}

func TestTheActionTearsDownWhenTheJobIsCancelled(t *testing.T) {
	d := deploy(t, nil)
	d.clouds.Locked(func() { d.clouds.DigitalOcean.Settings.BootTime = sandbox.Duration(6 * time.Second) })
	j := d.job(map[string]string{"file": "examples/preview.yaml", "project": d.env.Project()})
	step := j.start()
	eventually(t, "it boots", func() bool { return d.count(droplet) == 1 })
	_ = step.Process.Kill()
	step.exits(-1)
	j.finish()
	eventually(t, "nothing is left", func() bool { return len(d.clouds.Objects()) == 0 })
}

func TestTheActionKeepsAPreviewUntilALaterJobEndsIt(t *testing.T) {
	d := deploy(t, nil)
	inputs := map[string]string{"file": "examples/preview.yaml", "name": "pr-7", "teardown": "false", "project": d.env.Project()}
	first := d.job(inputs)
	first.start().exits(0)
	first.finish()
	d.expect(droplet, 1)
	inputs["command"] = "down"
	d.job(inputs).start().exits(0)
	d.expectNothing()

	// Without a deployment nothing could end it later.
	delete(inputs, "command")
	delete(inputs, "project")
	d.with(wire.VarProject, "").job(inputs).start().exits(2, "would leak")
}
