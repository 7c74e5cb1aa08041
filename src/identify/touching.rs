//! What a recording says of a robot's contact with its surroundings.

use std::collections::BTreeSet;

use super::encounters::Encounters;
use super::launch::launch;
use super::stability::divergence;
use super::trial::{Purpose, Trial};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::dynamics::contact::{Stepper, unsupported_touch};
use crate::dynamics::{Efforts, Schedule};
use crate::model::{Articulation, BaseState, BodyChannels, Channels, Domain, Recording};
use crate::telemetry::check_orientations;

#[derive(Clone, Debug, Default)]
pub struct Touching {
    /// The recording's body that tracks a floating base. Without one the base is held fixed.
    pub base: Option<usize>,
    /// The colliders that slip, and the surfaces that they slip on. Only that shows friction.
    pub slipping: BTreeSet<usize>,
    pub encounters: Encounters,
}

impl Trial {
    /// From now on the trial is replayed with contact.
    pub fn add_contact(
        &mut self,
        robot: &Articulation,
        purpose: Purpose,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        findings.extend_from_slice(robot.contact.check()?);
        check_orientations(&self.recording)?;
        let (recording, first) = (&self.recording, &robot.links[0]);
        let refuse = |message: String, remedy: &str| {
            let refusal = Diagnostic::error(Code::Contact, message).file(&recording.source);
            refusal.remedy(remedy).fail()
        };
        if self.domain != Domain::Motion {
            let message = "efforts without commands cannot be compared under contact";
            return refuse(
                message.into(),
                "record the commands too, or pass --no-contact",
            );
        }
        let is_link = |name: &String| robot.links.iter().any(|link| link.name == *name);
        let strays = recording.bodies.iter().filter(|body| !is_link(&body.name));
        let (pushed, others): (Vec<_>, Vec<_>) = strays.partition(|body| body.force.is_some());
        let links = name_list(robot.links.iter().map(|link| &link.name));
        let renaming = format!("say which link it is under `bodies` in a mapping: {links}");
        if let Some(body) = pushed
            .first()
            .filter(|_| robot.contact.of_loose(&pushed[0].name).is_none())
        {
            let message = format!(
                "the force on `{}` is on no link of {}",
                body.name, robot.path
            );
            return refuse(message, &renaming);
        }
        if !others.is_empty() {
            let names = name_list(others.iter().map(|body| &body.name));
            let unused = Diagnostic::warning(Code::UnknownBody, format!("not compared: {names}"));
            findings.push(unused.file(&recording.source).remedy(renaming));
        }

        let tracks_base = |body: &BodyChannels| body.name == first.name && body.pose.is_some();
        let base = (recording.bodies.iter().position(tracks_base)).filter(|_| robot.floating_base);
        if base.is_none() && recording.joints.is_empty() {
            let message = format!(
                "there is no joint's position, and no pose of a free {}",
                first.name
            );
            return refuse(
                message,
                "record `<body>.x`, `.y`, `.z`, `.qx`, `.qy`, `.qz` and `.qw`",
            );
        }
        if base.is_none() && robot.floating_base {
            let message = format!(
                "the pose of {} is not recorded, so it is held fixed",
                first.name
            );
            let held = Diagnostic::warning(Code::BaseHeld, message).file(&recording.source);
            findings.push(held.remedy("if it was not mounted, record its pose too"));
        }
        if !robot.contact.colliders.iter().any(|c| c.is_surface()) {
            let message =
                "contact is asked for, but the stage has no static Plane or Cube collider";
            let bare = Diagnostic::warning(Code::NoSurface, message).prim(&robot.path);
            findings.push(bare.remedy("add the floor or the table to the stage"));
        }
        if self.efforts == Efforts::LinkSide {
            let message = "efforts on the links' side are not compared under contact";
            findings.push(Diagnostic::note(Code::EffortsUnused, message).file(&recording.source));
            self.efforts = Efforts::None;
        }
        self.contact = Some(Touching {
            base,
            ..Touching::default()
        });
        if purpose != Purpose::Simulate {
            let robot = self.situate(robot.clone());
            let encounters = Encounters::follow(self, &robot)?;
            self.check_forces(&robot, &encounters, findings)?;
            let sunk = encounters.sunk(&robot).into_iter();
            findings.extend(sunk.map(|finding| finding.file(&self.recording.source)));
            self.contact = Some(Touching {
                base,
                slipping: encounters.slipping(),
                encounters,
            });
        }
        Ok(())
    }

    /// Without contact, measured forces are explained by whatever is fitted.
    pub fn ignored_forces(&self) -> Option<Diagnostic> {
        let message = "the recording has contact forces, but is replayed without contact";
        self.recording.has_forces().then(|| {
            Diagnostic::warning(Code::ForcesUnused, message)
                .file(&self.recording.source)
                .remedy("pass --contact, or --no-contact if nothing was touched")
        })
    }

    pub(super) fn base_track(&self) -> Option<&BodyChannels> {
        Some(&self.recording.bodies[self.contact.as_ref()?.base?])
    }

    /// The state of a floating base at a sample.
    pub(super) fn base_at(&self, sample: usize, timestep: f64) -> BaseState {
        self.base_track().map_or(BaseState::default(), |body| {
            let pose = |later| body.pose_at(sample + later);
            launch(&self.recording.time[sample..], pose, timestep)
        })
    }

    /// [`Self::replay`] for a `robot` that is situated already, with its links' poses and forces.
    pub(super) fn replay_with_contact(&self, robot: &Articulation) -> Result<Recording> {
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
