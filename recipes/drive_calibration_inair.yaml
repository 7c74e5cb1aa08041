schema_version: 1
description: Joint friction, armature and drive gains of a robot that touches nothing.
select:
  - param_type: joint_friction
  - param_type: joint_viscous_friction
  - param_type: joint_armature
  - param_type: joint_stiffness
  - param_type: joint_damping
