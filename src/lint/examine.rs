//! Finds what is wrong with one stage.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;

use super::config::Config;
use super::discover::{Candidate, parts_of};
use super::gains;
use super::variants::for_each_selection;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::Engine;
use crate::roots;
use crate::usd::{self, Asset, LayerFormat, Overrides, Stage, StageOptions};
use crate::writeback::pins::selections;
use crate::writeback::{Repair, drift, unfinished_edit};

type Selection = BTreeMap<String, String>;

pub struct Examiner<'a> {
    pub options: &'a StageOptions,
    pub config: &'a Config,
    pub all_variants: bool,
}

#[derive(Default)]
pub struct Examination {
    pub readable: bool,
    pub engine: Option<Engine>,
    pub robots: Vec<String>,
    /// Those that were checked besides the stage's own.
    pub selections: Vec<Selection>,
    /// Each with its selection, which is empty for the stage's own.
    pub findings: Vec<(Diagnostic, Selection)>,
    pub suppressed: usize,
    pub repairs: Vec<Repair>,
}

/// What there is to say of the record in an asset.
fn standing(asset: &Asset) -> Result<Vec<Diagnostic>> {
    let mut findings = Vec::from_iter(unfinished_edit(&asset.stage.root));
    let record = asset.provenance.as_ref();
    if asset.is_tuned() {
        findings.extend(drift(&asset.stage)?.findings());
    } else if record.is_some_and(|own| own["made_by"] != "set" || !own["replaces_tuning"].is_null())
    {
        let message = "the asset holds tuned values, but was not validated as it is now";
        let note = Diagnostic::note(Code::NotValidated, message).file(&asset.stage.root);
        findings.push(
            note.remedy("`usdtune rebase` the run with its recordings at hand, or fit again"),
        );
    }
    Ok(findings)
}

impl Examiner<'_> {
    /// Also returns the other files that the stage is, or can be, composed from.
    pub fn examine(&self, candidate: &Candidate) -> (Examination, Vec<PathBuf>) {
        let (mut found, mut parts) = (Examination::default(), Vec::new());
        match self.examine_into(candidate, &mut found, &mut parts) {
            Ok(()) => found.readable = true,
            Err(error) => {
                (found.findings, found.repairs) = (
                    vec![(error.diagnostic().clone(), Selection::new())],
                    Vec::new(),
                )
            }
        }
        (found, parts)
    }

    fn examine_into(
        &self,
        candidate: &Candidate,
        found: &mut Examination,
        parts: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let (stage, options) = candidate.open(self.options, &Overrides::new())?;
        *parts = parts_of(&stage);
        let assets = usd::survey(&stage, &options)?;
        let mut others = Examination::default();
        if self.all_variants {
            for_each_selection(&stage, &options, |opened, options| {
                parts.extend(opened.iter().flat_map(|own| parts_of(own)));
                if !opened
                    .as_ref()
                    .is_ok_and(|own| selections(own) == selections(&stage))
                {
                    self.examine_selection(opened, options, &mut others);
                }
            })?;
        }
        let may_hide_one =
            !stage.absences.is_empty() || stage.variants.iter().any(|v| v.selection.is_none());
        let remarks = match assets.first() {
            Some(asset) => standing(asset)?,
            None if (candidate.named || may_hide_one) && others.robots.is_empty() => {
                let mut finding = usd::nothing_found(&stage);
                finding.file.get_or_insert_with(|| stage.root.clone());
                vec![finding]
            }
            None => Vec::new(),
        };
        self.judge(&stage, &options, &assets, remarks, &Selection::new(), found);
        found.engine = found.engine.or(others.engine);
        found.suppressed += others.suppressed;
        found.selections = others.selections;
        found.findings.extend(others.findings);
        found.repairs.extend(others.repairs);
        if found.robots.is_empty() {
            found.robots = others.robots;
        }
        Ok(())
    }

    /// A selection without a robot is no fault, unless a layer of it is missing.
    fn examine_selection(
        &self,
        opened: Result<Arc<Stage>>,
        mut options: StageOptions,
        found: &mut Examination,
    ) {
        let selection = options.variants.clone();
        found.selections.push(selection.clone());
        // A variant that is named after an engine is made for that engine.
        let named = selection
            .values()
            .find_map(|name| Engine::from_str(name, true).ok());
        options.engine = options.engine.or(named);
        match opened.and_then(|stage| Ok((usd::survey(&stage, &options)?, stage))) {
            Ok((assets, stage)) => {
                let hidden = (assets.is_empty() && !stage.absences.is_empty())
                    .then(|| usd::nothing_found(&stage));
                self.judge(
                    &stage,
                    &options,
                    &assets,
                    hidden.into_iter().collect(),
                    &selection,
                    found,
                );
            }
            Err(error) => found.findings.push((error.diagnostic().clone(), selection)),
        }
    }

    /// Adds the assets' findings and the `remarks` on their stage, as the settings have them.
    fn judge(
        &self,
        stage: &Stage,
        options: &StageOptions,
        assets: &[Asset],
        remarks: Vec<Diagnostic>,
        selection: &Selection,
        found: &mut Examination,
    ) {
        let config = self.config;
        let of_asset = |asset: &Asset| {
            [
                asset.findings.clone(),
                gains::check(asset, &config.gain_scale),
            ]
            .concat()
        };
        let mut kept = Vec::new();
        for mut finding in assets.iter().flat_map(of_asset).chain(remarks) {
            let Some(severity) = config.severity(&finding) else {
                continue;
            };
            finding.severity = severity;
            if config.suppresses(&finding) || stage.excuses(&finding) {
                found.suppressed += 1;
            } else {
                kept.push(finding);
            }
        }
        add_lines(stage, &mut kept);
        kept.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        for asset in assets {
            found.engine = Some(asset.robot.stepping.engine);
            if !found.robots.contains(&asset.robot.path) {
                found.robots.push(asset.robot.path.clone());
            }
        }
        if let Some(first) = assets.first() {
            found.repairs.push(Repair {
                root: stage.root.clone(),
                options: StageOptions {
                    robot: options
                        .robot
                        .clone()
                        .or((assets.len() > 1).then(|| first.robot.path.clone())),
                    ..options.clone()
                },
                mends: kept
                    .iter()
                    .filter_map(|own| own.mend.as_deref().cloned())
                    .collect(),
            });
        }
        found
            .findings
            .extend(kept.into_iter().map(|own| (own, selection.clone())));
    }
}

fn add_lines(stage: &Stage, findings: &mut [Diagnostic]) {
    let mut by_file: HashMap<&Path, HashMap<String, usize>> = HashMap::new();
    for finding in findings.iter_mut().filter(|finding| finding.line.is_none()) {
        let holds = |layer: &&usd::Layer| {
            layer.format == LayerFormat::Text
                && layer.member.is_none()
                && Some(&layer.file) == finding.file.as_ref()
        };
        let Some(layer) = stage
            .layers
            .iter()
            .find(holds)
            .filter(|_| finding.prim.is_some())
        else {
            continue;
        };
        // A finding is as true without its line.
        let lines = by_file.entry(&layer.file).or_insert_with(|| {
            let text = roots::read(&layer.file).unwrap_or_default();
            usd::text::line_numbers(&text).unwrap_or_default()
        });
        finding.line = stage
            .spec_paths(finding)
            .iter()
            .find_map(|path| lines.get(path).copied());
    }
}
