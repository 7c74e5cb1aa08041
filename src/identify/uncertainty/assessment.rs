//! Gathers the evidence on each value: its plausible range, its caveats, and so its verdict.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::DVector;

use super::backlash::backlash_caveat;
use super::case::{Case, FAR_ABOVE_NOISE};
use super::caveat::Rival;
use super::contact_caveats::contact_caveats;
use super::covariance::{JointEquations, is_nuisance};
use super::estimate::Estimate;
use super::intervals::{Intervals, Propagation, confounded_with, deviation_along, range_about};
use super::recording_caveats::recording_caveats;
use super::verdict::{Evidence, Verdict, natural_size};
use crate::diagnostic::{Diagnostic, Result};
use crate::identify::least_squares::spreads_between_recordings;
use crate::identify::model_selection::{
    CrossValidation, Explanation, ModelSpace, Restored, Role, Screening, Term, Values, given,
};
use crate::model::{Articulation, Parameter, ParameterType};

/// Of a normal distribution, for 95%.
const COVERAGE_FACTOR: f64 = 1.96;
/// The data pins down a value only if it leaves no more than this share of the prior's deviation.
const LEARNED: f64 = 0.5;

/// A finished fit, and what else could explain its data.
pub struct Assessment<'a> {
    /// On all the data.
    pub space: &'a ModelSpace<'a>,
    pub result: &'a Explanation,
    /// On the data that explanations were compared on.
    pub survey: &'a ModelSpace<'a>,
    /// What predicts best: the result, unless a better one has a term that the result cannot have.
    pub best: &'a Explanation,
    pub rivals: &'a [Rival],
    /// The terms that predict something, though too little to be taken in.
    pub promising: BTreeSet<Term>,
    /// The variables that were selected or chosen, and that stay as authored.
    pub restored: &'a BTreeMap<usize, Restored>,
    pub asset: &'a Articulation,
}

pub struct Assessed {
    pub estimates: Vec<(Parameter, Estimate)>,
    /// What each absent term promises beside the best explanation.
    pub promises: BTreeMap<Term, f64>,
    pub backlash: Option<Diagnostic>,
}

/// What the joint distribution says of one parameter.
struct Marginal {
    range: [f64; 2],
    is_learned: bool,
    /// Indices, in the model space, of the variables that can stand in for it.
    partners: Vec<usize>,
}

