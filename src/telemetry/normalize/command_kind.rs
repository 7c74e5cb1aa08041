//! Whether a joint's `command` is the position that it is taken for.
//!
//! A controller makes one signal equal its command, so commands are compared with the position, the
//! velocity and the effort as they are, with no scale fitted. Where a weak controller leaves none of
//! them close, the closed loop's equation still tells positions from the rest: in
//! `command = a·position + b·velocity + c·acceleration + friction`, a position controller has `a`
//! near 1 at any frequency. Gravity raises `a` for a soft one, so only a low `a` is proof.

use std::collections::HashSet;

use super::joints::NamedJoint;
use crate::diagnostic::{Code, Diagnostic, name_list};
use crate::model::{Channels, Recording};
use crate::signal::{Regression, deviation, low_pass, mean, median_step, rms, span};
use crate::telemetry::mapping::CommandKind;
use crate::telemetry::raw::ReadLog;

/// s over which samples are averaged, which hides an encoder's steps.
const BIN: f64 = 0.02;
/// More bins of one joint only cost time.
const MOST_BINS: usize = 6000;
/// The longest that a controller's delay and response together are taken to be, s.
const LONGEST_LAG: f64 = 0.25;
/// A signal follows a command if what separates them is at most this share of the command.
const FOLLOWS: f64 = 0.5;
/// An effort has no dynamics between it and its command, and so must be closer.
const EFFORT_FOLLOWS: f64 = 0.2;
/// The values of `a` that are usual for a position controller: 1, and gravity's stiffness over its own.
const POSITION_WEIGHTS: [f64; 2] = [0.3, 3.0];
/// Hz, for the equation. Commands above it are lost in the noise of the acceleration.
const CUTOFF: f64 = 5.0;

/// Means over bins of one stretch.
struct Binned {
    /// s.
    width: f64,
    command: Vec<f64>,
    position: Vec<f64>,
    velocity: Vec<f64>,
    effort: Option<Vec<f64>>,
}

impl Binned {
    fn new(time: &[f64], position: &[f64], command: &[f64], effort: Option<&[f64]>) -> Self {
        let step = median_step(time);
        let rows = (BIN / step).round().clamp(1.0, 1e6) as usize;
        // From the first change on: a log may wait long for its commands to begin.
        let first = command
            .iter()
            .position(|own| *own != command[0])
            .map_or(0, |row| row - 1);
        let starts = (first..time.len().saturating_sub(rows))
            .step_by(rows)
            .take(MOST_BINS);
        let means = |values: &[f64]| -> Vec<f64> {
            starts
                .clone()
                .map(|row| mean(values[row..row + rows].iter().copied()))
                .collect()
        };
        let rate =
            |row: usize| (position[row + rows] - position[row]) / (time[row + rows] - time[row]);
        Self {
            width: step * rows as f64,
            command: means(command),
            position: means(position),
            velocity: starts.clone().map(rate).collect(),
            effort: effort.map(means),
        }
    }
}

/// The commands, and at each lag what separates them from a signal.
fn errors<'a>(
    parts: &'a [Binned],
    signal: impl Fn(&Binned) -> Option<&Vec<f64>> + 'a,
) -> impl Iterator<Item = Vec<f64>> + 'a {
    let lags = parts
        .first()
        .map_or(0, |part| (LONGEST_LAG / part.width) as usize);
    (0..=lags.min(25)).filter_map(move |lag| {
        let pairs = parts
            .iter()
            .filter_map(|part| Some(part.command.iter().zip(signal(part)?.iter().skip(lag))));
        let errors: Vec<f64> = pairs
            .flatten()
            .map(|(command, own)| command - own)
            .collect();
        (errors.len() >= 10).then_some(errors)
    })
}

