//! What can be trusted of each fitted value.

use std::fmt;

use nalgebra::{DMatrix, DVector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identify::least_squares::{Linearization, Problem, definite_inverse};
use crate::identify::parameters::Variable;
use crate::model::{Articulation, Parameter, ParameterType, Subject, Transform};
use crate::signal::{extremes, student_95};

/// A value is identifiable when its interval reaches no further than this share of its size.
const WIDEST_IDENTIFIABLE: f64 = 0.25;
/// Recordings disagree when their own estimates differ by this share of the value.
const DISAGREEMENT: f64 = 0.15;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The data pins it down.
    Identifiable,
    /// The data sees it, but loosely or only together with others.
    Weak,
    /// The fit moved it, but the move may stand in for something else or differs by recording.
    Suspect,
    /// The fit could have moved it, but the data does not force that, so it stays as authored.
    HeldBack,
    /// The data does not see it, so it stays as authored.
    NotIdentifiable,
    /// It could not be assessed.
    Unknown,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Identifiable => "identifiable",
            Self::Weak => "weak",
            Self::Suspect => "suspect",
            Self::HeldBack => "held back",
            Self::NotIdentifiable => "not identifiable",
            Self::Unknown => "unknown",
        })
    }
}

/// One parameter's result. Numbers are in `unit`; `null` stands for a bound that is not there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    /// As in `joint_friction:elbow`.
    pub name: String,
    pub prim: String,
    pub param_type: ParameterType,
    /// Which value of a type that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    pub unit: String,
    /// As authored.
    pub initial: Option<f64>,
    #[serde(rename = "final")]
    pub fitted: Option<f64>,
    /// Allows for correlated residuals, but not for what the model lacks. `null` for a value
    /// that stays as authored, or whose replay only jumps.
    pub interval_95: Option<[f64; 2]>,
    /// The change of this value alone that raises the cost by 10%.
    pub ten_percent_offset: Option<f64>,
    pub verdict: Verdict,
    /// The range that was searched.
    pub bounds: Option<[f64; 2]>,
    pub at_bound: bool,
    /// Parameters that can stand in for it.
    pub confounded_with: Vec<String>,
    /// The lowest and highest of what single recordings say, where there are several.
    pub spread: Option<[f64; 2]>,
    /// What to do about a verdict other than identifiable.
    pub advice: Option<String>,
}

impl Estimate {
    /// Widens the interval, if there is one, to hold `value`.
    pub fn reach_to(&mut self, value: f64) {
        if let Some([low, high]) = &mut self.interval_95 {
            (*low, *high) = (low.min(value), high.max(value));
        }
    }

    /// A parameter that stays as it is in `robot`.
    pub fn unchanged(parameter: Parameter, robot: &Articulation, verdict: Verdict) -> Self {
        let value = parameter.get(robot).filter(|value| value.is_finite());
        let component = parameter.kind.components()[parameter.component];
        Self {
            name: parameter.label(robot),
            prim: parameter.owner(robot).1.to_owned(),
            param_type: parameter.kind,
            component: (!component.is_empty()).then(|| component.to_owned()),
            unit: parameter.unit(robot).to_owned(),
            initial: value,
            fitted: value,
            interval_95: None,
            ten_percent_offset: None,
            verdict,
            bounds: None,
            at_bound: false,
            confounded_with: Vec::new(),
            spread: None,
            advice: None,
        }
    }
}

/// How the errors of the parameters that were fitted together go with each other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Correlation {
    pub parameters: Vec<String>,
    pub matrix: Vec<Vec<f64>>,
}

/// What single recordings say of one variable.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// Lowest and highest, as physical values.
    pub range: [f64; 2],
    /// They differ by more than their own noise explains, and by enough to matter.
    pub disagree: bool,
}

