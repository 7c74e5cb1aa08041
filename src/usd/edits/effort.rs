//! Decides the effort limit that each of a joint's controllers gets.
//!
//! A joint can have a limit in several forms, of which the fitted engine may read none. Only a
//! limit that was itself fitted or drawn replaces them. Otherwise each form can only get tighter,
//! and a controller that takes the joint over inherits the limits of those that it replaces.

use super::writer::{Writer, same};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::ParameterType::ActuatorMaxEffort;
use crate::model::{Actuator, Bounds, Joint, Owner};
use crate::usd::read::{mjc, newton};

/// Ranges are efforts at the joint, N·m or N.
#[derive(Clone, Copy)]
pub(super) struct EffortLimit {
    /// What the tuned robot has.
    pub tuned: Bounds,
    /// It was fitted or drawn.
    pub is_asked_for: bool,
    /// The tightest that the asset has in any form.
    pub inherited: Bounds,
}

/// The symmetric cap that allows all of `range`.
pub(super) fn outer_cap(range: Bounds) -> f64 {
    range.high.max(-range.low)
}

/// The symmetric cap that stays within `range`. A one-sided range has none but zero, which would
/// leave the joint limp, so it gets the outer cap.
pub(super) fn inner_cap(range: Bounds) -> f64 {
    Some(range.high.min(-range.low))
        .filter(|&cap| cap > 0.0)
        .unwrap_or(outer_cap(range))
}

impl Writer<'_> {
    pub(super) fn effort_limit(
        &self,
        joint: &Joint,
        before: Option<&Actuator>,
        tuned: &Actuator,
    ) -> Result<EffortLimit> {
        let untuned = match before {
            None => Bounds::NONE,
            Some(old) if tuned.owner == Owner::MjcMotor => old.effort_range,
            Some(old) => old.effort_reach(),
        };
        let mut forms = vec![self.drive_range(joint)?];
        for prim in self.aimed_at(joint, mjc::TYPE, mjc::TARGET) {
            let actuator = mjc::actuator(prim, joint.kind, joint.limits, self.units);
            // One that cannot be simulated still states its range.
            let stated = || mjc::effort_range(prim, joint.kind, self.units);
            forms.push(actuator.map_or_else(|_| stated(), |actuator| actuator.effort_reach()));
        }
        for prim in self.aimed_at(joint, newton::TYPE, newton::TARGETS) {
            let actuator = newton::actuator(self.stage, prim, joint.kind);
            forms.extend(actuator.map(|actuator| actuator.effort_range));
        }
        // The joint's own cap stays in force for MuJoCo, so only a first controller takes it on.
        if before.is_none() {
            let prim = self.prim(&joint.path)?;
            forms.push(mjc::joint_cap(prim, joint.kind, self.units));
        }
        // Converters write a cap of zero where their source has none.
        forms.retain(|range| range.low < range.high);
        Ok(EffortLimit {
            tuned: tuned.effort_range,
            is_asked_for: tuned.effort_range != untuned,
            inherited: forms.into_iter().fold(Bounds::NONE, Bounds::intersect),
        })
    }

    /// What the joint's drive allows now.
    pub(super) fn drive_range(&self, joint: &Joint) -> Result<Bounds> {
        let cap = self.held(joint, ActuatorMaxEffort.first())?;
        // Exporters write the largest float for "no limit".
        let cap = cap.filter(|&cap| cap < 1e30);
        Ok(cap.map_or(Bounds::NONE, Bounds::symmetric))
    }

    /// The range to write in the place of `held`.
    pub(super) fn replacing(&mut self, joint: &Joint, limit: EffortLimit, held: Bounds) -> Bounds {
        if limit.is_asked_for {
            return limit.tuned;
        }
        let range = limit.tuned.intersect(held);
        if !same(outer_cap(range), outer_cap(limit.tuned)) {
            let message = format!(
                "the asset's effort limit is kept, though it is tighter than the one that {} read",
                self.engine
            );
            let finding = Diagnostic::warning(Code::LimitKept, message)
                .prim(&joint.path)
                .remedy("if the robot can exert more, select actuator_max_effort");
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
        range
    }
}
