//! Likely mistakes of unit, sign and offset.

use std::f64::consts::{PI, TAU};

use super::track::{Track, typical_speed};
use crate::diagnostic::{Code, Diagnostic, Severity, rounded};
use crate::signal::{median_step, slope, span};

fn advice(track: &Track, setting: &str) -> String {
    format!(
        "if so, give `{}` {setting} under `joints` in a mapping",
        track.joint.name
    )
}

/// `has_unit`: the user has stated the unit, and is believed.
pub fn against_limits(track: &Track, has_unit: bool) -> Option<Diagnostic> {
    let (joint, (low, high)) = (track.joint, track.range_without_spikes());
    let (limits, unit) = (joint.limits, joint.kind.pick("rad", "m"));
    let travel = limits.high - limits.low;
    let slack = joint.kind.pick(0.05, 0.002_f64).max(0.02 * travel.min(TAU));
    let fits = |low: f64, high: f64| low >= limits.low - slack && high <= limits.high + slack;
    let (small, size) = joint.kind.pick(("deg", PI / 180.0), ("mm", 1e-3));
    let runs = format!(
        "`{}` runs from {} to {} {unit}",
        joint.name,
        rounded(low, 3),
        rounded(high, 3)
    );
    if fits(low, high) {
        let speeds = track
            .parts
            .iter()
            .map(|(recording, channels)| typical_speed(recording, channels));
        let speed = speeds.fold(0.0, f64::max);
        return (!has_unit && speed > joint.kind.pick(40.0, 10.0)).then(|| {
            Diagnostic::warning(
                Code::LikelyUnit,
                format!(
                    "{runs} at a typical {} {unit}/s, as if it were in {small}",
                    rounded(speed, 2)
                ),
            )
            .remedy(advice(track, &format!("`unit: {small}`")))
        });
    }
    let outside = format!(
        "{runs}, outside the asset's limits of {} to {}",
        rounded(limits.low, 3),
        rounded(limits.high, 3)
    );
    let excess = (limits.low - low).max(high - limits.high);
    // Limits of a whole turn are often put on a joint that really has none.
    let far_angle = if travel > TAU - 0.01 {
        4.0 * TAU
    } else {
        travel.max(PI)
    };
    let is_far = excess > joint.kind.pick(far_angle, 3.0 * travel);
    Some(if is_far && !has_unit {
        let guess = if fits(low * size, high * size) {
            format!("it fits as {small}")
        } else {
            "it looks like another unit".to_owned()
        };
        Diagnostic::error(Code::LikelyUnit, format!("{outside}; {guess}"))
            .remedy(format!("give it `unit: {small}` or a `scale` under `joints` in a mapping, or `unit: {unit}` if the limits are what is wrong"))
    } else if fits(-high, -low) {
        Diagnostic::warning(
            Code::LikelySign,
            format!("{outside}; it fits with the opposite sign"),
        )
        .remedy(advice(track, "`sign: -1`"))
    } else if high - low <= travel && excess > 0.25 * (high - low) {
        let between = format!(
            "an `offset` between {} and {}",
            rounded(limits.low - low, 3),
            rounded(limits.high - high, 3)
        );
        Diagnostic::warning(
            Code::LikelyOffset,
            format!("{outside}; it fits if its zero is elsewhere"),
        )
        .remedy(advice(track, &between))
    } else {
        Diagnostic::warning(Code::BeyondLimits, outside).remedy("a replay stops at the limits: correct them in the asset, or the recording's unit in a mapping")
    })
}

/// The recorded velocity against the change of position.
pub fn velocity(track: &Track) -> Option<Diagnostic> {
    let stretches = track.parts.iter().filter_map(|(recording, channels)| {
        Some((
            &recording.time,
            &channels.position,
            channels.velocity.as_ref()?,
        ))
    });
    let pairs = stretches.flat_map(|(time, position, velocity)| {
        // Long enough to hide an encoder's steps.
        let rows = (0.02 / median_step(time)).clamp(1.0, 1e6) as usize;
        (rows..time.len()).step_by(rows).map(move |end| {
            let integral = (end - rows..end)
                .map(|row| 0.5 * (velocity[row] + velocity[row + 1]) * (time[row + 1] - time[row]));
            (position[end] - position[end - rows], integral.sum())
        })
    });
    let (ratio, _) = slope(pairs)
        .filter(|(ratio, explained)| *explained > 0.8 && !(0.75..1.33).contains(ratio))?;
    let severity = if (0.2..5.0).contains(&ratio) {
        Severity::Warning
    } else {
        Severity::Error
    };
    let message = format!(
        "the velocity of `{}` is {} times what its positions and times give",
        track.joint.name,
        rounded(ratio, 3)
    );
    let remedy = format!(
        "correct `time_unit`, `rate_hz` or `unit` in a mapping; or if the velocity is what is wrong, set the joint's `velocity_scale`, which is off by {}",
        rounded(1.0 / ratio, 3)
    );
    Some(
        Diagnostic::new(
            severity,
            if ratio < 0.0 {
                Code::LikelySign
            } else {
                Code::LikelyUnit
            },
            message,
        )
        .remedy(remedy),
    )
}

