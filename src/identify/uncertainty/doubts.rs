//! Reasons why a value that the data pins down may still not be the robot's.

use nalgebra::DVector;

use super::confidence::{Estimate, Verdict};
use super::restraint::{masses_and_centres, viscous_instead};
use crate::diagnostic::{Code, Diagnostic, Error, Result, name_list, rounded};
use crate::dynamics::held_positions;
use crate::identify::experiment::ContactEvents;
use crate::identify::least_squares::{
    ASSUMED_CORRELATION, Evaluation, Linearization, NoiseModel, Problem, bounded_step,
    definite_inverse,
};
use crate::identify::parameters::{Group, Variable};
use crate::identify::residual::Coverage;
use crate::identify::solve::{DescentOptions, descend};
use crate::model::{Articulation, Cone, Domain, MotionScales, Parameter, ParameterType};

/// A term that was left out matters if it takes the residual_variance below this share.
const EXPLAINS: f64 = 0.7;
/// A value depends on such a term if it then moves by this share of its size.
const MOVES: f64 = 0.1;
/// A joint that was not recorded matters to one that carries it from this share of its load on.
const LOAD: f64 = 0.25;
/// The share by which a friction that is fitted under the other cone may itself be off.
const CONE_MARGIN: f64 = 0.03;

const STAND_IN_ADVICE: &str =
    "its commands were not recorded, so it was fitted to a tracking error of zero: record them";
const HELD_ADVICE: &str = "a joint of the same limb was not recorded: record it too, or if it stood still, add a column with its position";
const SPLIT_ADVICE: &str = "only the sum of drive damping and viscous friction is sure: record efforts too, or select one of them";
const CHATTER_ADVICE: &str =
    "it may stand in for the chatter of a contact that slides: fit it to motion in the air";
const CONE_ADVICE: &str = "it makes up for the pyramidal cone, which brakes less between its axes: set `mjc:option:cone = \"elliptic\"` on the PhysicsScene, and fit again";
const SUNK_ADVICE: &str = "it was fitted to motion inside a surface: put the surface, the collider and the poses where they really are";
const HELD_GAINS_ADVICE: &str = "it holds only if the authored gains are right: if the masses are sure instead, name joint_stiffness in --select";
const DELAY_ADVICE: &str =
    "it may stand in for a delay: select actuator_command_delay_seconds too, with --promote";
const MASS_ADVICE: &str =
    "it may stand in for wrong link masses: weigh the links, or select link_mass and link_com too";
const OFFSET_ADVICE: &str = "it may stand in for an encoder's offset: select encoder_offset too";

pub struct Doubt {
    pub parameters: Vec<Parameter>,
    pub advice: &'static str,
    /// The robot as another explanation of the data has it.
    pub alternative: Option<Articulation>,
    pub finding: Option<Diagnostic>,
}

impl Doubt {
    /// Makes its parameters suspect, and their intervals reach the alternative.
    pub fn mark(&self, estimates: &mut [(Parameter, Estimate)]) {
        let meant = (estimates.iter_mut()).filter(|(p, _)| self.parameters.contains(p));
        for (parameter, estimate) in meant {
            (estimate.verdict, estimate.advice) = (Verdict::Suspect, Some(self.advice.to_owned()));
            let other = self
                .alternative
                .as_ref()
                .and_then(|robot| parameter.get(robot));
            if let Some(other) = other {
                estimate.reach_to(other);
            }
        }
    }

    fn about(
        problem: &Problem,
        is_meant: impl Fn(Parameter) -> bool,
        advice: &'static str,
    ) -> Self {
        let members = problem.variables.iter().flat_map(|v| &v.members);
        Self {
            parameters: members.copied().filter(|&p| is_meant(p)).collect(),
            advice,
            alternative: None,
            finding: None,
        }
    }
}

/// The link that a parameter belongs to, or that its joint moves.
fn link_of(robot: &Articulation, parameter: Parameter) -> usize {
    if parameter.kind.is_inertial() {
        return parameter.target;
    } else if parameter.kind == ParameterType::MaterialFriction {
        return robot.contact.colliders[parameter.target].link.unwrap_or(0);
    }
    let moves = |link: &crate::model::Link| link.joints.contains(&parameter.target);
    robot.links.iter().position(moves).unwrap_or(0)
}

fn link_moved_by(robot: &Articulation, joint: usize) -> usize {
    link_of(robot, Parameter::new(joint, ParameterType::JointFriction))
}

