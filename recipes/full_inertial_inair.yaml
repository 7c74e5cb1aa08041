schema_version: 1
description: Joint and drive values, and every link's mass properties. Best with measured efforts.
select:
  - param_type: joint_friction
  - param_type: joint_viscous_friction
  - param_type: joint_armature
  - param_type: joint_stiffness
  - param_type: joint_damping
  - param_type: link_mass
  - param_type: link_com
  - param_type: link_inertia
