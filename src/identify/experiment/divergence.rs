//! Why a robot cannot be stepped.

use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::dynamics::DIVERGED_SPEED;
use crate::dynamics::stability::{Margin, apparent_inertias};
use crate::model::{Actuator, Articulation, Engine, Joint, Owner, Recording, Stepping};

/// The robot's positions at one sample of a recording.
pub fn recorded_pose(robot: &Articulation, recording: &Recording, sample: usize) -> Vec<f64> {
    (robot.joints.iter())
        .map(|joint| match recording.joint(&joint.name) {
            Some(channels) => channels.position[sample],
            None => joint.resting_position(),
        })
        .collect()
}

/// The inertia that each recorded joint feels while the others are free, kg·m² or kg. Zero where
/// nothing resists it.
fn felt_inertias(robot: &Articulation, recording: &Recording, sample: usize) -> Vec<(usize, f64)> {
    let recorded: Vec<usize> = (0..robot.joints.len())
        .filter(|&joint| recording.joint(&robot.joints[joint].name).is_some())
        .collect();
    let inertias = apparent_inertias(robot, &recorded_pose(robot, recording, sample), &recorded);
    recorded.into_iter().zip(inertias).collect()
}

/// If `joint`'s actuator would be unstable as an explicit one somewhere along the recording,
/// the longest step at which it would not.
pub fn explicit_limit(robot: &Articulation, recording: &Recording, joint: usize) -> Option<f64> {
    let mut promoted = robot.clone();
    promoted.joints[joint].actuator.as_mut()?.explicit = true;
    let samples = (0..recording.time.len()).step_by(recording.time.len().div_ceil(8));
    let inertias = samples.flat_map(|sample| felt_inertias(robot, recording, sample));
    let least = inertias
        .filter(|felt| felt.0 == joint)
        .map(|felt| felt.1)
        .reduce(f64::min)?;
    let longest = Margin::at_joint(&promoted, joint).longest_step(least);
    (longest <= robot.stepping.timestep).then_some(longest)
}

/// `robot` with the most that each recorded gain reaches.
fn with_highest_gains(robot: &Articulation, recording: &Recording) -> Articulation {
    let mut robot = robot.clone();
    let highest = |gains: &Option<Vec<f64>>| gains.iter().flatten().copied().reduce(f64::max);
    for joint in &mut robot.joints {
        if let (Some(own), Some(actuator)) = (recording.joint(&joint.name), &mut joint.actuator) {
            *actuator = actuator.in_efforts();
            actuator.set_gains((
                highest(&own.kp).unwrap_or(actuator.stiffness()),
                highest(&own.kd).unwrap_or(actuator.damping()),
            ));
        }
    }
    robot
}

/// The error for a robot whose replay diverges; `what` completes "… diverges".
pub fn divergence(what: &str, robot: &Articulation, recording: &Recording) -> Diagnostic {
    let robot = &with_highest_gains(robot, recording);
    let inertias = felt_inertias(robot, recording, 0);
    let lead = format!(
        "{what} diverges (beyond {DIVERGED_SPEED:e} rad/s) on {}",
        recording.name
    );
    if let Some((joint, _)) = inertias.iter().find(|(_, inertia)| *inertia < 1e-15) {
        let joint = &robot.joints[*joint];
        return Diagnostic::error(
            Code::Diverged,
            format!("{lead}: {} moves no mass", joint.name),
        )
        .prim(&joint.path)
        .remedy("give its links mass and inertia, or the joint an armature");
    }
    let suspects = inertias.iter().filter_map(|&(joint, inertia)| {
        Suspect::new(&robot.joints[joint], inertia, &robot.stepping)
    });
    match suspects.max_by(|a, b| a.excess().total_cmp(&b.excess())) {
        Some(suspect) if suspect.excess() > 1.0 => suspect.blame(&lead),
        _ => Diagnostic::error(
            Code::Diverged,
            format!("{lead}, though in its first pose no controller is too stiff for the step"),
        )
        .file(&recording.source)
        .remedy("check the recording's units, or try a shorter --timestep"),
    }
}

