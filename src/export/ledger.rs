//! Decides which values go into a user's file, and keeps account of those that do not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::xml::{Element, Splices, Tree};
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::model::{Articulation, Parameter, ParameterType, Softness};

/// The share within which two values are one, stored in 32 bits and in other units.
const SAME: f64 = 1e-5;

pub struct Exported {
    pub text: String,
    pub findings: Vec<Diagnostic>,
}

/// What an export may change.
pub enum Scope {
    /// Whatever differs from a stage.
    Everything,
    /// What a run has fitted, and the gains that it was validated with. The rest is the user's.
    Fitted(BTreeSet<Parameter>),
}

pub struct Ledger<'a> {
    pub robot: &'a Articulation,
    pub splices: Splices<'a>,
    scope: &'a Scope,
    file: &'a Path,
    /// By type, whose values differ in the file and stay so.
    differing: BTreeMap<ParameterType, BTreeSet<&'a str>>,
    /// By kind of finding, its message and its remedy: whom it is about.
    warnings: BTreeMap<(Code, String, &'static str), Vec<String>>,
}

/// Six digits, which is what a layer holds in 32 bits and other units.
pub fn written(values: &[f64]) -> String {
    let words: Vec<String> = values.iter().map(|&own| rounded(own, 6)).collect();
    words.join(" ")
}

pub fn is_same(found: &[f64], wanted: &[f64]) -> bool {
    let finite = wanted.iter().filter(|own| own.is_finite());
    let size = finite.fold(0.0, |size, own| own.abs().max(size));
    (found.iter().zip(wanted)).all(|(a, b)| a == b || (a - b).abs() <= SAME * size + 1e-12)
}

impl<'a> Ledger<'a> {
    pub fn new(robot: &'a Articulation, scope: &'a Scope, tree: &'a Tree) -> Self {
        Self {
            robot,
            splices: Splices::new(tree),
            scope,
            file: tree.path(),
            differing: BTreeMap::new(),
            warnings: BTreeMap::new(),
        }
    }

    pub fn is_in_scope(&self, kind: ParameterType, target: usize) -> bool {
        match self.scope {
            Scope::Everything => true,
            Scope::Fitted(_) if kind.is_gain() => true,
            // A link's values are possible only as a set.
            Scope::Fitted(fitted) if kind.is_inertial() => {
                (fitted.iter()).any(|own| own.kind.is_inertial() && own.target == target)
            }
            Scope::Fitted(fitted) => kind.on(target).any(|own| fitted.contains(&own)),
        }
    }

    /// Whether to write a value of which the file has `found`.
    pub fn changes(&mut self, value: Parameter, found: &[f64], wanted: &[f64]) -> bool {
        let (differs, is_ours) = (
            !is_same(found, wanted),
            self.is_in_scope(value.kind, value.target),
        );
        if differs && !is_ours {
            let owners = self.differing.entry(value.kind).or_default();
            owners.insert(value.owner(self.robot).0);
        }
        differs && is_ours
    }

    /// Writes an attribute if [`Self::changes`], and says whether it did.
    pub fn update(
        &mut self,
        value: Parameter,
        (element, attribute): (Element, &str),
        found: &[f64],
        wanted: &[f64],
    ) -> bool {
        let changes = self.changes(value, found, wanted);
        if changes {
            self.splices.set(element, attribute, &written(wanted));
        }
        changes
    }

    /// Warnings with one `message` become one, which ends in the list of their `subject`s.
    pub fn warn(&mut self, code: Code, message: &str, remedy: &'static str, subject: String) {
        let key = (code, message.to_owned(), remedy);
        self.warnings.entry(key).or_default().push(subject);
    }

    /// Lists the robot's values of these types, for which the `format` has no place.
    pub fn cannot_hold(&mut self, format: &str, kinds: &[ParameterType]) {
        let robot = self.robot;
        for value in kinds.iter().flat_map(|kind| kind.parameters(robot)) {
            if let Some(number) = value.get(robot).filter(|_| has_effect(value, robot)) {
                self.warn(
                    Code::NotPortable,
                    &format!("{format} has no place for {}", value.kind),
                    "set these in the simulator itself, or use the USD layer: the other values were fitted together with them",
                    format!("{} = {}", value.owner(robot).0, rounded(number, 4)),
                );
            }
        }
    }

    pub fn close(mut self) -> Result<Exported> {
        if let Scope::Fitted(fitted) = self.scope {
            let kind = ParameterType::MaterialFriction;
            for value in fitted.iter().filter(|own| own.kind == kind) {
                let number = rounded(value.get(self.robot).unwrap_or(0.0), 4);
                let subject = format!("{} = {number}", value.owner(self.robot).0);
                let message = "the friction of colliders is not exported";
                self.warn(Code::NotPortable, message, "set it by hand", subject);
            }
        }
        for (kind, owners) in std::mem::take(&mut self.differing) {
            self.warn(
                Code::FileDiffers,
                "the file differs from the asset in values that the run relied on and did not fit, and these stay",
                "to write them too, export the run's tuned.usda in place of the run",
                format!("{kind} of {}", name_list(owners)),
            );
        }
        let (text, inlined) = self.splices.finish()?;
        let warnings = self.warnings.into_iter();
        let warnings = warnings.map(|((code, message, remedy), subjects)| {
            Diagnostic::warning(code, format!("{message}: {}", name_list(subjects)))
                .file(self.file)
                .remedy(remedy)
        });
        Ok(Exported {
            text,
            findings: warnings.chain(inlined).collect(),
        })
    }
}

/// Whether a joint would move otherwise without the value.
fn has_effect(value: Parameter, robot: &Articulation) -> bool {
    let joint = &robot.joints[value.target];
    if value.kind == ParameterType::JointFrictionCreep {
        joint.friction > 0.0
            && !is_same(
                &[joint.friction_softness.creep()],
                &[Softness::default().creep()],
            )
    } else if value.kind == ParameterType::JointStaticFriction {
        joint.static_friction > joint.friction
    } else {
        value.component == 0 && (value.get(robot)).is_some_and(|own| own.is_finite() && own != 0.0)
    }
}
