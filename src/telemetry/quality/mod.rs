//! Says whether recordings are fit to identify a robot from.
//!
//! Shapes, non-finite values, time order and dead channels are dealt with while loading.

mod effort;
mod imu;
mod rigid;
mod scale;
mod track;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use track::{STILL, Track};

use super::Telemetry;
use crate::diagnostic::{Code, Diagnostic, name_list, rounded};
use crate::model::{Articulation, Joint, Recording};
use crate::signal::{lag, median, median_step, span};

/// Figures of one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quality {
    pub duration_seconds: f64,
    /// From the median step.
    pub rate_hz: f64,
    /// The standard deviation of the steps over their median.
    pub jitter: f64,
    pub joints: Vec<JointQuality>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JointQuality {
    pub name: String,
    /// The least and the greatest position, rad or m.
    pub range: [f64; 2],
    /// The share of the asset's range that was visited, where it has one.
    pub coverage: Option<f64>,
    /// How long motion follows its command, s: the delay and the controller's response together.
    pub command_lag_seconds: Option<f64>,
}

impl Telemetry {
    /// Judges recordings that were matched to `robot`. A finding that is an error would make any
    /// fit wrong.
    pub fn check_quality(&self, robot: &Articulation) -> (Quality, Vec<Diagnostic>) {
        let mut findings = Vec::new();
        let mut quality = timing(&self.recordings, &mut findings);
        let parts = |joint: &Joint| {
            self.recordings
                .iter()
                .filter_map(|r| Some((r, r.joint(&joint.name)?)))
                .collect()
        };
        let mut tracks: Vec<Track> = robot
            .joints
            .iter()
            .map(|joint| Track {
                joint,
                parts: parts(joint),
            })
            .collect();
        tracks.retain(|track| !track.parts.is_empty());
        for track in &tracks {
            let ((low, high), limits) = (track.range(), track.joint.limits);
            let travel =
                Some(limits.high - limits.low).filter(|travel| travel.is_finite() && *travel > 0.0);
            quality.joints.push(JointQuality {
                name: track.joint.name.clone(),
                range: [low, high],
                coverage: travel.map(|travel| (limits.clamp(high) - limits.clamp(low)) / travel),
                command_lag_seconds: track
                    .commanded()
                    .max_by_key(|(time, ..)| time.len())
                    .and_then(|(time, position, command)| lag(time, position, command)),
            });
            let has_unit = self
                .provenance
                .joints_with_declared_units
                .contains(&track.joint.name);
            let faults = [
                scale::against_limits(track, has_unit),
                scale::velocity(track),
                scale::command(track),
                scale::velocity_command(track),
                scale::leaps(track),
                effort::sign(track),
            ];
            findings.extend(
                faults
                    .into_iter()
                    .flatten()
                    .map(|fault| fault.prim(&track.joint.path)),
            );
        }
        findings.extend(effort::against_model(robot, &self.recordings));
        findings.extend(self.recordings.iter().find_map(imu::accelerometer));
        findings.extend(self.recordings.iter().find_map(imu::gyroscope));
        excitation(&tracks, &mut findings);
        findings.extend(common_lag(&quality));
        let findings = findings
            .into_iter()
            .map(|finding| finding.file(&self.recordings[0].source));
        (quality, findings.collect())
    }
}

fn timing(recordings: &[Recording], findings: &mut Vec<Diagnostic>) -> Quality {
    let step = median(
        recordings
            .iter()
            .map(|recording| median_step(&recording.time)),
    );
    let steps = || {
        recordings
            .iter()
            .flat_map(|recording| recording.time.windows(2))
            .map(|pair| pair[1] - pair[0])
    };
    let (duration, count) = (steps().sum::<f64>(), steps().count() as f64);
    let jitter = (steps()
        .map(|own| (own - duration / count).powi(2))
        .sum::<f64>()
        / count)
        .sqrt()
        / step;
    if jitter > 0.1 {
        findings.push(
            Diagnostic::warning(Code::TimestampJitter, format!("the time steps vary by {}% of their median, {} s", rounded(100.0 * jitter, 2), rounded(step, 3)))
                .remedy("if the samples were even and only their stamps are not, use the driver's stamps, or `rate_hz` in a mapping"),
        );
    }
    if step > 0.101 {
        findings.push(
            Diagnostic::warning(
                Code::LowRate,
                format!(
                    "{} samples a second are too few to show a robot's dynamics",
                    rounded(1.0 / step, 3)
                ),
            )
            .remedy("record faster; or if the times are not seconds, set `time_unit` in a mapping"),
        );
    }
    Quality {
        duration_seconds: duration,
        rate_hz: 1.0 / step,
        jitter,
        joints: Vec::new(),
    }
}

