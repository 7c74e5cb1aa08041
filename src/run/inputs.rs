//! Loads what a run spec names, and divides the recordings into training and validation.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::spec::recipe::{ContactUse, Recipe};
use super::spec::{RunSpec, Source};
use crate::diagnostic::{Code, Diagnostic, Progress, Result, Severity, name_list, rounded};
use crate::hashes;
use crate::identify::{
    Conditions, Estimate, Experiment, Fit, NOT_A_HOLDOUT, Purpose, Selection, Task, Weights,
    has_sharp_motion, unlike_recorded_gains,
};
use crate::model::{ActuatorRuntime, Articulation, Domain, Engine, ParameterType, Recording};
use crate::report::{Simulation, SourceRecord};
use crate::telemetry::{
    self, Chunking, Clock, LoadOptions, Quality, Role, Segment, Telemetry, hold_out_end,
};
use crate::usd::{Asset, BASE_HELD};
use crate::writeback;

/// s. Less than this, held out or left for training, proves nothing.
const SHORTEST_SPLIT: f64 = 1.0;

const BEYOND_SHARP_MOTION: &str = "the motion has sharp accelerations already: record the motors' efforts too, or a motion that `usdtune excite` designs";

pub struct Inputs {
    pub asset: Asset,
    /// The asset's robot, with a drive wherever gains were declared for a joint without any.
    pub robot: Articulation,
    pub training: Vec<Experiment>,
    /// Empty if there is too little data to hold any out.
    pub holdout: Vec<Experiment>,
    pub selections: Vec<Selection>,
    pub chooses_terms: bool,
    pub weights: Weights,
    contact: ContactUse,
    pub sources: Vec<SourceRecord>,
    /// Every file that telemetry was read from, mappings and manifests included.
    pub telemetry_files: Vec<PathBuf>,
    pub findings: Vec<Diagnostic>,
}

/// A source, its quality and the doubts about it.
type Checked = (Telemetry, Quality, Vec<Diagnostic>);

fn load_asset(spec: &RunSpec) -> Result<Asset> {
    spec.check()?;
    let asset = writeback::load(&spec.stage, &spec.stage_options)?;
    check_demanded(spec)?;
    Ok(asset)
}

impl Inputs {
    pub fn load(spec: &RunSpec) -> Result<Self> {
        Self::for_asset(load_asset(spec)?, spec)
    }

    /// The spec's recordings, matched to an asset that is loaded already.
    pub fn for_asset(asset: Asset, spec: &RunSpec) -> Result<Self> {
        let mut inputs = Self::without_telemetry(asset, spec)?;
        let (mut segments, mut circumstances) = (Vec::new(), Vec::new());
        let sources: Vec<&Source> = spec.telemetry.iter().chain(&spec.holdout).collect();
        let read: Vec<_> = sources
            .par_iter()
            .map(|own| inputs.read(own, spec))
            .collect();
        for (index, (source, read)) in sources.into_iter().zip(read).enumerate() {
            let mut telemetry = inputs.admit(source, read?);
            let clock = telemetry.provenance.clock;
            let cut = telemetry.cut(&Chunking {
                chunks: &source.chunks,
                manifest: source.chunk_manifest.as_deref(),
                window: source.time_window,
            })?;
            inputs.findings.extend(cut.findings);
            inputs.telemetry_files.extend(cut.files);
            for mut piece in cut.segments {
                if index >= spec.telemetry.len() {
                    piece.chunk.role = Role::Validation;
                }
                segments.push(piece);
                circumstances.push((source.conditions.over(&spec.conditions), clock));
            }
        }
        let is_held_out = |piece: &Segment| piece.chunk.role == Role::Validation;
        if segments.iter().all(is_held_out) {
            return Diagnostic::error(Code::Chunks, "every chunk is for validation")
                .file(&spec.telemetry[0].path)
                .remedy("give at least one the role `train`")
                .fail();
        }
        if spec.holdout_fraction > 0.0 && !segments.iter().any(is_held_out) {
            hold_out_end(&mut segments, 1.0 - spec.holdout_fraction, SHORTEST_SPLIT);
        }
        // A piece that was cut in two has its halves where the role changes.
        if let Some(half) = segments
            .iter()
            .position(is_held_out)
            .filter(|_| segments.len() > circumstances.len())
        {
            circumstances.insert(half, circumstances[half - 1].clone());
        }

        // Training first: it is the training data's gains that a joint without any is given.
        let mut segments: Vec<_> = segments.into_iter().zip(circumstances).collect();
        segments.sort_by_key(|(piece, _)| is_held_out(piece));
        let finds_gains = inputs
            .selections
            .iter()
            .any(|s| s.param_type == ParameterType::JointStiffness);
        for (piece, (conditions, clock)) in segments {
            let held_out = is_held_out(&piece);
            let mut experiment = inputs.experiment(
                piece.recording,
                &conditions,
                Purpose::Compare { finds_gains },
            )?;
            experiment.weight = piece.chunk.weight;
            experiment.has_synthetic_time = clock == Clock::Synthetic;
            if held_out {
                &mut inputs.holdout
            } else {
                &mut inputs.training
            }
            .push(experiment);
        }
        inputs.check_holdout();
        Ok(inputs)
    }

