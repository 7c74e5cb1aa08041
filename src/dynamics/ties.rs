//! The constraints that close a mechanism's loops, between its nodes.

use nalgebra::{Isometry3, Vector3};

use crate::model::{Articulation, JointKind, Link, Tie};

#[derive(Clone, Debug)]
pub(super) struct NodeTie {
    pub ends: [TieEnd; 2],
    pub tie: Tie,
    /// The nodes that move either end, in their order, and which of the ends each moves.
    pub movers: Vec<(usize, [bool; 2])>,
}

#[derive(Clone, Debug)]
pub(super) struct TieEnd {
    /// `None` is the base.
    pub node: Option<usize>,
    /// In the node's frame, m.
    pub frame: Isometry3<f64>,
    pub softening: Softening,
}

/// How MuJoCo finds the inverse inertia by which it softens a constraint on a link.
#[derive(Clone, Debug)]
pub(super) enum Softening {
    /// The world adds none.
    None,
    /// From how the link's centre of mass responds; that is here, m, in the node's frame.
    At(Vector3<f64>),
    /// A plain slider on the base counts as free, with this mass, kg.
    Slider(f64),
}

/// The ties of the loops that lie on some nodes. `seat` gives the node that a link or the world is
/// on, and its pose there. `nodes` has each node's joint and parent.
pub(super) fn ties(
    robot: &Articulation,
    nodes: &[(usize, Option<usize>)],
    seat: impl Fn(Option<usize>) -> (Option<usize>, Isometry3<f64>),
) -> Vec<NodeTie> {
    let is_node = |joint: usize| nodes.iter().any(|node| node.0 == joint);
    let mut all = Vec::new();
    for own in robot
        .loops
        .iter()
        .filter(|own| own.is_held() && own.joints().any(is_node))
    {
        let seats = own.links.map(&seat);
        let moves = |mover: usize| {
            seats.map(|(end, _)| {
                std::iter::successors(end, |&node| nodes[node].1).any(|node| node == mover)
            })
        };
        let movers = (0..nodes.len()).map(|node| (node, moves(node)));
        let movers: Vec<_> = movers.filter(|(_, ends)| ends.contains(&true)).collect();
        all.extend(own.ties().iter().map(|tie| NodeTie {
            ends: [0, 1].map(|side| TieEnd {
                node: seats[side].0,
                frame: seats[side].1 * tie.frames[side],
                softening: match own.links[side] {
                    None => Softening::None,
                    Some(link) if is_plain_slider(robot, link) => {
                        Softening::Slider(robot.links[link].inertia.mass)
                    }
                    Some(link) => {
                        Softening::At(robot.links[link].inertia.transformed(&seats[side].1).com)
                    }
                },
            }),
            tie: *tie,
            movers: movers.clone(),
        }));
    }
    all
}

/// MuJoCo's "simple" body: a leaf on the base that only slides, along its own principal axes.
fn is_plain_slider(robot: &Articulation, index: usize) -> bool {
    let link = &robot.links[index];
    let is_base =
        |link: &Link| link.parent.is_none() && link.joints.is_empty() && !robot.floating_base;
    let slides_along_an_axis = |joint: usize| {
        let joint = &robot.joints[joint];
        joint.kind == JointKind::Prismatic && (link.child_frame * *joint.axis).amax() > 1.0 - 1e-12
    };
    let tensor = link.inertia.tensor;
    !link.joints.is_empty()
        && link.joints.clone().all(slides_along_an_axis)
        && link
            .parent
            .is_none_or(|parent| is_base(&robot.links[parent]))
        && robot.links.iter().all(|other| other.parent != Some(index))
        && link.child_frame.translation.vector == Vector3::zeros()
        && link.inertia.com == Vector3::zeros()
        && [tensor.m12, tensor.m13, tensor.m23] == [0.0; 3]
}
