//! Writes colliders' friction to physics materials, and leaves a material's other users alone.

use std::collections::BTreeSet;

use super::prim::RelationshipEdit;
use super::writer::{Writer, same, unwritable};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Articulation, Collider, Engine};
use crate::usd::read::colliders::{
    FRICTION, PHYSICS_BINDING, PRIORITY, binding_of, is_collider, material_of,
};
use crate::usd::stage::{Prim, Value};

const STATIC_FRICTION: &str = "physics:staticFriction";

impl<'a> Writer<'a> {
    pub(super) fn materials(&mut self, untuned: &Articulation, tuned: &Articulation) -> Result<()> {
        let pairs = untuned
            .contact
            .colliders
            .iter()
            .zip(&*tuned.contact.colliders);
        let mut changed: Vec<&Collider> = Vec::new();
        for (before, after) in pairs {
            if before.grip.priority != after.grip.priority {
                self.give_priority(after)?;
            }
            if !same(before.grip.friction, after.grip.friction) {
                changed.push(after);
            }
        }
        while let Some(&first) = changed.first() {
            let is_alike = |other: &mut &Collider| {
                other.shares_material(first) && other.grip.friction == first.grip.friction
            };
            let users: Vec<&Collider> = changed.extract_if(.., is_alike).collect();
            self.material(&users, tuned)?;
        }
        Ok(())
    }

    fn give_priority(&mut self, collider: &Collider) -> Result<()> {
        let message = "a contact takes the larger friction of its two sides, so this collider gets \
                       a higher `mjc:priority`: its own settings then hold on whatever it touches";
        let note = Diagnostic::note(Code::ContactPriority, message);
        self.findings.push(note.prim(&collider.path));
        self.apply(&collider.path, "MjcCollisionAPI");
        let priority = f64::from(collider.grip.priority);
        self.set(&collider.path, PRIORITY, "uniform int", &[priority])
    }

    /// Gives `users`, which have one material or none, their new friction.
    fn material(&mut self, users: &[&Collider], robot: &Articulation) -> Result<()> {
        let (stage, first) = (self.stage, users[0]);
        let old = first.material.as_ref().and_then(|path| stage.prim(path));
        let serves_others = |material: &Prim| {
            stage.prims.iter().enumerate().any(|(index, prim)| {
                is_collider(prim)
                    && material_of(stage, index).is_some_and(|own| own.path == material.path)
                    && users.iter().all(|user| user.path != prim.path)
            })
        };
        let path = match old.filter(|material| !serves_others(material)) {
            Some(material) => material.path.clone(),
            None => self.own_material(users, old, robot)?,
        };
        if self.writes_for(Engine::Physx) {
            self.cannot_hold(
                &path,
                Engine::Physx,
                "a friction that was fitted to MuJoCo's contact",
            );
        }
        // Breakaway keeps its authored ratio to sliding friction, and is never below it.
        let authored = |name| old?.number(name).filter(|value| *value > 0.0);
        let ratio = authored(STATIC_FRICTION).zip(authored(FRICTION));
        let ratio = ratio.map_or(1.0, |(breakaway, sliding)| (breakaway / sliding).max(1.0));
        self.set(&path, FRICTION, "float", &[first.grip.friction])?;
        self.set(
            &path,
            STATIC_FRICTION,
            "float",
            &[first.grip.friction * ratio],
        )
    }

    /// Binds `users` to a new material with the physics of the `old` one, and returns its path. It
    /// lies within their body, and so goes wherever that is referenced.
    fn own_material(
        &mut self,
        users: &[&Collider],
        old: Option<&'a Prim>,
        robot: &Articulation,
    ) -> Result<String> {
        let owner = users[0]
            .link
            .map_or(&users[0].path, |link| &robot.links[link].path);
        let mut path = format!(
            "{owner}/{}_tuned",
            old.map_or("PhysicsMaterial", Prim::name)
        );
        while self.stage.is_taken(&path) || self.edits.0.contains_key(&path) {
            path.push('_');
        }
        self.edits.prim(&path).define = Some("Material".to_owned());
        self.apply(&path, "PhysicsMaterialAPI");
        if let Some(old) = old {
            let is_physics = |schema: &&String| schema.ends_with("MaterialAPI");
            (old.schemas.iter().filter(is_physics)).for_each(|schema| self.apply(&path, schema));
            for (name, attribute) in &old.attributes {
                let type_name = attribute.type_name.as_str();
                match &attribute.value {
                    Some(Value::Number(number)) => self.set(&path, name, type_name, &[*number])?,
                    Some(Value::Numbers(numbers)) => self.set(&path, name, type_name, numbers)?,
                    Some(Value::Text(text)) if type_name == "token" => {
                        self.set_text(
                            &path,
                            name,
                            "uniform token",
                            super::provenance::quoted(text),
                        );
                    }
                    _ => {}
                }
            }
            let message = format!(
                "{} also serves other colliders, so this one gets a copy",
                old.path
            );
            let note = Diagnostic::note(Code::SharedMaterial, message);
            self.findings.push(note.prim(&users[0].path));
        }
        let holders = users.iter().map(|user| self.place_to_bind(user, users));
        for holder in holders.collect::<Result<BTreeSet<_>>>()? {
            self.apply(&holder, "MaterialBindingAPI");
            (self.edits.prim(&holder).relationships).push(RelationshipEdit {
                name: PHYSICS_BINDING.to_owned(),
                target: path.clone(),
            });
        }
        Ok(path)
    }

    /// The collider's own path, or that of the prim above it whose binding would overrule its own.
    fn place_to_bind(&self, user: &Collider, users: &[&Collider]) -> Result<String> {
        let stage = self.stage;
        let binding = stage
            .index_of(&user.path)
            .and_then(|at| binding_of(stage, at));
        let Some(binding) = binding.filter(|b| b.is_strong && b.name == PHYSICS_BINDING) else {
            return Ok(user.path.clone());
        };
        let holder = &stage.prims[binding.holder].path;
        let mut ruled = (stage.descendants(binding.holder).chain([binding.holder]))
            .map(|index| &stage.prims[index]);
        match ruled.find(|p| is_collider(p) && users.iter().all(|user| user.path != p.path)) {
            None => Ok(holder.clone()),
            Some(other) => {
                let message = format!(
                    "`{PHYSICS_BINDING}` is strongerThanDescendants here, so {} cannot have \
                     another friction than {}",
                    user.path, other.path
                );
                let remedy = "remove bindMaterialAs from it, and bind each collider's material";
                unwritable(holder, message, remedy)
            }
        }
    }
}
