//! The last stage of PhysX's articulation step: impulses for drives, friction and limits, swept
//! over the joints a fixed number of times. Its results depend on the order of that sweep, so it
//! does not go through MuJoCo's constraint rows.

use crate::dynamics::coefficients::Row;
use crate::dynamics::constraint::mimic_violation;
use crate::dynamics::control::{Actuation, Gains, enveloped, open_loop};
use crate::dynamics::math::{Mask, Real, Vec3};
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::rigid::{RigidBodies, Weight};
use crate::dynamics::state::State;
use crate::model::ParameterType::{
    JointFriction, JointLimits, JointLoadFriction, JointStaticFriction, JointVelocityLimit,
    JointViscousFriction,
};

/// The share of a link's linear response that PhysX adds to a joint's own to keep impulses calm.
const COMPLIANCE: f64 = 0.025;
/// The share of a limit's or mimic's violation that one sweep corrects.
const CORRECTION: f64 = 0.7;

/// What each joint has received so far in this step, N·m·s or N·s.
#[derive(Clone, Copy)]
struct Impulses<R> {
    drive: R,
    friction: R,
    /// Friction of finished substeps, where it restarts in each.
    earlier_friction: R,
    load_friction: R,
    limit: R,
}

/// What one pass over the joints solves.
#[derive(Clone, Copy)]
struct Sweep {
    /// The time that it covers, s.
    span: f64,
    /// What is left of the step after it, s.
    remaining: f64,
    /// The time over which friction impulses add up, s.
    friction_span: f64,
    drives: bool,
    /// It comes before positions are integrated, and so corrects their errors.
    corrects: bool,
}

pub struct PhysxStep<R> {
    /// s.
    timestep: f64,
    /// The inverse mass matrix, dense.
    response: Vec<R>,
    /// The impulse that PhysX takes to stop each joint from unit speed.
    stopping: Vec<R>,
    /// For each joint, whether any lane has legacy friction.
    has_load_friction: Vec<bool>,
    /// The most effort that legacy friction can apply at each joint.
    load_friction: Vec<R>,
    impulses: Vec<Impulses<R>>,
    /// How far each joint has moved in this step.
    travel: Vec<R>,
    /// Efforts that act from outside the solver.
    external: Vec<R>,
    force: Vec<R>,
    acceleration: Vec<R>,
    matrix: Vec<R>,
    jacobian: Vec<(usize, R)>,
}

/// Adds the velocities that `impulse` at `joint` causes.
#[inline(always)]
fn push<R: Real>(response: &[R], joint: usize, impulse: R, velocity: &mut [R]) {
    let column = &response[joint * velocity.len()..];
    for (velocity, &response) in velocity.iter_mut().zip(column) {
        *velocity = velocity.plus_product(response, impulse);
    }
}

impl<R: Real> PhysxStep<R> {
    pub fn new(token: R::Token, mechanism: &Mechanism, rows: &[Row<R>]) -> Self {
        let (size, zero) = (mechanism.size(), R::splat(token, 0.0));
        Self {
            timestep: mechanism.substep(),
            has_load_friction: rows
                .iter()
                .map(|row| row[JointLoadFriction].is_used())
                .collect(),
            response: vec![zero; size * size],
            stopping: vec![zero; size],
            load_friction: vec![zero; size],
            impulses: vec![Impulses::none(zero); size],
            travel: vec![zero; size],
            external: vec![zero; size],
            force: vec![zero; size],
            acceleration: vec![zero; size],
            matrix: vec![zero; mechanism.sparsity.entries()],
            jacobian: Vec::with_capacity(size),
        }
    }

    /// Advances `state`, given `bodies` that were updated at it.
    #[inline(never)]
    pub fn advance(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        bodies: &mut RigidBodies<R>,
        actuation: &mut Actuation<R>,
        state: &mut State<R>,
    ) {
        R::scope(
            self.force[0].token(),
            #[inline(always)]
            || self.advance_in_scope(mechanism, rows, bodies, actuation, state),
        );
    }