/// Whether `link` is `carrier` or hangs from it.
fn hangs_from(robot: &Articulation, link: usize, carrier: usize) -> bool {
    std::iter::successors(Some(link), |&link| robot.links[link].parent).any(|l| l == carrier)
}

/// The values of joints whose measured positions stood in for their commands.
pub fn stand_in_doubt(problem: &Problem) -> Doubt {
    let robot = &problem.base;
    let joints = problem
        .blocks
        .iter()
        .flat_map(|block| &block.experiment.stand_ins);
    let links: Vec<usize> = joints.map(|&joint| link_moved_by(robot, joint)).collect();
    let is_meant = |parameter| links.contains(&link_of(robot, parameter));
    Doubt::about(problem, is_meant, STAND_IN_ADVICE)
}

/// The values that act on a joint's speed and acceleration, where a contact slips.
pub fn chatter(problem: &Problem) -> Doubt {
    use ParameterType::*;
    let is_meant = |parameter: Parameter| {
        problem.has_slip()
            && matches!(
                parameter.kind,
                JointFriction | JointViscousFriction | JointDamping | JointArmature
            )
    };
    Doubt::about(problem, is_meant, CHATTER_ADVICE)
}

fn events<'a>(problem: &'a Problem) -> impl Iterator<Item = &'a ContactEvents> {
    let touching = problem
        .blocks
        .iter()
        .flat_map(|block| &block.experiment.contact);
    touching.map(|touching| &touching.events)
}

/// Every value, where the recording and the stage disagree on where a surface is.
pub fn sunk_colliders(problem: &Problem) -> Doubt {
    let is_sunk = events(problem).any(|met| !met.sunk(&problem.base).is_empty());
    Doubt::about(problem, |_| is_sunk, SUNK_ADVICE)
}

fn oblique_slides(problem: &Problem) -> Vec<([usize; 2], f64)> {
    let all = events(problem).flat_map(|met| met.oblique(&problem.base));
    all.collect()
}

fn remedy_in(advice: &str) -> &str {
    advice.split_once(": ").map_or("", |(_, remedy)| remedy)
}

/// For the slide that is furthest off the axes of a pyramidal cone, if any is.
pub fn cone_warning(problem: &Problem) -> Option<Diagnostic> {
    let slides = oblique_slides(problem).into_iter();
    let ([own, _], degrees) = slides.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let collider = &problem.base.contact.colliders[own];
    let message = format!(
        "{} slides {degrees:.0}° off the axes of the pyramidal friction cone, so a fitted friction holds for that heading only",
        collider.name
    );
    let warning = Diagnostic::warning(Code::FrictionCone, message).prim(&collider.path);
    Some(warning.remedy(remedy_in(CONE_ADVICE)))
}

/// The frictions of slides off the axes of a pyramidal cone, and what else a round one would move.
pub fn friction_cone(problem: &Problem, point: &[f64]) -> Result<Option<Doubt>> {
    let Some(mut finding) = cone_warning(problem).filter(|_| !point.is_empty()) else {
        return Ok(None);
    };
    let (mut base, progress) = (problem.base.clone(), problem.progress.muted());
    base.contact.cone = Cone::Elliptic;
    let round = Problem::new(
        base,
        problem.variables.clone(),
        problem.blocks.clone(),
        problem.weights,
        Coverage::Sample,
        &progress,
    );
    let mut found = Evaluation::one(&round, None, point.to_vec())?;
    if found.is_finite() {
        found = descend(&round, found, DescentOptions::second_opinion(0.01))?.best;
    }
    let slides = oblique_slides(problem);
    let slides_obliquely = |member: &&Parameter| {
        member.kind == ParameterType::MaterialFriction
            && slides.iter().any(|(pair, _)| pair.contains(&member.target))
    };
    let (fitted, mut alternative) = (problem.robot(point), round.robot(&found.point));
    let (mut parameters, mut frictions) = (Vec::new(), Vec::new());
    for (index, Variable { members, .. }) in problem.variables.iter().enumerate() {
        if let Some(friction) = members.iter().find(slides_obliquely) {
            let [own, other] = [&fitted, &alternative].map(|r| friction.get(r).unwrap_or(0.0));
            frictions.push(format!("{} for {}", rounded(other, 3), rounded(own, 3)));
            let beyond = other * (1.0 + CONE_MARGIN.copysign(other - own));
            members.iter().for_each(|m| m.set(&mut alternative, beyond));
        } else if (found.point[index] - point[index]).abs() <= MOVES {
            continue;
        }
        parameters.extend(members);
    }
    if !frictions.is_empty() {
        finding.message += &format!("; the elliptic cone gives {}", name_list(frictions));
    }
    Ok((!parameters.is_empty()).then_some(Doubt {
        parameters,
        advice: CONE_ADVICE,
        alternative: Some(alternative),
        finding: Some(finding),
    }))
}

