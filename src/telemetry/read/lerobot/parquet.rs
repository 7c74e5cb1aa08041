//! Reads numeric columns of a Parquet file, and leaves its images on the disk.

use std::fs::File;
use std::path::Path;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::pages;
use super::pages::damaged;
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::roots;
use crate::telemetry::read::budget::{Budget, Meter, reserve};
use crate::telemetry::read::source::size_of;

/// A column of numbers, or of lists of them that all have one length.
#[derive(Debug, Default)]
pub struct Matrix {
    pub width: usize,
    /// Row after row; NaN for nulls.
    pub values: Vec<f64>,
}

impl Matrix {
    pub fn rows(&self) -> usize {
        self.values.len() / self.width.max(1)
    }
}

pub struct Table {
    file: File,
    reader: SerializedFileReader<File>,
    budget: Budget,
}

impl Table {
    pub fn open(path: &Path) -> Result<Self> {
        let open =
            || roots::open(path).map_err(|error| Error::io("read the dataset", path, &error));
        let input = Meter::default();
        input.add(size_of(path));
        Ok(Self {
            file: open()?,
            reader: SerializedFileReader::new(open()?).map_err(damaged)?,
            budget: Budget::kept(&input),
        })
    }

    /// `None` if there is no column of this name.
    pub fn column(&self, name: &str) -> Result<Option<Matrix>> {
        let schema = self.reader.metadata().file_metadata().schema_descr();
        let leaves: Vec<usize> = (0..schema.num_columns())
            .filter(|&leaf| schema.column(leaf).path().parts()[0] == name)
            .collect();
        let [leaf] = leaves[..] else { return Ok(None) };
        let present = schema.column(leaf).max_def_level();
        let mut rows = Rows::default();
        for index in 0..self.reader.num_row_groups() {
            let group = self.reader.get_row_group(index).map_err(damaged)?;
            pages::check_sizes(&self.file, group.metadata().column(leaf), &self.budget)?;
            match group.get_column_reader(leaf).map_err(damaged)? {
                ColumnReader::FloatColumnReader(reader) => rows.read(reader, present, f64::from)?,
                ColumnReader::DoubleColumnReader(reader) => {
                    rows.read(reader, present, |value| value)?
                }
                ColumnReader::Int32ColumnReader(reader) => rows.read(reader, present, f64::from)?,
                ColumnReader::Int64ColumnReader(reader) => {
                    rows.read(reader, present, |value| value as f64)?
                }
                _ => {
                    return Err(damaged(format!(
                        "`{name}` holds neither integers nor 32- or 64-bit floats"
                    )));
                }
            }
        }
        rows.finish(name).map(Some)
    }
}

#[derive(Default)]
struct Rows {
    values: Vec<f64>,
    starts: Vec<usize>,
}

impl Rows {
    /// `present` is the definition level of a value that is not null.
    fn read<T: DataType<T: Copy>>(
        &mut self,
        mut reader: ColumnReaderImpl<T>,
        present: i16,
        to_float: fn(T::T) -> f64,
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
            let mut values = values.into_iter().map(to_float);
            for level in 0..levels {
                if repeated.get(level).is_none_or(|&depth| depth == 0) {
                    reserve(&mut self.starts, 1)?;
                    self.starts.push(self.values.len());
                }
                let is_present = defined.get(level).is_none_or(|&depth| depth == present);
                self.values.push(
                    is_present
                        .then(|| values.next())
                        .flatten()
                        .unwrap_or(f64::NAN),
                );
            }
        }
    }

    fn finish(mut self, name: &str) -> Result<Matrix> {
        self.starts.push(self.values.len());
        let rows = || {
            self.starts
                .windows(2)
                .map(|pair| &self.values[pair[0]..pair[1]])
        };
        let width = rows().map(<[f64]>::len).max().unwrap_or(1);
        if rows().all(|row| row.len() == width) && self.starts[0] == 0 {
            return Ok(Matrix {
                width,
                values: self.values,
            });
        }
        let mut values = Vec::new();
        for (index, row) in rows().enumerate() {
            reserve(&mut values, width)?;
            match row {
                _ if row.len() == width => values.extend_from_slice(row),
                // A list that is null or empty.
                [missing] if missing.is_nan() => values.resize(values.len() + width, f64::NAN),
                _ => {
                    return Diagnostic::error(
                        Code::Shape,
                        format!(
                            "row {index} of `{name}` has {} values, and others have {width}",
                            row.len()
                        ),
                    )
                    .remedy("give every frame the same joints")
                    .fail();
                }
            }
        }
        Ok(Matrix { width, values })
    }
}
