//! NumPy's names for the types of values.

use super::array::{Element, Kind};
use crate::telemetry::units::parse_unit;

/// The element that a name such as `<f8`, `|S12` or `<M8[ns]` stands for.
pub fn element(name: &str) -> Option<Element> {
    let mut letters = name.trim_start_matches(['<', '>', '|', '=']).chars();
    let letter = letters.next()?;
    let (size, unit) = letters
        .as_str()
        .split_once('[')
        .unwrap_or((letters.as_str(), ""));
    let size: usize = size.parse().ok()?;
    let kind = match letter {
        'f' => Kind::Float,
        'i' => Kind::Signed,
        'u' | 'b' => Kind::Unsigned,
        'M' | 'm' => Kind::Time(parse_unit(unit.strip_suffix(']')?)?),
        'U' => Kind::Utf32,
        'S' => Kind::Ascii,
        _ => return None,
    };
    Some(Element {
        kind,
        bytes: size.checked_mul(if kind == Kind::Utf32 { 4 } else { 1 })?,
        is_big_endian: name.starts_with('>'),
    })
}
