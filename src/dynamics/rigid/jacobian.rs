//! Rows of Jacobians, as the efforts that a wrench puts on the joints between it and the base.

use nalgebra::Vector3;

use super::bodies::RigidBodies;
use super::frame::along_axis;
use crate::dynamics::math::{Real, Vec3, Wrench};
use crate::dynamics::mechanism::Mechanism;

impl<R: Real> RigidBodies<R> {
    /// Adds to `terms` each node that bears a `wrench` on `node`, with its effort. Returns the
    /// wrench in the frame that the last of them is mounted in.
    #[inline(always)]
    pub fn jacobian_row(
        &self,
        mechanism: &Mechanism,
        mut node: Option<usize>,
        mut wrench: Wrench<R>,
        terms: &mut Vec<(usize, R)>,
    ) -> Wrench<R> {
        while let Some(index) = node {
            terms.push((index, along_axis(&mechanism.nodes[index], &wrench)));
            wrench = self.frames[index].wrench_in_parent(wrench);
            node = mechanism.nodes[index].parent;
        }
        wrench
    }

    /// For each joint, the most that a unit force along a world axis accelerates the centre of
    /// mass of either of its links along that axis, 1/kg. `terms` is scratch.
    #[inline(always)]
    pub fn linear_responses(
        &mut self,
        mechanism: &Mechanism,
        inverse_mass: &[R],
        terms: &mut Vec<(usize, R)>,
        responses: &mut [R],
    ) {
        let (size, token) = (mechanism.size(), self.token());
        let zero = R::splat(token, 0.0);
        responses.fill(zero);
        for axis in [Vector3::x(), Vector3::y(), Vector3::z()] {
            for (node, direction) in mechanism.nodes.iter().zip(&mut self.directions) {
                if node.parent.is_none() {
                    *direction = Vec3::splat(token, &(node.from_world * axis));
                }
            }
            self.spread_direction(mechanism);
            for (index, node) in mechanism.nodes.iter().enumerate() {
                let ends = [
                    (Some(index), &node.child_centre),
                    (node.parent, &node.parent_centre),
                ];
                for (at, centre) in ends {
                    let Some(start) = at else { continue };
                    let push = Wrench::at(Vec3::splat(token, centre), self.directions[start]);
                    terms.clear();
                    self.jacobian_row(mechanism, at, push, terms);
                    responses[index] =
                        responses[index].max(mobility(zero, terms, inverse_mass, size));
                }
            }
        }
    }
}

/// `J·M⁻¹·Jᵀ` for one row of a Jacobian: the acceleration along it per unit of effort along it.
/// `inverse_mass` is dense, with `size` rows.
#[inline(always)]
pub fn mobility<R: Real>(zero: R, terms: &[(usize, R)], inverse_mass: &[R], size: usize) -> R {
    let mut sum = zero;
    for &(a, lever_a) in terms {
        for &(b, lever_b) in terms {
            sum = sum.plus_product(lever_a * lever_b, inverse_mass[a * size + b]);
        }
    }
    sum
}
