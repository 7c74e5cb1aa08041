"""Writes a robot as MJCF or URDF, as the file that its asset might have been converted from."""

import xml.etree.ElementTree as ET
from dataclasses import replace

import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from reference.robot import Robot


def _add(parent: ET.Element, tag: str, **attributes: ArrayLike) -> ET.Element:
    def text(value: ArrayLike) -> str:
        return value if isinstance(value, str) else " ".join(f"{x:.9g}" for x in np.ravel(value))

    return ET.SubElement(parent, tag, {key: text(value) for key, value in attributes.items()})


def xml_text(root: ET.Element) -> str:
    root.insert(0, ET.Comment(" Written from a USD asset, for a test. "))
    ET.indent(root)
    return ET.tostring(root, encoding="unicode") + "\n"


def _link_names(robot: Robot) -> list[str]:
    names = {path.replace("/", "_"): path.split("/")[-1] for path in robot.newton_model.body_label}
    return [names.get(robot.model.body(b).name, "world") for b in range(robot.model.nbody)]


def _turn(quaternion: ArrayLike) -> Rotation:
    return Rotation.from_quat(quaternion, scalar_first=True)


def mjcf(robot: Robot) -> ET.Element:
    """With every value on its own element, MuJoCo's default options, and angles in degrees."""
    model, root = robot.model, ET.Element("mujoco")
    bodies, names = [_add(root, "worldbody")], _link_names(robot)
    for b in range(1, model.nbody):
        own = model.body(b)
        body = _add(bodies[own.parentid[0]], "body", name=names[b], pos=own.pos, quat=own.quat)
        _add(body, "inertial", pos=own.ipos, quat=own.iquat, mass=own.mass, diaginertia=own.inertia)
        bodies.append(body)
    for j, name in enumerate(robot.joints):
        own = model.joint(j)
        terms = {key: getattr(own, key) for key in ("armature", "frictionloss", "damping")}
        place = {"pos": own.pos, "axis": own.axis, "range": np.degrees(own.range)}
        _add(bodies[own.bodyid[0]], "joint", name=name, **place, **terms)
    actuators = _add(root, "actuator")
    for j, a in robot.joint_actuators.items():
        own = model.actuator(a)
        limit = own.forcerange if own.forcelimited[0] else model.jnt_actfrcrange[j]
        gains = {"kp": -own.biasprm[1], "kv": -own.biasprm[2]}
        _add(actuators, "position", joint=robot.joints[j], **gains, forcerange=limit)
    return root


def with_classes(root: ET.Element) -> ET.Element:
    """Moves the joints' terms and the servos' gains into nested classes, as people write them."""
    main = ET.Element("default")
    root.insert(0, main)
    _add(main, "joint", armature=1, stiffness=0)
    outer = _add(main, "default", **{"class": "robot"})
    _add(outer, "general", biastype="affine")
    root.findall("worldbody/body")[0].set("childclass", "robot")
    shared: dict[str, str] = {}
    for joint in root.iterfind("worldbody//joint"):
        shared = {key: joint.attrib.pop(key) for key in ("armature", "frictionloss", "damping")}
    ET.SubElement(outer, "joint", shared)
    for servo in root.iterfind("actuator/position"):
        kp, kv, limit = (servo.attrib.pop(key) for key in ("kp", "kv", "forcerange"))
        servo.tag = "general"
        servo.set("class", f"kp{kp}")
        if outer.find(f"default[@class='kp{kp}']") is None:
            own = _add(outer, "default", **{"class": f"kp{kp}"})
            _add(own, "general", gainprm=kp, biasprm=f"0 -{kp} -{kv}", forcerange=limit)
    return root


def loaded(robot: Robot, model: mujoco.MjModel) -> Robot:
    """The robot with a model that plain MuJoCo has loaded."""
    return replace(robot, model=model, joints=tuple(model.joint(j).name for j in range(model.njnt)))


def urdf_text(robot: Robot) -> str:
    """For a robot whose joints are at its links' origins."""
    model, root, names = robot.model, ET.Element("robot", name="robot"), _link_names(robot)
    assert not model.jnt_pos.round(7).any()
    _add(root, "link", name="world")
    for b in range(1, model.nbody):
        own = model.body(b)
        inertial = _add(_add(root, "link", name=names[b]), "inertial")
        _add(inertial, "origin", xyz=own.ipos, rpy=_turn(own.iquat).as_euler("xyz"))
        _add(inertial, "mass", value=own.mass)
        ixx, iyy, izz = own.inertia
        _add(inertial, "inertia", ixx=ixx, iyy=iyy, izz=izz, ixy=0, ixz=0, iyz=0)
        j = own.jntadr[0]
        name, kind = (robot.joints[j], "revolute") if j >= 0 else (f"{names[b]}_weld", "fixed")
        joint = _add(root, "joint", name=name, type=kind)
        _add(joint, "parent", link=names[own.parentid[0]])
        _add(joint, "child", link=names[b])
        _add(joint, "origin", xyz=own.pos, rpy=_turn(own.quat).as_euler("xyz"))
        if j >= 0:
            _add(joint, "axis", xyz=model.jnt_axis[j])
            lower, upper = model.jnt_range[j]
            _add(joint, "limit", lower=lower, upper=upper, effort=100, velocity=5)
    return xml_text(root)
