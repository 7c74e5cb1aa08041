//! Finds a run's values in a new revision of its asset, and the conflicts between the two.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::diagnostic::Result;
use crate::model::{Articulation, Parameter};
use crate::run::judgement::is_held;
use crate::run::store::edit_set::EditedValue;
use crate::usd::{Asset, Edits, Overrides, StageOptions};
use crate::writeback::ModelPin;

/// Whose value holds where the run and the new revision both changed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Keep {
    /// The run's fitted value
    Run,
    /// The new revision's authored value
    Asset,
}

/// Something that the run fitted and the new revision has changed. Numbers are in `unit`.
#[derive(Clone, Debug, Serialize)]
pub struct Conflict {
    pub name: String,
    pub prim: String,
    pub unit: String,
    /// What was authored when the run was fitted; `null` if the run does not say.
    pub was: Option<f64>,
    pub fitted: Option<f64>,
    /// What is authored now.
    pub now: Option<f64>,
}

/// What the new revision has where the run changed a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Found {
    AsAuthored,
    /// The run was applied, and this value has survived.
    AsFitted,
    Changed,
}

pub struct Carried<'a> {
    pub value: &'a EditedValue,
    pub found: Found,
}

pub struct Carry<'a> {
    /// The new revision's robot, with the drives that the run gave.
    base: &'a Articulation,
    /// Every value of the run that has a place, changed or not.
    pub values: BTreeMap<Parameter, Carried<'a>>,
    /// The names of the changed values that have none.
    pub homeless: Vec<&'a str>,
    pub conflicts: Vec<Conflict>,
    /// What else differs from the robot that was validated.
    pub other_changes: Vec<String>,
}

pub fn is_changed(value: &EditedValue) -> bool {
    value.edited != value.initial
}

/// `robot` with these values. A missing number stands for a bound that is not there.
fn with(
    robot: &Articulation,
    values: impl Iterator<Item = (Parameter, Option<f64>)>,
) -> Articulation {
    let mut robot = robot.clone();
    for (parameter, value) in values {
        let unbounded = match parameter.kind.components()[parameter.component] {
            "lower" => f64::NEG_INFINITY,
            _ => f64::INFINITY,
        };
        parameter.set(&mut robot, value.unwrap_or(unbounded));
    }
    robot
}

impl<'a> Carry<'a> {
    pub fn new(values: &'a [EditedValue], base: &'a Articulation) -> Self {
        let (mut placed, mut homeless) = (BTreeMap::new(), Vec::new());
        for value in values {
            match value.find(base).filter(|own| own.get(base).is_some()) {
                Some(parameter) => drop(placed.insert(parameter, value)),
                None if is_changed(value) && value.param_type.is_written() => {
                    homeless.push(value.name.as_str())
                }
                None => {}
            }
        }
        let authored = with(base, placed.iter().map(|(&at, own)| (at, own.initial)));
        let fitted = with(base, placed.iter().map(|(&at, own)| (at, own.edited)));
        let has = |parameter: Parameter, robot: &Articulation| {
            let is_bounded = |robot| parameter.get(robot).is_some_and(f64::is_finite);
            is_held(parameter, robot, base) && is_bounded(robot) == is_bounded(base)
        };
        let classify = |(parameter, value): (Parameter, &'a EditedValue)| {
            let found = match (has(parameter, &fitted), has(parameter, &authored)) {
                _ if !parameter.kind.is_written() => Found::AsAuthored,
                (true, _) if is_changed(value) => Found::AsFitted,
                (_, true) => Found::AsAuthored,
                _ => Found::Changed,
            };
            (parameter, Carried { value, found })
        };
        let mut carry = Self {
            base,
            values: placed.into_iter().map(classify).collect(),
            homeless,
            conflicts: Vec::new(),
            other_changes: Vec::new(),
        };
        let fitted_links = carry.fitted_links();
        for (parameter, Carried { value, found }) in &carry.values {
            let prim = parameter.owner(base).1;
            let is_of_fitted_link = parameter.kind.is_inertial() && fitted_links.contains(prim);
            if *found == Found::Changed && (is_changed(value) || is_of_fitted_link) {
                carry.conflicts.push(Conflict {
                    name: parameter.label(base),
                    prim: prim.to_owned(),
                    unit: value.unit.clone(),
                    was: value.initial,
                    fitted: value.edited,
                    now: parameter.get(base).filter(|own| own.is_finite()),
                });
            }
        }
        carry
    }

