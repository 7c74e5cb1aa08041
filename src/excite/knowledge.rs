//! What is known of the robot before a trajectory is played, and what will be known after it.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::rngs::StdRng;

use super::brief::Brief;
use super::limits::{JointLimits, Role};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::dynamics::{Efforts, Mechanism};
use crate::identify::{
    Coverage, Estimate, Experiment, Fold, Group, Intervals, NoiseModel, Problem, ResidualBlock,
    Selection, Signal, Variable, Verdict, WeightedChannel, advice, assign_families, blocks_of,
    information_at, motion_scales, promote_for_search, residual_blocks, resolve_selections,
    robot_at,
};
use crate::model::{Articulation, Engine, Parameter, ParameterType, Transform};

/// Deviations per sample of position, velocity and effort, in SI units, unless the user knows.
const USUAL_NOISE: [f64; 3] = [1e-4, 5e-3, 0.1];
const SIGNALS: [Signal; 3] = [Signal::Position, Signal::Velocity, Signal::Torque];
/// Versions of the robot that a search keeps within the limits, and that the result is tried on.
pub const SEARCHED_VERSIONS: usize = 8;
pub const VERSIONS: usize = 64;
/// A mass that is not selected is trusted to within this factor.
const TRUSTED_MASS: f64 = 1.1;

#[derive(Clone)]
pub struct Knowledge<'a> {
    brief: &'a Brief<'a>,
    /// Holds the conditions of the recording to come.
    pilot: &'a Experiment,
    limits: &'a [JointLimits],
    /// The robot with the actuators that the variables need.
    base: Articulation,
    /// What is designed for.
    pub variables: Vec<Variable>,
    /// The values that they are assumed to have.
    pub point: Vec<f64>,
    /// What earlier recordings tell of them.
    pub earlier: DMatrix<f64>,
    /// By joint and signal: the variance of its noise times the time between independent samples.
    noise: BTreeMap<(usize, Signal), f64>,
    /// Everything that may differ on the real robot, selected or not.
    uncertain: Vec<Variable>,
    /// The links' values, if a recipe leaves them all out.
    masses: Vec<Variable>,
    /// Selected, but a fit will leave them as authored.
    aside: Vec<(Parameter, Estimate)>,
}

