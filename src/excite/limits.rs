//! Each joint's part in a trajectory, and the limits that the asset and the user set for it.

use super::path::Reach;
use super::wishes::{Wishes, by_joint, picks};
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::dynamics::complete_pose;
use crate::model::{Actuator, Articulation, Bounds, Clamp, Joint};

/// rad/s or m/s. Importers write this and more to mean no limit.
const NO_SPEED_LIMIT: f64 = 99.0;
/// s that commands take at least to reach the highest speed, unless the user says otherwise.
const RISE_TIME: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Moves,
    /// It is commanded to stay at the pose.
    Holds,
    /// A mimic or a loop moves it, or it is part of a loop that is taken as rigid.
    Follows,
    /// Nothing drives it.
    Swings,
}

/// In the joint's units. Margins are taken off already, and a limit that nobody set is infinite.
#[derive(Clone, Debug)]
pub struct JointLimits {
    pub role: Role,
    pub pose: f64,
    /// Of the simulated motion, like the next three.
    pub position: Bounds,
    pub velocity: f64,
    pub acceleration: f64,
    pub effort: Bounds,
    /// Of the commands, from the pose.
    pub commands: Reach,
}

impl JointLimits {
    pub fn is_commanded(&self) -> bool {
        matches!(self.role, Role::Moves | Role::Holds)
    }
}

/// What a motor's curve or a table leaves of an actuator's effort in one state.
pub fn available_effort(actuator: &Actuator, position: f64, velocity: f64) -> Bounds {
    let of = |clamp: &Clamp| match *clamp {
        Clamp::Range => Bounds::NONE,
        Clamp::DcMotor {
            stall_effort,
            free_speed,
            max_effort,
        } => Bounds::symmetric(max_effort).intersect(Bounds {
            low: -stall_effort * (1.0 + velocity / free_speed),
            high: stall_effort * (1.0 - velocity / free_speed),
        }),
        // The lower of the rows on either side.
        Clamp::ByPosition(ref table) => {
            let after = table.partition_point(|row| row.0 < position);
            let rows = table.iter().take(after + 1).skip(after.saturating_sub(1));
            Bounds::symmetric(rows.map(|row| row.1).fold(f64::INFINITY, f64::min))
        }
    };
    let enveloped = actuator.envelope.map_or(Bounds::NONE, |own| {
        let by_speed = (own.max_speed - velocity.abs()) / own.gradient;
        let by_resistance = actuator.effort_range.high - own.resistance * velocity.abs();
        Bounds::symmetric(by_speed.min(by_resistance).max(0.0))
    });
    (actuator.clamps.iter().map(of)).fold(enveloped, Bounds::intersect)
}

/// Whether the joint is on a loop whose motion cannot be simulated.
fn is_rigid(robot: &Articulation, joint: usize) -> bool {
    (robot.loops.iter()).any(|own| !own.is_held() && own.joints().any(|on| on == joint))
}

