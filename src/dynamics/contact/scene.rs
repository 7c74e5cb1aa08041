//! Robots and props side by side, each under the commands that it starts with.

use std::sync::Arc;

use super::collision::{moving_colliders, moving_pair, overlap, unsupported_touch};
use super::stepper::{Reading, Stepper};
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::dynamics::mechanism::Firmware;
use crate::dynamics::schedule::Schedule;
use crate::model::{BodyChannels, Channels, Mover, Recording};

/// Numbers in one recording of a scene, which is held in memory.
const MOST_VALUES: f64 = 2e8;

/// A scene that is ready to run for some time.
struct Run {
    movers: Vec<Mover>,
    schedules: Vec<Schedule>,
    steps: usize,
}

impl Run {
    /// The movers must share one time step.
    fn new(mut movers: Vec<Mover>, seconds: f64) -> Result<Self> {
        let timestep = movers[0].robot.stepping.timestep;
        let steps = (seconds / timestep).round().max(1.0);
        // What moves here is checked where it is, and not where it was authored.
        let own = movers
            .iter()
            .flat_map(|m| m.robot.contact.colliders.iter().map(move |c| (m, c)));
        let moving: std::collections::HashSet<String> = own
            .filter(|(m, c)| c.link.is_some_and(|link| m.robot.link_can_move(link)))
            .map(|(_, collider)| collider.path.clone())
            .collect();
        for mover in &mut movers {
            Arc::make_mut(&mut mover.robot.contact.colliders)
                .retain(|collider| !(collider.loose && moving.contains(&collider.path)));
        }
        let schedules = movers.iter().map(|mover| {
            let joints = mover
                .robot
                .joints
                .iter()
                .enumerate()
                .map(|(index, joint)| Channels {
                    name: joint.name.clone(),
                    position: vec![mover.positions[index]; 2],
                    velocity: Some(vec![mover.velocities[index]; 2]),
                    effort: None,
                    command: Some(vec![mover.commands[index]; 2]),
                    ..Channels::default()
                });
            let held = Recording {
                time: vec![0.0, steps * timestep],
                joints: joints.collect(),
                ..Recording::default()
            };
            Schedule::whole(&mover.robot, &held, Firmware::plain(&mover.robot))
        });
        Ok(Self {
            schedules: schedules.collect::<Result<_>>()?,
            movers,
            steps: steps as usize,
        })
    }

    /// The robot's joints that a mover's readings list, in their order.
    fn joints(&self, mover: usize) -> impl Iterator<Item = usize> {
        self.schedules[mover].mechanism.joints()
    }

    /// Hands `receive` the number of each step, from 0 to the last, and every mover as it starts.
    /// It says whether to go on. Fails on a touch that is not simulated.
    fn play(&self, mut receive: impl FnMut(usize, &[&Reading]) -> bool) -> Result<()> {
        let mut steppers: Vec<Stepper> = (self.movers.iter().zip(&self.schedules))
            .map(|(mover, schedule)| Stepper::new(&mover.robot, schedule, 0, &mover.base))
            .collect();
        for step in 0..=self.steps {
            let time = step as f64 * self.movers[0].robot.stepping.timestep;
            if let Some(lost) = steppers.iter_mut().position(|stepper| !stepper.step()) {
                let message = format!("the motion diverges at {} s", rounded(time, 4));
                return Diagnostic::error(Code::Diverged, message)
                    .prim(&self.movers[lost].robot.path)
                    .remedy("check its masses, gains and velocities, or try a shorter --timestep")
                    .fail();
            }
            let readings: Vec<&Reading> = steppers.iter().map(|stepper| &stepper.reading).collect();
            let mut earlier = Vec::new();
            for (mover, reading) in self.movers.iter().zip(&readings) {
                if let Some(refusal) = unsupported_touch(&mover.robot, &reading.poses, time) {
                    return refusal.fail();
                }
                let others = earlier.len();
                for placed in moving_colliders(&mover.robot, &reading.poses) {
                    if let Some(other) = earlier[..others]
                        .iter()
                        .find(|other| overlap(&placed, other))
                    {
                        return moving_pair(placed.0, other.0, time).fail();
                    }
                    earlier.push(placed);
                }
            }
            if !receive(step, &readings) {
                break;
            }
        }
        Ok(())
    }
}

impl Reading {
    /// Adds a sample to the channels that a moving joint has, but for its command.
    pub fn add_joint(&self, node: usize, channels: &mut Channels) {
        channels.position.push(self.positions[node]);
        push(&mut channels.velocity, [&self.velocities[node]]);
        push(&mut channels.effort, [&self.efforts[node]]);
    }

