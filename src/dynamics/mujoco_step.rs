//! The last stage of MuJoCo's `implicitfast` step: soft friction, limits and mimics, then
//! integration with implicit damping.

use super::actuation::Actuation;
use super::coefficients::{Row, slot};
use super::mechanism::Mechanism;
use super::real::{Mask, Real};
use super::rigid::Rigid;
use super::simulator::State;
use super::softness::Spring;

/// After this many rounds only one constraint per lane changes at a time, which cannot cycle.
const BOLD_ROUNDS: usize = 4;
const MOST_ROUNDS: usize = 200;
/// A constraint this close to changing state, relatively, is left as it is.
const HYSTERESIS: f64 = 1e-10;

#[derive(Clone, Copy)]
struct Friction<R: Real> {
    node: usize,
    /// Effort per unit of acceleration error while the joint creeps.
    weight: R,
    /// `weight` times the rate at which friction takes speed away.
    braking: R,
    /// The lanes that have any friction.
    present: R::Mask,
    /// The sign of the effort while sliding, and 0 while creeping. Kept as the next step's guess.
    direction: R,
}

/// A limit that some lane has reached.
#[derive(Clone, Copy)]
struct Stop<R: Real> {
    node: usize,
    /// The way that it can push: 1 at the lower limit, −1 at the upper.
    side: R,
    /// Zero in lanes that are clear of it.
    weight: R,
    target: R,
    pushing: R::Mask,
}

pub(super) struct MujocoStep<R: Real> {
    /// s.
    timestep: f64,
    frictions: Vec<Friction<R>>,
    limits: Vec<(usize, Spring<R>)>,
    stops: Vec<Stop<R>>,
    mimics: Vec<Spring<R>>,
    /// Each mimic's weight and target in this step.
    ties: Vec<(R, R)>,
    /// What is added to the mass matrix's diagonal, and to its other entries by place.
    diagonal: Vec<R>,
    extra: Vec<(usize, R)>,
    matrix: Vec<R>,
    force: Vec<R>,
    acceleration: Vec<R>,
}

impl<R: Real> MujocoStep<R> {
    pub fn new(
        mechanism: &Mechanism,
        rows: &[Row<R>],
        rigid: &mut Rigid<R>,
        timestep: f64,
    ) -> Self {
        let (size, zero) = (mechanism.size(), rows[0][0].like(0.0));
        let mut matrix = rigid.mass_matrix.clone();

        // MuJoCo scales every constraint by the inverse inertia in the reference pose.
        let reference: Vec<R> = rows.iter().map(|row| row[slot::ZERO]).collect();
        let mut inverse = vec![zero; size * size];
        R::scope(
            zero.token(),
            #[inline(always)]
            || {
                rigid.place(mechanism, rows, &reference);
                rigid.update_mass_matrix(mechanism, rows);
                (mechanism.sparsity).invert(&rigid.mass_matrix, &mut matrix, &mut inverse);
            },
        );
        let mobility = |node: usize| inverse[node * size + node];

        let (mut frictions, mut limits) = (Vec::new(), Vec::new());
        for (index, (node, row)) in mechanism.nodes.iter().zip(rows).enumerate() {
            let present = zero.less(row[slot::FRICTION]);
            if present.any() {
                let spring = Spring::new(&node.joint.friction_softness, mobility(index), timestep);
                let (weight, _) = spring.weight_and_target(zero, zero);
                frictions.push(Friction {
                    node: index,
                    weight,
                    braking: weight * spring.damping,
                    present,
                    direction: zero.like(1.0),
                });
            }
            if node.joint.limits.is_limited() {
                limits.push((
                    index,
                    Spring::for_limit(&node.joint, mobility(index), timestep),
                ));
            }
        }
        let mimics = mechanism.mimics.iter().map(|mimic| {
            let mobility = mobility(mimic.follower) + mobility(mimic.leader);
            Spring::new(&mimic.softness, mobility, timestep)
        });
        Self {
            timestep,
            frictions,
            stops: Vec::with_capacity(limits.len()),
            limits,
            mimics: mimics.collect(),
            ties: vec![(zero, zero); mechanism.mimics.len()],
            diagonal: vec![zero; size],
            extra: Vec::with_capacity(
                mechanism.mimics.len()
                    + mechanism
                        .tendons
                        .iter()
                        .map(|t| t.damping_entries.len())
                        .sum::<usize>(),
            ),
            matrix,
            force: vec![zero; size],
            acceleration: vec![zero; size],
        }
    }

