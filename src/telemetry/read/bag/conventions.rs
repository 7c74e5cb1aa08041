//! What some message types mean by particular values: no reading, no target, or motor off.

use super::fields::{Fields, Pick};
use super::paths::sibling_fields;
use super::roles::{SignalQuery, is_named_as_state};
use crate::telemetry::raw::{BodyGroup, Signal};

/// Unitree's `PosStopF`, 2.146e9, as a position target and `VelStopF` as a velocity target switch
/// that term of the controller off.
const NO_POSITION_TARGET: f64 = 2e9;
const NO_VELOCITY_TARGET: f64 = 16_000.0;

/// When a signal that a message holds must not be used.
enum Veto {
    /// A `sensor_msgs/Imu` starts the covariance of what it does not measure with -1.
    NotMeasured(Pick),
    /// A controller's `output` has only what it writes to the hardware.
    NotSent { positions: Pick, own: Pick },
    /// It was measured on whatever gives the position commands.
    Measured,
}

/// The conventions of the signals that share rows.
pub struct Conventions {
    /// For each want.
    vetoes: Vec<Option<Veto>>,
    /// For each want, why values other than zero were left out, if any were.
    pub withheld: Vec<Option<&'static str>>,
    /// The motors' modes, beside a low-level command.
    modes: Vec<Pick>,
    /// For each motor. Simulators ignore the mode, so zero means off only after it has been on.
    was_on: Vec<bool>,
}

impl Conventions {
    pub fn new(topic: &str, wants: &[SignalQuery], fields: &mut Fields) -> Self {
        let mut veto = |want: &SignalQuery| match want.signal {
            _ if want.has_own_fields || want.requested => None,
            Signal::Body(part) => {
                let covariance = match BodyGroup::of(part) {
                    BodyGroup::Orientation => "orientation_covariance[0]",
                    BodyGroup::Gyroscope => "angular_velocity_covariance[0]",
                    BodyGroup::Accelerometer => "linear_acceleration_covariance[0]",
                    BodyGroup::Pose | BodyGroup::Force => return None,
                };
                Some(Veto::NotMeasured(fields.ask(covariance)))
            }
            Signal::VelocityCommand | Signal::EffortCommand => {
                let has_state = wants.iter().any(|want| want.signal == Signal::Position);
                if is_named_as_state(topic) && !has_state {
                    return Some(Veto::Measured);
                }
                let own = sibling_fields(&["output.positions".to_owned()], want.signal);
                Some(Veto::NotSent {
                    positions: fields.ask("output.positions"),
                    own: fields.ask(&own[0]),
                })
            }
            _ => None,
        };
        let vetoes = wants.iter().map(&mut veto).collect();
        let commands = wants.iter().filter(|want| want.signal == Signal::Command);
        let motors = commands
            .flat_map(|want| &want.choices)
            .filter_map(|paths| match &paths[..] {
                [path] if path.starts_with("motor_cmd") => path.strip_suffix(".q"),
                _ => None,
            });
        Self {
            vetoes,
            withheld: vec![None; wants.len()],
            modes: motors
                .map(|motors| fields.ask(&format!("{motors}.mode")))
                .collect(),
            was_on: Vec::new(),
        }
    }

    /// Corrects one message's values, which are by want.
    pub fn apply(&mut self, fields: &Fields, wants: &[SignalQuery], values: &mut [Vec<f64>]) {
        for ((veto, withheld), values) in
            self.vetoes.iter().zip(&mut self.withheld).zip(&mut *values)
        {
            let reason = match veto {
                _ if values.is_empty() => continue,
                Some(Veto::NotMeasured(covariance)) if fields.numbers(covariance) == [-1.0] => None,
                Some(Veto::NotSent { positions, own })
                    if !fields.numbers(positions).is_empty() && fields.numbers(own).is_empty() =>
                {
                    Some("the controller's `output` shows that it is not sent to the joints")
                }
                Some(Veto::Measured) => Some("the topic's name says that it is a measurement"),
                _ => continue,
            };
            if values.iter().any(|value| value.abs() > 0.0) {
                *withheld = withheld.or(reason);
            }
            values.clear();
        }
        self.switch_off(fields, wants, values);
    }

    fn switch_off(&mut self, fields: &Fields, wants: &[SignalQuery], values: &mut [Vec<f64>]) {
        let place = |signal| wants.iter().position(|want| want.signal == signal);
        let (Some(kp), Some(kd)) = (place(Signal::Kp), place(Signal::Kd)) else {
            return;
        };
        let motors = values[kp].len();
        if motors == 0 || values[kd].len() != motors {
            return;
        }
        let [position, velocity, effort] = Signal::COMMANDS.map(place);
        let mut modes = self.modes.iter().map(|pick| fields.numbers(pick));
        let modes = modes.find(|modes| modes.len() == motors);
        self.was_on.resize(motors, false);
        for motor in 0..motors {
            let value = |place: Option<usize>| values[place?].get(motor).copied();
            let mode = modes.map(|modes| modes[motor]);
            let is_off = self.was_on[motor] && mode == Some(0.0);
            self.was_on[motor] |= mode.is_some_and(|mode| mode != 0.0);
            let no_position = value(position).is_some_and(|target| target > NO_POSITION_TARGET);
            let no_velocity = value(velocity) == Some(NO_VELOCITY_TARGET);
            for (place, is_zero) in [
                (position, no_position),
                (velocity, no_velocity),
                (effort, is_off),
                (Some(kp), is_off || no_position),
                (Some(kd), is_off || no_velocity),
            ] {
                if let Some(value) = place
                    .and_then(|place| values[place].get_mut(motor))
                    .filter(|_| is_zero)
                {
                    *value = 0.0;
                }
            }
        }
    }
}
