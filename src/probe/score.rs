//! Judges a case from its trace, against closed forms.

use nalgebra::{Isometry3, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::{Case, Kind};
use super::prop::Prop;
use super::recipe::{Goal, STEP_ERROR, Tolerances};
use crate::diagnostic::rounded;
use crate::model::Recording;

/// s at the start in which free fall is checked, and at the end in which rest is.
const CHECK_WINDOW: f64 = 0.05;
/// s. A prop that rocks on a soft contact stops this much travel early or late: a quarter of the
/// usual time constant.
const ROCKING: f64 = 0.005;

/// It passes if `value` is within `tolerance` of `expected`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub unit: String,
    pub value: f64,
    /// `null` where nothing would be right, as for the end of a slide without friction.
    pub expected: Option<f64>,
    pub tolerance: f64,
    pub passed: bool,
}

impl Check {
    fn new(name: &str, unit: &str, value: f64, expected: f64, tolerance: f64) -> Self {
        Self {
            name: name.to_owned(),
            unit: unit.to_owned(),
            value,
            expected: expected.is_finite().then_some(expected),
            tolerance: if expected.is_finite() { tolerance } else { 0.0 },
            passed: expected.is_finite() && (value - expected).abs() <= tolerance,
        }
    }

    pub fn error(&self) -> f64 {
        (self.value - self.expected.unwrap_or(f64::INFINITY)).abs()
    }

    pub fn describe(&self) -> String {
        let [value, tolerance] = [self.value, self.tolerance].map(|number| rounded(number, 4));
        let expected = self.expected.map_or("endless".to_owned(), |expected| {
            format!("{} ± {tolerance}", rounded(expected, 4))
        });
        format!(
            "{} is {value} {}, and should be {expected}",
            self.name, self.unit
        )
    }
}

/// A prop's own part of a trace.
pub struct Motion<'a> {
    prop: &'a Prop,
    trace: &'a Recording,
    pub poses: Vec<Isometry3<f64>>,
    /// Along the support's normal, N.
    pub forces: Vec<f64>,
}

impl<'a> Motion<'a> {
    /// `None` if the trace lacks the prop, or has fewer than two samples.
    pub fn of(prop: &'a Prop, trace: &'a Recording) -> Option<Self> {
        let find = |name: &String| {
            let body = trace.bodies.iter().find(|body| body.name == *name);
            body.filter(|body| body.pose.is_some() && body.force.is_some())
        };
        let bodies: Vec<_> = prop.bodies.iter().map(find).collect::<Option<_>>()?;
        let (first, samples) = (bodies.first()?, 0..trace.time.len());
        let force = |at| {
            bodies
                .iter()
                .map(|body| body.force_at(at).dot(&Vector3::from(prop.up)))
                .sum()
        };
        (samples.len() >= 2).then(|| Self {
            prop,
            trace,
            poses: samples.clone().map(|at| first.pose_at(at)).collect(),
            forces: samples.map(force).collect(),
        })
    }

    fn last(&self) -> usize {
        self.poses.len() - 1
    }

    /// How far the centre of mass has gone along a direction, m.
    pub fn travel(&self, sample: usize, direction: [f64; 3]) -> f64 {
        let [first, now] = [0, sample].map(|at| self.prop.centre(&self.poses[at]));
        (now - first).dot(&Vector3::from(direction))
    }

    fn step(&self, to: usize) -> f64 {
        self.trace.time[to] - self.trace.time[to - 1]
    }

    /// The samples at the end, each of which has one before it.
    fn ending(&self) -> std::ops::RangeInclusive<usize> {
        let from = self.trace.time[self.last()] - CHECK_WINDOW;
        self.trace
            .time
            .partition_point(|&t| t <= from)
            .clamp(1, self.last())..=self.last()
    }

    /// Of the fastest point, m/s.
    fn final_speed(&self) -> f64 {
        let speeds = self.ending().flat_map(|at| {
            self.prop.outline.iter().map(move |&[x, y, z, radius]| {
                let (before, after) = (&self.poses[at - 1], &self.poses[at]);
                let point = nalgebra::Point3::new(x, y, z);
                let turn = before.rotation.angle_to(&after.rotation);
                ((after * point - before * point).norm() + radius * turn) / self.step(at)
            })
        });
        speeds.fold(0.0, f64::max)
    }

    /// The largest departure from free fall before anything can be hit, m.
    fn free_fall_error(&self, height: f64) -> f64 {
        let gravity = self.prop.gravity;
        let until = CHECK_WINDOW.min(0.8 * (2.0 * height / gravity).sqrt()) + 1e-9;
        let early = self.trace.time.iter().enumerate();
        let errors = (early.take_while(|&(at, &t)| t <= until || at <= 1))
            .map(|(at, t)| (self.travel(at, self.prop.up) + gravity * t * t / 2.0).abs());
        errors.fold(0.0, f64::max)
    }

    /// Sliding friction takes μ times as much speed as the normal force gives, however hard the
    /// first step pushes. That recovers the speed before it.
    fn first_speed(&self, friction: f64) -> f64 {
        let (prop, step) = (self.prop, self.step(1));
        let pushed = self.travel(1, prop.up) / step + prop.gravity * step;
        let forward = self.travel(1, prop.forward) / step;
        if forward > 0.0 {
            forward + friction * pushed
        } else {
            forward
        }
    }

