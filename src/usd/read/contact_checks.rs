//! Names what a stage holds that contact does not cover.

use super::colliders::{PHYSICS_BINDING, binding_of, is_collider, material_of};
use super::reader::Reader;
use crate::diagnostic::Code;
use crate::model::{Articulation, Collider, Engine, Shape};
use crate::usd::stage::{Prim, is_within};

const USE_PRIMITIVES: &str = "use Cube, Sphere or Capsule colliders on bodies and a Plane or Cube \
                              beneath them, or set physics:collisionEnabled = false on this one";
/// A warehouse would otherwise get a finding for each of its meshes.
const MOST_OF_A_KIND: usize = 20;

impl Reader<'_> {
    fn is_rare(&self, code: Code) -> bool {
        let alike = self.findings.iter().filter(|found| found.code == code);
        alike.count() < MOST_OF_A_KIND
    }

    /// Whether one more invalid value is worth naming.
    pub(super) fn has_room(&self) -> bool {
        self.is_rare(Code::InvalidValue)
    }

    fn not_covered(&mut self, prim: &Prim, what: &str, remedy: &str) {
        if self.is_rare(Code::Unsupported) {
            self.unsupported(prim, what, remedy);
        }
    }

    fn left_out(&mut self, prim: &Prim, message: &str, remedy: &str) {
        if self.is_rare(Code::NotSimulated) {
            self.warn(prim, Code::NotSimulated, message, remedy);
        }
    }

    pub(super) fn check_collider(
        &mut self,
        robot: &Articulation,
        index: usize,
        link: Option<usize>,
        loose: bool,
        shape: Option<Shape>,
    ) {
        let (stage, prim) = (self.stage, &self.stage.prims[index]);
        let moves = link.is_some_and(|link| robot.link_can_move(link));
        let is_covered = match shape {
            None => false,
            Some(Shape::Plane) => !moves && !loose,
            // On a robot's link it may well never touch anything.
            Some(Shape::Cylinder { .. }) => !(moves && robot.joints.is_empty()),
            Some(_) => true,
        };
        if !is_covered {
            let kind = Some(prim.type_name.as_str()).filter(|kind| !kind.is_empty());
            let kind = kind.unwrap_or("typeless");
            let is_mounted = link.is_none() && stage.body_of(index).is_some();
            if is_mounted {
                let message =
                    format!("this {kind} collider of another body is left out of contact");
                self.left_out(prim, &message, USE_PRIMITIVES);
            } else if (moves || link.is_none()) && self.is_rare(Code::ContactGeometry) {
                let message = format!("cannot simulate contact with this {kind} collider");
                self.refuse(prim, Code::ContactGeometry, message, USE_PRIMITIVES);
            }
            return;
        }
        let material = material_of(stage, index);
        for holder in (stage.lineage(index).map(|at| &stage.prims[at])).chain(material) {
            self.check_still(holder);
            let is_physics = |path: &String| {
                stage
                    .prim(path)
                    .is_some_and(|p| p.has("PhysicsMaterialAPI"))
            };
            let binds_physics = |(name, targets): (&String, &Vec<String>)| {
                let rest = name.strip_prefix("material:binding:collection:");
                rest.is_some_and(|rest| match rest.split_once(':') {
                    Some((purpose, _)) => purpose == "physics",
                    None => rest == "physics" || targets.iter().any(is_physics),
                })
            };
            if holder.relationships.iter().any(binds_physics) {
                let what = "a physics material that is bound through a collection";
                self.not_covered(holder, what, "bind it with material:binding:physics");
            }
        }
        if material.is_none() {
            self.check_idle_binding(index);
        }
        let is_set = |material: &Prim, name| material.number(name).is_some_and(|x| x > 0.0);
        if let Some(material) = material.filter(|m| is_set(m, "physics:restitution")) {
            let message = "`physics:restitution` has no effect on MuJoCo's contact";
            let remedy = "for a bounce, lower the damping ratio in the collider's mjc:solref";
            self.left_out(material, message, remedy);
        }
        if let Some(material) = material.filter(|m| is_set(m, "newton:contactAdhesion")) {
            self.not_covered(material, "`newton:contactAdhesion`", "set it to 0");
        }
    }

    /// For a collider without a physics material, which may have been meant to have one.
    fn check_idle_binding(&mut self, collider: usize) {
        let stage = self.stage;
        let Some(binding) = binding_of(stage, collider).filter(|_| self.is_rare(Code::IdleBinding))
        else {
            return;
        };
        let (name, target) = (binding.name, binding.target);
        let has_physics = |p: &Prim| p.attributes.keys().any(|key| key.starts_with("physics:"));
        let (fault, remedy) = match stage.prim(target) {
            None if name == PHYSICS_BINDING => (
                "is not on the stage",
                "correct the path, or define the material there",
            ),
            Some(material) if name == PHYSICS_BINDING || has_physics(material) => (
                "lacks PhysicsMaterialAPI",
                "apply PhysicsMaterialAPI to that material, or bind one that has it",
            ),
            // It is only for looks.
            _ => return,
        };
        let message =
            format!("`{name}` names {target}, which {fault}, so the default friction holds");
        self.warn(
            &stage.prims[binding.holder],
            Code::IdleBinding,
            message,
            remedy,
        );
    }

    /// Its prototypes are not where its instances are, and its instances are no prims.
    fn check_instancer(&mut self, instancer: &Prim) {
        let (stage, prototypes) = (self.stage, instancer.targets("prototypes"));
        let roots = (prototypes.iter().chain([&instancer.path])).filter_map(|p| stage.index_of(p));
        let mut parts = roots.flat_map(|root| stage.descendants(root).chain([root]));
        let remedy = "reference each instance as a prim of its own, or deactivate the instancer";
        if parts.any(|part| stage.prims[part].is_body() || is_collider(&stage.prims[part])) {
            self.not_covered(
                instancer,
                "the bodies and colliders of a PointInstancer",
                remedy,
            );
        } else if prototypes.iter().any(|path| stage.prim(path).is_none()) {
            let message = "the instances of this PointInstancer are left out of contact";
            self.left_out(instancer, message, remedy);
        }
    }

    fn check_still(&mut self, prim: &Prim) {
        if let Some((name, _)) = prim.attributes.iter().find(|(_, found)| found.animated) {
            let what = format!("contact while `{name}` is animated");
            self.not_covered(prim, &what, "replace its time samples by one value");
        }
        let is_moving = |name| prim.vector(name).is_some_and(|speed| speed.norm() > 0.0);
        if prim.is_body()
            && prim.flag("physics:kinematicEnabled") == Some(true)
            && (is_moving("physics:velocity") || is_moving("physics:angularVelocity"))
        {
            let what = "contact with a kinematic body that has a velocity";
            self.not_covered(prim, what, "remove the velocity");
        }
    }

    pub(super) fn check_contact_scene(&mut self, robot: &Articulation, colliders: &[Collider]) {
        let stage = self.stage;
        if self.engine == Engine::Physx {
            let remedy = "contact is MuJoCo's: pass --engine newton or --engine mujoco";
            self.unsupported(self.prim(&robot.links[0].path), "PhysX's contact", remedy);
        }
        if let Some(scene) = self.scene() {
            self.check_still(scene);
            if scene.flag("mjc:flag:contact") == Some(false) {
                let what = "contact while `mjc:flag:contact` is false";
                self.unsupported(scene, what, "set it to true");
            }
        }
        if robot.floating_base && robot.links.iter().all(|link| link.inertia.mass == 0.0) {
            let message = "this body is free, and has no mass";
            let remedy = "author its mass, or give it a collider";
            let body = self.prim(&robot.links[0].path);
            self.refuse(body, Code::MissingMass, message, remedy);
        }
        let holds = |path: &str, picks: fn(&Collider) -> bool| {
            (colliders.iter()).any(|collider| picks(collider) && is_within(&collider.path, path))
        };
        let parts =
            |a: &str, b: &str| holds(a, |c| c.link.is_some()) && holds(b, Collider::is_surface);
        for prim in &stage.prims {
            let is_soft = |name: &String| {
                ["Deformable", "Particle", "Cloth"]
                    .iter()
                    .any(|word| name.contains(word))
                    && !name.contains("Material")
            };
            if prim.type_name == "TetMesh" || prim.schemas.iter().any(is_soft) {
                self.not_covered(prim, "contact with a deformable body", "deactivate it");
            }
            if prim.type_name == "PointInstancer" {
                self.check_instancer(prim);
            }
            let mut filtered = prim.targets("physics:filteredPairs").iter();
            if filtered.any(|other| parts(&prim.path, other) || parts(other, &prim.path)) {
                let what = "`physics:filteredPairs` between a body and a surface";
                let remedy = "set physics:collisionEnabled = false on one of them instead";
                self.not_covered(prim, what, remedy);
            }
            if !prim.targets("physics:filteredGroups").is_empty() {
                let message = "`physics:filteredGroups` is not read: bodies touch every surface";
                let remedy = "set physics:collisionEnabled = false on what must not be touched";
                self.left_out(prim, message, remedy);
            }
        }
    }
}
