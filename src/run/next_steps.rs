//! The commands that are worth running after a fit.

use std::path::Path;

use super::inputs::Inputs;
use super::spec::RunSpec;
use super::spec::recipe::DEFAULT_RECIPE;
use crate::diagnostic::rounded;
use crate::dynamics::differentiate;
use crate::identify::{Fit, ModelTerm, Obstacle, Verdict};
use crate::model::{Actuator, ActuatorRuntime, Domain, Joint, JointKind};
use crate::report::{NextStep, Report, gain_text};

const MOST_STEPS: usize = 3;
/// A joint hardly moved if its top speed is at most this share of the fastest joint's.
const HARDLY: f64 = 0.1;

/// Where a run is written. What its next steps write goes into its folder too.
pub struct RunFiles<'a> {
    pub folder: &'a Path,
    pub spec: &'a Path,
    pub layer: &'a Path,
}

impl RunFiles<'_> {
    fn refit(&self, why: String, options: &[String], name: &str) -> NextStep {
        let step = NextStep::new(why, "fit").word("--run-spec").path(self.spec);
        let step = options.iter().fold(step, |step, option| step.word(option));
        step.word("--out").path(&self.folder.join(name))
    }
}

/// The most useful first.
pub fn next_steps(
    report: &Report,
    spec: &RunSpec,
    inputs: &Inputs,
    fit: &Fit,
    files: &RunFiles,
) -> Vec<NextStep> {
    let mut steps = Vec::new();
    steps.extend(admit_terms(report, inputs, files));
    steps.extend(declare_setup(inputs, fit, files));
    if report.accepted {
        let apply = |why: &str| NextStep::new(why, "apply").path(files.folder);
        let apply = match report.validation_comparison.holdout {
            true => apply("Move the values into the asset"),
            false => apply("Move the values into the asset, though nothing was held out")
                .word("--allow-no-holdout"),
        };
        let excite = settle_doubts(report, inputs, files);
        if steps.len() + 2 + usize::from(excite.is_some()) <= MOST_STEPS {
            steps.push(NextStep::new("See what the layer changes", "diff").path(files.layer));
        }
        steps.push(apply);
        steps.extend(excite);
    } else {
        steps.push(NextStep::new("Look for faults in the asset", "lint").path(&spec.stage));
        let check = NextStep::new("See what the recordings can tell", "check");
        steps.push(check.word("--run-spec").path(files.spec));
    }
    steps.truncate(MOST_STEPS);
    steps
}

/// A fit without the obstacle that kept out the most useful term.
fn admit_terms(report: &Report, inputs: &Inputs, files: &RunFiles) -> Option<NextStep> {
    let kept_out = report.model.iter().filter(|own| own.obstacle.is_some());
    let best: &ModelTerm = kept_out.max_by(|a, b| a.gain.total_cmp(&b.gain))?;
    let mut options = Vec::new();
    if !inputs.chooses_terms {
        options.extend(["--recipe", DEFAULT_RECIPE]);
        options.extend(report.simulation.contact.then_some("--contact"));
    }
    let shorter = rounded(report.simulation.timestep / 2.0, 3);
    let (means, needs): (&[&str], _) = match best.obstacle? {
        Obstacle::NotSelected => (&[], ""),
        Obstacle::NeedsPromotion => (&["--promote"], ", with a NewtonActuator"),
        Obstacle::Unstable => (
            &["--promote", "--timestep", &shorter],
            ", if you can simulate at a shorter step",
        ),
        Obstacle::Engine => (&["--engine", "newton"], ", if you can simulate in Newton"),
    };
    options.extend(means);
    if means.contains(&"--promote")
        && inputs.robot.stepping.runtime == ActuatorRuntime::ImplicitDrive
    {
        options.extend(["--actuator-runtime", "mixed"]);
    }
    let why = format!(
        "Fitting {} too would remove {} of the error{needs}",
        best.term.words(),
        gain_text(best.gain)
    );
    let options: Vec<String> = options.into_iter().map(str::to_owned).collect();
    Some(files.refit(why, &options, "refit"))
}

