//! Judges a reopened layer against the asset, and makes the report of that.

use super::inputs::Inputs;
use super::spec::RunSpec;
use crate::diagnostic::{Code, Diagnostic, Result, Severity, name_list, rounded};
use crate::identify::{
    Band, Comparison, Disturbance, Estimate, Experiment, Fit, Score, Signal, Verdict,
    disturbances_in, divergence,
};
use crate::model::{Articulation, Parameter, ParameterType};
use crate::report::{ConditionsRecord, DisturbanceRecord, REPORT_VERSION, Report};

/// The share by which a value may change in being stored in 32 bits, in the stage's units.
const STORAGE_ERROR: f64 = 1e-5;
/// Training RMSE times this is more than new motion of the same kind explains.
const OVERFITTED: f64 = 3.0;

/// The untuned and the tuned robot's scores, without the samples that `disturbances` cover.
fn scores(
    robots: [&Articulation; 2],
    experiments: &[Experiment],
    disturbances: &[Disturbance],
    cutoff: f64,
) -> Result<[Score; 2]> {
    let score = |side: usize| Score::outside(disturbances, robots[side], experiments, cutoff);
    let (untuned, tuned) = rayon::join(|| score(0), || score(1));
    Ok([untuned?, tuned?])
}

/// Judges the layer as it was `reopened`, and so without what the fit found of the recordings.
pub fn judge(
    spec: &RunSpec,
    inputs: &Inputs,
    fit: &Fit,
    reopened: &Articulation,
    cutoff: f64,
) -> Result<Report> {
    let (margins, experiments) = (&spec.acceptance, inputs.judged());
    let has_holdout = !inputs.holdout.is_empty();
    let compare = |scores: &[Score; 2]| {
        let source =
            has_holdout.then(|| name_list(experiments.iter().map(|own| &own.recording.name)));
        margins.compare(&inputs.robot, experiments, scores.each_ref(), source)
    };
    let robots = [&inputs.robot, reopened];
    let as_recorded = robots.map(|robot| robot.as_recorded(&fit.robot));
    let judged = scores(robots, experiments, &[], cutoff)?;
    let (trained, held_out_disturbances) = if has_holdout {
        (
            scores(robots, &inputs.training, &[], cutoff)?,
            disturbances_in(&as_recorded[1], experiments, cutoff)?,
        )
    } else {
        (judged.clone(), Vec::new())
    };
    let comparison = compare(&judged);
    let primary = comparison.primary;

    let mut objections = margins.objections(&comparison, &inputs.weights);
    objections.extend(margins.explains_little(&comparison, reopened, experiments));
    if has_holdout {
        objections.extend(margins.fails_training(trained.each_ref(), primary));
    }
    let parameters = fit.estimates.iter().map(|(parameter, _)| *parameter);
    let lost =
        parameters.filter(|&own| own.kind.is_written() && !is_held(own, &fit.robot, reopened));
    let lost = name_list(lost.map(|parameter| parameter.label(reopened)));
    if !lost.is_empty() {
        objections.push(format!("the reopened layer does not hold {lost}"));
    }

    let mut findings = [&inputs.findings[..], &fit.findings].concat();
    if let Some(experiment) = judged[0].diverged().map(|index| &experiments[index]) {
        let untuned = experiment.situate(inputs.robot.clone());
        findings.push(Diagnostic {
            severity: Severity::Warning,
            ..divergence("the untuned asset", &untuned, &experiment.recording)
        });
    }
    let training_rmse = trained[1].rmse(primary).filter(|rmse| rmse.is_finite());
    findings.extend(overfitting(&comparison, training_rmse));
    findings.extend(collapsed(&comparison, &fit.estimates));

    let overall =
        |robots: [&Articulation; 2], experiments: &[Experiment], disturbances: &[Disturbance]| {
            scores(robots, experiments, disturbances, cutoff).map(|scores| compare(&scores).overall)
        };
    let with_recording_terms =
        (as_recorded[0] != inputs.robot).then(|| overall(as_recorded.each_ref(), experiments, &[]));
    let without_conditions = experiments.iter().any(Experiment::has_conditions).then(|| {
        let plain: Vec<_> = experiments
            .iter()
            .map(Experiment::without_conditions)
            .collect();
        overall(robots, &plain, &[])
    });
    let disturbed = if has_holdout {
        &held_out_disturbances
    } else {
        &fit.disturbances
    };
    let without_disturbances =
        (!disturbed.is_empty()).then(|| overall(robots, experiments, disturbed));
    let disturbances = [(&fit.disturbances, false), (&held_out_disturbances, true)]
        .into_iter()
        .flat_map(|(all, holdout)| {
            all.iter()
                .cloned()
                .map(move |stretch| DisturbanceRecord { stretch, holdout })
        });

    let all_experiments = inputs.training.iter().chain(&inputs.holdout);
    Ok(Report {
        schema_version: REPORT_VERSION,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        accepted: objections.is_empty(),
        objections,
        next_steps: Vec::new(),
        simulation: inputs.simulation(&spec.stage),
        recipe: spec
            .select
            .is_empty()
            .then(|| spec.recipe_name().to_owned()),
        model: fit.model.clone(),
        parameters: fit.estimates.iter().map(|(_, own)| own.clone()).collect(),
        cutoff: (primary == Signal::Torque).then_some(cutoff),
        validation_comparison: comparison,
        training_rmse,
        conditions: (all_experiments.filter(|experiment| experiment.has_conditions()))
            .map(|experiment| ConditionsRecord::of(experiment, &inputs.robot))
            .collect(),
        without_conditions: without_conditions.transpose()?,
        with_recording_terms: with_recording_terms.transpose()?,
        disturbances: disturbances.collect(),
        without_disturbances: without_disturbances.transpose()?,
        implied: implied(
            fit.estimates.iter().map(|own| own.0),
            &inputs.robot,
            &fit.robot,
        )
        .map(|own| Estimate {
            fitted: own.get(&fit.robot),
            ..Estimate::unchanged(own, &inputs.robot, Verdict::Unknown)
        })
        .collect(),
        given_gains: inputs.given_gains(),
        rebased_from: None,
        also: Vec::new(),
        pins: Default::default(),
        searches: fit.searches.clone(),
        telemetry: inputs.sources.clone(),
        findings,
    })
}

/// The mass properties of the links that differ between two robots, but for those `listed`.
pub fn implied(
    listed: impl Iterator<Item = Parameter>,
    authored: &Articulation,
    edited: &Articulation,
) -> impl Iterator<Item = Parameter> {
    let listed: Vec<Parameter> = listed.collect();
    let kinds = ParameterType::fittable().filter(|kind| kind.is_inertial());
    let all = kinds.flat_map(|kind| kind.parameters(authored));
    all.filter(move |own| {
        authored.links[own.target].inertia != edited.links[own.target].inertia
            && !listed.contains(own)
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
            .remedy("check that the robot ran with the same gains and load in both; if it did, train on more varied motion, or select fewer parameters")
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
    let left = |band: &&Band| band.change.tuned.unwrap_or(0.0);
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
