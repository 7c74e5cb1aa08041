"""A small arm in which each of MuJoCo's features acts, to be varied one setting at a time."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from reference.authoring import Prim, Tree, servo
from reference.binary import Usdtune
from reference.engines import play
from reference.motion import from_rest, jumps, sample_times
from reference.recording import Recording

# rad. Closer than this, two motions are the same.
AGREEMENT = 1e-5


@dataclass(frozen=True)
class Variation:
    """`prim` names a part of `arm`; its properties that start with `without` are removed."""

    prim: str = "scene"
    properties: dict[str, object] = field(default_factory=dict)
    schemas: tuple[str, ...] = ()
    # One of "servo", "drive", "pd" and "tendon".
    control: str = "servo"
    without: str = "?"

    def write(self, path: Path) -> Path:
        tree, parts = arm(self.control)
        parts[self.prim].drop(self.without).set(self.properties, *self.schemas)
        return tree.write(path)


def arm(control: str) -> tuple[Tree, dict[str, Prim]]:
    """The first joint presses on a limit, the second has a spring, and the third mimics it."""
    tree = Tree("RRR", seed=2, branching=False)
    limited, sprung, follower = (joint.without_drive() for joint in tree.joints)
    tree.scene.set({"uniform token mjc:option:integrator": '"implicitfast"'}, "MjcSceneAPI")
    limited.set({"float physics:lowerLimit": -6, "float physics:upperLimit": 6})
    sprung.set({"uniform double mjc:stiffness": 20}, "MjcJointAPI")
    # Stiffer than the step allows, so that MuJoCo's safeguard acts.
    sprung.set({"uniform double[] mjc:solreffriction": [0.003, 1]})
    mimic = {"rel newton:mimicJoint": sprung.target, "float newton:mimicCoef1": 0.5}
    follower.set(mimic, "NewtonMimicAPI")
    parts = {"scene": tree.scene, "limited": limited, "joint": sprung, "link": tree.links[2]}

    # One link leaves its mass to a collider, and another has both.
    for link in tree.links[2:]:
        link.kind = "Cube"
        link.set({"double size": 0.1}, "PhysicsCollisionAPI")
    parts["collider"] = tree.links[3].drop("physics:", "PhysicsMassAPI")

    reach = {"uniform double mjc:ctrlRange:min": -0.25, "uniform double mjc:ctrlRange:max": 0.25}
    for joint in limited, sprung:
        target = joint.target
        if control == "drive":
            joint.with_drive("angular", 100, 5, 500)
        elif control == "pd":
            gains = {"rel newton:targets": target, "float newton:kp": 100, "float newton:kd": 3}
            parts["actuator"] = tree.add("NewtonActuator", gains, "NewtonPDControlAPI")
        else:
            if control == "tendon" and joint is sprung:
                path = {"rel mjc:path": target, "uniform double[] mjc:path:coef": [1]}
                fixed = {"uniform token mjc:type": '"fixed"', "uniform int[] mjc:path:indices": [0]}
                parts["tendon"] = tree.add("MjcTendon", {**path, **fixed})
                target = parts["tendon"].target
            parts["actuator"] = tree.add("MjcActuator", servo(target, 100, 5, 500) | reach)
    return tree, parts


class Survey:
    """Variations and the unvaried arms, as files and as each engine moves them."""

    def __init__(self, variations: dict[str, Variation], folder: Path) -> None:
        plain = {own.control: Variation(control=own.control) for own in variations.values()}
        self.variations = variations | plain
        self.stages = {
            name: own.write(folder / f"{name}.usda") for name, own in self.variations.items()
        }
        time, joints = sample_times(1, 100), [f"joint{index}" for index in range(3)]
        commands = from_rest(joints, time, np.zeros(3), 0.4 * jumps(time, 3, 0.3, seed=0))
        self.commands = commands.write(folder / "commands.csv")
        self._played: dict[str, dict[Path, Recording | str]] = {}

    def outcome(self, engine: str, name: str) -> Recording | str:
        if engine not in self._played:
            # MuJoCo's loader knows neither drives nor Newton's actuators.
            controls = (
                ("servo", "tendon") if engine == "mujoco" else ("servo", "tendon", "drive", "pd")
            )
            names = [name for name, own in self.variations.items() if own.control in controls]
            self._played[engine] = play(engine, self.commands, map(self.stages.__getitem__, names))
        return self._played[engine][self.stages[name]]

    def motion(self, engine: str, name: str) -> Recording:
        outcome = self.outcome(engine, name)
        if isinstance(outcome, str):
            raise AssertionError(f"{engine} refuses {name}: {outcome}")
        return outcome

    def is_obeyed(self, engine: str, name: str) -> bool:
        """Whether the variation moves otherwise than the unvaried arm."""
        plain = self.motion(engine, self.variations[name].control)
        return distance(self.motion(engine, name), plain) > AGREEMENT

    def error(self, usdtune: Usdtune, engine: str, name: str, *options: object) -> float:
        ours = usdtune.simulate(self.stages[name], self.commands, *options)
        return distance(self.motion(engine, name), ours)

    def findings(self, usdtune: Usdtune, name: str, *options: object) -> dict[str, str]:
        """The messages that `lint` has for the variation, by code."""
        report = usdtune.json("lint", self.stages[name], *options, status=None)
        found: dict[str, str] = {}
        for finding in report["findings"]:
            found[finding["code"]] = found.get(finding["code"], "") + finding["message"]
        return found


def distance(one: Recording, other: Recording) -> float:
    return float(np.abs(one.position_error(other)).max())
