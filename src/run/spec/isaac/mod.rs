//! Reads a RunSpec of Isaac Sim's identification extension (its version 2) as one of ours.

mod fields;
mod parameters;

use std::cell::RefCell;
use std::path::Path;

use fields::Fields;

use super::{RunSpec, Source};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::document::Document;
use crate::identify::{Optimizer, Weights};
use crate::model::Engine;
use crate::paths;
use crate::telemetry::Mapping;
use crate::usd;

/// Ours name a stage and list their sources; Isaac's have a section for each.
pub fn is_isaacs(document: &Document) -> bool {
    ["stage", "telemetry", "simulation", "parameters"]
        .iter()
        .any(|key| document.value[key].is_object())
        && !document.value["stage"].is_string()
}

/// `stage` replaces the document's own, which Isaac lets a spec leave empty.
pub fn convert(document: &Document, file: &Path, stage: Option<&Path>) -> Result<RunSpec> {
    let fields = Fields {
        document,
        folder: paths::folder_of(file),
        read: RefCell::default(),
    };
    if fields
        .get::<u64>("schema_version")?
        .is_some_and(|version| version != 2)
    {
        let fault = fields.fault(
            "schema_version",
            "only version 2 of Isaac Sim's RunSpec is read",
        );
        return fault
            .remedy("save it again from Isaac Sim, or start from `usdtune init`")
            .fail();
    }
    let Some(stage) = stage
        .map(Path::to_owned)
        .or(fields.path("stage.input_path")?)
    else {
        let fault = fields.fault("stage.input_path", "no stage is named");
        return fault
            .remedy("set `stage.input_path`, or pass --stage")
            .fail();
    };
    let mut spec = RunSpec {
        recipe: None,
        ..RunSpec::new(stage)
    };
    read_telemetry(&fields, &mut spec)?;
    read_simulation(&fields, &mut spec)?;
    read_solver(&fields, &mut spec)?;

    // The default names a clone that Isaac makes, which is not in the file.
    let mut asset = None;
    if let Some(robot) = fields
        .get::<String>("simulation.robot_prim_path")?
        .filter(|path| !path.is_empty())
    {
        spec.stage_options.robot = Some(robot.clone());
        asset = usd::load(&spec.stage, &spec.stage_options).ok();
        if asset.is_none() {
            spec.stage_options.robot = None;
            let message = format!("the stage has no robot at {robot}, so its only robot is taken");
            spec.findings
                .push(Diagnostic::note(Code::IsaacRunSpec, message));
        }
    }
    let asset = asset.map_or_else(|| usd::load(&spec.stage, &spec.stage_options), Ok)?;
    let engine = asset.robot.stepping.engine;
    if spec.stage_options.engine.is_none() && engine != Engine::Physx {
        let message = format!(
            "the RunSpec names no engine, so the fit is for {engine}, though Isaac Sim's default is PhysX"
        );
        let note = Diagnostic::note(Code::IsaacRunSpec, message);
        spec.findings
            .push(note.remedy("pass --engine physx if the asset will run there"));
    }
    let mapping = spec.mapping.as_deref().map(Mapping::read).transpose()?;
    let order = mapping
        .map(|mapping| mapping.joint_names)
        .unwrap_or_default();
    parameters::read(&fields, &asset, &order, &mut spec)?;

    let unread = fields.unread("", &document.value);
    if !unread.is_empty() {
        let message = format!(
            "these fields of Isaac Sim's RunSpec have no meaning here: {}",
            unread.join(", ")
        );
        spec.findings
            .push(Diagnostic::note(Code::IsaacRunSpec, message));
    }
    for finding in &mut spec.findings {
        finding.file = Some(file.to_owned());
    }
    Ok(spec)
}

