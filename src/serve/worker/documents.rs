//! Run specs and mappings, as the page opens and saves them.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::document::Document;
use crate::paths::folder_of;
use crate::roots;
use crate::run::{Folder, RunSpec};
use crate::telemetry::Mapping;

/// Stands for a file in the current folder, so that relative paths start there.
const NO_FILE: &str = "request.json";

/// A fault's line would be that of text which the client has not seen.
fn placeless(error: Error) -> Error {
    let mut finding = error.diagnostic().clone();
    if finding.file.as_deref() == Some(Path::new(NO_FILE)) {
        (finding.file, finding.line, finding.column) = (None, None, None);
    }
    finding.into()
}

pub fn inline_spec(spec: &Map<String, Value>) -> Result<RunSpec> {
    let path = Path::new(NO_FILE);
    Document::parse(json!(spec).to_string(), path, Code::RunSpec)
        .and_then(|document| RunSpec::from_document(document, path, None))
        .map_err(placeless)
}

pub fn open_spec(path: &Path) -> Result<Value> {
    let spec = RunSpec::read(path)?;
    permit_all(&spec)?;
    Ok(json!({"spec": spec, "findings": spec.findings}))
}

pub fn save_spec(path: &Path, spec: &Map<String, Value>, replace: bool) -> Result<()> {
    let spec = inline_spec(spec)?;
    permit_all(&spec)?;
    save(path, &spec.text_for(&folder_of(path)), replace)
}

/// As it is written, so that saving it again keeps its keys.
pub fn open_mapping(path: &Path) -> Result<Value> {
    Mapping::read(path)?;
    Ok(Document::read(path, Code::Mapping)?.value)
}

pub fn save_mapping(path: &Path, text: String, replace: bool) -> Result<()> {
    let document = Document::parse(text, Path::new("the mapping"), Code::Mapping)?;
    let text = format!("{:#}\n", document.value);
    Mapping::from_document(document)?;
    save(path, &text, replace)
}

fn save(path: &Path, text: &str, replace: bool) -> Result<()> {
    roots::permit_change(path)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if !name.ends_with(".json") {
        return Diagnostic::error(Code::FileName, "the page saves JSON files only")
            .file(path)
            .remedy("end the name with .json")
            .fail();
    }
    if path.exists() && !replace {
        return Diagnostic::error(Code::OutputExists, "the file exists")
            .file(path)
            .remedy("name a new file, or choose to replace it")
            .fail();
    }
    let mut folder = Folder::open(&folder_of(path), true)?;
    folder.stage(&name, text)?;
    folder.commit(&[])
}

pub fn permit_all(spec: &RunSpec) -> Result<()> {
    spec.paths().iter().try_for_each(|path| roots::permit(path))
}