/// The values that depend on where a joint was that a recording lacks.
pub fn held_joint_doubt(problem: &Problem) -> Doubt {
    let robot = &problem.base;
    let held: Vec<usize> = (problem.blocks.iter())
        .flat_map(|block| {
            held_positions(robot, &block.experiment.recording)
                .into_iter()
                .enumerate()
        })
        .filter_map(|(joint, held)| held.map(|_| link_moved_by(robot, joint)))
        .collect();
    let load = |carrier: usize| -> f64 {
        let carried = (0..robot.links.len()).filter(|&link| hangs_from(robot, link, carrier));
        carried.map(|link| robot.links[link].inertia.mass).sum()
    };
    let is_meant = |parameter| {
        let own = link_of(robot, parameter);
        held.iter().any(|&held| {
            hangs_from(robot, own, held)
                || (hangs_from(robot, held, own) && load(held) > LOAD * load(own))
        })
    };
    Doubt::about(problem, is_meant, HELD_ADVICE)
}

/// All values, if they make up for gains that were held back though the `free` robot left only
/// noise. `ratio` is its residual_variance over that with the gains held.
pub fn held_gains(problem: &Problem, free: Articulation, ratio: f64) -> Option<Doubt> {
    (ratio < EXPLAINS).then(|| Doubt {
        alternative: Some(free),
        ..Doubt::about(problem, |_| true, HELD_GAINS_ADVICE)
    })
}

/// Drive damping and viscous friction that were told apart by less than a model's error can feign.
pub fn damping_splits(problem: &Problem, point: &[f64], linearization: &Linearization) -> Doubt {
    let variables = &problem.variables;
    let variances = definite_inverse(linearization.equations().0).diagonal();
    let squares = linearization.sum(|_| true).squares;
    let (mut doubt, mut other) = (
        Doubt::about(problem, |_| false, SPLIT_ADVICE),
        point.iter().copied().map(Some).collect::<Vec<_>>(),
    );
    for (index, damping) in variables.iter().enumerate() {
        let Some((_, change)) = viscous_instead(variables, point, index) else {
            continue;
        };
        let nearest = change[0].1;
        let shift = nearest.unwrap_or(damping.coordinate(damping.authored())) - point[index];
        // The rise is that with all other values fitted anew.
        let rise = shift * shift / variances[index];
        if shift.abs() > MOVES && squares > EXPLAINS * (squares + rise) {
            for (variable, at) in change {
                other[variable] = at;
                doubt.parameters.extend(&variables[variable].members);
            }
        }
    }
    doubt.alternative = Some(problem.partly_authored(&other));
    doubt
}

/// Terms that were not selected, and that selected ones could be imitating.
struct Omission {
    name: &'static str,
    advice: &'static str,
    variables: Vec<Variable>,
}

fn omissions(problem: &Problem, scales: &[MotionScales], fitted: &[Variable]) -> Vec<Omission> {
    use ParameterType::*;
    let robot = &problem.base;
    let is_open = |parameter: &Parameter| {
        !(problem.variables.iter()).any(|v| v.members.contains(parameter))
            && problem.blocks.iter().any(|block| block.shows(*parameter))
            && parameter.get(robot).is_some()
    };
    let variable = |members: Vec<Parameter>| {
        let selection = members[0].kind.into();
        Variable::new(&Group { members, selection }, robot, scales)
    };
    let of_joints = |kind| {
        let all = (0..robot.joints.len()).map(move |joint| Parameter::new(joint, kind));
        all.filter(is_open)
    };
    // One bus and one controller delay all joints alike.
    let mut delays: Vec<Parameter> = of_joints(ActuatorCommandDelaySeconds).collect();
    let first = delays.first().and_then(|delay| delay.get(robot));
    delays.retain(|delay| {
        delay.get(robot) == first && !fitted.iter().any(|v| v.members.contains(delay))
    });
    let masses = masses_and_centres(robot);
    let mut omissions = vec![
        Omission {
            name: "a delay of the commands",
            advice: DELAY_ADVICE,
            variables: (!delays.is_empty())
                .then(|| variable(delays))
                .into_iter()
                .collect(),
        },
        Omission {
            name: "other link masses",
            advice: MASS_ADVICE,
            variables: masses.filter(is_open).map(|p| variable(vec![p])).collect(),
        },
        Omission {
            name: "encoder offsets",
            advice: OFFSET_ADVICE,
            variables: of_joints(EncoderOffset)
                .map(|p| variable(vec![p]))
                .collect(),
        },
    ];
    omissions.retain(|omission| !omission.variables.is_empty());
    omissions
}

