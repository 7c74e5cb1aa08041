//! Seeded versions of a robot, for domain randomization: from a fit, from ranges, or from both.

mod envelope;
mod linear;
mod posterior;
mod strata;
#[cfg(test)]
mod tests;
mod variation;

use std::collections::BTreeMap;

use rand::RngExt;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::envelope::{Envelope, envelopes};
pub use self::linear::mean_of_units;
pub use self::posterior::{Fitted, Origin, Posterior};
pub use self::variation::Variation;
use self::variation::{Dial, Operation, dials};
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::dynamics::stability::unstable_joint;
use crate::identify::is_sound;
use crate::model::{Articulation, Parameter, ParameterType};
use crate::signal::{extremes, random_stream};

/// Draws for one member before the ranges are refused.
const MOST_TRIES: usize = 200;
/// Draws from a fit that its exported ranges are taken from, however many layers are written.
const RANGE_DRAWS: usize = 400;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VariedParameter {
    /// As in `joint_friction:elbow`: its column in `samples.csv`.
    pub name: String,
    pub prim: String,
    pub param_type: ParameterType,
    pub unit: String,
    /// The run's value, or else the stage's.
    pub nominal: f64,
    /// The central 95% of a run's draws, taken to both ends of any range that was given.
    pub range: [f64; 2],
    pub origin: Origin,
}

