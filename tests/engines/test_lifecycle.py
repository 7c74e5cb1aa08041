"""A repository of assets through its first weeks. usd-core confirms each state."""

import re
import shutil

import pytest

from reference.binary import CHECKOUT
from reference.repository import commit, git
from reference.tuning import Case, composed_physics, copy_asset, fingerprint, fit_friction


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def changes(before, after):
    return {key for key in before.keys() | after.keys() if before.get(key) != after.get(key)}


def repository(data, folder):
    """An arm in several layers, a package and a hinge. Runs and recordings lie outside it."""
    arm = copy_asset(data / "robots", "mjc_ur5e/ur5e.usda", folder / "repository/arm")
    package = folder / "repository/package/so101.usdz"
    package.parent.mkdir()
    shutil.copyfile(data / "robots/mjc_so101/so101.usdz", package)
    cases = {
        "arm": Case(arm.asset, arm.stage, folder / "arm/run"),
        "package": Case(package.parent, package, folder / "package/run"),
    }
    hinge = shutil.copytree(CHECKOUT / "usd-fixtures/layered/hinge", folder / "repository/hinge")
    cases["hinge"] = Case(hinge, hinge / "robot.usda", folder / "hinge/run")
    for case in cases.values():
        case.run.parent.mkdir()
    git(folder / "repository", "init", "--quiet")
    commit(folder / "repository")
    return folder / "repository", cases


def test_from_the_first_tuning_to_the_last_rollback(usdtune, data, tmp_path):
    assets, cases = repository(data, tmp_path)
    arm, package, hinge = cases.values()
    physics = arm.asset / "Payload/Physics.usda"
    exported, packed = physics.read_text(), fingerprint(package.asset)

    def found(code, status=0):
        findings = usdtune.json("lint", assets, status=status)["findings"]
        return [finding for finding in findings if finding["code"] == code]

    def apply(case, folder):
        wanted = composed_physics(folder / "tuned.usda")
        usdtune("apply", folder)
        assert composed_physics(case.stage) == wanted
        return wanted

    def compared():
        listed = usdtune.json("diff", assets, "--git", "HEAD", status=None)["assets"]
        return {
            own["stage"].rpartition("/")[2]: own for own in listed if own["status"] != "unchanged"
        }

    # Tune and apply.
    tuned = {}
    for name, case in cases.items():
        fit_friction(usdtune, case)
        tuned[name] = apply(case, case.run)
    assert set(compared()) == {"ur5e.usda", "so101.usdz", "robot.usda"}
    assert not found("stale-pin")
    commit(assets)

    # Repaint.
    materials = next(arm.asset.rglob("Materials*.usda"))
    materials.write_text(materials.read_text() + "# Painted blue.\n")
    assert composed_physics(arm.stage) == tuned["arm"]
    assert not compared()
    assert len(found("model-unchanged")) == 1
    assert usdtune.json("verify", arm.run)["state"] == "applied"

    # Change a mass.
    replace(hinge.asset / "physics.usda", "physics:mass = 1", "physics:mass = 1.02")
    assert changes(tuned["hinge"], composed_physics(hinge.stage)) == {"/robot/arm.physics:mass"}
    (stale,) = found("stale-pin", status=1)
    assert "mass of link arm (now 1.02 kg)" in stale["message"]
    usdtune("rebase", hinge.run, "--stage", hinge.stage, "--out", tmp_path / "heavier")
    assert changes(tuned["hinge"], apply(hinge, tmp_path / "heavier")) == {
        "/robot/arm.physics:mass"
    }

    # Export anew, with one other mass, and rebase.
    mass = re.search(r"physics:mass = [\d.]+", exported)[0]
    physics.write_text(exported.replace(mass, "physics:mass = 4.5", 1))
    (stale,) = found("stale-pin", status=1)
    assert "friction of joint" in stale["message"]
    usdtune("rebase", arm.run, "--stage", arm.stage, "--out", tmp_path / "exported")
    (only,) = changes(tuned["arm"], apply(arm, tmp_path / "exported"))
    assert only.endswith(".physics:mass")
    assert usdtune.json("verify", tmp_path / "exported")["state"] == "applied"
    assert not found("stale-pin")
    assert not found("not-validated")
    commit(assets)

    # Set a datasheet value.
    joint = usdtune.json("inspect", package.stage)["joints"][0]
    value = f"joint_armature:{joint['name']}=0.125"
    usdtune("set", "--stage", package.stage, value, "--out", tmp_path / "datasheet")
    now = apply(package, tmp_path / "datasheet")
    assert now[joint["path"] + ".newton:armature"] == "0.125"
    assert len(found("not-validated")) == 1

    # Fix.
    sound = composed_physics(hinge.stage)
    replace(hinge.asset / "physics.usda", '"PhysicsMassAPI", ', "")
    broken = fingerprint(hinge.asset)
    assert changes(sound, composed_physics(hinge.stage)) == {"/robot/arm"}
    usdtune("lint", assets, "--fix")
    assert composed_physics(hinge.stage) == sound
    assert not found("missing-schema")
    assert not found("stale-pin")

    # Compare.
    (changed,) = compared().values()
    row = next(row for row in changed["differences"] if "newton" in row["engines"])
    assert (row["quantity"], row["new"]["value"]) == ("armature", pytest.approx(0.125))
    comment = usdtune("diff", assets, "--git", "HEAD", "--format", "markdown", status=1).stdout
    assert "1 of 3 assets" in comment
    assert f"| joint {joint['name']} | armature |" in comment
    runs = usdtune.json("diff", arm.run, tmp_path / "exported")
    assert runs["same_recordings"]
    assert runs["new"]["errors"]["position"]["tuned"] < 1e-3

    # Roll back.
    usdtune("rollback", hinge.stage)
    assert fingerprint(hinge.asset) == broken
    usdtune("rollback", tmp_path / "datasheet")
    assert composed_physics(package.stage) == tuned["package"]
    usdtune("rollback", package.stage)
    assert fingerprint(package.asset) == packed


def test_a_folder_names_the_assets_that_came_and_went(usdtune, data, tmp_path):
    assets, cases = repository(data, tmp_path)
    cases["hinge"].asset.rename(assets / "pivot")
    listed = usdtune.json("diff", assets, "--git", "HEAD", status=1)["assets"]
    statuses = {own["stage"].split("repository/")[1]: own["status"] for own in listed}
    assert statuses == {
        "arm/asset/ur5e.usda": "unchanged",
        "hinge/robot.usda": "removed",
        "package/so101.usdz": "unchanged",
        "pivot/robot.usda": "added",
    }
    scene = '#usda 1.0\n(metersPerUnit = 1\nsubLayers = [@pivot/robot.usda@])\nover "robot" {\n'
    (assets / "scene.usda").write_text(scene + 'over "arm" {\nfloat physics:mass = 3\n}\n}\n')
    commit(assets)
    replace(assets / "pivot/physics.usda", "physics:mass = 1", "physics:mass = 2")
    assert (
        "pivot/robot.usda: 1 physical" in usdtune("diff", assets, "--git", "HEAD", status=1).stdout
    )
    cases["arm"].stage.write_text("#usda 1.0\ndef")
    assert "cannot be read" in usdtune("diff", assets, "--git", "HEAD", status=2).stdout
