//! Reads the JSON and YAML files that people write by hand.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::diagnostic::{Diagnostic, Error, Result};

const MAX_BYTES: u64 = 4 << 20;

/// A parsed file, kept with its text so that a fault can be given its line.
pub struct Document {
    pub value: Value,
    path: PathBuf,
    text: String,
    kind: &'static str,
}

impl Document {
    /// `kind` names the file in messages, as in "mapping". The content decides between JSON and
    /// YAML. JSON may have comments and trailing commas.
    pub fn read(path: &Path, kind: &'static str) -> Result<Self> {
        Self::parse(read_text(path, kind, MAX_BYTES)?, path, kind)
    }

    pub fn parse(text: String, path: &Path, kind: &'static str) -> Result<Self> {
        let mut document = Self {
            value: Value::Null,
            path: path.to_owned(),
            // Word processors and web pages leave these where spaces were typed.
            text: text
                .replace("\r\n", "\n")
                .replace('\r', "\n")
                .replace('\u{a0}', " "),
            kind,
        };
        let json = without_json_extras(&document.text);
        document.value = if json.trim_start().starts_with(['{', '[']) {
            // YAML's flow style starts the same way.
            document.json(&json).or_else(|fault| {
                let is_json = path
                    .extension()
                    .is_some_and(|e| e.eq_ignore_ascii_case("json"));
                if is_json {
                    Err(fault)
                } else {
                    document.yaml().or(Err(fault))
                }
            })?
        } else {
            document.yaml()?
        };
        match document.value {
            Value::Object(_) => Ok(document),
            Value::Null => document
                .fault("the file is empty")
                .remedy("write its settings as `key: value`")
                .fail(),
            _ => document
                .fault("the top level must be a set of keys and values")
                .remedy("write its settings as `key: value`, with a space after the colon")
                .fail(),
        }
    }

    fn json(&self, json: &str) -> Result<Value> {
        let parsed =
            serde_json::from_str::<UniqueKeys>(json).and_then(|_| serde_json::from_str(json));
        parsed.map_err(|error| {
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            let fault = self
                .fault(cause)
                .line(error.line())
                .column(error.column().max(1));
            let remedy = match cause {
                "invalid escape" => "write paths with `/`, or double each `\\`",
                _ => "correct the JSON at that place",
            };
            fault.remedy(remedy).into()
        })
    }

    fn yaml(&self) -> Result<Value> {
        let mut options = serde_saphyr::Options::default();
        // Otherwise a joint called `y` or `on` would be a boolean.
        options.strict_booleans = true;
        options.with_snippet = false;
        serde_saphyr::from_str_with_options(&self.text, options).map_err(|error| {
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let mut fault = self.fault(message.split(" at line ").next().unwrap_or_default());
            if let Some(place) = error.location() {
                fault = fault.line(place.line() as usize).column(place.column() as usize);
            }
            fault
                .remedy("correct the YAML at that place: indent with spaces, and quote text that starts with `*` or holds `: `")
                .into()
        })
    }

    fn fault(&self, cause: &str) -> Diagnostic {
        Diagnostic::error(
            &self.kind.replace(' ', "-"),
            format!("cannot read the {}: {cause}", self.kind),
        )
        .file(&self.path)
    }

    /// A fault in the value that `keys` lead to.
    pub fn fault_at(&self, keys: &[&str], cause: &str) -> Diagnostic {
        let mut offset = None;
        for key in keys {
            let from = offset.unwrap_or(0);
            let is_key = |&(at, _): &(usize, &str)| {
                let (before, after) =
                    (&self.text[..from + at], &self.text[from + at + key.len()..]);
                let line = before.rsplit('\n').next().unwrap_or_default();
                after.trim_start_matches(['"', '\'', ' ']).starts_with(':')
                    && !before.ends_with(|c: char| c.is_alphanumeric() || c == '_')
                    && !line.trim_start().starts_with('#')
            };
            if let Some((at, _)) = self.text[from..].match_indices(key).find(is_key) {
                offset = Some(from + at);
            }
        }
        let mut fault = self.fault(cause);
        fault.line = offset.map(|at| 1 + self.text[..at].matches('\n').count());
        fault
    }

