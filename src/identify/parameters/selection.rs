//! What users ask to have fitted, resolved against a robot and its recordings.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Code, Diagnostic, Result, Severity, name_list};
use crate::identify::experiment::{Experiment, MISPLACED, spoken_length};
use crate::identify::residual::{ResidualBlock, is_inferred};
use crate::model::{
    Articulation, Engine, Parameter, ParameterType, Property, Subject, Support, glob_matches,
};

/// Parameters of one type to fit. Numbers are in the parameter's SI unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    pub param_type: ParameterType,
    /// A joint's, link's or collider's name or prim path, with `*` and `?` as wildcards. By default all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prims: Option<String>,
    /// One value of a type that has several, such as `x` or `upper`. By default all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    /// All that match get one value; links get one relative change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tied: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// Where the search starts. The untuned asset stays the baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prior: Option<UserPrior>,
}

/// What is believed of a value before the fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Prior")]
pub struct UserPrior {
    /// By default the authored value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// One standard deviation.
    pub deviation: f64,
}

impl From<ParameterType> for Selection {
    fn from(param_type: ParameterType) -> Self {
        Self {
            param_type,
            prims: None,
            component: None,
            tied: false,
            min: None,
            max: None,
            initial: None,
            prior: None,
        }
    }
}

/// Reads `TYPE[.COMPONENT][:GLOB]`.
impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let split = |text: &str, at| match text.split_once(at) {
            Some((head, tail)) => (head.trim().to_owned(), Some(tail.trim().to_owned())),
            None => (text.trim().to_owned(), None),
        };
        let (kind, prims) = split(text, ':');
        let (kind, component) = split(&kind, '.');
        let is_meant = |known: &ParameterType| known.row().name.eq_ignore_ascii_case(&kind);
        let kind = ParameterType::fittable().find(is_meant).ok_or_else(|| {
            let known = name_list(ParameterType::fittable().map(|known| known.row().name));
            format!("`{kind}` is no parameter type; use one of: {known}")
        })?;
        Ok(Self {
            prims,
            component,
            ..kind.into()
        })
    }
}

/// Parameters that move as one, and the selection that asked for them.
#[derive(Clone, Debug)]
pub struct Group {
    pub members: Vec<Parameter>,
    pub selection: Selection,
}

impl Selection {
    fn error(&self, problem: &str, remedy: impl Into<String>) -> Diagnostic {
        let prims = self
            .prims
            .as_ref()
            .map_or(String::new(), |p| format!(":{p}"));
        Diagnostic::error(
            Code::Selection,
            format!("{}{prims} {problem}", self.param_type),
        )
        .remedy(remedy)
    }

    /// Every parameter that it names.
    pub fn parameters(&self, robot: &Articulation) -> Result<Vec<Parameter>> {
        let (kind, known) = (self.param_type, self.param_type.components());
        let components: Vec<usize> = (0..known.len())
            .filter(|&c| self.component.as_ref().is_none_or(|name| name == known[c]))
            .collect();
        if components.is_empty() {
            let remedy = match known[..] {
                [""] => "it is a single value: leave the component out".to_owned(),
                _ => format!("use one of: {}", name_list(known)),
            };
            return self.error("has no such component", remedy).fail();
        }
        self.check_numbers()?;

        let count = kind.targets(robot);
        let owner = |target| Parameter::new(target, kind).owner(robot);
        let pattern = self.prims.as_deref().unwrap_or("*");
        let is_named =
            |&t: &usize| glob_matches(pattern, owner(t).0) || glob_matches(pattern, owner(t).1);
        let matching: Vec<usize> = match kind.subject() {
            Subject::Collider => colliders_named(robot, pattern),
            Subject::Joint | Subject::Link | Subject::Payload | Subject::Robot => {
                (0..count).filter(is_named).collect()
            }
        };
        let parameters: Vec<Parameter> = matching
            .into_iter()
            .flat_map(|target| {
                components.iter().map(move |&component| Parameter {
                    target,
                    kind,
                    component,
                })
            })
            .collect();
        if parameters.is_empty() {
            let names = name_list((0..count).map(|target| owner(target).0));
            return self
                .error("matches nothing", format!("use one of: {names}"))
                .fail();
        }
        Ok(parameters)
    }

    fn check_numbers(&self) -> Result<()> {
        let prior = self.prior.and_then(|prior| prior.value);
        let values: Vec<f64> = [self.min, self.max, self.initial, prior]
            .into_iter()
            .flatten()
            .collect();
        let (low, high) = (self.min.unwrap_or(f64::MIN), self.max.unwrap_or(f64::MAX));
        let mut named = self.param_type.on(0).zip(self.param_type.components());
        let signed = named.all(|(own, name)| {
            own.is_signed() || self.component.as_ref().is_some_and(|chosen| chosen != name)
        });
        let (problem, remedy) = if self.param_type == ParameterType::LinkInertia
            && (!values.is_empty() || self.prior.is_some())
        {
            (
                "takes no bounds, start or prior",
                "leave them out: its six values move together, to stay possible",
            )
        } else if values
            .iter()
            .any(|v| !v.is_finite() || (*v < 0.0 && !signed))
        {
            (
                "has a value that is negative or not finite",
                "give values in SI units",
            )
        } else if low >= high
            || self
                .initial
                .is_some_and(|start| start < low || start > high)
        {
            (
                "has its bounds out of order",
                "give min < max, with `initial` between them",
            )
        } else if self
            .prior
            .is_some_and(|p| !(p.deviation > 0.0 && p.deviation.is_finite()))
        {
            (
                "has a prior without a positive deviation",
                "give one standard deviation in SI units",
            )
        } else {
            return Ok(());
        };
        self.error(problem, remedy).fail()
    }
}

