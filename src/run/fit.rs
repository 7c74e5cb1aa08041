//! The main job: fit, write a layer, reopen it, and judge it on held-out data.

use std::path::Path;

use serde_json::json;

use super::engines;
use super::inputs::Inputs;
use super::judgement::judge;
use super::layers::{EDITS, StagedLayers, TUNED, record, sublayer_path};
use super::next_steps::{RunFiles, next_steps};
use super::presentation::present;
use super::saturation;
use super::spec::RunSpec;
use super::store::checkpoint::fit_resumably;
use super::store::folder::Folder;
use super::store::pins::pins_of;
use crate::diagnostic::{Progress, Result, Stage};
use crate::identify::{Fit, NOT_A_HOLDOUT, Study};
use crate::report::{Report, VIEW_FILES};
use crate::usd::{self, Edits};
use crate::writeback::{ModelPin, Pins};

pub const REPORT: &str = "report.json";
pub const RUN_SPEC: &str = "run_spec.json";
/// What a folder of edits that were not fitted has in place of a report.
pub const EDIT_SET: &str = "edits.json";

/// The report is removed first and written last, so that a folder with one is whole.
pub fn outputs() -> Vec<&'static str> {
    [&[REPORT, EDIT_SET, TUNED, EDITS, RUN_SPEC][..], &VIEW_FILES].concat()
}

/// A run whose folder is taken and whose inputs are pinned, before it has its values.
pub struct Run<'a> {
    spec: &'a RunSpec,
    inputs: &'a Inputs,
    out: &'a Path,
    folder: Folder,
    pins: Pins,
    /// The run that it carries the values of, if it does not fit them.
    pub rebased_from: Option<String>,
}

/// Runs `spec` and fills the folder `out`. Nothing is left there if it fails or is cancelled.
pub fn fit(spec: &RunSpec, out: &Path, force: bool, progress: &Progress) -> Result<Report> {
    sublayer_path(&spec.stage, out)?;
    let folder = Folder::open(out, force)?;
    progress.report(Stage::Loading);
    let inputs = Inputs::load(spec)?;
    let run = Run::new(spec, &inputs, out, folder)?;
    let study = Study::new(inputs.task(spec, progress))?;
    let mut fit = fit_resumably(&study, spec, &inputs)?;
    inputs.tailor(spec, &mut fit);
    run.conclude(&fit, study.cutoff, progress)
}

impl<'a> Run<'a> {
    pub fn new(
        spec: &'a RunSpec,
        inputs: &'a Inputs,
        out: &'a Path,
        folder: Folder,
    ) -> Result<Self> {
        inputs.refuse_faults()?;
        // The run spec's own check cannot see a runtime that the asset remembers.
        let mut resolved = spec.clone();
        resolved.stage_options = spec
            .stage_options
            .with_conventions_of(&inputs.robot.stepping);
        resolved.check()?;
        let stage_files = inputs.asset.files.iter().map(|file| &file.path);
        folder.spare(&outputs(), stage_files.chain(&inputs.telemetry_files))?;
        let pins = pins_of(spec, inputs, out)?;
        Ok(Self {
            spec,
            inputs,
            out,
            folder,
            pins,
            rebased_from: None,
        })
    }

    /// Writes the values as a layer, judges that, and fills the folder. `cutoff` is in Hz.
    pub fn conclude(self, fit: &Fit, cutoff: f64, progress: &Progress) -> Result<Report> {
        let Self {
            spec,
            inputs,
            out,
            mut folder,
            mut pins,
            rebased_from,
        } = self;
        progress.report(Stage::Validating);
        let stepping = inputs.robot.stepping;
        let also = engines::others(spec, stepping.engine);
        let edits = Edits::between(&inputs.asset, &fit.robot, &also)?;
        let overrides = edits.session_text(&inputs.asset, &json!({}));
        pins.identify(&overrides);
        let record = record(
            &stepping,
            json!({
                "tool_version": env!("CARGO_PKG_VERSION"),
                "validation": if inputs.holdout.is_empty() { NOT_A_HOLDOUT } else { "holdout" },
                "also": (!also.is_empty()).then_some(&also),
                "pins": pins,
            }),
        );
        let (asset, sublayer) = (
            (&inputs.asset, &spec.stage_options),
            sublayer_path(&spec.stage, out)?,
        );
        let StagedLayers {
            path: layer,
            reopened,
            hashes,
        } = StagedLayers::new(&mut folder, &edits, asset, &sublayer, &record)?;
        let model = ModelPin::of(
            &reopened,
            &spec.stage_options,
            &also,
            inputs.robot.contact.enabled,
        );

        let estimates = fit.estimates.iter();
        let fitted: Vec<_> = estimates
            .map(|(_, e)| (e.prim.clone(), e.param_type))
            .collect();
        let unclamped = usd::check_limits(&inputs.asset, &reopened, &spec.stage_options, &fitted)?;

        let replay = |&engine| {
            let plan = engines::planned(engine, spec);
            engines::replay(&plan, &layer, spec, inputs, &inputs.robot, cutoff)
        };
        let (replays, left_out): (Vec<_>, Vec<_>) = also.iter().map(replay).unzip();
        let reopened = reopened.simulable()?;
        let robots = [&inputs.robot, reopened].map(Clone::clone);
        let mut report = judge(spec, inputs, fit, reopened, cutoff)?;
        report.findings.extend(edits.findings);
        report.findings.extend(unclamped);
        report
            .findings
            .extend(saturation::version_doubt(reopened, inputs.judged()));
        report.findings.extend(left_out.into_iter().flatten());
        let doubts = replays
            .iter()
            .filter_map(|replay| engines::poor_transfer(replay, &report.validation_comparison));
        report.findings.extend(doubts);
        (report.also, report.pins, report.rebased_from) = (replays, pins, rebased_from);
        if report.accepted {
            (report.pins.layers, report.pins.model) = (hashes, Some(model));
        } else {
            folder.unstage(TUNED);
            folder.unstage(EDITS);
        }
        let files = RunFiles {
            folder: out,
            spec: &out.join(RUN_SPEC),
            layer: &out.join(TUNED),
        };
        report.next_steps = next_steps(&report, spec, inputs, fit, &files);
        let stored = report.seen_from(out);
        for (name, text) in present(&stored, inputs, &robots, &overrides, cutoff)? {
            folder.stage(name, text)?;
        }
        folder.stage(RUN_SPEC, spec.text_for(out))?;
        folder.stage(REPORT, report.text_for(out))?;
        progress.checkpoint()?;
        folder.commit(&outputs())?;
        Ok(report)
    }
}
