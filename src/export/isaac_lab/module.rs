//! The text of the module.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use serde_json::json;

use super::actuators::{Class, Group, groups};
use crate::diagnostic::{Code, Diagnostic, name_list, rounded};
use crate::export::ledger::Exported;
use crate::export::names::{literal, prim_name};
use crate::model::{Articulation, Engine};

/// The stage that Isaac Lab is to load.
pub struct Spawn<'a> {
    pub path: &'a Path,
    pub variants: &'a BTreeMap<String, String>,
    pub geared_joints: Vec<&'a str>,
}

/// The RMSE of a run's holdout, with all of the tuned robot and with what Isaac Lab holds of it.
pub type Cost = [f64; 2];

/// JSON's strings are Python's too.
fn quoted(text: &str) -> String {
    json!(text).to_string()
}

fn number(value: f64) -> String {
    let digits = rounded(value, 6);
    let is_whole = !digits.contains(['.', 'e']);
    digits + if is_whole { ".0" } else { "" }
}

/// `held` and `lost` are from [`held_by_isaac_lab`](super::held_by_isaac_lab).
pub fn isaac_lab(
    held: &Articulation,
    lost: &BTreeMap<&str, Vec<String>>,
    cost: Option<Cost>,
    spawn: &Spawn,
) -> Exported {
    let mut findings = Vec::new();
    if !lost.is_empty() {
        let all: Vec<String> = lost
            .iter()
            .map(|(what, joints)| format!("{what} ({})", name_list(joints)))
            .collect();
        let price = match cost.map(|own| own.map(|rmse| rounded(rmse, 3))) {
            Some([tuned, held]) => {
                format!("Without that, the run's error is {held} in place of {tuned}")
            }
            None => "What that costs is not known, for lack of a run's recordings".to_owned(),
        };
        let message = format!(
            "Isaac Lab's actuator classes cannot hold {}. {price}",
            all.join("; ")
        );
        findings.push(
            Diagnostic::warning(Code::NotPortable, message)
                .remedy("fit without it, or write an actuator class of your own"),
        );
    }
    if held.stepping.engine == Engine::Mujoco {
        let message = "the values were fitted to MuJoCo's own reading of the asset, and Isaac Lab reads it through Newton";
        findings.push(
            Diagnostic::warning(Code::PoorTransfer, message)
                .remedy("fit with --engine newton --isaac-lab"),
        );
    }

    if !spawn.geared_joints.is_empty() {
        let message = format!(
            "Newton keeps a geared MjcActuator beside Isaac Lab's own actuator, and it then pulls towards zero on {}",
            name_list(&spawn.geared_joints)
        );
        findings.push(
            Diagnostic::warning(Code::NotPortable, message)
                .remedy("deactivate those prims in the asset"),
        );
    }

    let groups = groups(held);
    let classes: BTreeSet<&str> = groups.keys().map(|&class| name_of(class).0).collect();
    let is_physx = held.stepping.engine == Engine::Physx;
    let mut text = String::from(
        "\"\"\"A tuned robot for Isaac Lab, written by `usdtune export`.\n\nUse both ROBOT_CFG and SIM_CFG: the values hold at this step, with this solver.\n\"\"\"\n\n",
    );
    for finding in &findings {
        let _ = writeln!(
            text,
            "# Warning: {}.\n",
            finding.message.replace(['\n', '\r'], " ")
        );
    }
    text += "import isaaclab.sim as sim_utils\n";
    if !classes.is_empty() {
        let _ = writeln!(
            text,
            "from isaaclab.actuators import {}",
            Vec::from_iter(classes).join(", ")
        );
    }
    text += "from isaaclab.assets import ArticulationCfg\n";
    text += if is_physx {
        "from isaaclab_physx.physics import PhysxCfg\nfrom isaaclab_physx.sim.schemas import PhysxArticulationCfg, PhysxRigidBodyCfg\n"
    } else {
        "from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg\n"
    };
    let _ = write!(
        text,
        "\n{}\nROBOT_CFG = ArticulationCfg(\n{}{}    actuators={{\n",
        simulation(held),
        spawner(held, spawn),
        start(held)
    );
    // PhysX has no substeps of its own, so each is a step there.
    let steps_per_step = if is_physx { held.stepping.substeps } else { 1 };
    for (&class, group) in &groups {
        text += &actuator(class, group, steps_per_step);
    }
    text += "    },\n)\n";
    Exported { text, findings }
}

