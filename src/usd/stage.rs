//! A composed stage as plain data: its prims, and the opinions about physics that won.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use nalgebra::{Quaternion, UnitQuaternion, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::solid::Solid;
use super::units::Units;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::network::Network;

/// A file that a stage is composed from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceFile {
    /// Absolute, with symbolic links left as they are.
    pub path: PathBuf,
    /// Of the bytes that were parsed, in lower-case hexadecimal.
    pub sha256: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayerFormat {
    Text,
    Binary,
}

#[derive(Clone, Debug)]
pub struct Layer {
    /// Absolute. For a packaged layer, the archive.
    pub file: PathBuf,
    /// A packaged layer's name in the archive.
    pub member: Option<String>,
    pub format: LayerFormat,
    /// It is the root layer or one of its sublayers, at any depth.
    pub local: bool,
    /// The `usdtune` dictionary of its `customLayerData`.
    pub provenance: Option<serde_json::Value>,
}

/// Where one opinion is authored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// Index into the stage's layers.
    pub layer: usize,
    /// The prim's path in that layer, with variant selections, as in `/arm{Physics=physx}elbow`.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Any scalar, booleans included.
    Number(f64),
    /// A vector, a matrix by rows, a quaternion as w, x, y, z, or an array.
    Numbers(Vec<f64>),
    /// A token, a string, or an asset path as authored.
    Text(String),
    Texts(Vec<String>),
}

#[derive(Clone, Debug, Default)]
pub struct Attribute {
    /// `None` when it is only declared, or blocked.
    pub value: Option<Value>,
    pub type_name: String,
    /// It has time samples, which no engine reads for physics.
    pub animated: bool,
    /// Where a value or a block is authored, strongest first.
    pub sites: Vec<Site>,
}

/// One variant set of one prim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Variant {
    pub prim: String,
    pub set: String,
    pub selection: Option<String>,
    pub choices: Vec<String>,
    /// The selection comes from the stage options, not from the asset.
    pub requested: bool,
}

/// An active, defined prim.
#[derive(Clone, Debug, Default)]
pub struct Prim {
    pub path: String,
    /// Index into the stage's prims.
    pub parent: Option<usize>,
    pub type_name: String,
    /// Applied API schemas, in order.
    pub schemas: Vec<String>,
    /// Those that some layer deletes, and whose attributes are meant to be idle.
    pub deleted_schemas: Vec<String>,
    /// Only those that bear on physics.
    pub attributes: BTreeMap<String, Attribute>,
    pub relationships: BTreeMap<String, Vec<String>>,
    /// The material bindings that are stronger than those of the prims below it.
    pub strong_bindings: BTreeSet<String>,
    /// Every spec of this prim, strongest first.
    pub sites: Vec<Site>,
    /// Overrides below it have no effect.
    pub is_instance: bool,
    /// Layers hold overrides of this prim that an instance above it makes void.
    pub void_sites: Vec<Site>,
    /// A mesh's volume, where a body's mass depends on it.
    pub solid: Option<Solid>,
    /// The checkpoint that a neural controller names.
    pub network: Option<Result<Arc<Network>>>,
}

/// A layer or prim that an arc names but that could not be had.
#[derive(Clone, Debug)]
pub struct Absence {
    /// The asset path as authored.
    pub asset: String,
    /// Names the cause, the file and, unless it is a sublayer, the prim.
    pub finding: Diagnostic,
}

#[derive(Clone, Debug, Default)]
pub struct Stage {
    /// The root layer's file, absolute.
    pub root: PathBuf,
    /// The root file comes first, the others by path.
    pub files: Vec<SourceFile>,
    /// The root layer and its sublayers come first, strongest first.
    pub layers: Vec<Layer>,
    /// The root layer's stage metadata that a layer over it has to repeat.
    pub metadata: BTreeMap<&'static str, Value>,
    /// Depth first, in authored order.
    pub prims: Vec<Prim>,
    pub variants: Vec<Variant>,
    pub absences: Vec<Absence>,
    /// The files that variants refer to, selected or not.
    pub variant_files: Vec<PathBuf>,
    /// How many prims that are or may hold colliders were left out, as not the robot's.
    pub surfaces_left_out: usize,
    /// Every child path that some layer names, inactive and undefined ones too, with its index.
    pub(super) paths: HashMap<String, Option<usize>>,
}

