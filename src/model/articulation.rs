//! A tree of links, and what couples its joints.

use std::ops::Range;

use nalgebra::{DMatrix, Isometry3, UnitQuaternion, Vector3};

use super::setup::Setup;
use super::{Actuator, Closure, Contact, Inertia, Joint, JointKind, Loop, Softness, Stepping};

/// One robot, as one engine understands its asset.
#[derive(Clone, Debug, PartialEq)]
pub struct Articulation {
    /// The prim that names the robot.
    pub path: String,
    /// Parents come before their children.
    pub links: Vec<Link>,
    /// One entry per coordinate, in the order of `links`.
    pub joints: Vec<Joint>,
    pub loops: Vec<Loop>,
    pub mimics: Vec<Mimic>,
    pub tendons: Vec<Tendon>,
    /// Nothing ties the first link to the world. Without contact it is held fixed all the same.
    pub floating_base: bool,
    /// m/s², world frame.
    pub gravity: Vector3<f64>,
    pub stepping: Stepping,
    pub contact: Contact,
    pub setup: Setup,
}

/// A rigid body and its attachment to its parent.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub name: String,
    pub path: String,
    /// Index into the links; `None` is the world.
    pub parent: Option<usize>,
    /// The joint frame in the parent's frame, m.
    pub parent_frame: Isometry3<f64>,
    /// The joint frame in this link's frame, m.
    pub child_frame: Isometry3<f64>,
    /// The coordinates between the two frames, applied in order. Empty for a fixed joint.
    pub joints: Range<usize>,
    pub inertia: Inertia,
    /// The share of gravity that acts on this link: 1, or less where the asset compensates it.
    pub gravity_scale: f64,
}

/// Holds `follower = offset + ratio · leader`.
#[derive(Clone, Debug, PartialEq)]
pub struct Mimic {
    pub follower: usize,
    pub leader: usize,
    /// rad or m.
    pub offset: f64,
    /// The follower's unit per the leader's unit.
    pub ratio: f64,
    pub softness: Softness,
}

/// A length that is a weighted sum of joint positions, with a spring, a damper and an actuator.
#[derive(Clone, Debug, PartialEq)]
pub struct Tendon {
    pub name: String,
    pub path: String,
    /// Joint index and weight.
    pub terms: Vec<(usize, f64)>,
    /// Effort per unit of length.
    pub stiffness: f64,
    /// The length at which the spring is slack.
    pub rest_length: f64,
    /// Effort per unit of speed.
    pub damping: f64,
    /// Its target is the same weighted sum of the joints' commands.
    pub actuator: Option<Actuator>,
}

impl Articulation {
    /// Forward kinematics: sets `poses` to each link's pose in the world, with the joints at
    /// `positions` (rad or m). The first link is at `base`, or else where it is authored.
    pub fn place_links(
        &self,
        base: Option<&Isometry3<f64>>,
        positions: &[f64],
        poses: &mut Vec<Isometry3<f64>>,
    ) {
        poses.clear();
        poses.extend(base);
        for link in self.links.iter().skip(poses.len()) {
            let parent = link.parent.map_or(Isometry3::identity(), |p| poses[p]);
            let moved = (link.joints.clone()).fold(parent * link.parent_frame, |pose, j| {
                pose * self.joints[j].motion(positions[j])
            });
            poses.push(moved * link.child_frame.inverse());
        }
    }

    /// Each link's pose in the world, with the base where it is authored.
    pub fn link_poses(&self, positions: &[f64]) -> Vec<Isometry3<f64>> {
        let mut poses = Vec::with_capacity(self.links.len());
        self.place_links(None, positions, &mut poses);
        poses
    }

    /// The same, with a floating base at `base`.
    pub fn link_poses_on(&self, base: &Isometry3<f64>, positions: &[f64]) -> Vec<Isometry3<f64>> {
        let mut poses = Vec::with_capacity(self.links.len());
        self.place_links(self.floating_base.then_some(base), positions, &mut poses);
        poses
    }

    /// Whether a joint or a floating base lets the link move.
    pub fn link_can_move(&self, link: usize) -> bool {
        let mut lineage = std::iter::successors(Some(link), |&link| self.links[link].parent);
        self.floating_base || lineage.any(|link| !self.links[link].joints.is_empty())
    }

    /// The base's orientation in the world, with every joint at zero.
    pub fn base_rotation(&self) -> UnitQuaternion<f64> {
        self.links
            .first()
            .map_or(UnitQuaternion::identity(), |base| {
                (base.parent_frame * base.child_frame.inverse()).rotation
            })
    }

    /// Whether `joint` leads or follows in a mimic.
    pub fn is_in_mimic(&self, joint: usize) -> bool {
        (self.mimics.iter()).any(|mimic| mimic.follower == joint || mimic.leader == joint)
    }