    /// The document as a `T`.
    pub fn interpret<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let keys = error.path().iter().filter_map(|segment| match segment {
                Segment::Map { key } => Some(key.as_str()),
                _ => None,
            });
            let (cause, remedy) = explain(&error.inner().to_string());
            let cause = match error.path().iter().next() {
                Some(_) => format!("at `{}`: {cause}", error.path()),
                None => cause,
            };
            self.fault_at(&keys.collect::<Vec<_>>(), &cause)
                .remedy(remedy)
                .into()
        })
    }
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
        "write the number without quotes or a unit, with a point as its decimal mark"
    } else {
        "correct that value"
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

/// The encoding that a file starting with `start` is in, where that is a form of UTF-16.
pub fn utf16_encoding(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Text in UTF-8, UTF-16 or, failing those, Windows-1252.
pub fn decode(bytes: &[u8]) -> String {
    let encoding = utf16_encoding(bytes).unwrap_or(match std::str::from_utf8(bytes) {
        Ok(_) => UTF_8,
        Err(_) => WINDOWS_1252,
    });
    encoding.decode(bytes).0.into_owned()
}

/// A whole text file of at most `max_bytes`.
pub fn read_text(path: &Path, kind: &str, max_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::io(&format!("read the {kind}"), path, &error))?;
    if bytes.len() as u64 > max_bytes {
        return Diagnostic::error(
            "too-large",
            format!("a {kind} may have at most {} MiB", max_bytes >> 20),
        )
        .file(path)
        .remedy("check that this is the right file")
        .fail();
    }
    Ok(decode(&bytes))
}

/// Blanks comments and trailing commas, leaving everything else in its place.
fn without_json_extras(text: &str) -> String {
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
struct UniqueKeys;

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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Result<Document> {
        Document::parse(text.to_owned(), Path::new("settings"), "mapping")
    }

    #[test]
    fn json_and_yaml_as_people_type_them_read_alike() {
        for text in [
            r#"{"a": [1, "y"], "b": "http://x/#,]"}"#,
            "// why\n{\"a\": [1, \"y\",], /* é */ \"b\": \"http://x/#,]\",\n}",
            "---\r\na:\u{a0}[1, y]  # why\r\nb: 'http://x/#,]'\r\n",
            "{a: [1, y], b: 'http://x/#,]'}",
        ] {
            assert_eq!(
                parse(text).unwrap().value,
                json!({"a": [1, "y"], "b": "http://x/#,]"}),
                "{text}"
            );
        }
    }

    #[test]
    fn a_repeated_key_is_refused_with_its_line() {
        for text in ["{\"a\": 1,\n\"a\": 2}", "a: 1\na: 2\n"] {
            let error = parse(text).err().unwrap();
            assert_eq!(error.diagnostic().line, Some(2), "{error}");
        }
    }

    #[test]
    fn a_misspelt_key_gets_its_line_and_its_correction() {
        #[derive(Debug, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Settings {
            #[serde(rename = "time_unit")]
            _time_unit: Option<String>,
        }
        let error = parse("# time_unti: x\n\ntime_unti: ms")
            .unwrap()
            .interpret::<Settings>()
            .unwrap_err();
        assert_eq!(error.diagnostic().line, Some(3));
        assert!(error.to_string().contains("write `time_unit`"), "{error}");
    }

    #[test]
    fn deep_nesting_and_alias_bombs_are_refused() {
        let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..12 {
            bomb += &format!(
                "a{level}: &a{level} [{}]\n",
                vec![format!("*a{}", level - 1); 8].join(", ")
            );
        }
        assert!(parse(&bomb).is_err());
        assert!(parse(&"{\"a\":".repeat(50_000)).is_err());
    }
}