/// The robot's colliders that a pattern names, by themselves, their link or their material; or if
/// there are none, the surfaces that it names.
fn colliders_named(robot: &Articulation, pattern: &str) -> Vec<usize> {
    let all = &robot.contact.colliders;
    let is_named = |&index: &usize| {
        let link = all[index].link.map(|link| &robot.links[link].path);
        let mut paths = [Some(&all[index].path), link, all[index].material.as_ref()]
            .into_iter()
            .flatten();
        let last = |path: &str| glob_matches(pattern, path.rsplit('/').next().unwrap_or(path));
        glob_matches(pattern, &all[index].name)
            || paths.any(|path| glob_matches(pattern, path) || last(path))
    };
    let (own, around): (Vec<usize>, Vec<usize>) = (0..all.len())
        .filter(is_named)
        .partition(|&index| all[index].link.is_some());
    if own.is_empty() { around } else { own }
}

/// Why a parameter cannot be fitted, and what to do.
fn obstacle(
    parameter: Parameter,
    robot: &Articulation,
    blocks: &[ResidualBlock],
    promote: bool,
) -> Option<(&'static str, &'static str)> {
    let moving: Vec<&ResidualBlock> = blocks
        .iter()
        .filter(|block| block.moves(parameter))
        .collect();
    if moving.is_empty() && parameter.kind == ParameterType::MaterialFriction {
        return Some((
            "it slides on no surface in any recording that has contact",
            "record it sliding for a centimetre or more, on a surface that is in the stage",
        ));
    }
    if moving.is_empty() {
        return Some(("it does not move in any recording", "record the joint too"));
    }
    if !moving
        .iter()
        .any(|block| block.domain.shows(parameter.kind))
    {
        return Some((
            "it has no effect on the efforts that are compared",
            "record commands, or efforts on the motor's side",
        ));
    }
    match parameter.support(robot) {
        Support::Never(reason, remedy) => Some((reason, remedy)),
        Support::AfterPromotion if !promote => Some((
            "it has no effect, because only a NewtonActuator holds it and the joint has none",
            "pass --promote to add one in the layer",
        )),
        _ if !moving.iter().any(|block| block.shows(parameter)) => {
            Some(idle_gain(parameter, moving[0].experiment))
        }
        _ => None,
    }
}

/// Why the asset's gain does not act in an experiment, and what to do.
fn idle_gain(gain: Parameter, experiment: &Experiment) -> (&'static str, &'static str) {
    let is_declared = !gain.kind.is_gain() || experiment.gains.contains_key(&gain.target);
    match (!is_declared)
        .then(|| experiment.channels(gain.target))
        .flatten()
    {
        Some(own) if own.has_gains() => (
            "it has no effect, because the recordings have their own gains",
            "leave `kp` and `kd` out of them to fit the asset's",
        ),
        Some(_) => (
            "it has no effect, because the joint got no target for it to act on",
            "record the joint under position control",
        ),
        None => (
            "it has no effect, because every recording declares its own gains",
            "leave --gains out to fit the asset's",
        ),
    }
}

/// How near colliders come to a surface, if in no recording they touch one.
fn miss(frictions: &[Parameter], robot: &Articulation, blocks: &[ResidualBlock]) -> Option<String> {
    let is_meant =
        |collider| frictions.contains(&Parameter::new(collider, ParameterType::MaterialFriction));
    let touching = blocks.iter().flat_map(|block| &block.experiment.contact);
    let gaps: Option<Vec<_>> = touching.map(|t| t.events.least_gap(is_meant)).collect();
    let (gap, surface) = gaps?.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
    let (gap, surface) = (spoken_length(gap), &robot.contact.colliders[surface].path);
    Some(format!(
        "as recorded, it comes no nearer than {gap} to {surface}"
    ))
}

/// Colliders share their material's friction. Outside PhysX, a joint with several free axes has
/// one attribute for all of them.
pub fn shares_attribute(robot: &Articulation, a: Parameter, b: Parameter) -> bool {
    use ParameterType::MaterialFriction;
    if (a.kind, b.kind) == (MaterialFriction, MaterialFriction) {
        let colliders = &robot.contact.colliders;
        return colliders[a.target].shares_material(&colliders[b.target]);
    }
    (a.kind, a.component) == (b.kind, b.component)
        && a.kind.has(Property::SharedByAxes)
        && robot.stepping.engine != Engine::Physx
        && a.owner(robot).1 == b.owner(robot).1
}

