//! Steps one group of lanes through a recording.

use super::actuation::Actuation;
use super::coefficients::Row;
use super::mujoco_step::MujocoStep;
use super::physx_step::PhysxStep;
use super::real::{Mask, Real};
use super::rigid::Rigid;
use super::schedule::Schedule;
use super::{Efforts, Window};
use crate::model::Engine;

/// rad/s or m/s. A candidate that reaches this speed has diverged.
pub const DIVERGED_SPEED: f64 = 1e4;

/// What one step hands to the next, per node.
#[derive(Clone)]
pub(super) struct State<R> {
    pub position: Vec<R>,
    pub velocity: Vec<R>,
    /// Of the position error, for PID controllers.
    pub integral: Vec<R>,
    /// The velocity that outputs give. PhysX's own is not zero at rest, so for PhysX this is
    /// the last step's change of position.
    pub observed_velocity: Vec<R>,
}

enum Solver<R: Real> {
    Mujoco(MujocoStep<R>),
    Physx(PhysxStep<R>),
}

pub(super) struct Simulator<'a, R: Real> {
    schedule: &'a Schedule,
    efforts: Efforts,
    rows: Vec<Row<R>>,
    rigid: Rigid<R>,
    actuation: Actuation<R>,
    solver: Solver<R>,
    bias: Vec<R>,
    acceleration: Vec<R>,
    /// The step that comes next.
    pub step: usize,
    pub state: State<R>,
    /// Position and observed velocity before the last step, and the effort during it.
    last: [Vec<R>; 3],
    /// The lanes that have never diverged.
    pub alive: R::Mask,
}

impl<'a, R: Real> Simulator<'a, R> {
    /// Starts from the recorded state at the window's first sample.
    pub fn new(window: &Window<'a>, rows: Vec<Row<R>>, varying_delays: bool) -> Self {
        let (schedule, mechanism) = (window.schedule, &window.schedule.mechanism);
        let (size, zero) = (mechanism.size(), rows[0][0].like(0.0));
        let stepping = mechanism.stepping;
        let substep = stepping.timestep / f64::from(stepping.substeps);
        let mut rigid = Rigid::new(zero.token(), mechanism);
        let solver = match stepping.engine {
            Engine::Physx => Solver::Physx(PhysxStep::new(zero.token(), mechanism, substep)),
            _ => Solver::Mujoco(MujocoStep::new(mechanism, &rows, &mut rigid, substep)),
        };

        // A sample between two steps is taken back to the earlier one.
        let (first, instant) = (
            window.samples.start,
            schedule.instants[window.samples.start],
        );
        let late = instant.fract() * stepping.timestep;
        let position = &schedule.position[first * size..][..size];
        let velocity = &schedule.velocity[first * size..][..size];
        let position = (position.iter().zip(velocity)).map(|(q, v)| zero.like(q - late * v));
        let velocity: Vec<R> = velocity.iter().map(|&v| zero.like(v)).collect();
        Self {
            schedule,
            efforts: window.efforts,
            actuation: Actuation::new(mechanism, &rows, varying_delays),
            rows,
            rigid,
            solver,
            bias: vec![zero; size],
            acceleration: vec![zero; size],
            step: instant as usize,
            state: State {
                position: position.collect(),
                observed_velocity: velocity.clone(),
                velocity,
                integral: vec![zero; size],
            },
            last: [(); 3].map(|()| vec![zero; size]),
            alive: zero.less(zero.like(1.0)),
        }
    }

    /// Takes one step. `observed` prepares [`Self::output`] for the time that it covers.
    pub fn step(&mut self, observed: bool) {
        R::scope(
            self.bias[0].token(),
            #[inline(always)]
            || self.step_in_scope(observed),
        );
    }

    #[inline(always)]
    fn step_in_scope(&mut self, observed: bool) {
        let (schedule, mechanism) = (self.schedule, &self.schedule.mechanism);
        let (rows, rigid, state) = (&self.rows[..], &mut self.rigid, &mut self.state);
        let [position, velocity, effort] = &mut self.last;
        let differenced = matches!(self.solver, Solver::Physx(_));
        if observed || differenced {
            position.copy_from_slice(&state.position);
            velocity.copy_from_slice(&state.observed_velocity);
        }

        for substep in 0..mechanism.stepping.substeps {
            rigid.place(mechanism, rows, &state.position);
            if substep == 0 {
                (self.actuation).begin_step(schedule, rows, self.step, rigid, state);
            }
            rigid.inverse_dynamics(mechanism, rows, &state.velocity, None, &mut self.bias);
            rigid.update_mass_matrix(mechanism, rows);
            let (bias, actuation) = (&self.bias[..], &mut self.actuation);
            match &mut self.solver {
                Solver::Mujoco(step) => {
                    step.advance(mechanism, rows, rigid, bias, actuation, state)
                }
                Solver::Physx(step) => R::scope(
                    bias[0].token(),
                    #[inline(always)]
                    || step.advance(mechanism, rows, rigid, bias, actuation, state),
                ),
            }
            if substep == 0 && observed && self.efforts == Efforts::Actuator {
                effort.copy_from_slice(&actuation.effort);
            }
        }
        self.step += 1;

        // A lane that diverges is stopped, so that it never slows the others with NaNs.
        let rate = 1.0 / mechanism.stepping.timestep;
        let limit = self.bias[0].like(DIVERGED_SPEED);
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
            R::scope(
                limit.token(),
                #[inline(always)]
                || {
                    rigid.inverse_dynamics(
                        mechanism,
                        rows,
                        velocity,
                        Some(&self.acceleration),
                        effort,
                    )
                },
            );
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
