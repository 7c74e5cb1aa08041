//! Designs what to record, and writes it in the forms that players and `fit` read.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::json;
use strum::VariantArray;

use super::spec::RunSpec;
use super::spec::recipe::Recipe;
use super::store::accepted::AcceptedRun;
use super::store::folder::Folder;
use crate::diagnostic::{Error, Progress, Result};
use crate::excite::{self, Brief, Excitation, Wishes};
use crate::model::{Articulation, Engine, Recording};
use crate::report::{ExcitationReport, Simulation};
use crate::telemetry::write_csv;
use crate::usd::{self, Asset, StageOptions};
use crate::writeback;

const TRAJECTORIES: [&str; 3] = ["train", "validation", "session"];
const REPORT: &str = "excitation.json";
const PLOT: &str = "excitation.svg";
const EVENTS: &str = "phase_events.jsonl";
const MANIFEST: &str = "collection_manifest.json";

/// Designs for the stage, conditions and selection of `spec`, knowing what the run in `from`
/// found, and returns the training trajectory. `out` is a folder, and whether it may hold files.
pub fn excite(
    spec: &RunSpec,
    wishes: &Wishes,
    from: Option<&Path>,
    out: Option<(&Path, bool)>,
    progress: &Progress,
) -> Result<(Recording, ExcitationReport)> {
    let folder = out
        .map(|(path, force)| Folder::open(path, force))
        .transpose()?;
    let accepted = from.map(|run| AcceptedRun::load(run, spec)).transpose()?;
    let asset = match &accepted {
        Some(accepted) => accepted.asset.clone(),
        None => writeback::load(&spec.stage, &spec.stage_options)?,
    };
    let authored = asset.simulable()?;
    let robot = accepted
        .as_ref()
        .map_or(authored, |accepted| &accepted.tuned);
    let names = TRAJECTORIES.map(|name| [format!("{name}.csv"), format!("{name}.yaml")]);
    let names = names.as_flattened().iter().map(String::as_str);
    let names: Vec<&str> = [REPORT, PLOT, EVENTS, MANIFEST]
        .into_iter()
        .chain(names)
        .collect();
    if let Some(folder) = &folder {
        let recordings = accepted.iter().flat_map(|own| &own.inputs.telemetry_files);
        let inputs: Vec<&PathBuf> = asset
            .files
            .iter()
            .map(|file| &file.path)
            .chain(recordings)
            .collect();
        folder.spare(&names, inputs)?;
    }

    let recipe = Recipe::load(spec.recipe_name())?;
    let demanded = !spec.select.is_empty();
    let design = excite::excite(&Brief {
        robot,
        readings: &readings(&asset, &spec.stage_options),
        rated_efforts: &asset.rated_efforts(),
        wishes,
        conditions: &spec.conditions,
        selections: &spec.selections(&recipe),
        demanded,
        weights: spec.residuals.unwrap_or(recipe.residuals),
        earlier: accepted.as_ref().map_or(&[], |own| &own.inputs.training),
        cutoff: accepted.as_ref().map_or(f64::INFINITY, |own| own.cutoff),
        seed: spec.solver.seed,
        progress,
    })?;
    let simulation = Simulation::of(&spec.stage, robot);
    let report = ExcitationReport::new(
        simulation,
        wishes,
        spec.solver.seed,
        &design,
        &asset.findings,
    );

    if let (Some(mut folder), Some((path, _))) = (folder, out) {
        let trajectories = [&design.training, &design.validation, &design.session];
        for (name, trajectory) in TRAJECTORIES.into_iter().zip(trajectories) {
            let mut csv = Vec::new();
            write_csv(trajectory, &mut csv).map_err(|cause| Error::io("write", path, &cause))?;
            folder.stage(&format!("{name}.csv"), csv)?;
            folder.stage(
                &format!("{name}.yaml"),
                joint_trajectory(trajectory, &report),
            )?;
        }
        let (events, manifest) = phases(&design, wishes);
        folder.stage(EVENTS, events)?;
        folder.stage(MANIFEST, manifest)?;
        folder.stage(PLOT, report.plot(&design.session))?;
        folder.stage(REPORT, report.text_for(path))?;
        progress.checkpoint()?;
        folder.commit(&names)?;
    }
    Ok((design.training, report))
}

/// The robot as each engine reads it. A limit that only one of them knows is still the hardware's.
fn readings(asset: &Asset, options: &StageOptions) -> Vec<Articulation> {
    let read = |engine| {
        let options = StageOptions {
            engine: Some(engine),
            ..options.clone()
        };
        usd::survey(&asset.stage, &options).unwrap_or_default()
    };
    let all = Engine::VARIANTS.iter().copied().flat_map(read);
    let robots = all.map(|other| other.robot);
    robots
        .filter(|robot| robot.path == asset.robot.path)
        .collect()
}

/// A `trajectory_msgs/JointTrajectory`. It has positions only: velocities would make some
/// controllers add a feedforward that was not simulated.
fn joint_trajectory(trajectory: &Recording, report: &ExcitationReport) -> String {
    let joints = trajectory.joints.iter();
    let (names, commands): (Vec<&String>, Vec<&Vec<f64>>) = joints
        .filter_map(|joint| Some((&joint.name, joint.command.as_ref()?)))
        .unzip();
    let mut text = String::from(
        "# trajectory_msgs/msg/JointTrajectory. Move the robot slowly to the first point before playing it.\n",
    );
    for unchecked in &report.not_checked {
        let _ = writeln!(text, "# Not checked: {unchecked}.");
    }
    let _ = writeln!(text, "joint_names: {}\npoints:", json!(names));
    for (row, time) in trajectory.time.iter().enumerate() {
        // Without an exponent, which YAML 1.1 readers may take for text.
        let positions: Vec<String> = commands
            .iter()
            .map(|own| format!("{:.12}", own[row]))
            .collect();
        let nanoseconds = (time * 1e9).round() as u64;
        let _ = writeln!(
            text,
            "- positions: [{}]\n  time_from_start: {{sec: {}, nanosec: {}}}",
            positions.join(", "),
            nanoseconds / 1_000_000_000,
            nanoseconds % 1_000_000_000,
        );
    }
    text
}

/// The log of phase events and the manifest that cut a recording of the session in two.
fn phases(design: &Excitation, wishes: &Wishes) -> (String, String) {
    let end = design.session.duration();
    let turn = ((end - design.validation.duration()) * 1e9).round() / 1e9;
    let phases = [
        ("train", json!(wishes.pattern), 0.0, turn),
        ("validation", json!("moves between poses"), turn, end),
    ];
    let mut events = String::new();
    for (name, _, start, end) in &phases {
        for (event, time) in [("start", start), ("end", end)] {
            let line = json!({"phase": name, "event": event, "split": name, "elapsed_time": time});
            let _ = writeln!(events, "{line}");
        }
    }
    let phases =
        phases.map(|(name, purpose, ..)| json!({"name": name, "split": name, "purpose": purpose}));
    (events, format!("{:#}\n", json!({"phases": phases})))
}
