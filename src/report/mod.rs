//! The records of a fit and of a check, as JSON, as text for a terminal and as pages.

mod check;
mod ensemble;
mod excitation;
mod grouping;
mod next_step;
pub mod page;
pub mod probe;
mod summary;
mod view;
pub mod web;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use check::{CHECK_VERSION, CheckReport, Prospect};
pub use ensemble::{EnsembleReport, MemberReplays};
pub use excitation::ExcitationReport;
pub use next_step::NextStep;
pub use summary::gain_text;
pub use view::{REPORT_PAGE, VIEW_FILES, View, shown_recordings};

use crate::diagnostic::{Diagnostic, rounded};
use crate::identify::{
    Changes, Comparison, Disturbance, Estimate, Experiment, ModelTerm, Search, Signal,
};
use crate::model::{ActuatorRuntime, Articulation, Engine, Feedforward};
use crate::paths;
use crate::telemetry::{Provenance, Quality};
use crate::usd::StageOptions;
use crate::writeback::Pins;

pub const REPORT_VERSION: u32 = 1;

/// What a fit found, and whether it holds. Paths start from the report's folder.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// 1. Fields may be added within a version.
    pub schema_version: u32,
    pub tool_version: String,
    pub accepted: bool,
    /// Why it is not accepted.
    pub objections: Vec<String>,
    /// At most three, the most useful first.
    #[serde(default)]
    pub next_steps: Vec<NextStep>,
    #[serde(flatten)]
    pub simulation: Simulation,
    /// `null` if the parameters were selected directly.
    pub recipe: Option<String>,
    /// Each term that was selected or tried.
    #[serde(default)]
    pub model: Vec<ModelTerm>,
    pub parameters: Vec<Estimate>,
    /// The asset against the layer as it was reopened from disk.
    pub validation_comparison: Comparison,
    /// Hz, of the filter that efforts were compared through.
    pub cutoff: Option<f64>,
    /// The tuned asset's RMSE of the primary signal on the training data.
    pub training_rmse: Option<f64>,
    /// What was declared of the recordings. It applied to both replays, and is not in the layer.
    pub conditions: Vec<ConditionsRecord>,
    /// The comparison without those conditions.
    pub without_conditions: Option<Changes>,
    /// The comparison with what the fit found of the recordings, such as encoder offsets or a
    /// payload, on both sides. No layer holds that.
    #[serde(default)]
    pub with_recording_terms: Option<Changes>,
    #[serde(default)]
    pub disturbances: Vec<DisturbanceRecord>,
    /// The comparison without the disturbed stretches. The verdict is on the whole.
    #[serde(default)]
    pub without_disturbances: Option<Changes>,
    /// The other mass properties of each link that the fit changed. A tensor scales with its mass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub implied: Vec<Estimate>,
    /// By joint, the stiffness and damping of a drive that the asset lacked, or had capped at zero,
    /// and that was declared or recorded.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub given_gains: BTreeMap<String, (f64, f64)>,
    /// The `pins.run` of the run whose values these are, where they were carried and not fitted.
    /// The untuned asset is then the stage with each parameter at its `initial`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rebased_from: Option<String>,
    /// The tuned layer on the same data, under the other engines that it was written for.
    pub also: Vec<EngineReplay>,
    pub pins: Pins,
    pub searches: Vec<Search>,
    pub telemetry: Vec<SourceRecord>,
    /// Warnings, and assumptions that were safe to make.
    pub findings: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DisturbanceRecord {
    #[serde(flatten)]
    pub stretch: Disturbance,
    /// False for a stretch of the training data, which the fit left out.
    pub holdout: bool,
}

/// A replay as another engine reads the layer and steps it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EngineReplay {
    pub engine: Engine,
    /// s: the step that the run was given, or else the scene's for that engine.
    pub timestep: Option<f64>,
    /// The substeps that the run was given; otherwise there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub substeps: Option<u32>,
    /// In SI units; empty after a failure.
    pub rmse: BTreeMap<Signal, f64>,
    /// Why there are no figures.
    pub failure: Option<String>,
}

/// What was simulated, and how.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Simulation {
    pub stage: PathBuf,
    pub robot: String,
    pub engine: Engine,
    /// s.
    pub timestep: f64,
    pub substeps: u32,
    pub actuator_runtime: ActuatorRuntime,
    /// The asset was read and stepped as in Isaac Lab.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub isaac_lab: bool,
    /// The asset's base floats, and was held fixed.
    pub floating_base_held: bool,
    /// The base followed its measured motion, in the recordings whose conditions say so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub moving_base: bool,
    /// Bodies touch the static surfaces of the stage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub contact: bool,
}

