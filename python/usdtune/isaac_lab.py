"""An event for Isaac Lab 3 that gives each environment one whole robot of an ensemble.

Isaac Lab's own events draw each value by itself. A row of `samples.csv` keeps the correlations
between values, and is known to be a possible and stable robot.

    EventTermCfg(func=draw_samples, mode="startup", params={"samples": "ensemble/samples.csv"})
"""

from __future__ import annotations

import csv
import random
import re
import warnings
from functools import cache
from pathlib import Path
from typing import Any

__all__ = ["draw_samples"]

# The places of each of a tensor's entries among Isaac Lab's nine.
_TENSOR = {"xx": (0,), "yy": (4,), "zz": (8,), "xy": (1, 3), "xz": (2, 6), "yz": (5, 7)}


@cache
def _columns(samples: str) -> dict[str, list[float]]:
    with Path(samples).open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    if not rows or "layer" not in rows[0]:
        raise ValueError(f"{samples} is no samples.csv that `usdtune randomize` wrote")
    return {title: [float(row[title]) for row in rows] for title in rows[0] if title != "layer"}


class _Draw:
    """Some environments' rows, to be laid over the values that those environments have now."""

    def __init__(self, asset: Any, env_ids: Any, samples: str, count: int) -> None:
        columns = _columns(samples)
        rows = random.choices(range(len(next(iter(columns.values())))), k=count)
        self.asset, self.env_ids = asset, env_ids
        self.unused = {title: [values[row] for row in rows] for title, values in columns.items()}

    def current(self, field: str) -> Any:
        return getattr(self.asset.data, field).torch[self.env_ids].clone()

    def lay(self, kind: str, names: list[str], *tables: Any) -> bool:
        """Writes a type's values into tables with a column for each name. True if it has any."""
        found = [(k, name) for k, name in enumerate(names) if f"{kind}:{name}" in self.unused]
        for column, name in found:
            values = self.unused.pop(f"{kind}:{name}")
            for table in tables:
                table[:, column] = table.new_tensor(values)
        return bool(found)


def _set_friction(draw: _Draw) -> None:
    asset, joints = draw.asset, draw.asset.joint_names
    static = draw.current("joint_friction_coeff")
    viscous = draw.current("joint_viscous_friction_coeff")
    # Only PhysX has a sliding friction apart from the breakaway.
    is_physx = hasattr(asset.data, "joint_dynamic_friction_coeff")
    sliding = draw.current("joint_dynamic_friction_coeff" if is_physx else "joint_friction_coeff")
    excess = static - sliding
    drawn = [draw.lay("joint_friction", joints, sliding)]
    static = sliding + excess
    drawn.append(is_physx and draw.lay("joint_static_friction", joints, static))
    drawn.append(draw.lay("joint_viscous_friction", joints, viscous))
    if any(drawn):
        asset.write_joint_friction_coefficient_to_sim_index(
            joint_friction_coeff=static,
            joint_dynamic_friction_coeff=sliding if is_physx else None,
            joint_viscous_friction_coeff=viscous,
            env_ids=draw.env_ids,
        )


def _set_joints(draw: _Draw) -> None:
    asset, joints = draw.asset, draw.asset.joint_names
    # The solver's gains on a joint with an explicit actuator would be a second controller.
    groups = [own for own in asset.cfg.actuators.values() if own.class_type.is_implicit_model]
    pattern = "|".join(name for group in groups for name in group.joint_names_expr)
    driven = [name if re.fullmatch(pattern, name) else "" for name in joints]
    for term, names in ("armature", joints), ("stiffness", driven), ("damping", driven):
        values = draw.current(f"joint_{term}")
        if draw.lay(f"joint_{term}", names, values):
            write = getattr(asset, f"write_joint_{term}_to_sim_index")
            write(**{term: values}, env_ids=draw.env_ids)


def _set_links(draw: _Draw) -> None:
    asset, links = draw.asset, draw.asset.body_names
    masses, centres = draw.current("body_mass"), draw.current("body_com_pose_b")
    tensors, before = draw.current("body_inertia"), masses.clone()
    # First, because PhysX keeps a tensor's principal axes in this pose.
    drawn = [draw.lay(f"link_com.{axis}", links, centres[..., k]) for k, axis in enumerate("xyz")]
    if any(drawn):
        asset.set_coms_index(coms=centres, env_ids=draw.env_ids)
    has_masses = draw.lay("link_mass", links, masses)
    if has_masses:
        asset.set_masses_index(masses=masses, env_ids=draw.env_ids)
        # A link keeps its shape, unless its tensor is drawn too.
        changed = masses != before
        tensors[changed] *= (masses[changed] / before[changed])[:, None]
    drawn = [
        draw.lay(f"link_inertia.{entry}", links, *(tensors[..., place] for place in places))
        for entry, places in _TENSOR.items()
    ]
    if has_masses or any(drawn):
        asset.set_inertias_index(inertias=tensors, env_ids=draw.env_ids)


def draw_samples(env: Any, env_ids: Any, samples: str, asset_name: str = "robot") -> None:
    """Sets friction, armature, implicit gains and mass properties from random rows of `samples`.

    It warns of the columns that it cannot set. Values that have no column stay as they are.
    """
    env_ids = slice(None) if env_ids is None else env_ids
    count = len(range(env.num_envs)[env_ids] if isinstance(env_ids, slice) else env_ids)
    draw = _Draw(env.scene[asset_name], env_ids, samples, count)
    _set_friction(draw)
    _set_joints(draw)
    _set_links(draw)
    if draw.unused:
        warnings.warn(f"not drawn from {samples}: {', '.join(draw.unused)}", stacklevel=2)
