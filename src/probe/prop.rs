//! A prop, what it stands on, and how it lies there.

use std::sync::Arc;

use nalgebra::{Isometry3, Point3, Translation3, UnitQuaternion, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recipe::{CONTROL_SECONDS, FRICTIONS, ProbeRecipe, USUAL_SPEED};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::dynamics::contact::{Face, Reading, body_names, record_while};
use crate::model::{BaseState, Collider, Grip, Inertia, Mover, Shape};

/// A case ends once its prop has been slower than this, m/s, for this long, s.
pub(super) const AT_REST: (f64, f64) = (5e-5, 0.1);

/// rad. A support that leans more is a ramp.
const LEVEL: f64 = 1e-3;
/// m. Points that are this near to the support carry the prop.
const CARRYING: f64 = 1e-3;
/// Steps in which a prop tries out a way to slide.
const TRIAL_STEPS: usize = 200;
/// Rounds of closing in on the point of a prop's hull that is nearest to its centre of mass.
const HULL_ROUNDS: usize = 200;
/// The stage's gravity is taken as meant within this share of the recipe's.
const SAME_GRAVITY: f64 = 0.02;

/// All that scoring a trace needs to know of a prop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prop {
    pub path: String,
    /// Its bodies, as traces name them. Its frame is the first one's.
    pub bodies: Vec<String>,
    /// As authored: kg, and between it and its support.
    pub mass: f64,
    pub friction: f64,
    /// m, in its frame.
    pub centre_of_mass: [f64; 3],
    /// Balls whose hull is its own: centre in its frame and radius, m.
    pub outline: Vec<[f64; 4]>,
    /// The collider beneath it; `null` if there is none.
    pub support: Option<String>,
    /// A point of the plane on which it should rest, m, and that plane's normal.
    pub ground: [f64; 3],
    pub up: [f64; 3],
    /// The way that it is made to slide.
    pub forward: [f64; 3],
    /// What it should fall at, m/s².
    pub gravity: f64,
}

impl Prop {
    pub fn centre(&self, pose: &Isometry3<f64>) -> Vector3<f64> {
        (pose * Point3::from(self.centre_of_mass)).coords
    }

    /// The lowest point of each ball, in the world.
    pub fn soles(&self, pose: &Isometry3<f64>) -> impl Iterator<Item = Vector3<f64>> {
        let up = Vector3::from(self.up);
        (self.outline.iter())
            .map(move |&[x, y, z, r]| (pose * Point3::new(x, y, z)).coords - up * r)
    }

    pub fn height(&self, point: &Vector3<f64>) -> f64 {
        (point - Vector3::from(self.ground)).dot(&Vector3::from(self.up))
    }

    /// Of its lowest point over the ground, m.
    pub fn clearance(&self, pose: &Isometry3<f64>) -> f64 {
        let heights = self.soles(pose).map(|sole| self.height(&sole));
        heights.fold(f64::INFINITY, f64::min)
    }

    /// How far its centre of mass is outside its hull, m. Gilbert's iteration finds the direction
    /// that parts the two best, so this is never too much.
    pub fn stray_centre(&self) -> f64 {
        let centre = Vector3::from(self.centre_of_mass);
        let balls =
            || (self.outline.iter()).map(|&[x, y, z, r]| (Vector3::new(x, y, z) - centre, r));
        let (mut nearest, mut gap) = (balls().next().unwrap_or_default().0, 0.0_f64);
        for _ in 0..HULL_ROUNDS {
            let Some(way) = nearest.try_normalize(1e-9) else {
                break;
            };
            let points = balls().map(|(middle, radius)| middle - way * radius);
            let foremost = points.min_by(|a, b| a.dot(&way).total_cmp(&b.dot(&way)));
            let foremost = foremost.unwrap_or(nearest);
            gap = gap.max(foremost.dot(&way));
            let step = foremost - nearest;
            nearest +=
                step * (-nearest.dot(&step) / step.norm_squared().max(1e-30)).clamp(0.0, 1.0);
        }
        gap
    }

