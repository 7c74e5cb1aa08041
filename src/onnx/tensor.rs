//! Tensors of operands. Rearranging one happens while loading and costs nothing in a replay.

use super::proto::{self, StoredTensor};
use crate::model::network::Operand;

/// Counts what every node reads and produces, and so bounds both memory and time.
pub(super) const MAX_NUMBERS: usize = 4 << 20;

/// The error says what is wrong with the checkpoint.
pub(super) type Attempt<T> = std::result::Result<T, String>;

const MAX_RANK: usize = 8;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub shape: Vec<usize>,
    /// In row-major order.
    pub elements: Vec<Operand>,
    /// Its arithmetic is that of whole numbers, as on shapes.
    pub integer: bool,
}

/// The number of elements in a shape that is within the limits.
pub fn element_count(shape: &[usize]) -> Attempt<usize> {
    // A zero must not hide the size of the other dimensions.
    let bound = shape
        .iter()
        .fold(1usize, |n, &d| n.saturating_mul(d.max(1)));
    if shape.len() > MAX_RANK || bound > MAX_NUMBERS {
        return Err(format!(
            "a tensor has more than {MAX_RANK} dimensions or {MAX_NUMBERS} elements"
        ));
    }
    Ok(shape.iter().product())
}

pub fn sizes(values: &[i64]) -> Attempt<Vec<usize>> {
    let size = |&value| usize::try_from(value).map_err(|_| format!("{value} is not a size"));
    values.iter().map(size).collect()
}

/// A place among `count`, where negative ones count from the end.
pub fn place(index: i64, count: usize) -> Attempt<usize> {
    let from_start = if index < 0 {
        index + count as i64
    } else {
        index
    };
    usize::try_from(from_start)
        .ok()
        .filter(|&place| place < count)
        .ok_or_else(|| format!("axis or index {index} is outside the {count} that there are"))
}

/// The shape that two shapes stretch to.
pub fn broadcast(a: &[usize], b: &[usize]) -> Attempt<Vec<usize>> {
    let size = |shape: &[usize], back| shape.iter().rev().nth(back).copied().unwrap_or(1);
    (0..a.len().max(b.len()))
        .rev()
        .map(|back| match (size(a, back), size(b, back)) {
            (1, other) | (other, 1) => Ok(other),
            (left, right) if left == right => Ok(left),
            _ => Err(format!("the shapes {a:?} and {b:?} do not fit together")),
        })
        .collect()
}

fn little_endian<const N: usize>(raw: &[u8], read: impl Fn([u8; N]) -> f64) -> Vec<f64> {
    raw.as_chunks().0.iter().map(|&bytes| read(bytes)).collect()
}

impl Tensor {
    pub fn new(shape: Vec<usize>, elements: Vec<Operand>, integer: bool) -> Attempt<Self> {
        if element_count(&shape)? != elements.len() {
            let count = elements.len();
            return Err(format!("{count} numbers do not fill the shape {shape:?}"));
        }
        Ok(Self {
            shape,
            elements,
            integer,
        })
    }

    pub fn constant(
        shape: Vec<usize>,
        values: impl IntoIterator<Item = f64>,
        integer: bool,
    ) -> Attempt<Self> {
        let elements = values.into_iter().map(Operand::Constant).collect();
        Self::new(shape, elements, integer)
    }

    /// `raw` is the tensor's own raw data, or that from its external file.
    pub fn decode(stored: &StoredTensor, raw: &[u8]) -> Attempt<Self> {
        let shape = sizes(&stored.shape)?;
        element_count(&shape)?;
        let values: Vec<f64> = match (stored.element_type, raw.is_empty()) {
            (proto::FLOAT, true) => stored.floats.iter().map(|&x| x.into()).collect(),
            (proto::FLOAT, false) => little_endian(raw, |b| f32::from_le_bytes(b).into()),
            (proto::DOUBLE, true) => stored.doubles.clone(),
            (proto::DOUBLE, false) => little_endian(raw, f64::from_le_bytes),
            (proto::INT32, true) => stored.int32s.iter().map(|&x| x.into()).collect(),
            (proto::INT32, false) => little_endian(raw, |b| i32::from_le_bytes(b).into()),
            (proto::INT64, true) => stored.int64s.iter().map(|&x| x as f64).collect(),
            (proto::INT64, false) => little_endian(raw, |b| i64::from_le_bytes(b) as f64),
            (other, _) => return Err(unsupported_type(other.into())),
        };
        if values.iter().any(|value| value.is_nan()) {
            return Err("it holds NaN".to_owned());
        }
        let integer = matches!(stored.element_type, proto::INT32 | proto::INT64);
        Self::constant(shape, values, integer)
    }

    /// Calls `element` with each index of `shape`.
    pub fn generate(
        shape: Vec<usize>,
        integer: bool,
        mut element: impl FnMut(&[usize]) -> Operand,
    ) -> Attempt<Self> {
        let mut index = vec![0; shape.len()];
        let elements = (0..element_count(&shape)?)
            .map(|mut flat| {
                for (place, size) in index.iter_mut().zip(&shape).rev() {
                    (flat, *place) = (flat / size, flat % size);
                }
                element(&index)
            })
            .collect();
        Self::new(shape, elements, integer)
    }

    /// The element whose place on each axis is `place(axis)`.
    pub fn at(&self, place: impl Fn(usize) -> usize) -> Operand {
        let axes = self.shape.iter().enumerate();
        self.elements[axes.fold(0, |flat, (axis, size)| flat * size + place(axis))]
    }

    /// The element at an index of a shape that this one broadcasts to.
    pub fn stretched_at(&self, index: &[usize]) -> Operand {
        let added = index.len() - self.shape.len();
        self.at(|axis| index[added + axis] % self.shape[axis])
    }

    pub fn reshaped(&self, shape: Vec<usize>) -> Attempt<Self> {
        Self::new(shape, self.elements.clone(), self.integer)
    }

    /// Axis `i` of the result is this one's axis `order[i]`.
    pub fn transposed(&self, order: &[usize]) -> Attempt<Self> {
        let rank = self.shape.len();
        let moved_to: Vec<usize> = (0..rank)
            .filter_map(|axis| order.iter().position(|&from| from == axis))
            .collect();
        if order.len() != rank || moved_to.len() != rank {
            return Err(format!("{order:?} is not an order of {rank} axes"));
        }
        let shape = order.iter().map(|&axis| self.shape[axis]).collect();
        Self::generate(shape, self.integer, |index| {
            self.at(|axis| index[moved_to[axis]])
        })
    }

    /// Keeps the given places along one axis.
    pub fn picked(&self, along: usize, places: &[usize]) -> Attempt<Self> {
        let mut shape = self.shape.clone();
        shape[along] = places.len();
        Self::generate(shape, self.integer, |index| {
            self.at(|axis| match index[axis] {
                place if axis == along => places[place],
                place => place,
            })
        })
    }

    /// Its values, which must not depend on the network's inputs.
    pub fn constants(&self) -> Attempt<Vec<f64>> {
        let value = |element: &Operand| match element {
            Operand::Constant(value) => Ok(*value),
            Operand::Value(_) => Err("weights and shapes must not depend on the input".to_owned()),
        };
        self.elements.iter().map(value).collect()
    }

    pub fn whole_numbers(&self) -> Attempt<Vec<i64>> {
        Ok(self.constants()?.into_iter().map(|x| x as i64).collect())
    }
}

pub fn unsupported_type(code: i64) -> String {
    format!("element type {code} is not supported, only floats and integers of 32 or 64 bits")
}
