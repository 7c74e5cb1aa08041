//! Writes drives and `MjcActuator` prims, which act inside the integrator.

use super::effort::{EffortLimit, inner_cap, outer_cap};
use super::writer::{Writer, same, unwritable};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::ParameterType::{ActuatorMaxEffort, JointDamping, JointStiffness};
use crate::model::{
    Actuator, Articulation, Bounds, Clamp, Component, Engine, Joint, JointKind, Lag, Owner,
};
use crate::usd::attributes::{self, homes};
use crate::usd::read::mjc::{self, Transmission};
use crate::usd::stage::Prim;
use crate::usd::units::Unit;

/// The part of an actuator that only a `NewtonActuator` can hold, if it has one.
fn explicit_feature(actuator: &Actuator) -> Option<&'static str> {
    let has_curve = actuator.clamps.iter().any(|clamp| *clamp != Clamp::Range);
    let features = [
        (actuator.integral_gain() != 0.0, "an integral gain"),
        (actuator.delay_steps > 0, "a command delay"),
        (has_curve, "a motor's effort curve"),
    ];
    features
        .into_iter()
        .find_map(|(present, name)| present.then_some(name))
}

impl Writer<'_> {
    pub(super) fn actuators(&mut self, untuned: &Articulation, tuned: &Articulation) -> Result<()> {
        for (before, joint) in untuned.joints.iter().zip(&tuned.joints) {
            let (before, Some(actuator)) = (before.actuator.as_ref(), &joint.actuator) else {
                continue;
            };
            // A damping ratio would give another damping with other inertias.
            let has_ratio = self
                .stage
                .prim(&actuator.path)
                .and_then(mjc::damping_ratio)
                .is_some();
            if before == Some(actuator) && self.also.is_empty() && !(has_ratio && tuned != untuned)
            {
                continue;
            }
            let new_range = before.is_none_or(|old| old.effort_range != actuator.effort_range);
            let limit = self.effort_limit(joint, before, actuator)?;
            match (actuator.owner, explicit_feature(actuator)) {
                (Owner::NewtonActuator, _) => self.explicit(joint, before, actuator, limit)?,
                (_, Some(feature)) => {
                    let message = format!("only a NewtonActuator can hold {feature}");
                    return unwritable(&joint.path, message, "add --promote to give the joint one");
                }
                (Owner::MjcMotor, None) => self.motor(joint, actuator, new_range)?,
                (_, None) => self.drive_and_servo(joint, actuator, limit, new_range)?,
            }
        }
        for (before, tendon) in untuned.tendons.iter().zip(&tuned.tendons) {
            if let Some(servo) = tendon
                .actuator
                .as_ref()
                .filter(|_| before.actuator != tendon.actuator)
            {
                self.servo(
                    &servo.path,
                    JointKind::Revolute,
                    servo,
                    Some(servo.effort_range),
                )?;
            }
            if self.also.contains(&Engine::Physx) {
                self.cannot_hold(&tendon.path, Engine::Physx, "a MuJoCo tendon");
            }
        }
        Ok(())
    }

    fn motor(&mut self, joint: &Joint, motor: &Actuator, new_range: bool) -> Result<()> {
        if self.also.contains(&Engine::Physx) {
            self.cannot_hold(
                &joint.path,
                Engine::Physx,
                "a motor whose commands are efforts",
            );
        }
        if new_range {
            let transmission =
                Transmission::of(Some(self.prim(&motor.path)?), joint.kind, self.units);
            self.force_range(&motor.path, motor.effort_range, transmission)?;
            self.joint_cap(joint, motor.effort_range)?;
            if self.held(joint, ActuatorMaxEffort.first())?.is_some() {
                self.drive_cap(joint, outer_cap(motor.effort_range))?;
            }
        }
        Ok(())
    }

    /// What the joint's drive holds now.
    pub(super) fn held(&self, joint: &Joint, component: Component) -> Result<Option<f64>> {
        Ok(attributes::read(
            component,
            self.prim(&joint.path)?,
            joint,
            Engine::Newton,
            self.units,
        ))
    }

    /// Each engine gets the form that it reads, and a form that the asset has is kept in step.
    fn drive_and_servo(
        &mut self,
        joint: &Joint,
        actuator: &Actuator,
        limit: EffortLimit,
        new_range: bool,
    ) -> Result<()> {
        let (for_newton, for_mujoco, for_physx) = (
            self.writes_for(Engine::Newton),
            self.writes_for(Engine::Mujoco),
            self.writes_for(Engine::Physx),
        );
        let (servos, motors): (Vec<&Prim>, Vec<&Prim>) =
            (self.aimed_at(joint, mjc::TYPE, mjc::TARGET).into_iter())
                .partition(|prim| mjc::is_servo(prim));
        let replaces_motor = !motors.is_empty() && (for_newton || for_mujoco);
        for motor in motors.into_iter().filter(|_| replaces_motor) {
            self.deactivate(motor);
        }
        let mut servos: Vec<String> = servos.iter().map(|prim| prim.path.clone()).collect();
        if servos.is_empty() && for_mujoco {
            if !joint.name.contains(':') {
                servos.push(self.define(joint, "servo", mjc::TYPE, mjc::TARGET));
            } else if self.engine == Engine::Mujoco {
                let message = "an MjcActuator cannot drive one of a joint's several axes";
                return unwritable(
                    &joint.path,
                    message,
                    "split this joint into one for each axis",
                );
            } else {
                self.cannot_hold(
                    &joint.path,
                    Engine::Mujoco,
                    "gains on a joint with several axes",
                );
            }
        }
        // An engine that was not the fit's may have seen another range.
        let with_range = new_range || !self.also.is_empty();
        for path in &servos {
            let held = match self.stage.prim(path) {
                Some(servo) => with_range.then(|| mjc::effort_range(servo, joint.kind, self.units)),
                None => Some(limit.inherited),
            };
            let range = held.map(|held| self.replacing(joint, limit, held));
            self.servo(path, joint.kind, actuator, range)?;
        }
        if limit.is_asked_for {
            self.joint_cap(joint, actuator.effort_range)?;
        }

        if actuator.lag.is_some() {
            return self.beside_lag(joint, actuator, limit, with_range);
        }
        let gains = [
            (JointStiffness.first(), actuator.stiffness()),
            (JointDamping.first(), actuator.damping()),
        ];
        let held = [self.held(joint, gains[0].0)?, self.held(joint, gains[1].0)?];
        let had_gains = held.iter().flatten().any(|&gain| gain > 0.0);
        let has_gains = had_gains || for_physx || for_newton && servos.is_empty();
        for ((component, gain), held) in gains.into_iter().zip(held) {
            if has_gains && !same(held.unwrap_or(0.0), gain) {
                self.drive_term(joint, component, gain)?;
            }
        }
        let is_capped = self.held(joint, ActuatorMaxEffort.first())?.is_some();
        let takes_over = has_gains && (!had_gains || replaces_motor && servos.is_empty());
        if takes_over || with_range && (has_gains || is_capped) {
            let mut held = self.drive_range(joint)?;
            if takes_over {
                held = held.intersect(limit.inherited);
            }
            let range = self.replacing(joint, limit, held);
            // Newton obeys the drive's cap and the servo's range, which holds the tighter side.
            let cap = if servos.is_empty() {
                inner_cap
            } else {
                outer_cap
            };
            self.drive_cap(joint, cap(range))?;
        }
        // PhysX must take the gains for what they were fitted as.
        let kind = format!("drive:{}:physics:type", joint.axis_name);
        if for_physx && !actuator.per_inertia && self.prim(&joint.path)?.text(&kind).is_some() {
            self.set_token(&joint.path, &kind, "force");
        }
        self.note_actuator_losses(joint, actuator, servos.is_empty());
        Ok(())
    }

    /// Newton runs a servo with a lag beside the joint's drive, and not as one with it.
    fn beside_lag(
        &mut self,
        joint: &Joint,
        actuator: &Actuator,
        limit: EffortLimit,
        with_range: bool,
    ) -> Result<()> {
        if self.writes_for(Engine::Physx) {
            let message = "physx needs the gains in a drive, which Newton would add to those of a servo with a lag";
            return unwritable(
                &joint.path,
                message,
                "leave physx out of --also, and tune a layer of its own",
            );
        }
        for gain in [JointStiffness.first(), JointDamping.first()] {
            if self.held(joint, gain)?.is_some_and(|own| own != 0.0) {
                self.drive_term(joint, gain, 0.0)?;
                self.cannot_hold(&joint.path, Engine::Physx, "gains beside a lag");
            }
        }
        if with_range && self.held(joint, ActuatorMaxEffort.first())?.is_some() {
            let range = self.replacing(joint, limit, self.drive_range(joint)?);
            self.drive_cap(joint, outer_cap(range))?;
        }
        self.note_actuator_losses(joint, actuator, false);
        Ok(())
    }

    fn note_actuator_losses(&mut self, joint: &Joint, actuator: &Actuator, only_drive: bool) {
        let Bounds { low, high } = actuator.effort_range;
        for engine in [self.engine].into_iter().chain(self.also.clone()) {
            let in_drive = only_drive || engine == Engine::Physx;
            let losses = [
                (
                    engine != Engine::Physx && actuator.per_inertia,
                    "an acceleration drive",
                ),
                (
                    engine != Engine::Physx && actuator.envelope.is_some(),
                    "a performance envelope",
                ),
                (
                    in_drive && !same(high, -low),
                    "an uneven effort range in a drive",
                ),
                (
                    in_drive && actuator.command_range.is_limited(),
                    "a command range in a drive",
                ),
                (
                    in_drive && actuator.constant_effort != 0.0,
                    "a constant effort in a drive",
                ),
            ];
            for (_, what) in losses.into_iter().filter(|(lost, _)| *lost) {
                self.cannot_hold(&joint.path, engine, what);
            }
        }
    }

    pub(super) fn drive_term(
        &mut self,
        joint: &Joint,
        component: Component,
        value: f64,
    ) -> Result<()> {
        homes(component, joint).try_for_each(|home| self.put(joint, home, value))
    }

    fn drive_cap(&mut self, joint: &Joint, cap: f64) -> Result<()> {
        if same(self.drive_range(joint)?.high, cap) {
            return Ok(());
        }
        self.drive_term(joint, ActuatorMaxEffort.first(), cap)
    }

    pub(super) fn servo(
        &mut self,
        path: &str,
        kind: JointKind,
        actuator: &Actuator,
        effort_range: Option<Bounds>,
    ) -> Result<()> {
        let prim = self.stage.prim(path);
        let transmission = Transmission::of(prim, kind, self.units);
        let (old_gain, old_bias) = prim.map_or((0.0, [0.0; 3]), mjc::law);
        // Arithmetic must not disturb a number that stays as it is.
        let kept = |old: f64, new: f64| {
            if (old - new).abs() <= 1e-12 * old.abs() {
                old
            } else {
                new
            }
        };
        let bias = [
            kept(old_bias[0], actuator.constant_effort / transmission.effort),
            kept(old_bias[1], -actuator.stiffness() / transmission.gain()),
            kept(old_bias[2], -actuator.damping() / transmission.gain()),
        ];
        // The control keeps its scale.
        let scale = if old_bias[1] < 0.0 {
            old_gain / old_bias[1]
        } else {
            -1.0
        };
        let gain = kept(old_gain, bias[1] * scale);
        for (name, head) in [(mjc::GAIN, &[gain][..]), (mjc::BIAS, &bias)] {
            let mut entries = prim
                .and_then(|prim| prim.numbers(name))
                .unwrap_or(&[0.0; 10])
                .to_vec();
            entries.resize(entries.len().max(head.len()), 0.0);
            entries[..head.len()].copy_from_slice(head);
            self.set(path, name, "uniform double[]", &entries)?;
        }
        self.set_token(path, mjc::BIAS_TYPE, "affine");
        self.lag(path, actuator.lag)?;
        if let Some(efforts) = effort_range {
            self.force_range(path, efforts, transmission)?;
        }
        if prim.is_none() {
            let controls = actuator.command_range.scaled(1.0 / transmission.position);
            self.range(path, mjc::CONTROL_RANGE, mjc::CONTROL_LIMITED, controls)?;
        }
        Ok(())
    }

    fn lag(&mut self, path: &str, lag: Option<Lag>) -> Result<()> {
        let prim = self.stage.prim(path);
        let had_one = prim
            .and_then(|prim| prim.text(mjc::LAG_KIND))
            .is_some_and(|own| own != "none");
        let Some(lag) = lag else {
            // PhysX ignores the servo, so a fit for it knows nothing of its lag.
            if had_one && self.engine != Engine::Physx {
                self.set_token(path, mjc::LAG_KIND, "none");
            }
            return Ok(());
        };
        self.set_token(path, mjc::LAG_KIND, lag.kind.into());
        let mut entries = prim
            .and_then(|prim| prim.numbers(mjc::LAG_TIME))
            .unwrap_or(&[0.0; 10])
            .to_vec();
        entries.splice(..entries.len().min(1), [lag.time_constant]);
        self.set(path, mjc::LAG_TIME, "uniform double[]", &entries)?;
        if lag.is_early != (prim.and_then(|prim| prim.flag(mjc::LAG_IS_EARLY)) == Some(true)) {
            self.set_text(
                path,
                mjc::LAG_IS_EARLY,
                "uniform bool",
                u8::from(lag.is_early).to_string(),
            );
        }
        if !had_one {
            let message = "this servo gains a lag, whose state starts at zero in the engines";
            self.findings.push(
                Diagnostic::warning(Code::LagState, message)
                    .prim(path)
                    .remedy(mjc::RESET_LAG),
            );
        }
        Ok(())
    }

    fn force_range(
        &mut self,
        path: &str,
        efforts: Bounds,
        transmission: Transmission,
    ) -> Result<()> {
        let forces = efforts.scaled(1.0 / transmission.effort);
        self.range(path, mjc::FORCE_RANGE, mjc::FORCE_LIMITED, forces)
    }

    /// Keeps a cap that the joint itself has in step with its actuator's.
    fn joint_cap(&mut self, joint: &Joint, range: Bounds) -> Result<()> {
        let has_cap = mjc::joint_cap(self.prim(&joint.path)?, joint.kind, self.units).is_limited();
        if !has_cap || !range.is_limited() && self.engine != Engine::Mujoco {
            return Ok(());
        }
        let efforts = range.scaled(1.0 / self.units.si(Unit::Effort, joint.kind));
        self.range(&joint.path, mjc::JOINT_RANGE, mjc::JOINT_LIMITED, efforts)
    }

    /// One of MuJoCo's ranges, in its own unit.
    fn range(&mut self, path: &str, name: &str, switch: &str, range: Bounds) -> Result<()> {
        let prim = self.stage.prim(path);
        let old = prim.map_or(Bounds::NONE, |prim| mjc::range(prim, name, switch));
        // MuJoCo takes an empty range for none at all.
        if range.low >= range.high || same(old.low, range.low) && same(old.high, range.high) {
            return Ok(());
        }
        if !range.is_limited() {
            self.set_token(path, switch, "false");
            return Ok(());
        }
        if prim.and_then(|prim| prim.text(switch)) == Some("false") {
            self.set_token(path, switch, "true");
        }
        self.set(path, &format!("{name}:min"), "uniform double", &[range.low])?;
        self.set(
            path,
            &format!("{name}:max"),
            "uniform double",
            &[range.high],
        )
    }
}
