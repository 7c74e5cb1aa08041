schema_version: 1
description: Geared position servos that saturate often and report coarse positions.
select:
  - param_type: joint_friction
  - param_type: joint_viscous_friction
  - param_type: joint_armature
  - param_type: joint_stiffness
  - param_type: joint_damping
  - param_type: actuator_max_effort
  # Fitted where the joint has a NewtonActuator, or with --promote.
  - param_type: actuator_command_delay_seconds
residuals:
  # A servo's reported speed is filtered and late.
  velocity: 0
