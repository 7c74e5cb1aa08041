//! Limits on an actuator's effort.

use crate::dynamics::coefficients::Row;
use crate::dynamics::math::Real;
use crate::model::ParameterType::ActuatorDcMotor;
use crate::model::{Actuator, Clamp};

/// What a MuJoCo servo applies, and the damping that the integrator then takes implicitly: none
/// while it saturates.
#[inline(always)]
pub(super) fn saturated<R: Real>(demand: R, damping: R, [low, high]: [R; 2]) -> (R, R) {
    (
        demand.within(low, high),
        damping.only(low.less(demand) & demand.less(high)),
    )
}

/// What an explicit actuator applies, after its clamps in their order.
#[inline(always)]
pub(super) fn clamped<R: Real>(
    actuator: &Actuator,
    row: &Row<R>,
    position: R,
    velocity: R,
    demand: R,
) -> R {
    let mut effort = demand;
    for clamp in &actuator.clamps {
        effort = match clamp {
            Clamp::Range => effort.within(row.effort_range[0], row.effort_range[1]),
            Clamp::DcMotor { .. } => {
                let [stall, free_speed, most] = row.components(ActuatorDcMotor);
                // Beyond this speed the motor can do nothing but brake with all it has.
                let corner = stall + most;
                let lost = (stall * velocity / free_speed).within(-corner, corner);
                effort.within((-stall - lost).max(-most), (stall - lost).min(most))
            }
            Clamp::ByPosition(table) => {
                let position = row.joint_position(position);
                let mut limit = demand.like(table.first().map_or(f64::INFINITY, |row| row.1));
                for pair in table.windows(2) {
                    let ((from, before), (to, after)) = (pair[0], pair[1]);
                    let along = (position - demand.like(from)).times(1.0 / (to - from).max(1e-12));
                    limit +=
                        (along.within(demand.like(0.0), demand.like(1.0))).times(after - before);
                }
                effort.within(-limit, limit)
            }
        };
    }
    effort
}
