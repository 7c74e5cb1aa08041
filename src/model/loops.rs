//! Joints that close a loop. They have no coordinate: constraints hold them.

use nalgebra::Isometry3;

use super::joint::Softness;

#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    /// Of the joint prim that closes it.
    pub name: String,
    pub path: String,
    /// Indices into the links; `None` is the world.
    pub links: [Option<usize>; 2],
    /// For each of those links, the joints that move it and not the other.
    pub sides: [Vec<usize>; 2],
    /// Where those joints are as the asset is assembled, rad or m, in the order of `joints`.
    pub assembled: Vec<f64>,
    pub closure: Closure,
}

/// What the engine makes of a loop joint.
#[derive(Clone, Debug, PartialEq)]
pub enum Closure {
    Held(Vec<Tie>),
    /// The engine ignores the joint, so the loop is open.
    Dropped,
    /// The asset does not say that this is the joint to leave out of the tree.
    Unmarked,
    /// The engine holds it in a way that is not simulated.
    NotSimulated,
}

/// One of MuJoCo's equalities: a connect or a weld.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tie {
    /// In the frame of each of the loop's links, m. Their origins are held together.
    pub frames: [Isometry3<f64>; 2],
    /// A weld aligns the frames too. This is the length at which it weighs an angle, m.
    pub torque_scale: Option<f64>,
    pub softness: Softness,
}

impl Loop {
    /// The joints of the tree that lie on the loop.
    pub fn joints(&self) -> impl Iterator<Item = usize> + Clone {
        self.sides.iter().flatten().copied()
    }

    pub fn ties(&self) -> &[Tie] {
        match &self.closure {
            Closure::Held(ties) => ties,
            Closure::Dropped | Closure::Unmarked | Closure::NotSimulated => &[],
        }
    }

    pub fn is_held(&self) -> bool {
        !self.ties().is_empty()
    }
}

impl Closure {
    /// As `inspect` and `diff` give it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Held(ties) if ties.len() > 1 => "hinge",
            Self::Held(ties) if ties.iter().any(|tie| tie.torque_scale.is_some()) => "weld",
            Self::Held(_) => "connect",
            Self::Dropped => "dropped",
            Self::Unmarked => "unmarked",
            Self::NotSimulated => "not_simulated",
        }
    }
}

impl Tie {
    /// The constraints that it makes.
    pub fn rows(&self) -> usize {
        if self.torque_scale.is_some() { 6 } else { 3 }
    }
}
