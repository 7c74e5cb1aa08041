"""The pre-commit hook under pre-commit, and the example workflows' steps in a shell."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from reference.binary import CHECKOUT
from reference.repository import commit, git
from reference.tuning import Case, fit_friction

HINGE = CHECKOUT / "usd-fixtures/layered/hinge"


@pytest.fixture
def environment(usdtune, tmp_path):
    path = f"{usdtune.path.parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "PRE_COMMIT_HOME": str(tmp_path / "cache")}


@pytest.fixture
def assets(tmp_path):
    (tmp_path / "assets").mkdir()
    git(tmp_path / "assets", "init", "--quiet")
    return tmp_path / "assets"


def test_the_hook_passes_and_fails_under_pre_commit(assets, environment, tmp_path):
    hooks = tmp_path / "hooks"
    hooks.mkdir()
    shutil.copy(CHECKOUT / ".pre-commit-hooks.yaml", hooks)
    git(hooks, "init", "--quiet")
    commit(hooks)
    git(hooks, "tag", "v1")
    # The binary under test stands in for the one that pre-commit would take minutes to build.
    hook = {"id": "usdtune-lint", "language": "system"}
    settings = {"repos": [{"repo": str(hooks), "rev": "v1", "hooks": [hook]}]}
    (assets / ".pre-commit-config.yaml").write_text(yaml.safe_dump(settings))

    def hooked():
        git(assets, "add", "--all")
        command = [sys.executable, "-m", "pre_commit", "run"]
        done = subprocess.run(command, cwd=assets, env=environment, capture_output=True, text=True)
        return done.stdout

    assert "Skipped" in hooked()
    (assets / "usdtune-lint.yaml").write_text("strict: true\n")
    assert "Passed" in hooked()
    physics = shutil.copytree(HINGE, assets / "hinge") / "physics.usda"
    assert "Passed" in hooked()
    physics.write_text(physics.read_text().replace("physics:mass = 1", "physics:mass = -1"))
    output = hooked()
    assert "Failed" in output
    assert "invalid-value" in output


def scripts_of(service):
    workflow = yaml.safe_load((CHECKOUT / f"examples/ci/{service}.yml").read_text())
    if service == "github":
        steps = {step.get("name"): step.get("run") for step in workflow["jobs"]["assets"]["steps"]}
        return [steps[name] for name in ("lint", "batch", "diff")]
    return ["\n".join(workflow[name]["script"]) for name in ("lint", "batch", "diff")]


@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_a_workflow_passes_a_tuning_and_writes_its_comment(usdtune, assets, environment, service):
    hinge = shutil.copytree(HINGE, assets / "robots/hinge")
    case = Case(hinge, hinge / "robot.usda", hinge / "run")
    fit_friction(usdtune, case)
    spec = (case.run / "run_spec.json").read_text()
    (hinge / "fit.json").write_text(spec.replace('"../', '"'))
    (hinge / "true.usda").unlink()
    commit(assets)
    usdtune("apply", case.run)
    environment |= {
        "ASSETS": "robots",
        "BASE": "HEAD",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": "HEAD",
        "COMMENT_TOKEN": "",
        "GITHUB_STEP_SUMMARY": str(assets / "summary.md"),
    }
    for script in scripts_of(service):
        subprocess.run(["bash", "-e", "-c", script], cwd=assets, env=environment, check=True)
    assert "| joint pivot | friction |" in (assets / "physics.md").read_text()
