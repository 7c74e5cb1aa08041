schema_version: 1
description: An arm, whose joints carry mostly gravity, with cables and tools that CAD left out.
select:
  - param_type: joint_friction
  - param_type: joint_viscous_friction
  - param_type: joint_armature
  - param_type: joint_stiffness
  - param_type: joint_damping
  - param_type: link_mass
  - param_type: link_com
