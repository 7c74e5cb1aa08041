//! MuJoCo's law for soft constraints, and Newton's way of setting it for joint limits.

use super::math::Real;
use crate::model::{Impedance, Joint, Softness};

/// MuJoCo keeps impedances within these.
const IMPEDANCE_RANGE: (f64, f64) = (1e-4, 0.9999);

fn bounded(impedance: f64) -> f64 {
    impedance.clamp(IMPEDANCE_RANGE.0, IMPEDANCE_RANGE.1)
}

/// A constraint pulls the acceleration along it towards `−damping·speed − stiffness·d·violation`,
/// where d is its impedance.
#[derive(Clone, Copy)]
pub struct Spring<R> {
    /// 1/s².
    stiffness: R,
    /// 1/s.
    pub damping: R,
    /// The constraint's inverse inertia in the reference pose.
    mobility: R,
    impedance: Impedance,
}

impl<R: Real> Spring<R> {
    pub fn new(softness: &Softness, mobility: R, timestep: f64) -> Self {
        let ([first, second], impedance) = (softness.reference, softness.impedance);
        if first > 0.0 {
            let (time, ratio) = (mobility.like(first), mobility.like(second));
            return Self::timed(time, ratio, impedance, mobility, timestep);
        }
        let full = bounded(impedance.full);
        Self {
            stiffness: mobility.like(-first / (full * full)),
            damping: mobility.like(-second / full),
            mobility,
            impedance,
        }
    }

    /// `stiffness` and `damping` are a candidate's values of the joint's limit spring, if it has one.
    pub fn for_limit(
        joint: &Joint,
        [stiffness, damping]: [R; 2],
        mobility: R,
        timestep: f64,
    ) -> Self {
        if joint.limit_spring.is_none() {
            return Self::new(&joint.limit_softness, mobility, timestep);
        }
        // Newton chooses the time constant and ratio that give the stated efforts.
        let impedance = joint.limit_softness.impedance;
        let scale = mobility.times(1.0 - bounded(impedance.full));
        let half_damping = (scale * damping).times(0.5);
        let ratio = half_damping / (scale * stiffness).sqrt();
        Self::timed(half_damping.inverse(), ratio, impedance, mobility, timestep)
    }

    fn timed(time: R, ratio: R, impedance: Impedance, mobility: R, timestep: f64) -> Self {
        // A time constant under two steps would be unstable.
        let time = (time.max(time.like(2.0 * timestep))).times(bounded(impedance.full));
        let period = time * ratio;
        Self {
            stiffness: (period * period).inverse(),
            damping: time.like(2.0) / time,
            mobility,
            impedance,
        }
    }

    /// The effort per unit of acceleration error, and the acceleration to aim for.
    #[inline(always)]
    pub fn weight_and_target(&self, violation: R, speed: R) -> (R, R) {
        let impedance = self.impedance_at(violation);
        (
            self.weight(impedance),
            self.target(impedance, violation, speed),
        )
    }

    #[inline(always)]
    pub fn weight(&self, impedance: R) -> R {
        impedance / ((impedance.like(1.0) - impedance) * self.mobility)
    }

    #[inline(always)]
    pub fn target(&self, impedance: R, violation: R, speed: R) -> R {
        (-self.damping * speed).minus_product(self.stiffness * impedance, violation)
    }

    #[inline(always)]
    pub fn impedance_at(&self, violation: R) -> R {
        let (law, one) = (&self.impedance, violation.like(1.0));
        let (initial, full) = (bounded(law.initial), bounded(law.full));
        let share = if law.width > 1e-15 {
            let (x, midpoint) = (
                violation.abs().times(1.0 / law.width).min(one),
                bounded(law.midpoint),
            );
            let (mut rising, mut settling) = (x, one - x);
            for _ in 1..law.power {
                rising = rising * x.times(1.0 / midpoint);
                settling = settling * (one - x).times(1.0 / (1.0 - midpoint));
            }
            R::select(x.less(one.like(midpoint)), rising, one - settling)
        } else {
            one.like(0.5)
        };
        one.like(initial) + share.times(full - initial)
    }
}
