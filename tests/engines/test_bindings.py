"""Which material a collider has, against usd-core, before and after a fit."""

import itertools
from pathlib import Path
from typing import Any

import pytest
from pxr import Sdf, Usd, UsdPhysics, UsdShade

from reference.binary import CHECKOUT, Usdtune
from reference.scenes import parse

STRONG, WEAK = "strongerThanDescendants", "weakerThanDescendants"
PHYSICS, ANY = "material:binding:physics", "material:binding"
SHELL = "/World/Box/Shell"
SPEED = 0.6


def scene(path: Path) -> Any:
    """A sliding body with a collider below it, on a floor that leaves the friction to that."""
    layer = Sdf.Layer.CreateNew(str(path))
    layer.ImportFromString((CHECKOUT / "usd-fixtures/contact/cube.usda").read_text())
    stage = Usd.Stage.Open(layer)
    stage.RemovePrim("/World/Cube")
    floor = stage.GetPrimAtPath("/World/Floor")
    floor.CreateAttribute("mjc:priority", Sdf.ValueTypeNames.Int).Set(-1)
    box = stage.DefinePrim("/World/Box", "Xform")
    UsdPhysics.RigidBodyAPI.Apply(box).CreateVelocityAttr((SPEED, 0, 0))
    box.CreateAttribute("xformOp:translate", Sdf.ValueTypeNames.Double3).Set((0, 0, 0.02))
    box.CreateAttribute("xformOpOrder", Sdf.ValueTypeNames.TokenArray).Set(["xformOp:translate"])
    shell = stage.DefinePrim(SHELL, "Cube")
    shell.GetAttribute("size").Set(0.04)
    UsdPhysics.CollisionAPI.Apply(shell)
    for name, friction in (("Ice", 0.1), ("Steel", 0.2), ("Felt", 0.35)):
        material = stage.DefinePrim(f"/World/{name}", "Material")
        UsdPhysics.MaterialAPI.Apply(material).CreateDynamicFrictionAttr(friction)
    return stage


def bind(stage: Any, path: str, material: str, name: str = PHYSICS, strength: str = WEAK) -> None:
    prim = stage.GetPrimAtPath(path)
    UsdShade.MaterialBindingAPI.Apply(prim)
    binding = prim.CreateRelationship(name, custom=False)
    binding.SetTargets([f"/World/{material}"])
    binding.SetMetadata("bindMaterialAs", strength)


def theirs(path: Path, collider: str = SHELL) -> float:
    stage = Usd.Stage.Open(str(path))
    stage.Reload()
    binding = UsdShade.MaterialBindingAPI(stage.GetPrimAtPath(collider))
    material = binding.ComputeBoundMaterial("physics")[0]
    if not material:
        return 1.0
    return float(UsdPhysics.MaterialAPI(material.GetPrim()).GetDynamicFrictionAttr().Get())


def ours(usdtune: Usdtune, path: Path) -> float:
    """The friction that stops the slide where it ends."""
    slide = parse(usdtune("simulate", "--stage", path, "--seconds", 0.8).stdout)
    return float(SPEED**2 / (2 * 9.81 * slide["Box.x"][-1]))


@pytest.mark.parametrize("ending", ["usda", "usdc"])
def test_the_binding_that_wins_is_usds(ending: str, usdtune: Usdtune, tmp_path: Path) -> None:
    kinds = list(itertools.product((PHYSICS, ANY), (STRONG, WEAK)))
    cases = itertools.product(kinds, kinds, (PHYSICS, ANY), ("Felt", "Missing"))
    for number, (world, body, own, material) in enumerate(cases):
        stage = scene(tmp_path / f"draft{number}.usda")
        bind(stage, "/World", "Ice", *world)
        bind(stage, "/World/Box", "Steel", *body)
        bind(stage, SHELL, material, own)
        path = tmp_path / f"{number}.{ending}"
        stage.GetRootLayer().Export(str(path))
        case = (world, body, own, material)
        assert ours(usdtune, path) == pytest.approx(theirs(path), rel=0.2), case


@pytest.mark.parametrize(("below", "above"), [(STRONG, WEAK), (WEAK, STRONG), (STRONG, None)])
def test_a_stronger_layer_decides_the_strength(
    below: str, above: str | None, usdtune: Usdtune, tmp_path: Path
) -> None:
    stage = scene(tmp_path / "below.usda")
    bind(stage, "/World/Box", "Ice", PHYSICS, below)
    bind(stage, SHELL, "Felt")
    stage.Save()
    opinion = f'(bindMaterialAs = "{above}")' if above else "= </World/Steel>"
    path = tmp_path / "above.usda"
    path.write_text(
        '#usda 1.0\n(\nsubLayers = [@below.usda@]\nmetersPerUnit = 1\nupAxis = "Z"\n)\n'
        f'over "World" {{\nover "Box" {{\nrel {PHYSICS} {opinion}\n}}\n}}\n'
    )
    assert ours(usdtune, path) == pytest.approx(theirs(path), rel=0.05)


@pytest.mark.parametrize("holder", ["/World/Box", "/World"])
def test_a_fit_under_a_strong_binding_counts_or_is_refused(
    holder: str, usdtune: Usdtune, tmp_path: Path
) -> None:
    real, asset, run = tmp_path / "real.usda", tmp_path / "asset.usda", tmp_path / "run"
    for path, material in ((real, "Steel"), (asset, "Wood")):
        stage = scene(path)
        bind(stage, holder, material, PHYSICS, STRONG)
        bind(stage, SHELL, "Felt")
        stage.Save()
    slide, holdout = tmp_path / "slide.csv", tmp_path / "holdout.csv"
    slide.write_text(usdtune("simulate", "--stage", real, "--seconds", 0.5).stdout)
    real.write_text(real.read_text().replace(f"({SPEED}, 0, 0)", "(0.8, 0, 0)"))
    holdout.write_text(usdtune("simulate", "--stage", real, "--seconds", 0.6).stdout)
    fit = ("fit", "--stage", asset, "--telemetry", slide, "--select", "material_friction")
    if holder == "/World":
        refusal = usdtune(*fit, "--out", run, status=2).stderr
        assert STRONG in refusal
        assert "/World/Floor" in refusal
        assert not run.exists()
        return
    usdtune(*fit, "--holdout", holdout, "--out", run)
    assert theirs(run / "tuned.usda") == pytest.approx(0.2, rel=0.01)
    usdtune("apply", run)
    assert theirs(asset) == pytest.approx(0.2, rel=0.01)
    assert theirs(asset, "/World/Floor") == 0.5
