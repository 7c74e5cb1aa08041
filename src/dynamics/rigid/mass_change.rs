//! The further efforts that other masses need for the same motion. They are linear in the masses,
//! so one pass over the motion serves every candidate.

use super::bodies::RigidBodies;
use super::frame::{Frame, along_axis};
use crate::dynamics::coefficients::Row;
use crate::dynamics::math::{Body, FrameMotion, PointMass, Real, Vec3, Wrench};
use crate::dynamics::mechanism::Mechanism;

/// How each node of one candidate moves at one instant.
#[derive(Default)]
pub struct Movement {
    frames: Vec<Frame<f64>>,
    motions: Vec<FrameMotion<f64>>,
    /// Against gravity, m/s², in each node's frame. Only where some mass is lifted.
    up: Vec<Vec3<f64>>,
}

impl Movement {
    /// As the last [`RigidBodies::inverse_dynamics`] found it.
    pub fn copy_from(&mut self, mechanism: &Mechanism, bodies: &RigidBodies<f64>) {
        self.frames.clone_from(&bodies.frames);
        self.motions.clone_from(&bodies.motions);
        if mechanism.lifted {
            self.up.clone_from(&bodies.directions);
        }
    }
}

/// What the bodies in some lanes have beyond those of a reference.
pub struct MassChange<R> {
    /// Each node that differs, with its body and the lifted part of that.
    changed: Vec<(usize, Body<R>, PointMass<R>)>,
    /// Those nodes and their ancestors, leaves first.
    bearing: Vec<usize>,
    /// Zero between calls.
    loads: Vec<Wrench<R>>,
}

impl<R: Real> MassChange<R> {
    /// `changes` has each candidate's coefficients less the reference's.
    pub fn new(token: R::Token, mechanism: &Mechanism, changes: &[Row<R>]) -> Self {
        let differs = |row: &Row<R>| {
            let mut is_used = false;
            row.body.map(&mut |own| is_used |= own.is_used());
            is_used
        };
        let changed: Vec<_> = (changes.iter().enumerate())
            .filter(|(_, row)| differs(row))
            .map(|(node, row)| (node, row.body, row.lifted))
            .collect();
        let bears = |&node: &usize| {
            let beyond = node..mechanism.nodes[node].end;
            changed.iter().any(|own| beyond.contains(&own.0))
        };
        Self {
            bearing: (0..changes.len()).rev().filter(bears).collect(),
            changed,
            loads: vec![Wrench::all(R::splat(token, 0.0)); changes.len()],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changed.is_empty()
    }

    /// Takes from `efforts` what the change needs to follow the reference's `movement`.
    #[inline(never)]
    pub fn take_efforts(&mut self, mechanism: &Mechanism, movement: &Movement, efforts: &mut [R]) {
        let token = efforts[0].token();
        R::scope(
            token,
            #[inline(always)]
            || {
                for (node, body, lifted) in &self.changed {
                    let motion = &movement.motions[*node];
                    self.loads[*node] = body.wrench_for(FrameMotion {
                        spin: in_lanes(token, motion.spin),
                        spin_rate: in_lanes(token, motion.spin_rate),
                        acceleration: in_lanes(token, motion.acceleration),
                    });
                    if mechanism.lifted {
                        self.loads[*node] -= lifted.wrench_for(in_lanes(token, movement.up[*node]));
                    }
                }
                for &index in &self.bearing {
                    let (node, none) = (&mechanism.nodes[index], Wrench::all(R::splat(token, 0.0)));
                    let load = std::mem::replace(&mut self.loads[index], none);
                    efforts[index] -= along_axis(node, &load);
                    if let Some(parent) = node.parent {
                        let frame = frame_in_lanes(token, &movement.frames[index]);
                        self.loads[parent] += frame.wrench_in_parent(load);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn in_lanes<R: Real>(token: R::Token, v: Vec3<f64>) -> Vec3<R> {
    Vec3::new(
        R::splat(token, v.x),
        R::splat(token, v.y),
        R::splat(token, v.z),
    )
}

#[inline(always)]
fn frame_in_lanes<R: Real>(token: R::Token, frame: &Frame<f64>) -> Frame<R> {
    let mut spread = Frame {
        twist: None,
        offset: None,
        tilt: frame.tilt.splat(token),
        turn: frame.turn.splat(token),
    };
    if let Some(twist) = frame.twist {
        spread.twist = Some(twist.splat(token));
    }
    if let Some(offset) = frame.offset {
        spread.offset = Some(in_lanes(token, offset));
    }
    spread
}
