//! The working data of rigid-body dynamics, and forward kinematics into it.

use nalgebra::Vector3;

use super::frame::Frame;
use crate::dynamics::base::BaseInstant;
use crate::dynamics::coefficients::Row;
use crate::dynamics::math::{Angle, Body, FrameMotion, Real, Vec3, Wrench};
use crate::dynamics::mechanism::Mechanism;

/// Vectors have an entry per node, in that node's frame unless they say otherwise.
pub struct RigidBodies<R> {
    pub(super) frames: Vec<Frame<R>>,
    /// In the base's frame, without gravity.
    pub(super) base: FrameMotion<R>,
    /// Against gravity, m/s², in the frame that a node without a parent is mounted in.
    pub(super) up: Vec<Vec3<R>>,
    /// Accelerations include `up`.
    pub(super) motions: Vec<FrameMotion<R>>,
    /// Each node with all beyond it, in its parent's frame.
    pub(super) composites: Vec<Body<R>>,
    /// Scratch.
    pub(super) directions: Vec<Vec3<R>>,
    pub(super) weights: Vec<Wrench<R>>,
    /// The wrench that each joint's unit acceleration takes; on a moving base, in the base's frame.
    pub columns: Vec<Wrench<R>>,
    /// What each joint transmits, after [`Self::inverse_dynamics`].
    pub loads: Vec<Wrench<R>>,
    /// The bias efforts after [`Self::update`]: gravity, Coriolis and centrifugal. After
    /// [`Self::inverse_dynamics`], all that the links need.
    pub efforts: Vec<R>,
    /// With armature, in the mechanism's sparsity, after [`Self::update`].
    pub mass_matrix: Vec<R>,
}

impl<R: Real> RigidBodies<R> {
    pub fn new(token: R::Token, mechanism: &Mechanism, rows: &[Row<R>]) -> Self {
        let (size, zero) = (mechanism.size(), R::splat(token, 0.0));
        let frames = mechanism.nodes.iter().map(|node| Frame {
            twist: node.twist.map(|twist| twist.splat(token)),
            offset: node.offset.map(|offset| Vec3::splat(token, &offset)),
            tilt: node.tilt.splat(token),
            turn: Angle::of(node.turn).splat(token),
        });
        let (rest, wrench) = (FrameMotion::all(zero), Wrench::all(zero));
        Self {
            frames: frames.collect(),
            base: rest,
            up: rows.iter().map(|row| row.up).collect(),
            motions: vec![rest; size],
            composites: rows.iter().map(|row| row.body).collect(),
            directions: vec![Vec3::all(zero); size],
            weights: vec![wrench; size],
            columns: vec![wrench; size],
            loads: vec![wrench; size],
            efforts: vec![zero; size],
            mass_matrix: vec![zero; mechanism.sparsity.entries()],
        }
    }

    #[inline(always)]
    pub fn token(&self) -> R::Token {
        self.base.spin.x.token()
    }

    /// For a mechanism whose base moves: its motion and the direction against gravity, in its frame.
    #[inline(always)]
    pub fn move_base(&mut self, motion: FrameMotion<R>, up: Vec3<R>) {
        self.base = motion;
        self.up.fill(up);
    }

    /// The same for a base whose motion was measured.
    #[inline(always)]
    pub fn follow_base(&mut self, rows: &[Row<R>], base: &BaseInstant) {
        let token = self.token();
        self.base = FrameMotion {
            spin: Vec3::splat(token, &base.spin),
            spin_rate: Vec3::splat(token, &base.spin_rate),
            acceleration: Vec3::splat(token, &base.acceleration),
        };
        let leaning = Vec3::splat(token, &base.leaning);
        for (up, row) in self.up.iter_mut().zip(rows) {
            *up = row.up + leaning;
        }
    }

    /// Sets the position that everything else works at.
    #[inline(always)]
    pub fn place(&mut self, mechanism: &Mechanism, rows: &[Row<R>], position: &[R]) {
        let nodes = mechanism.nodes.iter().zip(&mut self.frames);
        for ((node, frame), (row, &position)) in nodes.zip(rows.iter().zip(position)) {
            if node.slides() {
                let fixed = node.offset.unwrap_or_default();
                let axis = Vector3::new(0.0, -node.tilt.sin, node.tilt.cos);
                let token = position.token();
                let travel = Vec3::splat(token, &axis).scaled(position + row.origin);
                frame.offset = Some(Vec3::splat(token, &fixed) + travel);
            } else {
                (frame.turn.sin, frame.turn.cos) = (position + row.origin).sin_cos();
            }
        }
    }

    /// Given one direction in `directions` as the nodes without a parent are mounted, leaves it
    /// there as each node sees it.
    #[inline(always)]
    pub(super) fn spread_direction(&mut self, mechanism: &Mechanism) {
        for (index, (node, frame)) in mechanism.nodes.iter().zip(&self.frames).enumerate() {
            let outer = self.directions[node.parent.unwrap_or(index)];
            self.directions[index] = frame.unturned(frame.untwisted(outer));
        }
    }
}
