"""`apply` and `rollback` on public robots, judged by usd-core and by the bytes on disk."""

import difflib
import random
import re
import shutil
import subprocess
import time
from collections import Counter
from dataclasses import replace

import pytest
from pxr import Sdf

from reference.binary import data_folder
from reference.tuning import composed_physics, copy_asset, fingerprint, fit_friction

# The four-bar is a closed loop, and the other has actuators of a schema that is not supported.
UNFITTABLE = ("newton_fourbar/boxes_fourbar.usda", "newton_actuator/actuator_bam_test.usda")
STAGES = (data_folder() / "robots/INDEX.txt").read_text().split()
EDITABLE = [stage for stage in STAGES if stage not in UNFITTABLE]
UR5E = "mjc_ur5e/ur5e.usda"


def fitted(usdtune, data, stage, folder, *options):
    case = copy_asset(data / "robots", stage, folder)
    fit_friction(usdtune, case, *options)
    return case


def text_layers(folder):
    layers = {path: path.read_bytes() for path in folder.rglob("*.usd*") if path.is_file()}
    return {path: text.decode() for path, text in layers.items() if text.startswith(b"#usda")}


def assert_no_line_changed_in_vain(before, after):
    """Lines may be added. One that went must have been a value, a schema list or a prim's head."""
    for path, old in before.items():
        old_lines, new_lines = old.splitlines(keepends=True), after[path].splitlines(keepends=True)
        for line in Counter(old_lines) - Counter(new_lines):
            expected = r"(newton|mjc|drive|physx\w*):\S+ = |apiSchemas = |^\s*(def|over) "
            assert re.search(expected, line), (path, line)
        # All other lines keep their order.
        kept = set(new_lines)
        remaining = iter(new_lines)
        steady = [
            line for line in old_lines if line in kept and not re.search("=|def |over ", line)
        ]
        assert all(line in remaining for line in steady), "".join(
            difflib.unified_diff(old_lines, new_lines)
        )


@pytest.mark.parametrize("stage", EDITABLE)
def test_apply_composes_as_the_overlay_and_rollback_restores_every_byte(
    usdtune, data, tmp_path, stage
):
    case = fitted(usdtune, data, stage, tmp_path)
    files, texts = fingerprint(case.asset), text_layers(case.asset)
    untuned, overlay = composed_physics(case.stage), composed_physics(case.run / "tuned.usda")
    assert overlay != untuned
    for layer in ("defining", "root"):
        usdtune("apply", case.run, "--layer", layer)
        assert composed_physics(case.stage) == overlay
        assert_no_line_changed_in_vain(texts, text_layers(case.asset))
        assert {mode for _, mode in fingerprint(case.asset).values()} == {0o100640}
        assert usdtune.json("verify", case.run)["state"] == "applied"
        assert "stale-pin" not in usdtune("lint", case.stage, status=None).stdout

        usdtune("rollback", case.stage)
        assert fingerprint(case.asset) == files


def test_a_binary_layer_takes_a_second_run_through_its_stand_in(usdtune, data, tmp_path):
    case = fitted(usdtune, data, "isaac_dobot_cr5/manipulators/DobotCR5/DobotCR5.usd", tmp_path)
    files = fingerprint(case.asset)
    usdtune("apply", case.run)
    assert set(files.values()) <= set(fingerprint(case.asset).values())
    shutil.rmtree(case.run)
    fit_friction(usdtune, case)
    overlay = composed_physics(case.run / "tuned.usda")
    usdtune("apply", case.run)
    assert composed_physics(case.stage) == overlay
    for _ in range(2):
        usdtune("rollback", case.stage)
    assert fingerprint(case.asset) == files


def test_a_binary_root_over_a_text_physics_layer_is_left_alone(usdtune, data, tmp_path):
    case = copy_asset(data / "robots", UR5E, tmp_path)
    case = replace(case, stage=case.stage.with_suffix(".usdc"))
    Sdf.Layer.FindOrOpen(str(case.stage.with_suffix(".usda"))).Export(str(case.stage))
    fit_friction(usdtune, case)
    overlay = composed_physics(case.run / "tuned.usda")
    assert "binary-layer" in usdtune("apply", case.run, "--layer", "root", status=2).stderr
    (changed,) = usdtune.json("apply", case.run)["files"]
    assert changed["path"].endswith("Payload/Physics.usda")
    assert composed_physics(case.stage) == overlay
    assert usdtune.json("verify", case.run)["state"] == "applied"


