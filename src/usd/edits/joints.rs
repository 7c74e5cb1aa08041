//! Writes a joint's limits and passive terms where the table says that they live.

use super::writer::{Writer, same, unwritable};
use crate::diagnostic::Result;
use crate::model::ParameterType::{
    JointArmature, JointFriction, JointLimits, JointLoadFriction, JointStaticFriction,
    JointVelocityLimit,
};
use crate::model::{Articulation, Component, Engine, Joint, Softness};
use crate::usd::attributes::{self, Home, Importer, homes, passive_terms, source};
use crate::usd::read::mjc;
use crate::usd::stage::Prim;

/// The attributes of `MjcJointAPI` that change a joint's motion and have no twin.
const UNPAIRED: [&str; 9] = [
    "mjc:ref",
    "mjc:margin",
    "mjc:solreflimit",
    "mjc:solimplimit",
    "mjc:actuatorfrcrange:min",
    "mjc:actuatorfrcrange:max",
    mjc::SPRING_REST,
    mjc::FRICTION_REFERENCE,
    mjc::FRICTION_IMPEDANCE,
];

/// The passive terms and the limits, in the order of the parameter table.
fn written_values() -> Vec<Component> {
    let limits = [0, 1].map(|end| JointLimits.component(end));
    let mut values: Vec<Component> = passive_terms().chain(limits).collect();
    values.sort_by_key(|value| value.kind);
    values
}

/// PhysX ignores a sliding friction beyond the static one, which is therefore raised to it.
fn value_of(value: Component, robot: &Articulation, index: usize) -> f64 {
    let own = value.on(index).get(robot).unwrap_or(0.0);
    if value.kind == JointStaticFriction {
        own.max(robot.joints[index].friction)
    } else {
        own
    }
}

