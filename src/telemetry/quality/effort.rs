//! Efforts that are not the signed torque which they are taken for.

use super::rigid::{Sample, sample_dynamics};
use super::track::{Track, typical_speed};
use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::model::{Articulation, Channels, Joint, Recording, TorqueSemantics};
use crate::signal::{Regression, extremes, slope, span};

const POSES: usize = 200;

/// Some drivers report only the size of the effort.
pub fn sign(track: &Track) -> Option<Diagnostic> {
    let efforts = || {
        track.parts.iter().filter_map(|(_, channels)| {
            channels
                .effort
                .as_deref()
                .filter(|_| span(&channels.position) > 0.1)
        })
    };
    let is_unsigned = |effort: &[f64]| {
        let [low, high] = extremes(effort.iter().copied());
        let returns = effort
            .windows(2)
            .filter(|pair| pair[0] > 0.05 * high && pair[1] <= 0.05 * high)
            .count();
        low >= 0.0 && returns >= 4
    };
    (efforts().next().is_some() && efforts().all(is_unsigned)).then(|| {
        Diagnostic::warning(Code::UnsignedEffort, format!("the effort of `{}` keeps returning to zero and is never negative, as if it had lost its sign", track.joint.name))
            .remedy("unless they have a sign, leave the efforts out with `ignore_signals: effort` in a mapping")
    })
}

/// How many times the rigid links' effort is in the recorded one, if no ratio that wrong masses
/// could explain fits nearly as well. Friction, armature and a bias may have any size.
fn ratio_in_motion(samples: &[Sample], efforts: &[f64]) -> Option<f64> {
    let series = |of: fn(&Sample) -> f64| samples.iter().map(of).collect::<Vec<f64>>();
    let (links, acceleration) = (series(|s| s.effort), series(|s| s.acceleration));
    let friction = vec![series(|s| s.velocity), series(|s| s.velocity.signum())];
    let without = Regression::on(&friction)?;
    let with_armature = Regression::on(&[friction, vec![acceleration]].concat())?;
    let misfit = |ratio: f64| {
        let rest: Vec<f64> = efforts
            .iter()
            .zip(&links)
            .map(|(own, links)| own - ratio * links)
            .collect();
        // No armature is negative.
        let is_possible = with_armature.coefficients(&rest)[2] >= 0.0;
        if is_possible {
            &with_armature
        } else {
            &without
        }
        .unexplained(&rest)
    };
    let ratios = [&without, &with_armature].map(|fit| {
        slope(
            fit.residuals(&links)
                .into_iter()
                .zip(fit.residuals(efforts)),
        )
    });
    let ratio = (ratios.into_iter().flatten().map(|(ratio, _)| ratio))
        .min_by(|a, b| misfit(*a).total_cmp(&misfit(*b)))?;
    let plausible = ratio.clamp(0.3, 5.0);
    let is_in_proportion = misfit(ratio) < 0.2 * without.unexplained(efforts);
    (is_in_proportion && misfit(plausible) > 3.0 * misfit(ratio)).then_some(ratio)
}

/// Compares efforts with what the asset needs to hold its own weight or, where that says nothing,
/// to make the whole motion.
pub fn against_model(robot: &Articulation, recordings: &[Recording]) -> Vec<Diagnostic> {
    let Some(recording) = recordings
        .iter()
        .max_by_key(|recording| recording.time.len())
    else {
        return Vec::new();
    };
    let channels: Vec<_> = robot
        .joints
        .iter()
        .map(|joint| recording.joint(&joint.name))
        .collect();
    let energy = |positions: &[f64]| -> f64 {
        let links = robot.links.iter().zip(robot.link_poses(positions));
        links
            .map(|(link, pose)| {
                -link.inertia.mass
                    * robot
                        .gravity
                        .dot(&(pose * nalgebra::Point3::from(link.inertia.com)).coords)
            })
            .sum()
    };
    let weight: f64 = robot
        .links
        .iter()
        .map(|link| link.inertia.mass)
        .sum::<f64>()
        * robot.gravity.norm();
    let at_rest = |index: usize| {
        let effort = channels[index]?
            .effort
            .as_ref()
            .filter(|_| recording.torque_semantics != Some(TorqueSemantics::External))?;
        let rows = (0..effort.len()).step_by(effort.len().div_ceil(POSES));
        let pairs = rows.map(|row| {
            let at = |(joint, channels): (&Joint, &Option<&Channels>)| {
                channels.map_or(joint.resting_position(), |c| c.position[row])
            };
            let mut positions: Vec<f64> = robot.joints.iter().zip(&channels).map(at).collect();
            let before = energy(&positions);
            positions[index] += 1e-6;
            ((energy(&positions) - before) / 1e-6, effort[row])
        });
        let pairs: Vec<(f64, f64)> = pairs.collect();
        // The robot's weight a centimetre off the axis.
        let is_loaded = pairs
            .iter()
            .any(|(gravity, _)| gravity.abs() > 0.01 * weight);
        let (ratio, explained) = slope(pairs).filter(|_| is_loaded)?;
        // What is small beside gravity stays so whatever else is in it.
        let is_small = ratio.abs() < 0.3 * explained.sqrt();
        let cause = match ratio {
            ..0.0 if explained > 0.8 && !is_small => "its sign may be reversed",
            _ if explained > 0.8 && (is_small || ratio > 10.0) => {
                "it may be a current, or in another unit"
            }
            // In a swing, inertia carries the weight.
            _ if is_small && typical_speed(recording, channels[index]?) < 1.0 => {
                "gravity may have been subtracted from it"
            }
            _ => return None,
        };
        Some((ratio, "against gravity", cause))
    };
    let motion = sample_dynamics(robot, recording, POSES);
    let in_motion = |index: usize| {
        let (samples, efforts) = motion.get(index)?.as_ref()?;
        let ratio = ratio_in_motion(samples, efforts)?;
        let cause = if (-5.0..-0.3).contains(&ratio) {
            "its sign may be reversed"
        } else {
            "it may be a current, or in another unit"
        };
        Some((ratio, "for this motion", cause))
    };
    let judge = |(index, joint): (usize, &Joint)| {
        let (ratio, need, cause) = at_rest(index).or_else(|| in_motion(index))?;
        let message = format!(
            "the effort of `{}` is {} times what the asset needs {need}: {cause}",
            joint.name,
            rounded(ratio, 2)
        );
        Some(Diagnostic::warning(Code::LikelyEffortScale, message).prim(&joint.path).remedy("set `effort_scale` or `torque_semantics` in a mapping, or --gravity if the robot is mounted otherwise"))
    };
    robot.joints.iter().enumerate().filter_map(judge).collect()
}
