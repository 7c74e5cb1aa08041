//! The main job: fit, write a layer, reopen it, and judge it on held-out data.

use std::path::Path;

use serde_json::json;

use super::engines;
use super::engines::with_offsets;
use super::inputs::Inputs;
use super::presentation::present;
use super::spec::RunSpec;
use super::spec::recipe::DEFAULT_RECIPE;
use super::store::checkpoint::fit_resumably;
use super::store::folder::Folder;
use super::store::pins::pins_of;
use crate::diagnostic::{Code, Diagnostic, Progress, Result, Stage, name_list, rounded};
use crate::hashes;
use crate::identify::{Comparison, Estimate, Experiment, Fit, Score, Signal, Study, divergence};
use crate::model::{Articulation, Parameter, ParameterType};
use crate::paths;
use crate::report::{ConditionsRecord, REPORT_VERSION, Report, Simulation, VIEW_FILES};
use crate::usd::{self, Edits};
use crate::writeback;

pub const TUNED: &str = writeback::TUNED_LAYER;
pub const EDITS: &str = "edits.usda";
pub const REPORT: &str = "report.json";
pub const RUN_SPEC: &str = "run_spec.json";

/// The report is removed first and written last, so that a folder with one is whole.
pub fn outputs() -> Vec<&'static str> {
    [&[REPORT, TUNED, EDITS, RUN_SPEC][..], &VIEW_FILES].concat()
}

/// The share by which a value may change in being stored in 32 bits, in the stage's units.
const STORAGE_ERROR: f64 = 1e-5;
/// Training RMSE times this is more than new motion of the same kind explains.
const OVERFITTED: f64 = 3.0;

/// Runs `spec` and fills the folder `out`. Nothing is left there if it fails or is cancelled.
pub fn fit(spec: &RunSpec, out: &Path, force: bool, progress: &Progress) -> Result<Report> {
    let mut folder = Folder::open(out, force)?;
    progress.report(Stage::Loading);
    let inputs = Inputs::load(spec)?;
    inputs.refuse_faults()?;
    let stage_files = inputs.asset.files.iter().map(|file| &file.path);
    folder.spare(&outputs(), stage_files.chain(&inputs.telemetry_files))?;
    let mut pins = pins_of(spec, &inputs, out)?;
    let study = Study::new(inputs.task(spec, progress))?;
    let fit = fit_resumably(&study, spec, &inputs)?;

    progress.report(Stage::Validating);
    let stepping = inputs.robot.stepping;
    let also = engines::others(spec, stepping.engine);
    let edits = Edits::between(&inputs.asset, &fit.robot, &also)?;
    let overrides = edits.session_text(&inputs.asset, &json!({}));
    pins.identify(&overrides);
    let provenance = json!({
        "version": 1,
        "tool_version": env!("CARGO_PKG_VERSION"),
        "engine": stepping.engine,
        "timestep": stepping.timestep,
        "validation": if inputs.holdout.is_empty() { crate::identify::NOT_A_HOLDOUT } else { "holdout" },
        "also": (!also.is_empty()).then_some(&also),
        "pins": pins,
    });
    let sublayer = paths::relative(&spec.stage, out);
    let sublayer = if sublayer.starts_with(['.', '/']) {
        sublayer
    } else {
        format!("./{sublayer}")
    };
    let overlay = edits.overlay_text(&inputs.asset, &sublayer, &provenance);
    let session = edits.session_text(&inputs.asset, &provenance);
    let layer = folder.stage(TUNED, &overlay)?;
    folder.stage(EDITS, &session)?;
    let reopened = usd::load(&layer, &spec.stage_options)?;

    let estimates = fit.estimates.iter();
    let fitted: Vec<_> = estimates
        .map(|(_, e)| (e.prim.clone(), e.param_type))
        .collect();
    let unclamped = usd::check_limits(&inputs.asset, &reopened, &spec.stage_options, &fitted)?;

    let replay = |&engine| engines::replay(engine, &layer, spec, &inputs, &fit.robot, study.cutoff);
    let replays: Vec<_> = also.iter().map(replay).collect();
    let reopened = reopened.simulable()?;
    let robots = [&inputs.robot, reopened].map(|robot| with_offsets(robot, &fit.robot));
    let mut report = judge(spec, &inputs, fit, reopened, study.cutoff)?;
    report.findings.extend(edits.findings);
    report.findings.extend(unclamped);
    let doubts = replays
        .iter()
        .filter_map(|replay| engines::poor_transfer(replay, &report.validation_comparison));
    report.findings.extend(doubts);
    (report.also, report.pins) = (replays, pins);
    if report.accepted {
        let layers = [(TUNED, overlay), (EDITS, session)];
        report.pins.layers = layers
            .map(|(name, text)| (name.to_owned(), hashes::sha256(text.as_bytes())))
            .into();
    } else {
        folder.unstage(TUNED);
        folder.unstage(EDITS);
    }
    let stored = report.seen_from(out);
    for (name, text) in present(&stored, &inputs, &robots, &overrides, study.cutoff)? {
        folder.stage(name, text)?;
    }
    folder.stage(RUN_SPEC, spec.text_for(out))?;
    folder.stage(REPORT, report.text_for(out))?;
    progress.checkpoint()?;
    folder.commit(&outputs())?;
    Ok(report)
}

