//! A DC motor that is driven by a duty, its firmware's limits, and what powers it.

use std::sync::Arc;

/// With d the duty and V the supply's voltage, it draws `(d·V − torque_constant·speed)/resistance`.
#[derive(Clone, Debug, PartialEq)]
pub struct DutyMotor {
    /// Effort per A at the joint, and V per rad/s or m/s.
    pub torque_constant: f64,
    /// Ω.
    pub resistance: f64,
    pub supply: Supply,
    pub limits: DutyLimits,
}

/// Firmware limits the current by limiting the duty, from what it believes of its motor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DutyLimits {
    /// A; infinite for none.
    pub max_current: f64,
    /// From 0 to 1.
    pub max_duty: f64,
    /// `None` where it believes the truth.
    pub torque_constant: Option<f64>,
    pub resistance: Option<f64>,
    pub voltage: Option<f64>,
    /// V. At or below this it does not limit the current.
    pub least_voltage: f64,
}

impl DutyLimits {
    pub const NONE: Self = Self {
        max_current: f64::INFINITY,
        max_duty: 1.0,
        torque_constant: None,
        resistance: None,
        voltage: None,
        least_voltage: 1e-6,
    };
}

#[derive(Clone, Debug, PartialEq)]
pub enum Supply {
    /// V, whatever is drawn.
    Fixed(f64),
    Source(Arc<DcSource>),
    Battery(Arc<Battery>),
}

#[derive(Debug, PartialEq)]
pub struct DcSource {
    pub path: String,
    /// V without a load.
    pub voltage: f64,
    /// Ω.
    pub resistance: f64,
    /// s in which the voltage follows the load.
    pub time_constant: f64,
}

#[derive(Debug, PartialEq)]
pub struct Battery {
    pub path: String,
    /// A·s.
    pub capacity: f64,
    /// Rows of the state of charge, rising from 0 to 1, and the open-circuit voltage, V.
    pub curve: Vec<(f64, f64)>,
    /// Ω.
    pub resistance: f64,
    /// Resistance, Ω, and time constant, s, of each polarization branch.
    pub polarization: Vec<(f64, f64)>,
    /// The share of a charging current that is stored.
    pub efficiency: f64,
    /// V. Outside these it disconnects for good.
    pub voltage_range: [f64; 2],
    /// A.
    pub max_charge_current: f64,
    /// At the start, from 0 to 1.
    pub charge: f64,
}

impl Supply {
    /// V, at the start and without a load.
    pub fn voltage(&self) -> f64 {
        match self {
            Self::Fixed(voltage) => *voltage,
            Self::Source(source) => source.voltage,
            Self::Battery(battery) => {
                let rises = battery.curve.windows(2).map(|pair| {
                    let along = (battery.charge - pair[0].0) / (pair[1].0 - pair[0].0);
                    along.clamp(0.0, 1.0) * (pair[1].1 - pair[0].1)
                });
                battery.curve[0].1 + rises.sum::<f64>()
            }
        }
    }

    /// Of a prim, which motors may share.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Fixed(_) => None,
            Self::Source(source) => Some(&source.path),
            Self::Battery(battery) => Some(&battery.path),
        }
    }

    /// Whether its voltage depends on more than the last step.
    pub fn has_state(&self) -> bool {
        match self {
            Self::Fixed(_) => false,
            Self::Source(source) => source.time_constant > 0.0,
            Self::Battery(_) => true,
        }
    }
}

impl DutyMotor {
    /// The effort of a full duty at standstill. This and the next are all that motion shows of
    /// the three constants, as long as no current is limited.
    pub fn stall_effort(&self) -> f64 {
        self.supply.voltage() * self.torque_constant / self.resistance
    }

    /// The damping that back-EMF gives, effort·s per rad or m.
    pub fn back_emf(&self) -> f64 {
        self.torque_constant.powi(2) / self.resistance
    }

    /// Chooses the torque constant and the resistance that give these, on the same supply.
    pub fn rate(&mut self, stall_effort: f64, back_emf: f64) {
        let per_effort = self.supply.voltage() / stall_effort;
        self.torque_constant = back_emf * per_effort;
        self.resistance = self.torque_constant * per_effort;
    }
}
