//! Gives a document its type, mending slips that have only one reading.

use serde::de::DeserializeOwned;
use serde_json::{Number, Value};
use serde_path_to_error::Segment;

use super::Document;
use crate::diagnostic::Result;

/// Each costs another pass over the document.
const MAX_MENDS: usize = 1000;
/// As serde names them.
const WHOLE_NUMBERS: [&str; 4] = ["u32", "u64", "usize", "i64"];

impl Document {
    /// The document as a `T`. Keys and fixed words may be in any letter case, with `-` for `_`,
    /// numbers and booleans may be in quotes, and a list of one may be written as its item.
    pub fn interpret<T: DeserializeOwned>(&self) -> Result<T> {
        let mut value = self.value.clone();
        let mut mends = 0;
        loop {
            let error = match serde_path_to_error::deserialize(&value) {
                Ok(typed) => return Ok(typed),
                Err(error) => error,
            };
            let path: Vec<&Segment> = error.path().iter().collect();
            let message = error.inner().to_string();
            mends += 1;
            if mends <= MAX_MENDS && mend(&mut value, &path, &message).is_some() {
                continue;
            }
            let keys = path.iter().filter_map(|segment| match segment {
                Segment::Map { key } => Some(key.as_str()),
                _ => None,
            });
            let (mut cause, remedy) = explain(&message);
            if !path.is_empty() {
                cause = format!("at `{}`: {cause}", error.path());
            }
            return self
                .fault_at(&keys.collect::<Vec<_>>(), &cause)
                .remedy(remedy)
                .fail();
        }
    }
}

fn follow<'a>(value: &'a mut Value, path: &[&Segment]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, segment| match segment {
        Segment::Map { key } => value.get_mut(key),
        Segment::Seq { index } => value.get_mut(index),
        _ => None,
    })
}

/// Changes the value at `path` into what serde's `message` says that it should have been.
fn mend(value: &mut Value, path: &[&Segment], message: &str) -> Option<()> {
    let (cause, expected) = message.rsplit_once(", expected ")?;
    let choice_for = |given: &str| {
        let given = given.trim().replace(['-', ' '], "_");
        expected
            .split('`')
            .skip(1)
            .step_by(2)
            .find(|choice| choice.eq_ignore_ascii_case(&given))
    };
    if let (true, [parent @ .., Segment::Map { key }]) = (cause.starts_with("unknown field"), path)
    {
        let members = follow(value, parent)?.as_object_mut()?;
        let choice = choice_for(key).filter(|choice| !members.contains_key(*choice))?;
        let member = members.shift_remove(key)?;
        members.insert(choice.to_owned(), member);
        return Some(());
    }
    if let (true, [parent @ .., Segment::Map { key }]) =
        (cause.starts_with("invalid type: null"), path)
    {
        // A key without a value is as good as none.
        return follow(value, parent)?
            .as_object_mut()?
            .shift_remove(key)
            .map(drop);
    }
    let value = follow(value, path)?;
    if expected == "a sequence" {
        *value = Value::Array(vec![value.take()]);
        return Some(());
    }
    if let Some(number) = value
        .as_f64()
        .filter(|_| value.is_f64() && WHOLE_NUMBERS.contains(&expected))
    {
        *value = Value::Number(
            number
                .to_string()
                .parse()
                .ok()
                .filter(|whole: &Number| !whole.is_f64())?,
        );
        return Some(());
    }
    let text = value.as_str()?.trim();
    *value = match expected {
        _ if cause.starts_with("unknown variant") => choice_for(text)?.into(),
        "a boolean" => match text.to_lowercase().as_str() {
            "true" | "yes" | "on" => true.into(),
            "false" | "no" | "off" => false.into(),
            _ => return None,
        },
        _ if expected == "f64" || WHOLE_NUMBERS.contains(&expected) => {
            Value::Number(text.parse().ok()?)
        }
        _ => return None,
    };
    Some(())
}

/// Splits one of serde's messages into a cause and a remedy.
fn explain(message: &str) -> (String, String) {
    let unknown = ["unknown field", "unknown variant"]
        .iter()
        .any(|start| message.starts_with(start));
    if let Some((cause, choices)) = message.split_once(", expected ").filter(|_| unknown) {
        let given = cause.split('`').nth(1).unwrap_or_default();
        let remedy = match closest(given, choices.split('`').skip(1).step_by(2)) {
            Some(choice) => format!("write `{choice}`, if that is what you meant"),
            None => format!("use {choices}"),
        };
        return (
            cause.replace("field", "key").replace("variant", "value"),
            remedy,
        );
    }
    let remedy = if message.starts_with("missing") {
        "add that key"
    } else if message.starts_with("invalid type: string") && message.ends_with("expected f64") {
        "write the number without a unit, with a point as its decimal mark"
    } else {
        "correct that value"
    };
    let message = match message.split_once("expected struct ") {
        Some((found, _)) => format!("{found}expected keys and values"),
        None => message.to_owned(),
    };
    let cause = message
        .replace("expected f64", "expected a number")
        .replace("expected usize", "expected a whole number, zero or more")
        .replace("expected u64", "expected a whole number, zero or more")
        .replace("expected u32", "expected a whole number, zero or more")
        .replace("missing field", "missing key")
        .replace("a sequence", "a list");
    (cause, remedy.to_owned())
}

/// The choice that `given` is most likely a misspelling of.
pub fn closest<'a>(given: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    choices
        .into_iter()
        .map(|choice| {
            (
                strsim::normalized_damerau_levenshtein(&given, &choice.to_lowercase()),
                choice,
            )
        })
        .filter(|(likeness, _)| *likeness >= 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, choice)| choice)
}