/// PhysX ignores a joint's load friction once it has any other, so both cannot be fitted.
fn check_one_friction_model(
    chosen: &BTreeMap<Parameter, usize>,
    selections: &[Selection],
    robot: &Articulation,
) -> Result<()> {
    use ParameterType::{
        JointFriction, JointLoadFriction, JointStaticFriction, JointViscousFriction,
    };
    for (load, &index) in chosen
        .iter()
        .filter(|(own, _)| own.kind == JointLoadFriction)
    {
        let mut others = [JointFriction, JointStaticFriction, JointViscousFriction].into_iter();
        if let Some(other) =
            others.find(|&kind| chosen.contains_key(&Parameter::new(load.target, kind)))
        {
            let (name, path) = load.owner(robot);
            let problem =
                format!("cannot be fitted on {name} beside {other}, which takes its place");
            return selections[index]
                .error(&problem, "select one of the two")
                .prim(path)
                .fail();
        }
    }
    Ok(())
}

/// Resolves selections; where two name one parameter, the later holds. A selection that nothing
/// can honour is an error if it is `demanded`, and is otherwise left out with a note.
pub fn resolve_selections(
    selections: &[Selection],
    demanded: bool,
    promote: bool,
    robot: &Articulation,
    blocks: &[ResidualBlock],
    findings: &mut Vec<Diagnostic>,
) -> Result<Vec<Group>> {
    let mut chosen: BTreeMap<Parameter, usize> = BTreeMap::new();
    for (index, selection) in selections.iter().enumerate() {
        // A recipe may serve both props, which have no joints, and robots.
        if !demanded && selection.param_type.targets(robot) == 0 {
            continue;
        }
        let mut left_out: BTreeMap<_, Vec<Parameter>> = BTreeMap::new();
        let mut any = false;
        let mut parameters = selection.parameters(robot)?;
        if selection.param_type == ParameterType::Payload && selection.prims.is_none() {
            parameters.retain(|own| {
                blocks
                    .iter()
                    .any(|block| block.tip(robot) == Some(own.target))
            });
        }
        // A loop's passive joints show only through its driven ones, and are fitted where named.
        if selection.param_type.is_of_joint()
            && selection.prims.as_deref().is_none_or(|own| own == "*")
        {
            parameters.retain(|own| !is_inferred(blocks, own.target));
        }
        for parameter in parameters {
            match obstacle(parameter, robot, blocks, promote) {
                Some(why) => left_out.entry(why).or_default().push(parameter),
                None => {
                    chosen.insert(parameter, index);
                    any = true;
                }
            }
        }
        // Bases and unrecorded joints are expected under a wildcard; the last reason says most.
        let mut reasons: Vec<_> = left_out.into_iter().collect();
        reasons.sort_by_key(|(_, left)| blocks.iter().any(|block| block.moves(left[0])));
        reasons.retain(|(_, left)| !any || blocks.iter().any(|block| block.moves(left[0])));
        for ((reason, remedy), parameters) in reasons.into_iter().rev() {
            let mut names: Vec<&str> = parameters.iter().map(|p| p.owner(robot).0).collect();
            names.dedup();
            let miss = miss(&parameters, robot, blocks);
            let (reason, remedy) = miss
                .as_deref()
                .map_or((reason, remedy), |miss| (miss, MISPLACED));
            let problem = format!("cannot be fitted on {}: {reason}", name_list(names));
            let mut finding = selection
                .error(&problem, remedy)
                .prim(parameters[0].owner(robot).1);
            finding.code = Code::NoEffect;
            if demanded && !any {
                return finding.fail();
            }
            finding.severity = if demanded {
                Severity::Warning
            } else {
                Severity::Note
            };
            findings.push(finding);
        }
    }

    check_one_friction_model(&chosen, selections, robot)?;

    let mut groups: Vec<(usize, Group)> = Vec::new();
    for (parameter, index) in chosen {
        let selection = &selections[index];
        let joins = |(other, group): &&mut (usize, Group)| {
            let first = group.members[0];
            let is_tied =
                (selection.tied && *other == index) || shares_attribute(robot, first, parameter);
            is_tied
                && (first.component, first.unit(robot))
                    == (parameter.component, parameter.unit(robot))
        };
        match groups.iter_mut().find(joins) {
            Some((_, group)) => group.members.push(parameter),
            None => {
                let (members, selection) = (vec![parameter], selection.clone());
                groups.push((index, Group { members, selection }));
            }
        }
    }
    Ok(groups.into_iter().map(|(_, group)| group).collect())
}

/// The refusal of a selection of which nothing is left.
pub fn nothing_to_fit(robot: &Articulation) -> Diagnostic {
    Diagnostic::error(
        Code::NoEffect,
        "none of the selected parameters can be fitted from these recordings",
    )
    .remedy(match robot.joints.len() {
        0 => "for a prop, record it sliding and pass --recipe contact_rich",
        _ => "choose others with --select or --recipe",
    })
}