/// Commands against positions, on means over half a second, where any position controller tracks.
pub fn command(track: &Track) -> Option<Diagnostic> {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let means = track.commanded().flat_map(|(time, position, command)| {
        let rows = (0.5 / median_step(time)).clamp(1.0, 1e6) as usize;
        position
            .chunks_exact(rows)
            .map(mean)
            .zip(command.chunks_exact(rows).map(mean))
    });
    let (positions, commands): (Vec<f64>, Vec<f64>) = means.unzip();
    let (name, centre) = (&track.joint.name, (mean(&positions), mean(&commands)));
    let centred = positions
        .iter()
        .zip(&commands)
        .map(|(position, command)| (position - centre.0, command - centre.1));
    let moves = span(&positions) > track.joint.kind.pick(0.1, 0.005);
    let remedy =
        "commands must be position targets with the positions' unit, sign, zero and joint order";
    let message = match slope(centred).filter(|(_, explained)| moves && *explained > 0.8) {
        Some((..0.0, _)) => (
            Code::LikelySign,
            format!("`{name}` moves against its commands"),
        ),
        Some((ratio, _)) if !(0.1..10.0).contains(&ratio) => (
            Code::LikelyUnit,
            format!(
                "the commands of `{name}` move {} times as far as it does",
                rounded(ratio, 3)
            ),
        ),
        _ if (centre.0 - centre.1).abs() > track.joint.kind.pick(0.5, 0.1) => (
            Code::LikelyOffset,
            format!(
                "`{name}` is on average {} away from its commands",
                rounded((centre.0 - centre.1).abs(), 3)
            ),
        ),
        _ => return None,
    };
    Some(Diagnostic::warning(message.0, message.1).remedy(remedy))
}

/// Velocity commands against the change of position, on means over a fifth of a second.
pub fn velocity_command(track: &Track) -> Option<Diagnostic> {
    let stretches = track.parts.iter().filter_map(|(recording, channels)| {
        Some((
            &recording.time,
            *channels,
            channels.velocity_command.as_ref()?,
        ))
    });
    let pairs = stretches.flat_map(|(time, channels, command)| {
        let rows = (0.2 / median_step(time)).clamp(1.0, 1e6) as usize;
        let acts = |row: usize| channels.kd.as_ref().is_none_or(|kd| kd[row] > 0.0);
        let ends = (rows..time.len())
            .step_by(rows)
            .filter(move |end| (end - rows..*end).all(acts));
        ends.map(move |end| {
            let asked = (end - rows..end).map(|row| command[row] * (time[row + 1] - time[row]));
            (
                channels.position[end] - channels.position[end - rows],
                asked.sum(),
            )
        })
    });
    let (name, (low, high)) = (&track.joint.name, track.range());
    let moves = high - low > track.joint.kind.pick(0.1, 0.005);
    let (code, message) = match slope(pairs)
        .filter(|(_, explained)| moves && *explained > 0.8)?
        .0
    {
        ..0.0 => (
            Code::LikelySign,
            format!("`{name}` moves against its velocity commands"),
        ),
        // Revolutions a minute are 9.5 times too many.
        ratio if !(0.2..5.0).contains(&ratio) => (
            Code::LikelyUnit,
            format!(
                "the velocity commands of `{name}` are {} times its velocity",
                rounded(ratio, 3)
            ),
        ),
        _ => return None,
    };
    let remedy = "velocity commands must have the velocities' unit, sign and joint order; `velocity_scale` in a mapping converts both";
    Some(Diagnostic::warning(code, message).remedy(remedy))
}

/// A step that no motion explains.
pub fn leaps(track: &Track) -> Option<Diagnostic> {
    track.parts.iter().find_map(|(recording, channels)| {
        let step = |row: usize| (channels.position[row] - channels.position[row - 1]).abs();
        let is_leap = |&row: &usize| {
            let speed = step(row) / (recording.time[row] - recording.time[row - 1]);
            step(row) > track.joint.kind.pick(0.3, 0.05) && speed > track.joint.kind.pick(20.0, 5.0) && step(row) > 10.0 * step(row - 1)
        };
        let row = (2..recording.time.len()).find(is_leap)?;
        let message = format!("`{}` leaps by {} in one sample, at {} s of {}", track.joint.name, rounded(step(row), 3), rounded(recording.time[row], 6), recording.name);
        Some(Diagnostic::warning(Code::PositionLeap, message).remedy("leave that stretch out; or if the angle wraps, give the joint `continuous: true` in a mapping"))
    })
}
