//! Rewrites the subset of IDL that ROS 2 generates as `.msg` text.

use std::collections::HashMap;

/// Words, numbers and single marks, without comments, strings, includes and annotations.
fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let mut depth = 0_usize;
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| {
            rest[1..]
                .find(end)
                .map_or(rest.len(), |at| at + 1 + end.len())
        };
        let word = |from: usize| {
            from + rest[from..]
                .find(|c| !is_word(c))
                .unwrap_or(rest.len() - from)
        };
        let (length, is_token) = match first {
            _ if ["//", "#", "===", "IDL: "]
                .iter()
                .any(|start| rest.starts_with(start)) =>
            {
                (through("\n"), false)
            }
            _ if rest.starts_with("/*") => (through("*/"), false),
            '"' => {
                let mut escaped = true;
                let end = rest.find(|c| {
                    let closes = c == '"' && !escaped;
                    escaped = c == '\\' && !escaped;
                    closes
                });
                (end.map_or(rest.len(), |at| at + 1), false)
            }
            '@' => (word(1), false),
            '(' | ')' => {
                depth = if first == '(' {
                    depth + 1
                } else {
                    depth.saturating_sub(1)
                };
                (1, false)
            }
            _ if is_word(first) => (word(0), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        if is_token && depth == 0 {
            tokens.push(&rest[..length]);
        }
        rest = &rest[length..];
    }
    tokens
}

/// The `.msg` type and the name of a member or typedef.
fn declaration<'a>(
    words: &[&'a str],
    aliases: &HashMap<&str, String>,
) -> Option<(String, &'a str)> {
    let (words, size) = match words {
        [words @ .., "[", size, "]"] => (words, format!("[{size}]")),
        _ => (words, String::new()),
    };
    let (name, kind) = words.split_last()?;
    let (kind, size) = match kind {
        ["sequence", "<", item @ .., ",", _, ">"] | ["sequence", "<", item @ .., ">"] => {
            (item, "[]".to_owned())
        }
        _ => (kind, size),
    };
    let kind = match kind {
        [text @ ("string" | "wstring"), ..] => text,
        ["double"] => "float64",
        ["float"] => "float32",
        ["boolean"] => "bool",
        ["octet"] => "byte",
        ["short"] => "int16",
        ["long"] => "int32",
        ["long", "long"] => "int64",
        ["unsigned", "short"] | ["wchar"] => "uint16",
        ["unsigned", "long"] => "uint32",
        ["unsigned", "long", "long"] => "uint64",
        [name] => aliases.get(name).map_or(*name, String::as_str),
        _ => return None,
    };
    let kind = type_key(kind.trim_start_matches(':')) + &size;
    (kind.len() < 512).then_some((kind, name))
}

pub fn to_msg(text: &str) -> Result<String, String> {
    let tokens = tokens(text);
    let (mut out, mut scopes, mut aliases) = (String::new(), Vec::new(), HashMap::new());
    for statement in tokens.split_inclusive(|token| ["{", "}", ";"].contains(token)) {
        let unknown = || {
            format!(
                "cannot read the IDL `{}`",
                statement[..statement.len().min(12)].join(" ")
            )
        };
        match statement {
            [";"] | ["const", .., ";"] => {}
            ["}"] => drop(scopes.pop()),
            ["module", name, "{"] => scopes.push(*name),
            ["struct", name, "{"] => {
                out += &format!("MSG: {}/{name}\n", scopes.first().unwrap_or(&""));
                scopes.push(name);
            }
            ["typedef", words @ .., ";"] => {
                let (kind, name) = declaration(words, &aliases).ok_or_else(unknown)?;
                aliases.insert(name, kind);
            }
            [words @ .., ";"] => {
                let (kind, name) = declaration(words, &aliases).ok_or_else(unknown)?;
                out += &format!("{kind} {name}\n");
            }
            _ => return Err(unknown()),
        }
    }
    Ok(out)
}

/// `sensor_msgs/msg/JointState` and `sensor_msgs::msg::JointState` as `sensor_msgs/JointState`.
pub fn type_key(name: &str) -> String {
    name.trim().replace("::", "/").replace("/msg/", "/")
}

#[cfg(test)]
mod tests {
    #[test]
    fn generated_idl_gives_the_fields_in_order() {
        let idl = r#"====
IDL: legs/msg/State
// generated
#include "std_msgs/msg/Header.idl"
module legs { module msg {
  typedef double double__12[12];
  module State_Constants { const uint8 IDLE = 0; };
  @verbatim (language="comment", text="One \"leg\"; (really" "\n" "{")
  struct State {
    std_msgs::msg::Header header;
    @default (value=1.5) double__12 q;
    sequence<string<8>, 4> name;
    unsigned long long tick;
  };
}; };"#;
        let msg =
            "MSG: legs/State\nstd_msgs/Header header\nfloat64[12] q\nstring[] name\nuint64 tick\n";
        assert_eq!(super::to_msg(idl).unwrap(), msg);
    }
}