    pub fn checks(&self, case: &Case, given: &Tolerances) -> Vec<Check> {
        let (prop, last) = (self.prop, self.last());
        // The integrator's error grows with the step.
        let coarse = (self.step(1) / 1e-3).max(1.0);
        let falling = given
            .free_fall
            .unwrap_or(STEP_ERROR * coarse * (prop.gravity / 9.81).max(1.0));
        let (weight, share) = (case.mass * prop.gravity, given.support.unwrap_or(0.02));
        let ending = self.ending().map(|at| self.forces[at]);
        let carried = ending.sum::<f64>() / self.ending().count() as f64;
        let support = Check::new("support", "N", carried, weight, share * weight);
        let strongest = self
            .forces
            .iter()
            .fold(0.0, |most: f64, f| most.max(f.abs()));
        let untouched = Check::new("no_force", "N", strongest, 0.0, share * weight);
        let still = |name| {
            Check::new(
                name,
                "m/s",
                self.final_speed(),
                0.0,
                given.final_speed.unwrap_or(1e-3),
            )
        };
        let (travel, fallen) = (
            self.travel(last, prop.forward),
            0.0 - self.travel(last, prop.up),
        );
        let mut checks = match case.kind {
            Kind::Drop => {
                // A contact's time constant is at least two steps, and it sinks by the square.
                let sinking = given
                    .rest_height
                    .unwrap_or(1e-3 * (coarse / 10.0).max(1.0).powi(2));
                vec![
                    Check::new(
                        "free_fall",
                        "m",
                        self.free_fall_error(case.height),
                        0.0,
                        falling,
                    ),
                    Check::new(
                        "rest_height",
                        "m",
                        prop.clearance(&self.poses[last]),
                        0.0,
                        sinking,
                    ),
                    still("final_speed"),
                    support,
                ]
            }
            Kind::Slide => {
                let distance = case.speed.powi(2) / (2.0 * case.friction * prop.gravity);
                let usual =
                    STEP_ERROR * coarse * (case.speed / 0.4).max(1.0) + ROCKING * case.speed;
                let (speed, within) = (
                    self.first_speed(case.friction),
                    given.coulomb_distance.unwrap_or(usual),
                );
                vec![
                    Check::new("initial_speed", "m/s", speed, case.speed, 0.02 * case.speed),
                    // No tolerance lets a body pass that stays where it is.
                    Check::new("travel", "m", travel, distance, distance / 2.0),
                    still("stop"),
                    Check::new("coulomb_distance", "m", travel, distance, within),
                    support,
                ]
            }
            Kind::NoSupport => {
                let fall = prop.gravity * self.trace.time[last].powi(2) / 2.0;
                vec![
                    Check::new("falls_through", "m", fallen, fall, fall / 4.0),
                    untouched,
                ]
            }
            Kind::NoGravity => vec![
                Check::new("stays_aloft", "m", fallen, 0.0, falling),
                untouched,
            ],
            Kind::NoFriction => {
                let [before, after] = [last - 1, last].map(|at| self.travel(at, prop.forward));
                let speed = (after - before) / self.step(last);
                vec![
                    Check::new("keeps_speed", "m/s", speed, case.speed, 0.01 * case.speed),
                    support,
                ]
            }
        };
        let sags = self
            .trace
            .joints
            .iter()
            .map(|j| (j.position[last] - j.position[0]).abs());
        checks.extend(sags.reduce(f64::max).map(|sag| {
            Check::new(
                "robot_home",
                "rad or m",
                sag,
                0.0,
                given.robot_home.unwrap_or(0.1),
            )
        }));
        if case.kind == Kind::Drop {
            let within = given.centre_of_mass.unwrap_or(1e-3);
            checks.push(Check::new(
                "centre_of_mass",
                "m outside",
                prop.stray_centre(),
                0.0,
                within,
            ));
        }
        checks
    }

    pub fn ends_in(&self, goal: &Goal) -> bool {
        let off = self.prop.centre(&self.poses[self.last()]) - Vector3::from(goal.centre);
        off.iter()
            .zip(goal.half_size)
            .all(|(off, half)| off.abs() <= half)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::BodyChannels;

    #[test]
    fn a_body_that_never_moves_fails_a_slide_at_any_tolerance() {
        let prop = Prop {
            path: "/cube".into(),
            bodies: vec!["cube".into()],
            mass: 1.0,
            friction: 10.0,
            centre_of_mass: [0.0; 3],
            outline: vec![[0.0; 4]],
            support: None,
            ground: [0.0; 3],
            up: [0.0, 0.0, 1.0],
            forward: [1.0, 0.0, 0.0],
            gravity: 10.0,
        };
        let body = BodyChannels {
            name: "cube".into(),
            pose: Some([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0].map(|value| vec![value; 100])),
            force: Some([0.0, 0.0, 10.0].map(|value| vec![value; 100])),
            ..BodyChannels::default()
        };
        let trace = Recording {
            time: (0..100).map(|step| f64::from(step) / 1000.0).collect(),
            bodies: vec![body],
            ..Recording::default()
        };
        // Its Coulomb distance, 0.05 mm, is within any tolerance of nothing.
        let case = Case {
            name: String::new(),
            kind: Kind::Slide,
            prop: 0,
            mass: 1.0,
            friction: 10.0,
            height: 0.0,
            speed: 0.1,
            offset: [0.0; 2],
            yaw: 0.0,
            seconds: 0.1,
        };
        let lax = Tolerances {
            coulomb_distance: Some(1e3),
            ..Tolerances::default()
        };
        let checks = Motion::of(&prop, &trace).unwrap().checks(&case, &lax);
        let failed: Vec<&str> = checks
            .iter()
            .filter(|c| !c.passed)
            .map(|c| &*c.name)
            .collect();
        assert_eq!(failed, ["initial_speed", "travel"]);
    }
}
