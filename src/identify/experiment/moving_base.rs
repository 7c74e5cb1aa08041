//! Lets a robot's base follow the motion that was measured of it.

use std::sync::Arc;

use nalgebra::{Isometry3, Translation3};

use super::base_sensors::{BaseSensors, Sensor};
use super::conditions::Conditions;
use super::control::Purpose;
use super::setup::{Experiment, MovingBase};
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::dynamics::held_positions;
use crate::model::{Articulation, BodyChannels, Domain, Joint, Recording};

/// rad. A base that leans by more may be mounted so, or may have its sensor in other axes.
const FAR_TILTED: f64 = 0.5;

/// A signal of a body, in words.
const POSE: &str = "pose";
const ORIENTATION: &str = "orientation";
const GYROSCOPE: &str = "gyroscope";
const ACCELEROMETER: &str = "accelerometer";

/// Messages have zeros in the fields that their sensor lacks.
fn is_live<const N: usize>(series: &Option<[Vec<f64>; N]>) -> bool {
    series.iter().flatten().flatten().any(|&value| value != 0.0)
}

fn signals_of(body: &BodyChannels) -> impl Iterator<Item = &'static str> {
    let all = [
        (POSE, body.pose.is_some()),
        (ORIENTATION, body.orientation.is_some()),
        (GYROSCOPE, body.angular_velocity.is_some()),
        (ACCELEROMETER, body.specific_force.is_some()),
    ];
    all.into_iter().filter(|own| own.1).map(|own| own.0)
}

/// Each link's pose in the authored world, if no recorded joint moves it against the base.
fn welded_links(robot: &Articulation, recording: &Recording) -> Vec<Option<Isometry3<f64>>> {
    let held = held_positions(robot, recording);
    let resting: Vec<f64> = robot.joints.iter().map(Joint::resting_position).collect();
    let poses = robot.link_poses(&resting).into_iter().enumerate();
    // Where the first link hangs on a joint, the base is the world, and no link.
    let has_base = robot.links[0].joints.is_empty();
    poses
        .map(|(link, pose)| {
            let lineage = std::iter::successors(Some(link), |&own| robot.links[own].parent);
            let mut joints = lineage.flat_map(|own| robot.links[own].joints.clone());
            (has_base && joints.all(|joint| held[joint].is_some())).then_some(pose)
        })
        .collect()
}

fn link_of(robot: &Articulation, body: &BodyChannels) -> Option<usize> {
    robot.links.iter().position(|link| link.name == body.name)
}

fn sensors<'a>(
    robot: &Articulation,
    recording: &'a Recording,
    welded: &[Option<Isometry3<f64>>],
    conditions: &Conditions,
) -> BaseSensors<'a> {
    let with = |has: &dyn Fn(&BodyChannels) -> bool| {
        (recording.bodies.iter().filter(|body| has(body))).find_map(|body| {
            let mount = welded[0]?.inverse() * welded[link_of(robot, body)?]?;
            Some(Sensor { body, mount })
        })
    };
    let position = with(&|body| body.pose.is_some());
    let place = Translation3::from(conditions.imu_position.unwrap_or_default());
    BaseSensors {
        position,
        orientation: position.or_else(|| with(&|body| is_live(&body.orientation))),
        gyroscope: with(&|body| is_live(&body.angular_velocity)),
        accelerometer: with(&|body| is_live(&body.specific_force)).map(|own| Sensor {
            mount: own.mount * place,
            ..own
        }),
    }
}

/// What the sensors leave unknown, and is taken as zero.
fn gap(sensors: &BaseSensors) -> Option<Diagnostic> {
    let (message, remedy) = if sensors.accelerometer.is_none() && sensors.position.is_none() {
        (
            "the base's acceleration is not recorded, so it turns about an origin that stands still; that holds for a tilting table, and not for a robot that swings",
            "record the accelerometer or the position too",
        )
    } else if sensors.orientation.is_none() && sensors.gyroscope.is_none() {
        (
            "the base's turning is not recorded, so it only accelerates",
            "record the gyroscope or the orientation too",
        )
    } else {
        return None;
    };
    Some(Diagnostic::warning(Code::BaseMotion, message).remedy(remedy))
}

impl Experiment {
    /// From now on the base follows its measured motion, if the recording has enough of that.
    pub fn follow_base(
        &mut self,
        robot: &Articulation,
        conditions: &Conditions,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        self.follow_sensors(robot, conditions, findings)?;
        match conditions
            .held_by
            .as_ref()
            .filter(|_| !conditions.fixed_base)
        {
            Some(link) => findings.extend(self.hold_by(robot, link)?),
            None if self.base.is_some() && robot.floating_base => {
                let message = format!(
                    "whatever holds the robot is taken to hold {}",
                    robot.links[0].name
                );
                let assumed =
                    Diagnostic::note(Code::BaseMotion, message).file(&self.recording.source);
                findings.push(
                    assumed.remedy(
                        "if it hangs by another link, such as its torso, pass --held-by LINK",
                    ),
                );
            }
            None => {}
        }
        Ok(())
    }

