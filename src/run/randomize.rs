//! Writes an ensemble: a stage for each member, a table of their values, and their ranges.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde_json::json;

use super::engines;
use super::inputs::Inputs;
use super::judgement::is_held;
use super::layers::{record, sublayer_path};
use super::spec::RunSpec;
use super::store::accepted::{AcceptedRun, Tuned, refuse_other_robot};
use super::store::edit_set::EditSet;
use super::store::folder::Folder;
use super::values::fleet;
use crate::diagnostic::{Code, Diagnostic, Error, Progress, Result, Severity, name_list};
use crate::export;
use crate::identify::{Experiment, Purpose};
use crate::model::{Articulation, Domain, ParameterType};
use crate::randomize::{Ensemble, Fitted, Posterior, Variation, envelopes};
use crate::report::{EnsembleReport, MemberReplays, Simulation};
use crate::roots;
use crate::usd::{self, Asset, Edits};
use crate::writeback;

const REPORT: &str = "ensemble.json";
const PAGE: &str = "ensemble.html";
const TABLE: &str = "samples.csv";
const ISAAC_LAB: &str = "isaac_lab.json";
const MUJOCO: &str = "mujoco.json";
const LAYER_PREFIX: &str = "sample_";
/// Members that the holdout is replayed on, and that the report's 3D replay shows.
const REPLAYED: usize = 200;
const SHOWN: usize = 8;
/// Members that are in memory at once.
const AT_ONCE: usize = 256;

/// What to draw.
#[derive(Clone, Debug)]
pub struct Draws {
    pub count: u32,
    /// An accepted run to draw from, with its correlations, or a fleet.
    pub from: Option<PathBuf>,
    /// Multiplies that run's deviations.
    pub widen: Option<f64>,
    pub scale: Vec<Variation>,
    pub add: Vec<Variation>,
    /// Whether to add a NewtonActuator where a delay or an integral gain needs one.
    pub promote: bool,
}

/// What an ensemble is made from and judged on.
struct Basis {
    asset: Asset,
    centre: Articulation,
    posterior: Option<Posterior>,
    /// The prim and type of each value that the run fitted.
    fitted: Vec<(String, ParameterType)>,
    holdout: Vec<Experiment>,
    /// Hz.
    cutoff: f64,
    recordings: Vec<PathBuf>,
    findings: Vec<Diagnostic>,
}

impl Basis {
    fn of_run(run: &Path, spec: &RunSpec, widening: f64, progress: &Progress) -> Result<Self> {
        let accepted = AcceptedRun::load(run, spec)?;
        let disturbances = accepted.run.report.disturbances.iter();
        let left_out: Vec<_> = disturbances
            .filter(|own| !own.holdout)
            .map(|own| own.stretch.clone())
            .collect();
        let fitted = Fitted {
            robot: &accepted.tuned,
            authored: &accepted.inputs.robot,
            experiments: &accepted.inputs.training,
            disturbances: &left_out,
            selections: &accepted.inputs.selections,
            estimates: &accepted.run.report.parameters,
            weights: accepted.inputs.weights,
            cutoff: accepted.cutoff,
        };
        Ok(Self {
            posterior: Some(Posterior::new(&fitted, widening, progress)?),
            fitted: accepted.run.tuning().fitted,
            asset: accepted.asset,
            centre: accepted.tuned,
            holdout: accepted.inputs.holdout,
            cutoff: accepted.cutoff,
            recordings: accepted.inputs.telemetry_files,
            findings: accepted.notes,
        })
    }

    fn of_fleet(folder: &Path, fleet: &EditSet, spec: &RunSpec, widening: f64) -> Result<Self> {
        let tuning = fleet.tuning(folder);
        let Tuned {
            own, tuned, notes, ..
        } = Tuned::of(&tuning)?;
        let mut basis = Self::of_stage(spec)?;
        refuse_other_robot(&basis.asset, [&own, &tuned], &spec.stage)?;
        basis.centre = tuned.robot;
        let values: BTreeMap<_, _> = fleet
            .values
            .iter()
            .filter_map(|own| Some((own.find(&basis.centre)?, &own.by_unit)))
            .collect();
        let unit = |index: usize| {
            let mut robot = basis.centre.clone();
            for (parameter, by_unit) in &values {
                by_unit
                    .get(index)
                    .inspect(|&&value| parameter.set(&mut robot, value));
            }
            robot
        };
        let units: Vec<Articulation> = (0..fleet.units.len().max(2)).map(unit).collect();
        let parameters = values.into_keys().collect();
        basis.posterior = Some(Posterior::of_fleet(
            &basis.centre,
            &units,
            &parameters,
            widening,
        ));
        basis.fitted = tuning.fitted;
        basis.findings.extend(notes);
        Ok(basis)
    }

