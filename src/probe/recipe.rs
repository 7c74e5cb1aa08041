//! What to probe and how, as users store it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::document::{Document, check_version};
use crate::paths;
use crate::usd::StageOptions;

pub(super) const FRICTIONS: [f64; 3] = [0.1, 0.5, 1.0];

/// m/s, of a control in a recipe without slides.
pub(super) const USUAL_SPEED: f64 = 0.4;

/// s that a control lasts, beyond any fall to where the support was.
pub(super) const CONTROL_SECONDS: f64 = 0.2;

/// m. A step of 1 ms leads a fall of 50 ms by 0.245 mm, and trails a slide from 0.4 m/s by 0.2 mm.
pub const STEP_ERROR: f64 = 0.25e-3;

const RECIPE_VERSION: u32 = 1;
/// The recipe that needs no file: the default cases on a cube of 4 cm and 80 g.
pub const BUILT_IN: &str = "cube_matrix";

/// Physics checks of the props in a stage. Numbers are in SI units, and paths start from the
/// file's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProbeRecipe {
    /// 1.
    pub schema_version: u32,
    pub stage: Pinned,
    /// What the stage must declare.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub units: Option<Units>,
    #[serde(default)]
    pub stage_options: StageOptions,
    /// A robot that is not in the stage. Its base is mounted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub robot: Option<Robot>,
    /// By joint, the position in rad or m that it starts at and holds. By default its drive's target.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub home: BTreeMap<String, f64>,
    /// Names or prim paths, with `*` and `?` as wildcards. By default every free body.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub props: Vec<String>,
    /// What the stage's gravity should be, m/s².
    #[serde(default = "earth")]
    pub gravity: f64,
    #[serde(default)]
    pub cases: Matrix,
    #[serde(default)]
    pub reset: Reset,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<Goal>,
    #[serde(default)]
    pub tolerances: Tolerances,
    /// The stage is the built-in one.
    #[serde(skip)]
    pub is_built_in: bool,
}

fn earth() -> f64 {
    9.81
}

/// A USD file, and the SHA-256 that it must have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pinned {
    pub path: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// The same for each other file that it is composed from, by path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub layers: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Units {
    #[serde(alias = "metersPerUnit")]
    pub meters_per_unit: f64,
    #[serde(alias = "kilogramsPerUnit")]
    pub kilograms_per_unit: f64,
    /// `Y` or `Z`.
    #[serde(alias = "upAxis")]
    pub up_axis: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Robot {
    pub asset: Pinned,
    /// Of the asset's origin in the stage, m.
    #[serde(default)]
    pub position: [f64; 3],
    /// About the up axis, rad.
    #[serde(default)]
    pub yaw: f64,
}

/// Each mass with each friction makes a drop from each height and a slide at each speed; each mass
/// also makes one of each control.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Matrix {
    /// kg. By default half, once and twice the authored mass.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub masses: Vec<f64>,
    /// By default 0.1, 0.5 and 1, with the authored friction in place of the nearest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub frictions: Vec<f64>,
    /// Of the prop's lowest point over its support, m.
    pub drop_heights: Vec<f64>,
    /// m/s.
    pub slide_speeds: Vec<f64>,
    pub controls: Vec<Control>,
    /// The longest that a prop may take to come to rest, s.
    pub seconds: f64,
}

impl Default for Matrix {
    fn default() -> Self {
        Self {
            masses: Vec::new(),
            frictions: Vec::new(),
            drop_heights: vec![0.05, 0.1, 0.2],
            slide_speeds: vec![0.4],
            controls: vec![Control::Support, Control::Gravity, Control::Friction],
            seconds: 3.0,
        }
    }
}

/// What a negative control takes away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Support,
    Gravity,
    Friction,
}

