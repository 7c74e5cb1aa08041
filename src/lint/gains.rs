//! The rules that weigh a controller's gains against the inertia that it moves.

use std::f64::consts::TAU;

use nalgebra::DMatrix;

use super::config::GainScale;
use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::dynamics::mass_matrix;
use crate::dynamics::stability::is_actuator_unstable;
use crate::model::{Actuator, Articulation, Joint, JointKind, Owner};
use crate::usd::{Asset, stiffness_attribute};

/// N·m per degree. Exporters use gains from here up to mean "as stiff as can be".
const RIGID: f64 = 1e5;

pub fn check(asset: &Asset, plausible: &GainScale) -> Vec<Diagnostic> {
    let robot = &asset.robot;
    let pose: Vec<f64> = robot.joints.iter().map(Joint::resting_position).collect();
    let masses = mass_matrix(robot, &pose);
    let mut findings = Vec::new();
    for (index, joint) in robot.joints.iter().enumerate() {
        let Some(actuator) = &joint.actuator else {
            continue;
        };
        // A linkage's inertia is not that of one of its joints.
        let scale = (joint.kind == JointKind::Revolute
            && !robot.is_in_mimic(index)
            && !robot.is_in_loop(index))
        .then(|| gain_scale(actuator, masses[(index, index)], plausible));
        let found = scale
            .flatten()
            .into_iter()
            .chain(instability(robot, &masses, index, actuator));
        for mut finding in found {
            let name = stiffness_attribute(joint, actuator.owner);
            finding.message = format!("`{name}` gives {}", finding.message);
            let prim = asset.stage.prim(&actuator.path);
            findings.extend(prim.map(|prim| asset.stage.placed(finding, prim)));
        }
    }
    findings
}

/// Whether a number looks typed: three significant digits say all of it.
fn is_round(value: f64) -> bool {
    rounded(value, 3)
        .parse()
        .is_ok_and(|short: f64| (short - value).abs() <= 1e-5 * value)
}

/// The message completes "the attribute gives …", as does that of [`instability`].
fn gain_scale(actuator: &Actuator, inertia: f64, plausible: &GainScale) -> Option<Diagnostic> {
    let stiffness = actuator.stiffness();
    if actuator.per_inertia || stiffness == 0.0 || inertia <= 0.0 {
        return None;
    }
    let frequency = (stiffness / inertia).sqrt() / TAU;
    let (per_degree, per_radian) = (stiffness.to_radians(), stiffness.to_degrees());
    // A drive that is round per radian was converted on purpose.
    let (verdict, meant, remedy) = if frequency > plausible.max_frequency
        && actuator.owner == Owner::Drive
        && is_round(per_degree)
        && !is_round(stiffness)
        && per_degree < RIGID
    {
        (
            "stiff",
            per_degree,
            "drive gains are per degree: multiply both by π/180",
        )
    } else if frequency < plausible.min_frequency && !is_round(stiffness) {
        (
            "soft",
            per_radian,
            "only drives are per degree; convert once, or not at all",
        )
    } else {
        return None;
    };
    let message = format!(
        "a stiffness of {} N·m/rad on {} kg·m², which rings at {} Hz and looks 57.3× too {verdict} \
         for an intended {} N·m/rad",
        rounded(stiffness, 5),
        rounded(inertia, 3),
        rounded(frequency, 3),
        rounded(meant, 4),
    );
    Some(Diagnostic::warning(Code::GainScale, message).remedy(remedy))
}

fn instability(
    robot: &Articulation,
    masses: &DMatrix<f64>,
    index: usize,
    actuator: &Actuator,
) -> Option<Diagnostic> {
    let step = robot.stepping.timestep;
    if !is_actuator_unstable(robot, masses, index, step) {
        return None;
    }
    let mut halvings = (1..40).map(|times| step / 2f64.powi(times));
    let stable = halvings.find(|&shorter| !is_actuator_unstable(robot, masses, index, shorter))?;
    let message = format!(
        "a stiffness of {} that, with a damping of {}, is unstable in {} at a step of {} s",
        rounded(actuator.stiffness(), 5),
        rounded(actuator.damping(), 5),
        robot.stepping.engine,
        rounded(step, 3),
    );
    let remedy = format!(
        "lower the gains, add armature, or step at {} s; drives are per degree",
        rounded(stable, 3)
    );
    Some(Diagnostic::error(Code::UnstableDrive, message).remedy(remedy))
}
