//! The cases of a recipe, and how each sets its prop up.

use std::sync::Arc;

use nalgebra::{Isometry3, Translation3, Vector3};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::prop::Placed;
use super::recipe::{
    Attempt, CONTROL_SECONDS, Control, FRICTIONS, Matrix, ProbeRecipe, USUAL_SPEED,
};
use super::scene::ProbeScene;
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::model::{BaseState, Mover};

const MOST_CASES: usize = 2000;
/// Numbers in all traces together, if no case ends early. They are held in memory.
const MOST_VALUES: f64 = 2e8;
/// A prop that tips or rolls at less friction than this does not slide.
const LEAST_TIPPING: f64 = 0.05;
/// m. A slide starts this far up, so that rounding does not decide which corners touch first.
const HAIR: f64 = 1e-9;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Drop,
    Slide,
    NoSupport,
    NoGravity,
    NoFriction,
}

impl Kind {
    pub fn is_control(self) -> bool {
        !matches!(self, Self::Drop | Self::Slide)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Drop => "drop",
            Self::Slide => "slide",
            Self::NoSupport => "no_support",
            Self::NoGravity => "no_gravity",
            Self::NoFriction => "no_friction",
        }
    }
}

/// Whether a name is one that a case could have, as `028-slide` is.
pub fn is_case_name(name: &str) -> bool {
    use Kind::{Drop, NoFriction, NoGravity, NoSupport, Slide};
    name.split_once('-').is_some_and(|(number, kind)| {
        (3..=4).contains(&number.len())
            && number.bytes().all(|byte| byte.is_ascii_digit())
            && [Drop, Slide, NoSupport, NoGravity, NoFriction]
                .map(Kind::name)
                .contains(&kind)
    })
}

