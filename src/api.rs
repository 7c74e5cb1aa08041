//! What Rust programs can call. Every type is opaque, so that the inside stays free to change.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::diagnostic::{self, Code, Progress};
use crate::document::Document;
use crate::run::{self, ApplyOptions, Written, on_threads};
use crate::writeback::{self, Change, Target};
use crate::{identify, report};

/// Why something could not run. Its `Display` form names the file, the place and the remedy.
///
/// A fit that is not accepted, or a check that finds the data wanting, is no error.
#[derive(Clone, Debug)]
pub struct Error(diagnostic::Error);

impl Error {
    /// A stable name for the kind of error, such as `missing-layer` or `output-exists`.
    pub fn code(&self) -> &str {
        self.0.diagnostic().code.as_str()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}

/// Each call has threads of its own, one for each core unless `RAYON_NUM_THREADS` says otherwise.
fn call<T: Send>(work: impl FnOnce() -> diagnostic::Result<T> + Send) -> Result<T, Error> {
    on_threads(0, work).map_err(Error)
}

/// The whole configuration of a fit.
///
/// The methods set the most common options. [`RunSpec::parse`] and [`RunSpec::read`] reach all.
#[derive(Clone, Debug)]
#[must_use]
pub struct RunSpec(run::RunSpec);

impl RunSpec {
    /// The default run for a robot's USD file, still without recordings.
    pub fn new(stage: impl AsRef<Path>) -> Self {
        Self(run::RunSpec::new(stage.as_ref().to_owned()))
    }

    /// Reads a run spec's file. Its paths start from the file's folder.
    pub fn read(file: impl AsRef<Path>) -> Result<Self, Error> {
        run::RunSpec::read(file.as_ref()).map(Self).map_err(Error)
    }

    /// Reads a run spec's text, JSON or YAML. Its paths start from `folder`.
    ///
    /// ```
    /// let text = "{schema_version: 1, stage: arm.usda, telemetry: train.csv, select: joint_friction}";
    /// assert!(usdtune::RunSpec::parse(text, "robots/arm").is_ok());
    ///
    /// let error = usdtune::RunSpec::parse("{schema_version: 1}", ".").unwrap_err();
    /// assert_eq!(error.code(), "run-spec");
    /// ```
    pub fn parse(text: &str, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let path = folder.as_ref().join("(text)");
        let document = Document::parse(text.to_owned(), &path, Code::RunSpec);
        let spec = document.and_then(|parsed| run::RunSpec::from_document(parsed, &path, None));
        spec.map(Self).map_err(Error)
    }

    /// Adds a recording to fit: CSV, MCAP, a ROS 2 bag or a LeRobot dataset.
    pub fn telemetry(mut self, path: impl AsRef<Path>) -> Self {
        self.0.telemetry.push(path.as_ref().to_owned().into());
        self
    }

    /// Adds a recording to judge the result on. Without any, the last fifth of the telemetry is.
    pub fn holdout(mut self, path: impl AsRef<Path>) -> Self {
        self.0.holdout.push(path.as_ref().to_owned().into());
        self
    }

    /// Says what to fit, by a built-in recipe's name or a recipe's file. It replaces any selection
    /// and weights that the spec had.
    pub fn recipe(mut self, name: &str) -> Self {
        (self.0.select, self.0.residuals) = (Vec::new(), None);
        self.0.recipe = Some(name.to_owned());
        self
    }

    /// Judges the data and what it can tell, without fitting or writing.
    pub fn check(&self) -> Result<CheckReport, Error> {
        call(|| run::check(&self.0, &Progress::default())).map(CheckReport)
    }

    /// Fits, judges the layer as reopened from disk, and fills the folder `out`, which must be
    /// empty or new. After an error nothing is left there.
    pub fn fit(&self, out: impl AsRef<Path>) -> Result<Report, Error> {
        let out = out.as_ref();
        let report = call(|| run::fit(&self.0, out, false, &Progress::default()))?;
        let out = out.to_owned();
        Ok(Report { report, out })
    }
}

/// What a check found. Its `Display` form is what `usdtune check` prints.
#[derive(Clone, Debug)]
pub struct CheckReport(report::CheckReport);

impl CheckReport {
    /// No finding is an error, and the data sees every selected parameter.
    pub fn is_ok(&self) -> bool {
        self.0.ok
    }

    /// All of it, as `schemas/check-report.v1.schema.json` describes.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self.0))
    }
}

impl fmt::Display for CheckReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.summary())
    }
}

/// What a fit found. Its `Display` form is what `usdtune fit` prints.
#[derive(Clone, Debug)]
pub struct Report {
    report: report::Report,
    out: PathBuf,
}

impl Report {
    /// Whether the layer beats the asset on the data that the run was judged on.
    pub fn is_accepted(&self) -> bool {
        self.report.accepted
    }

    /// The layer, which opens as a stage. Only an accepted run has one.
    pub fn tuned_layer(&self) -> Option<PathBuf> {
        self.is_accepted().then(|| self.out.join(run::TUNED))
    }

    /// Every selected parameter, the joints' first.
    pub fn parameters(&self) -> impl Iterator<Item = Parameter<'_>> {
        self.report.parameters.iter().map(Parameter)
    }

    /// All of it: the text of the run's `report.json`.
    pub fn to_json(&self) -> String {
        self.report.text_for(&self.out)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report.summary())
    }
}

/// One parameter's result. Numbers are in [`Parameter::unit`].
#[derive(Clone, Copy, Debug)]
pub struct Parameter<'a>(&'a identify::Estimate);

impl<'a> Parameter<'a> {
    /// As in `joint_friction:elbow` or `link_com.z:forearm`.
    pub fn name(&self) -> &'a str {
        &self.0.name
    }

    /// An SI unit, such as `N·m`.
    pub fn unit(&self) -> &'a str {
        &self.0.unit
    }

    /// As authored; `None` for a bound that the asset lacks.
    pub fn initial(&self) -> Option<f64> {
        self.0.initial
    }

    /// After the fit; `None` for a bound that is still not there.
    pub fn fitted(&self) -> Option<f64> {
        self.0.fitted
    }

    /// The low and the high end; `None` for a value that stays as authored. It allows for noise,
    /// not for what the model lacks.
    pub fn interval_95(&self) -> Option<[f64; 2]> {
        self.0.interval_95
    }

    /// Whether the data pins it down. [`Report::to_json`] tells the other verdicts apart.
    pub fn is_identifiable(&self) -> bool {
        self.0.verdict == identify::Verdict::Identifiable
    }
}

fn files(changes: &[Change]) -> Vec<PathBuf> {
    let written = Written::of(changes, false).files;
    written.into_iter().map(|file| file.path).collect()
}

/// Moves the edits of the accepted run in the folder `run` into its asset, as `usdtune apply`
/// does by default. Gives the files that changed; after an error, none has.
pub fn apply(run: impl AsRef<Path>) -> Result<Vec<PathBuf>, Error> {
    let options = ApplyOptions {
        target: Target::Defining,
        dry_run: false,
        allow_no_holdout: false,
        tolerance: run::TOLERANCE,
    };
    let folder = run.as_ref();
    call(|| run::apply(folder, &options, &Progress::default())).map(|done| files(&done.changes))
}

/// Undoes the last apply to `stage`, and gives the files that changed.
pub fn rollback(stage: impl AsRef<Path>) -> Result<Vec<PathBuf>, Error> {
    let undone = writeback::rollback(stage.as_ref(), false);
    undone.map(|undone| files(&undone.changes)).map_err(Error)
}
