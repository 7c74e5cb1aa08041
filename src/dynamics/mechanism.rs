//! A robot rearranged for stepping: one node per moving coordinate, with fixed joints folded away.

use nalgebra::{Isometry3, UnitQuaternion, Vector3};

use super::math::{Angle, Sparsity};
use super::ties::{NodeTie, ties};
use crate::model::{
    Articulation, Engine, Feedforward, Inertia, Joint, JointKind, Mimic, Stepping, Tendon,
};

/// One coordinate and everything welded to it. Its frame has the joint's axis as z, and follows
/// from the parent's by `twist` about z, `offset`, `tilt` about x, and `turn` about z.
#[derive(Clone, Debug)]
pub(super) struct Node {
    /// Index into the robot's joints.
    pub index: usize,
    /// The joint as it was when the mechanism was built. What candidates vary is read from
    /// their coefficients instead.
    pub joint: Joint,
    pub parent: Option<usize>,
    /// It turns about an axis that is fixed in the world, so that only moments about that axis
    /// matter to it.
    pub is_pivot: bool,
    /// Its parent is a pivot.
    pub on_pivot: bool,
    /// Descendants are the nodes after this one and before `end`.
    pub end: usize,
    /// A node's frame is turned to suit its first child, so only later children have one.
    pub twist: Option<Angle<f64>>,
    /// m.
    pub offset: Option<Vector3<f64>>,
    pub tilt: Angle<f64>,
    /// rad. A revolute joint's position is added to it.
    pub turn: f64,
    /// For a node without a parent: takes world directions into the frame that it is mounted in.
    /// That is its own before the turn or, where the base moves, the base's as it is authored.
    pub from_world: UnitQuaternion<f64>,
    /// For a node without a parent: the frame that it is mounted in, in the base's.
    pub mount: Isometry3<f64>,
    /// Index and pose in this frame of each link that moves with the node.
    pub links: Vec<(usize, Isometry3<f64>)>,
    /// What those links weigh together, as firmware that was given the asset would know it.
    pub nominal: Inertia,
    /// The centre of mass of the joint's child link, m, in this frame.
    pub child_centre: Vector3<f64>,
    /// That of the joint's parent link, m, in the parent's frame.
    pub parent_centre: Vector3<f64>,
}

/// A tendon over nodes. Joints that are held add a constant to its length.
#[derive(Clone, Debug)]
pub(super) struct NodeTendon {
    pub tendon: Tendon,
    pub held_length: f64,
    /// Row, column and weight of each entry of the mass matrix that its damping reaches. MuJoCo
    /// leaves out pairs of joints on different branches.
    pub damping_entries: Vec<(usize, usize, f64)>,
}

/// Coordinates that act on each other, and on nothing else.
#[derive(Clone, Debug)]
pub struct Mechanism {
    /// Depth first.
    pub(super) nodes: Vec<Node>,
    pub(super) sparsity: Sparsity,
    /// With node indices in place of joint indices.
    pub(super) mimics: Vec<Mimic>,
    pub(super) tendons: Vec<NodeTendon>,
    pub(super) ties: Vec<NodeTie>,
    /// Where the base moves: index and pose in its frame of each link that is welded to it.
    pub(super) moving_base: Option<Vec<(usize, Isometry3<f64>)>>,
    /// As firmware knows it, m/s², world frame. A candidate may have another.
    pub(super) gravity: Vector3<f64>,
    /// Some link feels less than its whole weight.
    pub(super) lifted: bool,
    pub(super) feedforward: Feedforward,
    pub(super) stepping: Stepping,
}

/// What a robot's own software adds to its controllers' efforts.
#[derive(Clone, Copy)]
pub struct Firmware<'a> {
    pub feedforward: Feedforward,
    /// The robot as that software knows it: the untuned asset, whatever is being tried.
    pub model: &'a Articulation,
}

impl<'a> Firmware<'a> {
    pub fn plain(model: &'a Articulation) -> Self {
        Self {
            feedforward: Feedforward::None,
            model,
        }
    }
}

/// Where something sits: on which moving joint (`None` is the base), and its pose in that
/// joint's frame.
type Seat = (Option<usize>, Isometry3<f64>);

/// The seat of each moving joint's frame and of each link.
struct Seats {
    joints: Vec<Option<Seat>>,
    links: Vec<Seat>,
    world: Seat,
    /// The base's frame is then that of the first link, and otherwise the world's.
    base_moves: bool,
}

