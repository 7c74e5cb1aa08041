"""`.usdz` packages, read and packed anew, against usd-core."""

import struct
import zipfile

import pytest
from pxr import Sdf, Usd, UsdUtils

from reference.binary import CHECKOUT
from reference.tuning import composed_physics

HINGE = CHECKOUT / "usd-fixtures/layered/hinge"


def pack(path, members):
    """Writes the members with usd-core, in order."""
    with Sdf.ZipFileWriter.CreateNew(str(path)) as writer:
        for name, contents in members.items():
            loose = path.with_name("member")
            loose.write_bytes(contents)
            writer.AddFile(str(loose), name)
    return path


def binary(text, folder):
    layer = Sdf.Layer.CreateAnonymous(".usda")
    layer.ImportFromString(text)
    layer.Export(str(folder / "binary.usdc"))
    return (folder / "binary.usdc").read_bytes()


def hinge_package(folder, root, physics):
    texts = [(HINGE / name).read_text() for name in ("robot.usda", "physics.usda")]
    texts[0] = texts[0].replace("physics.usda", f"parts/physics.{physics}")
    layers = {
        name: text.encode() if name.endswith("usda") else binary(text, folder)
        for name, text in zip((f"robot.{root}", f"parts/physics.{physics}"), texts, strict=True)
    }
    return pack(folder / "robot.usdz", layers | {"paint.png": bytes(range(251))})


def members_of(path):
    """Checks what the format demands of each."""
    packed, members = path.read_bytes(), {}
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            lengths = struct.unpack_from("<HH", packed, info.header_offset + 26)
            assert (info.header_offset + 30 + sum(lengths)) % 64 == 0
            assert info.compress_type == zipfile.ZIP_STORED
            members[info.filename] = archive.read(info)
    return members


@pytest.mark.parametrize("root", ["usda", "usdc"])
@pytest.mark.parametrize("physics", ["usda", "usdc"])
def test_a_package_takes_edits_twice_and_gives_back_every_byte(usdtune, tmp_path, root, physics):
    package = hinge_package(tmp_path, root, physics)
    original, before = package.read_bytes(), members_of(package)
    for name, value in (("first", "joint_stiffness=12"), ("second", "link_mass=2")):
        usdtune("set", "--stage", package, value, "--out", tmp_path / name)
        wanted = composed_physics(tmp_path / name / "tuned.usda")
        assert wanted != composed_physics(package)
        assert "robot.usdz[" in usdtune("apply", tmp_path / name, "--dry-run").stdout
        usdtune("apply", tmp_path / name)
        assert composed_physics(package) == wanted
        assert "applied already" in usdtune("apply", tmp_path / name).stdout

    after = members_of(package)
    assert list(after) == ["robot.tuned.usda"] * (root == "usdc") + list(before)
    assert all(after[name] == before[name] for name in before if not name.endswith(".usda"))
    assert Usd.Stage.Open(str(package)).GetDefaultPrim().GetName() == "robot"
    assert not UsdUtils.ComputeAllDependencies(str(package))[2]
    for _ in range(2):
        usdtune("rollback", package)
    assert package.read_bytes() == original


def mass_in(usdtune, package):
    arm = Usd.Stage.Open(str(package))
    expected = arm.GetAttributeAtPath("/robot/arm.physics:mass").Get()
    assert usdtune.json("inspect", package)["links"][-1]["mass"] == expected
    return expected


def test_a_package_in_a_package_is_read_and_overridden(usdtune, tmp_path):
    inner = hinge_package(tmp_path, "usda", "usdc").read_bytes()
    root = b'#usda 1.0\n(metersPerUnit = 1)\ndef "robot" (references = @./in/robot.usdz@) {}\n'
    package = pack(tmp_path / "outer.usdz", {"scene.usda": root, "in/robot.usdz": inner})
    assert mass_in(usdtune, package) == 1
    usdtune("set", "--stage", package, "link_mass=2", "--out", tmp_path / "edits")
    usdtune("apply", tmp_path / "edits")
    assert members_of(package)["in/robot.usdz"] == inner
    assert mass_in(usdtune, package.rename(tmp_path / "tuned.usdz")) == 2


def test_a_bare_path_is_also_tried_from_the_root_layer(usdtune, tmp_path):
    robot = (HINGE / "robot.usda").read_text().replace("./physics.usda", "physics.usda")
    members = {
        "root.usda": b"#usda 1.0\n(metersPerUnit = 1\nsubLayers = [@./deep/robot.usda@])\n",
        "deep/robot.usda": robot.encode(),
        "physics.usda": (HINGE / "physics.usda").read_bytes(),
    }
    assert mass_in(usdtune, pack(tmp_path / "robot.usdz", members)) == 1


def test_a_package_must_start_with_its_layer(usdtune, tmp_path):
    members = {"paint.png": b"png", "robot.usda": (HINGE / "physics.usda").read_bytes()}
    package = pack(tmp_path / "robot.usdz", members)
    assert "first file" in usdtune("inspect", package, status=2).stderr


def test_a_damaged_member_is_not_packed_as_if_it_were_sound(usdtune, tmp_path):
    package = hinge_package(tmp_path, "usda", "usda")
    damaged = package.read_bytes().replace(bytes(range(100, 110)), bytes(10))
    package.write_bytes(damaged)
    usdtune("set", "--stage", package, "link_mass=2", "--out", tmp_path / "edits")
    assert "usd-damaged" in usdtune("apply", tmp_path / "edits", status=2).stderr
    assert package.read_bytes() == damaged
