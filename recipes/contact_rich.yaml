schema_version: 1
description: A prop that slides, or a robot that presses on a surface, with its poses or contact forces.
contact: always
select:
  - param_type: material_friction
  - param_type: joint_friction
  - param_type: joint_viscous_friction
  - param_type: joint_armature
  - param_type: joint_stiffness
  - param_type: joint_damping
residuals:
  contact_force: 1
