//! The scene that a recipe binds: its stage, its robot, and a floor for a prop that has none.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use nalgebra::{Isometry3, Vector3};

use super::prop::{Placed, floor_under};
use super::recipe::{Pinned, ProbeRecipe, Robot, Units};
use crate::diagnostic::{Code, Diagnostic, Error, Result, Severity, name_list};
use crate::dynamics::complete_pose;
use crate::hashes;
use crate::model::{Actuator, Mover, glob_matches};
use crate::paths;
use crate::usd::{Overrides, Scene, SourceFile, StageOptions, is_within};

const CUBE: &str = include_str!("../../usd-fixtures/contact/cube.usda");

pub struct ProbeScene {
    pub movers: Vec<Mover>,
    /// Every file that it is composed from.
    pub files: Vec<SourceFile>,
    pub findings: Vec<Diagnostic>,
}

fn is_prop(mover: &Mover) -> bool {
    mover.robot.joints.is_empty()
}

fn units_of(scene: &Scene) -> Units {
    let (meters_per_unit, kilograms_per_unit, up_axis) = scene.units();
    Units {
        meters_per_unit,
        kilograms_per_unit,
        up_axis: up_axis.to_owned(),
    }
}

/// The text of `recipe`, with the hashes and the units that its files have now.
pub fn pinned_recipe(mut recipe: ProbeRecipe) -> Result<String> {
    let robot = recipe.robot.as_mut().map(|robot| &mut robot.asset);
    let unvaried = StageOptions::default();
    let robot = robot.map(|pinned| (pinned, &unvaried));
    // The stage comes last, and its units stay.
    for (pinned, options) in robot
        .into_iter()
        .chain([(&mut recipe.stage, &recipe.stage_options)])
    {
        let scene = Scene::load(&pinned.path, options, Overrides::new())?;
        let (root, layers) = (&scene.stage.files[0], &scene.stage.files[1..]);
        pinned.sha256 = Some(root.sha256.clone());
        let layer = |file: &SourceFile| (file.path.display().to_string(), file.sha256.clone());
        pinned.layers = layers.iter().map(layer).collect();
        recipe.units = Some(units_of(&scene));
    }
    recipe.change_paths(|path| paths::relative(path, Path::new(".")).into());
    Ok(format!("{:#}\n", serde_json::json!(recipe)))
}

impl ProbeScene {
    pub fn load(recipe: &ProbeRecipe) -> Result<Self> {
        let mut site = Self {
            movers: Vec::new(),
            files: Vec::new(),
            findings: Vec::new(),
        };
        let scene = match recipe.is_built_in {
            true => built_in(&recipe.stage_options)?,
            false => site.open(&recipe.stage, &recipe.stage_options)?,
        };
        if let Some(stated) = &recipe.units {
            check_units(stated, &scene)?;
        }
        site.movers.clone_from(&scene.movers);
        let props: Vec<&Mover> = scene.movers.iter().filter(|m| is_prop(m)).collect();
        if let Some(floor) = floor_under(&props).filter(|_| !scene.has_static_shapes()) {
            let message = "the stage has nothing to stand on, so a floor is put under it";
            site.findings
                .push(Diagnostic::note(Code::Assumption, message));
            for mover in &mut site.movers {
                Arc::make_mut(&mut mover.robot.contact.colliders).push(floor.clone());
            }
        }
        if let Some(robot) = &recipe.robot {
            site.mount(robot, &scene)?;
        }
        if props.len() > 1 {
            let message = "each prop is probed with the other props taken away";
            site.findings
                .push(Diagnostic::note(Code::Assumption, message));
        }
        site.go_home(recipe)?;
        Ok(site)
    }