impl Assessment<'_> {
    /// `intervals` are those of the result's own variables.
    pub fn run(&self, intervals: &Intervals) -> Result<Assessed> {
        let (variables, fitted) = (&self.space.problem.variables, given(&self.result.values));
        let (marginals, promises) = self.marginals()?;
        let problem = &self.space.problem;
        let excess = self
            .survey
            .problem
            .excess_over_noise(&self.best.descent.best.errors);
        let mut caveats = contact_caveats(problem);
        caveats.extend(recording_caveats(
            problem,
            self.survey.is_at_noise(self.best),
        ));
        let mut backlash = None;
        if excess.is_some_and(|own| own > FAR_ABOVE_NOISE) {
            let robot = self.survey.problem.partly_authored(&self.best.values);
            let (caveat, warning) = backlash_caveat(&self.survey.problem, &robot)?.unzip();
            caveats.extend(caveat);
            backlash = warning;
        }
        let own = problem.with_variables(&fitted).variables;
        let spreads = spreads_between_recordings(
            &own,
            &self.result.descent.linearized_at,
            &self.result.descent.linearization,
        );
        let robot = problem.partly_authored(&self.result.values);

        let changed =
            intervals
                .estimates(self.asset)
                .into_iter()
                .map(|(place, member, mut estimate)| {
                    let spread = spreads[place].filter(|_| estimate.bounds.is_some());
                    estimate.spread = spread.map(|own| own.range);
                    let is_contested = spread.is_some_and(|own| own.disagree);
                    let evidence = Evidence {
                        is_fitted: true,
                        is_seen: intervals.is_seen(place),
                        is_contested,
                        ..Evidence::default()
                    };
                    (fitted[place], member, estimate, evidence)
                });
        let unchanged = self.restored.iter().flat_map(|(&index, &reason)| {
            variables[index].members.iter().map(move |&member| {
                let mut estimate = Estimate::unchanged(member, self.asset, Verdict::Unknown);
                if let Restored::Disputed(range) = reason {
                    estimate.spread = Some(range);
                }
                let evidence = Evidence {
                    is_seen: reason != Restored::Unseen,
                    is_contested: estimate.spread.is_some(),
                    ..Evidence::default()
                };
                (index, member, estimate, evidence)
            })
        });
        let judged =
            |(index, member, estimate, evidence): (usize, Parameter, Estimate, Evidence)| {
                let mut case = Case {
                    member,
                    variable: &variables[index],
                    size: natural_size(member, &variables[index], &robot),
                    estimate,
                    evidence,
                    remedies: Vec::new(),
                    allowance: 0.0,
                };
                let marginal = marginals
                    .get(&member)
                    .filter(|_| evidence.is_seen || evidence.is_fitted);
                case.hear(&caveats);
                if let Some(marginal) = marginal {
                    case.find_range(marginal.range, marginal.is_learned, self.rivals);
                }
                let partners = match self.restored.get(&index) {
                    Some(&Restored::DampingIsViscous(twin)) => vec![twin],
                    _ if case.evidence.verdict() == Verdict::Weak => {
                        marginal.map(|own| own.partners.clone()).unwrap_or_default()
                    }
                    _ => Vec::new(),
                };
                let partners: Vec<Parameter> = partners
                    .iter()
                    .map(|&other| variables[other].members[0])
                    .collect();
                (member, case.close(&partners, excess, self.asset))
            };
        Ok(Assessed {
            estimates: changed.chain(unchanged).map(judged).collect(),
            promises,
            backlash,
        })
    }

    fn marginals(&self) -> Result<(BTreeMap<Parameter, Marginal>, BTreeMap<Term, f64>)> {
        let (space, variables) = (self.survey, &self.survey.problem.variables);
        let terms = space.terms_in(&self.best.values);
        // Gains that stay as authored are confirmed by masses that do too, and by nothing else.
        let has_authored_masses = !given(&self.best.values)
            .iter()
            .any(|&index| variables[index].kind() == ParameterType::LinkMass);
        let is_confirmable = |index: usize| {
            has_authored_masses
                && variables[index].kind() == ParameterType::JointStiffness
                && self.restored.contains_key(&index)
        };
        // Who names a gain in a selection does not know it.
        let is_doubted_gain = |index: usize| {
            space.roles[index] == Role::Required && variables[index].kind().is_gain()
        };
        let is_uncertain = |index: usize| {
            self.best.values[index].is_some()
                || is_nuisance(&variables[index])
                || is_doubted_gain(index)
        };
        let used: Vec<usize> = (0..variables.len())
            .filter(|&index| is_uncertain(index) || is_confirmable(index))
            .collect();
        let values: Values = used
            .iter()
            .map(|&index| {
                self.best.values[index].or_else(|| {
                    (!is_uncertain(index)).then(|| variables[index].authored_coordinate())
                })
            })
            .collect();
        let descent = &self.best.descent;
        let equations = JointEquations::new(
            space.problem.with_variables(&used),
            &values,
            &descent.best.errors,
            &descent.noise,
        )?;
        let uncertain: Vec<usize> = (0..used.len())
            .filter(|&place| is_uncertain(used[place]))
            .collect();
        let given_gains = equations.covariance(&uncertain);
        let free_gains = (uncertain.len() < used.len())
            .then(|| equations.covariance(&(0..used.len()).collect::<Vec<_>>()));

        // Where the model lacks something, a nuisance parameter that predicts nothing would only
        // be drawn towards imitating that.
        let is_telling = |index: usize| {
            space.is_at_noise(self.best)
                || space
                    .term(index)
                    .is_some_and(|term| self.promising.contains(&term))
        };
        let mut moving = uncertain.clone();
        let is_fitted = |place: usize| self.best.values[used[place]].is_some();
        moving.retain(|&place| is_fitted(place) || is_telling(used[place]));
        let shift = equations.shift(if moving.iter().all(|&place| is_fitted(place)) {
            &[]
        } else {
            &moving
        });

        let propagation = Propagation::new(&equations.problem, &equations.point);
        let mut marginals = BTreeMap::new();
        for (place, &index) in used.iter().enumerate() {
            if self.result.values[index].is_none() && !self.restored.contains_key(&index) {
                continue;
            }
            let covariance = free_gains
                .as_ref()
                .filter(|_| !is_uncertain(index))
                .unwrap_or(&given_gains);
            for &member in &variables[index].members {
                let derivatives = propagation.derivatives(member);
                let deviation = deviation_along(&derivatives, covariance);
                let centre = propagation.value(member) + derivatives.dot(&shift);
                let prior = derivatives
                    .component_mul(&DVector::from_column_slice(&equations.deviations))
                    .norm();
                let marginal = Marginal {
                    range: range_about(
                        centre,
                        COVERAGE_FACTOR * deviation,
                        &variables[index],
                        member,
                    ),
                    is_learned: deviation <= LEARNED * prior,
                    partners: confounded_with(covariance, place)
                        .into_iter()
                        .map(|other| used[other])
                        .collect(),
                };
                if (centre + deviation).is_finite() {
                    marginals.insert(member, marginal);
                }
            }
        }
        let mut promises = BTreeMap::new();
        if space.is_at_noise(self.best) {
            let validation = CrossValidation::new(
                &equations.problem.variables,
                &equations.point,
                &equations.linearization,
            );
            promises = Screening::new(used, &self.best.values, validation).promises(space, &terms);
        }
        Ok((marginals, promises))
    }
}
