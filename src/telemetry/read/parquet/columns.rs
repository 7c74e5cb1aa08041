//! The values of a Parquet column, row by row.

use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::DataType;

use super::pages::damaged;
use crate::diagnostic::Result;
use crate::telemetry::read::budget::{Budget, reserve};

pub struct Rows<V> {
    /// Stands for a null.
    missing: V,
    values: Vec<V>,
    starts: Vec<usize>,
    /// The rows that are a null or an empty list.
    blank: Vec<usize>,
}

/// Rows of one length.
pub struct Filled<V> {
    pub width: usize,
    pub values: Vec<V>,
    /// The first row that had some values but fewer than others, and how many.
    pub short_row: Option<(usize, usize)>,
}

impl<V: Clone> Rows<V> {
    pub fn new(missing: V) -> Self {
        Self {
            missing,
            values: Vec::new(),
            starts: Vec::new(),
            blank: Vec::new(),
        }
    }

    /// `present` is the definition level of a value that is not null.
    pub fn read<T: DataType>(
        &mut self,
        reader: ColumnReaderImpl<T>,
        present: i16,
        convert: impl Fn(T::T) -> V,
    ) -> Result<()> {
        self.try_read(reader, present, |value| Ok(convert(value)))
    }

    pub fn try_read<T: DataType>(
        &mut self,
        mut reader: ColumnReaderImpl<T>,
        present: i16,
        convert: impl Fn(T::T) -> Result<V>,
    ) -> Result<()> {
        loop {
            let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
            let (_, _, levels) = reader
                .read_records(4096, Some(&mut defined), Some(&mut repeated), &mut values)
                .map_err(damaged)?;
            if levels == 0 {
                return Ok(());
            }
            reserve(&mut self.values, levels)?;
            let mut values = values.into_iter().map(&convert);
            for level in 0..levels {
                let is_present = defined.get(level).is_none_or(|&depth| depth == present);
                if repeated.get(level).is_none_or(|&depth| depth == 0) {
                    if !is_present {
                        reserve(&mut self.blank, 1)?;
                        self.blank.push(self.starts.len());
                    }
                    reserve(&mut self.starts, 1)?;
                    self.starts.push(self.values.len());
                }
                let value = is_present.then(|| values.next()).flatten().transpose()?;
                self.values
                    .push(value.unwrap_or_else(|| self.missing.clone()));
            }
        }
    }

    /// Fills up the shorter rows with missing values.
    pub fn finish(mut self, budget: &Budget) -> Result<Filled<V>> {
        self.starts.push(self.values.len());
        let rows = || {
            self.starts
                .windows(2)
                .map(|pair| &self.values[pair[0]..pair[1]])
        };
        let width = rows().map(<[V]>::len).max().unwrap_or(1);
        if rows().all(|row| row.len() == width) && self.starts[0] == 0 {
            return Ok(Filled {
                width,
                values: self.values,
                short_row: None,
            });
        }
        let (mut values, mut short_row) = (Vec::new(), None);
        for (index, row) in rows().enumerate() {
            budget.spend((size_of::<V>() * (width - row.len())) as u64)?;
            reserve(&mut values, width)?;
            values.extend_from_slice(row);
            values.resize(values.len() + width - row.len(), self.missing.clone());
            let is_blank = row.len() == 1 && self.blank.binary_search(&index).is_ok();
            if row.len() < width && !is_blank {
                short_row.get_or_insert((index, row.len()));
            }
        }
        Ok(Filled {
            width,
            values,
            short_row,
        })
    }
}
