//! Tells whoever watches a fit how the error falls.

use std::collections::BTreeSet;

use super::part::Signal;
use super::problem::{Errors, Problem};
use crate::diagnostic::{Stage, Step};
use crate::model::Domain;

impl Problem<'_> {
    /// `errors` are those of the point that a search has reached.
    pub fn tell(&self, errors: &Errors, finishing: bool) {
        let of_efforts = self.parts.iter().all(|p| p.domain() != Domain::Motion);
        let signal = match of_efforts {
            true => Signal::Torque,
            false if self.base.joints.is_empty() => Signal::EndEffectorPose,
            false => Signal::Position,
        };
        let joints = self.parts.iter().flat_map(|p| p.mechanism().joints());
        let names = (joints.collect::<BTreeSet<_>>().into_iter())
            .map(|joint| self.base.joints[joint].name.clone());
        self.progress.report(Stage::Stepped(Step {
            joints: names.collect(),
            finishing,
            of_efforts,
            rmse: self.rmse(errors, signal),
        }));
    }
}