    fn open(&mut self, pinned: &Pinned, options: &StageOptions) -> Result<Scene> {
        let mut hashes = pinned.layers.clone();
        let root = pinned.path.display().to_string();
        hashes.extend(pinned.sha256.clone().map(|hash| (root, hash)));
        const REPIN: &str = "if that is meant, pin it anew: `usdtune probe RECIPE --init`";
        if let Some(stale) = hashes::stale(&hashes, Path::new(""))?.into_iter().next() {
            return stale.remedy(format!("restore the file; or {REPIN}")).fail();
        }
        let mut scene = Scene::load(&pinned.path, options, Overrides::new())?;
        let known: Vec<_> = hashes
            .keys()
            .map(|path| paths::real(path.as_ref()))
            .collect();
        let mut files = scene.stage.files.iter().filter(|_| !known.is_empty());
        if let Some(file) = files.find(|file| !known.contains(&paths::real(&file.path))) {
            let message = "this file is part of the stage, but is not among the recipe's `layers`";
            let unpinned =
                Diagnostic::warning(Code::StalePin, message).file(paths::shown(&file.path));
            self.findings.push(unpinned.remedy(REPIN));
        }

        // A robot only stands by, and most have meshes.
        let robots = scene.movers.iter().filter(|mover| !is_prop(mover));
        let links: Vec<&String> = robots
            .flat_map(|m| &m.robot.links)
            .map(|l| &l.path)
            .collect();
        let is_on_robot = |finding: &mut Diagnostic| {
            let mut prims = finding.prim.iter();
            finding.code == Code::ContactGeometry
                && prims.any(|prim| links.iter().any(|link| is_within(prim, link)))
        };
        let left_out: Vec<Diagnostic> = scene.findings.extract_if(.., is_on_robot).collect();
        self.findings
            .extend(left_out.into_iter().take(1).map(|first| {
                Diagnostic {
                    severity: Severity::Warning,
                    message:
                        "the robot has colliders that are not simulated: props pass through those"
                            .into(),
                    ..first
                }
            }));
        scene.check()?;
        self.findings.extend_from_slice(&scene.findings);
        self.files.extend_from_slice(&scene.stage.files);
        Ok(scene)
    }

    /// Adds the robots of another file, among the stage's surfaces and under its gravity.
    fn mount(&mut self, robot: &Robot, stage: &Scene) -> Result<()> {
        let host = self.movers[0].robot.clone();
        let options = StageOptions {
            engine: Some(host.stepping.engine),
            timestep: Some(host.stepping.timestep),
            substeps: Some(host.stepping.substeps),
            ..StageOptions::default()
        };
        let scene = self.open(&robot.asset, &options)?;
        if scene.movers.iter().all(is_prop) || scene.units().2 != stage.units().2 {
            let message = "the robot's asset has no joints, or another up axis than the stage";
            return Diagnostic::error(Code::ProbeRecipe, message)
                .file(&robot.asset.path)
                .remedy("reference it into the stage, and leave `robot` out of the recipe")
                .fail();
        }
        let mount = Isometry3::new(Vector3::from(robot.position), host.contact.up * robot.yaw);
        for mut mover in scene.movers.into_iter().filter(|mover| !is_prop(mover)) {
            let own = &mut mover.robot;
            for link in own.links.iter_mut().filter(|link| link.parent.is_none()) {
                link.parent_frame = mount * link.parent_frame;
            }
            (own.floating_base, own.gravity) = (false, host.gravity);
            let colliders = own.contact.colliders.iter().filter(|c| c.link.is_some());
            let around = host
                .contact
                .colliders
                .iter()
                .filter(|c| c.link.is_none() && !c.loose);
            let colliders = Arc::new(colliders.chain(around).cloned().collect());
            own.contact = crate::model::Contact {
                colliders,
                ..host.contact.clone()
            };
            self.movers.push(mover);
        }
        Ok(())
    }

    /// Starts each joint where it is told to stay.
    fn go_home(&mut self, recipe: &ProbeRecipe) -> Result<()> {
        let joints = || self.movers.iter().flat_map(|mover| &mover.robot.joints);
        if let Some(name) = (recipe.home.keys()).find(|name| joints().all(|j| j.name != **name)) {
            let known = name_list(joints().map(|joint| &joint.name));
            return Diagnostic::error(
                Code::ProbeRecipe,
                format!("`home` names `{name}`, which is no joint"),
            )
            .file(&recipe.stage.path)
            .remedy(format!("use the scene's joints: [{known}]"))
            .fail();
        }
        for mover in &mut self.movers {
            for (index, joint) in mover.robot.joints.iter().enumerate() {
                let home = recipe.home.get(&joint.name).copied();
                let (position, command) = (&mut mover.positions[index], &mut mover.commands[index]);
                if joint
                    .actuator
                    .as_ref()
                    .is_some_and(Actuator::follows_position)
                {
                    *command = home.unwrap_or(*command);
                    *position = joint.limits.clamp(*command);
                } else {
                    *position = home.unwrap_or(*position);
                }
            }
            complete_pose(&mover.robot, &mut mover.positions);
            mover.velocities.fill(0.0);
        }
        Ok(())
    }

