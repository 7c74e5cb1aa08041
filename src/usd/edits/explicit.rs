//! Writes a `NewtonActuator`: the joint's own, or a new one that takes over from its old owner.

use super::effort::{EffortLimit, inner_cap};
use super::writer::{Writer, same, unwritable};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::ParameterType::{JointDamping, JointStiffness};
use crate::model::{Actuator, ActuatorRuntime, Bounds, Clamp, DutyMotor, Engine, Joint, Owner};
use crate::usd::read::newton::{self, Term};
use crate::usd::read::{mjc, motors};
use crate::usd::stage::Prim;
use crate::usd::units::Unit;

fn promoted() -> Diagnostic {
    let message = "this joint's gains move to a NewtonActuator. In Isaac Lab it goes limp under an \
                   ImplicitActuatorCfg, and an explicit configuration replaces the tuned values";
    Diagnostic::warning(Code::Promoted, message)
        .remedy("for Isaac Lab, take the configuration from `usdtune export --to isaac-lab`")
}

impl Writer<'_> {
    pub(super) fn explicit(
        &mut self,
        joint: &Joint,
        before: Option<&Actuator>,
        actuator: &Actuator,
        limit: EffortLimit,
    ) -> Result<()> {
        if self.engine == Engine::Mujoco {
            let remedy = "tune for newton or physx, or without --promote";
            return unwritable(&joint.path, "mujoco ignores NewtonActuator prims", remedy);
        }
        if self.stepping.runtime == ActuatorRuntime::ImplicitDrive {
            let message = "the actuator runtime implicit_drive leaves a NewtonActuator out";
            return unwritable(&joint.path, message, "use --actuator-runtime mixed");
        }
        if self.also.contains(&Engine::Mujoco) {
            self.cannot_hold(&joint.path, Engine::Mujoco, "a NewtonActuator");
        }
        if before == Some(actuator) {
            return Ok(());
        }
        let existing = self
            .aimed_at(joint, newton::TYPE, newton::TARGETS)
            .first()
            .copied();
        let path = match existing {
            Some(prim) => prim.path.clone(),
            None if matches!(joint.axis_name, "angular" | "linear") => {
                self.define(joint, "actuator", newton::TYPE, newton::TARGETS)
            }
            None => {
                let message = "a NewtonActuator can only drive a revolute or prismatic joint";
                return unwritable(
                    &joint.path,
                    message,
                    "split this joint into one for each axis",
                );
            }
        };
        let mut efforts = actuator.effort_range;
        if actuator.lag.is_some() {
            let message = "a NewtonActuator cannot hold a command's lag";
            return unwritable(&joint.path, message, "leave out the lag, or --promote");
        }
        if before.is_none_or(|old| old.owner != Owner::NewtonActuator) {
            self.silence_implicit(joint)?;
            self.findings.push(promoted().prim(&joint.path));
            efforts = self.replacing(joint, limit, limit.inherited);
        }
        let Bounds { low, high } = efforts;
        if actuator.command_range.is_limited() {
            self.cannot_hold(
                &joint.path,
                self.engine,
                "a command range in a NewtonActuator",
            );
        }
        if !same(high, -low) {
            self.cannot_hold(
                &joint.path,
                self.engine,
                "an uneven range in a NewtonActuator",
            );
        }

        let mut terms = Vec::new();
        if actuator.network().is_none() {
            if actuator.integral_gain() != 0.0 && self.will_have(&path, newton::PD_API) {
                self.edits
                    .prim(&path)
                    .removed_schemas
                    .push(newton::PD_API.to_owned());
            }
            let integrates =
                actuator.integral_gain() != 0.0 || self.will_have(&path, newton::PID_API);
            self.apply(
                &path,
                if integrates {
                    newton::PID_API
                } else {
                    newton::PD_API
                },
            );
            let law = actuator.law.linearisation();
            terms.extend([(newton::KP, law.stiffness), (newton::KD, law.damping)]);
            if integrates {
                terms.push((newton::KI, law.integral_gain));
                terms.push((newton::INTEGRAL_MAX, actuator.integral_limit()));
            }
            if existing.is_none() {
                terms.push((newton::CONSTANT, actuator.constant_effort));
            }
        }
        self.delay(&path, actuator.delay_steps)?;
        self.clamps(&path, actuator, inner_cap(efforts), &mut terms);
        for (term, value) in terms {
            let value = value / term.si(self.units, joint.kind, actuator.motor.is_some());
            let old = existing.and_then(|prim| prim.number(term.name));
            if !same(old.unwrap_or(term.default), value) {
                self.set(&path, term.name, "float", &[value])?;
            }
        }
        match &actuator.motor {
            Some(motor) => self.duty_motor(&path, joint, motor),
            None => Ok(()),
        }
    }

    fn duty_motor(&mut self, path: &str, joint: &Joint, motor: &DutyMotor) -> Result<()> {
        let constant = motor.torque_constant / self.units.si(Unit::Effort, joint.kind);
        self.set(path, motors::TORQUE_CONSTANT, "float", &[constant])?;
        self.set(
            path,
            motors::RESISTANCE,
            "float",
            &[motor.resistance / self.units.inertia()],
        )?;
        let is_limited = |prim: &Prim| prim.number(motors::MAX_CURRENT).is_some_and(f64::is_normal);
        if motor.limits.max_current.is_finite() {
            self.apply(path, motors::LIMITS_API);
            self.set(
                path,
                motors::MAX_CURRENT,
                "float",
                &[motor.limits.max_current],
            )?;
        } else if self.will_have(path, motors::LIMITS_API) && is_limited(self.prim(path)?) {
            self.set(path, motors::MAX_CURRENT, "float", &[0.0])?;
        }
        Ok(())
    }

    /// Newton refuses a delay of zero steps, so no delay is written as no delay schema.
    fn delay(&mut self, path: &str, steps: u32) -> Result<()> {
        if steps > 0 {
            self.apply(path, newton::DELAY_API);
            return self.set(path, newton::DELAY.name, "int", &[steps.into()]);
        }
        if self.will_have(path, newton::DELAY_API) {
            let removed = &mut self.edits.prim(path).removed_schemas;
            removed.push(newton::DELAY_API.to_owned());
            self.set_text(path, newton::DELAY.name, "int", "None".to_owned());
        }
        Ok(())
    }

    /// Adds the clamps' terms. A new clamp has them all listed, because their order matters.
    fn clamps(&mut self, path: &str, actuator: &Actuator, cap: f64, terms: &mut Vec<(Term, f64)>) {
        let mut schemas = Vec::new();
        for clamp in &actuator.clamps {
            match *clamp {
                Clamp::Range if cap.is_finite() || self.will_have(path, newton::MAX_EFFORT_API) => {
                    schemas.push(newton::MAX_EFFORT_API);
                    terms.push((newton::MAX_EFFORT, cap));
                }
                Clamp::DcMotor {
                    stall_effort,
                    free_speed,
                    max_effort,
                } => {
                    let spelling = newton::MOTOR_APIS
                        .into_iter()
                        .find(|name| self.will_have(path, name));
                    schemas.push(spelling.unwrap_or(newton::MOTOR_APIS[0]));
                    terms.push((newton::STALL_EFFORT, stall_effort));
                    terms.push((newton::FREE_SPEED, free_speed));
                    terms.push((newton::MOTOR_EFFORT, max_effort));
                }
                Clamp::ByPosition(_) => schemas.push(newton::BY_POSITION_API),
                Clamp::Range => {}
            }
        }
        if !schemas.iter().all(|schema| self.will_have(path, schema)) {
            self.edits
                .prim(path)
                .schemas
                .extend(schemas.into_iter().map(str::to_owned));
        }
    }

    /// Zeroes the gains of the joint's drive and servo, and deactivates its motor.
    fn silence_implicit(&mut self, joint: &Joint) -> Result<()> {
        for component in [JointStiffness.first(), JointDamping.first()] {
            if self.held(joint, component)?.is_some_and(|gain| gain != 0.0) {
                self.drive_term(joint, component, 0.0)?;
            }
        }
        for old in self.aimed_at(joint, mjc::TYPE, mjc::TARGET) {
            if mjc::is_servo(old) {
                let idle = Actuator::new(Owner::MjcServo, &old.path);
                self.servo(&old.path, joint.kind, &idle, None)?;
            } else {
                self.deactivate(old);
            }
        }
        Ok(())
    }
}