    /// `pose`, moved up or down to that clearance.
    pub fn lifted(&self, pose: &Isometry3<f64>, clearance: f64) -> Isometry3<f64> {
        Translation3::from(Vector3::from(self.up) * (clearance - self.clearance(pose))) * pose
    }
}

/// A prop of a site.
pub struct Placed {
    pub prop: Prop,
    /// What moves in its cases: itself and the robots.
    pub scene: Vec<Mover>,
    /// Its own index there.
    pub mover: usize,
    /// As it lies when left alone, just touching.
    pub rest: Isometry3<f64>,
    /// The friction above which a slide would tip it over, or roll it.
    pub tipping: f64,
}

/// Each of a prop's colliders, with its pose in the prop's frame.
fn colliders(mover: &Mover) -> impl Iterator<Item = (&Collider, Isometry3<f64>)> {
    let poses = mover.robot.link_poses_on(&Isometry3::identity(), &[]);
    let all = mover.robot.contact.colliders.iter();
    all.filter_map(move |collider| Some((collider, poses[collider.link?] * collider.pose)))
}

/// A level plane that the lowest of the props touches. It adds no friction of its own.
pub fn floor_under(props: &[&Mover]) -> Option<Collider> {
    let up = props.first()?.robot.contact.up;
    let half_turn = UnitQuaternion::new(Vector3::x() * std::f64::consts::PI);
    let turn = UnitQuaternion::rotation_between(&Vector3::z(), &up).unwrap_or(half_turn);
    let mut floor = Collider {
        name: "floor".to_owned(),
        path: "(added floor)".to_owned(),
        link: None,
        loose: false,
        pose: Isometry3::from_parts(Translation3::identity(), turn),
        shape: Shape::Plane,
        material: None,
        grip: Grip {
            priority: i32::MIN,
            ..Grip::default()
        },
    };
    let face = Face::of(&floor, &up);
    let heights = props.iter().flat_map(|mover| {
        colliders(mover).map(|(own, pose)| face.clearance(own.shape, &(mover.base.pose * pose)))
    });
    floor.pose.translation.vector = up * heights.reduce(f64::min)?;
    Some(floor)
}

fn outline(shape: Shape, pose: &Isometry3<f64>) -> Vec<[f64; 4]> {
    let (half_size, radius) = match shape {
        Shape::Box { half_size } => (half_size, 0.0),
        Shape::Capsule {
            radius,
            half_length,
        } => (Vector3::z() * half_length, radius),
        other => (Vector3::zeros(), other.radius()),
    };
    let mut balls: Vec<[f64; 4]> = Vec::new();
    for corner in 0..8 {
        let signs = Vector3::from_fn(|axis, _| f64::from(corner >> axis & 1) * 2.0 - 1.0);
        let at = pose * Point3::from(half_size.component_mul(&signs));
        balls.push([at.x, at.y, at.z, radius]);
    }
    balls.dedup();
    balls
}

