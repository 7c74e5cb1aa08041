"""A USD stage to the MuJoCo model that Newton would run."""

from functools import cache
from pathlib import Path
from typing import Any

import newton
import numpy as np
import warp
from newton.solvers import SolverMuJoCo
from newton.usd import SchemaResolverMjc, SchemaResolverNewton, SchemaResolverPhysx
from pxr import Sdf, Usd, UsdGeom

from reference.robot import Robot

warp.config.log_level = warp.LOG_WARNING

# Newton's, for a stage without a scene.
DEFAULT_TIMESTEP = 0.001


def open_stage(path: Path, session_layer: Path | None = None) -> Usd.Stage:
    """Opens a stage whose edits stay in memory."""
    session = Sdf.Layer.CreateAnonymous()
    if session_layer is not None:
        session.subLayerPaths.append(str(session_layer))
    stage = Usd.Stage.Open(Sdf.Layer.FindOrOpen(str(path)), session)
    stage.SetEditTarget(session)
    return stage


def newton_builder(
    stage: Usd.Stage, floating: bool = False, isaac_lab: bool = False
) -> tuple[Any, float]:
    """What Newton's import reads, and the time step. The base is held by default.

    It has its default schema resolver, or with `isaac_lab` the three that Isaac Lab gives it.
    """
    _drop_empty_meshes(stage)
    builder = newton.ModelBuilder()
    SolverMuJoCo.register_custom_attributes(builder)
    resolvers = [SchemaResolverNewton(), SchemaResolverPhysx(), SchemaResolverMjc()]
    imported = builder.add_usd(
        stage,
        floating=floating,
        load_visual_shapes=False,
        schema_resolvers=resolvers if isaac_lab else None,
    )
    return builder, imported["physics_dt"] or DEFAULT_TIMESTEP


@cache
def import_robot(path: Path, session_layer: Path | None = None) -> Robot:
    """Cached by path, because an import can take seconds: change neither files nor result."""
    return robot_of(open_stage(path, session_layer))


def robot_of(stage: Usd.Stage, isaac_lab: bool = False) -> Robot:
    builder, timestep = newton_builder(stage, isaac_lab=isaac_lab)
    source = builder.finalize(device="cpu")
    solver = SolverMuJoCo(source, use_mujoco_cpu=True, disable_contacts=True)
    solver.mj_model.opt.timestep = timestep
    dofs = tuple(solver.mjc_dof_to_newton_dof.numpy()[0].tolist())
    owners = np.searchsorted(source.joint_qd_start.numpy(), dofs, side="right") - 1
    return Robot(
        model=solver.mj_model,
        joints=tuple(_coordinate_name(source, *pair) for pair in zip(owners, dofs, strict=True)),
        joint_paths=tuple(source.joint_label[joint] for joint in owners),
        newton_model=source,
        newton_dofs=dofs,
    )


def _drop_empty_meshes(stage: Usd.Stage) -> None:
    """Newton refuses a mesh without points, and the test assets have had theirs stripped."""
    while instances := [prim for prim in stage.Traverse() if prim.IsInstance()]:
        for prim in instances:
            prim.SetInstanceable(False)
    for mesh in [UsdGeom.Mesh(prim) for prim in stage.Traverse() if prim.IsA(UsdGeom.Mesh)]:
        if not mesh.GetPointsAttr().Get():
            mesh.GetPrim().SetActive(False)


def _coordinate_name(source: Any, joint: int, dof: int) -> str:
    name: str = source.joint_label[joint].rpartition("/")[2]
    linear, angular = source.joint_dof_dim.numpy()[joint]
    if linear + angular == 1:
        return name
    kind = "trans" if dof - source.joint_qd_start.numpy()[joint] < linear else "rot"
    return f"{name}:{kind}{'XYZ'[np.abs(source.joint_axis.numpy()[dof]).argmax()]}"