pub struct Assessment<'a> {
    problem: &'a Problem<'a>,
    point: &'a [f64],
    folds: usize,
    /// The data's Hessian's diagonal.
    information: DVector<f64>,
    squares: f64,
    /// Nothing has been fitted yet.
    is_forecast: bool,
    covariance: DMatrix<f64>,
    /// From the model alone, which shows confounding without the jackknife's noise.
    correlation: DMatrix<f64>,
    pub spreads: Vec<Option<Spread>>,
}

impl<'a> Assessment<'a> {
    /// `residual_based`: the point is an optimum, so its residuals say how large the errors are.
    pub fn new(
        problem: &'a Problem<'a>,
        point: &'a [f64],
        linearization: &Linearization,
        residual_based: bool,
    ) -> Self {
        // A prior that only keeps the search tidy must not pass for knowledge.
        let mut loose = linearization.clone();
        for (precision, variable) in loose.precision.iter_mut().zip(&problem.variables) {
            *precision *= if variable.prior_deviation > 1.0 {
                0.01
            } else {
                1.0
            };
        }
        let linearization = &loose;
        let (data, posterior) = (
            linearization.sum(|_| true),
            definite_inverse(linearization.equations().0),
        );
        let deviations = posterior.diagonal().map(f64::sqrt);
        Self {
            problem,
            point,
            folds: linearization.folds.len(),
            information: data.hessian.diagonal(),
            squares: data.squares,
            is_forecast: !residual_based,
            correlation: posterior.component_div(&(&deviations * deviations.transpose())),
            covariance: if residual_based
                && problem
                    .blocks
                    .iter()
                    .any(|block| block.conditioning.remembers_start)
            {
                // A slide is over within a few folds, too few for a jackknife alone.
                linearization.covariance() + posterior
            } else if residual_based {
                linearization.covariance()
            } else {
                posterior
            },
            spreads: if residual_based {
                spreads(&problem.variables, point, linearization)
            } else {
                vec![None; point.len()]
            },
        }
    }

    fn coverage_factor(&self) -> f64 {
        student_95(self.folds.max(3) - 1)
    }

    /// Whether the data says less of a variable than its prior does, even with all others known.
    pub fn is_unseen(&self, index: usize) -> bool {
        let deviation = self.problem.variables[index].prior_deviation;
        self.information[index] * deviation.min(1.0).powi(2) < 0.1
    }

    pub fn verdict(&self, index: usize) -> Verdict {
        let variable = &self.problem.variables[index];
        let reach = self.coverage_factor() * self.covariance[(index, index)].sqrt();
        if !reach.is_finite() {
            Verdict::Unknown
        } else if self.is_unseen(index) {
            // What is still a variable after a fit has moved, and will be written.
            if self.is_forecast {
                Verdict::NotIdentifiable
            } else {
                Verdict::Weak
            }
        } else if self.spreads[index].is_some_and(|spread| spread.disagree) {
            Verdict::Suspect
        } else if reach <= WIDEST_IDENTIFIABLE.min(0.5 * variable.prior_deviation.max(0.3)) {
            Verdict::Identifiable
        } else {
            Verdict::Weak
        }
    }

    /// The variables that can stand in for a weak one, most alike first.
    fn partners(&self, index: usize) -> Vec<usize> {
        let likeness = |other: usize| self.correlation[(index, other)].abs();
        let inflation = self.covariance[(index, index)] * self.information[index];
        let mut partners: Vec<usize> = (0..self.point.len())
            .filter(|&other| {
                other != index && likeness(other) > if inflation > 25.0 { 0.5 } else { 0.9 }
            })
            .collect();
        partners.sort_by(|&a, &b| likeness(b).total_cmp(&likeness(a)));
        partners.truncate(4);
        partners
    }

