//! Edits as the text of a new layer.

use super::Edits;
use super::prim::{PrimEdit, PrimEdits, number_text};
use super::provenance::{dictionary_lines, quoted};
use crate::diagnostic::Result;
use crate::usd::asset::{Asset, load_with};
use crate::usd::library::Overrides;
use crate::usd::options::StageOptions;
use crate::usd::stage::{Stage, Value, is_within};

/// `opening`, then the lines one level in, then `closing`.
fn block(opening: &str, lines: impl IntoIterator<Item = String>, closing: &str) -> Vec<String> {
    let indent = |line: String| {
        if line.is_empty() {
            line
        } else {
            format!("    {line}")
        }
    };
    let mut all = vec![opening.to_owned()];
    all.extend(lines.into_iter().map(indent));
    all.push(closing.to_owned());
    all
}

impl Edits {
    /// A layer that opens as the tuned stage. `sublayer` is the asset's path from that layer.
    pub fn overlay_text(
        &self,
        asset: &Asset,
        sublayer: &str,
        provenance: &serde_json::Value,
    ) -> String {
        let mut header = provenance_lines(provenance);
        header.extend(over(&asset.stage, sublayer));
        self.text(asset, header, true)
    }

    /// The asset as it would be with these edits. `overrides` are those that it was loaded with.
    pub fn preview(
        &self,
        asset: &Asset,
        options: &StageOptions,
        mut overrides: Overrides,
    ) -> Result<Asset> {
        let root = &asset.stage.root;
        let sublayer = format!(
            "./{}",
            root.file_name().unwrap_or_default().to_string_lossy()
        );
        let layer = root.with_file_name(".usdtune-preview.usda");
        let text = self.overlay_text(asset, &sublayer, &serde_json::json!({}));
        overrides.insert(layer.clone(), text.into_bytes());
        load_with(&layer, &options.fixed_to(&asset.robot.stepping), overrides)
    }

    /// The overrides alone, for a session layer or a sublayer of another scene.
    pub fn session_text(&self, asset: &Asset, provenance: &serde_json::Value) -> String {
        self.text(asset, provenance_lines(provenance), false)
    }

    /// Variants that the options selected are always repeated; `pin_variants` adds the others
    /// that the robot is made with.
    fn text(&self, asset: &Asset, header: Vec<String>, pin_variants: bool) -> String {
        let mut edits = PrimEdits(
            self.prims
                .iter()
                .map(|prim| (prim.path.clone(), prim.clone()))
                .collect(),
        );
        for variant in &asset.variants {
            let holds_robot = asset
                .robot
                .links
                .iter()
                .any(|link| is_within(&link.path, &variant.prim));
            let in_instance = asset.stage.instances_above(&variant.prim).next().is_some();
            if let Some(selection) = &variant.selection
                && (variant.requested || pin_variants && holds_robot && !in_instance)
            {
                edits
                    .prim(&variant.prim)
                    .variants
                    .insert(variant.set.clone(), selection.clone());
            }
        }
        edits.open_instances(&asset.stage);
        format!(
            "#usda 1.0\n{}\n{}",
            block("(", header, ")").join("\n"),
            prims_text(&edits)
        )
    }
}

/// The metadata of a layer that has `stage` as its sublayer and opens as that stage does.
fn over(stage: &Stage, sublayer: &str) -> Vec<String> {
    let mut header = Vec::new();
    header.extend(
        stage
            .metadata
            .iter()
            .filter_map(|(key, value)| match value {
                Value::Number(number) => {
                    Some(format!("{key} = {}", number_text(*number, "double")))
                }
                Value::Text(text) => Some(format!("{key} = {}", quoted(text))),
                _ => None,
            }),
    );
    let fence = if sublayer.contains('@') { "@@@" } else { "@" };
    header.extend(block(
        "subLayers = [",
        [format!("{fence}{sublayer}{fence}")],
        "]",
    ));
    header
}

/// A text layer that opens as `stage` does, given the name of that stage's root layer beside it.
pub fn stand_in_text(stage: &Stage, original: &str) -> String {
    let header = block("(", over(stage, &format!("./{original}")), ")");
    format!("#usda 1.0\n{}\n", header.join("\n"))
}

fn provenance_lines(provenance: &serde_json::Value) -> Vec<String> {
    let record = block("dictionary usdtune = {", dictionary_lines(provenance), "}");
    block("customLayerData = {", record, "}")
}

/// The prims of a layer, each after an empty line.
pub fn prims_text(edits: &PrimEdits) -> String {
    let mut prims: Vec<(Vec<&str>, &PrimEdit)> = (edits.0.values())
        .map(|edit| (edit.path.split('/').skip(1).collect(), edit))
        .collect();
    prims.sort_by(|a, b| a.0.cmp(&b.0));
    children(&prims, 0)
        .iter()
        .map(|line| format!("{line}\n"))
        .collect()
}

/// `prims` are sorted, and their paths agree in the first `depth` names.
fn children(prims: &[(Vec<&str>, &PrimEdit)], depth: usize) -> Vec<String> {
    let untouched = PrimEdit::default();
    let mut lines = Vec::new();
    for family in prims.chunk_by(|a, b| a.0[depth] == b.0[depth]) {
        let (edit, below) = match family {
            [(names, edit), below @ ..] if names.len() == depth + 1 => (*edit, below),
            _ => (&untouched, family),
        };
        let specifier = edit
            .define
            .as_ref()
            .map_or("over".to_owned(), |kind| format!("def {kind}"));
        let heading = format!("{specifier} {}", quoted(family[0].0[depth]));
        lines.push(String::new());
        match metadata(edit) {
            items if items.is_empty() => lines.push(heading),
            items => lines.extend(block(&format!("{heading} ("), items, ")")),
        }
        let attributes = (edit.attributes.iter())
            .map(|a| format!("{} {} = {}", a.declaration(), a.name, a.value));
        let relationships =
            (edit.relationships.iter()).map(|r| format!("rel {} = <{}>", r.name, r.target));
        let body = attributes
            .chain(relationships)
            .chain(children(below, depth + 1));
        lines.extend(block("{", body.skip_while(String::is_empty), "}"));
    }
    lines
}

fn metadata(edit: &PrimEdit) -> Vec<String> {
    let mut items = Vec::new();
    if edit.deactivate {
        items.push("active = false".to_owned());
    }
    for (operation, schemas) in [
        ("delete", &edit.removed_schemas),
        ("prepend", &edit.schemas),
    ] {
        if !schemas.is_empty() {
            let names: Vec<String> = schemas.iter().map(|name| quoted(name)).collect();
            items.push(format!("{operation} apiSchemas = [{}]", names.join(", ")));
        }
    }
    if edit.deinstance {
        items.push("instanceable = false".to_owned());
    }
    if !edit.variants.is_empty() {
        let selections = (edit.variants.iter())
            .map(|(set, name)| format!("string {} = {}", quoted(set), quoted(name)));
        items.extend(block("variants = {", selections, "}"));
    }
    items
}