fn excitation(tracks: &[Track], findings: &mut Vec<Diagnostic>) {
    let is_still = |track: &Track| {
        track
            .parts
            .iter()
            .all(|(_, channels)| span(&channels.position) < STILL)
    };
    let goes_one_way = |track: &Track| {
        let retreat = |sign: f64| {
            let retreats = track.parts.iter().map(|(_, channels)| {
                let fold = |(peak, worst): (f64, f64), &value: &f64| {
                    (peak.max(sign * value), worst.max(peak - sign * value))
                };
                channels
                    .position
                    .iter()
                    .fold((f64::NEG_INFINITY, 0.0), fold)
                    .1
            });
            retreats.fold(0.0, f64::max)
        };
        let (down, up) = (retreat(1.0), retreat(-1.0));
        down.min(up) < 0.02 * down.max(up) && down.max(up) > 0.05
    };
    let echoes = |track: &Track| {
        let is_echo = |(_, position, command): (_, &[f64], &[f64])| {
            position
                .iter()
                .zip(command)
                .all(|(p, c)| (p - c).abs() <= 1e-9 + 1e-6 * p.abs())
        };
        track.commanded().next().is_some() && track.commanded().all(is_echo) && !is_still(track)
    };
    let mut report = |code, test: &dyn Fn(&Track) -> bool, problem: &str, remedy: &str| {
        let names = name_list(
            tracks
                .iter()
                .filter(|track| test(track))
                .map(|track| &track.joint.name),
        );
        if !names.is_empty() {
            findings.push(Diagnostic::warning(code, format!("{problem}: {names}")).remedy(remedy));
        }
    };
    report(
        Code::DeadChannel,
        &|track| is_still(track) && track.is_driven(),
        "these joints' positions never change, though their commands do",
        "check the sensor, and that the joint was enabled",
    );
    report(
        Code::WeakExcitation,
        &|track| is_still(track) && !track.is_driven(),
        "these joints do not move, so nothing can be learnt of them",
        "record a motion of every joint that is to be fitted",
    );
    report(
        Code::OneDirection,
        &goes_one_way,
        "these joints move one way only, so their friction looks like a constant load",
        "record motion in both directions",
    );
    report(
        Code::CommandMatchesPosition,
        &echoes,
        "these joints' commands equal their positions, so they are not what the controller was sent",
        "record the controller's targets, or take the commands out of the mapping",
    );
}

fn common_lag(quality: &Quality) -> Option<Diagnostic> {
    let lags: Vec<f64> = quality
        .joints
        .iter()
        .filter_map(|joint| joint.command_lag_seconds)
        .collect();
    let lag = median(lags.into_iter());
    let seconds = rounded(lag.abs(), 2);
    let remedy = "if the log stamps its commands wrongly, correct that with `command_alignment_seconds`; a real delay is fitted as `actuator_command_delay_seconds`";
    let finding = match lag {
        _ if lag.abs() <= 1.5 / quality.rate_hz => return None,
        ..0.0 => Diagnostic::warning(
            Code::CommandLag,
            format!("the joints move about {seconds} s before their commands do"),
        ),
        0.2.. => Diagnostic::warning(
            Code::CommandLag,
            format!(
                "the joints follow their commands about {seconds} s late, which is long for a controller"
            ),
        ),
        _ => Diagnostic::note(
            Code::CommandLag,
            format!(
                "the joints follow their commands about {seconds} s late, the controller's own response included"
            ),
        ),
    };
    Some(finding.remedy(remedy))
}
