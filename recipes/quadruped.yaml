schema_version: 1
description: Legs swinging in the air. Their encoders are zeroed by hand, and so are often a little off.
select:
  - param_type: joint_friction
  - param_type: joint_viscous_friction
  - param_type: joint_armature
  - param_type: joint_stiffness
  - param_type: joint_damping
  - param_type: link_mass
  - param_type: encoder_offset
