//! Designs what to record, and writes it in the forms that players and `fit` read.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::json;
use strum::VariantArray;

use super::playback::Playback;
use super::spec::RunSpec;
use super::spec::recipe::Recipe;
use super::store::accepted::AcceptedRun;
use super::store::folder::Folder;
use crate::diagnostic::{Code, Diagnostic, Progress, Result};
use crate::excite::{self, Brief, Excitation, JointValue, Wishes};
use crate::model::{Articulation, Engine, Recording};
use crate::report::{ExcitationReport, Simulation};
use crate::telemetry::{self, LoadOptions, Outbound, PlannedCommands};
use crate::usd::{self, Asset, StageOptions};
use crate::writeback;

const TRAJECTORIES: [&str; 3] = ["train", "validation", "session"];
const REPORT: &str = "excitation.json";
const PLOT: &str = "excitation.svg";
const EVENTS: &str = "phase_events.jsonl";
const MANIFEST: &str = "collection_manifest.json";

/// The robot that will play the trajectory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Player<'a> {
    /// The mapping with which its recordings are read. The trajectories get its names and units.
    pub mapping: Option<&'a Path>,
    /// A recording that ends where it stands.
    pub start_from: Option<&'a Path>,
}

/// Designs for the stage, conditions and selection of `spec`, knowing what the run in `from`
/// found, and returns the training trajectory. `out` is a folder, and whether it may hold files.
pub fn excite(
    spec: &RunSpec,
    wishes: &Wishes,
    player: Player,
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
    let outbound = (player.mapping)
        .map(|path| Outbound::read(path, authored))
        .transpose()?;
    let mut read: Vec<PathBuf> = outbound.iter().flat_map(|own| own.files.clone()).collect();
    let mut wishes = wishes.clone();
    if let Some(path) = player.start_from {
        wishes.start_pose = last_pose(path, player.mapping, authored, &mut read)?;
    }
    let wishes = &wishes;
    let file = |name: &str, form: Playback| format!("{name}.{}", form.ending());
    let names: Vec<String> = (TRAJECTORIES.iter())
        .flat_map(|name| Playback::VARIANTS.iter().map(|form| file(name, *form)))
        .collect();
    let names = names.iter().map(String::as_str);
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
            .chain(&read)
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
    let mut report = ExcitationReport::new(
        simulation,
        wishes,
        spec.solver.seed,
        &design,
        &asset.findings,
    );
    if outbound.is_some() {
        let doubt = "that the mapping's names, signs, units and zeros are the robot's";
        report.not_checked.push(doubt.to_owned());
    }
    let translated = |plan: &Recording| match &outbound {
        Some(outbound) => outbound.translate(plan),
        None => Ok(plan.clone()),
    };

    if let (Some(mut folder), Some((path, _))) = (folder, out) {
        let trajectories = [&design.training, &design.validation, &design.session];
        for (name, trajectory) in TRAJECTORIES.into_iter().zip(trajectories) {
            let trajectory = translated(trajectory)?;
            // LeRobot's robots take degrees or shares of travel, and only a mapping says which.
            let forms = Playback::VARIANTS
                .iter()
                .filter(|form| **form != Playback::Lerobot || outbound.is_some());
            for form in forms {
                folder.stage(&file(name, *form), form.text(&trajectory, &report))?;
            }
        }
        let (events, manifest) = phases(&design, wishes);
        folder.stage(EVENTS, events)?;
        folder.stage(MANIFEST, manifest)?;
        folder.stage(PLOT, report.plot(&design.session))?;
        folder.stage(REPORT, report.text_for(path))?;
        progress.checkpoint()?;
        folder.commit(&names)?;
    }
    Ok((translated(&design.training)?, report))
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

/// Where a recording ends: the robot's pose, if it has not moved since.
fn last_pose(
    path: &Path,
    mapping: Option<&Path>,
    robot: &Articulation,
    files: &mut Vec<PathBuf>,
) -> Result<Vec<JointValue>> {
    let options = LoadOptions {
        robot: Some(robot),
        mapping,
        ..LoadOptions::default()
    };
    let mut telemetry = telemetry::load(path, &options)?;
    files.append(&mut telemetry.files);
    let joints = telemetry
        .recordings
        .last()
        .into_iter()
        .flat_map(|own| &own.joints);
    let pose: Vec<JointValue> = joints
        .filter_map(|own| {
            Some(JointValue {
                joints: Some(own.name.clone()),
                value: *own.position.last()?,
            })
        })
        .collect();
    if pose.is_empty() {
        return Diagnostic::error(Code::Pose, "the recording has no joint's position")
            .file(path)
            .remedy("record the joints where they stand, or give --start-pose")
            .fail();
    }
    Ok(pose)
}

/// The log of phase events and the manifest that cut a recording of the session in two.
fn phases(design: &Excitation, wishes: &Wishes) -> (String, String) {
    let (start, length) = (design.lead_in_seconds, design.seconds(&design.session));
    let times = [
        start,
        start + length - design.seconds(&design.validation),
        start + length,
    ];
    let [start, turn, end] = times.map(|time| (time * 1e9).round() / 1e9);
    let phases = [
        ("train", json!(wishes.pattern), start, turn),
        ("validation", json!("moves between poses"), turn, end),
    ];
    let mut events = String::new();
    for (name, _, start, end) in &phases {
        for (event, time) in [("start", start), ("end", end)] {
            let line = json!({"phase": name, "event": event, "split": name, "elapsed_time": time});
            let _ = writeln!(events, "{line}");
        }
    }
    let phases = phases.map(|(name, purpose, start, end)| {
        let [first, last] = [start, end].map(|time| (time * design.rate).round() as usize);
        let commands = PlannedCommands::of(&design.session, first..last + 1);
        json!({"name": name, "split": name, "purpose": purpose, "commands": commands}).to_string()
    });
    (
        events,
        format!("{{\"phases\": [\n{}\n]}}\n", phases.join(",\n")),
    )
}