impl Writer<'_> {
    pub(super) fn joints(&mut self, untuned: &Articulation, tuned: &Articulation) -> Result<()> {
        let written = written_values();
        for (index, joint) in tuned.joints.iter().enumerate() {
            let prim = self.prim(&joint.path)?;
            for &component in &written {
                let value = value_of(component, tuned, index);
                let mut engines = self.also.clone();
                engines.retain(|&engine| {
                    let isaac_lab = self.stepping.isaac_lab;
                    let importer = Importer { engine, isaac_lab };
                    let held = attributes::read(component, prim, joint, importer, self.units);
                    value.is_finite() && !same(held.unwrap_or(0.0), value)
                });
                if value != value_of(component, untuned, index) {
                    engines.push(self.engine);
                } else if engines.is_empty() {
                    continue;
                }
                let rival = tuned.joints.iter().enumerate().find_map(|(axis, other)| {
                    let differs = || !same(value_of(component, tuned, axis), value);
                    (other.path == joint.path && differs()).then_some(other)
                });
                for home in self.homes_to_write(prim, joint, component, &engines) {
                    match rival.filter(|rival| home.attribute(rival) == home.attribute(joint)) {
                        Some(rival) => self.shared_by_axes(home, joint, rival)?,
                        None => self.put(joint, home, value)?,
                    }
                }
            }
            self.spring_rest_and_sticking(tuned, &untuned.joints[index], joint)?;
            self.finish_mujoco(prim, tuned, index)?;
            self.finish_physx(prim, joint)?;
            self.note_losses(joint);
        }
        Ok(())
    }

    /// Two axes of one joint want different values in one attribute.
    fn shared_by_axes(&mut self, home: &Home, joint: &Joint, rival: &Joint) -> Result<()> {
        // PhysX has a home for each axis, which hides this one.
        if home.readers == [Engine::Physx] && home.value.kind == JointArmature {
            let mut per_axis = homes(home.value, joint).filter(|home| home.hides_later_homes());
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

    /// Where each of `engines` will look for a value, and every twin that the asset has.
    fn homes_to_write(
        &self,
        prim: &Prim,
        joint: &Joint,
        component: Component,
        engines: &[Engine],
    ) -> Vec<&'static Home> {
        let has_value = |home: &Home| home.authored(prim, joint, self.units).is_some();
        // Static friction has to follow a dynamic friction that is kept in step.
        let is_twin = |home: &Home| {
            has_value(home)
                || component.kind == JointStaticFriction
                    && homes(JointFriction.first(), joint)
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
        homes(component, joint)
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

    /// A spring's rest position and friction's softness, which only `MjcJointAPI` has.
    fn spring_rest_and_sticking(
        &mut self,
        robot: &Articulation,
        before: &Joint,
        joint: &Joint,
    ) -> Result<()> {
        let (path, softness) = (&joint.path, joint.friction_softness);
        let changes_rest = joint.spring_rest != before.spring_rest;
        if changes_rest {
            let scene = self.stage.scene_of(self.prim(&robot.links[0].path)?);
            let rest = joint.spring_rest / self.units.si(mjc::angle_unit(scene), joint.kind);
            self.set(path, mjc::SPRING_REST, "uniform double", &[rest])?;
        }
        if softness != before.friction_softness {
            let law = softness.impedance;
            let impedance = [
                law.initial,
                law.full,
                law.width,
                law.midpoint,
                law.power.into(),
            ];
            self.set(
                path,
                mjc::FRICTION_REFERENCE,
                "uniform double[]",
                &softness.reference,
            )?;
            self.set(
                path,
                mjc::FRICTION_IMPEDANCE,
                "uniform double[]",
                &impedance,
            )?;
        }
        let is_for_mujoco = self.also.contains(&Engine::Mujoco) && softness != Softness::default();
        if changes_rest || softness != before.friction_softness || is_for_mujoco {
            self.apply(path, mjc::JOINT_API);
        }
        Ok(())
    }

    /// `MjcJointAPI` brings to life whatever the joint had of MuJoCo's attributes without it.
    fn finish_mujoco(&mut self, prim: &Prim, tuned: &Articulation, index: usize) -> Result<()> {
        if prim.has(mjc::JOINT_API) || !self.will_have(&prim.path, mjc::JOINT_API) {
            return Ok(());
        }
        let joint = &tuned.joints[index];
        for term in passive_terms() {
            let value = value_of(term, tuned, index);
            for home in homes(term, joint).filter(|home| home.readers.contains(&Engine::Mujoco)) {
                if home
                    .authored(prim, joint, self.units)
                    .is_some_and(|held| !same(held, value))
                {
                    self.put(joint, home, value)?;
                }
            }
        }
        // A fit for Newton has simulated these already.
        let edits = self
            .edits
            .0
            .get(&prim.path)
            .into_iter()
            .flat_map(|edit| &edit.attributes);
        let is_idle = |name: &&str| {
            (prim.number(name).is_some_and(|value| value != 0.0) || prim.numbers(name).is_some())
                && !edits.clone().any(|edit| edit.name == *name)
        };
        match UNPAIRED
            .into_iter()
            .find(is_idle)
            .filter(|_| self.engine == Engine::Mujoco)
        {
            None => Ok(()),
            Some(name) => {
                let message = format!(
                    "a fitted value needs {}, with which the idle `{name}` would take effect",
                    mjc::JOINT_API
                );
                unwritable(
                    &prim.path,
                    message,
                    "apply that schema in the asset, or remove the attribute",
                )
            }
        }
    }

    /// Keeps what PhysX's per-axis schema would hide, and retires the friction that it replaces.
    fn finish_physx(&mut self, prim: &Prim, joint: &Joint) -> Result<()> {
        let velocity_limit = attributes::read(
            JointVelocityLimit.first(),
            prim,
            joint,
            Engine::Physx,
            self.units,
        );
        let armature = Some(joint.armature).filter(|&armature| armature > 0.0);
        for (component, hidden) in [
            (JointArmature.first(), armature),
            (JointVelocityLimit.first(), velocity_limit),
        ] {
            for home in homes(component, joint).filter(|home| home.hides_later_homes()) {
                let schema = home.schema(joint).unwrap_or_default();
                let is_new = !prim.has(&schema) && self.will_have(&prim.path, &schema);
                if let Some(value) = hidden.filter(|_| is_new) {
                    self.put(joint, home, value)?;
                }
            }
        }
        if let Some(legacy) = source(JointLoadFriction.first(), prim, joint, Engine::Physx)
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