impl Placed {
    pub fn new(movers: &[Mover], index: usize, recipe: &ProbeRecipe) -> Result<Self> {
        let (mover, robot) = (&movers[index], &movers[index].robot);
        let (path, up) = (&robot.links[0].path, robot.contact.up);
        let Some(own_floor) = floor_under(&[mover]) else {
            return Diagnostic::error(
                Code::NoCollider,
                "this prop has no collider, so nothing stops it",
            )
            .prim(path)
            .remedy("give it a Cube, Sphere or Capsule with PhysicsCollisionAPI")
            .fail();
        };
        let poses = robot.link_poses_on(&Isometry3::identity(), &[]);
        let inertias = robot
            .links
            .iter()
            .zip(&poses)
            .map(|(l, pose)| l.inertia.transformed(pose));
        let inertia = inertias.fold(Inertia::default(), |sum, own| sum.combined(&own));
        let centre = (mover.base.pose * Point3::from(inertia.com)).coords;

        // A prop may have been authored sunk into its support, with its origin on the surface.
        let sunk = colliders(mover)
            .map(|(own, _)| own.shape.radius())
            .fold(0.0, f64::max);
        let surfaces = robot.contact.colliders.iter().filter(|c| c.is_surface());
        let beneath = (surfaces.map(|surface| (surface, Face::of(surface, &up))))
            .filter(|(_, face)| face.normal.dot(&up) > 0.5 && face.room(&centre) >= 0.0)
            .filter(|(_, face)| face.height(&centre) > -sunk)
            .min_by(|a, b| a.1.height(&centre).total_cmp(&b.1.height(&centre)));
        let (support, face) = beneath.unwrap_or((&own_floor, Face::of(&own_floor, &up)));
        if face.normal.angle(&up) > LEVEL {
            return Diagnostic::error(
                Code::Unsupported,
                format!("the support of {path} is not level"),
            )
            .prim(&support.path)
            .remedy("probe the prop on a level surface; `simulate --seconds` runs a ramp")
            .fail();
        }
        let lowest_at = |pose: Isometry3<f64>| {
            let depth = |c: &(&Collider, Isometry3<f64>)| face.clearance(c.0.shape, &(pose * c.1));
            let lowest = colliders(mover).min_by(|a, b| depth(a).total_cmp(&depth(b)));
            lowest.expect("a prop without colliders was refused")
        };
        let margin = lowest_at(mover.base.pose)
            .0
            .grip
            .against(&support.grip)
            .margin;
        let found = robot.gravity.norm();
        let is_meant = (found / recipe.gravity - 1.0).abs() < SAME_GRAVITY;
        let prop = Prop {
            path: path.clone(),
            bodies: body_names(movers)
                .filter(|name| name.0 == index)
                .map(|name| name.2)
                .collect(),
            mass: inertia.mass,
            friction: 0.0,
            centre_of_mass: inertia.com.into(),
            outline: colliders(mover)
                .flat_map(|(own, pose)| outline(own.shape, &pose))
                .collect(),
            support: beneath.map(|(surface, _)| surface.path.clone()),
            ground: (centre + face.normal * (margin - face.height(&centre))).into(),
            up: face.normal.into(),
            forward: [0.0; 3],
            gravity: if is_meant { found } else { recipe.gravity },
        };
        let rest = prop.lifted(&mover.base.pose, 0.0);
        let mut placed = Self {
            prop,
            scene: movers.to_vec(),
            mover: index,
            rest,
            tipping: 0.0,
        };
        if beneath.is_some() {
            placed.settle(recipe.cases.seconds)?;
        }
        let (sole, pose) = lowest_at(placed.rest);
        let grip = sole.grip.against(&support.grip);
        placed.prop.friction = if grip.dimensions > 1 {
            grip.friction
        } else {
            0.0
        };
        let tangents = face.tangents(sole.shape, &(placed.rest * pose));
        placed.aim(&face, tangents, longest_slide(recipe, &placed.prop))?;
        Ok(placed)
    }

    /// Whether all that carries it is round.
    pub fn lies_on_a_curve(&self) -> bool {
        let mut balls = self.prop.soles(&self.rest).zip(&self.prop.outline);
        balls.all(|(sole, &[.., radius])| radius > 0.0 || self.prop.height(&sole) >= CARRYING)
    }

    /// Says after each step whether the prop has come to rest.
    pub fn rest_watch(&self) -> impl FnMut(&[&Reading], f64) -> bool {
        let reaches = self
            .prop
            .outline
            .iter()
            .map(|&[x, y, z, r]| Vector3::new(x, y, z).norm() + r);
        let (reach, mut still) = (reaches.fold(0.0, f64::max), 0.0);
        move |readings, timestep| {
            let base = &readings[self.mover].base;
            let speed = base.velocity.norm() + base.spin.norm() * reach;
            still = if speed < AT_REST.0 {
                still + timestep
            } else {
                0.0
            };
            still >= AT_REST.1
        }
    }