/// Repeats each case, varied by uniform draws of up to these amounts to either side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reset {
    pub count: usize,
    pub seed: u64,
    /// Along each direction of the support, m.
    pub position: f64,
    /// rad.
    pub yaw: f64,
    /// As shares of the case's values.
    pub mass: f64,
    pub friction: f64,
}

impl Default for Reset {
    fn default() -> Self {
        Self {
            count: 1,
            seed: 0,
            position: 0.0,
            yaw: 0.0,
            mass: 0.0,
            friction: 0.0,
        }
    }
}

/// The box, along the world's axes, in which a prop's centre of mass should end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Goal {
    /// m.
    #[serde(alias = "center")]
    pub centre: [f64; 3],
    pub half_size: [f64; 3],
    #[serde(default)]
    pub after: Attempt,
    /// The share of those cases that must reach it. With 0 it is only reported.
    #[serde(default = "all")]
    pub least_share: f64,
}

fn all() -> f64 {
    1.0
}

/// The cases that a goal is scored on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Attempt {
    #[default]
    Drop,
    Slide,
}

/// Those that are left out suit the time step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerances {
    /// m, over the first 50 ms.
    pub free_fall: Option<f64>,
    /// m.
    pub rest_height: Option<f64>,
    /// m/s.
    pub final_speed: Option<f64>,
    /// As a share of the weight.
    pub support: Option<f64>,
    /// m.
    pub coulomb_distance: Option<f64>,
    /// rad or m.
    pub robot_home: Option<f64>,
    /// m outside the hull of the prop's colliders.
    pub centre_of_mass: Option<f64>,
}

impl ProbeRecipe {
    /// The default cases on a stage, whatever its hash and units.
    pub fn of_stage(path: &Path) -> Self {
        Self {
            schema_version: RECIPE_VERSION,
            stage: Pinned {
                path: path.to_owned(),
                ..Pinned::default()
            },
            units: None,
            stage_options: StageOptions::default(),
            robot: None,
            home: BTreeMap::new(),
            props: Vec::new(),
            gravity: earth(),
            cases: Matrix::default(),
            reset: Reset::default(),
            goal: None,
            tolerances: Tolerances::default(),
            is_built_in: false,
        }
    }

    /// Reads a file, and makes its paths start from the current folder; or gives the built-in one.
    /// Unless it `may_be_unpinned`, it must state its files' hashes and its units.
    pub fn load(path: &Path, may_be_unpinned: bool) -> Result<Self> {
        if path == BUILT_IN && !path.is_file() {
            return Ok(Self {
                is_built_in: true,
                tolerances: Tolerances {
                    coulomb_distance: Some(STEP_ERROR),
                    ..Tolerances::default()
                },
                ..Self::of_stage(path)
            });
        }
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        if extension.to_lowercase().starts_with("usd") {
            return Diagnostic::error(Code::ProbeRecipe, "this is a stage, and not a probe recipe")
                .file(path)
                .remedy("name it with --stage")
                .fail();
        }
        let document = Document::read(path, Code::ProbeRecipe)?;
        check_version(&document, RECIPE_VERSION)?;
        let mut recipe: Self = document.interpret()?;
        if let Some((keys, cause)) = recipe
            .first_fault()
            .or(recipe.first_gap().filter(|_| !may_be_unpinned))
        {
            let fault = document.fault_at(&keys, &format!("`{}` {cause}", keys.join(".")));
            let remedy =
                "correct it; `usdtune probe RECIPE --init` fills in the hashes and the units";
            return fault.remedy(remedy).fail();
        }
        let folder = paths::folder_of(path);
        recipe.change_paths(|path| paths::shown(&folder.join(path)));
        Ok(recipe)
    }

