//! Writes a joint's limits and passive terms where the table says that they live.

use super::writer::{Writer, same, unwritable};
use crate::diagnostic::Result;
use crate::model::{Engine, Joint};
use crate::usd::attributes::{Home, Quantity};
use crate::usd::stage::Prim;

type Getter = fn(&Joint) -> f64;

const WRITTEN: [(Quantity, Getter); 8] = [
    (Quantity::Friction, |joint| joint.friction),
    (Quantity::StaticFriction, |joint| {
        joint.static_friction.max(joint.friction)
    }),
    (Quantity::ViscousFriction, |joint| joint.viscous_friction),
    (Quantity::LoadFriction, |joint| joint.load_friction),
    (Quantity::Armature, |joint| joint.armature),
    (Quantity::SpringStiffness, |joint| joint.spring_stiffness),
    (Quantity::LowerLimit, |joint| joint.limits.low),
    (Quantity::UpperLimit, |joint| joint.limits.high),
];

impl Writer<'_> {
    pub(super) fn joints(&mut self, untuned: &[Joint], tuned: &[Joint]) -> Result<()> {
        for (before, joint) in untuned.iter().zip(tuned) {
            let prim = self.prim(&joint.path)?;
            for (quantity, get) in WRITTEN {
                let value = get(joint);
                let mut engines = self.also.clone();
                engines.retain(|&engine| {
                    let held = quantity.read(prim, joint, engine, self.units);
                    value.is_finite() && !same(held.unwrap_or(0.0), value)
                });
                if value != get(before) {
                    engines.push(self.engine);
                } else if engines.is_empty() {
                    continue;
                }
                let rival = (tuned.iter())
                    .find(|other| other.path == joint.path && !same(get(other), value));
                for home in self.homes_to_write(prim, joint, quantity, &engines) {
                    match rival.filter(|rival| home.attribute(rival) == home.attribute(joint)) {
                        Some(rival) => self.shared_by_axes(home, joint, rival)?,
                        None => self.put(joint, home, value)?,
                    }
                }
            }
            self.finish_physx(prim, joint)?;
            self.note_losses(joint);
        }
        Ok(())
    }

    /// Two axes of one joint want different values in one attribute.
    fn shared_by_axes(&mut self, home: &Home, joint: &Joint, rival: &Joint) -> Result<()> {
        // PhysX has a home for each axis, which hides this one.
        if home.readers == [Engine::Physx] && home.quantity == Quantity::Armature {
            let mut per_axis = home
                .quantity
                .homes(joint)
                .filter(|home| home.hides_later_homes());
            return per_axis.try_for_each(|home| {
                self.apply(&joint.path, &home.schema(joint).unwrap_or_default());
                self.put(joint, home, joint.armature)
            });
        }
        if !home.readers.contains(&self.engine) {
            self.cannot_hold(
                &joint.path,
                home.readers[0],
                "a value for each axis of one joint",
            );
            return Ok(());
        }
        let (name, one, other) = (home.attribute(joint), &joint.name, &rival.name);
        let message = format!("`{name}` is one value for all axes, and {one} and {other} differ");
        let remedy = "leave this joint out of --select, or split it into one joint for each axis";
        unwritable(&joint.path, message, remedy)
    }

    /// Where each of `engines` will look for a quantity, and every twin that the asset has.
    fn homes_to_write(
        &self,
        prim: &Prim,
        joint: &Joint,
        quantity: Quantity,
        engines: &[Engine],
    ) -> Vec<&'static Home> {
        let has_value = |home: &Home| home.authored(prim, joint, self.units).is_some();
        // Static friction has to follow a dynamic friction that is kept in step.
        let is_twin = |home: &Home| {
            has_value(home)
                || quantity == Quantity::StaticFriction
                    && Quantity::Friction
                        .homes(joint)
                        .any(|h| h.hides_later_homes() && has_value(h))
        };
        let is_needed = |home: &Home| {
            let hides = home.hides_later_homes()
                && home
                    .schema(joint)
                    .is_some_and(|schema| self.will_have(&joint.path, &schema));
            let users = if hides { home.readers } else { home.writers };
            engines.iter().any(|engine| users.contains(engine))
        };
        quantity
            .homes(joint)
            .filter(|home| is_twin(home) || is_needed(home))
            .collect()
    }

    pub(super) fn put(&mut self, joint: &Joint, home: &Home, value: f64) -> Result<()> {
        // A twin that lacks its schema stays as idle as it was.
        let is_read = home.writers.iter().any(|&engine| self.writes_for(engine));
        if let Some(schema) = home.schema(joint).filter(|_| is_read) {
            self.apply(&joint.path, &schema);
        }
        let declaration = if home.is_uniform_double() {
            "uniform double"
        } else {
            "float"
        };
        let value = value / self.units.si(home.unit, joint.kind);
        self.set(&joint.path, &home.attribute(joint), declaration, &[value])
    }

    /// Keeps what PhysX's per-axis schema would hide, and retires the friction that it replaces.
    fn finish_physx(&mut self, prim: &Prim, joint: &Joint) -> Result<()> {
        let velocity_limit = Quantity::VelocityLimit.read(prim, joint, Engine::Physx, self.units);
        let armature = Some(joint.armature).filter(|&armature| armature > 0.0);
        for (quantity, hidden) in [
            (Quantity::Armature, armature),
            (Quantity::VelocityLimit, velocity_limit),
        ] {
            for home in quantity
                .homes(joint)
                .filter(|home| home.hides_later_homes())
            {
                let schema = home.schema(joint).unwrap_or_default();
                let is_new = !prim.has(&schema) && self.will_have(&prim.path, &schema);
                if let Some(value) = hidden.filter(|_| is_new) {
                    self.put(joint, home, value)?;
                }
            }
        }
        if let Some(legacy) = Quantity::LoadFriction.source(prim, joint, Engine::Physx)
            && self.writes_for(Engine::Physx)
            && joint.static_friction + joint.friction + joint.viscous_friction > 0.0
            && self.edits.0.contains_key(&joint.path)
        {
            self.put(joint, legacy, 0.0)?;
        }
        Ok(())
    }

    fn note_losses(&mut self, joint: &Joint) {
        let uses_load =
            joint.load_friction > 0.0 && joint.static_friction + joint.viscous_friction == 0.0;
        let sticks = joint.static_friction > joint.friction;
        for engine in self.also.clone() {
            let is_physx = engine == Engine::Physx;
            let losses = [
                (is_physx && joint.spring_stiffness > 0.0, "a passive spring"),
                (!is_physx && uses_load, "friction that grows with load"),
                (
                    !is_physx && sticks,
                    "a static friction above the sliding one",
                ),
            ];
            for (_, what) in losses.into_iter().filter(|(lost, _)| *lost) {
                self.cannot_hold(&joint.path, engine, what);
            }
        }
    }
}
