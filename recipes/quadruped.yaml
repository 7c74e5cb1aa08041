schema_version: 1
description: Legs in the air, or on the ground with their forces. Encoders zeroed by hand are often a little off.
contact: where_recorded
select:
  - param_type: joint_friction
  - param_type: joint_viscous_friction
  - param_type: joint_armature
  - param_type: joint_stiffness
  - param_type: joint_damping
  - param_type: link_mass
  - param_type: encoder_offset
residuals:
  # Foot forces are estimated more often than measured.
  contact_force: 0.5