impl Simulation {
    /// The options that read a stage in this way.
    pub fn options(&self) -> StageOptions {
        StageOptions {
            timestep: Some(self.timestep),
            substeps: Some(self.substeps),
            engine: Some(self.engine),
            actuator_runtime: self.actuator_runtime,
            isaac_lab: self.isaac_lab,
            forget_conventions: true,
            ..StageOptions::default()
        }
    }

    pub fn of(stage: &Path, robot: &Articulation) -> Self {
        Self {
            stage: stage.to_owned(),
            robot: robot.path.clone(),
            engine: robot.stepping.engine,
            timestep: robot.stepping.timestep,
            substeps: robot.stepping.substeps,
            actuator_runtime: robot.stepping.runtime,
            isaac_lab: robot.stepping.isaac_lab,
            floating_base_held: robot.floating_base && !robot.contact.frees_base,
            moving_base: false,
            contact: robot.contact.enabled,
        }
    }
}

impl fmt::Display for Simulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}, engine {}, step {} s",
            self.robot,
            self.engine,
            rounded(self.timestep, 4)
        )?;
        if self.substeps > 1 {
            write!(f, " in {} substeps", self.substeps)?;
        }
        if self.isaac_lab {
            f.write_str(", as in Isaac Lab")?;
        }
        if self.actuator_runtime == ActuatorRuntime::NewtonExplicit {
            f.write_str(", explicit actuators")?;
        }
        f.write_str(match (self.moving_base, self.floating_base_held) {
            (true, true) => ", base moved where that was measured, and else held fixed",
            (true, false) => ", base moved as measured",
            (false, true) => ", floating base held fixed",
            (false, false) => "",
        })?;
        f.write_str(if self.contact { ", with contact" } else { "" })
    }
}

/// How one source was read, and what it is like.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceRecord {
    pub path: PathBuf,
    pub provenance: Provenance,
    pub quality: Quality,
}

/// What belonged to one recording.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConditionsRecord {
    pub recording: String,
    pub feedforward: Feedforward,
    /// m/s², world frame.
    pub gravity: Option<[f64; 3]>,
    /// Stiffness and damping by joint, SI.
    pub gains: BTreeMap<String, (f64, f64)>,
    /// Link and kg.
    pub payloads: Vec<(String, f64)>,
    /// The joints whose gains the recording has, row by row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recorded_gains: Vec<String>,
    /// The signals whose motion the base followed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub base_motion: Vec<String>,
}

impl ConditionsRecord {
    pub fn of(experiment: &Experiment, robot: &Articulation) -> Self {
        Self {
            recording: experiment.recording.name.clone(),
            feedforward: experiment.feedforward,
            gravity: experiment.gravity.map(Into::into),
            gains: (experiment.gains.iter())
                .map(|(&joint, &gains)| (robot.joints[joint].name.clone(), gains))
                .collect(),
            payloads: (experiment.payloads.iter())
                .map(|(link, payload)| (robot.links[*link].name.clone(), payload.mass))
                .collect(),
            recorded_gains: experiment.recorded_gains().cloned().collect(),
            base_motion: experiment
                .base
                .iter()
                .flat_map(|own| own.sources())
                .collect(),
        }
    }
}

impl Report {
    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let sources = self.telemetry.iter_mut().map(|source| &mut source.path);
        let findings = self
            .findings
            .iter_mut()
            .filter_map(|finding| finding.file.as_mut());
        sources.chain(findings).chain([&mut self.simulation.stage])
    }

    /// The same, with paths that start from `folder`.
    pub fn seen_from(&self, folder: &Path) -> Self {
        let mut report = self.clone();
        for path in report.paths() {
            *path = paths::relative(path, folder).into();
        }
        for step in &mut report.next_steps {
            step.start_from(folder);
        }
        if let Some(recipe) = report
            .recipe
            .as_mut()
            .filter(|recipe| Path::new(recipe).is_file())
        {
            *recipe = paths::relative(Path::new(recipe), folder);
        }
        report
    }

    /// The report as it is stored in `folder`.
    pub fn text_for(&self, folder: &Path) -> String {
        format!("{:#}\n", serde_json::json!(self.seen_from(folder)))
    }
}
