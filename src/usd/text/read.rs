//! What a layer says about its prims, in the form that the splicer takes.

use super::lexer::{Kind, Span, TextError, Token, content, tokens};
use super::patch::{Property, SpecPatch, Step};
use super::scan::{Block, Spec, Statement, scan};

/// The `apiSchemas` statements that count. An explicit list cancels all statements before it,
/// any later operation cancels an explicit list, and an operation replaces its like.
pub fn schema_lists(metadata: &Block) -> Vec<&Statement> {
    let mut lists: Vec<&Statement> = Vec::new();
    for list in metadata
        .statements
        .iter()
        .filter(|s| s.name == "apiSchemas")
    {
        lists.retain(|earlier| {
            list.operation.is_some()
                && earlier.operation.is_some()
                && earlier.operation != list.operation
        });
        lists.push(list);
    }
    lists.retain(|list| !matches!(list.operation, Some("delete" | "reorder")));
    lists
}

pub fn listed_names(text: &[u8], list: &Statement) -> Vec<Token> {
    let all = tokens(text, list.value.clone().unwrap_or(0..0));
    all.filter(|token| token.kind == Kind::String).collect()
}

pub fn applied_schemas(text: &[u8], spec: &Spec) -> Vec<String> {
    let lists = spec.metadata.iter().flat_map(schema_lists);
    let names = lists.flat_map(|list| listed_names(text, list));
    names.map(|name| content(text, &name)).collect()
}

/// The path of each prim that a layer of overrides defines or gives schemas or default values,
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
        let opinions = SpecPatch {
            define: heading.next().filter(|_| is_defined),
            schemas: applied_schemas(text, spec),
            properties: statements.filter_map(property).collect(),
            children: Vec::new(),
        };
        if opinions != SpecPatch::default() {
            found.push((path.clone(), opinions));
        }
        collect(text, spec, &path, found);
    }
}