    fn follow_sensors(
        &mut self,
        robot: &Articulation,
        conditions: &Conditions,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        if conditions
            .imu_position
            .iter()
            .flatten()
            .any(|own| !own.is_finite())
        {
            return Diagnostic::error(Code::BaseMotion, "the IMU's position is not finite")
                .remedy("give three numbers in m, as in --imu-position 0.04,0,-0.08")
                .fail();
        }
        if self.recording.bodies.is_empty() || conditions.fixed_base {
            return Ok(());
        }
        let welded = welded_links(robot, &self.recording);
        let sensors = sensors(robot, &self.recording, &welded, conditions);
        // A gyroscope alone does not say where gravity points.
        if sensors.orientation.is_none() && sensors.accelerometer.is_none() {
            return Ok(());
        }
        let (motion, tilt) = sensors.motion(robot, &self.recording)?;
        let used = [
            (sensors.position, POSE),
            (
                sensors.orientation.filter(|_| sensors.position.is_none()),
                ORIENTATION,
            ),
            (sensors.gyroscope, GYROSCOPE),
            (sensors.accelerometer, ACCELEROMETER),
        ];
        let signals = (used.into_iter())
            .filter_map(|(sensor, signal)| Some((sensor?.body.name.clone(), signal)));
        let base = MovingBase {
            motion: Arc::new(motion),
            signals: signals.collect(),
            followed: Vec::new(),
        };

        let message = format!(
            "the base follows its measured motion: {}",
            name_list(base.sources())
        );
        let mut found = vec![Diagnostic::note(Code::BaseMotion, message)];
        if let Some(own) = sensors
            .accelerometer
            .filter(|_| conditions.imu_position.is_none())
        {
            found[0].remedy = Some(format!(
                "if the accelerometer is not at the origin of {}, pass --imu-position",
                own.body.name
            ));
        }
        found.extend(gap(&sensors));
        if tilt > FAR_TILTED {
            let degrees = rounded((tilt.to_degrees() / 10.0).round() * 10.0, 3);
            let message = format!(
                "as measured, the base is tilted by about {degrees}° from its pose in the stage"
            );
            found.push(Diagnostic::warning(Code::BaseMotion, message).remedy(
                "if it was not, give the sensor's readings in the link's axes and the stage's world, or pass --fixed-base",
            ));
        }
        if self.gravity.take().is_some() {
            let message = "--gravity is not used, because the recording tells where gravity points";
            found.push(
                Diagnostic::warning(Code::BaseMotion, message)
                    .remedy("leave it out, or pass --fixed-base"),
            );
        }
        findings.extend(
            found
                .into_iter()
                .map(|own| own.file(&self.recording.source)),
        );

        // Links are predicted with the base where it is authored, so their tracks are taken there.
        let track = (sensors.position.filter(|_| conditions.held_by.is_none()))
            .map(|own| (own.body.clone(), welded[0].unwrap_or_default() * own.mount));
        let is_moved = |body: &&mut BodyChannels| {
            body.pose.is_some() && link_of(robot, body).is_some_and(|link| welded[link].is_none())
        };
        for body in self.recording.bodies.iter_mut().filter(is_moved) {
            let Some((track, authored)) = &track else {
                let message = format!(
                    "the pose of {} is not compared, because the position of what it is mounted on is not known",
                    body.name
                );
                findings.push(Diagnostic::warning(Code::SignalsUnused, message));
                body.pose = None;
                continue;
            };
            let poses: Vec<Isometry3<f64>> = (0..self.recording.time.len())
                .map(|row| authored * track.pose_at(row).inverse() * body.pose_at(row))
                .collect();
            let part = |part: usize, pose: &Isometry3<f64>| match part {
                ..3 => pose.translation.vector[part],
                _ => pose.rotation.coords[part - 3],
            };
            body.pose = Some(std::array::from_fn(|own| {
                poses.iter().map(|pose| part(own, pose)).collect()
            }));
        }
        self.base = Some(base);
        Ok(())
    }

    /// Names the bodies' signals that neither move the base nor are compared.
    pub fn unused_body_signals(
        &self,
        robot: &Articulation,
        conditions: &Conditions,
        purpose: Purpose,
    ) -> Option<Diagnostic> {
        let welded = welded_links(robot, &self.recording);
        let mut names = Vec::new();
        for body in &self.recording.bodies {
            let is_moved = link_of(robot, body).is_some_and(|link| welded[link].is_none());
            // A replay with contact accounts for poses itself.
            let needs_no_word = self.contact.is_some()
                || purpose == Purpose::Simulate
                || (is_moved && self.domain == Domain::Motion);
            let is_used = |signal: &&'static str| {
                let mut used = self.base.iter().flat_map(|base| &base.signals);
                (*signal == POSE && needs_no_word)
                    || used.any(|own| own.0 == body.name && own.1 == *signal)
            };
            let unused = signals_of(body).filter(|signal| !is_used(signal));
            names.extend(unused.map(|signal| format!("the {signal} of {}", body.name)));
        }
        if names.is_empty() {
            return None;
        }
        let message = format!("not used: {}", name_list(names));
        let finding = if conditions.fixed_base {
            Diagnostic::note(Code::SignalsUnused, message)
        } else if self.contact.is_some() {
            Diagnostic::warning(Code::SignalsUnused, message)
                .remedy("with contact, a base is free if its pose is tracked; --no-contact lets it follow an IMU")
        } else {
            Diagnostic::warning(Code::SignalsUnused, message).remedy(format!(
                "the base follows a pose, an orientation or an accelerometer of {0} or of a link welded to it; if this is one, name the link under `bodies` in a mapping",
                robot.links[0].name
            ))
        };
        Some(finding.file(&self.recording.source))
    }
}
