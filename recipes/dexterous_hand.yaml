schema_version: 1
description: Light fingers, ruled by friction, that often run into their limits.
contact: where_recorded
select:
  - param_type: joint_friction
  - param_type: joint_viscous_friction
  - param_type: joint_armature
  - param_type: joint_stiffness
  - param_type: joint_damping
  - param_type: joint_limits
residuals:
  # Finger speeds are differenced from coarse encoders.
  velocity: 0.1
  contact_force: 1
