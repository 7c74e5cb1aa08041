//! Numbers that record how they were computed, so that derivatives can be swept back through
//! the very kernel that steps the robot.

use std::array::from_fn;
use std::cell::RefCell;
use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, Mul, Neg, Not, Sub, SubAssign};

use super::real::{Mask, Real};

pub const LANES: usize = 4;
pub type Lanes = [f64; LANES];

/// The index of every number that depends on no input.
const CONSTANT: u32 = 0;

/// A number's derivatives by the two that it was computed from.
struct Entry([(u32, Lanes); 2]);

pub struct Tape {
    entries: RefCell<Vec<Entry>>,
    /// The derivative of the result by each number.
    adjoints: RefCell<Vec<Lanes>>,
}

#[derive(Clone, Copy)]
pub struct Taped<'a> {
    pub value: Lanes,
    index: u32,
    tape: &'a Tape,
}

const NO_PARENT: (u32, Lanes) = (CONSTANT, [0.0; LANES]);

impl Tape {
    pub fn new() -> Self {
        Self {
            entries: RefCell::new(vec![Entry([NO_PARENT; 2])]),
            adjoints: RefCell::default(),
        }
    }

    pub fn input(&self, value: Lanes) -> Taped<'_> {
        self.push(value, [NO_PARENT; 2])
    }

    fn push(&self, value: Lanes, parents: [(u32, Lanes); 2]) -> Taped<'_> {
        let mut entries = self.entries.borrow_mut();
        entries.push(Entry(parents));
        Taped {
            value,
            index: entries.len() as u32 - 1,
            tape: self,
        }
    }

    /// Where the next number will be recorded.
    pub fn mark(&self) -> usize {
        self.entries.borrow().len()
    }

    /// Adds to the result's derivative by `number`.
    pub fn seed(&self, number: Taped, derivative: Lanes) {
        let mut adjoints = self.adjoints.borrow_mut();
        adjoints.resize(self.mark(), [0.0; LANES]);
        let adjoint = &mut adjoints[number.index as usize];
        *adjoint = from_fn(|lane| adjoint[lane] + derivative[lane]);
    }

    /// Passes the derivatives by every number since `mark` on to those it was computed from.
    pub fn sweep(&self, mark: usize) {
        let (entries, mut adjoints) = (self.entries.borrow(), self.adjoints.borrow_mut());
        adjoints.resize(entries.len(), [0.0; LANES]);
        for index in (mark..entries.len()).rev() {
            let own = adjoints[index];
            for (parent, slope) in &entries[index].0 {
                let adjoint = &mut adjoints[*parent as usize];
                *adjoint = from_fn(|lane| adjoint[lane] + slope[lane] * own[lane]);
            }
        }
    }

    /// The result's derivative by `number`, once everything after it has been swept.
    pub fn derivative(&self, number: Taped) -> Lanes {
        self.adjoints.borrow()[number.index as usize]
    }

    /// Forgets the numbers since `mark`, which must not be used again.
    pub fn rewind(&self, mark: usize) {
        self.entries.borrow_mut().truncate(mark);
        self.adjoints.borrow_mut().truncate(mark);
    }
}

impl Taped<'_> {
    /// `rule` gives a lane's value, and its derivatives by `self` and `other`.
    fn combine(self, other: Self, rule: impl Fn(usize, f64, f64) -> [f64; 3]) -> Self {
        let lanes: [[f64; 3]; LANES] =
            from_fn(|lane| rule(lane, self.value[lane], other.value[lane]));
        let part = |which: usize| from_fn(|lane| lanes[lane][which]);
        if self.index == CONSTANT && other.index == CONSTANT {
            return Self {
                value: part(0),
                ..self
            };
        }
        self.tape
            .push(part(0), [(self.index, part(1)), (other.index, part(2))])
    }
}

// The operations are not inlined, or the kernel's instance for this type would be enormous.
macro_rules! operator {
    ($trait:ident, $method:ident, $rule:expr) => {
        impl $trait for Taped<'_> {
            type Output = Self;

            #[inline(never)]
            fn $method(self, other: Self) -> Self {
                self.combine(other, $rule)
            }
        }
    };
}

operator!(Add, add, |_, a, b| [a + b, 1.0, 1.0]);
operator!(Sub, sub, |_, a, b| [a - b, 1.0, -1.0]);
operator!(Mul, mul, |_, a, b| [a * b, b, a]);
operator!(Div, div, |_, a, b| [a / b, 1.0 / b, -a / (b * b)]);

impl Neg for Taped<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.times(-1.0)
    }
}

impl AddAssign for Taped<'_> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Taped<'_> {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

#[derive(Clone, Copy)]
pub struct Flags([bool; LANES]);

impl BitAnd for Flags {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(from_fn(|lane| self.0[lane] & other.0[lane]))
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(from_fn(|lane| self.0[lane] | other.0[lane]))
    }
}

impl Not for Flags {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0.map(|flag| !flag))
    }
}

impl Mask for Flags {
    fn any(self) -> bool {
        self.0.contains(&true)
    }

    fn lane(self, lane: usize) -> bool {
        self.0[lane]
    }
}

impl<'a> Real for Taped<'a> {
    type Token = &'a Tape;
    type Mask = Flags;
    const LANES: usize = LANES;
    const DIFFERENTIATES: bool = true;

    fn scope<T>(_: &'a Tape, work: impl FnOnce() -> T) -> T {
        work()
    }

    fn token(self) -> &'a Tape {
        self.tape
    }

    fn splat(tape: &'a Tape, value: f64) -> Self {
        Self::from_lanes(tape, |_| value)
    }

    fn from_lanes(tape: &'a Tape, value: impl FnMut(usize) -> f64) -> Self {
        Self {
            value: from_fn(value),
            index: CONSTANT,
            tape,
        }
    }

    fn lane(self, lane: usize) -> f64 {
        self.value[lane]
    }

    fn store(self, out: &mut [f64]) {
        out[..LANES].copy_from_slice(&self.value);
    }

    #[inline(never)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }

    #[inline(never)]
    fn minus_product(self, a: Self, b: Self) -> Self {
        self - a * b
    }

    fn abs(self) -> Self {
        self.max(-self)
    }

    #[inline(never)]
    fn sqrt(self) -> Self {
        self.combine(self, |_, a, _| {
            [a.sqrt(), if a > 0.0 { 0.5 / a.sqrt() } else { 0.0 }, 0.0]
        })
    }

    fn round(self) -> Self {
        Self::from_lanes(self.tape, |lane| self.value[lane].round_ties_even())
    }

    fn min(self, other: Self) -> Self {
        Self::select(self.less(other), self, other)
    }

    fn max(self, other: Self) -> Self {
        Self::select(other.less(self), self, other)
    }

    #[inline(never)]
    fn less(self, other: Self) -> Flags {
        Flags(from_fn(|lane| self.value[lane] < other.value[lane]))
    }

    #[inline(never)]
    fn select(mask: Flags, yes: Self, no: Self) -> Self {
        yes.combine(no, |lane, a, b| {
            if mask.0[lane] {
                [a, 1.0, 0.0]
            } else {
                [b, 0.0, 1.0]
            }
        })
    }
}
