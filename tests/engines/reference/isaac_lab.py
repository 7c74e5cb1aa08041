"""Isaac Lab's published source, which is read and never installed, and a mock of its robot.

Its configuration classes give the names of their fields. Its event terms are run as they are, on
NumPy in place of PyTorch.
"""

import __future__

import ast
import builtins
import math
import subprocess
import sys
import zipfile
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from reference.binary import CHECKOUT

VERSION = "3.0.0"


@cache
def _wheel() -> zipfile.ZipFile:
    folder = CHECKOUT / "target/isaac-lab"
    path = folder / f"isaaclab-{VERSION}-py3-none-any.whl"
    if not path.exists():
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.12"]
        download = [sys.executable, "-m", "pip", "download", *options, f"--dest={folder}"]
        subprocess.run([*download, f"isaaclab=={VERSION}"], check=True)
    return zipfile.ZipFile(path)


@cache
def _parsed(name: str) -> ast.Module:
    return ast.parse(_wheel().read(name))


@cache
def _classes() -> dict[str, ast.ClassDef]:
    packages = ("isaaclab/", "isaaclab_newton/", "isaaclab_physx/")
    wanted = ("_cfg.py", "base_articulation.py", "base_articulation_data.py")
    files = [n for n in _wheel().namelist() if n.startswith(packages) and n.endswith(wanted)]
    found: dict[str, ast.ClassDef] = {}
    for outer in (own for name in files for own in _parsed(name).body):
        if isinstance(outer, ast.ClassDef):
            inner = (own for own in outer.body if isinstance(own, ast.ClassDef))
            found |= {outer.name: outer} | {f"{outer.name}.{own.name}": own for own in inner}
    return found


def fields(name: str) -> dict[str, bool]:
    """A configuration class's fields, inherited ones too, and whether each must be given."""
    own = _classes()[name]
    found: dict[str, bool] = {}
    for base in map(ast.unparse, own.bases):
        found |= fields(base) if base in _classes() else {}
    for line in own.body:
        if isinstance(line, ast.AnnAssign) and line.value:
            found[ast.unparse(line.target)] = ast.unparse(line.value) == "MISSING"
    return found


def _exports(module: str) -> set[str]:
    stub = _parsed(module.replace(".", "/") + "/__init__.pyi")
    imports = (own for own in ast.walk(stub) if isinstance(own, ast.ImportFrom))
    return {alias.name for own in imports for alias in own.names}


class _Config:
    """Stands for a configuration class, and takes only what that takes."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, inner: str) -> "_Config":
        return _Config(f"{self.name}.{inner}")

    def __call__(self, **given: Any) -> SimpleNamespace:
        known = fields(self.name)
        assert given.keys() <= known.keys(), (self.name, given.keys() - known.keys())
        # A scene gives the prim's path.
        assert {key for key in known if known[key]} - {"prim_path"} <= given.keys(), self.name
        return SimpleNamespace(kind=self.name, **given)


def run_module(text: str) -> dict[str, Any]:
    """The names that a module defines, with Isaac Lab's classes checked and not run."""

    def package(name: str) -> SimpleNamespace:
        return SimpleNamespace(**{own: _Config(own) for own in _exports(name)})

    def importing(name: str, _globals: Any, _locals: Any, members: Any, _level: int) -> Any:
        return package(name) if members else SimpleNamespace(sim=package(name))

    names: dict[str, Any] = {"__builtins__": {"__import__": importing}}
    exec(text, names)
    return names


class Tensor(np.ndarray[Any, Any]):
    @property
    def torch(self) -> Self:
        return self

    def clone(self) -> Self:
        return self.copy()

    def new_tensor(self, values: ArrayLike) -> "Tensor":
        return tensor(values)

    def unsqueeze(self, axis: int) -> "Tensor":
        return tensor(np.expand_dims(self, axis))


def tensor(values: ArrayLike, **_: Any) -> Tensor:
    return np.array(values).view(Tensor)


# The field of a robot's data that each argument of a writer replaces.
WRITTEN = {
    "stiffness": "joint_stiffness",
    "damping": "joint_damping",
    "armature": "joint_armature",
    "joint_friction_coeff": "joint_friction_coeff",
    "joint_dynamic_friction_coeff": "joint_dynamic_friction_coeff",
    "joint_viscous_friction_coeff": "joint_viscous_friction_coeff",
    "masses": "body_mass",
    "coms": "body_com_pose_b",
    "inertias": "body_inertia",
}


