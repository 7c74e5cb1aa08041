//! Makes the changes of a [`Patch`] to a layer's text, and leaves every other byte alone.

use super::layout::{Layout, enclose};
use super::lexer::{Kind, Span, TextError, Token, content, tokens};
use super::metadata::{metadata_lines, patch_metadata};
use super::patch::{Patch, Property, SpecPatch, Step};
use super::scan::{Block, Spec, Statement, dictionary, scan};

type Result<T> = std::result::Result<T, TextError>;

/// The layer with the patch made. What the layer says already, however it spells it, is kept,
/// so that a second splice changes nothing.
pub fn splice(text: &[u8], patch: &Patch) -> Result<Vec<u8>> {
    let layer = scan(text)?;
    let mut layout = Layout::new(text);
    if let Some((key, entries)) = &patch.layer_data {
        set_layer_data(&mut layout, &layer, key, entries)?;
    }
    patch_children(&mut layout, &layer, &patch.root, &[])?;
    Ok(layout.finish())
}

fn set_layer_data(layout: &mut Layout, layer: &Spec, key: &str, entries: &[String]) -> Result<()> {
    let entry = enclose(&format!("dictionary {key} = {{"), entries, "}");
    let whole = enclose("customLayerData = {", &entry, "}");
    let Some(metadata) = &layer.metadata else {
        layout.add_lines(layer.name_end, Vec::new(), enclose("(", &whole, ")"));
        return Ok(());
    };
    let data = metadata.last_named("customLayerData");
    let Some(value) = data.and_then(|data| data.value.as_ref()) else {
        layout.append_to(metadata, whole);
        return Ok(());
    };
    let data = dictionary(layout.text, value.start)?;
    match data.last_named(key) {
        Some(old) if replace_tokens(layout, &old.span, &entry.join("\n")) => {}
        Some(old) => {
            let indent = layout.indent_at(old.span.start);
            layout.replace_by_lines(old.span.clone(), &indent, &entry);
        }
        None => layout.append_to(&data, entry),
    }
    Ok(())
}

fn patch_children(
    layout: &mut Layout,
    spec: &Spec,
    patch: &SpecPatch,
    indent: &[u8],
) -> Result<()> {
    let mut is_first =
        spec.last_end == spec.properties.start && spec.start != 0 && patch.properties.is_empty();
    for (step, child) in &patch.children {
        if let Some((_, existing)) = spec.children.iter().rfind(|(other, _)| other == step) {
            patch_spec(layout, existing, child)?;
            continue;
        }
        // A second block for one variant set would hide the variants of the first.
        if let Step::Variant { set, name } = step {
            let of_set = |other: &Step| matches!(other, Step::Variant { set: s, .. } if s == set);
            if spec.children.iter().any(|(other, _)| of_set(other)) {
                let message = format!("the layer has no variant {set}={name} here");
                return Err(TextError::at(layout.text, spec.start, message));
            }
        }
        let mut lines = new_spec(step, child);
        if !std::mem::take(&mut is_first) {
            lines.insert(0, String::new());
        }
        layout.add_lines(spec.last_end, indent.to_vec(), lines);
    }
    Ok(())
}

fn patch_spec(layout: &mut Layout, spec: &Spec, patch: &SpecPatch) -> Result<()> {
    if let Some(type_name) = patch.define.as_ref().filter(|_| !spec.heading.is_empty()) {
        set_value(layout, &spec.heading, &format!("def {type_name}"));
    }
    patch_metadata(layout, spec, patch)?;

    let prims = spec.children.iter().map(|(_, child)| &child.heading);
    let properties = spec.properties.statements.iter().map(|s| &s.span);
    let spans = properties.chain(prims).filter(|span| !span.is_empty());
    let first = spans.map(|span| span.start).min();
    let indent = layout.indent_inside(spec.properties.start, first);
    for property in in_order(&patch.properties) {
        set_property(layout, &spec.properties, property, &indent);
    }
    patch_children(layout, spec, patch, &indent)
}

/// In the order that USD writes properties; of two with one name, the later one.
fn in_order(properties: &[Property]) -> Vec<&Property> {
    let mut sorted: Vec<&Property> = properties.iter().rev().collect();
    sorted.sort_by_key(|property| (property.name.to_lowercase(), &property.name));
    sorted.dedup_by_key(|property| &property.name);
    sorted
}

