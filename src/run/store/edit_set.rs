//! A folder of edits that no fit of its own made: values that were set, rebased or averaged.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::folder::Folder;
use super::stored::StoredRun;
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded, table};
use crate::document::{Document, check_version};
use crate::identify::{Estimate, Signal};
use crate::model::{Articulation, Engine, Parameter, ParameterType};
use crate::paths::{relative, shown};
use crate::run::fit::{EDIT_SET, outputs};
use crate::run::judgement::{implied, is_held};
use crate::run::layers::{StagedLayers, record, sublayer_path};
use crate::run::verify::audit::Audit;
use crate::usd::{self, Asset, Edits, NOT_VALIDATED, StageOptions};
use crate::writeback::{ModelPin, Pins, Tuning};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MadeBy {
    Set,
    Rebase,
    Fleet,
}

/// Numbers are in `unit`; `null` stands for a bound that is not there.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EditedValue {
    /// As in `joint_friction:elbow`.
    pub name: String,
    pub prim: String,
    pub param_type: ParameterType,
    pub unit: String,
    /// As authored.
    pub initial: Option<f64>,
    #[serde(rename = "final")]
    pub edited: Option<f64>,
    /// In a fleet: each unit's own value, in the order of `units`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_unit: Vec<f64>,
    /// In a fleet: the lowest and highest of those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<[f64; 2]>,
    /// In a fleet: their standard deviation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deviation: Option<f64>,
}

impl EditedValue {
    pub fn between(parameter: Parameter, authored: &Articulation, edited: &Articulation) -> Self {
        let value = |robot| parameter.get(robot).filter(|value| value.is_finite());
        Self {
            name: parameter.label(edited),
            prim: parameter.owner(edited).1.to_owned(),
            param_type: parameter.kind,
            unit: parameter.unit(edited).to_owned(),
            initial: value(authored),
            edited: value(edited),
            by_unit: Vec::new(),
            spread: None,
            deviation: None,
        }
    }

    /// Its place in `robot`: at the same prim, or else by name.
    pub fn find(&self, robot: &Articulation) -> Option<Parameter> {
        let kind = |label: &str| label.split(':').next().map(str::to_owned);
        let alike = self
            .param_type
            .parameters(robot)
            .filter(|own| kind(&own.label(robot)) == kind(&self.name));
        // The axes of one joint share a prim, so the name decides among those.
        let rank = |own: &Parameter| {
            (
                own.owner(robot).1 == self.prim,
                own.label(robot) == self.name,
            )
        };
        alike
            .filter(|own| rank(own) != (false, false))
            .max_by_key(rank)
    }
}

impl From<&Estimate> for EditedValue {
    fn from(estimate: &Estimate) -> Self {
        Self {
            name: estimate.name.clone(),
            prim: estimate.prim.clone(),
            param_type: estimate.param_type,
            unit: estimate.unit.clone(),
            initial: estimate.initial,
            edited: estimate.fitted,
            by_unit: Vec::new(),
            spread: None,
            deviation: None,
        }
    }
}

/// One machine of a fleet, with the RMSE of `signal` on its holdout.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Unit {
    /// Of its run in the batch.
    pub name: String,
    pub signal: Signal,
    pub untuned: Option<f64>,
    /// With its own layer.
    pub own: Option<f64>,
    /// With the fleet's; `null` if that diverges, or the recordings were not at hand.
    pub fleet: Option<f64>,
}

/// `edits.json`. Paths start from its folder.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EditSet {
    /// 1. Fields may be added within a version.
    pub schema_version: u32,
    pub made_by: MadeBy,
    /// Only a fleet's values can be: they lower the error on every unit's holdout.
    pub validated: bool,
    pub stage: PathBuf,
    pub stage_options: StageOptions,
    /// Other engines that the values are written for.
    pub also: Vec<Engine>,
    pub values: Vec<EditedValue>,
    /// The other mass properties of each link that changes. A tensor scales with its mass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub implied: Vec<EditedValue>,
    /// By joint, the stiffness and damping of a drive that the asset lacked.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub given_gains: BTreeMap<String, (f64, f64)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<Unit>,
    pub pins: Pins,
    pub findings: Vec<Diagnostic>,
}