    /// The spec's telemetry as it was recorded, all in `training`: no chunks and no holdout.
    pub fn load_uncut(spec: &RunSpec, purpose: Purpose) -> Result<Self> {
        let mut inputs = Self::without_telemetry(load_asset(spec)?, spec)?;
        for source in &spec.telemetry {
            for recording in inputs.admit(source, inputs.read(source, spec)?).recordings {
                let experiment = inputs.experiment(
                    recording,
                    &source.conditions.over(&spec.conditions),
                    purpose,
                )?;
                inputs.training.push(experiment);
            }
        }
        Ok(inputs)
    }

    fn without_telemetry(asset: Asset, spec: &RunSpec) -> Result<Self> {
        let recipe = Recipe::load(spec.recipe_name())?;
        let selections = spec.selections(&recipe);
        // Neither a material nor a prop shows anything without contact.
        let needs_contact = asset.robot.joints.is_empty()
            || (recipe.contact == ContactUse::Never || !spec.select.is_empty())
                && selections
                    .iter()
                    .any(|s| s.param_type == ParameterType::MaterialFriction);
        Ok(Self {
            contact: if needs_contact {
                ContactUse::Always
            } else {
                recipe.contact
            },
            robot: asset.simulable()?.clone(),
            findings: [&spec.findings[..], &asset.findings].concat(),
            asset,
            training: Vec::new(),
            holdout: Vec::new(),
            selections,
            chooses_terms: recipe.chooses_terms && spec.select.is_empty(),
            weights: spec.residuals.unwrap_or(recipe.residuals),
            sources: Vec::new(),
            telemetry_files: Vec::new(),
        })
    }

    fn read(&self, source: &Source, spec: &RunSpec) -> Result<Checked> {
        let options = LoadOptions {
            robot: Some(&self.asset.robot),
            mapping: source.mapping.as_deref().or(spec.mapping.as_deref()),
            episodes: &source.episodes,
            command_alignment_seconds: source.command_alignment_seconds.unwrap_or(0.0),
        };
        let telemetry = telemetry::load(&source.path, &options)?;
        let (quality, doubts) = telemetry.check_quality(&self.asset.robot);
        Ok((telemetry, quality, doubts))
    }

    /// Takes note of a source that has been read.
    fn admit(&mut self, source: &Source, (mut telemetry, quality, doubts): Checked) -> Telemetry {
        self.findings.append(&mut telemetry.findings);
        self.findings.extend(doubts);
        self.telemetry_files.append(&mut telemetry.files);
        self.sources.push(SourceRecord {
            path: source.path.clone(),
            provenance: telemetry.provenance.clone(),
            quality,
        });
        telemetry
    }

