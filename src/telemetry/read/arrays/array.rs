//! An array from a binary file, whatever library saved it.

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::telemetry::read::budget::{Budget, reserve};
use crate::telemetry::units::TimeUnit;

/// Stands for a missing integer, as it does for a missing time in NumPy.
pub const NO_INTEGER: i64 = i64::MIN;

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    Floats(Vec<f64>),
    /// Kept apart, since a Unix time in nanoseconds has more digits than a float.
    Integers(Vec<i64>),
    Texts(Vec<String>),
    /// Images, objects and whatever else cannot be a signal.
    Unread,
}

impl Values {
    pub fn number(&self, index: usize) -> Option<f64> {
        match self {
            Self::Floats(values) => values.get(index).copied(),
            Self::Integers(values) => values.get(index).map(|&value| match value {
                NO_INTEGER => f64::NAN,
                _ => value as f64,
            }),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Its keys from the outermost container inwards, joined by dots.
    pub name: String,
    pub shape: Vec<usize>,
    /// The last index changes fastest.
    pub values: Values,
    /// The unit that a type of times carries.
    pub time_unit: Option<TimeUnit>,
    /// The first row that was shorter than others, and was filled up with missing values.
    pub short_row: Option<usize>,
}

impl Array {
    pub fn new(shape: Vec<usize>, values: Values) -> Self {
        Self {
            name: String::new(),
            shape,
            values,
            time_unit: None,
            short_row: None,
        }
    }
}

/// How one value is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    pub kind: Kind,
    pub bytes: usize,
    pub is_big_endian: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Float,
    /// The upper half of a 32-bit float.
    BrainFloat,
    Signed,
    Unsigned,
    Time(TimeUnit),
    Utf32,
    Ascii,
}

/// Where an array's values lie among stored ones, counted in values.
pub struct View {
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    pub offset: usize,
}

impl View {
    pub fn dense(shape: Vec<usize>, is_column_major: bool) -> Self {
        let stride = |axis: usize| {
            let faster = if is_column_major {
                &shape[..axis]
            } else {
                &shape[axis + 1..]
            };
            faster
                .iter()
                .fold(1, |stride: usize, &size| stride.saturating_mul(size))
        };
        Self {
            strides: (0..shape.len()).map(stride).collect(),
            shape,
            offset: 0,
        }
    }

    /// More than two axes, as a video has, cannot be times and joints.
    pub fn is_tabular(&self) -> bool {
        self.shape.iter().filter(|&&size| size != 1).count() <= 2
    }

    pub fn unread(self) -> Array {
        Array::new(self.shape, Values::Unread)
    }

    pub fn decode(self, stored: &[u8], element: Element, budget: &Budget) -> Result<Array> {
        let Element {
            kind,
            bytes,
            is_big_endian,
        } = element;
        let bits = |value: &[u8]| match is_big_endian {
            true => value
                .iter()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            false => value
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        let float = |value: &[u8]| match (kind, bytes) {
            (Kind::BrainFloat, _) => half::bf16::from_bits(bits(value) as u16).to_f64(),
            (_, 2) => half::f16::from_bits(bits(value) as u16).to_f64(),
            (_, 4) => f32::from_bits(bits(value) as u32).into(),
            _ => f64::from_bits(bits(value)),
        };
        let integer = |value: &[u8]| match kind {
            Kind::Unsigned => i64::try_from(bits(value)).unwrap_or(NO_INTEGER),
            _ => (bits(value) << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes),
        };
        let text = |value: &[u8]| {
            let letters = value.chunks_exact(if kind == Kind::Utf32 { 4 } else { 1 });
            let letters = letters.map(|letter| char::from_u32(bits(letter) as u32).unwrap_or('?'));
            letters
                .take_while(|&letter| letter != '\0')
                .collect::<String>()
        };
        let values = match (kind, bytes) {
            _ if !self.is_tabular() => Values::Unread,
            (Kind::Float, 2 | 4 | 8) | (Kind::BrainFloat, 2) => {
                Values::Floats(self.gather(stored, bytes, budget, float)?)
            }
            (Kind::Signed | Kind::Unsigned | Kind::Time(_), 1..=8) => {
                Values::Integers(self.gather(stored, bytes, budget, integer)?)
            }
            (Kind::Utf32 | Kind::Ascii, _) => {
                Values::Texts(self.gather(stored, bytes, budget, text)?)
            }
            _ => Values::Unread,
        };
        let time_unit = match kind {
            Kind::Time(unit) => Some(unit),
            _ => None,
        };
        Ok(Array {
            time_unit,
            ..Array::new(self.shape, values)
        })
    }

    fn gather<T>(
        &self,
        stored: &[u8],
        bytes: usize,
        budget: &Budget,
        decode: impl Fn(&[u8]) -> T,
    ) -> Result<Vec<T>> {
        let count = (self.shape.iter()).fold(1, |count: usize, &size| count.saturating_mul(size));
        // With a stride of zero, one stored value stands for any number of them.
        budget.spend(count.saturating_mul(size_of::<T>().max(bytes)) as u64)?;
        let mut axes: Vec<_> = self.shape.iter().zip(&self.strides).rev().collect();
        axes.retain(|(size, _)| **size > 1);
        let locate = |mut index: usize| {
            let mut at = self.offset;
            for (size, stride) in &axes {
                at = at.checked_add((index % **size).checked_mul(**stride)?)?;
                index /= **size;
            }
            stored.get(at.checked_mul(bytes)?..)?.get(..bytes)
        };
        let mut values = Vec::new();
        reserve(&mut values, count)?;
        for index in 0..count {
            let value =
                locate(index).ok_or_else(|| damaged("an array has fewer values than its shape"))?;
            values.push(decode(value));
        }
        Ok(values)
    }
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Diagnostic::error(Code::Damaged, format!("cannot read the arrays: {cause}"))
        .remedy("copy the file again, or save it again with numpy.savez or torch.save")
        .into()
}
