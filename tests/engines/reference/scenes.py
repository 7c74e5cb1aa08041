"""Scenes with contact, each written twice: as USD, and as MJCF for MuJoCo to run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from reference.recording import Array

Vector = tuple[float, float, float]
Columns = dict[str, Array]
ZERO: Vector = (0, 0, 0)
POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
FORCE = ("fx", "fy", "fz")


def _quaternion(turn: Vector) -> tuple[float, ...]:
    return tuple(Rotation.from_rotvec(turn).as_quat(scalar_first=True).tolist())


def _words(values: Any) -> str:
    return " ".join(map(repr, np.asarray(values, dtype=float).tolist()))


def _placed(position: Vector, turn: Vector, scale: Vector = (1, 1, 1)) -> str:
    return f"""
        double3 xformOp:translate = {position}
        quatd xformOp:orient = {_quaternion(turn)}
        double3 xformOp:scale = {scale}
        uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:orient", "xformOp:scale"]"""


@dataclass
class Geom:
    name: str
    kind: str
    # As MuJoCo has it: half sizes, a radius, or a radius and half a length.
    size: tuple[float, ...]
    friction: float
    position: Vector = ZERO
    # A rotation vector, as are all turns here.
    turn: Vector = ZERO
    condim: int = 3
    priority: int = 0
    margin: float = 0
    solref: tuple[float, float] = (0.02, 1)

    @property
    def material(self) -> str:
        """Geoms of one friction share a material."""
        return f"friction_{self.friction}".replace(".", "_")

    def usd(self) -> str:
        kind, scale = self.kind.capitalize(), (1.0, 1.0, 1.0)
        shape = f"double radius = {self.size[0]}"
        if self.kind == "box":
            kind, shape, scale = (
                "Cube",
                "double size = 2",
                (self.size[0], self.size[1], self.size[2]),
            )
        elif self.kind == "plane":
            shape = 'uniform token axis = "Z"'
        elif self.kind != "sphere":
            shape += f"\ndouble height = {2 * self.size[1]}"
        schemas = '["PhysicsCollisionAPI", "MjcCollisionAPI", "MaterialBindingAPI"]'
        return f"""def {kind} "{self.name}" (prepend apiSchemas = {schemas}) {{
            {shape}{_placed(self.position, self.turn, scale)}
            uniform int mjc:condim = {self.condim}
            uniform int mjc:priority = {self.priority}
            uniform double[] mjc:solref = {list(self.solref)}
            float newton:contactMargin = {self.margin}
            rel material:binding:physics = </World/{self.material}>
        }}\n"""

    def mjcf(self) -> str:
        return f"""<geom name="{self.name}" type="{self.kind}" size="{_words(self.size)}"
            pos="{_words(self.position)}" quat="{_words(_quaternion(self.turn))}"
            friction="{self.friction} 0.005 0.0001" condim="{self.condim}" margin="{self.margin}"
            priority="{self.priority}" solref="{_words(self.solref)}"/>"""


@dataclass
class Joint:
    """A driven joint at its body's origin. Gains are in SI units."""

    name: str
    axis: str
    stiffness: float
    damping: float
    target: float = 0
    friction: float = 0
    slides: bool = False


@dataclass
class Body:
    """Free unless it has a joint. A child's position is from its parent's, which is not turned."""

    name: str
    geoms: list[Geom]
    position: Vector
    mass: float = 0.08
    moments: Vector = (2.1333e-5, 2.1333e-5, 2.1333e-5)
    com: Vector = ZERO
    axes: Vector = ZERO
    turn: Vector = ZERO
    # Of the centre of mass, in the world; rad/s.
    velocity: Vector = ZERO
    spin: Vector = ZERO
    joint: Joint | None = None
    children: list["Body"] = field(default_factory=list)

    def family(self) -> list["Body"]:
        return [self, *(body for child in self.children for body in child.family())]

    def usd(self, parent: "Body | None" = None, origin: Vector = ZERO) -> str:
        x, y, z = np.add(origin, self.position).tolist()
        local = Rotation.from_rotvec(self.turn).inv()
        root = ', "PhysicsArticulationRootAPI"' if parent is None and self.children else ""
        schemas = f'["PhysicsRigidBodyAPI", "PhysicsMassAPI"{root}]'
        text = f"""def Xform "{self.name}" (prepend apiSchemas = {schemas}) {{
            {_placed((x, y, z), self.turn)}
            float physics:mass = {self.mass}
            point3f physics:centerOfMass = {self.com}
            float3 physics:diagonalInertia = {self.moments}
            quatf physics:principalAxes = {_quaternion(self.axes)}
            vector3f physics:velocity = {tuple(local.apply(self.velocity).tolist())}
            vector3f physics:angularVelocity = {tuple(np.degrees(local.apply(self.spin)).tolist())}
            {"".join(geom.usd() for geom in self.geoms)}
        }}\n"""
        if joint := self.joint:
            kind, axis = ("Prismatic", "linear") if joint.slides else ("Revolute", "angular")
            unit = 1 if joint.slides else np.pi / 180
            schemas = f'["PhysicsDriveAPI:{axis}", "NewtonJointAPI"]'
            text += f"""def Physics{kind}Joint "{joint.name}" (prepend apiSchemas = {schemas}) {{
                {f"rel physics:body0 = </World/{parent.name}>" if parent else ""}
                rel physics:body1 = </World/{self.name}>
                point3f physics:localPos0 = {self.position}
                uniform token physics:axis = "{joint.axis}"
                float newton:friction = {joint.friction}
                float drive:{axis}:physics:stiffness = {joint.stiffness * unit}
                float drive:{axis}:physics:damping = {joint.damping * unit}
                float drive:{axis}:physics:targetPosition = {joint.target / unit}
            }}\n"""
        return text + "".join(child.usd(self, (x, y, z)) for child in self.children)

    def mjcf(self) -> str:
        freedom = f'<freejoint name="{self.name}"/>'
        if joint := self.joint:
            freedom = f"""<joint name="{joint.name}" type="{"slide" if joint.slides else "hinge"}"
                axis="{_words(np.eye(3)["XYZ".index(joint.axis)])}"
                frictionloss="{joint.friction}"/>"""
        return f"""<body name="{self.name}" pos="{_words(self.position)}"
            quat="{_words(_quaternion(self.turn))}">{freedom}
            <inertial mass="{self.mass}" pos="{_words(self.com)}"
                quat="{_words(_quaternion(self.axes))}" diaginertia="{_words(self.moments)}"/>
            {"".join(part.mjcf() for part in self.geoms)}
            {"".join(part.mjcf() for part in self.children)}</body>"""