fn compare(
    spec: &RunSpec,
    inputs: &Inputs,
    experiments: &[Experiment],
    robots: [&Articulation; 2],
    cutoff: f64,
) -> Result<(Comparison, Score)> {
    let (untuned, tuned) = rayon::join(
        || Score::of(robots[0], experiments, cutoff),
        || Score::of(robots[1], experiments, cutoff),
    );
    let (untuned, tuned) = (untuned?, tuned?);
    let names = name_list(
        experiments
            .iter()
            .map(|experiment| &experiment.recording.name),
    );
    let source = (!inputs.holdout.is_empty()).then_some(names);
    Ok((
        spec.acceptance
            .compare(&inputs.robot, experiments, [&untuned, &tuned], source),
        untuned,
    ))
}

/// Judges the layer as it was `reopened`.
fn judge(
    spec: &RunSpec,
    inputs: &Inputs,
    fit: Fit,
    reopened: &Articulation,
    cutoff: f64,
) -> Result<Report> {
    let (untuned, tuned) = (
        with_offsets(&inputs.robot, &fit.robot),
        with_offsets(reopened, &fit.robot),
    );
    let experiments = inputs.judged();
    let (compared, trained) = rayon::join(
        || compare(spec, inputs, experiments, [&untuned, &tuned], cutoff),
        || Score::of(&tuned, &inputs.training, cutoff),
    );
    let ((comparison, untuned_score), trained) = (compared?, trained?);

    let mut findings = [inputs.findings.clone(), fit.findings].concat();
    let mut objections = spec.acceptance.objections(&comparison, &inputs.weights);
    if let Some(experiment) = untuned_score.diverged().map(|index| &experiments[index]) {
        let mut finding = divergence(
            "the untuned asset",
            &experiment.situate(untuned.clone()),
            &experiment.recording,
        );
        finding.severity = crate::diagnostic::Severity::Warning;
        findings.push(finding);
    }
    if trained.diverged().is_some() {
        objections.push("the tuned asset's replay of the training data diverges".to_owned());
    }
    let parameters = fit.estimates.iter().map(|(parameter, _)| *parameter);
    let lost: Vec<String> = (parameters.filter(|&p| !is_held(p, &fit.robot, &tuned)))
        .map(|parameter| parameter.label(&tuned))
        .collect();
    if !lost.is_empty() {
        objections.push(format!(
            "the reopened layer does not hold {}",
            name_list(lost)
        ));
    }
    let training_rmse = trained
        .rmse(comparison.primary)
        .filter(|rmse| rmse.is_finite());
    findings.extend(overfitting(&comparison, training_rmse));
    findings.extend(collapsed(&comparison, &fit.estimates));

    let has_offsets = untuned != inputs.robot;
    let mut without_conditions = None;
    if has_offsets || experiments.iter().any(Experiment::has_conditions) {
        let plain: Vec<Experiment> = experiments
            .iter()
            .map(Experiment::without_conditions)
            .collect();
        without_conditions = Some(
            compare(spec, inputs, &plain, [&inputs.robot, reopened], cutoff)?
                .0
                .overall,
        );
    }
    let all_experiments = inputs.training.iter().chain(&inputs.holdout);
    Ok(Report {
        schema_version: REPORT_VERSION,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        accepted: objections.is_empty(),
        objections,
        simulation: Simulation::of(
            &spec.stage,
            &inputs.robot,
            spec.stage_options.actuator_runtime,
        ),
        recipe: spec.select.is_empty().then(|| {
            spec.recipe
                .clone()
                .unwrap_or_else(|| DEFAULT_RECIPE.to_owned())
        }),
        parameters: fit
            .estimates
            .into_iter()
            .map(|(_, estimate)| estimate)
            .collect(),
        cutoff: (comparison.primary == Signal::Torque).then_some(cutoff),
        validation_comparison: comparison,
        training_rmse,
        conditions: (all_experiments.filter(|experiment| experiment.has_conditions()))
            .map(|experiment| ConditionsRecord::of(experiment, &inputs.robot))
            .collect(),
        without_conditions,
        also: Vec::new(),
        pins: Default::default(),
        searches: fit.searches,
        telemetry: inputs.sources.clone(),
        findings,
    })
}

