//! Loads the two things to compare, and names the layer behind each value.

use std::path::{Path, PathBuf};

use strum::VariantArray;

use super::git::Revision;
use super::render::{Diff, Subject};
use super::{Difference, Side, Tolerance, differences};
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::model::Engine;
use crate::paths::{folder_of, shown};
use crate::usd::{self, Asset, Overrides, StageOptions};
use crate::writeback::TUNED_LAYER;
use crate::writeback::pins::Pins;

/// A stage, and the files to read in place of those on disk.
pub struct Version<'a> {
    label: String,
    stage: &'a Path,
    overrides: Overrides,
}

impl<'a> Version<'a> {
    pub fn on_disk(stage: &'a Path) -> Self {
        Self {
            label: stage.display().to_string(),
            stage,
            overrides: Overrides::new(),
        }
    }

    pub fn at_revision(stage: &'a Path, revision: &Revision, name: &str) -> Self {
        Self {
            label: format!("{} at {name}", stage.display()),
            stage,
            overrides: revision.overrides(),
        }
    }

    fn load(&self, options: &StageOptions) -> Result<Asset> {
        usd::load_with(self.stage, options, self.overrides.clone()).map_err(|error| {
            let mut finding = error.diagnostic().clone();
            finding.message = format!("{}: {}", self.label, finding.message);
            finding.into()
        })
    }
}

/// The stage that a run's `tuned.usda` or `edits.usda` overrides, and the stage that it makes.
pub fn around_layer(layer: &Path) -> Result<[PathBuf; 2]> {
    let layer = &if layer.is_dir() {
        as_stage(layer)
    } else {
        layer.to_owned()
    };
    let stage = usd::Stage::open_heading(layer)?;
    let pins = Pins::in_provenance(stage.layers.first().and_then(|l| l.provenance.as_ref()));
    let Some(pins) = pins.filter(|pins| pins.this_layer.is_none()) else {
        return Diagnostic::error(
            Code::NothingToCompare,
            "this is not a layer that a fit wrote",
        )
        .file(layer)
        .remedy("name a second stage, or a revision with --git")
        .fail();
    };
    Ok([shown(&folder_of(layer).join(pins.root)), as_stage(layer)])
}

/// A run's folder or its `edits.usda` is no stage; its `tuned.usda` is, with the same edits.
pub fn as_stage(layer: &Path) -> PathBuf {
    let tuned = match layer.is_dir() {
        true => layer.join(TUNED_LAYER),
        false if layer.ends_with("edits.usda") => layer.with_file_name(TUNED_LAYER),
        false => return layer.to_owned(),
    };
    if tuned.exists() {
        shown(&tuned)
    } else {
        layer.to_owned()
    }
}

/// With the layer behind each value, and the engine that read them.
fn traced([before, after]: [&Asset; 2], tolerance: Tolerance) -> Vec<Difference> {
    // A step that only a tuning remembers is no part of the scene.
    let [old, new] = [before, after].map(|asset| {
        let mut robot = asset.robot.clone();
        robot.stepping.timestep = asset.scene_step();
        robot
    });
    let mut found = differences(&old, &new, tolerance);
    for difference in &mut found {
        let (name, quantity) = (&difference.name, &difference.quantity);
        let components = &difference.components;
        let trace = |side: &mut Side, asset: &Asset| {
            let layer = side
                .prim
                .as_ref()
                .and_then(|prim| usd::origin(asset, prim, name, quantity, components));
            side.layer = layer.map(|layer| shown(layer).display().to_string());
        };
        trace(&mut difference.old, before);
        trace(&mut difference.new, after);
        difference.engines.push(after.robot.stepping.engine);
    }
    found
}

/// Adds what the engines other than the assets' own see.
fn add_other_engines(
    found: &mut Vec<Difference>,
    assets: [&Asset; 2],
    options: &StageOptions,
    tolerance: Tolerance,
) {
    let own = assets[1].robot.stepping.engine;
    for &engine in Engine::VARIANTS.iter().filter(|&&engine| engine != own) {
        let options = StageOptions {
            engine: Some(engine),
            ..options.clone()
        };
        // An engine that finds no robot sees no change in it.
        let [Ok(before), Ok(after)] = assets.map(|asset| Asset::of(asset.stage.clone(), &options))
        else {
            continue;
        };
        for difference in traced([&before, &after], tolerance) {
            match found
                .iter_mut()
                .find(|known| known.is_same_as(&difference, tolerance))
            {
                Some(known) => known.engines.push(engine),
                None => found.push(difference),
            }
        }
    }
}

fn tuned_for(asset: &Asset) -> Option<Engine> {
    asset
        .provenance
        .as_ref()
        .map(|_| asset.robot.stepping.engine)
}

/// Unless the options name an engine, a change that any engine sees is a difference. Also returns what cannot be simulated in either, since that is not compared.
pub fn compare(
    [old, new]: [&Version; 2],
    options: &StageOptions,
    tolerance: Tolerance,
) -> Result<(Diff, Vec<Diagnostic>)> {
    // A tuned stage and its original are both read by the engine that it was tuned for, under
    // the conventions of that tuning.
    let is_for_one_engine = options.engine.is_some();
    let mut options = options.clone();
    let mut after = new.load(&options)?;
    options.engine = options.engine.or(tuned_for(&after));
    if tuned_for(&after).is_some() {
        options = options.with_conventions_of(&after.robot.stepping);
    }
    let before = old.load(&options)?;
    if tuned_for(&after).is_none() && tuned_for(&before).is_some() {
        options.engine = tuned_for(&before);
        options = options.with_conventions_of(&before.robot.stepping);
        after = new.load(&options)?;
    }

    let mut found = traced([&before, &after], tolerance);
    if !is_for_one_engine && before.robot.stepping.engine == after.robot.stepping.engine {
        add_other_engines(&mut found, [&before, &after], &options, tolerance);
    }
    let subject = |version: &Version, asset: &Asset| Subject {
        stage: version.label.clone(),
        engine: asset.robot.stepping.engine,
    };
    let diff = Diff {
        schema_version: Diff::VERSION,
        old: subject(old, &before),
        new: subject(new, &after),
        tolerance,
        differences: found,
    };
    let mut uncompared: Vec<Diagnostic> = Vec::new();
    for finding in before.findings.iter().chain(&after.findings) {
        let warning = Diagnostic {
            severity: Severity::Warning,
            message: format!("not compared: {}", finding.message),
            ..finding.clone()
        };
        if finding.severity == Severity::Error && !uncompared.contains(&warning) {
            uncompared.push(warning);
        }
    }
    Ok((diff, uncompared))
}
