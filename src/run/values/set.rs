//! Values from a datasheet, as a folder of edits.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use super::drives::{self, Gains};
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::dynamics::stability::unstable_joint;
use crate::identify::Selection;
use crate::model::{Articulation, Engine, Parameter, ParameterType, Support};
use crate::run::layers::sublayer_path;
use crate::run::store::edit_set::{EditSet, EditedValue, MadeBy};
use crate::run::store::folder::Folder;
use crate::usd::{Asset, Edits, StageOptions};
use crate::writeback;

const FORM: &str =
    "expected TYPE[:GLOB]=VALUE with finite numbers in SI units, as in link_mass:hand=0.73";

#[derive(Clone, Debug)]
pub struct Assignment {
    selection: Selection,
    /// One for each component that is selected.
    numbers: Vec<f64>,
}

/// Reads `TYPE[.COMPONENT][:GLOB]=VALUE[,VALUE…]`.
impl FromStr for Assignment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (selection, numbers) = text.rsplit_once('=').ok_or(FORM)?;
        let selection: Selection = selection.parse()?;
        let number = |text: &str| {
            text.trim()
                .parse()
                .ok()
                .filter(|own: &f64| own.abs() < 1e30)
        };
        let numbers: Vec<f64> = numbers
            .split(',')
            .map(number)
            .collect::<Option<_>>()
            .ok_or(FORM)?;
        let (kind, components) = (selection.param_type, selection.param_type.components());
        match (
            selection.component.is_some() || components.len() == 1,
            numbers.len(),
        ) {
            (true, 1) => {}
            (true, _) => return Err("expected one number, with a point for decimals".to_owned()),
            (false, count) if count == components.len() => {}
            (false, _) => {
                return Err(format!(
                    "{kind} takes {} with commas between, or one of them, as in {kind}.{}",
                    name_list(&components),
                    components[0]
                ));
            }
        }
        Ok(Self { selection, numbers })
    }
}

pub struct Set<'a> {
    pub stage: &'a Path,
    pub options: &'a StageOptions,
    pub assignments: &'a [Assignment],
    pub also: &'a [Engine],
    /// Whether to add a NewtonActuator where a value needs one.
    pub promote: bool,
}