    /// What holds for many recordings is said once.
    fn experiment(
        &mut self,
        recording: Recording,
        conditions: &Conditions,
        purpose: Purpose,
    ) -> Result<Experiment> {
        let mut found = Vec::new();
        let mut experiment =
            Experiment::new(&mut self.robot, recording, conditions, purpose, &mut found)?;
        // A drive that the recording has given to a joint runs as the asset's own do.
        let is_explicit = self.robot.stepping.runtime == ActuatorRuntime::NewtonExplicit;
        for actuator in self
            .robot
            .joints
            .iter_mut()
            .flat_map(|own| &mut own.actuator)
        {
            actuator.explicit |= is_explicit;
        }
        found.extend(unlike_recorded_gains(
            &self.asset.robot,
            &experiment.recording,
        ));
        let by_recipe = match self.contact {
            ContactUse::WhereRecorded => experiment.recording.has_forces(),
            other => other == ContactUse::Always,
        };
        if conditions.contact.unwrap_or(by_recipe) {
            experiment.add_contact(&self.robot, purpose, &mut found)?;
            self.robot.contact.enabled = true;
        } else if experiment.recording.joints.is_empty() {
            return Diagnostic::error(
                Code::NoPositions,
                "the recording has poses, and no joint's position",
            )
            .file(&experiment.recording.source)
            .remedy("record the joints too; for a body that moves freely, pass --contact")
            .fail();
        } else {
            if conditions.contact.is_none() {
                found.extend(experiment.ignored_forces());
            }
            experiment.follow_base(&self.robot, conditions, &mut found)?;
        }
        found.extend(experiment.unused_body_signals(&self.robot, conditions, purpose));
        if experiment.base.is_some() {
            self.findings.retain(|finding| finding.message != BASE_HELD);
        }
        if experiment
            .contact
            .as_ref()
            .is_some_and(|c| c.base.is_some())
        {
            self.robot.contact.frees_base = true;
            self.findings.retain(|finding| finding.message != BASE_HELD);
        }
        found.retain(|new| !self.findings.iter().any(|old| old.message == new.message));
        self.findings.extend(found);
        Ok(experiment)
    }

    /// A copy of the training data is no holdout, whatever it is called.
    fn check_holdout(&mut self) {
        let is_copy = |held: &Experiment| {
            let (held, mut trained) = (&held.recording, self.training.iter());
            trained.any(|Experiment { recording, .. }| {
                let positions = recording.joints.iter().map(|j| &j.position);
                let poses = recording.bodies.iter().map(|body| &body.pose);
                positions.eq(held.joints.iter().map(|j| &j.position))
                    && (!held.joints.is_empty()
                        || poses.eq(held.bodies.iter().map(|body| &body.pose)))
            })
        };
        let copies: Vec<Experiment> = self.holdout.extract_if(.., |held| is_copy(held)).collect();
        if !copies.is_empty() {
            let names = name_list(copies.iter().map(|experiment| &experiment.recording.name));
            let message =
                format!("{names} repeats the training data, and is not used as a holdout");
            self.findings.push(
                Diagnostic::warning(Code::HoldoutIsTraining, message).remedy("record other motion"),
            );
        }
        if self.holdout.is_empty() {
            let seconds: f64 = self
                .training
                .iter()
                .map(|experiment| experiment.recording.duration())
                .sum();
            let message = format!(
                "nothing of the {} s of data is held out, so the verdict comes from a {NOT_A_HOLDOUT}",
                rounded(seconds, 3)
            );
            let remedy =
                "pass --holdout, or record at least 5 s so that the last fifth can be held out";
            self.findings
                .push(Diagnostic::warning(Code::NoHoldout, message).remedy(remedy));
        }
    }