fn read_telemetry(fields: &Fields, spec: &mut RunSpec) -> Result<()> {
    spec.mapping = fields.path("telemetry.mapping_path")?;
    let is_dataset = fields.text("telemetry.source_type")? == "lerobot";
    let episode = fields.get("telemetry.lerobot_episode_index")?.unwrap_or(0);
    let start = fields.get("telemetry.time_window.start")?.unwrap_or(0.0);
    let end = fields.get("telemetry.time_window.end")?.unwrap_or(0.0);
    let source = Source {
        episodes: if is_dataset {
            vec![episode]
        } else {
            Vec::new()
        },
        chunks: fields.get("telemetry.chunks")?.unwrap_or_default(),
        chunk_manifest: fields.path("telemetry.chunk_manifest_path")?,
        time_window: (end > start).then_some((start, end)),
        command_alignment_seconds: fields
            .get("telemetry.command_alignment_seconds")?
            .filter(|&shift| shift != 0.0),
        ..Source::default()
    };
    spec.telemetry.extend(
        fields
            .path("telemetry.source_path")?
            .map(|path| Source { path, ..source }),
    );
    // A fit is always judged on held-out data here, so only the share is Isaac's to say.
    let share = fields.get::<f64>("telemetry.auto_split_train_fraction")?;
    if let (Some(true), Some(share)) = (fields.get("telemetry.auto_split")?, share) {
        spec.holdout_fraction = ((1.0 - share) * 1e9).round() / 1e9;
    }
    Ok(())
}

fn read_simulation(fields: &Fields, spec: &mut RunSpec) -> Result<()> {
    let backends = [
        fields.text("simulation.engine")?,
        fields.text("simulation.physics_backend")?,
    ];
    spec.stage_options.engine = match backends.each_ref().map(String::as_str) {
        ["newton", _] | [_, "newton"] => Some(Engine::Newton),
        [_, "physx"] => Some(Engine::Physx),
        _ => None,
    };
    spec.stage_options.actuator_runtime = fields
        .get("simulation.actuator_runtime")?
        .unwrap_or_default();
    spec.solver.promote = fields.text("simulation.explicit_actuator_policy")? == "promote_selected";
    if spec.stage_options.engine == Some(Engine::Newton) {
        spec.stage_options.substeps = fields
            .get("simulation.newton.mujoco_substeps")?
            .filter(|&count| count != 1);
        spec.conditions.feedforward = fields.get("simulation.newton.feedforward")?;
    }
    Ok(())
}

fn read_solver(fields: &Fields, spec: &mut RunSpec) -> Result<()> {
    let solver = &mut spec.solver;
    solver.optimizer = fields.get("solver.optimizer")?.unwrap_or_default();
    solver.max_iterations = fields
        .get("solver.max_iterations")?
        .unwrap_or(solver.max_iterations);
    let seed = match solver.optimizer {
        Optimizer::CmaEs => fields.get("solver.cma_seed")?,
        Optimizer::Bayesian => fields.get("solver.bo_seed")?,
        Optimizer::GradientDescent => fields.get("solver.gd_seed")?,
        _ => None,
    };
    solver.seed = seed.unwrap_or(0);
    if fields.document.value["residuals"].is_object() {
        spec.residuals = Some(Weights {
            position: fields.get("residuals.position_weight")?.unwrap_or(1.0),
            velocity: fields.get("residuals.velocity_weight")?.unwrap_or(1.0),
            torque: fields.get("residuals.torque_weight")?.unwrap_or(0.0),
            end_effector_pose: fields
                .get("residuals.end_effector_pose_weight")?
                .unwrap_or(0.0),
            contact_force: fields.get("residuals.contact_force_weight")?.unwrap_or(0.0),
            by_noise: false,
            ..Weights::default()
        });
    }
    if spec
        .residuals
        .is_some_and(|weights| weights.contact_force > 0.0)
    {
        spec.conditions.contact = Some(true);
    }
    let margins = &mut spec.acceptance;
    margins.relative_noise = fields
        .get("outputs.validation_relative_change_threshold")?
        .unwrap_or(margins.relative_noise);
    margins.absolute_noise = fields
        .get("outputs.validation_absolute_change_threshold")?
        .unwrap_or(margins.absolute_noise);
    Ok(())
}
