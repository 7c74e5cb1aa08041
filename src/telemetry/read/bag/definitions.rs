//! Message types: built in, supplied by the user, or embedded in a bag.

use std::collections::HashMap;
use std::path::Path;

use re_ros_msg::message_spec::Field;
use re_ros_msg::{MessageSchema, is_schema_separator};

use super::idl::type_key;
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::document::read_text;
use crate::roots;
use crate::telemetry::mapping::Mapping;
use crate::telemetry::raw::{ReadLog, file_name};
use crate::telemetry::read::source::has_ending;

const MAX_DEFINITION_BYTES: usize = 1 << 20;

/// Fields by `package/Type`.
#[derive(Clone, Default)]
pub struct Definitions(HashMap<String, Vec<Field>>);

impl Definitions {
    /// The built-in types and those of the mapping's `message_definitions`.
    pub fn supplied(mapping: &Mapping, log: &mut ReadLog) -> Result<Self> {
        let mut definitions = Self::default();
        definitions
            .add("", include_str!("builtin.msg"))
            .expect("the built-in types are well formed");
        for root in &mapping.message_definitions {
            let root = mapping.locate(root, &mapping.folder);
            roots::permit(&root)?;
            for entry in walkdir::WalkDir::new(&root)
                .max_depth(5)
                .sort_by_file_name()
            {
                let path = entry
                    .map_err(|error| {
                        Error::io("read the message definitions", &root, &error.into())
                    })?
                    .into_path();
                if has_ending(&path, &[".msg"]) {
                    let text = read_text(&path, "message definition", MAX_DEFINITION_BYTES as u64)?;
                    definitions
                        .add(&key_of_file(&path), &text)
                        .map_err(|cause| {
                            Diagnostic::error(Code::MessageDefinition, cause)
                                .file(&path)
                                .remedy("write one `type name` on each line")
                        })?;
                    log.read(&path);
                }
            }
        }
        Ok(definitions)
    }

    /// Adds a type and those that follow it, in the `.msg` or IDL text that bags embed.
    pub fn add(&mut self, name: &str, text: &str) -> Result<(), String> {
        if text.len() > MAX_DEFINITION_BYTES {
            return Err(format!("the definition of {name} is longer than 1 MiB"));
        }
        let is_idl = text
            .lines()
            .any(|line| line.starts_with("IDL: ") || line.starts_with("module "));
        let translated = is_idl.then(|| super::idl::to_msg(text)).transpose()?;
        let mut sections = vec![(type_key(name), String::new())];
        for line in translated
            .as_deref()
            .unwrap_or(text)
            .lines()
            .filter(|line| !is_schema_separator(line))
        {
            if let Some(name) = line.trim().strip_prefix("MSG:") {
                sections.push((type_key(name), String::new()));
            } else if let (Some((kind, name)), Some((_, body))) =
                (field_of(line), sections.last_mut())
            {
                *body += &format!("{kind} {name}\n");
            }
        }
        for (key, body) in sections {
            let schema = MessageSchema::parse(&key, &body).map_err(|error| format!("{error:#}"))?;
            self.0.insert(key, schema.spec.fields);
        }
        Ok(())
    }

    /// A type as a message of `package` names it: its key and its fields.
    pub fn find(&self, package: &str, name: &str) -> Option<(String, &[Field])> {
        let key = match name {
            "time" => "builtin_interfaces/Time".to_owned(),
            "duration" => "builtin_interfaces/Duration".to_owned(),
            "Header" if !self.0.contains_key(&format!("{package}/Header")) => {
                "std_msgs/Header".to_owned()
            }
            _ if name.contains('/') => type_key(name),
            _ => format!("{package}/{name}"),
        };
        let loose = format!("/{}", key.rsplit('/').next()?);
        let fields = self.0.get(&key).or_else(|| self.0.get(&loose))?;
        Some((key, fields))
    }
}

/// `package/msg/Type.msg` has its package. A file elsewhere serves its type in any package.
fn key_of_file(path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let folders: Vec<String> = path.ancestors().skip(1).take(2).map(file_name).collect();
    let package = match &folders[..] {
        [folder, package] if folder == "msg" => package,
        _ => "",
    };
    format!(
        "{package}/{}",
        path.file_stem().unwrap_or_default().to_string_lossy()
    )
}

/// The type and name of a line that declares a field. Constants and defaults are not on the
/// wire, and real definitions spell them in ways that the parser refuses.
fn field_of(line: &str) -> Option<(&str, &str)> {
    let (kind, rest) = line
        .split('#')
        .next()?
        .trim()
        .split_once(char::is_whitespace)?;
    let rest = rest.trim_start();
    let (name, after) = rest.split_at(
        rest.find(|c: char| c == '=' || c.is_whitespace())
            .unwrap_or(rest.len()),
    );
    (!after.trim_start().starts_with('=')).then_some((kind, name))
}