impl Seats {
    fn new(robot: &Articulation, held: &[Option<f64>], base_moves: bool) -> Self {
        let mut joints = vec![None; robot.joints.len()];
        let mut links: Vec<Seat> = Vec::new();
        // Whatever else is tied to the world is tied to the base's mounting.
        let first = robot.links.first().filter(|_| base_moves);
        let world = first.map(|base| base.child_frame * base.parent_frame.inverse());
        let world = (None, world.unwrap_or_default());
        for link in &robot.links {
            if base_moves && links.is_empty() {
                links.push(Seat::default());
                continue;
            }
            let (mut on, mut pose) = link.parent.map_or(world, |parent| links[parent]);
            pose *= link.parent_frame;
            for index in link.joints.clone() {
                let joint = &robot.joints[index];
                if let Some(position) = held[index] {
                    pose *= joint.motion(position);
                } else {
                    let (twist, tilt) = aim_z(&joint.axis);
                    let to_axis = about_z(twist) * about_x(tilt);
                    joints[index] = Some((on, pose * to_axis));
                    (on, pose) = (Some(index), to_axis.inverse());
                }
            }
            links.push((on, pose * link.child_frame.inverse()));
        }
        Self {
            joints,
            links,
            world,
            base_moves,
        }
    }

    /// Index and pose of the links that sit on a joint, or on the base.
    fn links_on(&self, joint: Option<usize>) -> impl Iterator<Item = (usize, Isometry3<f64>)> {
        let links = self.links.iter().enumerate();
        links.filter_map(move |(link, &(on, pose))| (on == joint).then_some((link, pose)))
    }

    /// The node that a link or the world moves with, and its pose in that node's frame.
    fn on_nodes(&self, nodes: &[Node], link: Option<usize>) -> Seat {
        let on_node = nodes.iter().enumerate().find_map(|(index, node)| {
            let own = node.links.iter().find(|own| Some(own.0) == link)?;
            Some((Some(index), own.1))
        });
        on_node.unwrap_or(link.map_or(self.world, |link| self.links[link]))
    }

    fn parent(&self, joint: usize) -> Option<usize> {
        self.joints[joint].and_then(|(parent, _)| parent)
    }

    fn children(&self, joint: usize) -> impl DoubleEndedIterator<Item = usize> {
        (joint..self.joints.len()).filter(move |&child| self.parent(child) == Some(joint))
    }
}

fn about_z(angle: f64) -> Isometry3<f64> {
    Isometry3::rotation(Vector3::z() * angle)
}

fn about_x(angle: f64) -> Isometry3<f64> {
    Isometry3::rotation(Vector3::x() * angle)
}

/// The angles about z and then x that point z along `axis`.
fn aim_z(axis: &Vector3<f64>) -> (f64, f64) {
    (axis.x.atan2(-axis.y), axis.xy().norm().atan2(axis.z))
}

impl Mechanism {
    /// The independent parts of a robot whose joints are `held` at a position or, for `None`, free.
    pub fn limbs(robot: &Articulation, held: &[Option<f64>], firmware: Firmware) -> Vec<Self> {
        Self::limbs_on(robot, held, firmware, false)
    }

    /// The same on a base that may move. Its motion is given, so it couples no limbs.
    pub(super) fn limbs_on(
        robot: &Articulation,
        held: &[Option<f64>],
        firmware: Firmware,
        base_moves: bool,
    ) -> Vec<Self> {
        let seats = Seats::new(robot, held, base_moves);
        let moving: Vec<usize> = (0..held.len()).filter(|&j| held[j].is_none()).collect();
        let branches = moving
            .iter()
            .filter_map(|&j| Some(vec![j, seats.parent(j)?]));
        let mimics = robot.mimics.iter().map(|m| vec![m.follower, m.leader]);
        let tendons = robot.tendons.iter();
        let tendons = tendons.map(|tendon| tendon.terms.iter().map(|term| term.0).collect());
        let loops = robot.loops.iter().filter(|own| own.is_held());
        let loops = loops.map(|own| own.joints().collect());
        let coupled = branches
            .chain(mimics)
            .chain(tendons)
            .chain(loops)
            .chain(on_one_supply(robot));
        connected(&moving, coupled)
            .iter()
            .map(|joints| Self::new(robot, held, &seats, joints, firmware))
            .collect()
    }