    pub fn change_paths(&mut self, change: impl Fn(&Path) -> PathBuf) {
        let robot = self.robot.as_mut().map(|robot| &mut robot.asset);
        let stage = Some(&mut self.stage).filter(|_| !self.is_built_in);
        for pinned in stage.into_iter().chain(robot) {
            pinned.path = change(&pinned.path);
            let moved = |(path, hash): (String, String)| {
                (change(path.as_ref()).to_string_lossy().into_owned(), hash)
            };
            pinned.layers = std::mem::take(&mut pinned.layers)
                .into_iter()
                .map(moved)
                .collect();
        }
    }

    /// The keys of a hash or of units that are missing, and what they must be.
    fn first_gap(&self) -> Option<(Vec<&str>, String)> {
        let is_pinned = |pinned: &Pinned| {
            let is_hash =
                |hash: &String| hash.len() == 64 && hash.bytes().all(|b| b.is_ascii_hexdigit());
            pinned.sha256.iter().any(is_hash)
        };
        const HASH: &str = "must be the file's SHA-256, as 64 hexadecimal digits";
        if !is_pinned(&self.stage) {
            return Some((vec!["stage", "sha256"], HASH.to_owned()));
        } else if self.robot.iter().any(|robot| !is_pinned(&robot.asset)) {
            return Some((vec!["robot", "asset", "sha256"], HASH.to_owned()));
        } else if self.units.is_none() {
            return Some((vec!["units"], "must state the stage's units".to_owned()));
        }
        None
    }

    /// The keys that lead to a value which makes no sense, and why.
    fn first_fault(&self) -> Option<(Vec<&str>, String)> {
        let (cases, reset, limits) = (&self.cases, &self.reset, &self.tolerances);
        let given = [
            limits.free_fall,
            limits.rest_height,
            limits.final_speed,
            limits.support,
            limits.coulomb_distance,
            limits.robot_home,
            limits.centre_of_mass,
        ];
        let mut ranges = vec![
            (vec!["gravity"], vec![self.gravity], 0.01, 1000.0),
            (
                vec!["home"],
                self.home.values().copied().collect(),
                -1e3,
                1e3,
            ),
            (vec!["cases", "masses"], cases.masses.clone(), 1e-6, 1e6),
            (
                vec!["cases", "frictions"],
                cases.frictions.clone(),
                0.01,
                10.0,
            ),
            (
                vec!["cases", "drop_heights"],
                cases.drop_heights.clone(),
                0.001,
                100.0,
            ),
            (
                vec!["cases", "slide_speeds"],
                cases.slide_speeds.clone(),
                0.01,
                100.0,
            ),
            (vec!["cases", "seconds"], vec![cases.seconds], 0.2, 600.0),
            (
                vec!["reset", "count"],
                vec![reset.count as f64],
                1.0,
                1000.0,
            ),
            (vec!["reset", "position"], vec![reset.position], 0.0, 100.0),
            (vec!["reset", "yaw"], vec![reset.yaw], 0.0, 3.2),
            (vec!["reset", "mass"], vec![reset.mass], 0.0, 0.9),
            (vec!["reset", "friction"], vec![reset.friction], 0.0, 0.9),
            (
                vec!["tolerances"],
                given.into_iter().flatten().collect(),
                0.0,
                1000.0,
            ),
        ];
        if let Some(robot) = &self.robot {
            ranges.push((vec!["robot", "position"], robot.position.into(), -1e6, 1e6));
            ranges.push((vec!["robot", "yaw"], vec![robot.yaw], -6.3, 6.3));
        }
        if let Some(goal) = &self.goal {
            ranges.push((vec!["goal", "centre"], goal.centre.into(), -1e6, 1e6));
            ranges.push((vec!["goal", "half_size"], goal.half_size.into(), 1e-6, 1e6));
            ranges.push((
                vec!["goal", "least_share"],
                vec![goal.least_share],
                0.0,
                1.0,
            ));
        }
        let (keys, _, low, high) = (ranges.into_iter())
            .find(|(_, values, low, high)| values.iter().any(|v| !(low..=high).contains(&v)))?;
        Some((keys, format!("must be from {low} to {high}, in SI units")))
    }
}
