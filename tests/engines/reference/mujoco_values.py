"""Prints each joint's values as MuJoCo's own USD loader reads a stage.

Usage: tests/engines/python --mujoco-usd -m reference.mujoco_values STAGE
"""

import json
import sys

import mujoco

model = mujoco.MjSpec.from_file(sys.argv[1]).compile()
joints = {}
for index in range(model.njnt):
    dof = model.jnt_dofadr[index]
    joints[model.joint(index).name] = {
        "joint_friction": model.dof_frictionloss[dof],
        "joint_viscous_friction": model.dof_damping[dof],
        "joint_armature": model.dof_armature[dof],
    }
for index in range(model.nu):
    gains = -model.actuator_biasprm[index] * model.actuator_gear[index, 0] ** 2
    joint = joints[model.joint(model.actuator_trnid[index, 0]).name]
    joint["joint_stiffness"], joint["joint_damping"] = gains[1], gains[2]
    joint["command_gain"] = model.actuator_gainprm[index, 0] * model.actuator_gear[index, 0] ** 2
print(json.dumps(joints))