fn roles(robot: &Articulation, wishes: &Wishes) -> Result<Vec<Role>> {
    let servo =
        |actuator: &Option<Actuator>| actuator.as_ref().is_some_and(|a| a.follows_position());
    let role = |(index, joint): (usize, &Joint)| {
        let mut tendons = robot
            .tendons
            .iter()
            .filter(|tendon| servo(&tendon.actuator));
        let is_pulled = tendons.any(|tendon| tendon.terms.iter().any(|term| term.0 == index));
        if robot.mimic_of(index).is_some() || robot.follows_loop(index) || is_rigid(robot, index) {
            Role::Follows
        } else if !(servo(&joint.actuator) || is_pulled) {
            Role::Swings
        } else if wishes.joints.is_empty() || wishes.joints.iter().any(|p| picks(p, joint)) {
            Role::Moves
        } else {
            Role::Holds
        }
    };
    let roles: Vec<Role> = robot.joints.iter().enumerate().map(role).collect();
    let with = |role: Role| {
        let joints = robot.joints.iter().zip(roles.clone());
        joints.filter_map(move |(joint, own)| (own == role).then_some(joint))
    };
    let driven = || with(Role::Moves).chain(with(Role::Holds));
    let has_motor = |joint: &&Joint| {
        joint
            .actuator
            .as_ref()
            .is_some_and(|a| a.command_gain() != 0.0)
    };
    let is_limp = driven().next().is_none();
    let deaf = with(Role::Swings).filter(|joint| is_limp || has_motor(joint));
    let deaf: Vec<&Joint> = deaf.collect();
    if let Some(first) = deaf.first() {
        let names = name_list(deaf.iter().map(|joint| &joint.name));
        let message = format!("position commands need gains, and the asset has none for {names}");
        return Diagnostic::error(Code::NoGains, message)
            .prim(&first.path)
            .remedy("declare the gains that the robot will run with: --gains [GLOB=]KP,KD")
            .fail();
    }
    if is_limp {
        return Diagnostic::error(Code::Excite, "the robot has no joint to move")
            .prim(&robot.path)
            .remedy("name an articulated robot")
            .fail();
    }
    match (wishes.joints.iter()).find(|pattern| !driven().any(|joint| picks(pattern, joint))) {
        Some(pattern) => {
            let message = format!("`{pattern}` in --joints matches no joint that takes commands");
            let names = name_list(driven().map(|joint| &joint.name));
            Diagnostic::error(Code::Excite, message)
                .remedy(format!("use one of: {names}"))
                .fail()
        }
        None => Ok(roles),
    }
}

/// The tightest range, speed and effort that any engine reads for a joint: they are the hardware's.
fn authored(joint: &Joint, readings: &[Articulation]) -> (Bounds, f64, Bounds) {
    let others = readings.iter().flat_map(|robot| &robot.joints);
    let same = others.filter(|other| other.name == joint.name);
    let (mut range, mut speed, mut effort) = (Bounds::NONE, f64::INFINITY, Bounds::NONE);
    for joint in same.chain([joint]) {
        range = range.intersect(joint.limits);
        if joint.velocity_limit > 0.0 && joint.velocity_limit < NO_SPEED_LIMIT {
            speed = speed.min(joint.velocity_limit);
        }
        let Some(actuator) = &joint.actuator else {
            continue;
        };
        if actuator.command_gain() != 0.0 {
            effort = effort.intersect(actuator.command_range.scaled(actuator.command_gain()));
        } else if actuator.follows_position() {
            range = range.intersect(actuator.command_range);
        }
        if actuator.command_gain() != 0.0 || actuator.effort_range.high > 0.0 {
            effort = effort.intersect(actuator.effort_range);
        }
    }
    (range, speed, effort)
}