/// A fit that is told of the payloads and the tilt that this one found.
fn declare_setup(inputs: &Inputs, fit: &Fit, files: &RunFiles) -> Option<NextStep> {
    let robot = &fit.robot;
    let numbers = |values: &[f64]| {
        values
            .iter()
            .map(|&own| rounded(own, 4))
            .collect::<Vec<_>>()
            .join(",")
    };
    let (mut found, mut options) = (Vec::new(), Vec::new());
    for (&link, load) in robot
        .setup
        .payloads
        .iter()
        .filter(|(_, load)| load.mass > 0.0)
    {
        let name = &robot.links[link].name;
        let values = numbers(&[load.mass, load.com.x, load.com.y, load.com.z]);
        found.push(format!("{} kg on {name}", rounded(load.mass, 2)));
        options.extend(["--payload".to_owned(), format!("{name}={values}")]);
    }
    let [about_x, about_y] = robot.setup.tilt;
    // On a base that follows its sensors, a tilt is their error, which cannot be declared.
    if robot.setup.tilt != [0.0; 2] && inputs.training[0].base.is_none() {
        let gravity = inputs.training[0].situate(robot.clone()).gravity;
        let in_base = robot.base_rotation().inverse() * gravity;
        found.push(format!(
            "a tilt of {}°",
            rounded(about_x.hypot(about_y).to_degrees(), 2)
        ));
        options.extend(["--gravity".to_owned(), numbers(in_base.as_slice())]);
    }
    let why = format!(
        "The recordings suggest {}; if that is so, declare it",
        found.join(" and ")
    );
    (!found.is_empty()).then(|| files.refit(why, &options, "declared"))
}

/// A trajectory for the values in doubt, no faster than the robot is known to go.
fn settle_doubts(report: &Report, inputs: &Inputs, files: &RunFiles) -> Option<NextStep> {
    let doubtful = report.parameters.iter().filter(|own| {
        own.param_type.is_written() && matches!(own.verdict, Verdict::Weak | Verdict::Suspect)
    });
    let count = doubtful.count();
    let has_gains = |joint: &&Joint| {
        joint
            .actuator
            .as_ref()
            .is_some_and(Actuator::follows_position)
    };
    let driven: Vec<&Joint> = inputs.robot.joints.iter().filter(has_gains).collect();
    let is_replayed = inputs
        .training
        .iter()
        .any(|own| own.domain == Domain::Motion);
    if count == 0 || driven.is_empty() || !is_replayed || report.simulation.contact {
        return None;
    }
    let values = if count == 1 {
        "1 value".to_owned()
    } else {
        format!("{count} values")
    };
    let why = format!("Design a recording that settles the {values} in doubt");
    let mut step = NextStep::new(why, "excite")
        .word("--from")
        .path(files.folder)
        .word("--seconds")
        .word("20");
    if driven
        .iter()
        .any(|joint| joint.velocity_limit.is_infinite())
    {
        let top_speed = |joint: &Joint| {
            let recordings = inputs.training.iter().map(|own| &own.recording);
            let speeds = recordings.filter_map(|own| {
                Some(differentiate(&own.time, &own.joint(&joint.name)?.position))
            });
            speeds
                .flatten()
                .map(f64::abs)
                .fold(0.0, f64::max)
                .max(joint.kind.pick(0.1, 0.01))
        };
        let speeds: Vec<_> = (driven.iter())
            .map(|joint| (&joint.name[..], joint.kind, top_speed(joint)))
            .collect();
        step = step.word("--max-velocity").word(&speed_limits(&speeds));
    }
    Some(step.word("--out").path(&files.folder.join("plan")))
}

/// `--max-velocity` from each joint's top speed in the recordings: one figure for the joints that
/// turned, and its own for one that slides or hardly moved.
fn speed_limits(speeds: &[(&str, JointKind, f64)]) -> String {
    let turning = speeds.iter().filter(|own| own.1 == JointKind::Revolute);
    let fastest = turning.map(|own| own.2).fold(0.0, f64::max);
    let (alike, apart): (Vec<_>, Vec<_>) = (speeds.iter().copied())
        .partition(|&(_, kind, speed)| kind == JointKind::Revolute && speed > HARDLY * fastest);
    let common = alike.iter().map(|own| own.2).reduce(f64::min);
    let by_name = (apart.iter()).map(|(name, _, speed)| format!("{name}={}", rounded(*speed, 2)));
    let common = common.map(|speed| rounded(speed, 2));
    common
        .into_iter()
        .chain(by_name)
        .collect::<Vec<_>>()
        .join(",")
}

#[cfg(test)]
mod tests {
    use crate::model::JointKind::{Prismatic, Revolute};

    #[test]
    fn a_joint_that_stood_still_does_not_slow_the_others() {
        let speeds = [
            ("rail", Prismatic, 0.3),
            ("shoulder", Revolute, 1.5),
            ("wrist", Revolute, 3.0),
            ("gripper", Revolute, 0.1),
        ];
        assert_eq!(super::speed_limits(&speeds), "1.5,rail=0.3,gripper=0.1");
    }
}