impl<'a> Knowledge<'a> {
    /// `pilot` is any simulated motion of the size to come.
    pub fn new(
        brief: &'a Brief<'a>,
        asset: &Articulation,
        pilot: &'a Experiment,
        limits: &'a [JointLimits],
        rate: f64,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        use ParameterType::*;
        let blocks = blocks_of(asset, pilot, f64::INFINITY)?;
        let scales = motion_scales(asset, &blocks);
        let variable_of = |group: &Group| {
            Some(Variable::new(group, asset, &scales)).filter(|own| own.authored().is_finite())
        };
        let demanded = brief.demanded;
        let mut groups = resolve_selections(
            brief.selections,
            demanded,
            demanded,
            asset,
            &blocks,
            findings,
        )?;
        let aside = set_aside(&mut groups, asset, pilot, limits, findings)?;
        let mut variables: Vec<Variable> = groups.iter().filter_map(variable_of).collect();
        // A fit lets like actuators inform each other, so its forecast must too.
        assign_families(&mut variables, asset, &scales);

        let usual = [
            JointFriction,
            JointViscousFriction,
            JointArmature,
            JointStiffness,
            JointDamping,
            LinkMass,
        ];
        let usual = usual.map(Selection::from);
        let selected: BTreeSet<Parameter> = groups.iter().flat_map(|g| g.members.clone()).collect();
        let others = resolve_selections(&usual, false, false, asset, &blocks, &mut Vec::new())?;
        let others = others
            .iter()
            .filter(|group| !selected.contains(&group.members[0]));
        let others = others.filter_map(variable_of).map(|mut variable| {
            if variable.kind() == LinkMass {
                variable.prior_range = [-TRUSTED_MASS.ln(), TRUSTED_MASS.ln()];
            }
            variable
        });

        let mut masses = Vec::new();
        if !demanded
            && brief.earlier.is_empty()
            && !selected.iter().any(|own| own.kind.is_inertial())
        {
            let inertial = [LinkMass, LinkCom, LinkInertia].map(Selection::from);
            let groups =
                resolve_selections(&inertial, false, false, asset, &blocks, &mut Vec::new());
            let groups = groups.iter().flatten();
            masses.extend(groups.map(|group| Variable::new(group, asset, &scales)));
        }

        // Assets leave at zero what no robot has at zero.
        let assumed = |variable: &Variable| {
            let own = variable.authored_coordinate();
            let is_passive = matches!(
                variable.kind(),
                JointFriction | JointStaticFriction | JointViscousFriction | JointArmature
            );
            if is_passive && own == 0.0 && brief.earlier.is_empty() {
                variable.within_prior(0.5)
            } else {
                // A finite-difference step in any direction must leave it possible.
                own.max(variable.low + 2e-3)
            }
        };
        let mut base = asset.clone();
        promote_for_search(
            &mut base,
            selected.iter().copied(),
            std::slice::from_ref(pilot),
        )?;
        let noise = SIGNALS.into_iter().enumerate().flat_map(|(index, signal)| {
            let deviation = brief
                .wishes
                .deviations()
                .get(index)
                .unwrap_or(&USUAL_NOISE[index]);
            (0..asset.joints.len()).map(move |joint| ((joint, signal), deviation.powi(2) / rate))
        });
        let mut knowledge = Self {
            brief,
            pilot,
            limits,
            base,
            point: variables.iter().map(assumed).collect(),
            variables: variables.clone(),
            earlier: DMatrix::zeros(variables.len(), variables.len()),
            noise: noise.collect(),
            uncertain: variables.iter().cloned().chain(others).collect(),
            masses,
            aside,
        };
        if !brief.earlier.is_empty() {
            knowledge.recall()?;
        }
        Ok(knowledge)
    }

    /// The same, with the masses after the selected variables. A wrong mass passes for a wrong gain
    /// or armature, and a fit can find that out only from a recording that shows the masses too.
    pub fn with_masses(&self) -> Self {
        let mut wider = self.clone();
        wider.variables.append(&mut wider.masses);
        let size = wider.variables.len();
        wider.point.resize(size, 0.0);
        wider.earlier.resize_mut(size, size, 0.0);
        wider
    }

