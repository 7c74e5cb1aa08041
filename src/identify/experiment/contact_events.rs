//! How each collider meets each surface in the measured motion, and whether that can be so.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{Isometry3, Point3, Vector2};

use super::divergence::recorded_pose;
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::dynamics::contact::{Face, unsupported_touch};
use crate::model::{Articulation, BodyChannels, Cone, Recording};
use crate::signal::{deviation, mean};

/// At most this many samples of a recording are looked at for what touches what.
const LOOKED_AT: usize = 5000;
/// m. A measured collider that is this near to a surface may be on it.
const NEAR: f64 = 3e-3;
/// m. Slipping less than this may be noise.
const LEAST_SLIP: f64 = 5e-3;
/// m. A slip's heading is taken over this much, so that noise hardly turns it.
const STRIDE: f64 = 0.02;
/// Degrees off its axes up to which a pyramidal cone brakes as a round one does.
const ON_AXIS: f64 = 3.0;
/// N. A mean force below this may be a sensor's bias.
const LEAST_FORCE: f64 = 1.0;

pub const MISPLACED: &str = "give poses in metres and in the stage's world, and put the surface and the collider where they really are";

/// A slip along the two directions of friction, m.
#[derive(Clone, Debug, Default)]
struct Slip {
    /// In the present stride. Summed as a vector, so that noise cancels.
    now: Vector2<f64>,
    furthest: Vector2<f64>,
    /// In finished strides: along the direction that each was nearer to, and across it.
    along: f64,
    across: f64,
}

impl Slip {
    fn add(&mut self, step: Vector2<f64>) {
        self.now += step;
        if self.now.norm() > self.furthest.norm() {
            self.furthest = self.now;
        }
        if self.now.norm() > STRIDE {
            self.end_stride();
        }
    }

    fn end_stride(&mut self) {
        if self.furthest.norm() > LEAST_SLIP {
            self.along += self.furthest.amax();
            self.across += self.furthest.amin();
        }
        (self.now, self.furthest) = Default::default();
    }
}

/// One collider and one surface.
#[derive(Clone, Debug, Default)]
struct PairEvents {
    /// The least distance between them, m.
    gap: Option<f64>,
    /// The samples at which they may touch, and how deep the collider is in the surface then, m.
    depths: Vec<(usize, f64)>,
    slip: Slip,
}

/// How an experiment is replayed with contact.
#[derive(Clone, Debug, Default)]
pub struct ContactSetup {
    /// The recording's body that tracks a floating base. Without one the base is held fixed.
    pub base: Option<usize>,
    /// The colliders that slip, and the surfaces that they slip on. Only that shows friction.
    pub slipping: BTreeSet<usize>,
    pub events: ContactEvents,
}

/// By collider and surface.
#[derive(Clone, Debug, Default)]
pub struct ContactEvents(BTreeMap<(usize, usize), PairEvents>);

impl ContactEvents {
    /// Fails if the measured motion has a touch that is not simulated.
    pub fn follow(
        recording: &Recording,
        base: Option<&BodyChannels>,
        robot: &Articulation,
    ) -> Result<Self> {
        let (time, contact) = (&recording.time, &robot.contact);
        let mut all: BTreeMap<_, PairEvents> = BTreeMap::new();
        let mut earlier: Vec<Isometry3<f64>> = Vec::new();
        for sample in (0..time.len()).step_by(time.len().div_ceil(LOOKED_AT)) {
            let base = base.map(|body| body.pose_at(sample));
            let positions = recorded_pose(robot, recording, sample);
            let poses = robot.link_poses_on(&base.unwrap_or_default(), &positions);
            if let Some(refusal) = unsupported_touch(robot, &poses, time[sample]) {
                return refusal.file(&recording.source).fail();
            }
            for (own, collider) in contact.colliders.iter().enumerate() {
                let Some(link) = collider.link.filter(|_| !earlier.is_empty()) else {
                    continue;
                };
                let (shape, placed) = (collider.shape, earlier[link] * collider.pose);
                for other in robot.opponents(own) {
                    let (surface, met) = (
                        &contact.colliders[other],
                        all.entry((own, other)).or_default(),
                    );
                    let face = Face::of(surface, &contact.up);
                    let clearance = face.clearance(shape, &placed);
                    let gap = clearance.hypot(face.room(&placed.translation.vector).min(0.0));
                    met.gap = Some(met.gap.map_or(gap, |least| least.min(gap)));
                    let (near, mut point) =
                        (NEAR + collider.grip.margin + surface.grip.margin, None);
                    face.touches(shape, &placed, near, |at| point = Some(at.point));
                    let Some(point) = point.map(Point3::from) else {
                        met.slip.end_stride();
                        continue;
                    };
                    met.depths.push((sample, -clearance));
                    let step = poses[link] * earlier[link].inverse_transform_point(&point) - point;
                    let ways = face.tangents(shape, &placed);
                    met.slip.add(ways.map(|way| way.dot(&step)).into());
                }
            }
            earlier = poses;
        }
        all.values_mut().for_each(|met| met.slip.end_stride());
        Ok(Self(all))
    }

    /// The colliders that slip, and the surfaces that they slip on.
    pub fn slipping(&self) -> BTreeSet<usize> {
        let slipping = self.0.iter().filter(|(_, met)| met.slip.along > 0.0);
        slipping
            .flat_map(|(&pair, _)| <[_; 2]>::from(pair))
            .collect()
    }

