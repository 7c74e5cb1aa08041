//! The shapes that a robot touches with, those around it, and their materials. No mesh is read.

use std::collections::{HashMap, HashSet};
use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use nalgebra::{Isometry3, Vector3};

use super::frames::is_kinematic;
use super::joints::softness;
use super::reader::Reader;
use super::robots::{ends, is_joint};
use super::tree::unique_tails;
use crate::diagnostic::{Code, Diagnostic};
use crate::model::{Articulation, Collider, Cone, Contact, Engine, Grip, Shape};
use crate::usd::stage::{Prim, Stage};
use crate::usd::transform::Placement;

pub const FRICTION: &str = "physics:dynamicFriction";
pub const PRIORITY: &str = "mjc:priority";
pub const PHYSICS_BINDING: &str = "material:binding:physics";

pub fn is_collider(prim: &Prim) -> bool {
    prim.has("PhysicsCollisionAPI") && prim.flag("physics:collisionEnabled") != Some(false)
}

/// A relationship that binds a material.
pub struct Binding<'a> {
    /// Index of the prim that has it.
    pub holder: usize,
    pub name: &'static str,
    pub target: &'a str,
    /// It overrules the bindings below it.
    pub is_strong: bool,
}

/// The binding that decides a prim's physics material: the outermost strong one, or else the
/// nearest. One for every purpose counts only where there is none for physics.
pub fn binding_of(stage: &Stage, prim: usize) -> Option<Binding<'_>> {
    [PHYSICS_BINDING, "material:binding"]
        .into_iter()
        .find_map(|name| {
            let bindings = stage.lineage(prim).filter_map(|holder| {
                Some(Binding {
                    holder,
                    name,
                    target: stage.prims[holder].targets(name).first()?,
                    is_strong: stage.prims[holder].strong_bindings.contains(name),
                })
            });
            bindings.reduce(|inner, outer| if outer.is_strong { outer } else { inner })
        })
}

/// The physics material that is bound to a prim, or to one above it.
pub fn material_of(stage: &Stage, prim: usize) -> Option<&Prim> {
    let material = stage.prim(binding_of(stage, prim)?.target);
    material.filter(|p| p.has("PhysicsMaterialAPI"))
}

/// A primitive and its pose in the world. Round shapes stay round under an uneven scale.
fn shape_of(stage: &Stage, index: usize) -> Option<(Shape, Isometry3<f64>)> {
    let prim = &stage.prims[index];
    let kind = prim.type_name.trim_end_matches("_1");
    if !["Cube", "Sphere", "Capsule", "Cylinder", "Plane"].contains(&kind) {
        return None;
    }
    let placement = Placement::of(stage, index)?;
    let scale = placement.stretch.diagonal().abs();
    let (axis, to_axis) = match prim.text("axis") {
        _ if matches!(kind, "Cube" | "Sphere") => (2, Vector3::zeros()),
        Some("X") => (0, Vector3::y() * FRAC_PI_2),
        Some("Y") => (1, Vector3::x() * -FRAC_PI_2),
        _ => (2, Vector3::zeros()),
    };
    let size = |name, default| prim.number(name).unwrap_or(default).abs();
    let radius = |default| {
        let tapered = prim.number("radiusTop").zip(prim.number("radiusBottom"));
        let radius = tapered.map_or(size("radius", default), |(top, low)| top.midpoint(low));
        radius.abs() * scale[(axis + 1) % 3].max(scale[(axis + 2) % 3])
    };
    let half_length = |default| size("height", default) * scale[axis] / 2.0;
    let shape = match kind {
        "Cube" => Shape::Box {
            half_size: scale * size("size", 2.0) / 2.0,
        },
        "Sphere" => Shape::Sphere {
            radius: size("radius", 1.0) * scale.max(),
        },
        "Capsule" => Shape::Capsule {
            radius: radius(0.5),
            half_length: half_length(1.0),
        },
        "Cylinder" => Shape::Cylinder {
            radius: radius(1.0),
            half_length: half_length(2.0),
        },
        _ => Shape::Plane,
    };
    (shape == Shape::Plane || shape.radius().is_normal())
        .then(|| (shape, placement.pose * Isometry3::rotation(to_axis)))
}

/// The bodies that are kinematic, or that fixed joints tie to those or to the world.
pub fn anchored_bodies(stage: &Stage) -> HashSet<usize> {
    let mut neighbours: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    for (index, prim) in stage.prims.iter().enumerate() {
        if prim.type_name == "PhysicsFixedJoint" && is_joint(prim) {
            let [a, b] = ends(stage, prim).map(|end| end.body);
            neighbours.entry(a).or_default().extend(b);
            neighbours.entry(b).or_default().extend(a);
        } else if prim.is_body() && is_kinematic(prim) {
            neighbours.entry(None).or_default().push(index);
        }
    }
    let (mut anchored, mut pending) = (HashSet::new(), vec![None]);
    while let Some(body) = pending.pop() {
        let next = neighbours.remove(&body).unwrap_or_default();
        pending.extend(next.into_iter().filter(|&b| anchored.insert(b)).map(Some));
    }
    anchored
}