    /// All of those parts as one, which a floating base or contact may couple. It may be empty.
    pub fn whole(robot: &Articulation, held: &[Option<f64>], firmware: Firmware) -> Self {
        let moving: Vec<usize> = (0..held.len()).filter(|&j| held[j].is_none()).collect();
        let seats = Seats::new(robot, held, robot.floating_base);
        Self::new(robot, held, &seats, &moving, firmware)
    }

    /// Stiff loops, PhysX's differenced velocities and a battery's slow charge need more digits.
    pub fn bears_single_precision(&self) -> bool {
        let mut motors =
            (self.nodes.iter()).filter_map(|node| node.joint.actuator.as_ref()?.motor.as_ref());
        self.ties.is_empty()
            && self.stepping.engine != Engine::Physx
            && !motors.any(|own| own.supply.has_state())
    }

    fn new(
        robot: &Articulation,
        held: &[Option<f64>],
        seats: &Seats,
        joints: &[usize],
        firmware: Firmware,
    ) -> Self {
        let nodes = build_nodes(robot, firmware.model, seats, joints);
        let node_of = |joint: usize| nodes.iter().position(|node| node.index == joint);
        let mimics: Vec<Mimic> = (robot.mimics.iter())
            .filter_map(|mimic| {
                Some(Mimic {
                    follower: node_of(mimic.follower)?,
                    leader: node_of(mimic.leader)?,
                    ..mimic.clone()
                })
            })
            .collect();
        let ancestry = (0..nodes.len()).flat_map(|a| (a..nodes[a].end).map(move |b| (a, b)));
        let couplings = mimics.iter().map(|mimic| (mimic.follower, mimic.leader));
        let lineage: Vec<_> = nodes.iter().map(|node| (node.index, node.parent)).collect();
        let ties = ties(robot, &lineage, |link| seats.on_nodes(&nodes, link));
        let tied = ties.iter().flat_map(|tie| {
            let movers = tie.movers.iter().map(|mover| mover.0);
            movers
                .clone()
                .flat_map(move |a| movers.clone().map(move |b| (a, b)))
        });
        let sparsity = Sparsity::new(nodes.len(), ancestry.chain(couplings).chain(tied));

        let tendons = robot.tendons.iter().filter_map(|tendon| {
            let all = tendon.terms.iter();
            let terms: Vec<_> = (all.clone())
                .filter_map(|&(joint, weight)| Some((node_of(joint)?, weight)))
                .collect();
            let pairs = terms.iter().flat_map(|a| terms.iter().map(move |b| (a, b)));
            let damping_entries = pairs
                .filter(|(a, b)| (a.0..nodes[a.0].end).contains(&b.0))
                .map(|(a, b)| (b.0, a.0, a.1 * b.1))
                .collect();
            (!terms.is_empty()).then(|| NodeTendon {
                held_length: all.filter_map(|&(j, weight)| Some(held[j]? * weight)).sum(),
                damping_entries,
                tendon: Tendon {
                    terms,
                    ..tendon.clone()
                },
            })
        });
        let mut links = nodes.iter().flat_map(|node| &node.links);
        Self {
            tendons: tendons.collect(),
            lifted: links.any(|&(link, _)| robot.links[link].gravity_scale != 1.0),
            nodes,
            sparsity,
            mimics,
            ties,
            moving_base: seats.base_moves.then(|| seats.links_on(None).collect()),
            gravity: robot.gravity,
            feedforward: firmware.feedforward,
            stepping: robot.stepping,
        }
    }

    /// The robot's joints that move here, in the order of every input and output.
    pub fn joints(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.nodes.iter().map(|node| node.index)
    }