fn name_of(class: Class) -> (&'static str, String) {
    match class {
        Class::Implicit => ("ImplicitActuatorCfg", "implicit".to_owned()),
        Class::IdealPd => ("IdealPDActuatorCfg", "explicit".to_owned()),
        Class::Delayed(steps) => ("DelayedPDActuatorCfg", format!("delayed_{steps}")),
        Class::DcMotor => ("DCMotorCfg", "dc_motor".to_owned()),
    }
}

fn simulation(robot: &Articulation) -> String {
    let stepping = robot.stepping;
    let (timestep, physics) = match stepping.engine {
        Engine::Physx => (
            stepping.timestep / f64::from(stepping.substeps),
            format!(
                "PhysxCfg(solver_type={}, enable_external_forces_every_iteration={})",
                u8::from(stepping.physx.temporal),
                if stepping.physx.forces_every_iteration {
                    "True"
                } else {
                    "False"
                }
            ),
        ),
        Engine::Newton | Engine::Mujoco => (
            stepping.timestep,
            format!(
                "NewtonCfg(num_substeps={}, solver_cfg=MJWarpSolverCfg(integrator=\"implicitfast\"))",
                stepping.substeps
            ),
        ),
    };
    // Isaac Lab's world has z up, whatever the stage's has.
    let gravity = number(-robot.gravity.norm());
    format!(
        "SIM_CFG = sim_utils.SimulationCfg(\n    dt={timestep:?},\n    gravity=(0.0, 0.0, {gravity}),\n    physics={physics},\n)\n"
    )
}

fn spawner(robot: &Articulation, spawn: &Spawn) -> String {
    let mut fields = vec![format!(
        "usd_path={}",
        quoted(&spawn.path.to_string_lossy())
    )];
    if !spawn.variants.is_empty() {
        fields.push(format!("variants={}", json!(spawn.variants)));
    }
    if robot.stepping.engine == Engine::Physx {
        let solver = robot.stepping.physx;
        fields.push(
            "rigid_props=PhysxRigidBodyCfg(linear_damping=0.0, angular_damping=0.0)".to_owned(),
        );
        fields.push(format!(
            "articulation_props=PhysxArticulationCfg(solver_position_iteration_count={}, solver_velocity_iteration_count={})",
            solver.position_iterations, solver.velocity_iterations
        ));
    }
    format!(
        "    spawn=sim_utils.UsdFileCfg(\n        {},\n    ),\n",
        fields.join(",\n        ")
    )
}

/// Isaac Lab starts every joint at zero, and refuses that where it is outside the limits.
fn start(robot: &Articulation) -> String {
    let outside = robot
        .joints
        .iter()
        .filter(|own| own.resting_position() != 0.0);
    let middles = outside.map(|joint| {
        let middle =
            Some(f64::midpoint(joint.limits.low, joint.limits.high)).filter(|own| own.is_finite());
        (
            prim_name(&joint.path),
            middle.unwrap_or(joint.resting_position()),
        )
    });
    match middles.collect::<Vec<_>>() {
        none if none.is_empty() => String::new(),
        some => format!(
            "    init_state=ArticulationCfg.InitialStateCfg(\n        joint_pos={},\n    ),\n",
            by_joint(&some, 8)
        ),
    }
}

fn by_joint(values: &[(&str, f64)], indent: usize) -> String {
    let entry = |(joint, value): &(&str, f64)| {
        format!(
            "{:indent$}    {}: {},\n",
            "",
            quoted(&literal(joint)),
            number(*value)
        )
    };
    format!(
        "{{\n{}{:indent$}}}",
        values.iter().map(entry).collect::<String>(),
        ""
    )
}

fn actuator(class: Class, group: &Group, steps_per_step: u32) -> String {
    let names: Vec<String> = group[0]
        .1
        .iter()
        .map(|own| quoted(&literal(own.0)))
        .collect();
    let mut fields = vec![format!("joint_names_expr=[{}]", names.join(", "))];
    for (field, values) in group {
        let is_shared = values
            .iter()
            .all(|own| number(own.1) == number(values[0].1));
        fields.push(format!(
            "{field}={}",
            if is_shared {
                number(values[0].1)
            } else {
                by_joint(values, 12)
            }
        ));
    }
    if let Class::Delayed(steps) = class {
        fields.extend(
            ["min_delay", "max_delay"].map(|end| format!("{end}={}", steps * steps_per_step)),
        );
    }
    let (class, key) = name_of(class);
    format!(
        "        \"{key}\": {class}(\n            {},\n        ),\n",
        fields.join(",\n            ")
    )
}