    /// Advances `state`, given the mass matrix in `rigid` and the `bias` efforts.
    #[inline(always)]
    pub fn advance(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        rigid: &Rigid<R>,
        bias: &[R],
        actuation: &mut Actuation<R>,
        state: &mut State<R>,
    ) {
        let step = bias[0].like(self.timestep);

        // Every effort but those of constraints.
        actuation.update_servos(mechanism, rows, state);
        let applied = actuation
            .effort
            .iter()
            .zip(bias)
            .zip(rows.iter().zip(&state.velocity));
        for (force, ((&effort, &bias), (row, &velocity))) in self.force.iter_mut().zip(applied) {
            *force = (effort - bias).minus_product(row[slot::VISCOUS], velocity);
        }
        actuation.add_elastic(mechanism, rows, state, &mut self.force);

        self.find_constraints(mechanism, rows, state);
        if !(self.frictions.is_empty() && self.stops.is_empty() && self.ties.is_empty()) {
            for round in 0..MOST_ROUNDS {
                self.solve_as_guessed(mechanism, rows, rigid, &state.velocity);
                if !self.revise_guess(rows, &state.velocity, round >= BOLD_ROUNDS) {
                    break;
                }
            }
            self.add_constraint_efforts(mechanism, rows, &state.velocity);
        }

        // Damping is taken at the end of the step.
        let dampings = rows.iter().zip(&actuation.implicit_damping);
        for (added, (row, &drive)) in self.diagonal.iter_mut().zip(dampings) {
            *added = step * (row[slot::VISCOUS] + drive);
        }
        self.extra.clear();
        for (tendon, &damping) in mechanism.tendons.iter().zip(&actuation.tendon_damping) {
            for &(place, weight) in &tendon.damping_entries {
                self.extra
                    .push((place, damping.times(weight * self.timestep)));
            }
        }
        mechanism.sparsity.solve_sum(
            &rigid.mass_matrix,
            &self.diagonal,
            &self.extra,
            &mut self.matrix,
            &mut self.force,
        );
        let motion = state.position.iter_mut().zip(&mut state.velocity);
        for ((position, velocity), &acceleration) in motion.zip(&self.force) {
            *velocity = velocity.plus_product(step, acceleration);
            *position = position.plus_product(step, *velocity);
        }
    }

    #[inline(always)]
    fn find_constraints(&mut self, mechanism: &Mechanism, rows: &[Row<R>], state: &State<R>) {
        let one = rows[0][0].like(1.0);
        self.stops.clear();
        for (node, spring) in &self.limits {
            let (node, position) = (*node, state.position[*node]);
            let above = position - rows[node][slot::LOWER];
            let below = rows[node][slot::UPPER] - position;
            let margin = one.like(mechanism.nodes[node].joint.limit_margin);
            let reached = above.min(below).less(margin);
            if reached.any() {
                let side = R::select(above.less(below), one, -one);
                let (weight, target) = spring
                    .weight_and_target(above.min(below) - margin, side * state.velocity[node]);
                self.stops.push(Stop {
                    node,
                    side,
                    weight: weight.only(reached),
                    target: (side * target).only(reached),
                    pushing: reached,
                });
            }
        }
        for (index, mimic) in mechanism.mimics.iter().enumerate() {
            let (follower, leader) = (mimic.follower, mimic.leader);
            let lead = state.position[leader] - rows[leader][slot::ZERO];
            let violation = state.position[follower]
                - rows[follower][slot::ZERO]
                - lead.times(mimic.ratio)
                - one.like(mimic.offset);
            let speed = state.velocity[follower] - state.velocity[leader].times(mimic.ratio);
            self.ties[index] = self.mimics[index].weight_and_target(violation, speed);
        }
    }

