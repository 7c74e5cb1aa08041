//! Gives each joint its one control owner.

use super::authoring::{agree, degree_hint};
use super::couplings::coordinate;
use super::reader::Reader;
use super::robots::is_joint;
use super::{mjc, newton};
use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::model::ParameterType::{ActuatorMaxEffort, JointDamping, JointStiffness};
use crate::model::{
    Actuator, ActuatorRuntime, Articulation, Bounds, Engine, Envelope, Joint, JointKind, Owner,
};
use crate::usd::stage::Prim;
use crate::usd::units::Unit;

/// Whether it has a part that only MuJoCo's own actuator on a joint runs.
fn needs_mujoco(actuator: &Actuator) -> bool {
    actuator.lag.is_some() || actuator.gain_slopes != [0.0; 2]
}

impl Reader<'_> {
    pub(super) fn actuators(&mut self, robot: &mut Articulation) {
        let mut claims: Vec<Vec<Actuator>> = vec![Vec::new(); robot.joints.len()];
        let mut refused = vec![false; robot.joints.len()];
        for prim in self.of_type(mjc::TYPE).chain(self.of_type(newton::TYPE)) {
            if let Some((joint, actuator)) = self.actuator_prim(robot, prim) {
                refused[joint] |= actuator.is_none();
                claims[joint].extend(actuator);
            }
        }
        for (index, claims) in claims.into_iter().enumerate() {
            let is_coupled = robot.mimic_of(index).is_some() || robot.is_in_loop(index);
            let joint = &mut robot.joints[index];
            let prim = self.prim(&joint.path);
            let drive = self.drive(prim, joint);
            joint.actuator = self.owner(prim, drive, claims);
            let Some(actuator) = &mut joint.actuator else {
                continue;
            };
            actuator.explicit |= self.runtime == ActuatorRuntime::NewtonExplicit;
            if self.engine == Engine::Mujoco && prim.has("MjcJointAPI") {
                let cap = mjc::joint_cap(prim, joint.kind, self.units);
                actuator.effort_range = actuator.effort_range.intersect(cap);
            }
            if actuator.effort_range.is_empty() && !is_coupled {
                let message = "its effort limit is zero, so no gain can move it";
                let remedy = "author the motor's limit as `maxForce`, or remove the attribute";
                self.warn(prim, Code::ZeroEffortLimit, message, remedy);
            }
            if !actuator.exerts_effort() && !is_coupled && !refused[index] {
                let finding =
                    Diagnostic::note(Code::ZeroGains, "its gains are zero: commands do nothing")
                        .remedy("if a controller outside the asset has them, give --gains KP,KD");
                self.report(prim, finding);
            }
        }
    }

    /// Whether an actuator whose target is none of this robot's coordinates is meant for it.
    fn is_meant_for_us(&self, actuator: &Prim, target: &str) -> bool {
        match self.stage.index_of(target) {
            Some(index) if is_joint(&self.stage.prims[index]) => {
                self.prims.members().any(|member| member == index)
            }
            Some(index) => self.is_near(&self.stage.prims[index]),
            None => self.is_near(actuator),
        }
    }

    /// The joint that an actuator prim drives, and the actuator unless it is refused. One on a
    /// tendon is put there.
    fn actuator_prim(
        &mut self,
        robot: &mut Articulation,
        prim: &Prim,
    ) -> Option<(usize, Option<Actuator>)> {
        let is_mjc = prim.type_name == mjc::TYPE;
        let relationship = if is_mjc { mjc::TARGET } else { newton::TARGETS };
        let targets = prim.targets(relationship);
        let target = targets.first().map_or("nothing", String::as_str);
        let joint = coordinate(&robot.joints, target, "");
        let tendon = robot
            .tendons
            .iter_mut()
            .find(|tendon| is_mjc && tendon.path == target);
        if joint.is_none() && tendon.is_none() && !self.is_meant_for_us(prim, target) {
            return None;
        }

        if self.engine
            == if is_mjc {
                Engine::Physx
            } else {
                Engine::Mujoco
            }
        {
            let has_drive =
                joint.is_some() && self.prim(target).instances("PhysicsDriveAPI").count() > 0;
            if !(is_mjc && has_drive) {
                let message = format!("{} ignores {} prims", self.engine, prim.type_name);
                let remedy = "choose the --engine that the asset was made for, or give --gains";
                self.warn(prim, Code::IgnoredByEngine, message, remedy);
            }
            return None;
        }
        if !is_mjc && self.runtime == ActuatorRuntime::ImplicitDrive {
            self.assume(
                prim,
                "the actuator runtime implicit_drive leaves this actuator out",
            );
            return None;
        }
        if targets.len() > 1 {
            let message = format!("`{relationship}` names several prims; only the first is driven");
            self.warn(
                prim,
                Code::BadActuatorTarget,
                message,
                "give each joint its own actuator",
            );
        }

        if let Some(tendon) = tendon {
            if let Some(earlier) = &tendon.actuator {
                self.two_owners(
                    prim,
                    format!("it drives the same tendon as {}", earlier.path),
                );
            }
            tendon.actuator = self.mjc_actuator(prim, JointKind::Revolute, Bounds::NONE);
            if tendon.actuator.as_ref().is_some_and(needs_mujoco)
                || mjc::damping_ratio(prim).is_some()
            {
                let what = "a tendon's actuator with a lag, an affine gain or a damping ratio";
                self.unsupported(prim, what, "make it a plain servo or motor");
            }
            return None;
        }
        if let Some(closing) = robot.loops.iter().find(|own| own.path == target) {
            if closing.is_held() {
                let message = format!(
                    "{} drops the actuator of a joint that closes a loop",
                    self.engine
                );
                let remedy = "exclude a passive joint of the loop from the articulation instead";
                self.warn(prim, Code::IgnoredByEngine, message, remedy);
            }
            return None;
        }
        let Some(index) = joint else {
            let or_tendon = if is_mjc { ", or a fixed tendon" } else { "" };
            let message = format!(
                "`{relationship}` names {target}, not a revolute or prismatic joint{or_tendon}"
            );
            let remedy = "correct the target, or deactivate the actuator";
            self.refuse(prim, Code::BadActuatorTarget, message, remedy);
            return None;
        };
        let Joint { kind, limits, .. } = robot.joints[index];
        if is_mjc {
            let mut actuator = self.mjc_actuator(prim, kind, limits);
            if let Some(own) = &mut actuator {
                self.check_lag(prim, own);
                if let Some(ratio) = mjc::damping_ratio(prim) {
                    let inertia = self.reference_inertia(robot, index);
                    own.set_gains((
                        own.stiffness(),
                        2.0 * ratio * (own.stiffness() * inertia).sqrt(),
                    ));
                }
            }
            return Some((index, actuator));
        }
        if newton::DELAY.is_live(prim) && prim.number(newton::DELAY.name).is_none() {
            let message = "Newton 1.6 and 1.8 ignore the schema's default delay of one step";
            let remedy = "author `newton:delaySteps`, so that every version agrees";
            self.warn(prim, Code::IgnoredByEngine, message, remedy);
        }
        if newton::DELAY.is_live(prim) && prim.number(newton::DELAY.name) == Some(0.0) {
            let message = "`newton:delaySteps` is 0, for which Newton 1.6 and 1.8 refuse the asset";
            let remedy = "remove it, and NewtonActuatorDelayAPI";
            self.warn(prim, Code::IgnoredByEngine, message, remedy);
        }
        let actuator = newton::actuator(self.stage, prim, kind).map_err(|error| {
            let finding = error.diagnostic().clone();
            let supply = finding.prim.as_ref().and_then(|path| self.stage.prim(path));
            self.report(supply.unwrap_or(prim), finding);
        });
        Some((index, actuator.ok()))
    }

    fn mjc_actuator(&mut self, prim: &Prim, kind: JointKind, limits: Bounds) -> Option<Actuator> {
        let remedy = "make it a position servo or a motor, or deactivate it";
        let actuator = mjc::actuator(prim, kind, limits, self.units);
        actuator
            .map_err(|what| self.unsupported(prim, &what, remedy))
            .ok()
    }

    fn check_lag(&mut self, prim: &Prim, actuator: &Actuator) {
        if self.runtime == ActuatorRuntime::NewtonExplicit && needs_mujoco(actuator) {
            let what = "a lag or an affine gain in an actuator that runs explicitly";
            let remedy =
                "set `mjc:dynType` to none, or use --actuator-runtime mixed without --isaac-lab";
            self.unsupported(prim, what, remedy);
        } else if actuator.lag.is_some() && actuator.follows_position() {
            let finding = Diagnostic::note(
                Code::Assumption,
                "its lag is taken to start at the joint's position; in the engines it starts at zero",
            );
            self.report(prim, finding.remedy(mjc::RESET_LAG));
        }
    }

    /// What a joint feels in MuJoCo's reference pose while all else is free, kg·m² or kg.
    fn reference_inertia(&mut self, robot: &Articulation, joint: usize) -> f64 {
        let pose: Vec<f64> = robot
            .joints
            .iter()
            .map(|own| self.mujoco_position(own, "mjc:ref"))
            .collect();
        let [free, held] = robot.reflected_inertias(&pose, joint);
        if self.engine == Engine::Newton && held > 1.02 * free {
            let message =
                "its damping ratio is simulated as in Newton 1.9; 1.6 makes more damping of it";
            let remedy = "author the damping itself, as a negative third entry of `mjc:biasPrm`";
            self.warn(
                self.prim(&robot.joints[joint].path),
                Code::NewtonVersion,
                message,
                remedy,
            );
        }
        free
    }

    fn envelope(&mut self, prim: &Prim, joint: &Joint) -> Option<Envelope> {
        let axis = joint.axis_name;
        if self.engine != Engine::Physx
            || !prim.has(&format!("PhysxDrivePerformanceEnvelopeAPI:{axis}"))
        {
            return None;
        }
        let mut read = |attribute: &str, default: f64| {
            let name = format!("physxDrivePerformanceEnvelope:{axis}:{attribute}");
            // Exporters write the largest float for "no limit".
            let value = prim
                .number(&name)
                .filter(|&own| own < 1e30)
                .unwrap_or(default);
            if value < 0.0 {
                self.invalid(prim, format!("`{name}` is negative"));
            }
            value
        };
        let authored = [
            read("maxActuatorVelocity", f64::INFINITY),
            read("speedEffortGradient", 0.0),
            read("velocityDependentResistance", 0.0),
        ];
        if authored[0].is_infinite() && authored[2] == 0.0 {
            return None;
        }
        self.assume(prim, "the performance envelope is simulated as PhysX's source states it, which was not checked against a run of PhysX");
        let [speed, effort] =
            [Unit::Degrees, Unit::Effort].map(|unit| self.units.si(unit, joint.kind));
        Some(Envelope {
            max_speed: authored[0] * speed,
            gradient: authored[1] * speed / effort,
            resistance: authored[2] * effort / speed,
        })
    }

    fn drive(&mut self, prim: &Prim, joint: &Joint) -> Option<Actuator> {
        let axis = joint.axis_name;
        if self.engine == Engine::Mujoco || !prim.has(&format!("PhysicsDriveAPI:{axis}")) {
            return None;
        }
        let name = |attribute| format!("drive:{axis}:physics:{attribute}");
        let mut drive = Actuator::new(Owner::Drive, &prim.path);
        drive.set_gains((
            self.amount(prim, joint, JointStiffness.first()),
            self.amount(prim, joint, JointDamping.first()),
        ));
        match self.value(prim, joint, ActuatorMaxEffort.first()) {
            Some(..0.0) => self.invalid(prim, format!("`{}` is negative", name("maxForce"))),
            // Exporters write the largest float for "no limit".
            Some(cap @ ..1e30) => drive.effort_range = Bounds::symmetric(cap),
            _ => {}
        }

        drive.envelope = self.envelope(prim, joint);

        let kind = name("type");
        if prim.text(&kind) == Some("acceleration") {
            drive.per_inertia = self.engine == Engine::Physx;
            if !drive.per_inertia && drive.exerts_effort() {
                let message = format!("`{kind}` is acceleration, and newton takes it for force");
                let remedy = "use --engine physx, or make it a force drive with gains to match";
                self.warn(prim, Code::IgnoredByEngine, message, remedy);
            }
        }
        let velocity = name("targetVelocity");
        if drive.damping() > 0.0 && prim.number(&velocity).is_some_and(|target| target != 0.0) {
            let message = format!("`{velocity}` is not simulated: targets come from a recording");
            self.warn(prim, Code::NotSimulated, message, "set it to 0");
        }
        Some(drive)
    }

    fn two_owners(&mut self, prim: &Prim, message: String) {
        let remedy = "zero the gains of one, or deactivate it; between a drive and a \
                      NewtonActuator, --actuator-runtime can choose";
        self.refuse(prim, Code::TwoOwners, message, remedy);
    }

    fn owner(
        &mut self,
        prim: &Prim,
        drive: Option<Actuator>,
        mut claims: Vec<Actuator>,
    ) -> Option<Actuator> {
        let is_explicit = |actuator: &Actuator| actuator.owner == Owner::NewtonActuator;
        let cap = drive
            .as_ref()
            .map_or(Bounds::NONE, |drive| drive.effort_range);
        claims.extend(drive);
        if self.runtime != ActuatorRuntime::Auto && claims.iter().any(is_explicit) {
            claims.retain(is_explicit);
        }
        // One without gains yields to any other, and a servo comes before its twin drive.
        claims.sort_by_key(|claim| (!claim.exerts_effort(), !is_explicit(claim)));
        let mut claims = claims.into_iter();
        let mut owner = claims.next()?;
        if !is_explicit(&owner) {
            owner.effort_range = owner.effort_range.intersect(cap);
        }
        for other in claims.filter(Actuator::exerts_effort) {
            let twins = (owner.owner, other.owner) == (Owner::MjcServo, Owner::Drive)
                // Newton merges a drive only with a plain servo.
                && owner.lag.is_none()
                && agree(owner.stiffness(), other.stiffness())
                && agree(owner.damping(), other.damping());
            if !twins {
                let [first, second] = [&owner, &other].map(|claim| {
                    let name = if claim.owner == Owner::Drive {
                        "its drive"
                    } else {
                        &claim.path
                    };
                    let [kp, kd] =
                        [claim.stiffness(), claim.damping()].map(|gain| rounded(gain, 4));
                    format!("{name} (kp {kp}, kd {kd})")
                });
                let hint = degree_hint(owner.stiffness(), other.stiffness());
                self.two_owners(
                    prim,
                    format!("both {first} and {second} control this joint{hint}"),
                );
            }
        }
        Some(owner)
    }
}
