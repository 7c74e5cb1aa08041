//! The passive terms of a `<joint>`.

use super::model::{Model, NAME_THE_WHOLE};
use crate::diagnostic::{Code, Result};
use crate::export::ledger::{Ledger, is_same};
use crate::export::matching::MatchedJoint;
use crate::model::{Parameter, ParameterType, Softness};

fn solimp(softness: &Softness) -> [f64; 5] {
    let own = softness.impedance;
    [
        own.initial,
        own.full,
        own.width,
        own.midpoint,
        own.power.into(),
    ]
}

pub fn write<'a>(ledger: &mut Ledger, model: &Model<'a>, matched: MatchedJoint<'a>) -> Result<()> {
    use ParameterType::*;
    let (joint, element) = (&ledger.robot.joints[matched.index], matched.element);
    let found = model.inherited(element, &["joint"])?;
    let value = |kind| Parameter::new(matched.index, kind);
    let per_unit = matched.sign / joint.kind.pick(model.angle_unit(), 1.0);
    let rest = (JointSpring, "springref", joint.spring_rest * per_unit);
    let terms = [
        (JointArmature, "armature", joint.armature),
        (JointFriction, "frictionloss", joint.friction),
        (JointViscousFriction, "damping", joint.viscous_friction),
        (JointSpring, "stiffness", joint.spring_stiffness),
    ];
    for (kind, attribute, wanted) in terms
        .into_iter()
        .chain((joint.spring_stiffness != 0.0).then_some(rest))
    {
        ledger.update(
            value(kind),
            (element, attribute),
            &found.numbers(attribute, [0.0])?,
            &[wanted],
        );
    }
    if found
        .numbers("springdamper", [0.0; 2])?
        .iter()
        .all(|&own| own > 0.0)
    {
        let message = "`springdamper` overrides the damping and the stiffness of";
        ledger.warn(Code::Masked, message, "remove it", joint.name.clone());
    }

    if joint.friction > 0.0 {
        let (creep, own, usual) = (
            value(JointFrictionCreep),
            &joint.friction_softness,
            Softness::default(),
        );
        let reference = found.numbers("solreffriction", usual.reference)?;
        ledger.update(
            creep,
            (element, "solreffriction"),
            &reference,
            &own.reference,
        );
        let impedance = found.numbers("solimpfriction", solimp(&usual))?;
        ledger.update(creep, (element, "solimpfriction"), &impedance, &solimp(own));
    }

    let limits = joint.limits.scaled(per_unit);
    if limits.low.is_finite() && limits.high.is_finite() {
        let mut range = found.numbers("range", [0.0; 2])?;
        let in_radians = joint.limits.scaled(matched.sign);
        if per_unit.abs() != 1.0
            && model.compiler("angle").is_none()
            && is_same(&range, &[in_radians.low, in_radians.high])
        {
            let message = "this range is in radians, and the file does not say so";
            return element.fault(message).remedy(NAME_THE_WHOLE).fail();
        }
        if !model.is_limited(&found, "limited", range) {
            range = [0.0; 2];
        }
        if ledger.update(
            value(JointLimits),
            (element, "range"),
            &range,
            &[limits.low, limits.high],
        ) && model.needs_flag(&found, "limited")
        {
            ledger.splices.set(element, "limited", "true");
        }
    }
    Ok(())
}