impl EditSet {
    /// Still without values.
    pub fn new(
        made_by: MadeBy,
        stage: &Path,
        stage_options: &StageOptions,
        also: &[Engine],
    ) -> Self {
        Self {
            schema_version: VERSION,
            made_by,
            validated: false,
            stage: stage.to_owned(),
            stage_options: stage_options.clone(),
            also: also.to_vec(),
            values: Vec::new(),
            implied: Vec::new(),
            given_gains: BTreeMap::new(),
            units: Vec::new(),
            pins: Pins::default(),
            findings: Vec::new(),
        }
    }

    /// `None` if the folder holds none.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(EDIT_SET);
        if !path.is_file() {
            return Ok(None);
        }
        let document = Document::read(&path, Code::Report)?;
        check_version(&document, VERSION)?;
        let mut set: Self = document.interpret()?;
        set.stage = shown(&folder.join(&set.stage));
        Ok(Some(set))
    }

    pub fn tuning(&self, folder: &Path) -> Tuning {
        Tuning {
            folder: folder.to_owned(),
            stage: self.stage.clone(),
            options: self.stage_options.clone(),
            pins: self.pins.clone(),
            fitted: self
                .values
                .iter()
                .map(|own| (own.prim.clone(), own.param_type))
                .collect(),
            also: Vec::new(),
            contact: self.pins.model.as_ref().is_some_and(|model| model.contact),
        }
    }

    /// Fills `folder`, which is at `out`, with the layers that turn the asset's robot into `robot`.
    pub fn write(
        &mut self,
        asset: &Asset,
        robot: &Articulation,
        mut folder: Folder,
        out: &Path,
    ) -> Result<()> {
        folder.spare(&outputs(), asset.files.iter().map(|file| &file.path))?;
        let (options, stepping) = (&self.stage_options, asset.robot.stepping);
        let edits = Edits::between(asset, robot, &self.also)?;
        let listed = self.values.iter().filter_map(|own| own.find(robot));
        let others = implied(listed, &asset.robot, robot)
            .map(|own| EditedValue::between(own, &asset.robot, robot));
        self.implied = others.collect();
        let inputs = std::mem::take(&mut self.pins);
        self.pins = Pins {
            telemetry: inputs.telemetry,
            mapping: inputs.mapping,
            recipe: inputs.recipe,
            units: inputs.units,
            ..Pins::of(asset, out)
        };
        self.pins
            .identify(&edits.session_text(asset, &json!({ "made_by": self.made_by })));
        let mut record = record(
            &stepping,
            json!({
                "validation": if self.validated { "holdout of each unit" } else { NOT_VALIDATED },
                "made_by": self.made_by,
                "replaces_tuning": (asset.is_tuned() && !self.validated).then_some(true),
                "pins": self.pins,
            }),
        );
        // A value from a datasheet says nothing of how the asset is run.
        for key in ["engine", "timestep", "conventions"]
            .into_iter()
            .filter(|_| self.made_by == MadeBy::Set)
        {
            record[key] = asset
                .provenance
                .as_ref()
                .map(|own| own[key].clone())
                .unwrap_or_default();
        }
        let layers = StagedLayers::new(
            &mut folder,
            &edits,
            (asset, options),
            &sublayer_path(&self.stage, out)?,
            &record,
        )?;
        self.findings.extend(edits.findings);
        self.findings.extend(usd::check_limits(
            asset,
            &layers.reopened,
            options,
            &self.tuning(out).fitted,
        )?);
        let reopened = layers.reopened.simulable()?;
        let lost = self.values.iter().filter(|own| {
            own.find(robot)
                .is_none_or(|at| !is_held(at, robot, reopened))
        });
        let lost = name_list(lost.map(|own| &own.name));
        if !lost.is_empty() {
            return Diagnostic::error(
                Code::CannotWrite,
                format!("the reopened layer does not hold {lost}"),
            )
            .file(&self.stage)
            .remedy("leave these out, or choose another --engine")
            .fail();
        }
        self.pins.layers = layers.hashes;
        self.pins.model = Some(ModelPin::of(
            &layers.reopened,
            options,
            &[],
            robot.contact.enabled,
        ));
        folder.stage(EDIT_SET, self.text_for(out))?;
        folder.commit(&outputs())
    }

    pub fn text_for(&self, folder: &Path) -> String {
        let mut stored = self.clone();
        let files = stored.findings.iter_mut().flat_map(|own| &mut own.file);
        for path in files.chain([&mut stored.stage]) {
            *path = relative(path, folder).into();
        }
        format!("{:#}\n", json!(stored))
    }

    /// Compares the asset with the pins. There are no figures to recompute.
    pub fn audit(&self, folder: &Path) -> Result<Audit> {
        let (state, findings) = self.tuning(folder).standing()?.into_state();
        Ok(Audit {
            schema_version: VERSION,
            state,
            accepted: self.validated,
            figures: Vec::new(),
            findings,
        })
    }

    pub fn summary(&self) -> String {
        let number =
            |value: Option<f64>| value.map_or("none".to_owned(), |value| rounded(value, 4));
        let is_fleet = self.made_by == MadeBy::Fleet;
        let row = |value: &EditedValue| {
            let mut row = vec![
                value.name.clone(),
                number(value.initial),
                number(value.edited),
                value.unit.clone(),
            ];
            row.extend(
                value
                    .spread
                    .map(|[low, high]| format!("{} to {}", rounded(low, 4), rounded(high, 4))),
            );
            row
        };
        let headings = [
            "parameter",
            "authored",
            if is_fleet { "fleet" } else { "new" },
            "unit",
            "among units",
        ];
        let headings = headings[..4 + usize::from(is_fleet)]
            .iter()
            .map(|&own| own.to_owned())
            .collect();
        let mut text = table([headings].into_iter().chain(self.values.iter().map(row)));
        if is_fleet {
            let row = |unit: &Unit| {
                [unit.name.clone(), unit.signal.to_string()]
                    .into_iter()
                    .chain([unit.untuned, unit.own, unit.fleet].map(number))
                    .collect()
            };
            let headings = ["unit", "RMSE of", "untuned", "own layer", "fleet's layer"]
                .map(str::to_owned)
                .to_vec();
            text += &format!(
                "\n{}",
                table([headings].into_iter().chain(self.units.iter().map(row)))
            );
        }
        if !self.validated {
            text += "These values are not validated on any recording.\n";
        }
        text
    }
}

