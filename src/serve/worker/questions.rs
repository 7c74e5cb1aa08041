//! What the page needs to know in order to offer its choices.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use strum::{EnumMessage, VariantArray};

use super::{documents, preview, runs};
use crate::diagnostic::{Error, Result};
use crate::identify::{Optimizer, Term};
use crate::model::{
    ActuatorRuntime, Articulation, Engine, Feedforward, ParameterType, Support, TorqueSemantics,
};
use crate::paths::shown;
use crate::roots;
use crate::run::{Recipe, Source};
use crate::usd::{self, Overrides, Stage, StageOptions};
use crate::writeback;

/// A longer listing is cut short; a path can still be typed.
const MOST_ENTRIES: usize = 5000;

#[derive(Serialize, Deserialize)]
#[serde(tag = "ask", rename_all = "snake_case")]
pub enum Question {
    Choices,
    Folder {
        path: PathBuf,
    },
    Stage {
        stage: PathBuf,
        options: StageOptions,
    },
    Telemetry {
        stage: PathBuf,
        options: StageOptions,
        source: Box<Source>,
    },
    Recipe {
        name: String,
    },
    Standing {
        run: PathBuf,
    },
    Runs {
        folders: Vec<PathBuf>,
    },
    Export {
        run: PathBuf,
        mjcf: Option<PathBuf>,
        urdf: Option<PathBuf>,
    },
    OpenSpec {
        path: PathBuf,
    },
    SaveSpec {
        path: PathBuf,
        spec: Map<String, Value>,
        replace: bool,
    },
    OpenMapping {
        path: PathBuf,
    },
    SaveMapping {
        path: PathBuf,
        text: String,
        replace: bool,
    },
}

impl Question {
    pub fn answer(self) -> Result<Value> {
        match self {
            Self::Choices => choices(),
            Self::Folder { path } => folder(&path),
            Self::Stage { stage, options } => describe(&stage, &options),
            Self::Telemetry {
                stage,
                options,
                source,
            } => Ok(preview::of(&source, &usd::load(&stage, &options)?.robot)),
            Self::Recipe { name } => Ok(json!(Recipe::load(&name)?)),
            Self::Standing { run } => runs::standing(&run),
            Self::Runs { folders } => Ok(runs::summaries(&folders)),
            Self::Export { run, mjcf, urdf } => {
                runs::export(&run, mjcf.as_deref(), urdf.as_deref())
            }
            Self::OpenSpec { path } => documents::open_spec(&path),
            Self::SaveSpec {
                path,
                spec,
                replace,
            } => documents::save_spec(&path, &spec, replace).map(Value::from),
            Self::OpenMapping { path } => documents::open_mapping(&path),
            Self::SaveMapping {
                path,
                text,
                replace,
            } => documents::save_mapping(&path, text, replace).map(Value::from),
        }
    }
}

/// Each value with its help, as on the command line.
fn values<T: EnumMessage + Serialize>(all: &[T]) -> Vec<Value> {
    let described = |value: &T| {
        let help = value.get_documentation();
        json!({"name": value, "help": help.map(|help| help.trim_end_matches('.'))})
    };
    all.iter().map(described).collect()
}

fn choices() -> Result<Value> {
    let recipe = |name| Ok(json!({"name": name, "help": Recipe::load(name)?.description}));
    Ok(json!({
        "engines": values(Engine::VARIANTS),
        "runtimes": values(ActuatorRuntime::VARIANTS),
        "optimizers": values(Optimizer::VARIANTS),
        "feedforwards": values(Feedforward::VARIANTS),
        "torque_semantics": values(TorqueSemantics::VARIANTS),
        "parameter_types": values(&ParameterType::fittable().collect::<Vec<_>>()),
        "terms": Term::ALL.map(|term| json!({"name": term, "help": term.words()})),
        "recipes": Recipe::names().map(recipe).collect::<Result<Vec<_>>>()?,
    }))
}

fn folder(path: &Path) -> Result<Value> {
    let path = Path::new(".").join(path);
    let listing = roots::read_dir(&path).map_err(|e| Error::io("list the folder", &path, &e))?;
    let is_offered = |path: &PathBuf| {
        let name = path.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| !name.starts_with('.')) && roots::may_search(path)
    };
    let paths = listing.flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = paths.filter(is_offered).take(MOST_ENTRIES + 1).collect();
    let is_cut_short = paths.len() > MOST_ENTRIES;
    paths.sort_by_cached_key(|path| (!path.is_dir(), path.to_string_lossy().to_lowercase()));
    let text = |path: &Path| shown(path).to_string_lossy().into_owned();
    let entry = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        json!({"name": name, "path": text(path), "is_folder": path.is_dir()})
    };
    let parent = Some(path.join("..")).filter(|parent| roots::may_search(parent));
    Ok(json!({
        "path": text(&path),
        "parent": parent.as_deref().map(text),
        "entries": paths.iter().map(entry).collect::<Vec<_>>(),
        "is_cut_short": is_cut_short,
    }))
}

/// A stage whose robot cannot be read still has variants and other robots to choose from.
fn describe(path: &Path, options: &StageOptions) -> Result<Value> {
    let asset = writeback::load(path, options);
    let stage = match &asset {
        Ok(asset) => asset.stage.clone(),
        Err(_) => Arc::new(Stage::open(path, options, Overrides::new())?),
    };
    let any_robot = StageOptions {
        robot: None,
        ..options.clone()
    };
    let robots = usd::survey(&stage, &any_robot).unwrap_or_default();
    let findings = match &asset {
        Ok(asset) => asset.findings.clone(),
        Err(error) => vec![error.diagnostic().clone()],
    };
    Ok(json!({
        "robots": robots.iter().map(|asset| &asset.robot.path).collect::<Vec<_>>(),
        "variants": stage.variants,
        "robot": asset.ok().map(|asset| robot(&asset.robot)),
        "findings": findings,
    }))
}

fn robot(robot: &Articulation) -> Value {
    let joints = robot.joints.iter().map(|joint| {
        json!({
            "name": joint.name,
            "unit": joint.kind.pick("rad", "m"),
            "limits": [joint.limits.low, joint.limits.high],
            "owner": joint.actuator.as_ref().map(|actuator| actuator.owner),
        })
    });
    let parameters = ParameterType::fittable().flat_map(|kind| kind.parameters(robot));
    let parameters = parameters.map(|parameter| {
        let (name, prim) = parameter.owner(robot);
        let support = parameter.support(robot);
        json!({
            "param_type": parameter.kind,
            "component": parameter.kind.components()[parameter.component],
            "name": name,
            "prim": prim,
            "unit": parameter.unit(robot),
            "value": parameter.get(robot),
            "needs_promotion": support == Support::AfterPromotion,
            "obstacle": if let Support::Never(why, _) = support { Some(why) } else { None },
        })
    });
    json!({
        "path": robot.path,
        "engine": robot.stepping.engine,
        "timestep": robot.stepping.timestep,
        "floating_base": robot.floating_base,
        "links": robot.links.len(),
        "mass": robot.links.iter().map(|link| link.inertia.mass).sum::<f64>(),
        "joints": joints.collect::<Vec<_>>(),
        "parameters": parameters.collect::<Vec<_>>(),
    })
}
