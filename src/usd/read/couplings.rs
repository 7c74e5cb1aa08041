//! Mimic joints and tendons.

use super::joints::softness;
use super::reader::Reader;
use crate::diagnostic::Code;
use crate::model::{Articulation, Engine, Joint, JointKind, Mimic, Softness, Tendon};
use crate::usd::stage::Prim;
use crate::usd::units::Unit;

const FOLLOW_ANOTHER: &str = "make it follow another moving joint of the same robot";

/// The coordinate of a joint prim: its only one, or the one on the named axis.
pub fn coordinate(joints: &[Joint], path: &str, axis: &str) -> Option<usize> {
    let of_prim: Vec<usize> = (0..joints.len())
        .filter(|&j| joints[j].path == path)
        .collect();
    match of_prim.as_slice() {
        [only] => Some(*only),
        several => several
            .iter()
            .copied()
            .find(|&j| joints[j].axis_name == axis),
    }
}

impl Reader<'_> {
    pub(super) fn couplings(&mut self, robot: &mut Articulation) {
        for follower in 0..robot.joints.len() {
            robot.mimics.extend(self.mimic(&robot.joints, follower));
        }
        for mimic in &robot.mimics {
            let prim = self.prim(&robot.joints[mimic.follower].path);
            let leader_of = |&joint: &usize| robot.mimic_of(joint).map(|next| next.leader);
            let leaders = std::iter::successors(Some(mimic.leader), leader_of);
            if leaders
                .take(robot.mimics.len())
                .any(|leader| leader == mimic.follower)
            {
                let message = "it follows itself, directly or through other mimics";
                self.refuse(prim, Code::BadMimic, message, FOLLOW_ANOTHER);
            }
            if !(mimic.offset + mimic.ratio).is_finite() {
                self.invalid(prim, "its mimic's coefficients are not finite");
            }
        }
        for prim in self.of_type("MjcTendon") {
            robot.tendons.extend(self.tendon(&robot.joints, prim));
        }
    }

    fn leader(
        &mut self,
        joints: &[Joint],
        prim: &Prim,
        relationship: &str,
        axis: &str,
    ) -> Option<usize> {
        let target = prim.targets(relationship).first();
        let leader = target.and_then(|path| coordinate(joints, path, axis));
        if leader.is_none() {
            let target = target.map_or("nothing", String::as_str);
            let message = format!("`{relationship}` names {target}, not a joint of this robot");
            self.refuse(prim, Code::BadMimic, message, FOLLOW_ANOTHER);
        }
        leader
    }

    /// Either convention couples the joints, so that a gripper is one model in every engine.
    fn mimic(&mut self, joints: &[Joint], follower: usize) -> Option<Mimic> {
        let prim = self.prim(&joints[follower].path);
        let newton = self.newton_mimic(joints, follower, prim);
        let physx = self.physx_mimic(joints, follower, prim);
        if let (Some(a), Some(b)) = (&newton, &physx)
            && (a.leader != b.leader
                || (a.ratio - b.ratio).abs() + (a.offset - b.offset).abs() > 1e-4)
        {
            let remedy = "make gearing and offset the negatives of mimicCoef1 and mimicCoef0";
            self.warn(
                prim,
                Code::FormsDisagree,
                "its Newton and PhysX mimics differ",
                remedy,
            );
        }
        let turns = joints[follower].kind == JointKind::Revolute;
        let problem = match (self.engine, &newton, &physx) {
            (Engine::Physx, Some(_), None) => Some("physx ignores NewtonMimicAPI"),
            (Engine::Mujoco, None, Some(_)) => Some("mujoco ignores PhysxMimicJointAPI"),
            (Engine::Newton, None, Some(mimic)) if mimic.offset != 0.0 && turns => {
                Some("newton takes the offset of PhysxMimicJointAPI for radians")
            }
            _ => None,
        };
        if let Some(problem) = problem {
            let message = format!("{problem}; the coupling is simulated as the schema means it");
            let remedy = "author the mimic in this engine's own schema as well";
            self.warn(prim, Code::IgnoredByEngine, message, remedy);
        }
        match self.engine {
            Engine::Physx => physx.or(newton),
            _ => newton.or(physx),
        }
    }

    fn newton_mimic(&mut self, joints: &[Joint], follower: usize, prim: &Prim) -> Option<Mimic> {
        if !prim.has("NewtonMimicAPI") || prim.flag("newton:mimicEnabled") == Some(false) {
            return None;
        }
        for name in ["mjc:coef2", "mjc:coef3", "mjc:coef4"] {
            if prim
                .number(name)
                .is_some_and(|coefficient| coefficient != 0.0)
            {
                self.unsupported(
                    prim,
                    &format!("the polynomial term `{name}`"),
                    "set it to 0",
                );
            }
        }
        let spellings = ["newton:mimicJoint", "mjc:target"];
        let relationship = spellings
            .into_iter()
            .find(|name| !prim.targets(name).is_empty());
        let leader = self.leader(
            joints,
            prim,
            relationship.unwrap_or(spellings[0]),
            joints[follower].axis_name,
        )?;
        let si = |unit, joint: usize| self.units.si(unit, joints[joint].kind);
        let offset = (prim
            .number("newton:mimicCoef0")
            .map(|x| x * si(Unit::Degrees, follower)))
        .or(prim
            .number("mjc:coef0")
            .map(|x| x * si(Unit::Radians, follower)));
        let ratio = prim
            .number("newton:mimicCoef1")
            .or(prim.number("mjc:coef1"));
        Some(Mimic {
            follower,
            leader,
            offset: offset.unwrap_or(0.0),
            ratio: ratio.unwrap_or(1.0) * si(Unit::Radians, follower) / si(Unit::Radians, leader),
            softness: softness(prim, "mjc:solref", "mjc:solimp"),
        })
    }

    fn physx_mimic(&mut self, joints: &[Joint], follower: usize, prim: &Prim) -> Option<Mimic> {
        let mut axes = prim.instances("PhysxMimicJointAPI");
        let axis = axes.find(|axis| coordinate(joints, &prim.path, axis) == Some(follower))?;
        let name = |attribute| format!("physxMimicJoint:{axis}:{attribute}");
        let leader_axis = prim.text(&name("referenceJointAxis")).unwrap_or("rotX");
        let leader = self.leader(joints, prim, &name("referenceJoint"), leader_axis)?;
        let number = |attribute, default| prim.number(&name(attribute)).unwrap_or(default);
        let si = |joint: usize| self.units.si(Unit::Degrees, joints[joint].kind);

        let mut softness = Softness::default();
        let (frequency, damping_ratio) =
            (number("naturalFrequency", 0.0), number("dampingRatio", 0.0));
        if self.engine == Engine::Physx && frequency > 0.0 && damping_ratio > 0.0 {
            softness.reference = [-frequency * frequency, -2.0 * damping_ratio * frequency];
        }
        Some(Mimic {
            follower,
            leader,
            offset: 0.0 - number("offset", 0.0) * si(follower),
            ratio: -number("gearing", 1.0) * si(follower) / si(leader),
            softness,
        })
    }

    /// The tendon's length stays in the unit that its coefficients give it.
    fn tendon(&mut self, joints: &[Joint], prim: &Prim) -> Option<Tendon> {
        let path = prim.targets("mjc:path");
        let is_fixed = prim.text("mjc:type") == Some("fixed");
        let is_ours = |target: &String| joints.iter().any(|joint| joint.path == *target);
        let is_set = |name: &str| prim.number(name).is_some_and(|value| value != 0.0);
        if !(if is_fixed {
            path.iter().any(is_ours)
        } else {
            self.is_near(prim)
        }) {
            return None;
        }
        if self.engine == Engine::Physx {
            let remedy = "couple the joints with PhysxMimicJointAPI, or choose another --engine";
            self.warn(
                prim,
                Code::IgnoredByEngine,
                "physx ignores MjcTendon prims",
                remedy,
            );
            return None;
        }
        let limited = super::mjc::range(prim, "mjc:range", "mjc:limited").is_limited();
        let has_extras = limited || is_set("mjc:frictionloss") || is_set("mjc:armature");
        if !is_fixed {
            if has_extras || is_set("mjc:stiffness") || is_set("mjc:damping") {
                self.unsupported(prim, "a spatial tendon", "deactivate it");
            }
            return None;
        }
        let slack = prim.numbers("mjc:springlength").unwrap_or_default();
        let has_dead_band = matches!(slack, [low, high] if high > low) && is_set("mjc:stiffness");
        if has_extras || has_dead_band {
            let what = "a tendon with limits, friction, armature or a dead band";
            self.unsupported(prim, what, "remove them, or deactivate the tendon");
        }

        let order: Vec<usize> = match prim.numbers("mjc:path:indices") {
            Some(indices) if !indices.is_empty() => indices.iter().map(|&i| i as usize).collect(),
            _ => (0..path.len()).collect(),
        };
        let coefficients = prim.numbers("mjc:path:coef").unwrap_or_default();
        let term = |(place, &index): (usize, &usize)| {
            let joint = coordinate(joints, path.get(index)?, "")?;
            let coefficient = coefficients.get(place).filter(|x| x.is_finite())?;
            Some((
                joint,
                coefficient / self.units.si(Unit::Radians, joints[joint].kind),
            ))
        };
        let Some(terms) = order
            .iter()
            .enumerate()
            .map(term)
            .collect::<Option<Vec<_>>>()
        else {
            self.invalid(
                prim,
                "`mjc:path` needs joints of this robot, each with a coefficient",
            );
            return None;
        };
        let at_rest = terms
            .iter()
            .map(|&(joint, weight)| weight * joints[joint].spring_rest);
        let gain = |name| prim.number(name).unwrap_or(0.0) * self.units.inertia();
        Some(Tendon {
            name: prim.name().to_owned(),
            path: prim.path.clone(),
            stiffness: gain("mjc:stiffness"),
            rest_length: slack
                .first()
                .copied()
                .filter(|&x| x != -1.0)
                .unwrap_or(at_rest.sum()),
            damping: gain("mjc:damping"),
            terms,
            actuator: None,
        })
    }
}
