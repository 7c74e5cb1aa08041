//! A robot or a prop in a scene, and the colliders that it can touch.

use std::sync::Arc;

use super::Articulation;
use super::contact::{BaseState, Collider, Grip};

/// A robot or a prop as a scene starts it. The lists have an entry per joint.
#[derive(Clone, Debug, PartialEq)]
pub struct Mover {
    pub robot: Articulation,
    pub base: BaseState,
    /// rad or m.
    pub positions: Vec<f64>,
    /// rad/s or m/s.
    pub velocities: Vec<f64>,
    /// They hold throughout.
    pub commands: Vec<f64>,
}

impl Articulation {
    /// The colliders whose contact with the given one is simulated.
    pub fn opponents(&self, collider: usize) -> impl Iterator<Item = usize> {
        let all = &self.contact.colliders;
        let moves = |c: &Collider| c.link.is_some_and(|link| self.link_can_move(link));
        let (own_moves, is_surface) = (moves(&all[collider]), all[collider].is_surface());
        (0..all.len()).filter(move |&other| {
            (own_moves && all[other].is_surface()) || (is_surface && moves(&all[other]))
        })
    }

    /// Makes `friction` that of a collider's contacts. Where the other side's would win, the
    /// collider gets priority.
    pub fn set_friction(&mut self, collider: usize, friction: f64) {
        let all = &self.contact.colliders;
        let mut grip = Grip {
            friction,
            ..all[collider].grip
        };
        let others = || self.opponents(collider).map(|other| &all[other].grip);
        if others().any(|other| grip.against(other).friction != friction) {
            grip.priority = others()
                .map(|other| other.priority + 1)
                .fold(grip.priority, i32::max);
        }
        Arc::make_mut(&mut self.contact.colliders)[collider].grip = grip;
    }
}
