//! Finds faults in how the prims around a robot are put together.

use super::reader::Reader;
use super::robots::{ROOT_API, ends, is_joint};
use crate::diagnostic::{Code, Diagnostic};
use crate::model::{Articulation, Link};
use crate::usd::stage::{Prim, is_within};

impl Reader<'_> {
    pub(super) fn check_structure(&mut self, robot: &Articulation) {
        for (index, prim) in self.stage.prims.iter().enumerate() {
            if self.is_near(prim) {
                self.check_void_override(prim);
                self.check_attachment(index, prim);
                self.check_second_marker(index, prim);
            }
        }
        if self.prims.marker.is_none() && !robot.joints.is_empty() {
            let message = format!("no prim of this robot has {ROOT_API}");
            let remedy = "apply it to the base link, or to the joint that fixes it, so that engines solve the joints as one tree";
            self.warn(
                self.prim(&robot.links[0].path),
                Code::ArticulationRoot,
                message,
                remedy,
            );
            // UsdPhysics has a fixed robot's marker on the joint that ties it to the world.
            let mut anchors = self
                .prims
                .connections
                .iter()
                .filter(|own| own.ends.iter().any(|end| end.body.is_none()));
            let home = match (anchors.next(), anchors.next()) {
                (None, _) => Some(&robot.links[0].path),
                (Some(only), None) => Some(&self.stage.prims[only.joint].path),
                (Some(_), Some(_)) => None,
            };
            if let Some(home) = home {
                self.mended_by(home, ROOT_API);
            }
        }
        self.check_variants(robot);
    }

    fn check_void_override(&mut self, prim: &Prim) {
        let Some(site) = prim.void_sites.first() else {
            return;
        };
        let instance = self.stage.instances_above(&prim.path).next();
        let instance = instance.map_or("", |prim| &prim.path);
        let message = format!("this override has no effect, because {instance} is an instance");
        let finding = Diagnostic::warning(Code::OverrideInInstance, message)
            .file(&self.stage.layers[site.layer].file)
            .prim(&prim.path)
            .remedy("set instanceable = false there, or edit the referenced layer");
        self.findings.push(finding);
    }

    fn check_attachment(&mut self, index: usize, prim: &Prim) {
        let is_ours = |body: usize| self.prims.bodies.contains(&body);
        let holder = || prim.parent.and_then(|parent| self.stage.body_of(parent));
        if prim.is_body() && !is_ours(index) && holder().is_some_and(is_ours) {
            let message = "no joint ties this body to the link around it, so it is left out";
            let remedy = "add a fixed joint, or remove PhysicsRigidBodyAPI from it";
            self.warn(prim, Code::DetachedBody, message, remedy);
        }
        if is_joint(prim)
            && prim.type_name != "PhysicsFixedJoint"
            && ends(self.stage, prim).iter().all(|end| end.body.is_none())
        {
            let message = "neither side of this joint is a rigid body, so it is left out";
            let remedy = "correct body0 and body1, or apply PhysicsRigidBodyAPI to them";
            self.warn(prim, Code::BadJointBody, message, remedy);
        }
    }

    fn check_second_marker(&mut self, index: usize, prim: &Prim) {
        let stage = self.stage;
        let Some(used) = self
            .prims
            .marker
            .filter(|&used| used != index && prim.has(ROOT_API))
        else {
            return;
        };
        let mut covered = std::iter::once(index).chain(stage.descendants(index));
        if covered.all(|below| !stage.prims[below].is_body() || self.prims.bodies.contains(&below))
        {
            let message = format!(
                "a second {ROOT_API}; the robot's is on {}",
                stage.prims[used].path
            );
            self.warn(prim, Code::ArticulationRoot, message, "remove one of them");
        }
    }

    /// Physics may wait behind a variant that is not selected, or is another engine's.
    fn check_variants(&mut self, robot: &Articulation) {
        let engine = self.engine.to_string();
        for variant in &self.stage.variants {
            let concerns = |link: &Link| {
                is_within(&link.path, &variant.prim) || is_within(&variant.prim, &link.path)
            };
            let Some(prim) = self
                .stage
                .prim(&variant.prim)
                .filter(|_| robot.links.iter().any(concerns))
            else {
                continue;
            };
            let set = &variant.set;
            let is_engine = |name: &String| {
                ["newton", "mujoco", "physx"].contains(&name.to_lowercase().as_str())
            };
            let own = variant
                .choices
                .iter()
                .find(|choice| choice.to_lowercase() == engine);
            let holds_physics =
                set.to_lowercase().contains("phys") || variant.choices.iter().any(is_engine);
            let message = match (&variant.selection, own) {
                (None, _) if holds_physics => format!("the variant set {set} has no selection"),
                (Some(now), Some(own)) if now != own && is_engine(now) && !variant.requested => {
                    format!("the variant set {set} selects {now}, and the engine is {engine}")
                }
                _ => continue,
            };
            let remedy = format!(
                "select one with --variant {set}={}",
                variant.choices.join("|")
            );
            self.warn(prim, Code::VariantSelection, message, &remedy);
        }
    }
}