    #[inline(always)]
    fn advance_in_scope(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        bodies: &mut RigidBodies<R>,
        actuation: &mut Actuation<R>,
        state: &mut State<R>,
    ) {
        let (solver, step) = (mechanism.stepping.physx, self.timestep);
        let stepwise_forces = solver.temporal && solver.forces_every_iteration;
        self.prepare(mechanism, rows, bodies, actuation, state);
        if stepwise_forces {
            bodies.add_weight(mechanism, rows, Weight::Whole, -1.0, &mut self.external);
            bodies.add_weight(mechanism, rows, Weight::Lifted, 1.0, &mut self.external);
        }
        for index in 0..rows.len() {
            let mut force = self.force[index];
            if stepwise_forces {
                force -= self.external[index];
            }
            push(
                &self.response,
                index,
                force.times(step),
                &mut state.velocity,
            );
        }

        let positional = solver.position_iterations.max(1);
        let span = step / f64::from(if solver.temporal { positional } else { 1 });
        for iteration in 0..positional + solver.velocity_iterations {
            let corrects = iteration < positional;
            let restarts = stepwise_forces && corrects;
            if restarts {
                for (index, &force) in self.external.iter().enumerate() {
                    push(
                        &self.response,
                        index,
                        force.times(span),
                        &mut state.velocity,
                    );
                }
            }
            let sweep = Sweep {
                span,
                remaining: if solver.temporal && corrects {
                    span * f64::from(positional - 1 - iteration)
                } else {
                    0.0
                },
                friction_span: if restarts { span } else { step },
                drives: corrects || !solver.temporal,
                corrects,
            };
            self.sweep(mechanism, rows, actuation, state, sweep);

            let last = iteration + 1 == positional;
            for (index, impulses) in self.impulses.iter_mut().enumerate() {
                if last || (corrects && solver.temporal) {
                    self.travel[index] += state.velocity[index].times(span);
                }
                if restarts {
                    impulses.earlier_friction += impulses.friction;
                    impulses.friction = impulses.earlier_friction.times(f64::from(u8::from(last)));
                }
            }
        }

        for (index, node) in mechanism.nodes.iter().enumerate() {
            state.position[index] += self.travel[index];
            if node.joint.actuator.as_ref().is_some_and(|a| !a.explicit) {
                actuation.effort[index] += self.impulses[index].drive.times(1.0 / step);
            }
        }
    }

    /// Everything that PhysX computes once a step.
    #[inline(always)]
    fn prepare(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        bodies: &mut RigidBodies<R>,
        actuation: &mut Actuation<R>,
        state: &State<R>,
    ) {
        let (size, zero) = (mechanism.size(), self.force[0].like(0.0));
        (mechanism.sparsity).invert(&bodies.mass_matrix, &mut self.matrix, &mut self.response);
        bodies.linear_responses(
            mechanism,
            &self.response,
            &mut self.jacobian,
            &mut self.stopping,
        );
        self.impulses.fill(Impulses::none(zero));
        self.travel.fill(zero);
        for (index, node) in mechanism.nodes.iter().enumerate() {
            let own = self.response[index * size + index];
            self.stopping[index] = (own + self.stopping[index].times(COMPLIANCE)).inverse();
            if let Some(actuator) = node.joint.actuator.as_ref().filter(|a| !a.explicit) {
                let [low, high] = rows[index].effort_range;
                actuation.effort[index] =
                    open_loop(actuator, actuation.commands[index]).within(low, high);
            }
        }
        self.external.copy_from_slice(&actuation.effort);
        actuation.add_other_efforts(mechanism, rows, state, &mut self.external);
        for (index, &bias) in bodies.efforts.iter().enumerate() {
            self.force[index] = self.external[index] - bias;
        }

        // Legacy friction grows with the load that the joint would carry if it moved freely.
        if self.has_load_friction.contains(&true) {
            self.acceleration.fill(zero);
            for (index, &force) in self.force.iter().enumerate() {
                push(&self.response, index, force, &mut self.acceleration);
            }
            bodies.inverse_dynamics(mechanism, rows, &state.velocity, &self.acceleration);
            for (index, (node, row)) in mechanism.nodes.iter().zip(rows).enumerate() {
                let load = bodies.loads[index];
                let centre = Vec3::splat(zero.token(), &node.child_centre);
                let moment = load.moment.plus_cross(load.force, centre);
                let size = load.force.dot(load.force).sqrt() + moment.dot(moment).sqrt();
                let replaced = zero.less(row[JointStaticFriction] + row[JointViscousFriction]);
                self.load_friction[index] = (size * row[JointLoadFriction]).only(!replaced);
            }
        }
    }