    /// Whether `joint` lies on a loop that the engine does not leave open.
    pub fn is_in_loop(&self, joint: usize) -> bool {
        let mut closed = self
            .loops
            .iter()
            .filter(|own| own.closure != Closure::Dropped);
        closed.any(|own| own.joints().any(|on| on == joint))
    }

    /// Whether `joint` has no drive, and a loop ties it to a joint that has.
    pub fn follows_loop(&self, joint: usize) -> bool {
        let is_driven = |joint: usize| {
            let mut pulling = self.tendons.iter().filter(|own| own.actuator.is_some());
            self.joints[joint]
                .actuator
                .as_ref()
                .is_some_and(Actuator::exerts_effort)
                || self.mimic_of(joint).is_some()
                || pulling.any(|own| own.terms.iter().any(|term| term.0 == joint))
        };
        let mut linkage = vec![false; self.joints.len()];
        linkage[joint] = true;
        self.spread_over_loops(&mut linkage);
        !is_driven(joint) && (0..linkage.len()).any(|other| linkage[other] && is_driven(other))
    }

    /// Marks every joint that held loops tie to a marked one, and says whether any was new.
    pub fn spread_over_loops(&self, marked: &mut [bool]) -> bool {
        let mut has_spread = false;
        while let Some(partly) = self.loops.iter().find(|own| {
            own.is_held() && own.joints().any(|on| marked[on]) && !own.joints().all(|on| marked[on])
        }) {
            partly.joints().for_each(|on| marked[on] = true);
            has_spread = true;
        }
        has_spread
    }

    /// The joints between a link and the world, from the link inwards.
    pub fn joints_above(&self, link: Option<usize>) -> impl Iterator<Item = usize> {
        let lineage = std::iter::successors(link, |&link| self.links[link].parent);
        lineage.flat_map(|link| self.links[link].joints.clone().rev())
    }

    /// Each joint's axis, as a point on it and a direction in the world, given the links' `poses`
    /// at `positions`.
    pub fn joint_axes(
        &self,
        positions: &[f64],
        poses: &[Isometry3<f64>],
    ) -> Vec<[Vector3<f64>; 2]> {
        let mut axes = Vec::with_capacity(self.joints.len());
        for link in &self.links {
            let mut frame =
                link.parent.map_or(Isometry3::identity(), |p| poses[p]) * link.parent_frame;
            for index in link.joints.clone() {
                let joint = &self.joints[index];
                axes.push([frame.translation.vector, frame.rotation * *joint.axis]);
                if index + 1 < link.joints.end {
                    frame *= joint.motion(positions[index]);
                }
            }
        }
        axes
    }

    /// The inertia that one joint feels at `positions`, kg·m² or kg: while the other joints and a
    /// floating base are free, and while they are held.
    pub fn reflected_inertias(&self, positions: &[f64], joint: usize) -> [f64; 2] {
        let (poses, count) = (self.link_poses(positions), self.joints.len());
        let mut axes = self.joint_axes(positions, &poses);
        let mut kinds: Vec<JointKind> = self.joints.iter().map(|own| own.kind).collect();
        for index in (0..6).filter(|_| self.floating_base) {
            axes.push([Vector3::zeros(), Vector3::ith(index % 3, 1.0)]);
            kinds.push([JointKind::Prismatic, JointKind::Revolute][index / 3]);
        }
        let mut masses = DMatrix::zeros(axes.len(), axes.len());
        for (index, own) in self.joints.iter().enumerate() {
            masses[(index, index)] = own.armature;
        }
        for (index, link) in self.links.iter().enumerate() {
            let body = link.inertia.transformed(&poses[index]);
            let movers = self.joints_above(Some(index)).chain(count..axes.len());
            let rates: Vec<_> = movers
                .map(|mover| {
                    let [origin, axis] = axes[mover];
                    kinds[mover].pick(
                        (mover, axis.cross(&(body.com - origin)), axis),
                        (mover, axis, Vector3::zeros()),
                    )
                })
                .collect();
            for (a, b) in rates.iter().flat_map(|a| rates.iter().map(move |b| (a, b))) {
                masses[(a.0, b.0)] += body.mass * a.1.dot(&b.1) + a.2.dot(&(body.tensor * b.2));
            }
        }
        let held = masses[(joint, joint)];
        [
            masses
                .cholesky()
                .map_or(held, |own| 1.0 / own.inverse()[(joint, joint)]),
            held,
        ]
    }

    /// The mimic that makes `joint` follow another.
    pub fn mimic_of(&self, joint: usize) -> Option<&Mimic> {
        self.mimics.iter().find(|mimic| mimic.follower == joint)
    }
}
