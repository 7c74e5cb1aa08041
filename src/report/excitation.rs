//! What `excite` designed, what it checked, and what it did not.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Simulation;
use super::page::{self, Plot, Role};
use crate::diagnostic::{Code, Diagnostic, rounded, table};
use crate::excite::{CLEARANCE, Excitation, JointRecord, Pattern, VERSIONS, Wishes};
use crate::identify::{Estimate, Verdict};
use crate::model::{ParameterType, Recording};
use crate::paths;

const VERSION: u32 = 1;

/// A designed trajectory. Paths start from the report's folder.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ExcitationReport {
    /// 1. Fields may be added within a version.
    pub schema_version: u32,
    #[serde(flatten)]
    pub simulation: Simulation,
    pub pattern: Pattern,
    pub seed: u64,
    /// Of the training trajectory.
    pub seconds: f64,
    pub validation_seconds: f64,
    /// Before each trajectory and again after it, from and to where the robot stands.
    #[serde(default)]
    pub lead_in_seconds: f64,
    /// Rows per second.
    pub rate: f64,
    /// How many robots from the prior's range every trajectory was simulated on.
    pub versions_checked: usize,
    pub joints: Vec<JointRecord>,
    /// What to make sure of before playing it on hardware.
    pub not_checked: Vec<String>,
    pub parameters: Vec<Prediction>,
    pub findings: Vec<Diagnostic>,
}

/// What a fit of the training trajectory is expected to say of one parameter.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Prediction {
    /// As in `joint_friction:elbow`.
    pub name: String,
    pub prim: String,
    pub param_type: ParameterType,
    pub unit: String,
    /// The value that the design assumes.
    pub assumed: Option<f64>,
    /// Around the assumed value, from sensor noise alone. `null` for one that stays as authored.
    pub interval_95: Option<[f64; 2]>,
    pub verdict: Verdict,
    /// Parameters that can stand in for it.
    pub confounded_with: Vec<String>,
}

impl From<Estimate> for Prediction {
    fn from(estimate: Estimate) -> Self {
        Self {
            name: estimate.name,
            prim: estimate.prim,
            param_type: estimate.param_type,
            unit: estimate.unit,
            assumed: estimate.fitted,
            interval_95: estimate.interval_95,
            verdict: estimate.verdict,
            confounded_with: estimate.confounded_with,
        }
    }
}

fn not_checked(wishes: &Wishes, simulation: &Simulation) -> Vec<String> {
    let surroundings = if wishes.floor.is_some() || !wishes.keep_out.is_empty() {
        format!(
            "meshes, tools and any other obstacle: only primitive colliders and boxes with the \
             links' mass properties stay {CLEARANCE} m from those given"
        )
    } else {
        "the floor and all other surroundings (see --floor and --keep-out)".to_owned()
    };
    let start = match wishes.start_pose.is_empty() {
        true => "the way to the starting pose",
        false => "that the robot stands where the lead-in starts",
    };
    let others = [
        "self-collision",
        &surroundings,
        "cables and hoses",
        "heat, jerk, and any limit that neither the asset nor an option gives",
        start,
        "other gains, payloads or mounting than were simulated",
    ];
    let base = "balance: the base was held fixed, so the robot must hang or be clamped";
    let base = simulation.floating_base_held.then_some(base);
    others.into_iter().chain(base).map(str::to_owned).collect()
}

impl ExcitationReport {
    /// `found` is what was found in the asset.
    pub fn new(
        simulation: Simulation,
        wishes: &Wishes,
        seed: u64,
        design: &Excitation,
        found: &[Diagnostic],
    ) -> Self {
        Self {
            schema_version: VERSION,
            not_checked: not_checked(wishes, &simulation),
            simulation,
            pattern: wishes.pattern,
            seed,
            seconds: design.seconds(&design.training),
            validation_seconds: design.seconds(&design.validation),
            lead_in_seconds: design.lead_in_seconds,
            rate: design.rate,
            versions_checked: VERSIONS,
            joints: design.joints.clone(),
            parameters: design.estimates.iter().cloned().map(Into::into).collect(),
            findings: [found, &design.findings].concat(),
        }
    }

    /// The report as it is stored in `folder`.
    pub fn text_for(&self, folder: &Path) -> String {
        let mut report = self.clone();
        let files = report
            .findings
            .iter_mut()
            .filter_map(|own| own.file.as_mut());
        for path in files.chain([&mut report.simulation.stage]) {
            *path = paths::relative(path, folder).into();
        }
        format!("{:#}\n", json!(report))
    }

    /// What must be read before the trajectory is played.
    pub fn caution(&self) -> Diagnostic {
        let items: String = self
            .not_checked
            .iter()
            .map(|own| format!("\n  - {own}"))
            .collect();
        Diagnostic::warning(Code::NotChecked, format!("the trajectory is NOT checked for{items}"))
            .remedy("watch it in a simulator with collisions first; play the `.command` columns, with a hand on the stop button")
    }

    pub fn summary(&self) -> String {
        let number = |value: f64| rounded(value, 3);
        let of = |peak: f64, limit: Option<f64>| match limit {
            Some(limit) => format!("{} of {}", number(peak), number(limit)),
            None => number(peak),
        };
        let heading = [
            "joint",
            "pose",
            "position",
            "velocity",
            "acceleration",
            "effort",
        ];
        let joints = self.joints.iter().map(|joint| {
            vec![
                joint.name.clone(),
                number(joint.pose),
                format!(
                    "{} to {}",
                    number(joint.position[0]),
                    number(joint.position[1])
                ),
                of(joint.velocity, joint.velocity_limit),
                of(joint.acceleration, joint.acceleration_limit),
                of(joint.effort, joint.effort_limit),
            ]
        });
        let parameters = self.parameters.iter().map(|own| {
            let reach = own
                .interval_95
                .zip(own.assumed)
                .map(|([low, high], assumed)| {
                    format!("± {}", rounded((high - assumed).max(assumed - low), 2))
                });
            vec![
                own.name.clone(),
                own.assumed.map(number).unwrap_or_default(),
                reach.unwrap_or_default(),
                own.unit.clone(),
                own.verdict.to_string(),
            ]
        });
        let lead_in = match self.lead_in_seconds {
            0.0 => String::new(),
            seconds => format!(
                ", with {} s from the start to the pose and as long back",
                number(seconds)
            ),
        };
        format!(
            "Designed {} s at {} Hz{lead_in}\nRobot {}\n\nExtremes of training and validation over {} versions of the robot, in SI units\n{}\n\
             Assumed values and predicted 95% intervals\n{}",
            rounded(self.seconds, 6),
            rounded(self.rate, 6),
            self.simulation,
            self.versions_checked,
            table(
                [heading.map(str::to_owned).to_vec()]
                    .into_iter()
                    .chain(joints)
            ),
            table(parameters),
        )
    }

    /// An SVG of each joint's commands and predicted motion in the `session`.
    pub fn plot(&self, session: &Recording) -> String {
        let plots = self.joints.iter().filter_map(|joint| {
            let own = session.joint(&joint.name)?;
            let label = joint.kind.pick("position (rad)", "position (m)");
            let mut plot = Plot::new(joint.name.as_str(), "time (s)", label, &session.time);
            if let Some(command) = &own.command {
                plot = plot.line("command", Role::Command, command);
            }
            Some(plot.line("predicted", Role::Tuned, &own.position))
        });
        let title = format!(
            "Training until {} s, then validation",
            rounded(self.lead_in_seconds + self.seconds, 6)
        );
        page::svg(&title, &plots.collect::<Vec<_>>())
    }
}
