//! The rows of joint friction, limits and mimics.

use super::rows::{Constraints, Law};
use crate::dynamics::coefficients::Row;
use crate::dynamics::math::{Mask, Real};
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::softness::Spring;
use crate::dynamics::state::State;
use crate::model::Mimic;
use crate::model::ParameterType::{JointFriction, JointLimitSpring, JointLimits};

pub struct JointConstraints<R> {
    /// The coordinate of the first node: those of a free base come before it.
    first: usize,
    /// The nodes that have friction in some lane. Their rows come first, and last from step to step.
    frictions: Vec<usize>,
    limits: Vec<(usize, Spring<R>)>,
    mimics: Vec<Spring<R>>,
}

/// A node at one of its limits, and whether that is the upper one.
pub type Touch = (usize, bool);

/// How far a follower is from where its leader puts it, given what their encoders read.
#[inline(always)]
pub fn mimic_violation<R: Real>(mimic: &Mimic, rows: &[Row<R>], follower: R, leader: R) -> R {
    rows[mimic.follower].joint_position(follower)
        - rows[mimic.leader].joint_position(leader).times(mimic.ratio)
        - follower.like(mimic.offset)
}

impl<R: Real> JointConstraints<R> {
    /// MuJoCo scales every row by the `inverse_mass` matrix, which is dense, in the reference pose.
    pub fn new(
        mechanism: &Mechanism,
        rows: &[Row<R>],
        first: usize,
        inverse_mass: &[R],
    ) -> (Self, Constraints<R>) {
        let (size, timestep) = (mechanism.size(), mechanism.substep());
        let mobility = |node: usize| inverse_mass[(first + node) * (first + size + 1)];
        let has_friction = |&node: &usize| rows[node][JointFriction].is_used();
        let limits = (mechanism.nodes.iter().enumerate())
            .filter(|(_, node)| node.joint.limits.is_limited())
            .map(|(index, node)| {
                (
                    index,
                    Spring::for_limit(
                        &node.joint,
                        rows[index].components(JointLimitSpring),
                        mobility(index),
                        timestep,
                    ),
                )
            });
        let mimics = mechanism.mimics.iter().map(|mimic| {
            let mobility = mobility(mimic.follower) + mobility(mimic.leader);
            Spring::new(&mimic.softness, mobility, timestep)
        });
        let joints = Self {
            first,
            frictions: (0..size).filter(has_friction).collect(),
            limits: limits.collect(),
            mimics: mimics.collect(),
        };

        let most = joints.most_rows();
        let mut constraints = Constraints::with_capacity(most, most + joints.mimics.len());
        for &node in &joints.frictions {
            let friction = rows[node][JointFriction];
            let law = Law {
                weight: rows[node].friction_weight / mobility(node),
                target: friction.like(0.0),
                low: -friction,
                high: friction,
            };
            constraints.add_on(first + node, law);
        }
        (joints, constraints)
    }

    /// The rows that are there in every step, and so keep their places.
    pub fn lasting_rows(&self) -> usize {
        self.frictions.len()
    }

    pub fn most_rows(&self) -> usize {
        self.frictions.len() + 2 * self.limits.len() + self.mimics.len()
    }

    /// The most entries beside the diagonal that the rows add to the mass matrix.
    pub fn most_couplings(&self) -> usize {
        self.mimics.len()
    }

    /// The limits that `constraints` has rows for.
    pub fn touches<'c>(
        &self,
        constraints: &'c Constraints<R>,
    ) -> impl Iterator<Item = Touch> + use<'c, R> {
        let (first, end) = (self.first, constraints.rows.len() - self.mimics.len());
        let rows = constraints.rows[self.frictions.len()..end].iter();
        rows.filter_map(move |row| Some((row.coordinate? - first, row.law.low.is_used())))
    }

    /// Makes `constraints` those of the present state. `touches` are the limits that get a row, if
    /// the state is not to decide that.
    #[inline(always)]
    pub fn update(
        &self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        state: &State<R>,
        touches: Option<&[Touch]>,
        constraints: &mut Constraints<R>,
    ) {
        let (position, velocity) = (&state.position[..rows.len()], &state.velocity[..rows.len()]);
        constraints.truncate(self.frictions.len());
        for (&node, friction) in self.frictions.iter().zip(&mut constraints.rows) {
            friction.law.target = -(rows[node].friction_damping * velocity[node]);
        }

        let limits = if touches.is_some_and(<[_]>::is_empty) {
            &[]
        } else {
            &self.limits[..]
        };
        for &(node, ref spring) in limits {
            let [lower, upper] = rows[node].components(JointLimits);
            let at = rows[node].joint_position(position[node]);
            let margin = at.like(mechanism.nodes[node].joint.limit_margin);
            let (above, below) = (at - lower, upper - at);
            if touches.is_none() && !above.min(below).less(margin).any() {
                continue;
            }
            for is_upper in [false, true] {
                let (room, speed) = if is_upper {
                    (below, -velocity[node])
                } else {
                    (above, velocity[node])
                };
                let never = room.less(room);
                let reached = match touches {
                    None => room.less(margin),
                    Some(given) if given.contains(&(node, is_upper)) => !never,
                    Some(_) => never,
                };
                if reached.any() {
                    let (weight, target) = spring.weight_and_target(room - margin, speed);
                    let law = Law::unilateral((weight.only(reached), target.only(reached)));
                    constraints.add_on(
                        self.first + node,
                        if is_upper { law.reversed() } else { law },
                    );
                }
            }
        }

        for (mimic, spring) in mechanism.mimics.iter().zip(&self.mimics) {
            let (follower, leader) = (mimic.follower, mimic.leader);
            let violation = mimic_violation(mimic, rows, position[follower], position[leader]);
            let speed = velocity[follower] - velocity[leader].times(mimic.ratio);
            let jacobian = [
                (self.first + follower, speed.like(1.0)),
                (self.first + leader, speed.like(-mimic.ratio)),
            ];
            constraints.add(
                &jacobian,
                Law::equality(spring.weight_and_target(violation, speed)),
            );
        }
    }
}
