//! What is assumed of a value before any data is fitted.

/// How large one joint's recorded motion and efforts are, which sets the scale of its values.
///
/// Units are the joint's own: rad or m, and N·m or N.
#[derive(Clone, Copy, Debug, Default)]
pub struct MotionScales {
    /// Lowest and highest recorded position.
    pub reach: [f64; 2],
    /// Standard deviation of position.
    pub travel: f64,
    /// Root mean square.
    pub speed: f64,
    pub top_speed: f64,
    /// Root mean square of command minus position.
    pub tracking_error: f64,
    /// The mass matrix's diagonal entry.
    pub inertia: f64,
    /// A usual effort.
    pub effort: f64,
    /// The most that the authored gains asked for, or that was measured.
    pub top_effort: f64,
}

impl MotionScales {
    /// The damping that would take the usual effort at the usual speed.
    pub fn damping(&self) -> f64 {
        self.effort / self.speed
    }

    /// The stiffness that would give the usual effort at the usual tracking error.
    pub fn stiffness(&self) -> f64 {
        self.effort / self.tracking_error
    }
}

/// How an optimizer's variable `u` gives a physical value. A change of 1 in `u` is a large one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    /// `unit·(eᵘ − 1)`: linear from zero, and logarithmic from about `unit` on.
    Logarithmic { unit: f64 },
    /// `unit·u`
    Linear { unit: f64 },
    /// The authored value times `eᵘ`.
    Ratio,
    /// The authored value plus `unit·u`.
    Shift { unit: f64 },
    /// An entry of the log-Cholesky factor by which a link's mass is reshaped.
    LogCholesky,
}

/// Where a search may go, unless the user gives bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SearchRange {
    /// From this value of the variable upward, to far above the start.
    From(f64),
    /// From zero to this physical value.
    UpTo(f64),
    /// Between these physical values.
    Between(f64, f64),
    /// This far to either side of the start, in the variable.
    Within(f64),
}

/// How far a real robot usually is from a value that its asset authors with care.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tolerance {
    /// Within this factor of it.
    Factor(f64),
    /// The same, but zero means that nobody measured it: the robot has up to the typical value.
    FactorUnlessZero(f64),
    /// Within [`Prior::deviation`] of it.
    Deviation,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prior {
    pub transform: Transform,
    /// The standard deviation of a fitted value about the authored one, in the variable.
    pub deviation: f64,
    /// Where to look if the asset is far off: a physical value, and how far to either side of it
    /// in the variable.
    pub typical: Option<(f64, f64)>,
    pub range: SearchRange,
    pub tolerance: Tolerance,
    /// The standard deviation, in the variable, between like actuators or mirrored links. `None`
    /// where one says nothing of another.
    pub likeness: Option<f64>,
}

impl Prior {
    /// For a value of zero or more that assets often leave out, and that scales with `unit`.
    pub(super) fn passive(unit: f64, typical: f64, reach: f64) -> Self {
        Self {
            transform: Transform::Logarithmic { unit },
            deviation: 3.0,
            typical: Some((typical, reach)),
            range: SearchRange::From(0.0),
            tolerance: Tolerance::FactorUnlessZero(2.0),
            likeness: None,
        }
    }

    /// For a controller's gain.
    pub(super) fn gain(unit: f64, typical: f64) -> Self {
        Self {
            tolerance: Tolerance::Factor(1.3),
            likeness: Some(0.05),
            ..Self::passive(unit, typical, 2.0)
        }
    }

    /// For the most that an actuator can do. It stays above zero, where nothing would move.
    pub(super) fn rating(unit: f64, typical: f64, reach: f64) -> Self {
        Self {
            deviation: 5.0,
            range: SearchRange::From(0.5),
            tolerance: Tolerance::Factor(1.3),
            ..Self::passive(unit, typical, reach)
        }
    }

    /// For a value that starts as authored, and has no other place to look.
    pub(super) fn near_authored(transform: Transform, deviation: f64, within: f64) -> Self {
        Self {
            transform,
            deviation,
            typical: None,
            range: SearchRange::Within(within),
            tolerance: Tolerance::Deviation,
            likeness: None,
        }
    }

    pub(super) fn alike_within(self, deviation: f64) -> Self {
        Self {
            likeness: Some(deviation),
            ..self
        }
    }
}
