//! A trained network in the place of an actuator's control law. It is run, never fitted.

mod program;

use program::Values;
pub use program::{Activation, Arithmetic, Operand, Program};

/// One input of a network, as it was this many steps ago.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Command minus position.
    Error(usize),
    /// The measured velocity, not a velocity error.
    Velocity(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// Its inputs are the features, then the memory.
    pub program: Program,
    pub features: Vec<Feature>,
    /// Where the program leaves the memory for the next step: an LSTM's hidden and cell state.
    pub memory: Vec<Operand>,
    pub output: Operand,
    /// Network units per rad or m.
    pub error_scale: f64,
    /// Network units per rad/s or m/s.
    pub velocity_scale: f64,
    /// Effort per network unit.
    pub effort_scale: f64,
}

/// What one actuator remembers during one replay.
#[derive(Clone, Debug)]
pub struct NetworkState {
    /// Scaled error and velocity, newest first.
    history: Vec<(f64, f64)>,
    memory: Vec<f64>,
    values: Values,
}

impl Network {
    pub fn new_state(&self) -> NetworkState {
        let ages = self
            .features
            .iter()
            .map(|&(Feature::Error(age) | Feature::Velocity(age))| age);
        NetworkState {
            history: vec![(0.0, 0.0); ages.max().unwrap_or(0) + 1],
            memory: vec![0.0; self.memory.len()],
            values: self.program.new_values(),
        }
    }

    /// Advances one step and returns the effort before any clamp. Allocates nothing.
    pub fn effort(&self, state: &mut NetworkState, error: f64, velocity: f64) -> f64 {
        state.history.rotate_right(1);
        state.history[0] = (error * self.error_scale, velocity * self.velocity_scale);
        let features = self.features.iter().map(|feature| match *feature {
            Feature::Error(age) => state.history[age].0,
            Feature::Velocity(age) => state.history[age].1,
        });
        let inputs = features.chain(state.memory.iter().copied());
        self.program.run(inputs, &mut state.values);
        for (kept, &source) in state.memory.iter_mut().zip(&self.memory) {
            *kept = state.values.get(source);
        }
        state.values.get(self.output) * self.effort_scale
    }
}