impl From<Attempt> for Kind {
    fn from(attempt: Attempt) -> Self {
        match attempt {
            Attempt::Drop => Self::Drop,
            Attempt::Slide => Self::Slide,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    /// Unique, and fit for a file's name.
    pub name: String,
    pub kind: Kind,
    /// Index into the props.
    pub prop: usize,
    /// kg.
    pub mass: f64,
    pub friction: f64,
    /// Of its lowest point at the start, m.
    pub height: f64,
    /// At the start, m/s.
    pub speed: f64,
    /// From where it lies: m forward and to the left, and rad about the up axis.
    pub offset: [f64; 2],
    pub yaw: f64,
    /// The longest that it lasts, s.
    pub seconds: f64,
}

impl Case {
    pub fn arrange(&self, placed: &Placed, mover: &mut Mover) {
        let (prop, robot) = (&placed.prop, &mut mover.robot);
        for link in &mut robot.links {
            link.inertia.mass *= self.mass / prop.mass;
            link.inertia.tensor *= self.mass / prop.mass;
        }
        let colliders = Arc::make_mut(&mut robot.contact.colliders);
        for grip in colliders.iter_mut().map(|collider| &mut collider.grip) {
            // At the authored friction, each part keeps its own.
            if self.friction != prop.friction {
                grip.friction = self.friction;
            }
            if self.kind == Kind::NoFriction {
                grip.dimensions = 1;
            }
        }
        match self.kind {
            Kind::NoSupport => colliders.retain(|collider| collider.link.is_some()),
            Kind::NoGravity => robot.gravity = Vector3::zeros(),
            _ => {}
        }
        let (up, forward) = (Vector3::from(prop.up), Vector3::from(prop.forward));
        let centre = prop.centre(&placed.rest);
        let moved = centre + forward * self.offset[0] + up.cross(&forward) * self.offset[1];
        let pose = Isometry3::new(moved, up * self.yaw) * Translation3::from(-centre) * placed.rest;
        mover.base = BaseState {
            pose: prop.lifted(&pose, self.height.max(HAIR)),
            velocity: forward * self.speed,
            spin: Vector3::zeros(),
        };
    }
}

/// The frictions of a prop's drops, and those of its slides.
fn frictions(matrix: &Matrix, placed: &Placed, findings: &mut Vec<Diagnostic>) -> [Vec<f64>; 2] {
    if !matrix.frictions.is_empty() {
        return [matrix.frictions.clone(), matrix.frictions.clone()];
    }
    let (mut drops, authored) = (FRICTIONS.to_vec(), placed.prop.friction);
    let distance = |friction: &f64| (friction - authored).abs();
    if let Some(nearest) = drops
        .iter_mut()
        .min_by(|a, b| distance(a).total_cmp(&distance(b)))
    {
        *nearest = authored;
    }
    let mut slides = drops.clone();
    slides.retain(|&friction| friction <= 1.001 * placed.tipping);
    if slides.len() < drops.len() {
        let tips = format!(
            "tips over at a friction above {}",
            rounded(placed.tipping, 3)
        );
        let message = if placed.tipping >= LEAST_TIPPING {
            slides.extend(slides.is_empty().then_some(placed.tipping / 2.0));
            format!("this prop {tips}, so it slides only below that")
        } else {
            let why = if placed.lies_on_a_curve() {
                "rolls"
            } else {
                &tips
            };
            format!("this prop {why}, so it is not made to slide")
        };
        let remedy = "list `frictions` in a recipe to have every slide made";
        let finding = Diagnostic::warning(Code::SlidesLeftOut, message).prim(&placed.prop.path);
        findings.push(finding.remedy(remedy));
    }
    [drops, slides]
}

/// Before any variation.
fn of_prop(
    matrix: &Matrix,
    index: usize,
    placed: &Placed,
    findings: &mut Vec<Diagnostic>,
) -> Vec<Case> {
    let (prop, mut cases) = (&placed.prop, Vec::new());
    let masses = match &matrix.masses[..] {
        [] => [0.5, 1.0, 2.0].map(|share| share * prop.mass).to_vec(),
        given => given.to_vec(),
    };
    let [drops, slides] = frictions(matrix, placed, findings);
    let height = matrix.drop_heights.first().copied().unwrap_or(0.05);
    let speed = matrix.slide_speeds.first().copied().unwrap_or(USUAL_SPEED);
    for mass in masses {
        let mut add = |kind, friction, height, speed, seconds| {
            let (name, prop, offset, yaw) = (String::new(), index, [0.0; 2], 0.0);
            cases.push(Case {
                name,
                kind,
                prop,
                mass,
                friction,
                height,
                speed,
                offset,
                yaw,
                seconds,
            });
        };
        for &friction in &drops {
            for &height in &matrix.drop_heights {
                add(Kind::Drop, friction, height, 0.0, matrix.seconds);
            }
        }
        for &friction in &slides {
            for &speed in &matrix.slide_speeds {
                // One that cannot stop would only leave the table.
                let seconds = if friction > 0.0 {
                    matrix.seconds
                } else {
                    CONTROL_SECONDS
                };
                add(Kind::Slide, friction, 0.0, speed, seconds);
            }
        }
        for control in &matrix.controls {
            let (friction, seconds) = (prop.friction, CONTROL_SECONDS);
            let fall = (2.0 * height / prop.gravity).sqrt();
            match control {
                Control::Support => add(Kind::NoSupport, friction, height, 0.0, fall + seconds),
                Control::Gravity => add(Kind::NoGravity, friction, height, 0.0, seconds),
                Control::Friction => add(Kind::NoFriction, 0.0, 0.0, speed, seconds),
            }
        }
    }
    cases.sort_by_key(|case| case.kind);
    cases
}

pub fn cases(recipe: &ProbeRecipe, props: &[Placed], site: &mut ProbeScene) -> Result<Vec<Case>> {
    let (matrix, reset) = (&recipe.cases, &recipe.reset);
    let refuse = |message: String, remedy: &str| {
        let refusal = Diagnostic::error(Code::ProbeRecipe, message).file(&recipe.stage.path);
        refusal.remedy(remedy).fail()
    };
    let or_three = |given: &[f64]| {
        if given.is_empty() {
            3.0
        } else {
            given.len() as f64
        }
    };
    let motions = or_three(&matrix.frictions)
        * (matrix.drop_heights.len() + matrix.slide_speeds.len()) as f64;
    let count = (props.len() * reset.count) as f64
        * or_three(&matrix.masses)
        * (motions + matrix.controls.len() as f64);
    let width = |Mover { robot, .. }: &Mover| 4 * robot.joints.len() + 10 * robot.links.len();
    let widths = props
        .iter()
        .map(|placed| placed.scene.iter().map(width).sum());
    let columns: usize = widths.max().unwrap_or(0);
    let values = count * columns as f64 * matrix.seconds / site.movers[0].robot.stepping.timestep;
    if count > MOST_CASES as f64 || values > MOST_VALUES {
        let message = format!(
            "{count} cases of this scene are beyond the limits of {MOST_CASES} cases and {MOST_VALUES:e} numbers"
        );
        return refuse(
            message,
            "choose fewer props, or list fewer cases or `seconds` in a recipe",
        );
    }

    let (mut random, mut cases) = (StdRng::seed_from_u64(reset.seed), Vec::new());
    let mut draw = |most: f64| most * random.random_range(-1.0..1.0) + 0.0;
    for (index, placed) in props.iter().enumerate() {
        for plain in of_prop(matrix, index, placed, &mut site.findings) {
            for _ in 0..reset.count {
                cases.push(Case {
                    name: format!("{:03}-{}", cases.len() + 1, plain.kind.name()),
                    mass: plain.mass * (1.0 + draw(reset.mass)),
                    friction: plain.friction * (1.0 + draw(reset.friction)),
                    offset: [draw(reset.position), draw(reset.position)],
                    yaw: draw(reset.yaw),
                    ..plain.clone()
                });
            }
        }
    }
    let is_attempted = |kind: Kind| cases.iter().any(|case: &Case| case.kind == kind);
    if cases.is_empty()
        || recipe
            .goal
            .iter()
            .any(|goal| !is_attempted(goal.after.into()))
    {
        let message = "the recipe has no cases, or none of the kind that its goal is scored after";
        return refuse(
            message.to_owned(),
            "list `drop_heights` or `slide_speeds` under `cases`",
        );
    }
    Ok(cases)
}