impl Set<'_> {
    /// Why the asset cannot take a value, and what to do.
    fn obstacle(
        &self,
        parameter: Parameter,
        value: f64,
        robot: &Articulation,
    ) -> Option<(&'static str, &'static str)> {
        let kind = parameter.kind;
        match parameter.support(robot) {
            _ if !kind.is_written() => Some((
                "it belongs to a recording, and no asset holds it",
                "leave it out",
            )),
            Support::Never(reason, _) if parameter.get(robot).is_none() => Some((
                reason,
                "to give it a drive, set joint_stiffness and joint_damping together",
            )),
            Support::Never(reason, remedy) => Some((reason, remedy)),
            Support::AfterPromotion if !self.promote => Some((
                "only a NewtonActuator holds it, and the joint has none",
                "pass --promote to add one",
            )),
            _ if value < 0.0 && !parameter.is_signed() => {
                Some(("it cannot be negative", "correct the value"))
            }
            _ if value == 0.0
                && (kind == ParameterType::LinkMass || kind.is_threshold())
                && !parameter.is_signed() =>
            {
                Some(("it must be above zero", "correct the value"))
            }
            _ => None,
        }
    }

    /// Where two assignments name one value, the later holds.
    fn values(&self, robot: &Articulation) -> Result<BTreeMap<Parameter, f64>> {
        let mut values = BTreeMap::new();
        for Assignment { selection, numbers } in self.assignments {
            let parameters = selection.parameters(robot)?.into_iter();
            values.extend(parameters.map(|own| (own, numbers[own.component % numbers.len()])));
        }
        Ok(values)
    }

    /// Fills the folder `out`. Nothing is left there if it fails.
    pub fn write(&self, out: &Path, force: bool) -> Result<EditSet> {
        sublayer_path(self.stage, out)?;
        let folder = Folder::open(out, force)?;
        let (mut set, asset, robot) = self.plan()?;
        set.write(&asset, &robot, folder, out)?;
        Ok(set)
    }

    /// What would be written.
    pub fn preview(&self) -> Result<EditSet> {
        let (mut set, asset, robot) = self.plan()?;
        set.findings
            .extend(Edits::between(&asset, &robot, self.also)?.findings);
        Ok(set)
    }

    /// The values, the asset, and its robot with those values.
    fn plan(&self) -> Result<(EditSet, Asset, Articulation)> {
        let asset = writeback::load(self.stage, self.options)?;
        let mut robot = asset.robot.clone();
        let values = self.values(&robot)?;
        let mut set = EditSet::new(MadeBy::Set, self.stage, self.options, self.also);

        // Half of a new drive would put zero in the place of a gain that another engine reads.
        let undriven = robot
            .joints
            .iter()
            .enumerate()
            .filter_map(|(index, joint)| {
                let [stiffness, damping] =
                    [ParameterType::JointStiffness, ParameterType::JointDamping]
                        .map(|kind| Parameter::new(index, kind));
                let gains = (*values.get(&stiffness)?, *values.get(&damping)?);
                stiffness
                    .get(&robot)
                    .is_none()
                    .then(|| (joint.name.clone(), gains))
            });
        let undriven: Gains = undriven.collect();
        set.given_gains = drives::give(&mut robot, &undriven);
        for (&parameter, &value) in &values {
            let (name, prim) = (
                parameter.label(&robot),
                parameter.owner(&robot).1.to_owned(),
            );
            if let Some((reason, remedy)) = self.obstacle(parameter, value, &robot) {
                let error =
                    Diagnostic::error(Code::CannotWrite, format!("{name} cannot be set: {reason}"));
                return error.file(self.stage).prim(prim).remedy(remedy).fail();
            }
            parameter.promote(&mut robot);
            parameter.set(&mut robot, value);
            if let Some(held) = parameter
                .get(&robot)
                .filter(|held| (held - value).abs() > 1e-6 * value.abs())
            {
                let message = format!(
                    "{name} becomes {}, the nearest that the asset can hold",
                    rounded(held, 4)
                );
                set.findings
                    .push(Diagnostic::warning(Code::Assumption, message).prim(prim));
            }
        }
        refuse_impossible(&robot, &asset.robot).map_err(|error| error.in_file(self.stage))?;
        if let Some(joint) = unstable_joint(&robot).map(|joint| &robot.joints[joint]) {
            let message = format!(
                "{} is unstable at a step of {} s",
                joint.name,
                rounded(robot.stepping.timestep, 3)
            );
            let warning = Diagnostic::warning(Code::UnstableActuator, message).prim(&joint.path);
            set.findings
                .push(warning.remedy("check the units of its gains, or run it at a shorter step"));
        }
        if asset.is_tuned() {
            let message = "the asset's tuning was validated without these values; once they are applied, it counts as not validated";
            let warning = Diagnostic::warning(Code::NotValidated, message).file(self.stage);
            set.findings
                .push(warning.remedy("then validate it again with `usdtune rebase`"));
        }
        set.values = values
            .keys()
            .map(|&own| EditedValue::between(own, &asset.robot, &robot))
            .collect();
        Ok((set, asset, robot))
    }
}

fn refuse_impossible(robot: &Articulation, authored: &Articulation) -> Result<()> {
    let mut links = robot.links.iter().zip(&authored.links);
    if let Some((link, _)) =
        links.find(|(link, old)| link.inertia != old.inertia && !link.inertia.is_possible())
    {
        return Diagnostic::error(
            Code::ImpossibleInertia,
            format!("no body has the inertia that {} would get", link.name),
        )
        .prim(&link.path)
        .remedy("no principal moment can be negative, or above the sum of the others")
        .fail();
    }
    let mut joints = robot.joints.iter().zip(&authored.joints);
    match joints
        .find(|(joint, old)| joint.limits != old.limits && joint.limits.low >= joint.limits.high)
    {
        Some((joint, _)) => Diagnostic::error(
            Code::InvalidValue,
            format!("the limits of {} would cross", joint.name),
        )
        .prim(&joint.path)
        .remedy("put the lower limit below the upper")
        .fail(),
        None => Ok(()),
    }
}
