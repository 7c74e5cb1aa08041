//! The replay and the traces.

use super::{View, title_of, unit_of};
use crate::identify::{Signal, Trace, Traces};
use crate::model::JointKind;
use crate::report::page::{Part, Plot, Replay, Rig, Role, Solid, Track};

pub(super) const MODELS: [(&str, Role); 2] = [("untuned", Role::Untuned), ("tuned", Role::Tuned)];
const MEASURED: (&str, Role) = ("measured", Role::Measured);

impl View<'_> {
    /// One case for each recording that is drawn.
    pub(super) fn by_recording(&self, parts: impl Fn(&Traces) -> Vec<Part>) -> Part {
        let case = |traces: &Traces| (traces.name.clone(), parts(traces));
        Part::choice("Recording", self.traces.iter().map(case))
    }

    /// Every link as a body of its own, carried by a base that floats.
    fn floating_replay(&self, traces: &Traces) -> Replay {
        let robot = self.robot;
        let bodies =
            (0..robot.links.len()).map(|link| (String::new(), Solid::of_link(robot, link)));
        let mut replay = Replay::new(Rig::of_bodies(robot.contact.up, bodies), &traces.time);
        let actors = [MEASURED]
            .into_iter()
            .chain(MODELS)
            .zip(&traces.motions)
            .zip(&traces.bases);
        for (((name, role), motion), bases) in actors.filter(|(_, bases)| !bases.is_empty()) {
            let mut links = vec![Vec::new(); robot.links.len()];
            for (sample, base) in bases.iter().enumerate() {
                let joints = robot.joints.iter().zip(motion);
                let positions: Vec<f64> = joints
                    .map(|(joint, own)| {
                        own.get(sample).copied().unwrap_or(joint.resting_position())
                    })
                    .collect();
                for (series, pose) in links.iter_mut().zip(robot.link_poses_on(base, &positions)) {
                    series.push(pose);
                }
            }
            replay = replay.actor(name, role, Track::Poses(links));
        }
        replay
    }

    pub(super) fn replay(&self, traces: &Traces) -> Replay {
        if !traces.bases[0].is_empty() {
            return self.floating_replay(traces);
        }
        let mut replay = Replay::new(Rig::of_robot(self.robot), &traces.time);
        let diverged = [false, traces.diverged[0], traces.diverged[1]];
        let actors = [MEASURED].into_iter().chain(MODELS);
        for (((name, role), motion), diverged) in actors.zip(&traces.motions).zip(diverged) {
            if !diverged && motion.iter().any(|series| !series.is_empty()) {
                replay = replay.actor(name, role, Track::Joints(motion.clone()));
            }
        }
        replay
    }

    pub(super) fn replays(&self) -> [Part; 1] {
        [self.by_recording(|traces| {
            let mut parts = vec![Part::Replay(self.replay(traces))];
            parts.extend(traces.inverse_time.as_ref().map(|_| {
                Part::Text("This recording is compared by its efforts, so no motion is simulated and there are no ghosts.".into())
            }));
            parts.extend(divergences(traces));
            parts
        })]
    }

    pub(super) fn plots(&self, traces: &Traces, signal: Signal) -> Vec<Plot> {
        let plot = |trace: &Trace| {
            let (name, unit) = if signal.is_of_a_joint() {
                let joint = &self.robot.joints[trace.subject];
                (joint.name.clone(), unit_of(signal, joint.kind))
            } else {
                let (link, axis) = (&self.robot.links[trace.subject], trace.component % 3);
                let (way, kind) = match trace.component {
                    ..3 => ("along", JointKind::Prismatic),
                    _ if self.robot.joints.is_empty() => ("arc about", JointKind::Prismatic),
                    _ => ("about", JointKind::Revolute),
                };
                (
                    format!("{} {way} {}", link.name, ["x", "y", "z"][axis]),
                    unit_of(signal, kind),
                )
            };
            let time = traces.time_of(signal);
            let mut plot = Plot::new(name, "time (s)", unit, time);
            for own in &self.report.disturbances {
                let stretch = &own.stretch;
                if own.holdout == self.comparison().holdout && stretch.recording == traces.name {
                    plot = plot.shaded([stretch.start, stretch.end]);
                }
            }
            let series = [&trace.measured].into_iter().chain(&trace.predicted);
            for ((name, role), values) in [MEASURED].into_iter().chain(MODELS).zip(series) {
                if !values.is_empty() {
                    plot = plot.line(name, role, values);
                }
            }
            for ((name, role), errors) in MODELS.into_iter().zip(trace.errors()) {
                if !errors.is_empty() {
                    plot = plot.error(name, role, &errors);
                }
            }
            plot
        };
        traces.of_signal(signal).map(plot).collect()
    }

    pub(super) fn trace_grids(&self) -> Vec<Part> {
        let primary = self.comparison().primary;
        let mut signals = Signal::ALL;
        signals.sort_by_key(|&signal| signal != primary);
        let grids = self.by_recording(|traces| {
            let case = |&signal: &Signal| {
                let plots = self.plots(traces, signal);
                let remark = self.remark(traces, signal).map(Part::Text);
                let parts = (!plots.is_empty()).then_some(Part::Plots(plots))?;
                let parts = remark.into_iter().chain([parts]).collect();
                Some((title_of(signal).to_owned(), parts))
            };
            let choice = Part::choice("Signal", signals.iter().filter_map(case));
            divergences(traces).chain([choice]).collect()
        });
        let (shown, all) = (self.traces.len(), self.comparison().recordings.len());
        let selection = (shown < all).then(|| {
            Part::Text(format!(
                "The {shown} of {all} recordings with the most error left."
            ))
        });
        selection.into_iter().chain([grids]).collect()
    }

    /// What sets these traces apart from a plain replay against a recording.
    fn remark(&self, traces: &Traces, signal: Signal) -> Option<String> {
        let any = |test: fn(&Trace) -> bool| traces.of_signal(signal).any(test);
        Some(match (signal, &traces.inverse_time) {
            (Signal::Torque, Some(_)) => {
                let cutoff = self.report.cutoff.map(|cutoff| format!(" at {cutoff} Hz"));
                let cutoff = cutoff.unwrap_or_default();
                format!("The efforts that the measured motion takes, against the recorded ones; both filtered{cutoff}.")
            }
            (_, Some(_)) => "As measured. This recording is compared by its efforts.".into(),
            (Signal::EndEffectorPose, _) => "The difference from the measured pose, in the world.".into(),
            (Signal::ContactForce, _) => "What the surfaces apply, in the world; averaged over some hundredths of a second.".into(),
_ if any(|trace| trace.is_differenced) => {
                "Velocities are differences of positions where none were recorded, and under PhysX.".into()
            }
            (Signal::Torque, _) if !any(|trace| !trace.measured.is_empty()) => {
                "What the simulated actuators apply. Recorded efforts are compared only with --torque-semantics.".into()
            }
            _ => return None,
        })
    }
}

fn divergences(traces: &Traces) -> impl Iterator<Item = Part> {
    let diverged = MODELS.into_iter().zip(traces.diverged).filter(|it| it.1);
    diverged.map(|((name, _), _)| {
        Part::Text(format!("Where the {name} replay diverges, it is left out."))
    })
}