/// Whether `reopened` has the parameter as it is in `fitted`.
pub fn is_held(parameter: Parameter, fitted: &Articulation, reopened: &Articulation) -> bool {
    let (Some(wanted), Some(found)) = (parameter.get(fitted), parameter.get(reopened)) else {
        return false;
    };
    // A fit that finds no effort limit does not remove one that the asset has for another engine.
    if parameter.kind == ParameterType::ActuatorMaxEffort && wanted.is_infinite() {
        return true;
    }
    let size = {
        // The entries of a link's vector or tensor are rounded together.
        let together = parameter
            .kind
            .on(parameter.target)
            .filter(|own| own.kind.is_inertial() || *own == parameter);
        together
            .filter_map(|own| own.get(fitted))
            .map(f64::abs)
            .sum::<f64>()
    };
    wanted == found || (wanted - found).abs() <= STORAGE_ERROR * size + 1e-30
}

fn overfitting(comparison: &Comparison, training_rmse: Option<f64>) -> Option<Diagnostic> {
    let change = comparison.overall.get(&comparison.primary)?;
    let (held_out, trained) = (change.tuned?, training_rmse?);
    // An error that has all but vanished may be any multiple of a smaller one.
    (held_out > OVERFITTED * trained && held_out > 0.02 * change.untuned?).then(|| {
        let message = format!(
            "the tuned {} error is {} on the holdout but {} on the training data",
            comparison.primary,
            rounded(held_out, 3),
            rounded(trained, 3),
        );
        Diagnostic::warning(Code::Overfitting, message)
            .remedy("train on more varied motion, or select fewer parameters")
    })
}

/// A fit that takes all friction away, and still errs, is imitating something that it cannot model.
fn collapsed(comparison: &Comparison, estimates: &[(Parameter, Estimate)]) -> Option<Diagnostic> {
    let is_zero = |joint: usize, kind| {
        estimates
            .iter()
            .any(|(p, e)| *p == Parameter::new(joint, kind) && e.at_bound && e.fitted == Some(0.0))
    };
    let (_, estimate) = estimates.iter().find(|(parameter, _)| {
        parameter.kind == ParameterType::JointFriction
            && is_zero(parameter.target, parameter.kind)
            && is_zero(parameter.target, ParameterType::JointViscousFriction)
    })?;
    let change = comparison.overall.get(&comparison.primary)?;
    let left = |band: &&crate::identify::Band| band.change.tuned.unwrap_or(0.0);
    let worst = comparison
        .bands
        .iter()
        .max_by(|a, b| left(a).total_cmp(&left(b)))?;
    (change.tuned? > 0.25 * change.untuned?).then(|| {
        let band = worst.high.map_or(format!("above {} Hz", worst.low), |high| format!("from {} to {high} Hz", worst.low));
        let message = format!("dry and viscous friction both end at zero while much error remains, most of it {band}");
        Diagnostic::warning(Code::ModelLacksSomething, message)
            .prim(&estimate.prim)
            .remedy("look for what the asset does not model: a compliant gearbox, a delay, or feedforward")
    })
}