def test_the_dry_run_prints_the_patch_that_apply_makes(usdtune, data, tmp_path):
    case = fitted(usdtune, data, UR5E, tmp_path)
    files = fingerprint(case.asset)
    patch = usdtune("apply", case.run, "--dry-run", cwd=tmp_path).stdout
    assert fingerprint(case.asset) == files
    usdtune("apply", case.run)
    subprocess.run(["git", "apply", "--reverse"], input=patch, text=True, cwd=tmp_path, check=True)
    assert {name: sha for name, (sha, _) in fingerprint(case.asset).items()} == {
        name: sha for name, (sha, _) in files.items()
    }


def kill_at_random(usdtune, case, write, kills):
    """Kills the command `write` and its rollback, and finds the asset wholly old or wholly new."""
    pending = case.stage.parent / ".usdtune/pending"
    states = [fingerprint(case.asset)]
    usdtune(*write, status=None)
    states.append(fingerprint(case.asset))
    assert states[0] != states[1]
    commands = [write, ("rollback", case.stage)]

    def started(state):
        """Returns once the transaction has begun: before that there is nothing to damage."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([usdtune.path, *commands[state]], **quiet)
        while not pending.exists() and process.poll() is None:
            pass
        return process

    durations = {}
    for state in (1, 0):
        process, start = started(state), time.monotonic()
        assert process.wait() == 0
        durations[state] = time.monotonic() - start

    chance, state, seen = random.Random(0), 1, Counter()
    while seen["killed"] < kills:
        process = started(state)
        # The renames come early, and the checks after them take most of the time.
        time.sleep(1.1 * durations[state] * chance.random() ** 3)
        process.kill()
        seen["killed"] += process.wait() < 0
        seen["torn"] += fingerprint(case.asset) not in states
        seen["undone"] += "recovered" in usdtune("pin", case.stage).stderr
        state = states.index(fingerprint(case.asset))
        if chance.random() < 0.3:
            usdtune(*commands[state])
            state = 1 - state
    print(dict(seen))
    assert seen["undone"] > 0


def test_200_kills_leave_the_asset_wholly_old_or_wholly_new(usdtune, data, tmp_path):
    case = fitted(usdtune, data, UR5E, tmp_path)
    kill_at_random(usdtune, case, ("apply", case.run), 200)


def test_kills_while_a_value_is_set_in_a_package(usdtune, data, tmp_path):
    case = copy_asset(data / "robots", "mjc_so101/so101.usdz", tmp_path)
    usdtune("set", "--stage", case.stage, "joint_armature=0.02", "--out", case.run)
    kill_at_random(usdtune, case, ("apply", case.run), 40)


def test_kills_while_a_rebase_is_applied(usdtune, data, tmp_path):
    case = fitted(usdtune, data, UR5E, tmp_path)
    case.stage.write_text(case.stage.read_text() + "# Exported anew.\n")
    usdtune("rebase", case.run, "--stage", case.stage, "--out", tmp_path / "new")
    kill_at_random(usdtune, case, ("apply", tmp_path / "new"), 40)


def test_kills_while_lint_fixes(usdtune, data, tmp_path):
    case = copy_asset(data / "robots", UR5E, tmp_path)
    physics = case.asset / "Payload/Physics.usda"
    physics.write_text(physics.read_text().replace('"PhysicsMassAPI"', '"OtherAPI"'))
    kill_at_random(usdtune, case, ("lint", case.stage, "--fix"), 40)


def test_two_applies_at_once_do_not_interleave(usdtune, data, tmp_path):
    case = fitted(usdtune, data, UR5E, tmp_path)
    runs = [case.run.rename(tmp_path / "first"), case.run]
    fit_friction(usdtune, case, "--also", "physx")
    files, results = fingerprint(case.asset), []
    for run in runs:
        usdtune("apply", run)
        results.append(fingerprint(case.asset))
        usdtune("rollback", case.stage)
    assert results[0] != results[1]
    for _ in range(10):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes = [subprocess.Popen([usdtune.path, "apply", run], **quiet) for run in runs]
        statuses = [process.wait() for process in processes]
        assert sorted(statuses) == [0, 2]
        assert fingerprint(case.asset) == results[statuses.index(0)]
        usdtune("rollback", case.stage)
        assert fingerprint(case.asset) == files
