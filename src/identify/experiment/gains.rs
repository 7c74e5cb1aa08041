//! Gains that were declared or recorded, against those of the asset.

use std::collections::BTreeMap;

use super::control::{actuator_of, is_moved_by_another, joint_index};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::model::{
    Actuator, Articulation, Bounds, Channels, DeclaredGains, Joint, Owner, Recording,
};

/// Gains that differ by less than this share are the same, but for being stored in 32 bits.
const SAME: f64 = 1e-5;

/// Whether the joint takes gains, and none in duties.
fn lacks_motor(robot: &Articulation, joint: &Joint) -> bool {
    let follows = |index| is_moved_by_another(robot, index) || robot.follows_loop(index);
    joint
        .actuator
        .as_ref()
        .is_none_or(|own| own.motor.is_none())
        && !joint_index(robot, &joint.name).is_some_and(follows)
}

fn check_declared(robot: &Articulation, declared: &[DeclaredGains]) -> Result<()> {
    for gains in declared {
        let problem = match gains.validate() {
            Err(problem) => problem,
            Ok(())
                if gains.duty
                    && robot
                        .joints
                        .iter()
                        .any(|joint| gains.matches(joint) && lacks_motor(robot, joint)) =>
            {
                format!(
                    "the gains for `{}` are duties, and not every joint that they match has a duty motor",
                    gains.joints
                )
            }
            Ok(()) if robot.joints.iter().any(|joint| gains.matches(joint)) => continue,
            Ok(()) => format!("the gains for `{}` match no joint", gains.joints),
        };
        let names = name_list(robot.joints.iter().map(|joint| &joint.name));
        return Diagnostic::error(Code::Gains, problem)
            .remedy(format!(
                "give [GLOB=]KP,KD in SI units; the joints are {names}"
            ))
            .fail();
    }
    Ok(())
}

fn check_recorded(joint: &Joint, channels: &Channels, time: &[f64]) -> Result<()> {
    let refuse = |message: String, remedy: &str| {
        Diagnostic::error(Code::Gains, message)
            .remedy(remedy)
            .fail()
    };
    for (name, series) in [("kp", &channels.kp), ("kd", &channels.kd)] {
        if let Some(row) = series.iter().flatten().position(|&gain| gain < 0.0) {
            let message = format!("`{}.{name}` is negative at {} s", joint.name, time[row]);
            return refuse(message, "record gains of zero or more, in SI units");
        }
    }
    let is_per_inertia = joint.actuator.as_ref().is_some_and(|own| own.per_inertia);
    if is_per_inertia && channels.kp.is_some() != channels.kd.is_some() {
        let message = format!(
            "only one gain of {} is recorded, and its drive has the other per unit of inertia",
            joint.name
        );
        return refuse(message, "record both `kp` and `kd`");
    }
    Ok(())
}

/// The recorded gains that were in force for most rows, torque off aside. `other` stands in for
/// one that was not recorded. `None` if the recorded ones are always zero.
fn usual_gains(channels: &Channels, other: (f64, f64)) -> Option<(f64, f64)> {
    let at = |series: &Option<Vec<f64>>, row: usize| series.as_ref().map(|own| own[row]);
    let mut rows: Vec<(f64, f64)> = (0..channels.position.len())
        .map(|row| [at(&channels.kp, row), at(&channels.kd, row)])
        .filter(|gains| gains.iter().flatten().any(|&gain| gain > 0.0))
        .map(|[kp, kd]| (kp.unwrap_or(other.0), kd.unwrap_or(other.1)))
        .collect();
    // A damping mode at the start or the end says nothing of how the joint is held.
    if rows.iter().any(|gains| gains.0 > 0.0) {
        rows.retain(|gains| gains.0 > 0.0);
    }
    rows.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    // Gains that never repeat have no most frequent value, and get their median.
    let median = *rows.get(rows.len() / 2)?;
    let longest = rows.chunk_by(|a, b| a == b).max_by_key(|run| run.len())?;
    Some(if 4 * longest.len() >= rows.len() {
        longest[0]
    } else {
        median
    })
}

/// Gives a joint without gains these, in its own drive or in one that replaces its motor.
pub fn give_gains(joint: &mut Joint, gains: (f64, f64)) {
    let mut actuator = match joint.actuator.take() {
        Some(own) if own.owner != Owner::MjcMotor => own,
        motor => Actuator {
            effort_range: motor.map_or(Bounds::NONE, |motor| motor.effort_reach()),
            ..Actuator::new(Owner::Drive, &joint.path)
        },
    };
    actuator.set_gains(gains);
    actuator.per_inertia = false;
    joint.actuator = Some(actuator);
}

/// The joints of which something must be said, by name.
#[derive(Default)]
struct Remarks {
    uncapped: Vec<String>,
    written: Vec<String>,
    overruled: Vec<String>,
    without_target: Vec<String>,
}

