"""Made-up mechanisms with closed loops, described by where their joints are in the world."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import RigidTransform, Rotation

from reference.authoring import AXES, PER_DEGREE, Prim, Tree

X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
KINDS = {"R": "Revolute", "P": "Prismatic", "S": "Spherical", "F": "Fixed"}


@dataclass(frozen=True)
class Motor:
    """What a driven joint has, in SI units."""

    friction: float
    armature: float


class Linkage(Tree):
    """Starts as a base, link 0. Links have skewed frames, and masses of about `mass` kg."""

    def __init__(self, motor: Motor, mass: float = 0.3) -> None:
        super().__init__("", seed=0)
        self._poses = [RigidTransform.identity()]
        self._motor, self._mass = motor, mass
        self.driven: list[str] = []

    def hang(self, name: str, parent: int, at: ArrayLike, axis: ArrayLike, kind: str = "R") -> int:
        """Adds a link on a joint that is passive, and returns the link's number."""
        turn = Rotation.random(rng=self._random)
        self._poses.append(RigidTransform.from_components(np.asarray(at, dtype=float), turn))
        link = self._link(len(self.links), self._poses[-1])
        for key, scale in (
            ("float physics:mass", self._mass),
            ("float3 physics:diagonalInertia", 0.3 * self._mass),
            ("point3f physics:centerOfMass", 0.3),
        ):
            link.set({key: (scale * np.asarray(link.properties[key]))[()]})
        self.links.append(link)
        self.joints.append(self._between(name, kind, (parent, len(self.links) - 1), at, axis))
        self.joints[-1].set({"float newton:damping": 0.005 * PER_DEGREE}, "NewtonJointAPI")
        return len(self.links) - 1

    def drive(self, name: str, parent: int, at: ArrayLike, axis: ArrayLike) -> int:
        """The same, on a hinge with a motor."""
        link = self.hang(name, parent, at, axis)
        self.joints[-1].with_drive(AXES["R"], 15, 0.4, 6).set(
            {
                "float newton:friction": self._motor.friction,
                "float newton:armature": self._motor.armature,
            }
        )
        self.driven.append(name)
        return link

    def close(self, kind: str, links: Sequence[int], at: ArrayLike, axis: ArrayLike = Y) -> Prim:
        joint = self._between(f"closing{len(self.others)}", kind, links, at, axis)
        self.others.append(joint.set({"uniform bool physics:excludeFromArticulation": "true"}))
        return joint

    def _between(
        self, name: str, kind: str, links: Sequence[int], at: ArrayLike, axis: ArrayLike
    ) -> Prim:
        turn, _ = Rotation.align_vectors(np.asarray(axis, dtype=float), np.array(X, dtype=float))
        frame = RigidTransform.from_components(np.asarray(at, dtype=float), turn)
        joint = Prim(f"Physics{KINDS[kind]}Joint", name)
        for side, link in enumerate(links):
            local = self._poses[link].inv() * frame
            joint.set(
                {
                    f"rel physics:body{side}": self.links[link].target,
                    f"point3f physics:localPos{side}": local.translation,
                    f"quatf physics:localRot{side}": local.rotation.as_quat(scalar_first=True),
                }
            )
        return joint


def four_bar(motor: Motor, closing: str = "R") -> Linkage:
    """Upright, with four bars of different lengths."""
    own = Linkage(motor)
    crank = own.drive("crank", 0, (0, 0, 0), Y)
    coupler = own.hang("coupler", crank, (0.02, 0, 0.1), Y)
    rocker = own.hang("rocker", 0, (0.25, 0, -0.03), Y)
    own.close(closing, (coupler, rocker), (0.21, 0, 0.16))
    return own


def gripper(motor: Motor) -> Linkage:
    """On a wrist. One motor moves both fingers, each a four-bar, through a mimic joint."""
    own = Linkage(motor, mass=0.1)
    palm = own.drive("wrist", 0, (0, 0, 0), X)
    for side, sign in (("left", 1), ("right", -1)):
        axis, mirrored = (0, sign, 0), np.array([sign, 1, 1])
        add = own.drive if side == "left" else own.hang
        knuckle = add(f"{side}_knuckle", palm, mirrored * (0.03, 0, 0.05), axis)
        if side == "right":
            leader: dict[str, object] = {"rel newton:mimicJoint": "</robot/left_knuckle>"}
            own.joints[-1].set(leader, "NewtonMimicAPI")
        finger = own.hang(f"{side}_finger", knuckle, mirrored * (0.07, 0, 0.1), axis)
        strut = own.hang(f"{side}_strut", palm, mirrored * (0.01, 0, 0.07), axis)
        own.close("R", (finger, strut), mirrored * (0.045, 0, 0.125), axis)
    return own


def ankle(motor: Motor) -> Linkage:
    """Two cranks on a shin tilt a foot about two axes, through rods that end in balls."""
    own = Linkage(motor)
    foot = own.hang("roll", own.hang("pitch", 0, (0, 0, -0.3), Y), (0, 0, -0.31), X)
    for side, y, height in (("left", 0.04, -0.08), ("right", -0.04, -0.14)):
        crank = own.drive(f"{side}_crank", 0, (0, y, height), Y)
        top = (-0.05, y, height)
        rod = own.hang(f"{side}_sway", own.hang(f"{side}_swing", crank, top, Y), top, X)
        own.close("S", (rod, foot), (-0.06, y, -0.3))
    return own


def slider_crank(motor: Motor) -> Linkage:
    own = Linkage(motor)
    rod = own.hang("rod", own.drive("crank", 0, (0, 0, 0), Y), (0, 0, 0.08), Y)
    own.close("R", (rod, own.hang("slider", 0, (0.25, 0, 0), X, "P")), (0.25, 0, 0))
    return own


def welded_four_bar(motor: Motor) -> Linkage:
    """All four hinges are in the tree, and a weld joins the halves of the coupler."""
    own = Linkage(motor)
    near = own.hang("coupler", own.drive("crank", 0, (0, 0, 0), Y), (0.02, 0, 0.1), Y)
    far = own.hang("tip", own.hang("rocker", 0, (0.25, 0, -0.03), Y), (0.21, 0, 0.16), Y)
    own.close("F", (near, far), (0.12, 0, 0.13))
    return own


MECHANISMS: dict[str, Callable[[Motor], Linkage]] = {
    "four_bar": four_bar,
    "gripper": gripper,
    "ankle": ankle,
    "slider_crank": slider_crank,
    "welded_four_bar": welded_four_bar,
}
