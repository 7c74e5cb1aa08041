//! Duties to efforts: Newton's DC motors, their firmware's limits, and their power supplies.

use crate::dynamics::coefficients::Row;
use crate::dynamics::math::{Real, UNBOUNDED};
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::state::State;
use crate::model::ParameterType::{ActuatorDutyMotor, ActuatorMaxCurrent};
use crate::model::{Battery, DcSource, DutyLimits, Supply};

struct Motor<R> {
    node: usize,
    /// Index into the supplies.
    supply: usize,
    torque_constant: R,
    resistance: R,
    max_current: R,
    limits: DutyLimits,
}

/// A supply, and what its motors draw in one step.
struct Bus<R> {
    supply: Supply,
    /// Where its numbers start in the state. The first is its voltage.
    start: usize,
    /// A.
    current: R,
    /// The current's derivative by the voltage, 1/Ω.
    conductance: R,
}

pub(super) struct Motors<R> {
    motors: Vec<Motor<R>>,
    buses: Vec<Bus<R>>,
}

fn initial_state(supply: &Supply) -> Vec<f64> {
    let mut numbers = vec![supply.voltage()];
    if let Supply::Battery(battery) = supply {
        // Its charge, whether it is connected, and the voltage over each polarization branch.
        numbers.extend([battery.charge, 1.0]);
        numbers.extend(battery.polarization.iter().map(|_| 0.0));
    }
    numbers
}

impl<R: Real> Motors<R> {
    pub fn new(mechanism: &Mechanism, rows: &[Row<R>]) -> Option<Self> {
        let (mut motors, mut buses, mut start) = (Vec::new(), Vec::<Bus<R>>::new(), 0);
        for (index, (node, row)) in mechanism.nodes.iter().zip(rows).enumerate() {
            let Some(motor) = node
                .joint
                .actuator
                .as_ref()
                .and_then(|own| own.motor.as_ref())
            else {
                continue;
            };
            let [stall_effort, back_emf] = row.components(ActuatorDutyMotor);
            let per_effort = stall_effort.like(motor.supply.voltage()) / stall_effort;
            let supply = buses.iter().position(|bus| bus.supply == motor.supply);
            motors.push(Motor {
                node: index,
                supply: supply.unwrap_or(buses.len()),
                torque_constant: back_emf * per_effort,
                resistance: back_emf * per_effort * per_effort,
                max_current: row[ActuatorMaxCurrent],
                limits: motor.limits,
            });
            if supply.is_none() {
                let zero = per_effort.like(0.0);
                buses.push(Bus {
                    supply: motor.supply.clone(),
                    start,
                    current: zero,
                    conductance: zero,
                });
                start += initial_state(&motor.supply).len();
            }
        }
        (!motors.is_empty()).then_some(Self { motors, buses })
    }

    pub fn initial_state(&self, token: R::Token) -> Vec<R> {
        let numbers = self.buses.iter().flat_map(|bus| initial_state(&bus.supply));
        numbers.map(|number| R::splat(token, number)).collect()
    }

    /// Replaces each motor's duty in `outputs` by its effort, and advances the supplies by a
    /// `step`, s. Motors so see the voltage of the step before.
    #[inline(never)]
    pub fn drive(&mut self, outputs: &mut [R], state: &mut State<R>, step: f64) {
        let zero = outputs[0].like(0.0);
        R::scope(
            zero.token(),
            #[inline(always)]
            || {
                for motor in &self.motors {
                    let (bus, speed) = (&mut self.buses[motor.supply], state.velocity[motor.node]);
                    let voltage = state.supply[bus.start];
                    let duty = motor.limited(outputs[motor.node], speed, voltage);
                    let current = (duty * voltage).minus_product(motor.torque_constant, speed)
                        / motor.resistance;
                    outputs[motor.node] = motor.torque_constant * current;
                    bus.current += duty * current;
                    bus.conductance += duty * duty / motor.resistance;
                }
                for bus in &mut self.buses {
                    let (load, numbers) = (
                        (bus.current, bus.conductance),
                        &mut state.supply[bus.start..],
                    );
                    match &bus.supply {
                        Supply::Fixed(_) => {}
                        Supply::Source(source) => {
                            numbers[0] = source_voltage(source, load, numbers[0], step)
                        }
                        Supply::Battery(battery) => discharge(battery, load, numbers, step),
                    }
                    (bus.current, bus.conductance) = (zero, zero);
                }
            },
        );
    }
}