impl Remarks {
    fn findings(self) -> impl Iterator<Item = Diagnostic> {
        let about = |names: Vec<String>, finding: fn(String) -> Diagnostic| {
            (!names.is_empty()).then(|| finding(name_list(names)))
        };
        let all = [
            about(self.uncapped, |names| {
                let message = format!(
                    "the effort limit of {names} is zero, which would undo the gains in force, so it is taken as no limit, in a layer too"
                );
                Diagnostic::warning(Code::ZeroEffortLimit, message)
                    .remedy("author the motors' limits as `maxForce`")
            }),
            about(self.written, |names| {
                let message = format!(
                    "the asset has no gains for {names}, so it gets a drive with the recorded gains that were in force longest"
                );
                Diagnostic::note(Code::RecordedGains, message).remedy(
                    "if your simulation computes these efforts itself, once a step, pass --actuator-runtime newton_explicit",
                )
            }),
            about(self.overruled, |names| {
                let message = format!(
                    "the recording has the gains of {names}, so replays use those and not the declared ones"
                );
                Diagnostic::warning(Code::RecordedGains, message)
            }),
            about(self.without_target, |names| {
                let message = format!(
                    "the declared gains do not act on {names}, which got efforts and no position to hold"
                );
                Diagnostic::warning(Code::Gains, message).remedy(
                    "if the controller added damping, declare that alone: --gains GLOB=0,KD",
                )
            }),
        ];
        all.into_iter().flatten()
    }
}

/// Returns the declared gains that differ from the robot's, after giving it the declared or
/// recorded ones that it lacks.
pub fn adopt_gains(
    robot: &mut Articulation,
    recording: &mut Recording,
    declared: &[DeclaredGains],
    findings: &mut Vec<Diagnostic>,
) -> Result<BTreeMap<usize, (f64, f64)>> {
    check_declared(robot, declared)?;
    let (mut differing, mut remarks) = (BTreeMap::new(), Remarks::default());
    let has_commands = recording.joints.iter().any(Channels::has_command);
    for channels in &mut recording.joints {
        let Some(index) = joint_index(robot, &channels.name) else {
            continue;
        };
        let last_match = declared
            .iter()
            .rfind(|own| own.matches(&robot.joints[index]));
        // Gains for all joints are not meant for the bare pivots of a linkage.
        let is_pivot = robot.is_in_loop(index)
            && !channels.has_command()
            && last_match.is_none_or(|own| own.joints == "*")
            && (has_commands || robot.follows_loop(index));
        let is_moved = is_pivot || is_moved_by_another(robot, index);
        let joint = &mut robot.joints[index];
        check_recorded(joint, channels, &recording.time)
            .map_err(|e| e.in_file(&recording.source))?;
        let name = || channels.name.clone();
        let mut declared = last_match.map(|own| own.for_law_of(joint));
        if channels.is_effort_controlled() && !channels.has_gains() {
            if declared.take_if(|gains| gains.0 > 0.0).is_some() {
                remarks.without_target.push(name());
            } else if declared.take_if(|gains| gains.1 == 0.0).is_none() && declared.is_some() {
                channels.velocity_command = Some(vec![0.0; recording.time.len()]);
            }
        }

        let own = joint.actuator.as_ref();
        let (authored, unit) = own.map_or(((0.0, 0.0), 1.0), |own| {
            (own.gains(), own.effort_per_output())
        });
        let (stiffness, damping) = declared.unwrap_or(authored);
        let recorded = usual_gains(channels, (stiffness * unit, damping * unit))
            .map(|own| (own.0 / unit, own.1 / unit));
        let Some(mut gains) = declared.or(recorded) else {
            continue;
        };
        let is_like = |gains: (f64, f64), other: (f64, f64)| {
            (gains.0 - other.0).abs() <= SAME * gains.0
                && (gains.1 - other.1).abs() <= SAME * gains.1
        };
        if declared.is_some() && recorded.is_some_and(|recorded| !is_like(recorded, gains)) {
            remarks.overruled.push(name());
        }
        let is_damper = channels.is_velocity_controlled() && channels.kp.is_none();
        if is_damper {
            gains.0 = authored.0;
        }
        let has_gains = |own: &&Actuator| {
            let needs_no_stiffness = is_damper || (declared.is_none() && gains.0 == 0.0);
            own.follows_position() || (needs_no_stiffness && own.follows_velocity())
        };
        match own.filter(has_gains) {
            Some(own) if declared.is_some() => {
                if authored != gains || own.per_inertia {
                    differing.insert(index, gains);
                }
            }
            Some(_) => {}
            None if is_moved => continue,
            None => {
                give_gains(joint, gains);
                remarks.written.extend(declared.is_none().then(name));
            }
        }
        if let Some(own) = joint
            .actuator
            .as_mut()
            .filter(|a| a.effort_range.is_empty())
        {
            own.effort_range = Bounds::NONE;
            remarks.uncapped.push(name());
        }
    }
    findings.extend(remarks.findings().map(|own| own.file(&recording.source)));
    Ok(differing)
}

/// Names the joints that ran at other gains than the `asset` has for them.
pub fn unlike_recorded_gains(asset: &Articulation, recording: &Recording) -> Option<Diagnostic> {
    let differs = |series: &Option<Vec<f64>>, own: f64| {
        let mut gains = series.iter().flatten();
        gains.any(|&gain| gain > 0.0 && (gain - own).abs() > SAME * gain)
    };
    let unlike = recording.joints.iter().filter(|channels| {
        let actuator = actuator_of(asset, &channels.name).filter(|own| own.follows_position());
        actuator.is_some_and(|own| {
            differs(&channels.kp, own.stiffness())
                || differs(&channels.kd, own.gains().1 * own.effort_per_output())
        })
    });
    let names: Vec<&String> = unlike.map(|own| &own.name).collect();
    (!names.is_empty()).then(|| {
        let message = format!(
            "the recorded gains of {} are not the asset's: replays use the recorded ones, and the asset keeps its own",
            name_list(names)
        );
        Diagnostic::note(Code::RecordedGains, message).file(&recording.source)
    })
}