    /// An estimate for each member of each variable. `authored` gives their initial values.
    pub fn estimates(&self, authored: &Articulation) -> Vec<(Parameter, Estimate)> {
        const NUDGE: f64 = 1e-6;
        let (variables, fitted) = (&self.problem.variables, self.problem.robot(self.point));
        let nudged: Vec<Articulation> = (0..variables.len())
            .map(|index| {
                let mut point = self.point.to_vec();
                point[index] += NUDGE;
                self.problem.robot(&point)
            })
            .collect();
        let mut estimates = Vec::new();
        for (index, variable) in variables.iter().enumerate() {
            let mut verdict = self.verdict(index);
            let partners = if verdict == Verdict::Weak {
                self.partners(index)
            } else {
                Vec::new()
            };
            let at = self.point[index];
            for &member in &variable.members {
                let value = member.get(&fitted).unwrap_or(0.0);
                let slopes = DVector::from_fn(nudged.len(), |v, _| {
                    (member.get(&nudged[v]).unwrap_or(0.0) - value) / NUDGE
                });
                let reach =
                    self.coverage_factor() * slopes.dot(&(&self.covariance * &slopes)).sqrt();
                let reach = reach + self.problem.chatter_allowance(member, value);
                if variable.transform == Transform::LogCholesky && verdict != Verdict::Unknown {
                    // Each entry of a tensor depends on several variables, so it is judged by its own interval.
                    let mut own = (0..variables.len()).filter(|&v| {
                        variables[v].transform == Transform::LogCholesky && slopes[v] != 0.0
                    });
                    let moment = fitted.links[member.target].inertia.tensor.trace() / 3.0;
                    verdict = if own.all(|v| self.is_unseen(v)) && self.is_forecast {
                        Verdict::NotIdentifiable
                    } else if reach < 0.5 * WIDEST_IDENTIFIABLE * moment {
                        Verdict::Identifiable
                    } else {
                        Verdict::Weak
                    };
                }
                let own_scale = variable.transform != Transform::LogCholesky
                    && member.kind != ParameterType::JointStaticFriction
                    && (member == variable.members[0] || !member.kind.is_inertial());
                let bounds =
                    own_scale.then(|| [variable.low, variable.high].map(|at| variable.value(at)));
                let [low, high] = bounds.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
                let offset =
                    (0.1 * self.squares / self.information[index]).sqrt() * slopes[index].abs();
                let estimate = Estimate {
                    fitted: Some(value),
                    interval_95: reach
                        .is_finite()
                        .then(|| [(value - reach).max(low), (value + reach).min(high)]),
                    ten_percent_offset: offset.is_finite().then_some(offset),
                    bounds,
                    at_bound: (at - variable.low).min(variable.high - at) < 1e-6,
                    confounded_with: partners
                        .iter()
                        .map(|&p| variables[p].members[0].label(authored))
                        .collect(),
                    spread: self.spreads[index]
                        .filter(|_| own_scale)
                        .map(|spread| spread.range),
                    advice: advice(
                        verdict,
                        member.kind,
                        partners.first().map(|&p| variables[p].kind()),
                    )
                    .map(str::to_owned),
                    ..Estimate::unchanged(member, authored, verdict)
                };
                estimates.push((member, estimate));
            }
        }
        estimates
    }

    pub fn correlation(&self) -> Correlation {
        let label = |variable: &Variable| variable.members[0].label(&self.problem.base);
        Correlation {
            parameters: self.problem.variables.iter().map(label).collect(),
            matrix: (self.correlation.row_iter())
                .map(|row| {
                    row.iter()
                        .map(|value| (value * 1e3).round() / 1e3 + 0.0)
                        .collect()
                })
                .collect(),
        }
    }
}