    /// The accelerations if every constraint is in the state that it is guessed to be in.
    #[inline(always)]
    fn solve_as_guessed(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        rigid: &Rigid<R>,
        velocity: &[R],
    ) {
        let sparsity = &mechanism.sparsity;
        let (size, zero) = (rows.len(), velocity[0].like(0.0));
        let (diagonal, known) = (&mut self.diagonal[..size], &mut self.acceleration[..size]);
        let (force, velocity) = (&self.force[..size], &velocity[..size]);
        let mut frictions = self.frictions.iter().peekable();
        for node in 0..size {
            (diagonal[node], known[node]) = match frictions
                .next_if(|friction| friction.node == node)
            {
                Some(friction) => {
                    let (creeping, sliding) = (
                        friction.creeping(),
                        friction.direction * rows[node][slot::FRICTION],
                    );
                    let effort = R::select(creeping, -friction.braking * velocity[node], sliding);
                    (friction.weight.only(creeping), force[node] + effort)
                }
                None => (zero, force[node]),
            };
        }
        for stop in &self.stops {
            let weight = stop.weight.only(stop.pushing);
            diagonal[stop.node] += weight;
            known[stop.node] += weight * stop.target;
        }
        self.extra.clear();
        for (mimic, &(weight, target)) in mechanism.mimics.iter().zip(&self.ties) {
            let (follower, leader) = (mimic.follower, mimic.leader);
            let geared = weight.times(mimic.ratio);
            diagonal[follower] += weight;
            diagonal[leader] += geared.times(mimic.ratio);
            self.extra.push((
                sparsity.entry(follower.max(leader), follower.min(leader)),
                -geared,
            ));
            known[follower] += weight * target;
            known[leader] -= geared * target;
        }
        sparsity.solve_sum(
            &rigid.mass_matrix,
            diagonal,
            &self.extra,
            &mut self.matrix,
            known,
        );
    }

    /// Changes the guesses that the accelerations contradict, and says whether there were any.
    /// A lane that is not finite changes nothing.
    #[inline(always)]
    fn revise_guess(&mut self, rows: &[Row<R>], velocity: &[R], one_at_a_time: bool) -> bool {
        let (zero, one) = (velocity[0].like(0.0), velocity[0].like(1.0));
        let (velocity, acceleration) = (&velocity[..rows.len()], &self.acceleration[..rows.len()]);
        let mut changed = one.less(zero);
        for friction in &mut self.frictions {
            let (node, creeping) = (friction.node, friction.creeping());
            let demand = friction.demand(velocity[node], acceleration[node]);
            let bound = rows[node][slot::FRICTION];
            let breaks_away = creeping & bound.times(1.0 + HYSTERESIS).less(demand.abs());
            let is_caught =
                !creeping & friction.present & (demand * friction.direction).less(bound);
            let mut wrong = breaks_away | is_caught;
            if one_at_a_time {
                wrong = wrong & !changed;
            }
            // Sliding reverses by way of creeping, or the guess could swing for ever.
            let other = R::select(demand.less(zero), -one, one).only(creeping);
            friction.direction = R::select(wrong, other, friction.direction);
            changed = changed | wrong;
        }
        for stop in &mut self.stops {
            let push = stop.side * stop.weight * (stop.target - acceleration[stop.node]);
            let mut wrong = (stop.pushing & push.less(zero))
                | (!stop.pushing & one.like(HYSTERESIS).less(push));
            if one_at_a_time {
                wrong = wrong & !changed;
            }
            stop.pushing = (stop.pushing & !wrong) | (!stop.pushing & wrong);
            changed = changed | wrong;
        }
        changed.any()
    }

    #[inline(always)]
    fn add_constraint_efforts(&mut self, mechanism: &Mechanism, rows: &[Row<R>], velocity: &[R]) {
        let (velocity, acceleration) = (&velocity[..rows.len()], &self.acceleration[..rows.len()]);
        let force = &mut self.force[..rows.len()];
        for friction in &self.frictions {
            let (node, bound) = (friction.node, rows[friction.node][slot::FRICTION]);
            let demand = friction.demand(velocity[node], acceleration[node]);
            force[node] += demand.within(-bound, bound);
        }
        for stop in &self.stops {
            let effort = stop.weight * (stop.target - acceleration[stop.node]);
            force[stop.node] += effort.only(stop.pushing);
        }
        for (mimic, &(weight, target)) in mechanism.mimics.iter().zip(&self.ties) {
            let slip = acceleration[mimic.follower] - acceleration[mimic.leader].times(mimic.ratio);
            let effort = weight * (target - slip);
            force[mimic.follower] += effort;
            force[mimic.leader] -= effort.times(mimic.ratio);
        }
    }
}

impl<R: Real> Friction<R> {
    #[inline(always)]
    fn creeping(&self) -> R::Mask {
        self.direction.abs().less(self.direction.like(0.5))
    }

    /// The effort that friction would apply if it had no bound.
    #[inline(always)]
    fn demand(&self, velocity: R, acceleration: R) -> R {
        -(self.braking * velocity).plus_product(self.weight, acceleration)
    }
}