/// The signal that equals the commands, if one does.
fn followed(parts: &[Binned]) -> Option<CommandKind> {
    let commands: Vec<f64> = parts
        .iter()
        .flat_map(|part| part.command.iter().copied())
        .collect();
    let (size, swing) = (rms(commands.iter().copied()), deviation(&commands));
    // A joint that sags or has its zero elsewhere still follows the changes.
    let is_position =
        |errors: Vec<f64>| deviation(&errors) < FOLLOWS * swing || rms(errors) < FOLLOWS * size;
    if errors(parts, |part| Some(&part.position)).any(is_position) {
        Some(CommandKind::Position)
    } else if errors(parts, |part| part.effort.as_ref())
        .any(|errors| rms(errors) < EFFORT_FOLLOWS * size)
    {
        Some(CommandKind::Effort)
    } else {
        let mut errors = errors(parts, |part| Some(&part.velocity));
        errors
            .any(|errors| rms(errors) < FOLLOWS * size)
            .then_some(CommandKind::Velocity)
    }
}

pub fn follows_velocity(time: &[f64], position: &[f64], command: &[f64]) -> bool {
    followed(&[Binned::new(time, position, command, None)]) == Some(CommandKind::Velocity)
}

/// The equation's `a`, if the commands explain the motion and no usual `a` does nearly as well.
fn unusual_weight(parts: &[Binned]) -> Option<f64> {
    let mut series: [Vec<f64>; 5] = Default::default();
    for part in parts.iter().filter(|part| part.command.len() > 10) {
        let inner = 1..part.command.len() - 1;
        let changes = part
            .velocity
            .windows(3)
            .map(|v| (v[2] - v[0]) / (2.0 * part.width));
        let velocity = &part.velocity[inner.clone()];
        let own = [
            part.command[inner.clone()].to_vec(),
            part.position[inner].to_vec(),
            velocity.to_vec(),
            changes.collect(),
            velocity.iter().map(|v| (v / 0.01).tanh()).collect(),
        ];
        for (all, own) in series.iter_mut().zip(own) {
            all.extend(low_pass(&own, (CUTOFF * part.width).clamp(0.01, 0.4)));
        }
    }
    let [command, position, ..] = &series;
    let (whole, rest) = (Regression::on(&series[1..])?, Regression::on(&series[2..])?);
    let weights = whole.coefficients(command);
    // Positions in another unit or direction have their own findings.
    let is_scaled = (weights[0] < -POSITION_WEIGHTS[0] || weights[0] > 10.0)
        && (weights[1] / weights[0]).abs() < LONGEST_LAG;
    let nearest = weights[0].clamp(POSITION_WEIGHTS[0], POSITION_WEIGHTS[1]);
    let as_positions: Vec<f64> = command
        .iter()
        .zip(position)
        .map(|(c, q)| c - nearest * q)
        .collect();
    let (least, variance) = (whole.unexplained(command), deviation(command).powi(2));
    let is_needed = rest.unexplained(&as_positions) > 2.0 * least + 1e-3 * variance;
    (!is_scaled && least < 0.1 * variance && is_needed).then_some(weights[0])
}

/// What became of one joint's commands.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Follows(CommandKind),
    NoPositions,
    /// A soft position controller under load, or something else.
    Doubtful,
    Unknown,
}

fn judge(recordings: &[Recording], known: &NamedJoint) -> Option<Verdict> {
    let joint = known.joint?;
    let is_open = |own: &&Channels| {
        [&own.velocity_command, &own.effort_command, &own.kp]
            .iter()
            .all(|other| other.is_none())
    };
    let mut bins = 0;
    let parts = recordings.iter().filter_map(|recording| {
        let own = recording
            .joint(&known.name)
            .filter(is_open)
            .filter(|_| bins < MOST_BINS)?;
        let part = Binned::new(
            &recording.time,
            &own.position,
            own.command.as_ref()?,
            own.effort.as_deref(),
        );
        bins += part.command.len();
        Some(part)
    });
    let parts: Vec<Binned> = parts.collect();
    if parts.is_empty() || known.is_effort_driven() || known.settings.command_kind.is_some() {
        return None;
    }
    if parts
        .iter()
        .all(|part| span(&part.position) < joint.kind.pick(0.02, 0.002))
    {
        return Some(Verdict::Unknown);
    }
    let has_only_damping =
        (joint.actuator.as_ref()).is_some_and(|own| own.stiffness() == 0.0 && own.damping() > 0.0);
    Some(match followed(&parts) {
        Some(kind) => Verdict::Follows(kind),
        None => match unusual_weight(&parts) {
            None => Verdict::Unknown,
            Some(1.0..) => Verdict::Doubtful,
            Some(_) if has_only_damping => Verdict::Follows(CommandKind::Velocity),
            Some(_) => Verdict::NoPositions,
        },
    })
}

