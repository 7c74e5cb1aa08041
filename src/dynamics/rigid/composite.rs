//! The mass matrix, by the composite-rigid-body algorithm.

use super::bodies::RigidBodies;
use super::frame::along_axis;
use crate::dynamics::coefficients::Row;
use crate::dynamics::math::{Body, Real, Vec3, Wrench};
use crate::dynamics::mechanism::Mechanism;
use crate::model::ParameterType::JointArmature;

impl<R: Real> RigidBodies<R> {
    #[inline(always)]
    pub(super) fn composite_bodies(&mut self, mechanism: &Mechanism, rows: &[Row<R>]) {
        let (size, sparsity) = (mechanism.size(), &mechanism.sparsity);
        let (bodies, columns) = (&mut self.composites[..size], &mut self.columns[..size]);
        let zero = self.base.spin.x.like(0.0);
        let (matrix, frames, rows) = (
            &mut self.mass_matrix[..],
            &self.frames[..size],
            &rows[..size],
        );
        for (index, node) in mechanism.nodes.iter().enumerate().rev() {
            if node.is_pivot {
                // Its children have filled the rest of its column.
                let (mut inertia, mut child) = (rows[index].body.diagonal.z, index + 1);
                while child < node.end {
                    inertia += bodies[child].diagonal.z;
                    child = mechanism.nodes[child].end;
                }
                matrix[sparsity.diagonal(index)] = inertia + rows[index][JointArmature];
                continue;
            }
            // A node's own body, and its children's composite bodies, which are in its frame.
            let mut composite = rows[index].body;
            let mut child = index + 1;
            while child < node.end {
                composite += bodies[child];
                child = mechanism.nodes[child].end;
            }
            // The wrench that a unit acceleration of this joint takes.
            let (first, product) = (composite.first, composite.product);
            columns[index] = if node.slides() {
                Wrench {
                    force: Vec3::new(zero, zero, composite.mass),
                    moment: Vec3::new(first.y, -first.x, zero),
                }
            } else {
                Wrench {
                    force: Vec3::new(-first.y, first.x, zero),
                    moment: Vec3::new(product.y, product.x, composite.diagonal.z),
                }
            };
            // The descendants' wrenches have been carried to this frame by now.
            let (frame, depth) = (&frames[index], sparsity.depth(index));
            let below = sparsity
                .row_starts(index..node.end)
                .iter()
                .zip(&mut columns[index..node.end]);
            if let Some(parent) = node.parent.filter(|_| node.on_pivot) {
                let pivot = sparsity.depth(parent);
                for (start, column) in below {
                    matrix[start + depth] = along_axis(node, column);
                    matrix[start + pivot] = frame.wrench_in_parent(*column).moment.z;
                }
                bodies[index].diagonal.z = frame.body_in_parent(composite).diagonal.z;
            } else {
                for (start, column) in below {
                    matrix[start + depth] = along_axis(node, column);
                    *column = frame.wrench_in_parent(*column);
                }
                bodies[index] = frame.body_in_parent(composite);
            }
            matrix[sparsity.diagonal(index)] += rows[index][JointArmature];
        }
    }

    /// Adds all that stands on a moving base to its own body, after [`Self::update`].
    #[inline(always)]
    pub fn add_base_composite(&self, mechanism: &Mechanism, total: &mut Body<R>) {
        for (node, &composite) in mechanism.nodes.iter().zip(&self.composites) {
            if node.parent.is_none() {
                *total += composite;
            }
        }
    }
}
