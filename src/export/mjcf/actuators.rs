//! The gains, effort limit and delay of the actuator on a `<joint>`.

use super::model::{Inherited, Model};
use crate::diagnostic::{Code, Result, name_list, rounded};
use crate::export::ledger::{Ledger, written};
use crate::export::matching::MatchedJoint;
use crate::export::xml::Element;
use crate::model::{Actuator, Bounds, Clamp, Parameter, ParameterType};

/// In a default class, all of these set one actuator.
const KINDS: [&str; 4] = ["general", "position", "velocity", "motor"];

/// `force = gain·control + bias·[1, length, speed]`, before the gear.
struct Affine {
    gain: f64,
    /// The last is a damping ratio where it is positive.
    bias: [f64; 3],
    has_bias: bool,
}

impl Affine {
    fn of(actuator: &Inherited) -> Result<Self> {
        let mut law = Self {
            gain: 1.0,
            bias: [0.0; 3],
            has_bias: false,
        };
        for own in &actuator.elements {
            match own.tag() {
                "position" => {
                    [law.gain] = own.numbers("kp", [law.gain])?;
                    let [damping] = own.numbers("kv", [-law.bias[2]])?;
                    let [ratio] = own.numbers("dampratio", [0.0])?;
                    law.bias = [
                        law.bias[0],
                        -law.gain,
                        if ratio > 0.0 { ratio } else { -damping },
                    ];
                    law.has_bias = true;
                }
                "velocity" => {
                    [law.gain] = own.numbers("kv", [law.gain])?;
                    (law.bias, law.has_bias) = ([0.0, 0.0, -law.gain], true);
                }
                "motor" => (law.gain, law.has_bias) = (1.0, false),
                _ => {
                    [law.gain] = own.numbers("gainprm", [law.gain])?;
                    law.bias = own.numbers("biasprm", law.bias)?;
                    law.has_bias = own
                        .attribute("biastype")
                        .map_or(law.has_bias, |kind| kind == "affine");
                }
            }
        }
        Ok(law)
    }
}

pub fn write<'a>(ledger: &mut Ledger, model: &Model<'a>, matched: MatchedJoint<'a>) -> Result<()> {
    let robot = ledger.robot;
    let joint = &robot.joints[matched.index];
    let Some(actuator) = &joint.actuator else {
        return Ok(());
    };
    let name = matched.element.attribute("name");
    let drives_it = |own: &Element| {
        name.is_some() && own.attribute("joint").or(own.attribute("jointinparent")) == name
    };
    let all: Vec<Element> = model
        .root
        .all("actuator")
        .flat_map(Element::children)
        .filter(drives_it)
        .collect();
    let element = match all[..] {
        [only] if KINDS.contains(&only.tag()) && actuator.network().is_none() => only,
        _ => {
            leave_to_controller(ledger, matched.index, actuator, "no single actuator");
            return Ok(());
        }
    };
    let found = model.inherited(element, &KINDS)?;
    let [gear] = found.numbers("gear", [1.0])?;
    if gear == 0.0 {
        return element.fault("a gear of 0 moves nothing").fail();
    }
    let law = Affine::of(&found)?;
    write_effort_limit(ledger, model, matched, &found, (&law, gear))?;
    let is_servo = law.has_bias && law.bias[1] < 0.0;
    if is_servo != (actuator.stiffness() > 0.0) || (!law.has_bias && actuator.damping() > 0.0) {
        // A delay on a motor would delay its controller's feedback too, and make it unstable.
        leave_to_controller(
            ledger,
            matched.index,
            actuator,
            "a motor, or another kind of servo,",
        );
        return Ok(());
    }
    write_gains(ledger, matched.index, actuator, element, (&law, gear));

    let delay = f64::from(actuator.delay_steps) * robot.stepping.timestep;
    let value = Parameter::new(matched.index, ParameterType::ActuatorCommandDelaySeconds);
    if ledger.changes(value, &found.numbers("delay", [0.0])?, &[delay]) {
        // A history holds one control for each step, and a rounded time would miss its step.
        let steps = f64::from(actuator.delay_steps) * f64::from(robot.stepping.substeps);
        ledger.splices.set(element, "delay", &rounded(delay, 12));
        if found.numbers("nsample", [0.0])?[0] < steps {
            ledger.splices.set(element, "nsample", &written(&[steps]));
        }
    }
    for term in ["armature", "damping"] {
        if found.numbers(term, [0.0])? != [0.0] {
            let message = format!("an actuator's own `{term}` adds to that of");
            ledger.warn(
                Code::Masked,
                &message,
                "remove it: the joint's value is the whole",
                joint.name.clone(),
            );
        }
    }
    write_lag(ledger, matched.index, &found, element)?;
    if actuator
        .clamps
        .iter()
        .any(|own| matches!(own, Clamp::ByPosition(_)))
    {
        let message = "MJCF has no place for an effort limit that depends on the position";
        ledger.warn(
            Code::NotPortable,
            message,
            "clamp it in your controller",
            joint.name.clone(),
        );
    }
    Ok(())
}