/// Each recording's own optimum, one Gauss–Newton step from the common one.
fn spreads(
    variables: &[Variable],
    point: &[f64],
    linearization: &Linearization,
) -> Vec<Option<Spread>> {
    let mut recordings: Vec<usize> = linearization
        .folds
        .iter()
        .map(|fold| fold.recording)
        .collect();
    recordings.sort_unstable();
    recordings.dedup();
    if recordings.len() < 2 {
        return vec![None; point.len()];
    }
    let own: Vec<(DVector<f64>, DVector<f64>)> = (recordings.iter())
        .map(|&recording| {
            let data = linearization.sum(|fold| fold.recording == recording);
            let covariance =
                definite_inverse(data.hessian + DMatrix::from_diagonal(&linearization.precision));
            let step = -&covariance * &data.gradient;
            // What the step explains is no noise; what only the prior decides stays uncertain.
            let left = (1.0 + step.dot(&data.gradient) / data.squares).clamp(0.0, 1.0);
            let prior_only =
                (&covariance * DMatrix::from_diagonal(&linearization.precision) * &covariance)
                    .diagonal();
            (
                step,
                (covariance.diagonal() * left + prior_only).map(f64::sqrt),
            )
        })
        .collect();
    (variables.iter().enumerate())
        .map(|(index, variable)| {
            let sure = own
                .iter()
                .filter(|(_, deviations)| deviations[index] < 0.5 * WIDEST_IDENTIFIABLE);
            let mut seen: Vec<(f64, f64)> = sure
                .map(|(step, deviations)| (step[index], deviations[index]))
                .collect();
            seen.sort_by(|a, b| a.0.total_cmp(&b.0));
            let ([low, _, ..], [.., high]) = (&seen[..], &seen[..]) else {
                return None;
            };
            let (at, gap) = (point[index], high.0 - low.0);
            let slope = (variable.value(at + 1e-6) - variable.value(at)) / 1e-6;
            let value = |step: f64| {
                (variable.value(at) + slope * step)
                    .clamp(variable.value(variable.low), variable.value(variable.high))
            };
            Some(Spread {
                range: extremes([value(low.0), value(high.0)]),
                disagree: gap > DISAGREEMENT && gap > 3.0 * low.1.hypot(high.1),
            })
        })
        .collect()
}

/// The recording that would settle a parameter.
pub fn advice(
    verdict: Verdict,
    kind: ParameterType,
    partner: Option<ParameterType>,
) -> Option<&'static str> {
    use ParameterType::*;
    let pair = |a: fn(ParameterType) -> bool, b: fn(ParameterType) -> bool| {
        partner.is_some_and(|partner| (a(kind) && b(partner)) || (b(kind) && a(partner)))
    };
    let inertial: fn(ParameterType) -> bool = |kind| kind.is_inertial() || kind == JointArmature;
    Some(match verdict {
        Verdict::Identifiable => return None,
        Verdict::Unknown => {
            "make the asset stable first: no slope can be taken from a replay that diverges"
        }
        Verdict::Suspect => {
            "the recordings disagree on it: look for what changed between them, such as temperature, load or gains"
        }
        _ if pair(|k| k == JointDamping, |k| k == JointViscousFriction) => {
            "to tell drive damping from viscous friction, record efforts too, or motion that saturates the drive"
        }
        _ if pair(
            |k| k == JointFriction,
            |k| matches!(k, JointViscousFriction | JointDamping),
        ) =>
        {
            "to tell dry from viscous friction, record both slow and fast motion"
        }
        _ if pair(ParameterType::is_gain, |k| {
            !k.is_gain() && k != ActuatorCommandDelaySeconds
        }) =>
        {
            "to tell gains from the load, record efforts too, or the same motion with a known payload"
        }
        _ if pair(inertial, inertial) => {
            "to tell these masses apart, move all joints at once through different poses, or add a known payload"
        }
        _ => kind.advice()?,
    })
}

impl Problem<'_> {
    /// What is added to each side of a value's interval. Slides that start almost alike end
    /// apart, and the more so the harder the body is tipped; no residual shows that.
    pub(super) fn chatter_allowance(&self, parameter: Parameter, value: f64) -> f64 {
        match parameter.kind.subject() {
            Subject::Collider => value * (0.01 + 0.25 * (value - 0.5).clamp(0.0, 1.0)),
            Subject::Joint if self.has_slip() => 0.03 * value.abs(),
            Subject::Joint | Subject::Link => 0.0,
        }
    }

    pub(super) fn has_slip(&self) -> bool {
        self.blocks
            .iter()
            .any(|block| block.conditioning.least_difference > 0.0)
    }
}
