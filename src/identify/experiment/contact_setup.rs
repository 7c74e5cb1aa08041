//! What a recording says of a robot's contact with its surroundings.

use super::contact_events::{ContactEvents, ContactSetup};
use super::control::Purpose;
use super::setup::Experiment;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::dynamics::Efforts;
use crate::model::{Articulation, BodyChannels, Domain};
use crate::telemetry::check_orientations;

impl Experiment {
    /// From now on the experiment is replayed with contact.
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
        self.contact = Some(ContactSetup {
            base,
            ..ContactSetup::default()
        });
        if purpose != Purpose::Simulate {
            let robot = self.situate(robot.clone());
            let events = ContactEvents::follow(&self.recording, self.base_track(), &robot)?;
            events.check_forces(&mut self.recording, &robot, findings)?;
            let sunk = events.sunk(&robot).into_iter();
            findings.extend(sunk.map(|finding| finding.file(&self.recording.source)));
            self.contact = Some(ContactSetup {
                base,
                slipping: events.slipping(),
                events,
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
}