    fn problem<'p>(&'p self, blocks: &'p [ResidualBlock<'p>]) -> Problem<'p> {
        Problem::new(
            self.base.clone(),
            self.variables.clone(),
            blocks.iter().collect(),
            self.brief.weights,
            Coverage::Long,
            self.brief.progress,
        )
    }

    /// Takes in what the earlier recordings tell, and how noisy they were.
    fn recall(&mut self) -> Result<()> {
        let blocks = residual_blocks(&self.base, self.brief.earlier, self.brief.cutoff)?;
        let (problem, descent) = information_at(&self.problem(&blocks), &self.point)?;
        let information = descent.linearization.sum(|_| true).hessian;
        let mut found: BTreeMap<(usize, Signal), Vec<f64>> = BTreeMap::new();
        let channels = problem.channels.iter().zip(&descent.noise.variances);
        for (channel, variance) in channels.filter(|(channel, _)| channel.emphasis > 0.0) {
            let apart = descent
                .noise
                .correlation_time
                .max(blocks[channel.block].interval);
            let key = (channel.subject, channel.signal);
            found.entry(key).or_default().push(variance * apart);
        }
        self.earlier = information;
        let unstated = &SIGNALS[self.brief.wishes.deviations().len()..];
        for (key, all) in found
            .into_iter()
            .filter(|(key, _)| unstated.contains(&key.1))
        {
            self.noise
                .insert(key, all.iter().sum::<f64>() / all.len() as f64);
        }
        Ok(())
    }

    /// The robot at a point, as it will be during the recording.
    pub fn robot(&self, point: &[f64]) -> Articulation {
        (self.pilot).situate(robot_at(&self.variables, point, self.base.clone()))
    }

    /// For each variable, a direction of about the length that its value is in doubt by.
    ///
    /// A flat body's variables of shape hardly change its tensor, and a design would be spent on
    /// them. So those are mixed into directions that each change it by a like share.
    pub fn axes(&self) -> DMatrix<f64> {
        const DIFFERENCE: f64 = 1e-6;
        const FLATTEST: f64 = 0.02;
        let lengths = self
            .variables
            .iter()
            .map(|own| own.prior_deviation.min(1.0));
        let mut axes = DMatrix::from_diagonal(&lengths.collect::<Vec<_>>().into());
        let mut shapes: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, variable) in self.variables.iter().enumerate() {
            if variable.transform == Transform::LogCholesky {
                shapes
                    .entry(variable.members[0].target)
                    .or_default()
                    .push(index);
            }
        }
        for (link, own) in shapes {
            let tensor = self.robot(&self.point).links[link].inertia.tensor;
            let slope = |&variable: &usize| {
                let mut point = self.point.clone();
                point[variable] += DIFFERENCE;
                let change = self.robot(&point).links[link].inertia.tensor - tensor;
                DVector::from_column_slice(change.as_slice()) / (DIFFERENCE * tensor.trace() / 3.0)
            };
            let slopes = DMatrix::from_columns(&own.iter().map(slope).collect::<Vec<_>>());
            let mixes = slopes.tr_mul(&slopes).symmetric_eigen();
            for (k, &column) in own.iter().enumerate() {
                let length = axes[(column, column)] / mixes.eigenvalues[k].sqrt().max(FLATTEST);
                for (&row, share) in own.iter().zip(&mixes.eigenvectors.column(k)) {
                    axes[(row, column)] = share * length;
                }
            }
        }
        axes
    }

    pub fn variables_of(&self, mechanism: &Mechanism) -> Vec<usize> {
        let moves = |member: &Parameter| match member.kind.is_inertial() {
            true => mechanism.links().any(|link| link == member.target),
            false => mechanism.joints().any(|joint| joint == member.target),
        };
        (0..self.variables.len())
            .filter(|&variable| self.variables[variable].members.iter().any(moves))
            .collect()
    }

    /// What one second of a signal counts for in a fit, per unit squared.
    pub fn precision(&self, joint: usize, signal: Signal) -> f64 {
        let is_unused = self.limits[joint].role == Role::Follows
            || (signal == Signal::Velocity && self.base.stepping.engine == Engine::Physx);
        if is_unused {
            return 0.0;
        }
        self.brief.weights.of(signal) / self.noise[&(joint, signal)]
    }

    /// Robots from the ends of the prior's range. The first eight have the inertias, stiffnesses
    /// and losses each all low or all high; then come `asset` itself and random corners.
    pub fn versions(&self, asset: &Articulation, random: &mut StdRng) -> Vec<Articulation> {
        use ParameterType::*;
        let version = |index: usize| {
            let end = |variable: &Variable| {
                let together: [&[ParameterType]; 3] = [
                    &[LinkMass, LinkInertia, JointArmature],
                    &[JointStiffness, JointIntegralGain],
                    &[
                        JointFriction,
                        JointStaticFriction,
                        JointViscousFriction,
                        JointDamping,
                    ],
                ];
                let is_high = match together
                    .iter()
                    .position(|all| all.contains(&variable.kind()))
                {
                    Some(bit) if index <= SEARCHED_VERSIONS => index & (1 << bit) != 0,
                    _ => random.random(),
                };
                variable.prior_range[usize::from(is_high)]
            };
            let point: Vec<f64> = self.uncertain.iter().map(end).collect();
            self.pilot.situate(match index {
                SEARCHED_VERSIONS => asset.clone(),
                _ => robot_at(&self.uncertain, &point, asset.clone()),
            })
        };
        (0..VERSIONS).map(version).collect()
    }

    /// What a fit will say of each parameter once `experiment` has been recorded, beside the earlier
    /// recordings. Each estimate's value is the assumed one.
    pub fn forecast(&self, experiment: &Experiment) -> Result<Vec<Estimate>> {
        let blocks = blocks_of(&self.base, experiment, f64::INFINITY)?;
        let problem = self.problem(&blocks);
        let variance = |own: &WeightedChannel| {
            self.noise[&(own.subject, own.signal)] / blocks[own.block].interval
        };
        let noise = NoiseModel {
            variances: problem.channels.iter().map(variance).collect(),
            correlation_time: 0.0,
            thresholds: Vec::new(),
        };
        let mut linearization = problem.linearize(&noise, &self.point, 1e-3)?;
        linearization.folds.push(Fold {
            hessian: self.earlier.clone(),
            gradient: DVector::zeros(self.point.len()),
            ..linearization.sum(|_| false)
        });
        let intervals = Intervals::expected(&problem, &self.point, &linearization);
        let mut estimates = [intervals.forecast(&self.base), self.aside.clone()].concat();
        estimates.sort_by_key(|(parameter, _)| (parameter.kind.is_inertial(), *parameter));
        Ok(estimates
            .into_iter()
            .map(|(_, estimate)| estimate)
            .collect())
    }

    /// The robot at the assumed values, without the conditions of the recording.
    pub fn assumed(&self) -> Articulation {
        robot_at(&self.variables, &self.point, self.base.clone())
    }
}