fn new_spec(step: &Step, patch: &SpecPatch) -> Vec<String> {
    let heading = match (step, &patch.define) {
        (Step::Prim(name), Some(type_name)) => format!("def {type_name} \"{name}\""),
        (Step::Prim(name), None) => format!("over \"{name}\""),
        (Step::Variant { name, .. }, _) => format!("\"{name}\""),
    };
    let mut lines = match metadata_lines(patch) {
        items if items.is_empty() => vec![heading],
        items => enclose(&format!("{heading} ("), &items, ")"),
    };
    let line = |p: &Property| format!("{} {} = {}", p.declaration, p.name, p.value);
    let mut body: Vec<String> = in_order(&patch.properties).into_iter().map(line).collect();
    for (step, child) in &patch.children {
        if !body.is_empty() {
            body.push(String::new());
        }
        body.extend(new_spec(step, child));
    }
    lines.extend(enclose("{", &body, "}"));
    match step {
        Step::Prim(_) => lines,
        Step::Variant { set, .. } => enclose(&format!("variantSet \"{set}\" = {{"), &lines, "}"),
    }
}

/// A type without its role and precision: `point3f` and `double3` hold the same text.
fn shape(type_name: &[u8]) -> String {
    let name = String::from_utf8_lossy(type_name).replace(char::is_whitespace, "");
    let (element, array) = name.split_at(name.find('[').unwrap_or(name.len()));
    let element = match element {
        "double" => "float",
        "double3" | "point3f" | "point3d" | "vector3f" | "vector3d" => "float3",
        "quatd" => "quatf",
        other => other,
    };
    format!("{element}{array}")
}

fn set_property(layout: &mut Layout, block: &Block, property: &Property, indent: &[u8]) {
    let text = layout.text;
    let Property { name, value, .. } = property;
    let existing: Vec<&Statement> = block
        .statements
        .iter()
        .filter(|s| s.name == *name)
        .collect();
    let Some(last) = existing.last() else {
        let lowercase = name.to_lowercase();
        let mut statements = block.statements.iter();
        let before = statements.rfind(|s| s.name.to_lowercase() <= lowercase);
        let end = before.map_or(block.start, |before| before.span.end);
        let line = format!("{} {name} = {value}", property.declaration);
        return layout.add_lines(end, indent.to_vec(), vec![line]);
    };

    // The authored type stays if it can hold the value. All statements of a name must agree on it.
    let wanted = property.declaration.rsplit(' ').next().unwrap_or_default();
    let fits = |s: &Statement| shape(&text[s.type_name.clone()]) == shape(wanted.as_bytes());
    for statement in existing.iter().filter(|s| !fits(s)) {
        layout.replace(statement.type_name.clone(), wanted);
    }

    let plain = existing.iter().rfind(|s| !s.has_suffix);
    match plain.filter(|s| s.operation.is_none()) {
        Some(Statement {
            value: Some(old), ..
        }) => set_value(layout, old, value),
        Some(bare) => layout.replace(bare.name_end..bare.name_end, format!(" = {value}")),
        None => {
            let words = tokens(text, last.declaration.start..last.type_name.start);
            let qualifiers: String = words.map(|word| content(text, &word) + " ").collect();
            let authored = tokens(text, last.type_name.clone()).map(|part| content(text, &part));
            let type_name = if fits(last) {
                authored.collect()
            } else {
                wanted.to_owned()
            };
            let line = format!("{qualifiers}{type_name} {name} = {value}");
            layout.add_lines(last.span.end, indent.to_vec(), vec![line]);
        }
    }
}

fn set_value(layout: &mut Layout, old: &Span, new: &str) {
    if !replace_tokens(layout, old, new) {
        layout.replace(old.clone(), new);
    }
}

/// Where `new` has the form of `old`, replaces only the tokens that say something else. That
/// keeps the comments and line breaks inside an array, and `1.0` where `1` is wanted.
fn replace_tokens(layout: &mut Layout, old: &Span, new: &str) -> bool {
    let (text, new) = (layout.text, new.as_bytes());
    let wanted: Vec<Token> = tokens(new, 0..new.len()).collect();
    let found: Vec<Token> = tokens(text, old.clone()).take(wanted.len() + 1).collect();
    if !found
        .iter()
        .map(|t| t.kind)
        .eq(wanted.iter().map(|t| t.kind))
    {
        return false;
    }
    for (found, wanted) in found.into_iter().zip(wanted) {
        let (said, meant) = (content(text, &found), content(new, &wanted));
        let numbers = said.parse::<f64>().ok().zip(meant.parse::<f64>().ok());
        let same_number = found.kind == Kind::Word && numbers.is_some_and(|(a, b)| a == b);
        if said != meant && !same_number {
            layout.replace(found.span, &new[wanted.span]);
        }
    }
    true
}