    /// The prims of the links whose mass, centre or inertia the run changed.
    fn fitted_links(&self) -> BTreeSet<&'a str> {
        let fitted = self
            .values
            .iter()
            .filter(|(at, own)| at.kind.is_inertial() && is_changed(own.value));
        fitted.map(|(at, _)| at.owner(self.base).1).collect()
    }

    /// Compares the carried robot with the one that was validated. A link's mass, centre and
    /// inertia are fitted against each other, so a change of any is a conflict.
    pub fn compare_with(
        &mut self,
        pin: &ModelPin,
        asset: &Asset,
        options: &StageOptions,
    ) -> Result<()> {
        let preview = Edits::between(asset, &self.robot(), &pin.also)?.preview(
            asset,
            options,
            Overrides::new(),
        )?;
        let pin = ModelPin {
            options: options.fixed_to(&asset.robot.stepping),
            ..pin.clone()
        };
        let fitted_links = self.fitted_links();
        for moved in pin.moved_in(preview.stage)? {
            match moved
                .inertial_of
                .as_deref()
                .filter(|link| fitted_links.contains(link))
            {
                Some(link) if self.conflicts.iter().any(|known| known.prim == link) => {}
                Some(link) => self.conflicts.push(Conflict {
                    name: moved.to_string(),
                    prim: link.to_owned(),
                    unit: String::new(),
                    was: None,
                    fitted: None,
                    now: None,
                }),
                None => self.other_changes.push(moved.to_string()),
            }
        }
        Ok(())
    }

    /// Gives up the values in conflict, and of a link all its mass properties.
    pub fn yield_to_asset(&mut self) {
        let (conflicts, base) = (&self.conflicts, self.base);
        self.values.retain(|at, own| match at.kind.is_inertial() {
            true => conflicts
                .iter()
                .all(|conflict| conflict.prim != at.owner(base).1),
            false => own.found != Found::Changed,
        });
    }

    /// The values that the run changed.
    pub fn changed(&self) -> impl Iterator<Item = (Parameter, &Carried<'a>)> {
        let values = self.values.iter().map(|(&at, own)| (at, own));
        values.filter(|(_, own)| is_changed(own.value))
    }

    /// The new revision with the run's values, those of the recordings among them.
    pub fn robot(&self) -> Articulation {
        let is_in_conflict = |at: &Parameter| {
            at.kind.is_inertial()
                && self
                    .conflicts
                    .iter()
                    .any(|own| own.prim == at.owner(self.base).1)
        };
        let lacking = self.values.iter().filter(|(at, own)| {
            is_in_conflict(at) || (is_changed(own.value) && own.found != Found::AsFitted)
        });
        let lacking: BTreeSet<Parameter> = lacking.map(|(&at, _)| at).collect();
        // A new mass scales the tensor, so a link's values go in together.
        let is_with_link = |at: &Parameter| {
            at.kind.is_inertial()
                && lacking
                    .iter()
                    .any(|own| own.kind.is_inertial() && own.target == at.target)
        };
        let mut robot = self.base.clone();
        lacking
            .iter()
            .for_each(|parameter| parameter.promote(&mut robot));
        let values = self
            .values
            .iter()
            .filter(|(at, _)| lacking.contains(at) || is_with_link(at));
        with(&robot, values.map(|(&at, own)| (at, own.value.edited)))
    }

    /// `robot` without what it has of the run already.
    pub fn turned_back(&self, robot: &Articulation) -> Articulation {
        let held = self
            .changed()
            .filter(|(_, own)| own.found == Found::AsFitted);
        with(robot, held.map(|(at, own)| (at, own.value.initial)))
    }
}
