//! Reads the JSON and YAML files that people write by hand.

mod json;
mod text;
mod typed;
mod version;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use text::{decode, read_text, splittable};
pub use typed::closest;
pub use version::check_version;

use crate::diagnostic::{Code, Diagnostic, Result};

const MAX_BYTES: u64 = 4 << 20;

/// A parsed file, kept with its text so that a fault can be given its line.
pub struct Document {
    pub value: Value,
    path: PathBuf,
    text: String,
    kind: Code,
}

impl Document {
    /// `kind` is the code of its faults, and names it in messages. The content decides between
    /// JSON and YAML. JSON may have comments and trailing commas.
    pub fn read(path: &Path, kind: Code) -> Result<Self> {
        Self::parse(read_text(path, &kind.words(), MAX_BYTES)?, path, kind)
    }

    pub fn parse(text: String, path: &Path, kind: Code) -> Result<Self> {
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
        let json = json::without_extras(&document.text);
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
            serde_json::from_str::<json::UniqueKeys>(json).and_then(|_| serde_json::from_str(json));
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
            self.kind,
            format!("cannot read the {}: {cause}", self.kind.words()),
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
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Result<Document> {
        Document::parse(text.to_owned(), Path::new("settings"), Code::Mapping)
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
    fn slips_with_one_reading_are_mended() {
        #[derive(Debug, PartialEq, serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Settings {
            rate_hz: f64,
            level: crate::diagnostic::Severity,
            strict: bool,
            #[serde(default)]
            counts: Vec<u32>,
        }
        let read = |text| parse(text).unwrap().interpret::<Settings>();
        let clean = read("{rate_hz: 2.5, level: note, strict: true, counts: [3]}").unwrap();
        assert_eq!(
            read("{Rate-Hz: '2.5', level: ' NOTE', strict: yes, counts: 3.0}").unwrap(),
            clean
        );
        assert_eq!(
            read("{rate_hz: 1, level: note, strict: no, counts: }")
                .unwrap()
                .counts,
            [0; 0]
        );
        assert!(read("{rate_hz: 1, level: note, strict: no, counts: 3.5}").is_err());
        assert!(read("{rate_hz: '2,5', level: note, strict: true}").is_err());
        assert!(read("{rate_hz: 1, RATE_HZ: 2, level: note, strict: true}").is_err());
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