    fn of_stage(spec: &RunSpec) -> Result<Self> {
        if spec.holdout.is_empty() {
            let asset = writeback::load(&spec.stage, &spec.stage_options)?;
            return Ok(Self {
                centre: asset.simulable()?.clone(),
                findings: asset.findings.clone(),
                asset,
                posterior: None,
                fitted: Vec::new(),
                holdout: Vec::new(),
                cutoff: f64::INFINITY,
                recordings: Vec::new(),
            });
        }
        let mut spec = spec.clone();
        spec.telemetry = std::mem::take(&mut spec.holdout);
        let inputs = Inputs::load_uncut(&spec, Purpose::Compare { finds_gains: false })?;
        inputs.refuse_faults()?;
        Ok(Self {
            cutoff: spec.solver.cutoff_for(&inputs.training),
            asset: inputs.asset,
            centre: inputs.robot,
            posterior: None,
            fitted: Vec::new(),
            holdout: inputs.training,
            recordings: inputs.telemetry_files,
            findings: inputs.findings,
        })
    }
}

/// Fills the folder `out` for the stage and holdout of `spec`. Nothing is left there if it fails.
pub fn randomize(
    spec: &RunSpec,
    draws: &Draws,
    out: &Path,
    force: bool,
    progress: &Progress,
) -> Result<EnsembleReport> {
    let sublayer = sublayer_path(&spec.stage, out)?;
    let mut folder = Folder::open(out, force)?;
    let widening = draws.from.as_ref().map(|_| draws.widen.unwrap_or(1.0));
    let mut basis = match draws.from.as_ref().zip(widening) {
        Some((from, widening)) => match fleet::find(from, None)? {
            Some((folder, fleet)) => Basis::of_fleet(&folder, &fleet, spec, widening)?,
            None => Basis::of_run(from, spec, widening, progress)?,
        },
        None => Basis::of_stage(spec)?,
    };
    let (ranges, seed) = ([&draws.scale[..], &draws.add], spec.solver.seed);
    let (centre, posterior) = (basis.centre.clone(), basis.posterior.take());
    let ensemble = Ensemble::new(
        centre,
        posterior,
        ranges,
        draws.promote,
        seed,
        &mut basis.findings,
    )?;

    let earlier_layers = layers_in(out)?;
    let owned = [REPORT, PAGE, TABLE, ISAAC_LAB, MUJOCO].into_iter();
    let owned: Vec<&str> = owned
        .chain(earlier_layers.iter().map(String::as_str))
        .collect();
    let stage_files = basis.asset.files.iter().map(|file| &file.path);
    folder.spare(&owned, stage_files.chain(&basis.recordings))?;

    let layers = Layers {
        spec,
        asset: &basis.asset,
        ensemble: &ensemble,
        fitted: &basis.fitted,
        sublayer: &sublayer,
        out,
    };
    let count = draws.count as usize;
    let redrawn = layers.stage(count, &mut folder, &mut basis.findings, progress)?;
    let simulation = Simulation::of(&spec.stage, &basis.centre);
    let mut report = EnsembleReport::new(simulation, &ensemble, count, seed, widening, redrawn);
    report.findings.splice(0..0, basis.findings);

    let (mut bands, mut replays) = (Vec::new(), None);
    if !basis.holdout.is_empty() {
        let members = (0..count.min(REPLAYED)).into_par_iter();
        let members: Vec<_> = members
            .map(|index| Ok(ensemble.member(index)?.0))
            .collect::<Result<_>>()?;
        bands = envelopes(&members, &basis.holdout, basis.cutoff, progress)?;
        report.judge(&bands, &basis.centre, members.len());
        let driven = basis
            .holdout
            .iter()
            .find(|experiment| experiment.domain == Domain::Motion);
        replays = driven.map(|experiment| MemberReplays {
            measured: &experiment.recording,
            members: (members.iter().take(SHOWN))
                .filter_map(|own| experiment.replay(own).ok())
                .collect(),
        });
    }
    let (robot, ranges) = (&basis.asset.robot, &report.parameters);
    folder.stage(ISAAC_LAB, export::ranges::isaac_lab(&ensemble, ranges))?;
    folder.stage(MUJOCO, export::ranges::mujoco(&ensemble, ranges, robot))?;
    folder.stage(PAGE, report.html(out, &basis.centre, &bands, replays))?;
    folder.stage(REPORT, report.text_for(out))?;
    progress.checkpoint()?;
    folder.commit(&owned)?;
    Ok(report)
}

