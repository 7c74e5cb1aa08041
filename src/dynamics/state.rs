//! What one step hands to the next.

/// rad/s or m/s. A candidate that reaches this speed has diverged.
pub const DIVERGED_SPEED: f64 = 1e4;

/// An entry per node. Positions are as the encoders read them.
#[derive(Clone)]
pub(super) struct State<R> {
    pub position: Vec<R>,
    pub velocity: Vec<R>,
    /// Of the position error, for PID controllers.
    pub integral: Vec<R>,
    /// Not by node: one for each actuator that lags.
    pub activation: Vec<R>,
    /// Not by node: the voltage of each power supply, and what else it keeps.
    pub supply: Vec<R>,
    /// The velocity that outputs give. PhysX's own is not zero at rest, so for PhysX this is
    /// the last step's change of position.
    pub observed_velocity: Vec<R>,
}

impl<R> State<R> {
    /// Everything that gradients must be carried through from step to step.
    pub fn numbers(&mut self) -> impl Iterator<Item = &mut R> {
        let Self {
            position,
            velocity,
            integral,
            activation,
            supply,
            observed_velocity,
        } = self;
        [
            position,
            velocity,
            integral,
            activation,
            supply,
            observed_velocity,
        ]
        .into_iter()
        .flatten()
    }
}
