//! What one robot does in an experiment, as a recording.

use super::divergence::divergence;
use super::setup::Experiment;
use crate::diagnostic::Result;
use crate::dynamics::contact::{Stepper, unsupported_touch};
use crate::dynamics::{Efforts, Schedule, replay};
use crate::model::{Articulation, BodyChannels, Channels, Recording};

impl Experiment {
    /// What `robot` does under this experiment's commands, at its times.
    pub fn replay(&self, robot: &Articulation) -> Result<Recording> {
        let robot = self.situate(robot.clone());
        if self.contact.is_some() {
            return self.replay_with_contact(&robot);
        }
        let efforts = if self.efforts == Efforts::LinkSide {
            self.efforts
        } else {
            Efforts::Actuator
        };
        let Some(mut joints) = replay(&robot, &self.recording, self.firmware(), efforts)? else {
            return divergence("the asset", &robot, &self.recording).fail();
        };
        for joint in &mut joints {
            joint.command = self
                .recording
                .joint(&joint.name)
                .and_then(|own| own.command.clone());
        }
        Ok(Recording {
            joints,
            bodies: Vec::new(),
            ..self.recording.clone()
        })
    }

    /// [`Self::replay`] for a `robot` that is situated already, with its links' poses and forces.
    fn replay_with_contact(&self, robot: &Articulation) -> Result<Recording> {
        let (recording, timestep) = (&self.recording, robot.stepping.timestep);
        let schedule = Schedule::whole(robot, recording, self.firmware())?;
        let mut stepper = Stepper::new(robot, &schedule, 0, &self.base_at(0, timestep));
        let mut nodes: Vec<(usize, usize)> = schedule.mechanism.joints().enumerate().collect();
        nodes.sort_by_key(|&(_, joint)| joint);
        let channels = |&(_, joint): &(usize, usize)| {
            let name = &robot.joints[joint].name;
            Channels {
                command: recording.joint(name).and_then(|own| own.command.clone()),
                ..Channels::empty(name)
            }
        };
        let mut joints: Vec<Channels> = nodes.iter().map(channels).collect();
        let links = || (0..robot.links.len()).filter(|&link| robot.link_can_move(link));
        let body = |link: usize| BodyChannels::empty(&robot.links[link].name);
        let mut bodies: Vec<BodyChannels> = links().map(body).collect();
        for (sample, &time) in recording.time.iter().enumerate() {
            let Some(reading) = stepper.reach(sample, |_, _| ()) else {
                return divergence("the asset", robot, recording).fail();
            };
            if let Some(refusal) = unsupported_touch(robot, &reading.poses, time) {
                return refusal.fail();
            }
            for (channels, &(node, _)) in joints.iter_mut().zip(&nodes) {
                reading.add_joint(node, channels);
            }
            for (body, link) in bodies.iter_mut().zip(links()) {
                reading.add_link(link, body);
            }
        }
        Ok(Recording {
            joints,
            bodies,
            ..recording.clone()
        })
    }
}