/// Whether the mapping converts that kind of command as it has converted positions.
fn converts_alike(known: &NamedJoint, kind: CommandKind) -> bool {
    let own = &known.settings;
    let has_no_zero = own.offset.unwrap_or(0.0) == 0.0 && own.range.is_none();
    has_no_zero
        && match kind {
            CommandKind::Effort => !known.has_unit && own.effort_scale.is_none(),
            _ => own.velocity_scale.is_none(),
        }
}

/// Makes velocity or effort commands of the commands that are such, and finds fault with those that
/// are no positions either. `joints` may list a joint several times.
pub fn settle(recordings: &mut [Recording], joints: &[NamedJoint], log: &mut ReadLog) {
    let mut seen = HashSet::new();
    let joints = joints.iter().filter(|known| seen.insert(&known.name));
    let verdicts: Vec<_> = joints
        .filter_map(|known| Some((known, judge(recordings, known)?)))
        .collect();
    let with = |verdict: Verdict| {
        verdicts
            .iter()
            .filter(move |(_, own)| *own == verdict)
            .map(|(known, _)| *known)
    };
    let mut unclear: Vec<&NamedJoint> = with(Verdict::NoPositions).collect();
    let mut is_any_other = false;
    for (kind, noun, key) in [
        (CommandKind::Velocity, "velocities", "velocity"),
        (CommandKind::Effort, "efforts", "effort"),
    ] {
        let (taken, left): (Vec<_>, Vec<_>) =
            with(Verdict::Follows(kind)).partition(|known| converts_alike(known, kind));
        is_any_other |= !taken.is_empty();
        unclear.extend(left);
        for own in recordings
            .iter_mut()
            .flat_map(|recording| &mut recording.joints)
        {
            if taken.iter().any(|known| known.name == own.name) && own.command.is_some() {
                match kind {
                    CommandKind::Velocity => own.velocity_command = own.command.take(),
                    _ => own.effort_command = own.command.take(),
                }
            }
        }
        if !taken.is_empty() {
            let message = format!(
                "the commands of {} go with their {noun} and not with their positions, so they are read as {key} commands",
                name_list(taken.iter().map(|known| &known.name))
            );
            let remedy = format!(
                "write `command_kind: {key}` in a mapping to say that this is right, or `command_kind: position`"
            );
            log.add(Diagnostic::warning(Code::CommandKind, message).remedy(remedy));
        }
    }
    // Where no joint is seen to take positions and some take something else, the rest need not either.
    let mut doubtful: Vec<&NamedJoint> = with(Verdict::Doubtful).collect();
    if (is_any_other || !unclear.is_empty())
        && with(Verdict::Follows(CommandKind::Position))
            .next()
            .is_none()
    {
        unclear.append(&mut doubtful);
        unclear.extend(with(Verdict::Unknown));
    }
    let remedy = "say what they are with `command_kind: velocity`, `effort` or `position` in a mapping, for all joints or under `joints` for each";
    if !doubtful.is_empty() {
        let message = format!(
            "the commands of {} are read as positions, though they go over three times as far as the joint: the gains are soft for its load, or they are velocities or efforts",
            name_list(doubtful.iter().map(|known| &known.name))
        );
        log.add(Diagnostic::warning(Code::CommandKind, message).remedy(remedy));
    }
    if !unclear.is_empty() {
        let message = format!(
            "the positions of {} do not follow their commands, which may be velocities or efforts",
            name_list(unclear.iter().map(|known| &known.name))
        );
        log.add(Diagnostic::error(Code::CommandKind, message).remedy(remedy));
    }
}