fn write_lag(ledger: &mut Ledger, joint: usize, found: &Inherited, element: Element) -> Result<()> {
    let (robot, name) = (ledger.robot, ledger.robot.joints[joint].name.clone());
    let shortcut = found.numbers("timeconst", [0.0])?[0];
    let kind = found.word("dyntype").filter(|&own| own != "none");
    let Some(lag) = robot.joints[joint]
        .actuator
        .as_ref()
        .and_then(|own| own.lag)
    else {
        if kind.is_some() || shortcut > 0.0 {
            let message =
                "the file's actuators filter their commands, which the fit did not simulate";
            ledger.warn(
                Code::FileDiffers,
                message,
                "remove `timeconst` or `dyntype`",
                name,
            );
        }
        return Ok(());
    };
    let value = Parameter::new(joint, ParameterType::ActuatorCommandLagSeconds);
    let is_early = found.word("actearly") == Some("true");
    if element.tag() == "general" {
        let is_alike = kind == Some(lag.kind.into()) && is_early == lag.is_early;
        let time = if is_alike {
            found.numbers("dynprm", [1.0])?
        } else {
            [f64::NAN]
        };
        if !ledger.changes(value, &time, &[lag.time_constant]) {
            return Ok(());
        }
        ledger.splices.set(element, "dyntype", lag.kind.into());
        ledger
            .splices
            .set(element, "dynprm", &written(&[lag.time_constant]));
        ledger
            .splices
            .set(element, "actearly", &lag.is_early.to_string());
    } else {
        // A <position> has only the exact filter, and no `actearly` of its own.
        let step = robot.stepping.substep();
        let steps = 1.0 / (1.0 - lag.memory(step)) - f64::from(lag.is_early) + f64::from(is_early);
        let time = if steps > 1.0 {
            -step / (1.0 - 1.0 / steps).ln()
        } else {
            0.0
        };
        if !ledger.changes(value, &[shortcut], &[time]) {
            return Ok(());
        }
        ledger.splices.set(element, "timeconst", &written(&[time]));
        if lag.is_early != is_early {
            let message = "a <position> takes the lag a step later, so `timeconst` is chosen for the same mean latency";
            ledger.warn(
                Code::NotPortable,
                message,
                "for the exact lag, make it a <general> and export again",
                name.clone(),
            );
        }
    }
    if kind.is_none() && shortcut == 0.0 {
        let message = "these servos gain a lag, whose state starts at zero";
        ledger.warn(
            Code::LagState,
            message,
            "at each reset set `act` to the first command",
            name,
        );
    }
    Ok(())
}

/// Turning a motor into a servo, or adding one, would change what a program's controls mean.
fn leave_to_controller(ledger: &mut Ledger, joint: usize, actuator: &Actuator, what: &str) {
    let delay = f64::from(actuator.delay_steps) * ledger.robot.stepping.timestep;
    let terms = [
        ("kp", actuator.stiffness()),
        ("kd", actuator.damping()),
        ("delay of the targets", delay),
        (
            "lag of the targets",
            actuator.lag.map_or(0.0, |lag| lag.time_constant),
        ),
        ("effort limit", actuator.effort_reach().high),
    ];
    let terms = terms.into_iter().filter(|own| own.1.is_normal());
    let terms = name_list(terms.map(|(name, value)| format!("{name} = {}", rounded(value, 6))));
    if !terms.is_empty() {
        ledger.warn(
            Code::NotPortable,
            &format!("the file has {what} on these joints, which cannot hold their controller"),
            "use these values in your own controller, or give each joint one <position> actuator",
            format!("{} ({terms})", ledger.robot.joints[joint].name),
        );
    }
}