/// The effort limit of the URDF that a joint was converted from, in SI units. No engine reads it.
pub const URDF_EFFORT: &str = "urdf:limit:effort";
/// Names the lint rules that do not apply to a prim and those below it.
const LINT_IGNORE: &str = "usdtune:lintIgnore";

/// Whether a property can bear on physics. All others are left unread.
pub fn bears_on_physics(name: &str) -> bool {
    const PREFIXES: [&str; 10] = [
        LINT_IGNORE,
        "physics:",
        "drive:",
        "limit:",
        "state:",
        "newton:",
        "mjc:",
        "physx",
        "xformOp",
        "material:binding",
    ];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || matches!(name, "radius" | "height" | "size" | "axis" | "prototypes")
        || matches!(name, "radiusTop" | "radiusBottom" | URDF_EFFORT)
}

/// Whether `path` is `ancestor` or lies below it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A spec's path as the path of its prim.
pub fn without_variants(path: &str) -> String {
    let names = path.split(['/', '{', '}']);
    let names = names.filter(|name| !name.is_empty() && !name.contains('='));
    names.flat_map(|name| ["/", name]).collect()
}

impl Prim {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether a schema is applied, by name or by one that includes it.
    pub fn has(&self, schema: &str) -> bool {
        self.schemas.iter().any(|applied| {
            applied == schema
                || matches!(
                    (applied.as_str(), schema),
                    ("MjcJointAPI", "NewtonJointAPI")
                        | ("MjcEqualityJointAPI", "NewtonMimicAPI")
                        | ("MjcSceneAPI", "NewtonSceneAPI")
                        | ("NewtonMassAPI", "PhysicsMassAPI")
                        | ("NewtonCollisionAPI", "PhysicsCollisionAPI")
                        | ("NewtonArticulationRootAPI", "PhysicsArticulationRootAPI")
                )
        })
    }

    /// The instance names under which a multiple-apply schema is applied.
    pub fn instances<'a>(&'a self, schema: &'a str) -> impl Iterator<Item = &'a str> {
        self.schemas
            .iter()
            .filter_map(move |applied| applied.strip_prefix(schema)?.strip_prefix(':'))
    }

    pub fn is_body(&self) -> bool {
        self.has("PhysicsRigidBodyAPI") && self.flag("physics:rigidBodyEnabled") != Some(false)
    }

    pub fn value(&self, name: &str) -> Option<&Value> {
        self.attributes.get(name)?.value.as_ref()
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        match self.value(name)? {
            Value::Number(number) if !number.is_nan() => Some(*number),
            _ => None,
        }
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.number(name).map(|number| number != 0.0)
    }

