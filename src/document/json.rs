//! What JSON needs before `serde_json` can be trusted with it.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

/// Blanks comments and trailing commas, leaving everything else in its place.
pub fn without_extras(text: &str) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let (mut at, mut comma) = (0, None);
    while at < bytes.len() {
        let rest = &text.as_bytes()[at..];
        let until =
            |end: &[u8]| memchr::memmem::find(rest, end).map_or(rest.len(), |n| n + end.len());
        let comment = match rest {
            [b'/', b'/', ..] | [b'#', ..] => until(b"\n"),
            [b'/', b'*', ..] => until(b"*/"),
            _ => 0,
        };
        if comment > 0 {
            bytes[at..at + comment]
                .iter_mut()
                .filter(|b| **b != b'\n')
                .for_each(|b| *b = b' ');
            at += comment;
            continue;
        }
        if let (b'}' | b']', Some(comma)) = (rest[0], comma) {
            bytes[comma] = b' ';
        }
        if !rest[0].is_ascii_whitespace() {
            comma = (rest[0] == b',').then_some(at);
        }
        at += 1;
        if rest[0] == b'"' {
            while at < bytes.len() && bytes[at] != b'"' {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            at += 1;
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Any JSON in which no object has a key twice. `serde_json` would keep the last without a word.
pub struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($visit:ident($($value:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $value)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = std::collections::HashSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("duplicate key `{key}`")));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }
}
