//! Steps one group of lanes through a recording.

use std::ops::Range;

use super::coefficients::Row;
use super::control::Actuation;
use super::math::{Mask, Real};
use super::output::Efforts;
use super::rigid::RigidBodies;
use super::schedule::Schedule;
use super::state::{DIVERGED_SPEED, State};
use super::step::{Advance, Step};
use crate::model::Engine;

pub(super) struct Simulator<'a, R: Real, E = Step<R>> {
    schedule: &'a Schedule,
    efforts: Efforts,
    rows: Vec<Row<R>>,
    bodies: RigidBodies<R>,
    actuation: Actuation<R>,
    pub engine: E,
    acceleration: Vec<R>,
    /// The step that comes next.
    pub step: usize,
    pub state: State<R>,
    /// Position and observed velocity before the last step, and the effort during it.
    last: [Vec<R>; 3],
    /// The lanes that have never diverged.
    pub alive: R::Mask,
}

impl<'a, R: Real, E: Advance<R>> Simulator<'a, R, E> {
    /// Starts from the recorded state at a `sample`.
    pub fn new(
        token: R::Token,
        schedule: &'a Schedule,
        sample: usize,
        efforts: Efforts,
        rows: Vec<Row<R>>,
        engine: impl FnOnce(&[Row<R>], &mut RigidBodies<R>) -> E,
    ) -> Self {
        let mechanism = &schedule.mechanism;
        let (size, zero) = (mechanism.size(), R::splat(token, 0.0));
        let mut bodies = RigidBodies::new(token, mechanism, &rows);
        let (step, mut state) = (schedule.step_of(sample).0, schedule.state_at(token, sample));
        let actuation = Actuation::new(token, mechanism, &rows, schedule.commands());
        actuation.start(mechanism, (schedule.commands(), step), &mut state);
        Self {
            schedule,
            efforts,
            actuation,
            engine: engine(&rows, &mut bodies),
            rows,
            bodies,
            acceleration: vec![zero; size],
            step,
            state,
            last: [(); 3].map(|()| vec![zero; size]),
            alive: zero.less(zero.like(1.0)),
        }
    }

    /// Takes one step. `observed` prepares [`Self::output`] for the time that it covers.
    #[inline(never)]
    pub fn step(&mut self, observed: bool) {
        R::scope(
            self.acceleration[0].token(),
            #[inline(always)]
            || self.step_in_scope(observed),
        );
    }

    #[inline(always)]
    fn step_in_scope(&mut self, observed: bool) {
        let (schedule, mechanism) = (self.schedule, &self.schedule.mechanism);
        let (rows, bodies, state) = (&self.rows[..], &mut self.bodies, &mut self.state);
        let [position, velocity, effort] = &mut self.last;
        let differenced = mechanism.stepping.engine == Engine::Physx;
        if observed || differenced {
            position.copy_from_slice(&state.position);
            velocity.copy_from_slice(&state.observed_velocity);
        }

        for substep in 0..mechanism.stepping.substeps {
            if let Some(base) = &schedule.base {
                let (step, length) = (mechanism.stepping.timestep, mechanism.substep());
                let seconds = self.step as f64 * step + f64::from(substep) * length;
                bodies.follow_base(rows, &base.during(seconds, length));
            }
            self.engine.prepare(mechanism, rows, bodies, state);
            let actuation = &mut self.actuation;
            if substep == 0 {
                actuation.begin_step(
                    mechanism,
                    rows,
                    (schedule.commands(), self.step),
                    bodies,
                    state,
                );
            }
            (self.engine).advance(mechanism, rows, bodies, actuation, state);
            if substep == 0 && observed && self.efforts == Efforts::Actuator {
                actuation.write_efforts(effort);
            }
        }
        self.step += 1;

        // A lane that diverges is stopped, so that it never slows the others with NaNs.
        let rate = 1.0 / mechanism.stepping.timestep;
        let limit = self.acceleration[0].like(DIVERGED_SPEED);
        let mut alive = self.alive;
        for velocity in &state.velocity {
            alive = alive & velocity.abs().less(limit);
        }
        self.alive = alive;
        if (!alive).any() {
            for value in state.velocity.iter_mut().chain(&mut state.position) {
                *value = value.only(alive);
            }
        }
        let moves = state
            .position
            .iter()
            .zip(position.iter())
            .zip(&state.velocity);
        for (observed, ((&now, &before), &velocity)) in
            state.observed_velocity.iter_mut().zip(moves)
        {
            *observed = if differenced {
                (now - before).times(rate)
            } else {
                velocity
            };
        }

        if observed && self.efforts == Efforts::LinkSide {
            for (index, &before) in velocity.iter().enumerate() {
                self.acceleration[index] = (state.observed_velocity[index] - before).times(rate);
            }
            bodies.inverse_dynamics(mechanism, rows, velocity, &self.acceleration);
            effort.copy_from_slice(&bodies.efforts);
        }
    }

    /// Position, velocity and effort of a node, `fraction` of the way through the last step.
    #[inline(always)]
    pub fn output(&self, node: usize, fraction: f64) -> [R; 3] {
        let (position, velocity) = (self.last[0][node], self.last[1][node]);
        let fraction = position.like(fraction);
        [
            position.plus_product(fraction, self.state.position[node] - position),
            velocity.plus_product(fraction, self.state.observed_velocity[node] - velocity),
            self.last[2][node],
        ]
    }

    /// Steps through `samples`, and writes so many `signals` of each node to `values`, `stride` apart.
    pub fn write_outputs(
        &mut self,
        samples: Range<usize>,
        signals: usize,
        values: &mut [f64],
        stride: usize,
    ) {
        R::scope(
            self.acceleration[0].token(),
            #[inline(always)]
            || {
                let mut at = 0;
                for sample in samples {
                    let fraction = self.reach(sample);
                    for node in 0..self.rows.len() {
                        for value in &self.output(node, fraction)[..signals] {
                            value.store(&mut values[at..]);
                            at += stride;
                        }
                    }
                }
            },
        );
    }

    /// Steps until the last step covers `sample`, and returns how far through it the sample is.
    #[inline(always)]
    pub fn reach(&mut self, sample: usize) -> f64 {
        let instant = self.schedule.instants[sample];
        let step = instant as usize;
        while self.step <= step {
            self.step(self.step == step);
        }
        instant - step as f64
    }
}