    pub fn numbers(&self, name: &str) -> Option<&[f64]> {
        match self.value(name)? {
            Value::Numbers(numbers) => Some(numbers),
            _ => None,
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.value(name)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A vector whose components are all finite.
    pub fn vector(&self, name: &str) -> Option<Vector3<f64>> {
        let components: [f64; 3] = self.numbers(name)?.try_into().ok()?;
        components
            .iter()
            .all(|x| x.is_finite())
            .then(|| components.into())
    }

    /// A quaternion other than zero, normalised.
    pub fn rotation(&self, name: &str) -> Option<UnitQuaternion<f64>> {
        let [w, x, y, z] = self.numbers(name)?.try_into().ok()?;
        let quaternion = Quaternion::new(w, x, y, z);
        UnitQuaternion::try_new(quaternion, 1e-12).filter(|_| quaternion.norm().is_finite())
    }

    pub fn targets(&self, name: &str) -> &[String] {
        self.relationships.get(name).map_or(&[], Vec::as_slice)
    }
}

impl Stage {
    /// Whether a layer is a text file of its own.
    pub fn is_text_file(&self, layer: usize) -> bool {
        let layer = &self.layers[layer];
        layer.format == LayerFormat::Text && layer.member.is_none()
    }

    /// The physics scene that simulates a body.
    pub fn scene_of(&self, body: &Prim) -> Option<&Prim> {
        let owners = body.targets("physics:simulationOwner");
        let first = || {
            self.prims
                .iter()
                .find(|prim| prim.type_name == "PhysicsScene")
        };
        (owners.iter().find_map(|path| self.prim(path))).or_else(first)
    }

    pub fn index_of(&self, path: &str) -> Option<usize> {
        self.paths.get(path).copied().flatten()
    }

    pub fn prim(&self, path: &str) -> Option<&Prim> {
        self.index_of(path).map(|index| &self.prims[index])
    }

    /// Whether any layer uses this path, even for a prim that is inactive.
    pub fn is_taken(&self, path: &str) -> bool {
        self.paths.contains_key(path)
    }

    /// The prim itself, then its parent, and so on.
    pub fn lineage(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&prim| self.prims[prim].parent)
    }

    /// The prims strictly below one.
    pub fn descendants(&self, index: usize) -> impl Iterator<Item = usize> {
        (index + 1..self.prims.len())
            .take_while(move |&prim| self.prims[prim].parent.is_some_and(|up| up >= index))
    }

    /// The rigid body that a prim is, or is part of.
    pub fn body_of(&self, index: usize) -> Option<usize> {
        self.lineage(index).find(|&prim| self.prims[prim].is_body())
    }

    /// The instances strictly above a path, which need not exist yet; innermost first.
    pub fn instances_above<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a Prim> {
        path.rmatch_indices('/')
            .filter_map(|(end, _)| self.prim(&path[..end]))
            .filter(|prim| prim.is_instance)
    }

    pub fn units(&self) -> Units {
        let number = |key| match self.metadata.get(key) {
            Some(Value::Number(number)) => Some(*number),
            _ => None,
        };
        Units {
            length: number("metersPerUnit").unwrap_or(0.01),
            mass: number("kilogramsPerUnit").unwrap_or(1.0),
        }
    }

    /// The record of the latest tuning: the strongest layer's that has one.
    pub fn provenance(&self) -> Option<&serde_json::Value> {
        self.layers
            .iter()
            .find_map(|layer| layer.provenance.as_ref())
    }

    /// The spec to edit for a prim's attribute: where its value comes from or, without one,
    /// where the prim's physics is.
    pub fn site_of<'a>(&self, prim: &'a Prim, attribute: &str) -> Option<&'a Site> {
        let first_site = |attribute: &'a Attribute| attribute.sites.first();
        let physics = prim
            .attributes
            .iter()
            .filter(|(name, _)| name.starts_with("physics:") || name.starts_with("mjc:"));
        prim.attributes
            .get(attribute)
            .and_then(first_site)
            .or_else(|| physics.filter_map(|(_, found)| first_site(found)).next())
            .or(prim.sites.first())
    }

    /// Whether the asset itself asks lint to pass over a finding.
    pub fn excuses(&self, finding: &Diagnostic) -> bool {
        let prim = finding.prim.as_ref().and_then(|path| self.index_of(path));
        prim.into_iter().flat_map(|prim| self.lineage(prim)).any(|prim| {
            matches!(self.prims[prim].value(LINT_IGNORE), Some(Value::Texts(codes)) if codes.iter().any(|code| code == finding.code.as_str()))
        })
    }

    /// The paths within a finding's file that it may be about, the most exact first.
    pub fn spec_paths(&self, finding: &Diagnostic) -> Vec<String> {
        let Some(prim) = finding.prim.as_ref().and_then(|path| self.prim(path)) else {
            return Vec::new();
        };
        let name = attribute_named_by(finding);
        let sites = (prim.void_sites.iter().chain(&prim.sites))
            .filter(|site| Some(&self.layers[site.layer].file) == finding.file.as_ref());
        let properties = sites.clone().map(|site| format!("{}.{name}", site.path));
        properties
            .chain(sites.map(|site| site.path.clone()))
            .collect()
    }

    /// Gives a finding its prim, and the file that holds the attribute that it is about.
    pub fn placed(&self, finding: Diagnostic, prim: &Prim) -> Diagnostic {
        let site = self.site_of(prim, attribute_named_by(&finding));
        let file = site.map_or(&self.root, |site| &self.layers[site.layer].file);
        finding.file(file).prim(&prim.path)
    }
}

/// A finding about an attribute names it first, in backticks.
fn attribute_named_by(finding: &Diagnostic) -> &str {
    finding.message.split('`').nth(1).unwrap_or_default()
}
