"""A robot that `--robot` picks from a crowded scene is the one that a small scene gives."""

import pytest
from pxr import Usd

from reference.binary import CHECKOUT
from reference.crowds import HEADER, boxes, instance, write_scene

HINGE = CHECKOUT / "usd-fixtures/layered/hinge/robot.usda"
# What the hinge depends on, all of it outside its own prim.
AROUND = """
    def Scope "settings" {
        def PhysicsScene "scene" { float physics:gravityMagnitude = 3.7; }
    }
    def Xform "arm" (references = @HINGE@; inherits = </World/heavy>) {}
    class "heavy" {
        over "arm" { float physics:mass = 3; }
    }
    def Scope "tools" {
        def Xform "tool" (references = </World/store/tool>) {}
        def Xform "tip" (references = </World/store/tool>) {}
    }
    over "store" {
        def Xform "tool" (apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI"]) {
            float physics:mass = 0.5
            float3 physics:diagonalInertia = (0.1, 0.1, 0.1)
        }
    }
    def PhysicsFixedJoint "mount" {
        rel physics:body0 = </World/arm/arm>
        rel physics:body1 = <../tools/tool>
    }
    def PhysicsRevoluteJoint "wrist" {
        rel physics:body0 = </World/tools/tool>
        rel physics:body1 = </World/tools/tip>
    }
    def NewtonActuator "motor" (apiSchemas = ["NewtonPDControlAPI"]) {
        rel newton:targets = </World/wrist>
        float newton:kp = 7
    }
""".replace("HINGE", str(HINGE))


def robot_in(usdtune, stage, robot):
    found = usdtune.json("inspect", stage, "--robot", robot)
    return {key: found[key] for key in ("joints", "links", "gravity")}


@pytest.mark.parametrize("suffix", ["usda", "usdc"])
def test_what_the_robot_needs_is_found_wherever_it_is(usdtune, tmp_path, suffix):
    expected = robot_in(usdtune, write_scene(tmp_path / "small.usda", AROUND), "/World/arm")
    assert [joint["stiffness"] for joint in expected["joints"]][1:] == [7]
    assert sum(link["mass"] for link in expected["links"]) == 4
    scene = write_scene(tmp_path / f"scene.{suffix}", boxes(60_000) + AROUND)
    assert "--robot" in usdtune("inspect", scene, status=2).stderr
    for robot in ("/World/arm", "/World/tools/tip", "tip"):
        assert robot_in(usdtune, scene, robot) == expected


def test_a_crowd_behind_a_reference(usdtune, tmp_path):
    found = []
    for name, count in (("small", 0), ("large", 60_000)):
        write_scene(tmp_path / f"{name}.usda", boxes(count) + AROUND)
        outer = tmp_path / f"around_{name}.usda"
        outer.write_text(f'{HEADER}def "World" {{ def "cell" (references = @{name}.usda@) {{}} }}')
        found.append(robot_in(usdtune, outer, "/World/cell/arm"))
    assert found[0] == found[1]


def test_one_of_a_thousand_instances_is_read_and_edited_alone(usdtune, data, tmp_path):
    robot = data / "robots/mjc_ur5e/ur5e.usda"
    prims = [instance(f"arm_{index}", robot, index) for index in range(1000)]
    prims[617] = prims[617].replace("instanceable = true; ", "")
    alone = robot_in(usdtune, write_scene(tmp_path / "one.usda", prims[617]), "/World/arm_617")
    scene = write_scene(tmp_path / "scene.usda", "".join(prims))
    assert robot_in(usdtune, scene, "/World/arm_617") == alone
    assert len(robot_in(usdtune, scene, "arm_3")["joints"]) == 6

    edits = tmp_path / "edits"
    usdtune("set", "--stage", scene, "--robot", "arm_617", "joint_armature=0.5", "--out", edits)
    usdtune("apply", edits, "--layer", "root")
    stage = Usd.Stage.Open(str(scene))
    joint = alone["joints"][0]["path"] + ".newton:armature"
    assert stage.GetAttributeAtPath(joint).Get() == 0.5
    # The attribute itself exists wherever Newton's schemas are registered.
    neighbour = stage.GetPrimAtPath(alone["joints"][0]["path"].replace("617", "616"))
    assert not neighbour.GetAttribute("newton:armature").HasAuthoredValue()
