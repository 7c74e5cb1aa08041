"""Writes the USD of made-up robots, and layers over public ones."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pxr import Sdf, Usd
from scipy.spatial.transform import RigidTransform, Rotation

PER_DEGREE = math.pi / 180
AXES = {"R": "angular", "P": "linear"}


def _text(value: object) -> str:
    """A tuple is a vector, a list is an array, and a string is USD text already."""
    if isinstance(value, tuple | np.ndarray):
        return f"({', '.join(map(_text, value))})"
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return str(value)


@dataclass
class Prim:
    kind: str
    name: str
    schemas: list[str] = field(default_factory=list)
    # By declaration, such as "float physics:mass".
    properties: dict[str, object] = field(default_factory=dict)

    @property
    def target(self) -> str:
        return f"</robot/{self.name}>"

    def set(self, properties: dict[str, object], *schemas: str) -> Self:
        self.properties |= properties
        self.schemas += [schema for schema in schemas if schema not in self.schemas]
        return self

    def drop(self, prefix: str, schema_prefix: str = "?") -> Self:
        """Removes the properties and schemas whose names start so."""
        self.properties = {
            declaration: value
            for declaration, value in self.properties.items()
            if not declaration.split()[-1].startswith(prefix)
        }
        self.schemas = [schema for schema in self.schemas if not schema.startswith(schema_prefix)]
        return self

    def without_drive(self) -> Self:
        return self.drop("drive:", "PhysicsDriveAPI")

    def with_drive(self, axis: str, stiffness: float, damping: float, effort: float) -> Self:
        """Gains in SI units."""
        unit = PER_DEGREE if axis.startswith(("angular", "rot")) else 1
        gains = {"stiffness": stiffness * unit, "damping": damping * unit, "maxForce": effort}
        return self.set(
            {f"float drive:{axis}:physics:{name}": value for name, value in gains.items()},
            f"PhysicsDriveAPI:{axis}",
        )

    def text(self) -> str:
        schemas = _text([f'"{schema}"' for schema in self.schemas])
        metadata = f" (prepend apiSchemas = {schemas})" if self.schemas else ""
        body = "".join(f"        {key} = {_text(v)}\n" for key, v in self.properties.items())
        return f'    def {self.kind} "{self.name}"{metadata}\n    {{\n{body}    }}\n'


class Tree:
    """A seeded robot with skewed frames, friction and drives, whose prims a test can change.

    `kinds` has a letter for each joint: Revolute, Prismatic or Fixed.
    """

    def __init__(self, kinds: str, seed: int, branching: bool = True) -> None:
        self._random = np.random.default_rng(seed)
        self.scene = Prim("PhysicsScene", "scene")
        self.scene.set({"int newton:timeStepsPerSecond": 500}, "NewtonSceneAPI")
        poses = [RigidTransform.identity()]
        self.links = [self._link(0, poses[0]).set({}, "PhysicsArticulationRootAPI")]
        self.joints: list[Prim] = []
        self.others = [
            Prim("PhysicsFixedJoint", "anchor").set({"rel physics:body1": self.links[0].target})
        ]
        for index, kind in enumerate(kinds):
            parent = int(self._random.integers(index // 2, index + 1)) if branching else index
            frames = self._frame(), self._frame()
            poses.append(poses[parent] * frames[0] * frames[1].inv())
            self.links.append(self._link(index + 1, poses[-1]))
            self.joints.append(self._joint(index, kind))
            for side, link in enumerate((self.links[parent], self.links[-1])):
                rotation = frames[side].rotation.as_quat(scalar_first=True)
                self.joints[-1].set({f"rel physics:body{side}": link.target})
                self.joints[-1].set({f"point3f physics:localPos{side}": frames[side].translation})
                self.joints[-1].set({f"quatf physics:localRot{side}": rotation})

    def add(self, kind: str, properties: dict[str, object], *schemas: str) -> Prim:
        self.others.append(Prim(kind, f"{kind}{len(self.others)}").set(properties, *schemas))
        return self.others[-1]

    def write(self, path: Path) -> Path:
        prims = "\n".join(prim.text() for prim in [*self.links, *self.joints, *self.others])
        path.write_text(
            '#usda 1.0\n(\n    defaultPrim = "robot"\n    metersPerUnit = 1\n    upAxis = "Z"\n)\n'
            f'\n{self.scene.text()}\ndef Xform "robot"\n{{\n{prims}}}\n'
        )
        return path

    def _frame(self) -> RigidTransform:
        offset = self._random.uniform(-0.12, 0.12, 3)
        return RigidTransform.from_components(offset, Rotation.random(rng=self._random))

    def _link(self, index: int, pose: RigidTransform) -> Prim:
        mass, center = self._random.uniform(0.4, 1.5), self._frame()
        # The moments of a box, so that they are possible.
        squares = self._random.uniform(0.05, 0.3, 3) ** 2
        properties: dict[str, object] = {
            "float physics:mass": mass,
            "point3f physics:centerOfMass": center.translation,
            "float3 physics:diagonalInertia": mass / 12 * (squares.sum() - squares),
            "quatf physics:principalAxes": center.rotation.as_quat(scalar_first=True),
            "double3 xformOp:translate": pose.translation,
            "quatd xformOp:orient": pose.rotation.as_quat(scalar_first=True),
            "uniform token[] xformOpOrder": ['"xformOp:translate"', '"xformOp:orient"'],
        }
        return Prim("Xform", f"link{index}").set(
            properties, "PhysicsRigidBodyAPI", "PhysicsMassAPI"
        )

    def _joint(self, index: int, kind: str) -> Prim:
        names = {"R": "Revolute", "P": "Prismatic", "F": "Fixed"}
        joint = Prim(f"Physics{names[kind]}Joint", f"joint{index}")
        if kind == "F":
            return joint
        uniform = self._random.uniform
        size, unit = (1, PER_DEGREE) if kind == "R" else (5, 1)
        properties: dict[str, object] = {
            "uniform token physics:axis": f'"{self._random.choice(list("XYZ"))}"',
            "float newton:armature": size * uniform(0.02, 0.1),
            "float newton:friction": size * uniform(0.2, 1),
            "float newton:damping": size * unit * uniform(0.1, 1),
        }
        stiffness, damping, effort = size * uniform([150, 8, 30], [300, 15, 45])
        joint.set(properties, "NewtonJointAPI")
        return joint.with_drive(AXES[kind], stiffness, damping, effort)


def servo(target: str, stiffness: float, damping: float, effort: float) -> dict[str, object]:
    """The properties of an `MjcActuator` that holds a position."""
    return {
        "rel mjc:target": target,
        "uniform token mjc:biasType": '"affine"',
        "uniform double[] mjc:gainPrm": [stiffness] + [0] * 9,
        "uniform double[] mjc:biasPrm": [0, -stiffness, -damping] + [0] * 7,
        "uniform double mjc:forceRange:min": -effort,
        "uniform double mjc:forceRange:max": effort,
    }


def mjc_actuators(path: Path) -> dict[str, str]:
    """The path of each `MjcActuator`, by the path of its target."""
    stage = Usd.Stage.Open(str(path))
    return {
        str(prim.GetRelationship("mjc:target").GetTargets()[0]): str(prim.GetPath())
        for prim in stage.Traverse()
        if prim.GetTypeName() == "MjcActuator"
    }


def overlay(path: Path, base: Path, values: dict[str, ArrayLike]) -> Path:
    """A root layer over `base`. Keys are attribute paths; a list is a `double[]`."""
    source, layer = Sdf.Layer.FindOrOpen(str(base)), Sdf.Layer.CreateAnonymous(".usda")
    for key in ("defaultPrim", "kilogramsPerUnit", "metersPerUnit", "upAxis"):
        if source.pseudoRoot.HasInfo(key):
            layer.pseudoRoot.SetInfo(key, source.pseudoRoot.GetInfo(key))
    layer.subLayerPaths.append(str(base))
    for name, value in values.items():
        prim_path, _, attribute = name.partition(".")
        prim = Sdf.CreatePrimInLayer(layer, prim_path)
        if isinstance(value, list):
            spec = Sdf.AttributeSpec(
                prim, attribute, Sdf.ValueTypeNames.DoubleArray, Sdf.VariabilityUniform
            )
        else:
            spec = Sdf.AttributeSpec(prim, attribute, Sdf.ValueTypeNames.Float)
        spec.default = np.asarray(value, dtype=float).tolist()
    layer.Export(str(path))
    return path
