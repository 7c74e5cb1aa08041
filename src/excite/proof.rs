//! The last word on a trajectory: its rows, exactly as they are handed out, against the limits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guard::{Guard, Peaks};
use super::limb::Limb;
use super::limits::{JointLimits, Role};
use super::rig::{Rig, Rows};
use super::search::AT_REST;
use crate::diagnostic::{Code, Diagnostic, Progress, Result, name_list};
use crate::model::{Articulation, Bounds, Channels, JointKind, Recording};
use crate::signal::extremes;

/// s between two looks at the obstacles: at 3 m/s a link moves a quarter of the clearance.
pub const GLANCE: f64 = 0.004;
/// An effort that is clamped to its limit must not pass for one within it.
const ALLOWED: f64 = 1.0 - 1e-6;

/// One joint's simulated extremes over all versions of the robot and all trajectories, beside the
/// limits that they were held to. In SI units; `null` stands for no limit.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JointRecord {
    pub name: String,
    pub kind: JointKind,
    /// Whether it is commanded away from the pose.
    pub moves: bool,
    pub pose: f64,
    /// Lowest and highest.
    pub position: [f64; 2],
    pub position_limits: [Option<f64>; 2],
    pub velocity: f64,
    pub velocity_limit: Option<f64>,
    pub acceleration: f64,
    pub acceleration_limit: Option<f64>,
    pub effort: f64,
    pub effort_limit: Option<f64>,
}

/// Whether the rows themselves keep the limits, and start and end at rest at the pose.
fn commands_hold(rows: &[f64], limits: &JointLimits, rate: f64) -> bool {
    let (reach, slack) = (limits.commands, 1.0 + 1e-6);
    let keeps = |near: &[f64]| {
        (reach.low - 1e-9..=reach.high + 1e-9).contains(&(near[1] - limits.pose))
            && (near[1] - near[0]).abs() * rate <= reach.speed * slack
            && (near[2] - 2.0 * near[1] + near[0]).abs() * rate * rate <= reach.acceleration * slack
    };
    let held = [&[limits.pose][..], rows, &[limits.pose]].concat();
    rows[0] == limits.pose && rows[rows.len() - 1] == limits.pose && held.windows(3).all(keeps)
}

fn simulate(limb: &Limb, versions: &[Articulation], rows: &Rows, when: &str) -> Result<Peaks> {
    for (&joint, limits) in limb.joints.iter().zip(&limb.limits) {
        if !commands_hold(&rows[joint], limits, limb.rate) {
            let joint = &limb.robot.joints[joint];
            let message = format!("the commands for {} break its limits", joint.name);
            return Diagnostic::error(Code::UnsafeTrajectory, message)
                .prim(&joint.path)
                .remedy("try another --seed")
                .fail();
        }
    }
    let last = rows[0].len() - 1;
    let commands = |node: usize, row: usize| rows[limb.joints[node]][row.min(last)];
    let guard = Guard::new(limb, limb.candidates(versions), GLANCE);
    let peaks = guard.whole(&commands, limb.steps(last as f64 / limb.rate))?;
    peaks.demand(limb, ALLOWED, when)?;
    Ok(peaks)
}

/// Fails unless every version keeps the limits of `rig`, whose pose is the start, there and back.
pub fn prove_lead_in(rig: &Rig, versions: &[Articulation], rows: &Rows) -> Result<()> {
    rig.plan(|_, limb| {
        simulate(
            limb,
            versions,
            rows,
            "on the way from the start to the pose",
        )
    })?;
    Ok(())
}

/// Fails unless every version keeps every limit in all the `trajectories`.
pub fn prove(
    rig: &Rig,
    versions: &[Articulation],
    trajectories: [&Rows; 3],
    progress: &Progress,
) -> Result<Vec<JointRecord>> {
    let all = rig.plan(|_, limb| {
        let when = "in the finished trajectory";
        let mut peaks = simulate(limb, versions, trajectories[0], when)?;
        for rows in &trajectories[1..] {
            progress.checkpoint()?;
            peaks = peaks.merged(simulate(limb, versions, rows, when)?);
        }
        Ok(peaks)
    })?;
    let mut peaks: Vec<_> = (rig.limbs.iter().zip(all))
        .flat_map(|(limb, peaks)| limb.joints.iter().zip(peaks.joints))
        .collect();
    peaks.sort_by_key(|(joint, _)| **joint);
    let finite = |limit: f64| limit.is_finite().then_some(limit);
    let ends = |bounds: Bounds| [bounds.low, bounds.high];
    let records = peaks.into_iter().map(|(&joint, peak)| {
        let (limits, joint) = (&rig.limits[joint], &rig.asset.joints[joint]);
        JointRecord {
            name: joint.name.clone(),
            kind: joint.kind,
            moves: limits.role == Role::Moves,
            pose: limits.pose,
            position: ends(peak.position),
            position_limits: ends(limits.position).map(finite),
            velocity: peak.velocity,
            velocity_limit: finite(limits.velocity),
            acceleration: peak.acceleration,
            acceleration_limit: finite(limits.acceleration),
            effort: peak.effort,
            effort_limit: finite(limits.effort.high.max(-limits.effort.low)),
        }
    });
    Ok(records.collect())
}

/// What a user should know of a trajectory that keeps the limits. `expected` is its motion.
pub fn doubts(rig: &Rig, expected: &Recording) -> Vec<Diagnostic> {
    let named = |is_meant: &dyn Fn(&JointLimits, JointKind, &Channels) -> bool| {
        let joints = rig.asset.joints.iter().zip(rig.limits);
        let meant = joints.filter(|(joint, limits)| {
            (expected.joint(&joint.name)).is_some_and(|own| is_meant(limits, joint.kind, own))
        });
        name_list(meant.map(|(joint, _)| &joint.name))
    };
    let hardly_move = named(&|limits, kind, own| {
        let [low, high] = extremes(own.position.iter().copied());
        limits.role == Role::Moves && high - low < kind.pick(0.02, 0.002)
    });
    let still_move = named(&|limits, _, own| {
        let last = own.velocity.iter().flatten().last();
        last.is_some_and(|speed| speed.abs() > 2.5 * AT_REST * limits.velocity)
    });
    let unlimited = named(&|limits, _, _| limits.is_commanded() && !limits.effort.is_limited());
    let doubts = [
        (
            Code::SwingsFreely,
            "nothing drives these joints, so they swing freely",
            named(&|limits, _, _| limits.role == Role::Swings),
            "if the robot drives them, declare their --gains",
        ),
        (
            Code::NoEffortLimit,
            "nothing limits the effort of these joints",
            unlimited,
            "give what the hardware may do: --max-effort [GLOB=]NUMBER",
        ),
        (
            Code::LittleMotion,
            "the limits leave these joints hardly any motion",
            hardly_move,
            "try a higher --rate, another --pose, or wider limits",
        ),
        (
            Code::NotAtRest,
            "the commands end at rest, but these joints are expected to swing on",
            still_move,
            "keep holding the pose afterwards, and check their damping",
        ),
    ];
    let real = doubts
        .into_iter()
        .filter(|(_, _, names, _)| !names.is_empty());
    real.map(|(code, what, names, remedy)| {
        Diagnostic::warning(code, format!("{what}: {names}")).remedy(remedy)
    })
    .collect()
}
