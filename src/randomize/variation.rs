//! Ranges that a user gives for parameters: of a factor, or of an amount to add.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::diagnostic::{Code, Diagnostic, Result, Severity, name_list};
use crate::identify::Selection;
use crate::model::{Articulation, Parameter, ParameterType, Support};

const FORM: &str = "expected TYPE[:GLOB]=LOW:HIGH, as in link_mass=0.8:1.2";

#[derive(Clone, Debug, PartialEq)]
pub struct Variation {
    pub selection: Selection,
    pub range: [f64; 2],
}

/// Reads `TYPE[.COMPONENT][:GLOB]=LOW:HIGH`.
impl FromStr for Variation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (selection, range) = text.rsplit_once('=').ok_or(FORM)?;
        let (low, high) = range.split_once(':').ok_or(FORM)?;
        let [Ok(low), Ok(high)] = [low, high].map(|end| end.trim().parse::<f64>()) else {
            return Err(FORM.to_owned());
        };
        if !(low <= high && low.abs().max(high.abs()) <= 1e9) {
            return Err("expected LOW to be at most HIGH, and neither beyond 1e9".to_owned());
        }
        Ok(Self {
            selection: selection.parse()?,
            range: [low, high],
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Scale,
    Add,
}

/// Parameters that take one random number.
#[derive(Clone, Debug)]
pub struct Dial {
    pub members: Vec<Parameter>,
    operation: Operation,
    range: [f64; 2],
}

impl Dial {
    /// Changes `robot` by what lies `share` of the way through the range.
    pub fn turn(&self, robot: &mut Articulation, share: f64) {
        let amount = self.range[0] + share * (self.range[1] - self.range[0]);
        for member in &self.members {
            let value = member.get(robot).unwrap_or(0.0);
            let value = match self.operation {
                Operation::Scale => value * amount,
                Operation::Add => value + amount,
            };
            member.set(robot, value);
        }
    }
}

/// Why a parameter cannot vary so, and what to do. `low` is the range's lower end.
fn obstacle(
    parameter: Parameter,
    operation: Operation,
    low: f64,
    robot: &Articulation,
    promote: bool,
) -> Option<(&'static str, &'static str)> {
    use ParameterType::*;
    let kind = parameter.kind;
    if !kind.is_written() && kind != EncoderOffset {
        return Some((
            "it belongs to a recording, and no asset holds it",
            "leave it out",
        ));
    }
    match parameter.support(robot) {
        Support::Never(reason, remedy) if parameter.get(robot).is_some() => {
            return Some((reason, remedy));
        }
        Support::Never(reason, _) => return Some((reason, "author gains in the asset first")),
        Support::AfterPromotion if !promote => {
            return Some((
                "only a NewtonActuator holds it, and the joint has none",
                "pass --promote to add one in each layer",
            ));
        }
        _ => {}
    }
    let value = parameter.get(robot).unwrap_or(0.0);
    let lowest = match operation {
        Operation::Scale => value * low,
        Operation::Add => value + low,
    };
    let is_signed = parameter.is_signed();
    if !value.is_finite() {
        Some(("the asset sets no such bound", "author one to vary"))
    } else if kind == LinkInertia && operation == Operation::Add {
        Some((
            "adding to a tensor's entries rarely gives a body",
            "use --scale",
        ))
    } else if operation == Operation::Scale && value == 0.0 {
        Some((
            "it is zero, whatever the factor",
            "give amounts in SI units: --add TYPE=LOW:HIGH",
        ))
    } else if !is_signed
        && (lowest < 0.0 || lowest == 0.0 && (kind.is_inertial() || kind.is_threshold()))
    {
        Some(("the range takes it to zero or below", "raise LOW"))
    } else {
        None
    }
}

/// One dial for each joint or link and each range; where two ranges name one value, the later
/// holds. `robot` gets the NewtonActuators that `promote` allows.
pub fn dials(
    robot: &mut Articulation,
    variations: &[(Operation, &Variation)],
    promote: bool,
    findings: &mut Vec<Diagnostic>,
) -> Result<Vec<Dial>> {
    let mut chosen: BTreeMap<(Operation, Parameter), usize> = BTreeMap::new();
    for (index, &(operation, variation)) in variations.iter().enumerate() {
        let (kind, low) = (variation.selection.param_type, variation.range[0]);
        if operation == Operation::Scale
            && (low < 0.0 || low == 0.0 && kind == ParameterType::LinkInertia)
        {
            return Diagnostic::error(Code::Randomize, format!("{kind} cannot be scaled by {low}"))
                .remedy("give factors above zero")
                .fail();
        }
        let mut left_out: BTreeMap<_, Vec<Parameter>> = BTreeMap::new();
        let mut varied = Vec::new();
        for parameter in variation.selection.parameters(robot)? {
            match obstacle(parameter, operation, low, robot, promote) {
                Some(why) => left_out.entry(why).or_default().push(parameter),
                None => varied.push(parameter),
            }
        }
        for ((reason, remedy), mut parameters) in left_out {
            // A tensor's zeros are no news.
            parameters.retain(|left| !varied.iter().any(|own| own.target == left.target));
            parameters.dedup_by_key(|left| left.target);
            let Some(first) = parameters.first() else {
                continue;
            };
            let names = name_list(parameters.iter().map(|left| left.owner(robot).0));
            let severity = if varied.is_empty() {
                Severity::Error
            } else {
                Severity::Warning
            };
            let message = format!("{kind} cannot vary on {names}: {reason}");
            let finding = Diagnostic::new(severity, Code::NoEffect, message);
            let finding = finding.prim(first.owner(robot).1).remedy(remedy);
            if varied.is_empty() {
                return finding.fail();
            }
            findings.push(finding);
        }
        chosen.extend(varied.into_iter().map(|own| ((operation, own), index)));
    }

    // One factor serves all of a prim's components and axes: a tensor keeps its shape, and the
    // axes of one joint may share an attribute.
    let (mut dials, mut places) = (Vec::<Dial>::new(), BTreeMap::new());
    for ((operation, parameter), index) in chosen {
        let component = (operation == Operation::Add).then_some(parameter.component);
        // Colliders of one material share its friction.
        let mut first = parameter;
        if parameter.kind == ParameterType::MaterialFriction {
            let all = &robot.contact.colliders;
            let shares = |other| all[parameter.target].shares_material(other);
            first.target = all.iter().position(shares).unwrap_or(parameter.target);
        }
        let key = (index, first.owner(robot).1.to_owned(), component);
        let place = *places.entry(key).or_insert_with(|| {
            dials.push(Dial {
                members: Vec::new(),
                operation,
                range: variations[index].1.range,
            });
            dials.len() - 1
        });
        dials[place].members.push(parameter);
        parameter.promote(robot);
    }
    Ok(dials)
}
