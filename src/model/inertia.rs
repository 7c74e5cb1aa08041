//! A rigid body's mass properties.

use nalgebra::{Isometry3, Matrix3, Vector3};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Inertia {
    /// kg.
    pub mass: f64,
    /// Centre of mass, m, body frame.
    pub com: Vector3<f64>,
    /// kg·m², about the centre of mass, body axes.
    pub tensor: Matrix3<f64>,
}

/// The tensor of a unit point mass at `offset`.
fn point_tensor(offset: &Vector3<f64>) -> Matrix3<f64> {
    Matrix3::identity() * offset.norm_squared() - offset * offset.transpose()
}

impl Inertia {
    /// The same body, seen from a frame in which its own frame has the given pose.
    pub fn transformed(&self, pose: &Isometry3<f64>) -> Self {
        let rotation = pose.rotation.to_rotation_matrix().into_inner();
        Self {
            mass: self.mass,
            com: pose.transform_point(&self.com.into()).coords,
            tensor: rotation * self.tensor * rotation.transpose(),
        }
    }

    /// kg·m², about `point`.
    pub fn tensor_about(&self, point: &Vector3<f64>) -> Matrix3<f64> {
        self.tensor + point_tensor(&(self.com - point)) * self.mass
    }

    /// Two bodies given in one frame, welded together.
    pub fn combined(&self, other: &Self) -> Self {
        let mass = self.mass + other.mass;
        let com = if mass > 0.0 {
            (self.com * self.mass + other.com * other.mass) / mass
        } else {
            Vector3::zeros()
        };
        Self {
            mass,
            com,
            tensor: self.tensor_about(&com) + other.tensor_about(&com),
        }
    }

    /// A length on the scale of the body, m.
    pub fn extent(&self) -> f64 {
        let gyration = (self.tensor.trace() / (2.0 * self.mass)).max(0.0).sqrt();
        gyration.max(0.5 * self.com.norm()).max(0.01)
    }

    /// kg·m², ascending.
    pub fn principal_moments(&self) -> [f64; 3] {
        let mut moments: [f64; 3] = self.tensor.symmetric_eigenvalues().into();
        moments.sort_by(f64::total_cmp);
        moments
    }

    /// Whether some distribution of mass has these moments. The tolerance is relative, so that
    /// a fingertip is judged like a torso, and allows for values stored in 32 bits.
    pub fn is_possible(&self) -> bool {
        let [small, middle, large] = self.principal_moments();
        let slack = 1e-5 * large;
        small >= -slack && small + middle >= large - slack
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_moments(moments: [f64; 3]) -> Inertia {
        Inertia {
            mass: 0.003,
            com: Vector3::zeros(),
            tensor: Matrix3::from_diagonal(&moments.into()),
        }
    }

    #[test]
    fn possibility_does_not_depend_on_size() {
        assert!(!with_moments([1.486e-6, 2e-7, 8.31e-7]).is_possible());
        assert!(with_moments([6e-8, 5e-8, 3e-8]).is_possible());
    }

    #[test]
    fn two_points_make_a_dumbbell() {
        let at = |x| Inertia {
            mass: 2.0,
            com: Vector3::new(x, 0.0, 0.0),
            tensor: Matrix3::zeros(),
        };
        let dumbbell = at(1.0).combined(&at(3.0));
        assert_eq!(dumbbell.com, Vector3::new(2.0, 0.0, 0.0));
        assert_eq!(dumbbell.principal_moments(), [0.0, 4.0, 4.0]);
    }
}