/// Takes out of `groups` what no trajectory within the limits can tell.
fn set_aside(
    groups: &mut Vec<Group>,
    asset: &Articulation,
    pilot: &Experiment,
    limits: &[JointLimits],
    findings: &mut Vec<Diagnostic>,
) -> Result<Vec<(Parameter, Estimate)>> {
    use ParameterType::{JointDamping, JointViscousFriction};
    let is_held = |p: &Parameter| !p.kind.is_inertial() && limits[p.target].role == Role::Holds;
    groups.retain(|group| !group.members.iter().all(is_held));
    let selected: BTreeSet<Parameter> = groups.iter().flat_map(|g| g.members.clone()).collect();
    let (mut aside, mut bounds) = (Vec::new(), BTreeSet::new());
    groups.retain(|group| {
        let first = group.members[0];
        let twin = Parameter::new(first.target, JointViscousFriction);
        let (verdict, twin) = if first.kind.is_threshold() {
            bounds.insert(first.kind.to_string());
            (Verdict::NotIdentifiable, None)
        } else if first.kind == JointDamping
            && pilot.efforts != Efforts::Actuator
            && selected.contains(&twin)
        {
            (Verdict::HeldBack, Some(twin))
        } else {
            return true;
        };
        aside.extend(group.members.iter().map(|&member| {
            let mut estimate = Estimate::unchanged(member, asset, verdict);
            estimate
                .confounded_with
                .extend(twin.map(|twin| twin.label(asset)));
            estimate.advice = advice(verdict, member.kind, twin.map(|t| t.kind)).map(str::to_owned);
            (member, estimate)
        }));
        false
    });
    if !bounds.is_empty() {
        let message = format!(
            "{} can be told only by reaching a limit, which this trajectory never does",
            name_list(bounds)
        );
        findings.push(Diagnostic::note(Code::NoEffect, message));
    }
    if groups.is_empty() {
        let message = "no motion of these joints within their limits tells the selected parameters";
        return Diagnostic::error(Code::NoEffect, message)
            .remedy("choose others with --select or --joints")
            .fail();
    }
    Ok(aside)
}
