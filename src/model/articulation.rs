//! A tree of links, and what couples its joints.

use std::ops::Range;

use nalgebra::{Isometry3, UnitQuaternion, Vector3};

use super::setup::Setup;
use super::{Actuator, Contact, Inertia, Joint, Softness, Stepping};

/// One robot, as one engine understands its asset.
#[derive(Clone, Debug, PartialEq)]
pub struct Articulation {
    /// The prim that names the robot.
    pub path: String,
    /// Parents come before their children.
    pub links: Vec<Link>,
    /// One entry per coordinate, in the order of `links`.
    pub joints: Vec<Joint>,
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

    /// The mimic that makes `joint` follow another.
    pub fn mimic_of(&self, joint: usize) -> Option<&Mimic> {
        self.mimics.iter().find(|mimic| mimic.follower == joint)
    }
}
