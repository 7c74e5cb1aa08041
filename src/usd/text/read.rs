//! What a layer says about its prims, in the form that the splicer takes.

use super::lexer::{Span, TextError, content, tokens};
use super::metadata::{is_deactivated, schemas_of};
use super::patch::{Property, SpecPatch, Step};
use super::scan::{Spec, Statement, scan};

/// The path of each prim that a layer of overrides defines, deactivates or gives schemas or defaults,
/// with those opinions. Parents come before their children; variants are not entered.
pub fn overrides(text: &[u8]) -> Result<Vec<(String, SpecPatch)>, TextError> {
    let mut found = Vec::new();
    collect(text, &scan(text)?, "", &mut found);
    Ok(found)
}

fn collect(text: &[u8], parent: &Spec, path: &str, found: &mut Vec<(String, SpecPatch)>) {
    let source = |span: &Span| String::from_utf8_lossy(&text[span.clone()]).into_owned();
    let property = |statement: &Statement| {
        let value = statement.value.as_ref().filter(|_| !statement.has_suffix)?;
        Some(Property {
            name: statement.name.clone(),
            declaration: source(&statement.declaration),
            value: source(value),
        })
    };
    for (step, spec) in &parent.children {
        let Step::Prim(name) = step else { continue };
        let path = format!("{path}/{name}");
        let mut heading = tokens(text, spec.heading.clone()).map(|word| content(text, &word));
        let is_defined = heading.next().is_some_and(|specifier| specifier == "def");
        let statements = spec.properties.statements.iter();
        let [schemas, removed_schemas] = schemas_of(text, spec);
        let opinions = SpecPatch {
            define: heading.next().filter(|_| is_defined),
            schemas,
            removed_schemas,
            deactivate: is_deactivated(text, spec),
            properties: statements.filter_map(property).collect(),
            children: Vec::new(),
        };
        if opinions != SpecPatch::default() {
            found.push((path.clone(), opinions));
        }
        collect(text, spec, &path, found);
    }
}
