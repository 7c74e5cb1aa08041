schema_version: 1
unit: deg
joints:
  J1: {name: pivot, sign: -1, offset: 0.25, effort_scale: 2}