/// The values that move when the likeliest term that was left out is let in.
pub fn omitted_term(
    problem: &Problem,
    point: &[f64],
    scales: &[MotionScales],
    fitted: &[Variable],
) -> Result<Option<Doubt>> {
    if point.is_empty() || problem.blocks.iter().any(|p| p.domain != Domain::Motion) {
        return Ok(None);
    }
    let progress = problem.progress.muted();
    let with = |extra: &[Variable]| {
        let wider = Problem::new(
            problem.base.clone(),
            [&problem.variables[..], extra].concat(),
            problem.blocks.clone(),
            problem.weights,
            Coverage::Sample,
            &progress,
        );
        let starts = extra.iter().map(|variable| variable.start);
        let start = Evaluation::one(&wider, None, point.iter().copied().chain(starts).collect())?;
        Ok::<_, Error>((wider, start))
    };

    // One linearization says what each omission promises.
    let omissions = omissions(problem, scales, fitted);
    let all: Vec<Variable> = omissions.iter().flat_map(|o| o.variables.clone()).collect();
    let (screen, start) = with(&all)?;
    if !start.is_finite() {
        return Ok(None);
    }
    let noise = NoiseModel::estimated(&screen, &start.errors, ASSUMED_CORRELATION);
    let (hessian, gradient) = screen.linearize(&noise, &start.point, 1e-2)?.equations();
    let cost = screen.data_cost(&noise, &start.errors);
    let promise = |extra: std::ops::Range<usize>| -> (f64, DVector<f64>) {
        let free: Vec<usize> = (0..point.len()).chain(extra).collect();
        let room = |&v: &usize| {
            let (variable, at) = (&screen.variables[v], start.point[v]);
            (variable.low - at, variable.high - at)
        };
        let (hessian, gradient) = (
            hessian.select_rows(&free).select_columns(&free),
            gradient.select_rows(&free),
        );
        let step = bounded_step(
            &hessian,
            &gradient,
            &free.iter().map(room).collect::<Vec<_>>(),
        );
        (cost + step.dot(&(gradient + 0.5 * hessian * &step)), step)
    };
    // The sample's optimum is not quite that of all the data.
    let (baseline, drift) = promise(0..0);
    let mut first = point.len();
    let promises = omissions.iter().map(|omission| {
        first += omission.variables.len();
        (promise(first - omission.variables.len()..first).0, omission)
    });
    let best = promises.min_by(|a, b| a.0.total_cmp(&b.0));
    let Some((_, omission)) = best.filter(|(promised, _)| *promised < EXPLAINS * baseline) else {
        return Ok(None);
    };

    let (wider, start) = with(&omission.variables)?;
    let before = wider.residual_variance(&start.errors) * baseline / cost;
    let found = descend(&wider, start, DescentOptions::second_opinion(0.1))?.best;
    let ratio = wider.residual_variance(&found.errors) / before;
    let moved = |&v: &usize| {
        let shift = found.point[v] - point[v];
        shift.abs().min((shift - drift[v]).abs()) > MOVES
    };
    let parameters: Vec<Parameter> = ((0..point.len()).filter(moved))
        .flat_map(|v| problem.variables[v].members.clone())
        .collect();
    if ratio >= EXPLAINS || parameters.is_empty() {
        return Ok(None);
    }
    let mut names: Vec<&str> = parameters
        .iter()
        .map(|p| p.owner(&problem.base).0)
        .collect();
    names.dedup();
    let message = format!(
        "{} would leave {} times the error, and change values of {}",
        omission.name,
        rounded(ratio.sqrt(), 2),
        name_list(names),
    );
    let remedy = remedy_in(omission.advice);
    Ok(Some(Doubt {
        parameters,
        advice: omission.advice,
        alternative: Some(wider.robot(&found.point)),
        finding: Some(Diagnostic::warning(Code::OmittedTerm, message).remedy(remedy)),
    }))
}
