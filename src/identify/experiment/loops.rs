//! What must be said of the closed loops that a recording moves.

use super::control::Purpose;
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::dynamics::{Firmware, Linkage, Schedule, moving_loops};
use crate::model::{Actuator, Articulation, Closure, Domain, Feedforward, Loop, Recording};

/// The share of its size by which a loop may stay open, as noise and elasticity leave it.
const OPEN: f64 = 0.02;
/// At most this many samples are checked for that.
const CHECKED: usize = 100;

fn refuse<T>(own: &Loop, message: String, remedy: &str) -> Result<T> {
    Diagnostic::error(Code::ClosedLoop, message)
        .prim(&own.path)
        .remedy(remedy)
        .fail()
}

/// Fails where a loop would make the results wrong.
pub fn loop_findings(
    robot: &Articulation,
    recording: &Recording,
    (domain, feedforward): (Domain, Feedforward),
    purpose: Purpose,
) -> Result<Vec<Diagnostic>> {
    let moving: Vec<&Loop> = moving_loops(robot, recording).collect();
    if let Some(own) = moving
        .iter()
        .find(|own| own.is_held() && feedforward != Feedforward::None)
    {
        let message = format!(
            "--feedforward is not simulated through the loop that {} closes",
            own.name
        );
        return refuse(
            own,
            message,
            "record the feedforward as `<joint>.effort_command`",
        );
    }
    if moving.is_empty() || purpose == Purpose::Simulate {
        return Ok(Vec::new());
    }
    if let Some(own) = moving.iter().find(|own| own.closure == Closure::Dropped) {
        let message = format!(
            "the recording moves the loop that {} closes, which {} leaves open, so no values could make the asset move like the robot",
            own.name, robot.stepping.engine
        );
        return refuse(
            own,
            message,
            "close it with a spherical joint, or with a revolute one for --engine newton",
        );
    }
    let mut findings = Vec::new();
    for schedule in Schedule::all(robot, recording, Firmware::plain(robot))? {
        let joints: Vec<usize> = schedule.mechanism.joints().collect();
        let Some(own) = moving
            .iter()
            .find(|own| own.joints().any(|on| joints.contains(&on)))
        else {
            continue;
        };
        if domain != Domain::Motion && !schedule.has_one_set_of_efforts(robot) {
            let message = format!(
                "the motion of the loop that {} closes does not decide its efforts, since several joints can work against each other",
                own.name
            );
            return refuse(
                own,
                message,
                "record the commands, or give the drives gains only where the robot has motors",
            );
        }
        findings.extend(
            geometry_findings(robot, &schedule, &joints).map(|own| own.file(&recording.source)),
        );
    }
    Ok(findings)
}

fn geometry_findings(
    robot: &Articulation,
    schedule: &Schedule,
    joints: &[usize],
) -> impl Iterator<Item = Diagnostic> + use<> {
    let passive: Vec<usize> = schedule.passive.iter().map(|&node| joints[node]).collect();
    let names = |joints: &[usize]| name_list(joints.iter().map(|&joint| &robot.joints[joint].name));
    let mut linkage = Linkage::new(robot, joints, passive.clone());
    let rows = schedule
        .position
        .chunks(joints.len())
        .step_by(schedule.samples().div_ceil(CHECKED));
    let gaps = rows.filter_map(|row| {
        linkage.move_to(joints.iter().copied().zip(row.iter().copied()));
        linkage
            .widest_gap()
            .filter(|(_, gap, size)| *gap > OPEN * size)
    });
    let open = gaps
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(own, gap, _)| {
            let message = format!(
                "at the recorded positions the loop that {} closes stays open by up to {} mm",
                own.name,
                rounded(1e3 * gap, 2)
            );
            Diagnostic::warning(Code::ClosedLoop, message)
                .prim(&own.path)
                .remedy("check the signs and zeros of its joints, and the lengths of its links")
        });
    let is_driven = |&joint: &usize| {
        robot.joints[joint]
            .actuator
            .as_ref()
            .is_some_and(Actuator::follows_position)
    };
    let driven: Vec<usize> = passive.iter().copied().filter(is_driven).collect();
    let uncommanded = (!driven.is_empty()).then(|| {
        let message = format!("a loop moves {}, which the recording lacks, so the drive pulls towards zero throughout", names(&driven));
        Diagnostic::warning(Code::ClosedLoop, message).remedy("if the robot has a motor there, record its position and its commands")
    });
    let inferred = (!passive.is_empty()).then(|| {
        let mut message = format!(
            "not in the recording, and so placed by closing their loops: {}",
            names(&passive)
        );
        if schedule.is_loose {
            message += &format!(
                ". That leaves {} free, so each replay runs uncut from the pose that the asset has",
                names(&linkage.loose_joints())
            );
        }
        Diagnostic::note(Code::Assumption, message)
    });
    [open, uncommanded, inferred].into_iter().flatten()
}
