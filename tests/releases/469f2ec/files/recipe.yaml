schema_version: 1
description: Friction and damping.
select:
  - param_type: joint_friction
  - param_type: joint_damping