class MockRobot:
    """Has the writers that Isaac Lab's articulation has, with their arguments, and keeps values."""

    device = "cpu"

    def __init__(self, joints: list[str], links: list[str], data: dict[str, Tensor]) -> None:
        self.joint_names, self.body_names, self.num_joints = joints, links, len(joints)
        self.data = SimpleNamespace(**data, default_joint_armature=data["joint_armature"].clone())
        implicit = SimpleNamespace(is_implicit_model=True)
        group = SimpleNamespace(class_type=implicit, joint_names_expr=[".*"])
        self.cfg = SimpleNamespace(actuators={"all": group})
        gains = {"stiffness": data["joint_stiffness"], "damping": data["joint_damping"]}
        actuator = SimpleNamespace(is_implicit_model=True, joint_indices=slice(None), **gains)
        self.actuators = {"all": actuator}

    def __getattr__(self, name: str) -> Callable[..., None]:
        methods = _classes()["BaseArticulation"].body
        method = next((m for m in methods if getattr(m, "name", "") == name), None)
        if not isinstance(method, ast.FunctionDef):
            raise AttributeError(name)
        arguments = [own.arg for own in method.args.args[1:] + method.args.kwonlyargs]

        def write(*ordered: Any, **named: Any) -> None:
            named |= dict(zip(arguments, ordered, strict=False))
            assert named.keys() <= set(arguments), name
            columns = named.pop("joint_ids", named.pop("body_ids", slice(None)))
            rows = np.arange(len(self.data.body_mass))[named.pop("env_ids")]
            for key, values in ((k, v) for k, v in named.items() if v is not None):
                table = getattr(self.data, WRITTEN[key])
                table[np.ix_(rows, np.arange(table.shape[1])[columns])] = values

        return write


def apply_event(robot: MockRobot, function: str, params: dict[str, Any], seed: int) -> None:
    """Runs one of Isaac Lab's event terms on every environment, as at startup."""
    random = np.random.default_rng(seed)

    def uniform(low: Any, high: Any, size: Any, device: str) -> Tensor:
        return tensor(random.uniform(low, high, size))

    def from_ranges(ranges: Any, keys: Any, count: int, device: str) -> Tensor:
        low, high = np.transpose([ranges.get(key, (0, 0)) for key in keys])
        return uniform(low, high, (count, len(keys)), device)

    def anything(*_: Any) -> Any:
        kinds = ("BaseArticulation", "BaseRigidObject", "BaseRigidObjectCollection")
        others = ("IdealPDActuator", "read_group_parameter", "write_group_parameter")
        return SimpleNamespace(**dict.fromkeys(kinds + others, MockRobot))

    torch = SimpleNamespace(Tensor=Tensor, tensor=tensor, minimum=np.minimum, long=int)
    torch.clamp = lambda values, min: np.maximum(values, min)
    names: dict[str, Any] = {
        "__builtins__": vars(builtins) | {"__import__": anything},
        "ManagerTermBase": type("ManagerTermBase", (), {"__init__": lambda *_: None}),
        "math_utils": SimpleNamespace(
            sample_uniform=uniform, sample_uniform_from_ranges=from_ranges
        ),
        "math": math,
        "torch": torch,
    }
    source = _parsed("isaaclab/envs/mdp/events.py").body
    needed = [own for own in source if getattr(own, "name", "").startswith((function, "_"))]
    lazy = __future__.annotations.compiler_flag
    exec(compile(ast.Module(needed, []), "events.py", "exec", flags=lazy), names)

    chosen = params["asset_cfg"]
    ids = {
        f"{kind}_ids": Indices(own.index(name) for name in chosen.get(f"{kind}_names", []))
        for kind, own in (("joint", robot.joint_names), ("body", robot.body_names))
    }
    call = names[function].__call__
    keys = call.__code__.co_varnames[: call.__code__.co_argcount]
    defaults = dict(zip(keys[::-1], (call.__defaults__ or ())[::-1], strict=False))
    params = defaults | params | {"asset_cfg": SimpleNamespace(name=chosen["name"], **ids)}
    env = SimpleNamespace(scene={"robot": robot}, num_envs=len(robot.data.body_mass))
    names[function](SimpleNamespace(params=params), env)(env, None, **params)


class Indices(list[int]):
    """Indices that may be moved to a device."""

    def to(self, **_: Any) -> Self:
        return self
