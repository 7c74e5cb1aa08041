//! Reads the numbers and names in a Parquet file, and leaves its images on the disk.

mod columns;
mod pages;

use std::fs::File;
use std::path::Path;

use parquet::basic::{self, ConvertedType, LogicalType, Type};
use parquet::column::reader::ColumnReader;
use parquet::data_type::ByteArray;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use self::columns::{Filled, Rows};
pub use self::pages::damaged;
use super::arrays::{Array, NO_INTEGER, Values};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::roots;
use crate::telemetry::read::budget::{Budget, Meter};
use crate::telemetry::read::source;
use crate::telemetry::units::TimeUnit;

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
            || roots::open(path).map_err(|error| Error::io("read the recording", path, &error));
        let input = Meter::default();
        input.add(source::size_of(path));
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
        let Filled {
            width,
            values,
            short_row,
        } = self.floats(leaf)?;
        if let Some((row, count)) = short_row {
            let message =
                format!("row {row} of `{name}` has {count} values, and others have {width}");
            return Diagnostic::error(Code::Shape, message)
                .remedy("give every frame the same joints")
                .fail();
        }
        Ok(Some(Matrix { width, values }))
    }

    /// Every column, with one for each field of a struct.
    pub fn arrays(&self) -> Result<Vec<Array>> {
        let schema = self.reader.metadata().file_metadata().schema_descr();
        let columns = schema.columns().iter().enumerate();
        columns
            .map(|(leaf, column)| self.array(leaf, column))
            .collect()
    }

    fn array(&self, leaf: usize, column: &ColumnDescriptor) -> Result<Array> {
        fn shaped<V>(filled: Filled<V>, is_list: bool, kind: fn(Vec<V>) -> Values) -> Array {
            let mut shape = vec![filled.values.len() / filled.width.max(1)];
            shape.extend(is_list.then_some(filled.width));
            let short_row = filled.short_row.map(|(row, _)| row);
            Array {
                short_row,
                ..Array::new(shape, kind(filled.values))
            }
        }
        let is_list = column.max_rep_level() == 1;
        let unread = Array::new(Vec::new(), Values::Unread);
        let array = match (column.physical_type(), column.converted_type()) {
            _ if column.max_rep_level() > 1 => unread,
            (_, ConvertedType::DECIMAL) => unread,
            (Type::FLOAT | Type::DOUBLE, _) => shaped(self.floats(leaf)?, is_list, Values::Floats),
            (Type::INT32 | Type::INT64 | Type::INT96, _) => {
                shaped(self.integers(leaf)?, is_list, Values::Integers)
            }
            (Type::BYTE_ARRAY, ConvertedType::UTF8 | ConvertedType::ENUM) => {
                shaped(self.texts(leaf)?, is_list, Values::Texts)
            }
            _ => unread,
        };
        let time_unit = match column.logical_type_ref() {
            Some(LogicalType::Timestamp(time) | LogicalType::Time(time)) => Some(match time.unit {
                basic::TimeUnit::MILLIS => TimeUnit::Ms,
                basic::TimeUnit::MICROS => TimeUnit::Us,
                basic::TimeUnit::NANOS => TimeUnit::Ns,
            }),
            _ => (column.physical_type() == Type::INT96).then_some(TimeUnit::Ns),
        };
        // The items of a list lie two levels below its name.
        let mut path = column.path().parts().to_vec();
        if let Some(at) = (1..path.len()).find(|&at| is_list && path[at] == "list") {
            path.drain(at..path.len().min(at + 2));
        }
        Ok(Array {
            name: path.join("."),
            time_unit,
            ..array
        })
    }

    fn floats(&self, leaf: usize) -> Result<Filled<f64>> {
        self.read(leaf, f64::NAN, |rows, reader, present| match reader {
            ColumnReader::FloatColumnReader(reader) => Some(rows.read(reader, present, f64::from)),
            ColumnReader::DoubleColumnReader(reader) => {
                Some(rows.read(reader, present, |value| value))
            }
            ColumnReader::Int32ColumnReader(reader) => Some(rows.read(reader, present, f64::from)),
            ColumnReader::Int64ColumnReader(reader) => {
                Some(rows.read(reader, present, |value| value as f64))
            }
            _ => None,
        })
    }

    fn integers(&self, leaf: usize) -> Result<Filled<i64>> {
        let schema = self.reader.metadata().file_metadata().schema_descr();
        let is_unsigned = schema.column(leaf).converted_type() == ConvertedType::UINT_32;
        let widen = |value: i32| match is_unsigned {
            true => i64::from(value as u32),
            false => i64::from(value),
        };
        self.read(leaf, NO_INTEGER, |rows, reader, present| match reader {
            ColumnReader::Int32ColumnReader(reader) => Some(rows.read(reader, present, widen)),
            ColumnReader::Int64ColumnReader(reader) => {
                Some(rows.read(reader, present, |value| value))
            }
            ColumnReader::Int96ColumnReader(reader) => {
                Some(rows.read(reader, present, |time| time.to_nanos()))
            }
            _ => None,
        })
    }

    fn texts(&self, leaf: usize) -> Result<Filled<String>> {
        // A dictionary lets every row repeat one long text.
        let text = |bytes: ByteArray| {
            self.budget
                .spend((size_of::<String>() + bytes.len()) as u64)?;
            Ok(String::from_utf8_lossy(bytes.data()).into_owned())
        };
        self.read(leaf, String::new(), |rows, reader, present| match reader {
            ColumnReader::ByteArrayColumnReader(reader) => {
                Some(rows.try_read(reader, present, text))
            }
            _ => None,
        })
    }

    /// `add` reads one row group, unless its values are of another type.
    fn read<V: Clone>(
        &self,
        leaf: usize,
        missing: V,
        add: impl Fn(&mut Rows<V>, ColumnReader, i16) -> Option<Result<()>>,
    ) -> Result<Filled<V>> {
        let column = self
            .reader
            .metadata()
            .file_metadata()
            .schema_descr()
            .column(leaf);
        let mut rows = Rows::new(missing);
        for index in 0..self.reader.num_row_groups() {
            let group = self.reader.get_row_group(index).map_err(damaged)?;
            pages::check_sizes(&self.file, group.metadata().column(leaf), &self.budget)?;
            let reader = group.get_column_reader(leaf).map_err(damaged)?;
            add(&mut rows, reader, column.max_def_level()).unwrap_or_else(|| {
                let name = &column.path().parts()[0];
                Err(damaged(format!(
                    "`{name}` holds neither integers nor 32- or 64-bit floats"
                )))
            })?;
        }
        rows.finish(&self.budget)
    }
}
