//! The efforts that an asset's rigid links need for a recorded motion, from its kinematics alone.

use nalgebra::{Isometry3, Point3, Vector3};

use crate::model::{Articulation, Recording, TorqueSemantics};
use crate::signal::{mean, median_step, span};

/// Half the time over which positions are differenced, s: long against noise, short against motion.
const HALF_WINDOW: f64 = 0.025;
/// rad or m, for the derivatives of the links' poses.
const NUDGE: f64 = 1e-6;

/// One joint at one instant, in SI units.
pub struct Sample {
    pub velocity: f64,
    pub acceleration: f64,
    /// Without friction and armature.
    pub effort: f64,
}

/// By joint, for those that move and have efforts: up to `count` samples, and the recorded efforts
/// around them. Empty if efforts cannot be compared so.
pub fn sample_dynamics(
    robot: &Articulation,
    recording: &Recording,
    count: usize,
) -> Vec<Option<(Vec<Sample>, Vec<f64>)>> {
    let time = &recording.time;
    let step = median_step(time);
    let reach = (HALF_WINDOW / step).clamp(1.0, 1e6) as usize;
    let channels: Vec<_> = robot
        .joints
        .iter()
        .map(|joint| recording.joint(&joint.name))
        .collect();
    let efforts: Vec<_> = (channels.iter())
        .map(|own| {
            own.filter(|own| span(&own.position) > 0.01)?
                .effort
                .as_ref()
        })
        .collect();
    if recording.torque_semantics == Some(TorqueSemantics::External)
        || time.len() <= 2 * reach
        || efforts.iter().all(Option::is_none)
    {
        return Vec::new();
    }
    let mut all: Vec<_> = efforts
        .iter()
        .map(|own| own.map(|_| (Vec::new(), Vec::new())))
        .collect();
    let positions_at = |row: usize| -> Vec<f64> {
        let joints = robot.joints.iter().zip(&channels);
        joints
            .map(|(joint, own)| own.map_or(joint.resting_position(), |own| own.position[row]))
            .collect()
    };
    for row in (reach..time.len() - reach).step_by(time.len().div_ceil(count)) {
        let rows = [row - reach, row, row + reach];
        let (early, late) = (time[row] - time[rows[0]], time[rows[2]] - time[row]);
        let positions = rows.map(positions_at);
        let poses = positions.each_ref().map(|own| robot.link_poses(own));
        // The force and the torque about its centre that each link needs, in the world.
        let loads = robot.links.iter().enumerate().map(|(index, link)| {
            let [before, now, after] = poses.each_ref().map(|poses| poses[index]);
            let [first, second] =
                [(&before, &now, early), (&now, &after, late)].map(|(from, to, seconds)| {
                    change(from, to, &link.inertia.com).map(|own| own / seconds)
                });
            let [linear, angular] =
                [0, 1].map(|part| (second[part] - first[part]) * 2.0 / (early + late));
            let spin = (first[1] + second[1]) / 2.0;
            let inertia =
                |vector| now.rotation * (link.inertia.tensor * (now.rotation.inverse() * vector));
            [
                link.inertia.mass * (linear - robot.gravity * link.gravity_scale),
                inertia(angular) + spin.cross(&inertia(spin)),
            ]
        });
        let loads: Vec<[Vector3<f64>; 2]> = loads.collect();
        for (index, (own, recorded)) in all.iter_mut().zip(&efforts).enumerate() {
            let (Some((samples, around)), Some(recorded)) = (own, recorded) else {
                continue;
            };
            let mut nudged = positions[1].clone();
            nudged[index] += NUDGE;
            let moved = robot.link_poses(&nudged);
            let work = robot.links.iter().enumerate().map(|(place, link)| {
                let [shift, turn] = change(&poses[1][place], &moved[place], &link.inertia.com);
                loads[place][0].dot(&shift) + loads[place][1].dot(&turn)
            });
            let [before, now, after] = positions.each_ref().map(|own| own[index]);
            samples.push(Sample {
                velocity: (after - before) / (early + late),
                acceleration: ((after - now) / late - (now - before) / early) * 2.0
                    / (early + late),
                effort: work.sum::<f64>() / NUDGE,
            });
            // A second difference is the mean of the acceleration under a triangle, so the efforts get one too.
            let weight = |other: usize| (reach - other.abs_diff(row)) as f64;
            let window = rows[0]..=rows[2];
            around.push(
                mean(window.clone().map(|other| weight(other) * recorded[other]))
                    / mean(window.map(weight)),
            );
        }
    }
    all
}

/// How far a link's centre moves and the link turns, in the world.
fn change(from: &Isometry3<f64>, to: &Isometry3<f64>, centre: &Vector3<f64>) -> [Vector3<f64>; 2] {
    let centre = Point3::from(*centre);
    [
        to * centre - from * centre,
        (to.rotation * from.rotation.inverse()).scaled_axis(),
    ]
}