    /// The robot's links that move here.
    pub fn links(&self) -> impl Iterator<Item = usize> {
        let links = self.nodes.iter().flat_map(|node| &node.links);
        links.map(|&(link, _)| link)
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// The step of the physics, s.
    pub(super) fn substep(&self) -> f64 {
        self.stepping.substep()
    }
}

/// For each motor on a supply that others may share, the joints whose motors are on it.
fn on_one_supply(robot: &Articulation) -> impl Iterator<Item = Vec<usize>> {
    let supply = |joint: usize| {
        robot.joints[joint]
            .actuator
            .as_ref()?
            .motor
            .as_ref()?
            .supply
            .path()
    };
    let joints = 0..robot.joints.len();
    let paths = joints.clone().filter_map(supply);
    paths.map(move |path| {
        joints
            .clone()
            .filter(|&own| supply(own) == Some(path))
            .collect()
    })
}

/// Splits `items` into the groups that `couplings` tie together, each in the order of `items`.
pub fn connected(items: &[usize], couplings: impl Iterator<Item = Vec<usize>>) -> Vec<Vec<usize>> {
    let mut labels: Vec<usize> = (0..items.len()).collect();
    for coupled in couplings {
        let tied: Vec<usize> = (items.iter().zip(&labels))
            .filter(|(item, _)| coupled.contains(item))
            .map(|(_, &label)| label)
            .collect();
        if let Some(&lowest) = tied.iter().min() {
            for label in labels.iter_mut().filter(|label| tied.contains(label)) {
                *label = lowest;
            }
        }
    }
    let mut groups = vec![Vec::new(); items.len()];
    for (&item, label) in items.iter().zip(labels) {
        groups[label].push(item);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

fn build_nodes(
    robot: &Articulation,
    nominal: &Articulation,
    seats: &Seats,
    joints: &[usize],
) -> Vec<Node> {
    let seat = |joint: usize| seats.joints[joint].unwrap_or_default().1;
    // How far a joint's frame is turned so that its first child needs no twist.
    let spin = |joint: usize| {
        let first = seats.children(joint).next();
        first.map_or(0.0, |child| aim_z(&(seat(child) * Vector3::z())).0)
    };
    let centre = |link: usize| {
        let (on, pose) = seats.links[link];
        let pose = about_z(-on.map_or(0.0, spin)) * pose;
        robot.links[link].inertia.transformed(&pose).com
    };

    let mut nodes: Vec<Node> = Vec::new();
    let roots = joints.iter().filter(|&&j| seats.parent(j).is_none());
    let mut pending: Vec<(usize, Option<usize>)> = roots.rev().map(|&j| (j, None)).collect();
    while let Some((index, parent)) = pending.pop() {
        let links: Vec<_> = (seats.links_on(Some(index)))
            .map(|(link, pose)| (link, about_z(-spin(index)) * pose))
            .collect();
        let child = robot.links.iter().position(|l| l.joints.contains(&index));
        let child = child.filter(|&link| seats.links[link].0 == Some(index));
        let is_grounded = parent.is_none() && !seats.base_moves;
        let mount = if is_grounded {
            seat(index).rotation
        } else {
            robot.base_rotation()
        };
        let mut node = Node {
            index,
            joint: robot.joints[index].clone(),
            parent,
            is_pivot: is_grounded && robot.joints[index].kind == JointKind::Revolute,
            on_pivot: parent.is_some_and(|parent| nodes[parent].is_pivot),
            end: nodes.len() + 1,
            twist: None,
            offset: None,
            tilt: Angle::of(0.0),
            turn: spin(index),
            from_world: mount.inverse(),
            mount: if is_grounded {
                seat(index)
            } else {
                Isometry3::identity()
            },
            nominal: welded(nominal, &links, |link| robot.links[link].gravity_scale),
            links,
            child_centre: child.map_or(Vector3::zeros(), centre),
            parent_centre: (child.and_then(|link| robot.links[link].parent))
                .map_or(Vector3::zeros(), centre),
        };
        if !is_grounded {
            let parent_spin = seats.parent(index).map_or(0.0, spin);
            let (twist, tilt) = aim_z(&(seat(index) * Vector3::z()));
            let twisted = about_z(-twist) * seat(index);
            let x = about_x(-tilt) * twisted * Vector3::x();
            node.twist = (twist != parent_spin).then(|| Angle::of(twist - parent_spin));
            node.offset = Some(twisted.translation.vector).filter(|t| t.norm() > 1e-12);
            node.tilt = Angle::of(tilt);
            node.turn += x.y.atan2(x.x);
        }
        let place = nodes.len();
        pending.extend(seats.children(index).rev().map(|j| (j, Some(place))));
        nodes.push(node);
    }
    for place in (0..nodes.len()).rev() {
        if let Some(parent) = nodes[place].parent {
            nodes[parent].end = nodes[parent].end.max(nodes[place].end);
        }
    }
    nodes
}

/// The given links as one body, each counted with its `share`.
pub(super) fn welded(
    robot: &Articulation,
    links: &[(usize, Isometry3<f64>)],
    share: impl Fn(usize) -> f64,
) -> Inertia {
    links.iter().fold(Inertia::default(), |sum, (link, pose)| {
        let mut inertia = robot.links[*link].inertia.transformed(pose);
        inertia.mass *= share(*link);
        sum.combined(&inertia)
    })
}

impl Node {
    #[inline(always)]
    pub fn slides(&self) -> bool {
        self.joint.kind == JointKind::Prismatic
    }
}
