//! Limits on an actuator's effort.

use crate::dynamics::coefficients::Row;
use crate::dynamics::math::{Real, UNBOUNDED};
use crate::model::ParameterType::ActuatorDcMotor;
use crate::model::{Actuator, Clamp, Envelope};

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

/// PhysX's clamp of a drive's impulse over a `step`, s: the most of `demand`, with its sign, that
/// keeps within the envelope, or none. The joint has `speed` without that impulse, gains `response`
/// per unit of it, and gets the impulse `beside` it from outside.
#[inline(always)]
pub fn enveloped<R: Real>(
    envelope: &Envelope,
    max_effort: R,
    (demand, beside): (R, R),
    (speed, response): (R, R),
    step: f64,
) -> R {
    let (zero, one) = (demand.like(0.0), demand.like(1.0));
    let sign = R::select(demand.less(zero), -one, one);
    let (mut low, mut high) = (zero, demand.abs());
    // Each bounds a weighted sum of the sizes of impulse and speed, which makes four half-planes.
    let bounds = [
        (1.0, step * envelope.resistance, max_effort.times(step)),
        (
            envelope.gradient / step,
            1.0,
            one.like(envelope.max_speed.min(UNBOUNDED)),
        ),
    ];
    for (by_impulse, by_speed, bound) in bounds {
        for [a, b] in [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]] {
            let slope = one.like(a * by_impulse) + response.times(b * by_speed);
            let room = bound - sign * (beside.times(a * by_impulse) + speed.times(b * by_speed));
            let (falls, edge) = (slope.less(zero), room / slope.abs().max(one.like(1e-12)));
            low = R::select(falls, low.max(-edge), low);
            high = R::select(falls, high, high.min(edge));
        }
    }
    (sign * high).only(!high.less(low))
}