@dataclass
class Scene:
    surfaces: list[Geom]
    bodies: list[Body]
    cone: str = "pyramidal"
    impratio: float = 1
    rate: int = 1000

    @property
    def links(self) -> list[Body]:
        return [link for body in self.bodies for link in body.family()]

    @property
    def joints(self) -> list[Joint]:
        return [link.joint for link in self.links if link.joint]

    def write(self, path: Path) -> Path:
        geoms = self.surfaces + [geom for link in self.links for geom in link.geoms]
        materials = [
            f"""def Material "{name}" (prepend apiSchemas = ["PhysicsMaterialAPI"]) {{
                float physics:dynamicFriction = {friction}
                float physics:staticFriction = {friction}
            }}\n"""
            for name, friction in {geom.material: geom.friction for geom in geoms}.items()
        ]
        path.write_text(f"""#usda 1.0
            (
                defaultPrim = "World"
                metersPerUnit = 1
                upAxis = "Z"
            )
            def Xform "World" {{
                def PhysicsScene "Scene" {{
                    int newton:timeStepsPerSecond = {self.rate}
                    uniform token mjc:option:cone = "{self.cone}"
                    uniform double mjc:option:impratio = {self.impratio}
                }}
                {"".join(materials)}
                {"".join(geom.usd() for geom in self.surfaces)}
                {"".join(body.usd() for body in self.bodies)}
            }}\n""")
        return path

    def model(self) -> Any:
        servos = "".join(
            f'<position joint="{joint.name}" kp="{joint.stiffness}" kv="{joint.damping}"/>'
            for joint in self.joints
        )
        # Moving geoms touch the surfaces, and not each other.
        surfaces = "".join(geom.mjcf() for geom in self.surfaces)
        surfaces = surfaces.replace("<geom ", '<geom conaffinity="1" ')
        return mujoco.MjModel.from_xml_string(f"""<mujoco>
            <option timestep="{1 / self.rate}" integrator="implicitfast" cone="{self.cone}"
                impratio="{self.impratio}" tolerance="1e-14"/>
            <default><geom conaffinity="0"/></default>
            <worldbody>{surfaces}{"".join(body.mjcf() for body in self.bodies)}</worldbody>
            <actuator>{servos}</actuator></mujoco>""")

    def run(self, seconds: float, commands: Array | None = None) -> Columns:
        """MuJoCo's motion at every step, under a row of commands for each or else the targets."""
        model = self.model()
        data = mujoco.MjData(model)
        for body in self.bodies:
            if body.joint is None:
                turn = Rotation.from_rotvec(body.turn)
                origin = np.subtract(body.velocity, np.cross(body.spin, turn.apply(body.com)))
                data.joint(body.name).qvel = [*origin, *turn.inv().apply(body.spin)]
        rows = []
        for step in range(round(seconds * self.rate) + 1):
            targets = [joint.target for joint in self.joints]
            data.ctrl = targets if commands is None else commands[step]
            row = {"time": step / self.rate}
            for joint, command in zip(self.joints, data.ctrl, strict=True):
                row[f"{joint.name}.position"] = data.joint(joint.name).qpos[0]
                row[f"{joint.name}.velocity"] = data.joint(joint.name).qvel[0]
                row[f"{joint.name}.command"] = command
            # After a step, the poses and forces are still those that it started from.
            mujoco.mj_step(model, data)
            mujoco.mj_rnePostConstraint(model, data)
            for link in self.links:
                state = data.body(link.name)
                values = [*state.xpos, *np.roll(state.xquat, -1), *state.cfrc_ext[3:]]
                row |= {f"{link.name}.{k}": v for k, v in zip(POSE + FORCE, values, strict=True)}
            rows.append(row)
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def floor(friction: float) -> Geom:
    return Geom("floor", "plane", (5, 5, 1), friction)


def table(friction: float) -> Geom:
    return Geom("table", "box", (1, 1, 0.05), friction, position=(0, 0, -0.05))


def cube(friction: float, height: float = 0, **settings: Any) -> Body:
    """4 cm, with its bottom `height` above zero."""
    geom = Geom("shell", "box", (0.02, 0.02, 0.02), friction)
    return Body("cube", [geom], (0, 0, 0.02 + height), **settings)


def parse(text: str) -> Columns:
    header, *rows = text.splitlines()
    values = np.array([row.split(",") for row in rows], dtype=float)
    return dict(zip(header.split(","), values.T, strict=True))


def write_columns(path: Path, columns: Columns) -> Path:
    rows = np.column_stack(list(columns.values())).tolist()
    lines = ["# Simulated with MuJoCo.", ",".join(columns)]
    path.write_text("\n".join(lines + [",".join(map(repr, row)) for row in rows]) + "\n")
    return path


def vectors(columns: Columns, body: str, parts: tuple[str, ...]) -> Array:
    return np.column_stack([columns[f"{body}.{part}"] for part in parts])
