//! The efforts that a motion takes, by the recursive Newton–Euler algorithm.

use super::bodies::RigidBodies;
use super::frame::along_axis;
use crate::dynamics::coefficients::Row;
use crate::dynamics::math::{FrameMotion, PointMass, Real, Vec3, Wrench};
use crate::dynamics::mechanism::Mechanism;

/// Whose weight [`RigidBodies::weigh`] holds up.
#[derive(Clone, Copy, PartialEq)]
pub enum Weight {
    /// The candidate's whole mass.
    Whole,
    /// The part of it that gravity does not act on.
    Lifted,
    /// The untuned asset's, under the gravity that firmware knows.
    Nominal,
}

impl<R: Real> RigidBodies<R> {
    /// Sets `efforts` and `loads` for this motion at the present position, without armature.
    #[inline(never)]
    pub fn inverse_dynamics(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        velocity: &[R],
        acceleration: &[R],
    ) {
        R::scope(
            self.token(),
            #[inline(always)]
            || self.newton_euler(mechanism, rows, velocity, Some(acceleration)),
        );
    }

    /// With no `acceleration` this gives the bias efforts, and skips what pivots cannot feel.
    #[inline(always)]
    pub(super) fn newton_euler(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        velocity: &[R],
        acceleration: Option<&[R]>,
    ) {
        let size = mechanism.size();
        let (frames, motions) = (&self.frames[..size], &mut self.motions[..size]);
        let (loads, efforts) = (&mut self.loads[..size], &mut self.efforts[..size]);
        let (rows, velocity) = (&rows[..size], &velocity[..size]);
        let (zero, is_bias) = (self.base.spin.x.like(0.0), acceleration.is_none());

        // Motions from the root to the leaves, and the wrench that each body needs for its own.
        for (index, node) in mechanism.nodes.iter().enumerate() {
            let frame = &frames[index];
            let carried = match node.parent {
                None if is_bias && node.is_pivot => {
                    let up = self.up[index].back_about_z(frame.turn);
                    loads[index].moment.z = rows[index].body.first.cross(up).z;
                    motions[index].acceleration = up;
                    continue;
                }
                None if mechanism.moving_base.is_none() => FrameMotion {
                    acceleration: self.up[index].back_about_z(frame.turn),
                    ..FrameMotion::all(zero)
                },
                Some(parent) if is_bias && node.on_pivot => {
                    frame.carried_by_pivot(velocity[parent], motions[parent].acceleration)
                }
                parent => {
                    // The base's motion waits in the node's own place, to be carried like a parent's.
                    if parent.is_none() {
                        motions[index] = FrameMotion {
                            acceleration: self.base.acceleration + self.up[index],
                            ..self.base
                        };
                    }
                    frame.carried_by(&motions[parent.unwrap_or(index)])
                }
            };
            let FrameMotion {
                mut spin,
                mut spin_rate,
                acceleration: mut linear,
            } = carried;
            let mut speed = velocity[index];
            let driven = match acceleration {
                Some(acceleration) => acceleration[index],
                None => zero,
            };
            if node.slides() {
                speed += speed;
                linear = Vec3::new(
                    linear.x.plus_product(spin.y, speed),
                    linear.y.minus_product(spin.x, speed),
                    linear.z + driven,
                );
            } else {
                spin_rate = Vec3::new(
                    spin_rate.x.plus_product(spin.y, speed),
                    spin_rate.y.minus_product(spin.x, speed),
                    spin_rate.z + driven,
                );
                spin.z += speed;
            }
            let motion = FrameMotion {
                spin,
                spin_rate,
                acceleration: linear,
            };
            motions[index] = motion;
            loads[index] = rows[index].body.wrench_for(motion);
        }

        // Each joint also carries what lies beyond it.
        for (index, node) in mechanism.nodes.iter().enumerate().rev() {
            efforts[index] = along_axis(node, &loads[index]);
            match node.parent {
                Some(parent) if is_bias && node.on_pivot => {
                    let carried = frames[index].wrench_in_parent(loads[index]).moment.z;
                    loads[parent].moment.z += carried;
                }
                Some(parent) => {
                    let carried = frames[index].wrench_in_parent(loads[index]);
                    loads[parent] += carried;
                }
                None => {}
            }
        }
        if mechanism.lifted {
            self.weigh(mechanism, rows, Weight::Lifted);
            for (index, node) in mechanism.nodes.iter().enumerate() {
                self.efforts[index] -= along_axis(node, &self.weights[index]);
            }
        }
    }

    /// Adds what a moving base must apply to all that stands on it, in its frame, for the motion
    /// that `efforts` were last computed for.
    #[inline(always)]
    pub fn add_base_load(&self, mechanism: &Mechanism, total: &mut Wrench<R>) {
        for (index, node) in mechanism.nodes.iter().enumerate() {
            if node.parent.is_none() {
                let mut load = self.loads[index];
                if mechanism.lifted {
                    load -= self.weights[index];
                }
                *total += self.frames[index].wrench_in_parent(load);
            }
        }
    }

    /// Adds `factor` times the efforts that hold a weight up.
    #[inline(always)]
    pub fn add_weight(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        weight: Weight,
        factor: f64,
        efforts: &mut [R],
    ) {
        self.weigh(mechanism, rows, weight);
        for ((node, held), effort) in mechanism.nodes.iter().zip(&self.weights).zip(efforts) {
            *effort += along_axis(node, held).times(factor);
        }
    }

    /// Sets `weights` to the wrench with which each joint holds up all beyond it.
    #[inline(never)]
    fn weigh(&mut self, mechanism: &Mechanism, rows: &[Row<R>], weight: Weight) {
        let token = self.token();
        R::scope(
            token,
            #[inline(always)]
            || {
                for (index, node) in mechanism.nodes.iter().enumerate() {
                    if node.parent.is_none() {
                        self.directions[index] = match weight {
                            Weight::Whole | Weight::Lifted => self.up[index],
                            Weight::Nominal => {
                                Vec3::splat(token, &(node.from_world * -mechanism.gravity))
                            }
                        };
                    }
                }
                self.spread_direction(mechanism);
                for (index, (node, row)) in mechanism.nodes.iter().zip(rows).enumerate() {
                    let mass = match weight {
                        Weight::Whole => PointMass {
                            mass: row.body.mass,
                            first: row.body.first,
                        },
                        Weight::Lifted => row.lifted,
                        Weight::Nominal => PointMass {
                            mass: R::splat(token, node.nominal.mass),
                            first: Vec3::splat(token, &(node.nominal.com * node.nominal.mass)),
                        },
                    };
                    self.weights[index] = mass.wrench_for(self.directions[index]);
                }
                for (index, node) in mechanism.nodes.iter().enumerate().rev() {
                    if let Some(parent) = node.parent {
                        let carried = self.frames[index].wrench_in_parent(self.weights[index]);
                        self.weights[parent] += carried;
                    }
                }
            },
        );
    }
}