/// The limits of each of the robot's joints. `readings` are the asset as other engines read it.
pub fn resolve_selections(
    robot: &Articulation,
    readings: &[Articulation],
    rated_efforts: &[Option<f64>],
    wishes: &Wishes,
) -> Result<Vec<JointLimits>> {
    let roles = roles(robot, wishes)?;
    let commanded: Vec<usize> = (0..roles.len())
        .filter(|&joint| matches!(roles[joint], Role::Moves | Role::Holds))
        .collect();
    let given = |option, values| by_joint(option, values, robot, &commanded);
    let velocities = given("--max-velocity", &wishes.max_velocity)?;
    let accelerations = given("--max-acceleration", &wishes.max_acceleration)?;
    let efforts = given("--max-effort", &wishes.max_effort)?;
    let travels = given("--max-travel", &wishes.max_travel)?;
    let authored: Vec<_> = robot.joints.iter().map(|j| authored(j, readings)).collect();

    let mut pose: Vec<f64> = (given("--pose", &wishes.pose)?.iter().zip(&authored))
        .map(|(given, (range, ..))| {
            let middle = Some((range.low + range.high) / 2.0).filter(|middle| middle.is_finite());
            let inside = 0.0f64.max(range.low + 1.0).min(range.high - 1.0);
            // Limits are stored in 32 bits and degrees, and a pose should be easy to type.
            given.unwrap_or((middle.unwrap_or(inside) * 1e4).round() / 1e4 + 0.0)
        })
        .collect();
    for joint in (0..pose.len()).filter(|&joint| is_rigid(robot, joint)) {
        pose[joint] = robot.joints[joint].resting_position();
    }
    complete_pose(robot, &mut pose);

    let (used, mut all) = (1.0 - wishes.margin, Vec::new());
    for (index, joint) in robot.joints.iter().enumerate() {
        let (role, pose, (range, speed, effort)) = (roles[index], pose[index], authored[index]);
        let rated = rated_efforts.get(index).copied().flatten();
        let effort = effort.intersect(rated.map_or(Bounds::NONE, Bounds::symmetric));
        let gap = wishes.margin / 2.0 * (range.high - range.low).min(joint.kind.pick(4.0, 1.0));
        let mut position = Bounds {
            low: range.low + gap,
            high: range.high - gap,
        };
        let allowed = if role == Role::Moves { position } else { range };
        if role != Role::Follows && (allowed.clamp(pose) - pose).abs() > 1e-6 {
            return outside(joint, pose, allowed).fail();
        }
        // A closed gripper rests on its stop, and need only stay there.
        if role != Role::Moves
            && !(position.low + gap / 2.0..position.high - gap / 2.0).contains(&pose)
        {
            position.low = position.low.min(pose - gap / 2.0);
            position.high = position.high.max(pose + gap / 2.0);
        }
        let within = |travel: f64| Bounds {
            low: position.low.max(pose - travel),
            high: position.high.min(pose + travel),
        };
        let velocity = (used * speed).min(velocities[index].unwrap_or(f64::INFINITY));
        let commands = within(travels[index].unwrap_or(joint.kind.pick(1.5, 0.25)));
        all.push(JointLimits {
            role,
            pose,
            position: within(travels[index].unwrap_or(f64::INFINITY)),
            velocity,
            acceleration: accelerations[index].unwrap_or(f64::INFINITY),
            effort: (effort.scaled(used))
                .intersect(efforts[index].map_or(Bounds::NONE, Bounds::symmetric)),
            commands: Reach {
                low: (commands.low - pose).min(0.0),
                high: (commands.high - pose).max(0.0),
                speed: velocity,
                acceleration: accelerations[index].unwrap_or(velocity / RISE_TIME),
            },
        });
    }
    demand_speed_limits(robot, &all)?;
    Ok(all)
}

fn outside(joint: &Joint, pose: f64, allowed: Bounds) -> Diagnostic {
    let unit = joint.kind.pick("rad", "m");
    let message = format!(
        "the pose puts {} at {} {unit}, which is outside its limits or within their margin",
        joint.name,
        rounded(pose, 4),
    );
    Diagnostic::error(Code::Pose, message)
        .prim(&joint.path)
        .remedy(format!(
            "give a --pose from {} to {} {unit}",
            rounded(allowed.low, 4),
            rounded(allowed.high, 4)
        ))
}

fn demand_speed_limits(robot: &Articulation, all: &[JointLimits]) -> Result<()> {
    let unlimited: Vec<&Joint> = (robot.joints.iter().zip(all))
        .filter(|(_, limits)| limits.role == Role::Moves && limits.velocity.is_infinite())
        .map(|(joint, _)| joint)
        .collect();
    let Some(first) = unlimited.first() else {
        return Ok(());
    };
    let names = name_list(unlimited.iter().map(|joint| &joint.name));
    Diagnostic::error(
        Code::NoSpeedLimit,
        format!("nothing limits the speed of {names}"),
    )
    .prim(&first.path)
    .remedy("give what the hardware may do, in rad/s or m/s: --max-velocity [GLOB=]NUMBER")
    .fail()
}