    pub fn add_link(&self, link: usize, body: &mut BodyChannels) {
        let pose = &self.poses[link];
        let values = pose.translation.vector.iter().chain(&pose.rotation.coords);
        push(body.pose.iter_mut().flatten(), values);
        push(body.force.iter_mut().flatten(), &self.forces[link]);
    }
}

fn push<'a>(
    series: impl IntoIterator<Item = &'a mut Vec<f64>>,
    values: impl IntoIterator<Item = &'a f64>,
) {
    for (series, &value) in series.into_iter().zip(values) {
        series.push(value);
    }
}

/// Whether several joints, or several links, have a name. Two copies of one asset do.
fn is_shared<'a>(name: &String, all: impl Iterator<Item = &'a String>) -> bool {
    all.filter(|other| *other == name).count() > 1
}

/// The mover, the link and the name of each body in a scene's recording, in its order.
pub fn body_names(movers: &[Mover]) -> impl Iterator<Item = (usize, usize, String)> {
    let names = || movers.iter().flat_map(|m| &m.robot.links).map(|l| &l.name);
    movers
        .iter()
        .enumerate()
        .flat_map(move |(mover, Mover { robot, .. })| {
            let moving = (0..robot.links.len()).filter(|&link| robot.link_can_move(link));
            moving.map(move |index| {
                let link = &robot.links[index];
                let name = if is_shared(&link.name, names()) {
                    &link.path
                } else {
                    &link.name
                };
                (mover, index, name.clone())
            })
        })
}

/// Every joint's motion, and each moving link's pose and contact force, at every step.
pub fn record(movers: &[Mover], seconds: f64) -> Result<Recording> {
    let (recording, error) = record_while(movers, seconds, |_| true)?;
    error.map_or(Ok(recording), Diagnostic::fail)
}

/// The same for as long as `goes_on` says. A touch that is not simulated, or a motion that
/// diverges, ends it too, and is returned with what came before.
pub fn record_while(
    movers: &[Mover],
    seconds: f64,
    mut goes_on: impl FnMut(&[&Reading]) -> bool,
) -> Result<(Recording, Option<Diagnostic>)> {
    let robots = || movers.iter().map(|mover| &mover.robot);
    let columns: usize = robots()
        .map(|r| 4 * r.joints.len() + 10 * r.links.len())
        .sum();
    let timestep = movers[0].robot.stepping.timestep;
    if seconds / timestep * columns as f64 > MOST_VALUES {
        let message = format!("{seconds} s of this scene are more than {MOST_VALUES:e} numbers");
        return Diagnostic::error(Code::TooManySteps, message)
            .remedy("ask for fewer seconds")
            .fail();
    }
    let run = Run::new(movers.to_vec(), seconds)?;
    let (mut recording, mut joints) = (Recording::default(), Vec::new());
    for (mover, robot) in robots().enumerate() {
        let mut moving: Vec<(usize, usize)> = run.joints(mover).enumerate().collect();
        moving.sort_by_key(|&(_, joint)| joint);
        for (node, index) in moving {
            let joint = &robot.joints[index];
            joints.push((mover, node, movers[mover].commands[index]));
            let names = robots().flat_map(|robot| &robot.joints).map(|j| &j.name);
            let name = match (is_shared(&joint.name, names), joint.name.split_once(':')) {
                (false, _) => joint.name.clone(),
                (true, Some((_, axis))) => format!("{}:{axis}", joint.path),
                (true, None) => joint.path.clone(),
            };
            recording.joints.push(Channels {
                command: joint.actuator.as_ref().map(|_| Vec::new()),
                ..Channels::empty(&name)
            });
        }
    }
    let links: Vec<(usize, usize, String)> = body_names(movers).collect();
    recording.bodies = (links.iter().map(|link| BodyChannels::empty(&link.2))).collect();
    let ending = run.play(|step, readings| {
        // Dividing by a whole rate gives times that print as they would be typed.
        recording.time.push(step as f64 / (1.0 / timestep));
        for (channels, &(mover, node, command)) in recording.joints.iter_mut().zip(&joints) {
            readings[mover].add_joint(node, channels);
            push(&mut channels.command, [&command]);
        }
        for (body, &(mover, link, _)) in recording.bodies.iter_mut().zip(&links) {
            readings[mover].add_link(link, body);
        }
        goes_on(readings)
    });
    Ok((
        recording,
        ending.err().map(|error| error.diagnostic().clone()),
    ))
}