    #[inline(always)]
    fn sweep(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        actuation: &Actuation<R>,
        state: &mut State<R>,
        sweep: Sweep,
    ) {
        let (size, span) = (mechanism.size(), sweep.span);
        let temporal = mechanism.stepping.physx.temporal;
        let (zero, one) = (self.force[0].like(0.0), self.force[0].like(1.0));
        let (response, velocity) = (&self.response[..], &mut state.velocity[..]);
        let correction = if sweep.corrects { CORRECTION } else { 0.0 };

        for mimic in &mechanism.mimics {
            let (a, b, ratio) = (mimic.follower, mimic.leader, mimic.ratio);
            let lead = state.position[b] + self.travel[b];
            let follow = state.position[a] + self.travel[a];
            let violation = mimic_violation(mimic, rows, follow, lead);
            let slip = velocity[a] - velocity[b].times(ratio) + violation.times(correction / span);
            let mobility = response[a * size + a] - response[a * size + b].times(2.0 * ratio)
                + response[b * size + b].times(ratio * ratio);
            push(response, a, -slip / mobility, velocity);
            push(response, b, (slip / mobility).times(ratio), velocity);
        }

        for (index, (node, row)) in mechanism.nodes.iter().zip(rows).enumerate() {
            let (joint, impulses) = (&node.joint, &mut self.impulses[index]);
            let (own, stopping) = (response[index * size + index], self.stopping[index]);
            let position = state.position[index] + self.travel[index];

            if self.has_load_friction[index] {
                let bound = self.load_friction[index].times(span);
                let before = if temporal {
                    zero
                } else {
                    impulses.load_friction
                };
                impulses.load_friction =
                    (before - stopping * velocity[index]).within(-bound, bound);
                push(response, index, impulses.load_friction - before, velocity);
            }

            if let Some(drive) = joint
                .actuator
                .as_ref()
                .filter(|a| !a.explicit && sweep.drives)
            {
                // The gains of an impulse over the span, with stiffness taken at its end.
                let (own_gains, command) = (actuation.gains[index], actuation.commands[index]);
                let stiffness = own_gains.stiffness.times(span);
                let resistance = (stiffness + own_gains.damping).times(span);
                let gains = Gains {
                    stiffness,
                    damping: resistance,
                };
                let relative = resistance * if drive.per_inertia { one } else { own };
                let share = (one + relative).inverse();
                let scale = share * if drive.per_inertia { stopping } else { one };
                let kept = if temporal { one } else { relative * share };
                // PGS sets its drives up once, so its velocity iterations see no travel.
                let seen = if temporal {
                    position
                } else {
                    state.position[index]
                };
                // The target moves at its velocity, and is where it was commanded as the step ends.
                let target = command.target - command.velocity.times(sweep.remaining);
                let pull = own_gains.damping * command.velocity.times(span);
                let wanted = gains.add_feedback(pull, target - seen, velocity[index]);
                let applied = actuation.effort[index];
                let demand = (kept * impulses.drive).plus_product(scale, wanted);
                let total = match &drive.envelope {
                    None => demand.within(
                        (row.effort_range[0] - applied).times(self.timestep),
                        (row.effort_range[1] - applied).times(self.timestep),
                    ),
                    Some(envelope) => {
                        let force = actuation.joint_forces.get(index).copied().unwrap_or(zero);
                        let impulse = (demand, (applied + force).times(self.timestep));
                        let undriven = velocity[index].minus_product(own, impulses.drive);
                        enveloped(
                            envelope,
                            row.effort_range[1],
                            impulse,
                            (undriven, own),
                            self.timestep,
                        )
                    }
                };
                push(response, index, total - impulses.drive, velocity);
                impulses.drive = total;
            }

            let holding = impulses.friction.minus_product(stopping, velocity[index]);
            let sliding = row[JointFriction]
                .plus_product(row[JointViscousFriction], velocity[index].abs())
                .times(sweep.friction_span);
            let slips = (row[JointStaticFriction].times(sweep.friction_span)).less(holding.abs());
            let total = R::select(slips, holding.within(-sliding, sliding), holding);
            push(response, index, total - impulses.friction, velocity);
            impulses.friction = total;

            // The speeds that reach a limit within the sweep, or work a violation off.
            let ([lower, upper], at) = (row.components(JointLimits), row.joint_position(position));
            let (above, below) = (at - lower, upper - at);
            let fastest = row[JointVelocityLimit];
            let down = (above.max(above.times(correction)).times(1.0 / span)).min(fastest);
            let up = (below.max(below.times(correction)).times(1.0 / span)).min(fastest);
            let before = if temporal { zero } else { impulses.limit };
            let free = velocity[index].minus_product(own, before);
            if (free.less(-down) | up.less(free) | zero.less(before.abs())).any() {
                impulses.limit = (free.within(-down, up) - free) / own;
                push(response, index, impulses.limit - before, velocity);
            }
        }
    }
}

impl<R: Real> Impulses<R> {
    #[inline(always)]
    fn none(zero: R) -> Self {
        Self {
            drive: zero,
            friction: zero,
            earlier_friction: zero,
            load_friction: zero,
            limit: zero,
        }
    }
}