    /// The robots and one prop, and where that is among them. The cases move a prop about, and a
    /// touch between two is not simulated.
    fn with_only(&self, prop: usize) -> (Vec<Mover>, usize) {
        let (kept, others): (Vec<_>, Vec<_>) = (self.movers.iter().enumerate())
            .partition(|&(index, mover)| index == prop || !is_prop(mover));
        let gone: HashSet<&String> = (others.iter())
            .flat_map(|(_, mover)| mover.robot.contact.colliders.iter())
            .filter(|collider| collider.link.is_some())
            .map(|collider| &collider.path)
            .collect();
        let place = kept.partition_point(|&(index, _)| index < prop);
        let mut scene: Vec<Mover> = kept.into_iter().map(|(_, mover)| mover.clone()).collect();
        for mover in &mut scene {
            Arc::make_mut(&mut mover.robot.contact.colliders)
                .retain(|collider| !(collider.loose && gone.contains(&collider.path)));
        }
        (scene, place)
    }

    /// The props that the recipe names, each at rest on its support.
    pub fn props(&self, recipe: &ProbeRecipe) -> Result<Vec<Placed>> {
        let mut all: Vec<usize> = (0..self.movers.len()).collect();
        all.retain(|&mover| is_prop(&self.movers[mover]));
        let body = |mover: usize| &self.movers[mover].robot.links[0];
        let is_named = |pattern: &String, mover: usize| {
            let names = [
                &body(mover).name,
                &body(mover).path,
                &self.movers[mover].robot.path,
            ];
            names.iter().any(|name| glob_matches(pattern, name))
        };
        let stray = (recipe.props.iter()).find(|name| !all.iter().any(|&m| is_named(name, m)));
        let (message, remedy) = match stray {
            _ if all.is_empty() => (
                "the stage has no prop: a free body without joints".to_owned(),
                "give the prop PhysicsRigidBodyAPI and a collider, and do not make it kinematic"
                    .to_owned(),
            ),
            Some(name) => (
                format!("no prop is named `{name}`"),
                format!(
                    "use one of: {}",
                    name_list(all.iter().map(|&m| &body(m).path))
                ),
            ),
            None => {
                let is_chosen = |&m: &usize| recipe.props.iter().any(|name| is_named(name, m));
                all.retain(|mover| recipe.props.is_empty() || is_chosen(mover));
                let place = |mover| {
                    let (scene, index) = self.with_only(mover);
                    Placed::new(&scene, index, recipe)
                };
                let placed: Result<_> = all.into_iter().map(place).collect();
                return placed.map_err(|error| error.in_file(&recipe.stage.path));
            }
        };
        Diagnostic::error(Code::NoProp, message)
            .file(&recipe.stage.path)
            .remedy(remedy)
            .fail()
    }
}

fn built_in(options: &StageOptions) -> Result<Scene> {
    let write = || {
        let file = tempfile::Builder::new().suffix(".usda").tempfile()?;
        std::fs::write(&file, CUBE).map(|()| file)
    };
    let file =
        write().map_err(|cause| Error::io("unpack the cube", &std::env::temp_dir(), &cause))?;
    let scene = Scene::load(file.path(), options, Overrides::new())?;
    scene.check().map(|()| scene)
}

fn check_units(stated: &Units, scene: &Scene) -> Result<()> {
    let found = units_of(scene);
    let agree = |a: f64, b: f64| (a / b - 1.0).abs() < 1e-6;
    if agree(stated.meters_per_unit, found.meters_per_unit)
        && agree(stated.kilograms_per_unit, found.kilograms_per_unit)
        && stated.up_axis.trim().eq_ignore_ascii_case(&found.up_axis)
    {
        return Ok(());
    }
    let [stated, found] = [stated, &found].map(|units| {
        let Units {
            meters_per_unit,
            kilograms_per_unit,
            up_axis,
        } = units;
        format!("{meters_per_unit} m and {kilograms_per_unit} kg per unit with {up_axis} up")
    });
    Diagnostic::error(
        Code::Units,
        format!("the recipe states {stated}, but the stage has {found}"),
    )
    .file(paths::shown(&scene.stage.root))
    .remedy("correct the stage's metadata, or the recipe's `units`")
    .fail()
}