/// A controller that some step is too long for.
struct Suspect<'a> {
    joint: &'a Joint,
    actuator: &'a Actuator,
    stepping: &'a Stepping,
    inertia: f64,
    /// rad/s, without damping.
    rate: f64,
    /// The longest whole step that suits it, s.
    longest: f64,
}

impl<'a> Suspect<'a> {
    fn new(joint: &'a Joint, inertia: f64, stepping: &'a Stepping) -> Option<Self> {
        let actuator = joint.actuator.as_ref()?;
        let rate = (actuator.stiffness() / inertia).sqrt();
        // PhysX's drives are stable by themselves, so only one that rings can do harm.
        let rings = actuator.damping() + joint.viscous_friction < 2.0 * rate * inertia;
        let longest = if actuator.explicit {
            Margin::of_actuator(actuator, stepping).longest_step(inertia)
        } else if stepping.engine != Engine::Physx || rings {
            // Damping drops out of MuJoCo's step while a drive saturates, so it is not counted on.
            2.0 / rate * f64::from(stepping.substeps)
        } else {
            return None;
        };
        Some(Self {
            joint,
            actuator,
            stepping,
            inertia,
            rate,
            longest,
        })
    }

    fn excess(&self) -> f64 {
        self.stepping.timestep / self.longest
    }

    fn blame(&self, lead: &str) -> Diagnostic {
        let (name, kind) = (&self.joint.name, self.joint.kind);
        let [stiffness, damping] = [self.actuator.stiffness(), self.actuator.damping()];
        let stiffness = format!("{} {}", rounded(stiffness, 4), kind.pick("N·m/rad", "N/m"));
        let damping = format!(
            "{} {}",
            rounded(damping, 4),
            kind.pick("N·m·s/rad", "N·s/m")
        );
        let inertia = format!("{} {}", rounded(self.inertia, 3), kind.pick("kg·m²", "kg"));
        let substep = self.stepping.timestep / f64::from(self.stepping.substeps);
        let longest = rounded(self.longest, 2);
        let (cause, remedy) = if self.actuator.explicit {
            let cause = format!(
                "The controller of {name} acts explicitly, and stiffness {stiffness} with damping \
                 {damping} on an inertia of {inertia} is unstable at a step of {} s",
                rounded(self.stepping.timestep, 3),
            );
            let mut remedy = format!("a --timestep below {longest} s would be stable");
            if self.actuator.owner != Owner::NewtonActuator {
                remedy += "; --actuator-runtime mixed keeps this drive inside the integrator";
            }
            (cause, remedy)
        } else if self.stepping.engine == Engine::Physx {
            let cause = format!(
                "The drive on {name} rings at {} Hz, with stiffness {stiffness} and damping \
                 {damping} on an inertia of {inertia}. PhysX holds inertia and Coriolis forces \
                 fixed over its step of {} s, which feeds a vibration that fast",
                rounded(self.rate / std::f64::consts::TAU, 3),
                rounded(substep, 3),
            );
            let remedy = format!(
                "give the joints damping or armature, or try a --timestep below {longest} s"
            );
            (cause, remedy)
        } else {
            let cause = format!(
                "The stiffest drive is on {name}: stiffness {stiffness} on an inertia of {inertia} \
                 gives h·√(k/I) = {} at a step of {} s, and it must stay below 2",
                rounded(substep * self.rate, 3),
                rounded(substep, 3),
            );
            let remedy = format!(
                "a --timestep below {longest} s would be stable. Check the gains first: USD drives \
                 are per degree, so a value meant per radian acts 57.3× too stiff"
            );
            (cause, remedy)
        };
        Diagnostic::error(Code::Diverged, format!("{lead}. {cause}"))
            .prim(&self.actuator.path)
            .remedy(remedy)
    }
}