/// The ends of the central 95% of some values; the extremes of fewer than 40.
fn central(values: &mut [f64]) -> [f64; 2] {
    let outer = values.len() / 40;
    [outer, values.len() - 1 - outer]
        .map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

pub struct Ensemble {
    /// What members vary around.
    pub centre: Articulation,
    pub parameters: BTreeMap<Parameter, Origin>,
    posterior: Option<Posterior>,
    dials: Vec<Dial>,
    seed: u64,
}

impl Ensemble {
    /// With a `posterior`, `centre` is the fitted robot.
    pub fn new(
        mut centre: Articulation,
        posterior: Option<Posterior>,
        [scales, additions]: [&[Variation]; 2],
        promote: bool,
        seed: u64,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let scales = scales.iter().map(|range| (Operation::Scale, range));
        let additions = additions.iter().map(|range| (Operation::Add, range));
        let variations: Vec<_> = scales.chain(additions).collect();
        let dials = dials(&mut centre, &variations, promote, findings)?;
        let fitted = posterior.iter().flat_map(|own| &own.parameters);
        let fitted = fitted.map(|(&own, &origin)| (own, origin));
        let ranged = dials.iter().flat_map(|dial| &dial.members);
        let parameters: BTreeMap<_, _> = fitted
            .chain(ranged.map(|&own| (own, Origin::Range)))
            .collect();
        if parameters.is_empty() {
            return Diagnostic::error(Code::Randomize, "there is nothing to vary")
                .remedy("name a run with --from, or give ranges: --scale TYPE=LOW:HIGH")
                .fail();
        }
        Ok(Self {
            centre,
            parameters,
            posterior,
            dials,
            seed,
        })
    }

    /// The member with this index, which no other member and no thread changes, and how many
    /// draws before it were impossible or unstable.
    pub fn member(&self, index: usize) -> Result<(Articulation, usize)> {
        let (mut random, mut tries) = (random_stream(self.seed, index, 0), 0);
        loop {
            let mut robot = self.centre.clone();
            if let Some(posterior) = &self.posterior {
                robot = posterior.draw(robot, &mut random);
            }
            for (dimension, dial) in self.dials.iter().enumerate() {
                let share = match tries {
                    0 => strata::share(self.seed, dimension, index),
                    _ => random.random(),
                };
                dial.turn(&mut robot, share);
            }
            self.settle(&mut robot);
            match self.fault(&robot) {
                None => return Ok((robot, tries)),
                Some(mut fault) if tries == MOST_TRIES => {
                    fault.message +=
                        &format!(", in the last of {MOST_TRIES} draws that all failed");
                    return fault.fail();
                }
                Some(_) => tries += 1,
            }
        }
    }

    /// Makes drawn values ones that an asset can hold.
    fn settle(&self, robot: &mut Articulation) {
        for parameter in self.parameters.keys() {
            let (value, step) = (parameter.get(robot).unwrap_or(0.0), robot.stepping.timestep);
            if parameter.kind == ParameterType::ActuatorCommandDelaySeconds {
                parameter.set(robot, (value / step).round() * step);
            } else if parameter.kind == ParameterType::JointStaticFriction {
                parameter.set(robot, value.max(robot.joints[parameter.target].friction));
            }
        }
    }

    /// Why a drawn robot is impossible or unstable.
    fn fault(&self, robot: &Articulation) -> Option<Diagnostic> {
        let mut links = robot.links.iter().zip(&self.centre.links);
        let is_body = |inertia: &crate::model::Inertia, before| {
            inertia.mass > 0.0 && inertia.is_possible() && (is_sound(inertia) || !is_sound(before))
        };
        let impossible = links.find(|(link, before)| {
            link.inertia != before.inertia && !is_body(&link.inertia, &before.inertia)
        });
        if let Some((link, _)) = impossible {
            let message = format!("no body has the mass properties drawn for {}", link.name);
            let remedy = "narrow its ranges, or mend its authored inertia: `usdtune lint` shows it";
            return Some(
                Diagnostic::error(Code::ImpossibleInertia, message)
                    .prim(&link.path)
                    .remedy(remedy),
            );
        }
        let mut joints = robot.joints.iter().zip(&self.centre.joints);
        let crossed = joints.find(|(joint, before)| {
            joint.limits != before.limits && joint.limits.low >= joint.limits.high
        });
        if let Some((joint, _)) = crossed {
            let message = format!("the limits drawn for {} cross", joint.name);
            return Some(
                Diagnostic::error(Code::Randomize, message)
                    .prim(&joint.path)
                    .remedy("narrow their ranges"),
            );
        }
        let joint = &robot.joints[unstable_joint(robot)?];
        let step = rounded(robot.stepping.timestep, 3);
        let message = format!("{} is unstable at a step of {step} s", joint.name);
        let remedy = "narrow the ranges of gains and inertias, check the gains with `usdtune lint`, or give a shorter --timestep";
        Some(
            Diagnostic::error(Code::UnstableActuator, message)
                .prim(&joint.path)
                .remedy(remedy),
        )
    }

    /// For each parameter: the central 95% of a fit's draws, taken to both ends of any range.
    pub fn ranges(&self) -> Vec<[f64; 2]> {
        let draws = self.posterior.as_ref().map_or(1, |_| RANGE_DRAWS);
        let ends = |index: usize| {
            let mut robot = self.centre.clone();
            if let Some(posterior) = &self.posterior {
                robot = posterior.draw(robot, &mut random_stream(self.seed, index, 1));
            }
            [0.0, 1.0].map(|share| {
                let mut robot = robot.clone();
                self.dials
                    .iter()
                    .for_each(|dial| dial.turn(&mut robot, share));
                self.settle(&mut robot);
                self.values(&robot)
            })
        };
        let all: Vec<[Vec<f64>; 2]> = (0..draws).into_par_iter().map(ends).collect();
        let range = |column: usize| {
            let at = |end: usize| {
                central(&mut all.iter().map(|draw| draw[end][column]).collect::<Vec<_>>())
            };
            extremes([at(0), at(1)].into_iter().flatten())
        };
        (0..self.parameters.len()).map(range).collect()
    }

    /// A member's values, in the order of the parameters.
    pub fn values(&self, member: &Articulation) -> Vec<f64> {
        let parameters = self.parameters.keys();
        parameters
            .map(|own| own.get(member).unwrap_or(0.0))
            .collect()
    }
}