impl Reader<'_> {
    /// Fills in `robot.contact`. Its findings are kept apart from those of the robot.
    pub(super) fn contact(&mut self, robot: &mut Articulation) {
        let stage = self.stage;
        let others = std::mem::take(&mut self.findings);
        let link_of: HashMap<usize, usize> = (robot.links.iter().enumerate())
            .filter_map(|(link, found)| Some((stage.index_of(&found.path)?, link)))
            .collect();
        let anchored = anchored_bodies(stage);
        if stage.surfaces_left_out > 0 {
            let message = format!(
                "{} prims of this crowded stage that may be surfaces were not read, so nothing touches them",
                stage.surfaces_left_out
            );
            let finding = Diagnostic::warning(Code::ContactGeometry, message).file(&stage.root);
            self.findings
                .push(finding.remedy(
                    "if the robot touches one, make a stage of the robot and that surface",
                ));
        }
        let mut colliders = Vec::new();
        for index in (0..stage.prims.len()).filter(|&index| is_collider(&stage.prims[index])) {
            let body = stage.body_of(index);
            let link = body.and_then(|body| link_of.get(&body).copied());
            let loose = link.is_none() && body.is_some_and(|body| !anchored.contains(&body));
            let found = shape_of(stage, index);
            self.check_collider(robot, index, link, loose, found.map(|found| found.0));
            let Some((shape, pose)) = found else { continue };
            let frame = link.and_then(|_| Placement::of(stage, body?));
            let material = material_of(stage, index);
            colliders.push(Collider {
                name: String::new(),
                path: stage.prims[index].path.clone(),
                link,
                loose,
                pose: frame.map_or(pose, |frame| frame.pose.inv_mul(&pose)),
                shape,
                material: material.map(|material| material.path.clone()),
                grip: self.grip(&stage.prims[index], material),
            });
        }
        colliders.sort_by_key(|collider| collider.link.is_none());
        let names = unique_tails(colliders.iter().map(|collider| collider.path.as_str()));
        for collider in &mut colliders {
            collider.name.clone_from(&names[&collider.path]);
        }
        self.check_contact_scene(robot, &colliders);

        let absent = Prim::default();
        let scene = self.scene().unwrap_or(&absent);
        robot.contact = Contact {
            enabled: false,
            frees_base: false,
            colliders: Arc::new(colliders),
            up: (-robot.gravity)
                .try_normalize(1e-12)
                .unwrap_or(self.up_axis()),
            cone: match scene.text("mjc:option:cone") {
                Some("elliptic") => Cone::Elliptic,
                _ => Cone::Pyramidal,
            },
            impedance_ratio: (scene.number("mjc:option:impratio"))
                .filter(|ratio| (1e-6..=1e6).contains(ratio))
                .unwrap_or(1.0),
            findings: Arc::new(std::mem::replace(&mut self.findings, others)),
        };
    }

    /// The first of the attributes that is authored, which must be a number from zero up.
    fn setting(&mut self, prim: &Prim, names: &[&str]) -> Option<f64> {
        let name = names.iter().find(|name| prim.value(name).is_some())?;
        let amount = prim.number(name).filter(|x| (0.0..1e9).contains(x));
        if amount.is_none() && self.has_room() {
            self.invalid(prim, format!("`{name}` is not a number from 0 to 1e9"));
        }
        amount
    }

    fn grip(&mut self, prim: &Prim, material: Option<&Prim>) -> Grip {
        let (default, absent, metres) = (Grip::default(), Prim::default(), self.units.length);
        // MuJoCo's loader prefers its own attributes, and Newton does not read them.
        let skipped = usize::from(self.engine != Engine::Mujoco);
        let unauthored = match material {
            Some(_) if self.engine != Engine::Mujoco => 0.0,
            _ => default.friction,
        };
        let material = material.unwrap_or(&absent);
        let mut length = |prim: &Prim, names: [&str; 2], default: f64| {
            (self.setting(prim, &names[skipped..])).map_or(default, |length| length * metres)
        };
        let spinning = ["mjc:torsionalfriction", "newton:torsionalFriction"];
        let rolling = ["mjc:rollingfriction", "newton:rollingFriction"];
        let mut grip = Grip {
            torsional_friction: length(material, spinning, default.torsional_friction),
            rolling_friction: length(material, rolling, default.rolling_friction),
            margin: length(prim, ["mjc:margin", "newton:contactMargin"], 0.0),
            friction: self.setting(material, &[FRICTION]).unwrap_or(unauthored),
            dimensions: self.setting(prim, &["mjc:condim"]).unwrap_or(3.0) as usize,
            softness: softness(prim, "mjc:solref", "mjc:solimp"),
            mix: self.setting(prim, &["mjc:solmix"]).unwrap_or(default.mix),
            priority: prim.number(PRIORITY).unwrap_or(0.0).clamp(-1e9, 1e9) as i32,
        };
        if ![1, 3, 4, 6].contains(&grip.dimensions) && self.has_room() {
            self.invalid(prim, "`mjc:condim` is not 1, 3, 4 or 6");
        }
        let gain = |name| material.number(name).filter(|x| x.is_normal() && *x > 0.0);
        let gains = [
            gain("newton:contactStiffness"),
            gain("newton:contactDamping"),
        ];
        if skipped == 1 && gains != [None; 2] && prim.numbers("mjc:solref").is_none() {
            // Newton's defaults, which give MuJoCo's.
            let (stiffness, damping) = (gains[0].unwrap_or(2500.0), gains[1].unwrap_or(100.0));
            grip.softness.reference = [2.0 / damping, damping / 2.0 / stiffness.sqrt()];
        }
        grip
    }
}
