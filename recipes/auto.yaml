schema_version: 1
description: Joint friction, armature and gains, and every other term that predicts the data better.
chooses_terms: true
select:
  - param_type: joint_friction
  - param_type: joint_viscous_friction
  - param_type: joint_armature
  - param_type: joint_stiffness
  - param_type: joint_damping