impl<R: Real> Motor<R> {
    /// The duty's own bound comes last, so beyond the free speed the current can pass its limit.
    #[inline(always)]
    fn limited(&self, duty: R, speed: R, voltage: R) -> R {
        let limits = &self.limits;
        let mut believed = [self.torque_constant, self.resistance, voltage];
        for (value, own) in
            believed
                .iter_mut()
                .zip([limits.torque_constant, limits.resistance, limits.voltage])
        {
            if let Some(own) = own {
                *value = duty.like(own);
            }
        }
        let [constant, resistance, voltage] = believed;
        let (least, most) = (duty.like(limits.least_voltage), duty.like(limits.max_duty));
        let scale = voltage.max(least).inverse();
        let (idle, room) = (
            constant * speed * scale,
            resistance * self.max_current * scale,
        );
        R::select(
            least.less(voltage),
            duty.within(idle - room, idle + room),
            duty,
        )
        .within(-most, most)
    }
}

#[inline(always)]
fn source_voltage<R: Real>(
    source: &DcSource,
    (current, conductance): (R, R),
    before: R,
    step: f64,
) -> R {
    let sag = conductance.times(source.resistance);
    let divisor = sag + sag.like(1.0);
    let mut voltage = (sag.like(source.voltage) - current.times(source.resistance))
        .plus_product(sag, before)
        / divisor;
    if source.time_constant > 0.0 {
        voltage = voltage.plus_product(
            before - voltage,
            decay(divisor.times(step / source.time_constant)),
        );
    }
    voltage.max(sag.like(0.0))
}

/// `exp(−x)` for x ≥ 0, to 1e-10: a Padé approximant at x/256, squared eight times.
#[inline(always)]
fn decay<R: Real>(x: R) -> R {
    let (small, one) = (x.min(x.like(40.0)).times(1.0 / 256.0), x.like(1.0));
    let even = one.plus_product(small, small.times(1.0 / 12.0));
    let mut power = (even - small.times(0.5)) / (even + small.times(0.5));
    for _ in 0..8 {
        power = power * power;
    }
    power
}

/// `numbers` are the battery's part of the state.
#[inline(always)]
fn discharge<R: Real>(
    battery: &Battery,
    (demand, conductance): (R, R),
    numbers: &mut [R],
    step: f64,
) {
    let (zero, one) = (demand.like(0.0), demand.like(1.0));
    let (before, charge, is_connected) = (numbers[0], numbers[1], zero.less(numbers[2]));
    let least = demand
        .like(-battery.max_charge_current.min(UNBOUNDED))
        .only(charge.less(one));
    let current = demand.max(least).only(is_connected);
    let stored = R::select(
        current.less(zero),
        current.times(battery.efficiency),
        current,
    );
    let charge = (charge - stored.times(step / battery.capacity)).within(zero, one);

    let mut voltage = zero.like(battery.curve[0].1) - current.times(battery.resistance);
    for pair in battery.curve.windows(2) {
        let along = (charge - zero.like(pair[0].0)).times(1.0 / (pair[1].0 - pair[0].0));
        voltage += along.within(zero, one).times(pair[1].1 - pair[0].1);
    }
    let mut resistance = battery.resistance;
    for (drop, &(own, time_constant)) in numbers[3..].iter_mut().zip(&battery.polarization) {
        let kept = (-step / time_constant).exp();
        *drop = drop.times(kept) + current.times(own * (1.0 - kept));
        voltage -= *drop;
        resistance += own * (1.0 - kept);
    }
    // The motors will draw less at a lower voltage, unless the current is limited anyway.
    let sag = conductance.times(resistance).only(!demand.less(least));
    let voltage = voltage.plus_product(sag, before) / (one + sag);

    let [low, high] = battery.voltage_range;
    let is_empty = !zero.less(charge) & zero.less(current);
    let is_outside = voltage.less(zero.like(low)) | zero.like(high).less(voltage);
    let stays = is_connected & !is_empty & !is_outside;
    (numbers[0], numbers[1], numbers[2]) = (voltage.max(zero).only(stays), charge, one.only(stays));
}