    /// Lets a prop that was authored on an edge fall over.
    fn settle(&mut self, seconds: f64) -> Result<()> {
        let (mut movers, mut last) = (self.scene.clone(), self.rest);
        let timestep = movers[0].robot.stepping.timestep;
        movers[self.mover].base = BaseState {
            pose: self.rest,
            ..BaseState::default()
        };
        let mut has_rested = self.rest_watch();
        let (_, error) = record_while(&movers, seconds, |readings| {
            last = readings[self.mover].base.pose;
            !has_rested(readings, timestep)
        })?;
        drop(has_rested);
        self.rest = self.prop.lifted(&last, 0.0);
        error.map_or(Ok(()), Diagnostic::fail)
    }

    /// Whether it can glide along `path`, m, without meeting a wall, an edge or a robot.
    fn is_clear(&self, path: Vector3<f64>) -> Result<bool> {
        let mut movers = self.scene.clone();
        let Mover { robot, base, .. } = &mut movers[self.mover];
        for collider in Arc::make_mut(&mut robot.contact.colliders) {
            collider.grip.dimensions = 1;
        }
        let seconds = TRIAL_STEPS as f64 * robot.stepping.timestep;
        *base = BaseState {
            pose: self.rest,
            velocity: path / seconds,
            spin: Vector3::zeros(),
        };
        Ok(record_while(&movers, seconds, |_| true)?.1.is_none())
    }

    /// Chooses among the axes of the friction cone, along which alone a pyramid gives all of its
    /// friction. Of those that are clear for `distance`, m, it takes the one with the most room,
    /// and then the one on which the prop is steadiest.
    fn aim(
        &mut self,
        face: &Face,
        [first, second]: [Vector3<f64>; 2],
        distance: f64,
    ) -> Result<()> {
        let (prop, centre) = (&self.prop, self.prop.centre(&self.rest));
        let tipping = |way: &Vector3<f64>| {
            let soles = prop
                .soles(&self.rest)
                .filter(|sole| prop.height(sole) < CARRYING);
            let lever = soles
                .map(|sole| (sole - centre).dot(way))
                .fold(0.0, f64::max);
            lever / prop.height(&centre).max(1e-9)
        };
        let rank = |way: &Vector3<f64>| {
            let room = face.room(&(centre + way * 0.15)).min(0.05);
            (
                (room * 100.0).floor() as i64,
                (tipping(way).min(1.0) * 20.0).round() as i64,
            )
        };
        let mut ways = [-second, second, first, -first];
        ways.sort_by_key(|way| std::cmp::Reverse(rank(way)));
        let mut way = ways[0];
        for other in ways {
            if self.is_clear(other * distance)? {
                way = other;
                break;
            }
        }
        (self.tipping, self.prop.forward) = (tipping(&way), way.add_scalar(0.0).into());
        Ok(())
    }
}

/// How far the longest case takes a prop over its support, m.
pub fn longest_slide(recipe: &ProbeRecipe, prop: &Prop) -> f64 {
    let (matrix, reset) = (&recipe.cases, &recipe.reset);
    let usual = [FRICTIONS[0], prop.friction];
    let frictions = if matrix.frictions.is_empty() {
        &usual
    } else {
        &matrix.frictions[..]
    };
    let least = (frictions.iter().copied().filter(|&friction| friction > 0.0))
        .fold(f64::INFINITY, f64::min);
    let speed = matrix
        .slide_speeds
        .iter()
        .copied()
        .reduce(f64::max)
        .unwrap_or(USUAL_SPEED);
    let braked = speed * speed / (2.0 * least * (1.0 - reset.friction) * prop.gravity);
    braked
        .min(speed * matrix.seconds)
        .max(speed * CONTROL_SECONDS)
        + reset.position
}
