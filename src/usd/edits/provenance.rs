//! A JSON record as a USD dictionary.

use serde_json::Value;

use super::prim::number_text;

/// A USD string literal.
pub fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => literal.extend(['\\', character]),
            '\n' => literal += "\\n",
            _ if character.is_ascii_control() => literal += &format!("\\x{:02x}", character as u8),
            _ => literal.push(character),
        }
    }
    literal + "\""
}

/// The type and text of a value that USD can hold on one line.
fn scalar(value: &Value) -> Option<(&'static str, String)> {
    Some(match value {
        Value::Bool(flag) => ("bool", u8::from(*flag).to_string()),
        Value::String(text) => ("string", quoted(text)),
        Value::Number(number) if number.is_i64() => ("int64", number.to_string()),
        Value::Number(number) if number.is_u64() => ("uint64", number.to_string()),
        Value::Number(number) => ("double", number_text(number.as_f64()?, "double")),
        _ => return None,
    })
}

/// The type and text of an array of strings, of whole numbers or of reals.
fn array(items: &[Value]) -> Option<(&'static str, String)> {
    let (types, texts): (Vec<&str>, Vec<String>) =
        items.iter().map(scalar).collect::<Option<_>>()?;
    let type_name = ["string", "int64", "double"]
        .into_iter()
        .find(|name| types.iter().all(|t| t == name))?;
    Some((type_name, format!("[{}]", texts.join(", "))))
}

/// The entries of an object, without its braces and indented by four spaces for each level of
/// nesting. Nulls are left out. Any other array becomes a dictionary with keys `[0]`, `[1]`, ….
pub fn dictionary_lines(record: &Value) -> Vec<String> {
    let entries: Vec<(String, &Value)> = match record {
        Value::Object(object) => object
            .iter()
            .map(|(key, value)| (key.clone(), value))
            .collect(),
        Value::Array(items) => (0..)
            .zip(items)
            .map(|(i, item)| (format!("[{i}]"), item))
            .collect(),
        _ => Vec::new(),
    };
    let mut lines = Vec::new();
    for (key, value) in entries {
        let key = quoted(&key);
        if let Some((type_name, text)) = scalar(value) {
            lines.push(format!("{type_name} {key} = {text}"));
        } else if let Some((type_name, text)) = value.as_array().and_then(|items| array(items)) {
            lines.push(format!("{type_name}[] {key} = {text}"));
        } else if !value.is_null() {
            lines.push(format!("dictionary {key} = {{"));
            lines.extend(
                dictionary_lines(value)
                    .iter()
                    .map(|line| format!("    {line}")),
            );
            lines.push("}".to_owned());
        }
    }
    lines
}
