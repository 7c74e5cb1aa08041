//! A flat list of a layer's prims, cheap enough to make of a scene with a million.

use super::lexer::{Kind, Lexer, Span, TextError, content};

/// One prim spec. A variant's contents count as its prim's.
#[derive(Debug, Default)]
pub struct Entry {
    /// Without variant selections.
    pub path: String,
    /// Index into the outline's entries.
    pub parent: Option<usize>,
    /// Its text with all that is below it. Empty in a binary layer.
    pub span: Span,
    pub is_class: bool,
    pub type_name: String,
    /// It applies a collision schema.
    pub collides: bool,
    /// The asset and prim paths of its references, payloads and inherits, run together.
    pub arcs: String,
    /// The prims that those arcs name without an asset.
    pub internal_arcs: Vec<String>,
    /// Of its relationships, other than material bindings.
    pub targets: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Outline {
    /// Parents come before their children.
    pub entries: Vec<Entry>,
    pub default_prim: Option<String>,
}

/// `target` as seen from the prim at `from`, without any property.
fn absolute(target: &str, from: &str) -> String {
    let mut path = if target.starts_with('/') { "" } else { from }.to_owned();
    for step in target.split('/') {
        match (step, step.split('.').next().unwrap_or_default()) {
            ("..", _) => path.truncate(path.rfind('/').unwrap_or(0)),
            (_, "") => {}
            (_, name) => path.extend(["/", name]),
        }
    }
    path
}

/// Goes by tokens alone, and leaves it to a parser to find faults of grammar.
pub fn outline(text: &[u8]) -> Result<Outline, TextError> {
    let (mut outline, mut lexer) = (Outline::default(), Lexer::new(text, 0));
    // For each open brace, the prim whose body it is.
    let mut braces: Vec<Option<usize>> = Vec::new();
    let (mut current, mut awaits_body) = (None, false);
    let (mut parentheses, mut word, mut previous) = (0usize, &b""[..], Kind::End);
    loop {
        let token = lexer.take()?;
        let entries = &mut outline.entries;
        let entry: Option<&mut Entry> = current.map(|index| &mut entries[index]);
        let is_arc = || {
            matches!(
                word,
                b"references" | b"payload" | b"inherits" | b"specializes"
            )
        };
        let source = || String::from_utf8_lossy(lexer.bytes(&token));
        match (token.kind, entry) {
            (Kind::End, _) => return Ok(outline),
            (Kind::Mark(b'('), _) => parentheses += 1,
            (Kind::Mark(b')'), _) => parentheses = parentheses.saturating_sub(1),
            (Kind::Mark(b'{'), _) if parentheses == 0 => {
                braces.push(current.filter(|_| std::mem::take(&mut awaits_body)));
            }
            (Kind::Mark(b'}'), Some(entry)) if parentheses == 0 => {
                let closed = braces.pop().flatten();
                if closed == current {
                    (entry.span.end, current) = (token.span.end, entry.parent);
                }
            }
            (Kind::Word, parent) => {
                word = lexer.bytes(&token);
                let is_specifier = |word: &[u8]| matches!(word, b"def" | b"over" | b"class");
                if parentheses == 0 && is_specifier(word) {
                    let mut ahead = lexer.clone();
                    let kind = ahead.take_if(Kind::Word)?;
                    let is_type = kind
                        .as_ref()
                        .is_none_or(|kind| !is_specifier(ahead.bytes(kind)));
                    if let Some(name) = ahead.take_if(Kind::String)?.filter(|_| is_type) {
                        let above = parent.map_or("", |parent| &parent.path);
                        let path = format!("{above}/{}", content(text, &name));
                        entries.push(Entry {
                            path,
                            parent: current,
                            span: token.span.start..text.len(),
                            is_class: word == b"class",
                            type_name: kind.map(|kind| content(text, &kind)).unwrap_or_default(),
                            ..Entry::default()
                        });
                        (current, awaits_body, lexer) = (Some(entries.len() - 1), true, ahead);
                    }
                }
            }
            (Kind::String, None) if word == b"defaultPrim" && previous == Kind::Mark(b'=') => {
                outline.default_prim = Some(absolute(&content(text, &token), ""));
            }
            (Kind::String, Some(entry)) if word == b"apiSchemas" => {
                entry.collides |= source().contains("CollisionAPI");
            }
            (Kind::Asset, Some(entry)) if is_arc() => entry.arcs += &source(),
            (Kind::Path, Some(entry)) => {
                let target = absolute(source().trim_matches(['<', '>']), &entry.path);
                if is_arc() {
                    entry.arcs += &target;
                    entry
                        .internal_arcs
                        .extend((previous != Kind::Asset).then_some(target));
                } else if !word.starts_with(b"material:") {
                    entry.targets.push(target);
                }
            }
            _ => {}
        }
        previous = token.kind;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prims_are_found_with_their_arcs_and_targets() {
        let text = r#"#usda 1.0
            (defaultPrim = "World")
            def "World" {
                float x.timeSamples = { 0: 1 }
                variantSet "kind" = { "a" (references = @a.usd@</A>) {
                    def Cube "box" (apiSchemas = ["PhysicsCollisionAPI"]) { string class = "def" }
                } }
                def PhysicsFixedJoint "weld" (inherits = </Base>) {
                    rel physics:body0 = <../box>
                    rel material:binding = </Paint>
                }
            }
            class "Base" {}"#;
        let found = outline(text.as_bytes()).unwrap();
        let [world, cube, weld, base] = &found.entries[..] else {
            panic!("{found:?}")
        };
        assert_eq!(found.default_prim.as_deref(), Some("/World"));
        assert_eq!((&*world.arcs, world.internal_arcs.len()), ("@a.usd@/A", 0));
        assert!(cube.collides && cube.path == "/World/box" && cube.parent == Some(0));
        assert!(text[cube.span.clone()].ends_with(r#""def" }"#));
        assert_eq!(
            [&weld.targets, &weld.internal_arcs],
            [&["/World/box"], &["/Base"]]
        );
        assert!(base.is_class && base.parent.is_none());
    }
}