/// The layers that an earlier ensemble left in a folder.
fn layers_in(folder: &Path) -> Result<Vec<String>> {
    let entries =
        roots::read_dir(folder).map_err(|cause| Error::io("read the folder", folder, &cause))?;
    let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let is_layer = |name: &String| {
        let index = name
            .strip_prefix(LAYER_PREFIX)
            .and_then(|rest| rest.strip_suffix(".usda"));
        index.is_some_and(|index| index.parse::<u32>().is_ok())
    };
    Ok(names.filter(is_layer).collect())
}

struct Layers<'a> {
    spec: &'a RunSpec,
    asset: &'a Asset,
    ensemble: &'a Ensemble,
    fitted: &'a [(String, ParameterType)],
    /// The stage, as a layer in `out` names it.
    sublayer: &'a str,
    out: &'a Path,
}

impl Layers<'_> {
    /// Stages `count` layers and their table, and returns how many draws were given up.
    fn stage(
        &self,
        count: usize,
        folder: &mut Folder,
        findings: &mut Vec<Diagnostic>,
        progress: &Progress,
    ) -> Result<usize> {
        let (ensemble, stepping) = (self.ensemble, self.asset.robot.stepping);
        let also = engines::others(self.spec, stepping.engine);
        let layer = |index: usize| -> Result<_> {
            let (member, redrawn) = ensemble.member(index)?;
            let edits = Edits::between(self.asset, &member, &also)?;
            let sample = json!({"sample": {"seed": self.spec.solver.seed, "index": index}});
            let text = edits.overlay_text(self.asset, self.sublayer, &record(&stepping, sample));
            Ok((member, redrawn, text, edits.findings))
        };

        let unwritable =
            |cause: csv::Error| Error::io("write", &self.out.join(TABLE), &cause.into());
        let mut table = csv::Writer::from_writer(Vec::new());
        let labels = ensemble
            .parameters
            .keys()
            .map(|own| own.label(&ensemble.centre));
        (table.write_record(["layer".to_owned()].into_iter().chain(labels))).map_err(unwritable)?;
        let (digits, mut given_up) = ((count - 1).to_string().len().max(4), 0);
        for first in (0..count).step_by(AT_ONCE) {
            progress.checkpoint()?;
            let indices = first..count.min(first + AT_ONCE);
            let layers: Vec<_> = indices.clone().into_par_iter().map(layer).collect();
            for (index, layer) in indices.zip(layers) {
                let (member, redrawn, text, found) = layer?;
                let name = format!("{LAYER_PREFIX}{index:0digits$}.usda");
                let path = folder.stage(&name, text)?;
                if index == 0 {
                    findings.extend(self.reopen(&path, &member)?);
                    findings.extend(
                        found
                            .into_iter()
                            .filter(|own| own.severity > Severity::Note),
                    );
                }
                table
                    .serialize((name, ensemble.values(&member)))
                    .map_err(unwritable)?;
                given_up += redrawn;
            }
        }
        table.flush().map_err(|cause| unwritable(cause.into()))?;
        folder.stage(TABLE, table.get_ref())?;
        Ok(given_up)
    }

    /// All layers are written alike, so one shows whether the asset takes their values.
    fn reopen(&self, layer: &Path, member: &Articulation) -> Result<Vec<Diagnostic>> {
        let options = &self.spec.stage_options;
        let reopened = usd::load(layer, options)?;
        let drawn = self.ensemble.parameters.keys();
        let drawn = drawn.map(|own| (own.owner(member).1.to_owned(), own.kind));
        let asked_for: Vec<_> = drawn.chain(self.fitted.iter().cloned()).collect();
        let unclamped = usd::check_limits(self.asset, &reopened, options, &asked_for)?;
        let reopened = reopened.simulable()?;
        let written = self.ensemble.parameters.keys();
        let written = written.filter(|own| own.kind.is_written());
        let lost = written.filter(|&&own| !is_held(own, member, reopened));
        match name_list(lost.map(|own| own.label(member))) {
            names if names.is_empty() => Ok(unclamped),
            names => Diagnostic::error(
                Code::CannotWrite,
                format!("a reopened layer does not hold {names}"),
            )
            .file(&self.spec.stage)
            .remedy("leave these out of the ranges")
            .fail(),
        }
    }
}