fn write_gains(
    ledger: &mut Ledger,
    joint: usize,
    actuator: &Actuator,
    element: Element,
    (law, gear): (&Affine, f64),
) {
    let (stiffness, damping) = (
        actuator.stiffness() / gear.powi(2),
        actuator.damping() / gear.powi(2),
    );
    let [by_length, by_speed] = [1, 2].map(|term| if law.has_bias { -law.bias[term] } else { 0.0 });
    let [kp, kd] = [ParameterType::JointStiffness, ParameterType::JointDamping]
        .map(|kind| Parameter::new(joint, kind));
    let (new_kp, new_kd) = (
        ledger.changes(kp, &[by_length], &[stiffness]),
        ledger.changes(kd, &[by_speed], &[damping]),
    );
    if !(new_kp || new_kd) {
        return;
    }
    let splices = &mut ledger.splices;
    if element.tag() == "position" {
        if new_kp {
            splices.set(element, "kp", &written(&[stiffness]));
        }
        if new_kd {
            splices.remove(element, "dampratio");
            splices.set(element, "kv", &written(&[damping]));
        }
    } else if element.tag() == "velocity" {
        splices.set(element, "kv", &written(&[damping]));
    } else {
        // A control keeps its scale.
        let factor = if by_length > 0.0 {
            stiffness / by_length
        } else {
            damping / by_speed
        };
        if factor.is_finite() && (new_kp || by_length == 0.0) {
            splices.set(element, "gainprm", &written(&[law.gain * factor]));
        }
        splices.set(
            element,
            "biasprm",
            &written(&[law.bias[0], -stiffness, -damping]),
        );
    }
}

fn write_effort_limit<'a>(
    ledger: &mut Ledger,
    model: &Model<'a>,
    matched: MatchedJoint<'a>,
    actuator: &Inherited<'a>,
    (law, gear): (&Affine, f64),
) -> Result<()> {
    let range = |of: &Inherited, name: &str, flag: &str| -> Result<Bounds> {
        let [low, high] = of.numbers(name, [0.0; 2])?;
        Ok(if model.is_limited(of, flag, [low, high]) {
            Bounds { low, high }
        } else {
            Bounds::NONE
        })
    };
    let ends = |own: Bounds| [own.low, own.high];
    let own = ledger.robot.joints[matched.index].actuator.as_ref();
    let wanted = own
        .map_or(Bounds::NONE, Actuator::effort_reach)
        .scaled(matched.sign);
    let on_joint = range(
        &model.inherited(matched.element, &["joint"])?,
        "actuatorfrcrange",
        "actuatorfrclimited",
    )?;
    let found = range(actuator, "forcerange", "forcelimited")?
        .scaled(gear)
        .intersect(on_joint);
    let mut by_controls = Bounds::NONE;
    if !law.has_bias && law.gain != 0.0 {
        by_controls = range(actuator, "ctrlrange", "ctrllimited")?.scaled(gear * law.gain);
    }
    let found = found.intersect(by_controls);
    // A limit that the asset lacks is no reason to take the file's away.
    let value = Parameter::new(matched.index, ParameterType::ActuatorMaxEffort);
    if !ends(wanted).iter().all(|end| end.is_finite())
        || !ledger.changes(value, &ends(found), &ends(wanted))
    {
        return Ok(());
    }
    let element = actuator.elements[actuator.elements.len() - 1];
    ledger.splices.set(
        element,
        "forcerange",
        &written(&ends(wanted.scaled(1.0 / gear))),
    );
    if model.needs_flag(actuator, "forcelimited") {
        ledger.splices.set(element, "forcelimited", "true");
    }
    if wanted.intersect(by_controls) != wanted {
        let controls = ends(wanted.scaled(1.0 / (gear * law.gain)));
        ledger
            .splices
            .set(element, "ctrlrange", &written(&controls));
    }
    if wanted.intersect(on_joint) != wanted {
        ledger
            .splices
            .set(matched.element, "actuatorfrcrange", &written(&ends(wanted)));
    }
    Ok(())
}