    /// Fails on a finding that would make any fit wrong, such as degrees read as radians.
    pub fn refuse_faults(&self) -> Result<()> {
        let fault = self
            .findings
            .iter()
            .find(|finding| finding.severity == Severity::Error);
        fault.map_or(Ok(()), |fault| fault.clone().fail())
    }

    /// How these recordings are replayed on a stage.
    pub fn simulation(&self, stage: &Path) -> Simulation {
        let mut simulation = Simulation::of(stage, &self.robot);
        let mut all = self.training.iter().chain(&self.holdout);
        simulation.moving_base = all.clone().any(|own| own.base.is_some());
        simulation.floating_base_held &= all.any(|own| own.base.is_none());
        simulation
    }

    /// The gains of each joint whose drive comes from what was declared or recorded.
    pub fn given_gains(&self) -> BTreeMap<String, (f64, f64)> {
        let joints = self.robot.joints.iter().zip(&self.asset.robot.joints);
        let given = joints.filter(|(joint, authored)| joint.actuator != authored.actuator);
        given
            .filter_map(|(joint, _)| {
                let drive = joint.actuator.as_ref()?;
                Some((joint.name.clone(), drive.gains()))
            })
            .collect()
    }

    /// The experiments that the verdict comes from.
    pub fn judged(&self) -> &[Experiment] {
        if self.holdout.is_empty() {
            &self.training
        } else {
            &self.holdout
        }
    }

    /// Takes out of a fit's words what is of no use to someone with these recordings.
    pub fn tailor(&self, spec: &RunSpec, fit: &mut Fit) {
        // Nobody asked for the gains of `auto`, which a comparison of efforts cannot show.
        if self.chooses_terms && self.training.iter().all(|own| own.domain != Domain::Motion) {
            fit.findings.retain(|finding| {
                let mut tied = spec
                    .tie_in_recipe
                    .iter()
                    .map(|own| own.param_type.row().name);
                (finding.code, finding.severity) != (Code::NoEffect, Severity::Note)
                    || tied.any(|name| finding.message.starts_with(name))
            });
        }
        let asks_for_sharp_motion = |estimate: &&mut Estimate| {
            estimate.advice.is_some()
                && estimate.advice.as_deref() == ParameterType::JointArmature.advice()
        };
        if self
            .training
            .iter()
            .any(|own| has_sharp_motion(&own.recording))
        {
            let estimates = fit.estimates.iter_mut().map(|(_, estimate)| estimate);
            for estimate in estimates.filter(asks_for_sharp_motion) {
                estimate.advice = Some(BEYOND_SHARP_MOTION.to_owned());
            }
        }
    }

    pub fn task<'a>(&'a self, spec: &'a RunSpec, progress: &'a Progress) -> Task<'a> {
        Task {
            asset: &self.robot,
            experiments: &self.training,
            selections: &self.selections,
            demanded: !spec.select.is_empty(),
            chooses_terms: self.chooses_terms,
            keeps_drives: spec.also.contains(&Engine::Physx) || self.asset.has_drive_gains(),
            weights: self.weights,
            repaired: (self.asset.findings.iter())
                .filter(|finding| {
                    [Code::ImpossibleInertia, Code::MissingInertia].contains(&finding.code)
                })
                .filter_map(|finding| finding.prim.as_deref())
                .collect(),
            settings: &spec.solver,
            progress,
        }
    }
}

/// Fails unless every file that the spec pins has that hash.
pub fn check_demanded(spec: &RunSpec) -> Result<()> {
    let Some(finding) = hashes::stale(&spec.pins, Path::new(""))?.into_iter().next() else {
        return Ok(());
    };
    Diagnostic {
        message: format!("the run spec demands a pin, and {}", finding.message),
        ..finding.remedy("restore the file, or put its new SHA-256 under `pins` in the run spec")
    }
    .fail()
}
