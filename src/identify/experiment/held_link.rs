//! A robot that is held by another link than its base, as a humanoid is by ropes at its shoulders.
//!
//! The unknown force acts on every joint between the two, so those joints cannot be replayed. They
//! follow their measured motion, and each makes a moving base for what is mounted beyond it.

use std::sync::Arc;

use nalgebra::{UnitQuaternion, Vector3};

use super::conditions::link_named;
use super::setup::{Experiment, FollowedJoint};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::dynamics::{BaseInstant, BaseMotion, held_positions};
use crate::model::{Articulation, Joint, JointKind, Tendon};
use crate::signal::{HIGHEST_CUTOFF, denoised, derivative, resample};

/// A joint's axis in the base's frame, with all joints at rest.
struct Axis {
    kind: JointKind,
    direction: Vector3<f64>,
    /// m.
    point: Vector3<f64>,
}

impl Axis {
    fn of(robot: &Articulation, link: usize, joint: usize) -> Self {
        let resting: Vec<f64> = robot.joints.iter().map(Joint::resting_position).collect();
        let (poses, link) = (robot.link_poses(&resting), &robot.links[link]);
        let parent = link.parent.map(|parent| poses[parent]).unwrap_or_default();
        let frame = (link.joints.start..joint).fold(parent * link.parent_frame, |pose, earlier| {
            pose * robot.joints[earlier].motion(resting[earlier])
        });
        let frame = poses[0].inverse() * frame;
        Self {
            kind: robot.joints[joint].kind,
            direction: frame * robot.joints[joint].axis.into_inner(),
            point: frame.translation.vector,
        }
    }

    /// The motion of a frame that is fixed beyond the joint, and is the same as the frame `before`
    /// it while the joint is at rest. `up` is against gravity as the base is authored.
    fn carry(
        &self,
        before: &BaseInstant,
        up: Vector3<f64>,
        [travel, speed, acceleration]: [f64; 3],
    ) -> BaseInstant {
        let at = |own: &BaseInstant, lever: Vector3<f64>| {
            own.spin_rate.cross(&lever) + own.spin.cross(&own.spin.cross(&lever))
        };
        let (velocity, driven) = (self.direction * speed, self.direction * acceleration);
        if self.kind == JointKind::Prismatic {
            let coriolis = 2.0 * before.spin.cross(&velocity);
            let carried = before.acceleration + at(before, self.direction * travel);
            return BaseInstant {
                acceleration: carried + coriolis + driven,
                ..*before
            };
        }
        let back = UnitQuaternion::new(self.direction * -travel);
        let mut after = BaseInstant {
            spin: back * before.spin + velocity,
            spin_rate: back * before.spin_rate + (back * before.spin).cross(&velocity) + driven,
            // That of the point on the axis, which both frames share.
            acceleration: back * (before.acceleration + at(before, self.point)),
            leaning: back * (up + before.leaning) - up,
        };
        after.acceleration -= at(&after, self.point);
        after
    }
}

impl Experiment {
    /// Takes the joints between the base and the link with this `name` out of the replay. The base
    /// must follow its measured motion already.
    pub(super) fn hold_by(
        &mut self,
        robot: &Articulation,
        name: &str,
    ) -> Result<Option<Diagnostic>> {
        let source = self.recording.source.clone();
        let refuse = |message: String, remedy: &str| {
            let refusal = Diagnostic::error(Code::BaseMotion, message).file(&source);
            refusal.remedy(remedy).fail()
        };
        let Some(link) = link_named(robot, name) else {
            let names = name_list(robot.links.iter().map(|link| &link.name));
            return refuse(
                format!("no link is named `{name}`"),
                &format!("give --held-by one of: {names}"),
            );
        };
        let Some(mut base) = self.base.take() else {
            let message =
                format!("the robot is held by {name}, but the motion of its base is not known");
            return refuse(
                message,
                "record an IMU or the pose of the base, or leave --held-by out",
            );
        };
        let held = held_positions(robot, &self.recording);
        let lineage = std::iter::successors(Some(link), |&own| robot.links[own].parent);
        let mut path: Vec<(usize, usize)> = lineage
            .flat_map(|own| {
                robot.links[own]
                    .joints
                    .clone()
                    .map(move |joint| (joint, own))
            })
            .filter(|&(joint, _)| held[joint].is_none())
            .collect();
        path.sort_unstable();

        let up = robot.base_rotation().inverse() * -robot.gravity;
        let mut motion = base.motion.clone();
        for (joint, link) in path {
            let own = &robot.joints[joint];
            let is_pulled = |tendon: &Tendon| tendon.terms.iter().any(|term| term.0 == joint);
            let is_coupled = robot.is_in_mimic(joint)
                || robot.is_in_loop(joint)
                || robot.tendons.iter().any(is_pulled);
            let channel = self
                .recording
                .joints
                .iter()
                .position(|channels| channels.name == own.name);
            let Some(channel) = channel.filter(|_| !is_coupled && self.recording.joints.len() > 1)
            else {
                let message = format!(
                    "{} lies between the base and {name}, and is coupled to another joint or is the only one recorded",
                    own.name
                );
                return refuse(message, "record the robot while it is held by its base");
            };
            let channels = self.recording.joints.remove(channel);

            let (time, interval) = (&self.recording.time, motion.interval);
            let highest = HIGHEST_CUTOFF * interval / robot.stepping.timestep;
            let smooth = |series: &[f64]| {
                denoised(&[resample(time, series, interval, time.len())], highest).swap_remove(0)
            };
            let position = smooth(&channels.position);
            // The speed is measured or derived as the base's spin is, so that both keep one time.
            let is_measured = motion.has_measured_spin && self.velocity_fault.is_none();
            let speed = match channels.velocity.as_ref().filter(|_| is_measured) {
                Some(velocity) => smooth(velocity),
                None => derivative(&position, interval),
            };
            let (axis, acceleration) = (Axis::of(robot, link, joint), derivative(&speed, interval));
            let instants = motion.instants.iter().enumerate().map(|(row, before)| {
                let travel = position[row] - own.resting_position();
                axis.carry(before, up, [travel, speed[row], acceleration[row]])
            });
            motion = Arc::new(BaseMotion {
                instants: instants.collect(),
                ..*motion
            });
            base.followed.push(FollowedJoint {
                joint,
                link,
                channels,
                beyond: motion.clone(),
            });
        }
        let names: Vec<&String> = base.followed.iter().map(|own| &own.channels.name).collect();
        let finding = (!names.is_empty()).then(|| {
            let message = format!(
                "what holds {name} also acts on {}, whose measured motion is therefore followed and not fitted",
                name_list(names)
            );
            Diagnostic::note(Code::BaseMotion, message).file(&source)
        });
        self.base = Some(base);
        Ok(finding)
    }
}