    /// Each collider and surface whose slip is off the axes of a pyramidal cone, with the degrees.
    pub fn oblique(&self, robot: &Articulation) -> Vec<([usize; 2], f64)> {
        let degrees = |met: &PairEvents| met.slip.across.atan2(met.slip.along).to_degrees();
        (self.0.iter())
            .map(|(&pair, met)| (pair.into(), degrees(met)))
            .filter(|&(_, degrees)| robot.contact.cone == Cone::Pyramidal && degrees > ON_AXIS)
            .collect()
    }

    /// How near the pairs that `is_meant` picks by either side come, m, and to which surface;
    /// `None` if any of them touch.
    pub fn least_gap(&self, is_meant: impl Fn(usize) -> bool) -> Option<(f64, usize)> {
        let meant = (self.0.iter()).filter(|((own, other), _)| is_meant(*own) || is_meant(*other));
        let are_apart = meant.clone().all(|(_, met)| met.depths.is_empty());
        let gaps = meant.filter_map(|(pair, met)| Some((met.gap?, pair.1)));
        gaps.min_by(|a, b| a.0.total_cmp(&b.0))
            .filter(|_| are_apart)
    }

    /// A warning for each collider that is on average deeper in a surface than its softness explains.
    pub fn sunk(&self, robot: &Articulation) -> Vec<Diagnostic> {
        let sunk = |(&(own, other), met): (&(usize, usize), &PairEvents)| {
            let [own, surface] = [own, other].map(|index| &robot.contact.colliders[index]);
            let give = own.grip.against(&surface.grip).softness.impedance.width;
            let depth = mean(met.depths.iter().map(|&(_, depth)| depth));
            (depth > NEAR + give).then(|| {
                let message = format!(
                    "as recorded, {} is {} inside {}",
                    own.name,
                    spoken_length(depth),
                    surface.path
                );
                let sunk = Diagnostic::warning(Code::InsideSurface, message);
                sunk.prim(&own.path).remedy(MISPLACED)
            })
        };
        self.0.iter().filter_map(sunk).collect()
    }
}

/// Metres, as people say them.
pub fn spoken_length(metres: f64) -> String {
    match metres < 1.0 {
        true => format!("{} mm", rounded(1e3 * metres, 2)),
        false => format!("{} m", rounded(metres, 3)),
    }
}

impl ContactEvents {
    /// Leaves out the forces of sensors that are dead, and fails on one that no surface can apply.
    pub(super) fn check_forces(
        &self,
        recording: &mut Recording,
        robot: &Articulation,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<()> {
        let colliders = &robot.contact.colliders;
        let varies = |series: &Vec<f64>| series.iter().any(|&value| value != series[0]);
        let is_driven = (recording.joints.iter().flat_map(|joint| &joint.command)).any(varies);
        for body in (recording.bodies.iter_mut()).filter(|body| body.force.is_some()) {
            let name = body.name.clone();
            let is_own =
                |c: usize| (colliders[c].link).is_some_and(|l| robot.links[l].name == name);
            // Between two surfaces, one's friction may pull along the other's normal.
            let mut pushes: BTreeMap<usize, f64> = BTreeMap::new();
            for (&(_, surface), met) in self.0.iter().filter(|(pair, _)| is_own(pair.0)) {
                let normal = Face::of(&colliders[surface], &robot.contact.up).normal;
                for &(sample, _) in &met.depths {
                    let push = normal.dot(&body.force_at(sample));
                    let most = pushes.entry(sample).or_insert(push);
                    *most = most.max(push);
                }
            }
            let pushes: Vec<f64> = pushes.into_values().collect();
            if pushes.is_empty() {
                let size = mean((0..recording.time.len()).map(|at| body.force_at(at).norm()));
                let gap = self.least_gap(is_own).filter(|_| size > LEAST_FORCE);
                findings.extend(gap.map(|(gap, surface)| {
                    let message = format!(
                        "`{name}` feels {} N, but as recorded it comes no nearer than {} to {}",
                        rounded(size, 2),
                        spoken_length(gap),
                        colliders[surface].path
                    );
                    let apart = Diagnostic::warning(Code::ForceWithoutTouch, message);
                    apart.file(&recording.source).remedy(MISPLACED)
                }));
                continue;
            }
            let usual = mean(pushes.iter().copied());
            let is_stuck = !body.force.iter().flatten().any(varies) && is_driven;
            if is_stuck || (usual == 0.0 && !varies(&pushes)) {
                let message = format!(
                    "the force on `{name}` stays at {} N while it is on a surface, and is taken as not recorded",
                    rounded(usual, 3)
                );
                let dead = Diagnostic::warning(Code::DeadChannel, message).file(&recording.source);
                findings.push(dead.remedy("check that the sensor was on, and record again"));
                body.force = None;
                continue;
            }
            let pull = mean(pushes.iter().map(|push| (-push).max(0.0)));
            let noise = deviation(&pushes) / (pushes.len() as f64).sqrt();
            let is_sure = pushes.len() >= 10 && -usual > 5.0 * noise;
            if is_sure && pull > 3.0 * (usual + pull) {
                let message = format!(
                    "the force on `{name}` pulls it into the surface, by {} N on average, and a surface can only push",
                    rounded(-usual, 3)
                );
                return Diagnostic::error(Code::LikelySign, message)
                    .file(&recording.source)
                    .remedy("give what the surface applies to the link, in the world frame and without bias; if the sensor reports what the robot applies, negate fx, fy and fz")
                    .fail();
            }
        }
        Ok(())
    }
}