/// A folder that `apply`, `diff` and `rebase` take.
pub enum Stored {
    Run(Box<StoredRun>),
    Edits(PathBuf, Box<EditSet>),
}

impl Stored {
    pub fn read(folder: &Path) -> Result<Self> {
        crate::roots::permit(folder)?;
        Ok(match EditSet::read(folder)? {
            Some(set) => Self::Edits(folder.to_owned(), Box::new(set)),
            None => Self::Run(Box::new(StoredRun::read(folder)?)),
        })
    }

    pub fn is_at(folder: &Path) -> bool {
        [crate::run::fit::REPORT, EDIT_SET]
            .iter()
            .any(|name| folder.join(name).is_file())
    }

    pub fn tuning(&self) -> Tuning {
        match self {
            Self::Run(run) => run.tuning(),
            Self::Edits(folder, set) => set.tuning(folder),
        }
    }

    pub fn given_gains(&self) -> &BTreeMap<String, (f64, f64)> {
        match self {
            Self::Run(run) => &run.report.given_gains,
            Self::Edits(_, set) => &set.given_gains,
        }
    }

    /// The mass properties that go with [`Self::values`].
    pub fn implied(&self) -> Vec<EditedValue> {
        match self {
            Self::Run(run) => run.report.implied.iter().map(EditedValue::from).collect(),
            Self::Edits(_, set) => set.implied.clone(),
        }
    }

    /// Those of the recordings among them.
    pub fn values(&self) -> Vec<EditedValue> {
        match self {
            Self::Run(run) => run
                .report
                .parameters
                .iter()
                .map(EditedValue::from)
                .collect(),
            Self::Edits(_, set) => set.values.clone(),
        }
    }
}
