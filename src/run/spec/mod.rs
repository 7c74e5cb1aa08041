//! The whole configuration of a run, as users store it.

mod isaac;
mod read;
pub mod recipe;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::identify::{Conditions, Margins, Selection, Settings, Weights};
use crate::model::Engine;
use crate::telemetry::Chunk;
use crate::usd::StageOptions;
use crate::{paths, roots};
use recipe::{DEFAULT_RECIPE, IMPLIED_RECIPE, Recipe, check_weights};

pub const SPEC_VERSION: u32 = 1;

/// Everything that decides a run. In a file, paths start from the file's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunSpec {
    /// 1.
    pub schema_version: u32,
    pub stage: PathBuf,
    #[serde(default)]
    pub stage_options: StageOptions,
    /// The training data.
    pub telemetry: Vec<Source>,
    /// Read once, for the verdict. Without any, and without validation chunks, the end of the
    /// training data is held out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holdout: Vec<Source>,
    /// The share that is held out then.
    #[serde(default = "a_fifth")]
    pub holdout_fraction: f64,
    /// For every source that has none of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mapping: Option<PathBuf>,
    /// Of every recording.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// A built-in recipe's name, such as `auto`, or a file. Without any, `drive_calibration_inair`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<String>,
    /// In place of the recipe's selection.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub select: Vec<Selection>,
    /// Added to the selection, each with one value for all that it matches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tie_in_recipe: Vec<Selection>,
    /// In place of the recipe's weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub residuals: Option<Weights>,
    #[serde(default)]
    pub solver: Settings,
    #[serde(default)]
    pub acceptance: Margins,
    /// Other engines to write the values for, and to replay the holdout under.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Engine>,
    /// The SHA-256 that files must have, by path. The run is refused if one differs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub pins: BTreeMap<String, String>,
    /// A file in which the search keeps its state, and from which an interrupted run goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<PathBuf>,
    /// What was assumed in reading it.
    #[serde(skip)]
    pub findings: Vec<Diagnostic>,
}

fn a_fifth() -> f64 {
    0.2
}

/// One file or folder of recorded motion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mapping: Option<PathBuf>,
    /// Of a LeRobot dataset. By default all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub episodes: Vec<u64>,
    /// The stretches to use, each for training or for validation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chunks: Vec<Chunk>,
    /// A file of chunks, a collection manifest or a log of phase events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chunk_manifest: Option<PathBuf>,
    /// Start and end of what to use, s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_window: Option<(f64, f64)>,
    /// Moves the commands later, s, to correct a log that stamps them early.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command_alignment_seconds: Option<f64>,
    /// Of this source alone.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
}

impl From<PathBuf> for Source {
    fn from(path: PathBuf) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }
}

impl RunSpec {
    /// The default run of a stage, still without telemetry.
    pub fn new(stage: PathBuf) -> Self {
        Self {
            schema_version: SPEC_VERSION,
            stage,
            stage_options: StageOptions::default(),
            telemetry: Vec::new(),
            holdout: Vec::new(),
            holdout_fraction: a_fifth(),
            mapping: None,
            conditions: Conditions::default(),
            recipe: Some(DEFAULT_RECIPE.to_owned()),
            select: Vec::new(),
            tie_in_recipe: Vec::new(),
            residuals: None,
            solver: Settings::default(),
            acceptance: Margins::default(),
            also: Vec::new(),
            pins: BTreeMap::new(),
            checkpoint: None,
            findings: Vec::new(),
        }
    }

    pub fn recipe_name(&self) -> &str {
        self.recipe.as_deref().unwrap_or(IMPLIED_RECIPE)
    }

    /// What is to be fitted, given the spec's own recipe.
    pub fn selections(&self, recipe: &Recipe) -> Vec<Selection> {
        let named = if self.select.is_empty() {
            &recipe.select
        } else {
            &self.select
        };
        let tied = self.tie_in_recipe.iter().map(|selection| Selection {
            tied: true,
            ..selection.clone()
        });
        named.iter().cloned().chain(tied).collect()
    }

    /// The text of a file for `folder`.
    pub fn text_for(&self, folder: &Path) -> String {
        let mut spec = self.clone();
        spec.change_paths(|path| paths::relative(path, folder).into());
        format!("{:#}\n", json!(spec))
    }

    /// Every file and folder that it names.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut named = Vec::new();
        self.clone().change_paths(|path| {
            named.push(path.to_owned());
            path.to_owned()
        });
        named
    }

    fn change_paths(&mut self, mut change: impl FnMut(&Path) -> PathBuf) {
        let sources = self.telemetry.iter_mut().chain(&mut self.holdout);
        let sources = sources.flat_map(|s| {
            [
                Some(&mut s.path),
                s.mapping.as_mut(),
                s.chunk_manifest.as_mut(),
            ]
        });
        for path in sources
            .chain([
                Some(&mut self.stage),
                self.mapping.as_mut(),
                self.checkpoint.as_mut(),
            ])
            .flatten()
        {
            *path = change(path);
        }
        let moved = |(path, hash): (String, String)| {
            (change(path.as_ref()).to_string_lossy().into_owned(), hash)
        };
        self.pins = std::mem::take(&mut self.pins)
            .into_iter()
            .map(moved)
            .collect();
        if let Some(file) = self.recipe.as_deref().and_then(Recipe::file) {
            // A misspelt name is left for the message that lists the built-in recipes.
            let moved = change(&file);
            let is_there = |path: &Path| !roots::may_search(path) || path.exists();
            if file.extension().is_some() || is_there(&file) || is_there(&moved) {
                self.recipe = Some(moved.to_string_lossy().into_owned());
            }
        }
    }

    /// Refuses values that no run can have.
    pub fn check(&self) -> Result<()> {
        let (margins, solver) = (&self.acceptance, &self.solver);
        let margins = [
            margins.relative_noise,
            margins.absolute_noise,
            margins.tolerated_regression,
            margins.negligible_share,
            margins.unexplained_share,
        ];
        let (problem, remedy) = if self.telemetry.is_empty() {
            (
                "there is no training data",
                "name a recording: --telemetry PATH",
            )
        } else if !(0.0..=0.9).contains(&self.holdout_fraction) {
            (
                "`holdout_fraction` is out of range",
                "give a share from 0 to 0.9",
            )
        } else if !margins
            .iter()
            .all(|margin| (0.0..f64::INFINITY).contains(margin))
        {
            (
                "a margin of `acceptance` is negative",
                "give margins of zero or more",
            )
        } else if !(1..=100_000).contains(&solver.max_iterations) {
            ("`max_iterations` is out of range", "give from 1 to 100000")
        } else if solver
            .cutoff
            .is_some_and(|cutoff| !(0.1..1e6).contains(&cutoff))
        {
            (
                "`cutoff` is out of range",
                "give a frequency of at least 0.1 Hz",
            )
        } else if solver.promote
            && self.stage_options.actuator_runtime == crate::model::ActuatorRuntime::ImplicitDrive
        {
            (
                "promotion adds NewtonActuators, which the runtime `implicit_drive` leaves out",
                "use --actuator-runtime mixed",
            )
        } else {
            return self.residuals.as_ref().map_or(Ok(()), check_weights);
        };
        Diagnostic::error(Code::RunSpec, problem)
            .remedy(remedy)
            .fail()
    }
}
