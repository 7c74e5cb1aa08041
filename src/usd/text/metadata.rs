//! Reads and changes a prim's `apiSchemas` and `active`.

use super::layout::{Layout, enclose};
use super::lexer::{Kind, Span, TextError, Token, content, tokens};
use super::patch::SpecPatch;
use super::scan::{Spec, Statement};

/// The `apiSchemas` statements that count. An explicit list cancels all statements before it,
/// any later operation cancels an explicit list, and an operation replaces its like.
fn schema_lists(spec: &Spec) -> Vec<&Statement> {
    let items = spec.metadata.iter().flat_map(|block| &block.statements);
    let mut lists: Vec<&Statement> = Vec::new();
    for list in items.filter(|item| item.name == "apiSchemas") {
        lists.retain(|earlier| {
            list.operation.is_some()
                && earlier.operation.is_some()
                && earlier.operation != list.operation
        });
        lists.push(list);
    }
    lists.retain(|list| list.operation != Some("reorder"));
    lists
}

fn deletes(list: &Statement) -> bool {
    list.operation == Some("delete")
}

fn value_of(item: &Statement) -> Span {
    item.value.clone().unwrap_or(0..0)
}

fn entries(text: &[u8], list: &Statement) -> impl Iterator<Item = Token> {
    tokens(text, value_of(list)).filter(|token| token.kind == Kind::String)
}

/// The schemas that a spec applies, and those that it deletes.
pub fn schemas_of(text: &[u8], spec: &Spec) -> [Vec<String>; 2] {
    [false, true].map(|deleting| {
        let lists = schema_lists(spec).into_iter();
        let lists = lists.filter(|list| deletes(list) == deleting);
        let names = lists.flat_map(|list| entries(text, list));
        names.map(|name| content(text, &name)).collect()
    })
}

fn active_value(spec: &Spec) -> Option<Span> {
    Some(value_of(spec.metadata.as_ref()?.last_named("active")?))
}

pub fn is_deactivated(text: &[u8], spec: &Spec) -> bool {
    active_value(spec).is_some_and(|value| matches!(&text[value], b"false" | b"False" | b"0"))
}

fn quoted(names: &[String]) -> String {
    let quoted: Vec<String> = names.iter().map(|name| format!("\"{name}\"")).collect();
    quoted.join(", ")
}

/// The metadata of a spec that has none of these items yet.
pub fn metadata_lines(patch: &SpecPatch) -> Vec<String> {
    let lists = [
        ("delete", &patch.removed_schemas),
        ("prepend", &patch.schemas),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    let lists = lists.map(|(verb, names)| format!("{verb} apiSchemas = [{}]", quoted(names)));
    let active = patch.deactivate.then(|| "active = false".to_owned());
    active.into_iter().chain(lists).collect()
}

pub fn patch_metadata(
    layout: &mut Layout,
    spec: &Spec,
    patch: &SpecPatch,
) -> Result<(), TextError> {
    let text = layout.text;
    let [applied, deleted] = schemas_of(text, spec);
    let missing = |wanted: &[String], present: &[String]| -> Vec<String> {
        let missing = wanted.iter().filter(|name| !present.contains(name));
        missing.cloned().collect()
    };
    // What no existing item takes.
    let mut rest = SpecPatch {
        schemas: missing(&patch.schemas, &applied),
        removed_schemas: missing(&patch.removed_schemas, &deleted),
        deactivate: patch.deactivate && !is_deactivated(text, spec),
        ..SpecPatch::default()
    };
    if let Some(value) = active_value(spec).filter(|_| rest.deactivate) {
        layout.replace(value, "false");
        rest.deactivate = false;
    }
    // New names go into the list that comes last, since an actuator's clamps apply in this order.
    let mut lists = schema_lists(spec);
    lists.sort_by_key(|list| {
        (
            list.operation != Some("append"),
            list.operation != Some("prepend"),
        )
    });
    for list in lists {
        if deletes(list) {
            edit_list(
                layout,
                list,
                &std::mem::take(&mut rest.removed_schemas),
                &[],
            )?;
        } else {
            edit_list(
                layout,
                list,
                &std::mem::take(&mut rest.schemas),
                &patch.removed_schemas,
            )?;
        }
        if list.operation.is_none() {
            // An explicit list hides those of weaker layers already.
            rest.removed_schemas.clear();
        }
    }

    match (metadata_lines(&rest), &spec.metadata) {
        (lines, _) if lines.is_empty() => {}
        (lines, Some(metadata)) => layout.append_to(metadata, lines),
        (lines, None) => {
            let (place, indent) = (spec.name_end..spec.name_end, layout.indent_at(spec.start));
            layout.replace_by_lines(place, &indent, &enclose(" (", &lines, ")"));
        }
    }
    Ok(())
}

fn edit_list(
    layout: &mut Layout,
    list: &Statement,
    added: &[String],
    removed: &[String],
) -> Result<(), TextError> {
    let (text, value) = (layout.text, value_of(list));
    let goes = |name: &Token| removed.contains(&content(text, name));
    let (gone, kept): (Vec<Token>, Vec<Token>) = entries(text, list).partition(goes);
    if !matches!(&text[value.clone()], [b'[', ..] | b"None") && added.len() + gone.len() > 0 {
        return Err(TextError::at(text, list.name_end, "expected a list"));
    }
    for name in &gone {
        // A name takes its comma with it; the last one leaves a trailing comma, which is allowed.
        let mut after = tokens(text, name.span.end..value.end);
        let comma = after.next().filter(|next| next.kind == Kind::Mark(b','));
        layout.replace(name.span.clone(), "");
        if let Some(comma) = comma {
            let blank = usize::from(text[comma.span.end..].starts_with(b" "));
            layout.replace(comma.span.start..comma.span.end + blank, "");
        }
    }
    let added = quoted(added);
    match kept.last() {
        _ if added.is_empty() => {}
        Some(last) => layout.replace(last.span.end..last.span.end, format!(", {added}")),
        None if text[value.start] == b'[' => {
            layout.replace(value.start + 1..value.start + 1, added)
        }
        None => layout.replace(value, format!("[{added}]")),
    }
    Ok(())
}
