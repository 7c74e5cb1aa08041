//! What one robot does in an experiment, as a recording.

use super::divergence::divergence;
use super::setup::Experiment;
use crate::diagnostic::Result;
use crate::dynamics::contact::{Stepper, unsupported_touch};
use crate::dynamics::{Efforts, Schedule, replay_schedules};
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
        let Some(joints) = replay_schedules(&robot, &self.schedules(&robot)?, efforts) else {
            return divergence("the asset", &robot, &self.recording).fail();
        };
        let moves_base = |body: &&BodyChannels| {
            let mut signals = self.base.iter().flat_map(|base| &base.signals);
            signals.any(|own| own.0 == body.name)
        };
        let sensors = self.recording.bodies.iter().filter(moves_base);
        let sensors = sensors.map(|body| BodyChannels {
            force: None,
            ..body.clone()
        });
        let replayed = joints.into_iter().map(|own| self.with_commands(own));
        let followed = self.followed_joints().map(|own| own.channels.clone());
        Ok(Recording {
            joints: replayed.chain(followed).collect(),
            bodies: sensors.collect(),
            ..self.recording.clone()
        })
    }

    fn with_commands(&self, motion: Channels) -> Channels {
        match self.recording.joint(&motion.name) {
            Some(own) => motion.commanded_as(own),
            None => motion,
        }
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
            self.with_commands(Channels::empty(name))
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
