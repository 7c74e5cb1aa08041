//! Finds the limits that a layer loosens, by reading the stage with and without it as each engine
//! does. It knows nothing of how the layer was written, so it checks every way of writing one.

use strum::VariantArray;

use super::asset::{Asset, condensed};
use super::options::StageOptions;
use super::read;
use crate::diagnostic::{Code, Diagnostic, Result, Severity, rounded};
use crate::model::{Actuator, Bounds, Clamp, Engine, Joint, Owner, ParameterType};

/// The share by which a limit may move in being stored in 32 bits, in the stage's units.
const STORAGE_ERROR: f64 = 1e-5;
const COMMAND_RANGE: &str = "command range";

struct Limit {
    name: &'static str,
    /// The parameter whose selection asks for a change of this limit.
    parameter: Option<ParameterType>,
    range: Bounds,
}

fn limit(name: &'static str, parameter: Option<ParameterType>, range: Bounds) -> Limit {
    Limit {
        name,
        parameter,
        range,
    }
}

/// A joint without a controller exerts nothing, so it has no limits of effort to compare.
fn limits_of(joint: &Joint) -> Vec<Limit> {
    let speeds = Bounds::symmetric(joint.velocity_limit);
    let mut limits = vec![
        limit("range", Some(ParameterType::JointLimits), joint.limits),
        limit("speed limit", None, speeds),
    ];
    limits.extend(joint.actuator.iter().flat_map(actuator_limits));
    limits
}

fn actuator_limits(actuator: &Actuator) -> Vec<Limit> {
    let mut motor = [f64::INFINITY; 3];
    let mut by_position = f64::INFINITY;
    for clamp in &actuator.clamps {
        match clamp {
            Clamp::Range => {}
            Clamp::DcMotor {
                stall_effort,
                free_speed,
                max_effort,
            } => motor = [*stall_effort, *free_speed, *max_effort],
            Clamp::ByPosition(rows) => by_position = rows.iter().map(|r| r.1).fold(0.0, f64::max),
        }
    }
    let [stall, speed, most] = motor.map(Bounds::symmetric);
    let of_motor = Some(ParameterType::ActuatorDcMotor);
    let max_effort = Some(ParameterType::ActuatorMaxEffort);
    let mut limits = vec![
        limit("effort limit", max_effort, actuator.effort_reach()),
        limit("motor's stall effort", of_motor, stall),
        limit("motor's free speed", of_motor, speed),
        limit("motor's largest effort", of_motor, most),
        limit("effort by position", None, Bounds::symmetric(by_position)),
    ];
    // A cap of zero stands for one that the asset's source did not state.
    limits.retain(|own| own.parameter != max_effort || !own.range.is_empty());
    // A motor's commands are efforts, and count towards its effort limit.
    if actuator.owner != Owner::MjcMotor {
        limits.push(limit(COMMAND_RANGE, None, actuator.command_range));
    }
    limits
}

fn is_looser(new: Bounds, old: Bounds) -> bool {
    new.low < old.low - STORAGE_ERROR * old.low.abs()
        || new.high > old.high + STORAGE_ERROR * old.high.abs()
}

fn finding(engine: Engine, old: &Limit, new: Bounds) -> Diagnostic {
    if old.name == COMMAND_RANGE {
        // Neither a drive nor a NewtonActuator has a place for one.
        let message = format!("under {engine} this joint's commands are no longer clamped");
        return Diagnostic::warning(Code::LimitLoosened, message)
            .remedy("clamp them to the servo's mjc:ctrlRange before they are sent");
    }
    let text = |range: Bounds| match range.is_limited() {
        true => format!("[{}, {}]", rounded(range.low, 4), rounded(range.high, 4)),
        false => "none".to_owned(),
    };
    let message = format!(
        "under {engine} the layer loosens this joint's {} from {} to {}, which was not asked for",
        old.name,
        text(old.range),
        text(new),
    );
    Diagnostic::error(Code::LimitLoosened, message)
        .remedy("fit a stored run again (a batch with --force); else leave this joint out of --gains and --promote")
}

/// Fails if some engine finds a limit looser in `tuned` than in `asset`. A lost command range is
/// only a warning. `asked_for` has the prim and type of each value that was fitted or drawn.
pub fn check_limits(
    asset: &Asset,
    tuned: &Asset,
    options: &StageOptions,
    asked_for: &[(String, ParameterType)],
) -> Result<Vec<Diagnostic>> {
    let mut findings = Vec::new();
    for &engine in Engine::VARIANTS {
        let options = StageOptions {
            engine: Some(engine),
            ..options.with_conventions_of(&tuned.robot.stepping)
        };
        // An engine that finds no robot has no limits to lose.
        let [before, after] = [asset, tuned].map(|asset| {
            read::one_robot(&asset.stage, &options).map_or(Vec::new(), |(robot, _)| robot.joints)
        });
        for joint in &before {
            let Some(new_joint) = after.iter().find(|other| other.name == joint.name) else {
                continue;
            };
            let new_limits = limits_of(new_joint);
            for old in limits_of(joint) {
                let is_asked_for = |(prim, kind): &(String, ParameterType)| {
                    *prim == joint.path && Some(*kind) == old.parameter
                };
                if let Some(new) = new_limits.iter().find(|new| new.name == old.name)
                    && is_looser(new.range, old.range)
                    && !asked_for.iter().any(is_asked_for)
                {
                    findings.push(finding(engine, &old, new.range).prim(&joint.path));
                }
            }
        }
    }
    match findings.iter().find(|f| f.severity == Severity::Error) {
        Some(error) => error.clone().file(&asset.stage.root).fail(),
        None => Ok(condensed(findings)),
    }
}
