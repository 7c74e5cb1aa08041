//! Finds the specs, metadata and properties of a usda layer, and the bytes that each one spans.

use super::lexer::{Kind, Lexer, Span, TextError, Token, comment_end, content};
use super::patch::Step;

/// Prims and variants may nest this deep. A long kinematic chain authored as nested prims reaches 50.
pub const MAX_DEPTH: usize = 256;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const LIST_OPERATIONS: [&str; 5] = ["prepend", "append", "add", "delete", "reorder"];

type Result<T> = std::result::Result<T, TextError>;

/// One statement: a property, an item of metadata or an entry of a dictionary.
#[derive(Debug)]
pub struct Statement {
    pub span: Span,
    /// `prepend`, `delete` and so on.
    pub operation: Option<&'static str>,
    /// From `custom` or `uniform` to the end of the type. Empty for metadata.
    pub declaration: Span,
    /// The type, or `rel`. Empty for metadata.
    pub type_name: Span,
    /// Empty for a bare string among metadata.
    pub name: String,
    pub name_end: usize,
    /// The name goes on with `.timeSamples`, `.connect` or the like.
    pub has_suffix: bool,
    pub value: Option<Span>,
}

/// Statements between brackets.
#[derive(Debug, Default)]
pub struct Block {
    /// Just after the opening bracket.
    pub start: usize,
    pub statements: Vec<Statement>,
}

impl Block {
    /// Where a statement can be added after all others.
    pub fn last_end(&self) -> usize {
        self.statements.last().map_or(self.start, |s| s.span.end)
    }

    /// The statement of that name that counts: USD lets a later one replace an earlier one.
    pub fn last_named(&self, name: &str) -> Option<&Statement> {
        self.statements.iter().rfind(|s| s.name == name)
    }
}

/// A prim, a variant, or the layer as a whole.
#[derive(Debug, Default)]
pub struct Spec {
    /// Of `def`, `over` or `class`; of a variant's name; of the layer's first line.
    pub start: usize,
    /// The specifier and the type, if there is one. Empty for a variant and for the layer.
    pub heading: Span,
    /// Where metadata would go.
    pub name_end: usize,
    pub metadata: Option<Block>,
    pub properties: Block,
    pub children: Vec<(Step, Spec)>,
    /// Where the last thing in the body ends, or the body starts if it is empty.
    pub last_end: usize,
}

/// Whether these are the bytes of a text layer, rather than of a binary one or an archive.
pub fn is_text_layer(bytes: &[u8]) -> bool {
    let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    text.starts_with(b"#usda")
}

pub fn scan(text: &[u8]) -> Result<Spec> {
    if !is_text_layer(text) {
        return Err(TextError::at(text, 0, "a text layer starts with `#usda`"));
    }
    let start = text.len() - text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).len();
    let header_end = comment_end(text, start).unwrap_or(text.len());
    let mut lexer = Lexer::new(text, header_end);
    let mut layer = Spec {
        name_end: header_end,
        metadata: metadata(&mut lexer)?,
        ..Spec::default()
    };
    body(&mut lexer, &mut layer, Kind::End, 0)?;
    Ok(layer)
}

/// The entries of the dictionary that starts at `offset`.
pub fn dictionary(text: &[u8], offset: usize) -> Result<Block> {
    let mut lexer = Lexer::new(text, offset);
    lexer.expect(Kind::Mark(b'{'), "a dictionary")?;
    block(&mut lexer, b'}', property)
}

fn metadata(lexer: &mut Lexer) -> Result<Option<Block>> {
    let opened = lexer.take_if(Kind::Mark(b'('))?;
    opened.map(|_| block(lexer, b')', item)).transpose()
}

fn block(
    lexer: &mut Lexer,
    closing: u8,
    statement: fn(&mut Lexer) -> Result<Statement>,
) -> Result<Block> {
    let start = lexer.offset;
    let mut statements = Vec::new();
    while lexer.take_if(Kind::Mark(closing))?.is_none() {
        if lexer.take_if(Kind::Mark(b';'))?.is_none() {
            statements.push(statement(lexer)?);
        }
    }
    Ok(Block { start, statements })
}

fn body(lexer: &mut Lexer, spec: &mut Spec, closing: Kind, depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return lexer.fail(lexer.offset, format!("prims nest over {MAX_DEPTH} deep"));
    }
    spec.properties.start = lexer.offset;
    loop {
        spec.last_end = lexer.offset;
        let next = lexer.peek()?;
        match lexer.bytes(&next) {
            _ if next.kind == closing => return lexer.take().map(drop),
            b"" => return lexer.fail(spec.start, "the file ends before this prim does"),
            b";" => lexer.offset = next.span.end,
            b"def" | b"over" | b"class" => {
                let specifier = lexer.take()?;
                lexer.take_if(Kind::Word)?;
                let heading = specifier.span.start..lexer.offset;
                let (name, child) = named_spec(lexer, heading, depth)?;
                spec.children.push((Step::Prim(name), child));
            }
            b"variantSet" => variant_set(lexer, spec, depth)?,
            b"reorder" if is_ordering(lexer)? => drop(item(lexer)?),
            _ if depth == 0 => return lexer.fail(next.span.start, "expected a prim"),
            _ => spec.properties.statements.push(property(lexer)?),
        }
    }
}

/// Tells `reorder nameChildren = …` from `reorder rel name = …`.
fn is_ordering(lexer: &Lexer) -> Result<bool> {
    let mut ahead = lexer.clone();
    ahead.take()?;
    ahead.take()?;
    Ok(ahead.take()?.kind == Kind::Mark(b'='))
}

/// What prims and variants share: a name, metadata and a body.
fn named_spec(lexer: &mut Lexer, heading: Span, depth: usize) -> Result<(String, Spec)> {
    let name = lexer.expect(Kind::String, "a name in quotes")?;
    let mut spec = Spec {
        start: heading.start,
        heading,
        name_end: name.span.end,
        metadata: metadata(lexer)?,
        ..Spec::default()
    };
    lexer.expect(Kind::Mark(b'{'), "`{`")?;
    body(lexer, &mut spec, Kind::Mark(b'}'), depth + 1)?;
    Ok((content(lexer.text, &name), spec))
}

fn variant_set(lexer: &mut Lexer, owner: &mut Spec, depth: usize) -> Result<()> {
    lexer.take()?;
    let set = lexer.expect(Kind::String, "the variant set's name in quotes")?;
    lexer.expect(Kind::Mark(b'='), "`=`")?;
    lexer.expect(Kind::Mark(b'{'), "`{`")?;
    while lexer.take_if(Kind::Mark(b'}'))?.is_none() {
        let start = lexer.peek()?.span.start;
        let (name, variant) = named_spec(lexer, start..start, depth)?;
        let set = content(lexer.text, &set);
        owner.children.push((Step::Variant { set, name }, variant));
    }
    Ok(())
}

fn operation(lexer: &mut Lexer) -> Result<Option<&'static str>> {
    let mut ahead = lexer.clone();
    let word = ahead.take()?;
    let mut known = LIST_OPERATIONS.into_iter();
    let found = known.find(|name| name.as_bytes() == lexer.bytes(&word));
    if found.is_none() || ahead.peek()?.kind != Kind::Word {
        return Ok(None);
    }
    *lexer = ahead;
    Ok(found)
}

/// `[operation] key = value`, or a bare string.
fn item(lexer: &mut Lexer) -> Result<Statement> {
    let start = lexer.peek()?.span.start;
    let operation = operation(lexer)?;
    let name = match lexer.take_if(Kind::String)? {
        Some(_) => String::new(),
        None => content(lexer.text, &lexer.expect(Kind::Word, "metadata or `)`")?),
    };
    let name_end = lexer.offset;
    let value = assignment(lexer)?;
    if value.is_none() && !name.is_empty() {
        return lexer.fail(name_end, "expected `=`");
    }
    Ok(Statement {
        span: start..lexer.offset,
        operation,
        declaration: start..start,
        type_name: start..start,
        name,
        name_end,
        has_suffix: false,
        value,
    })
}

/// `[operation] [custom] [uniform] type name[.suffix] [= value] [(metadata)]`
fn property(lexer: &mut Lexer) -> Result<Statement> {
    let start = lexer.peek()?.span.start;
    let operation = operation(lexer)?;
    let mut type_name = lexer.expect(Kind::Word, "a property, a prim or `}`")?;
    let declaration_start = type_name.span.start;
    while let b"custom" | b"uniform" | b"varying" | b"config" = lexer.bytes(&type_name) {
        type_name = lexer.expect(Kind::Word, "a type")?;
    }
    if lexer.take_if(Kind::Mark(b'['))?.is_some() {
        lexer.expect(Kind::Mark(b']'), "`]`")?;
    }
    let type_end = lexer.offset;
    let name = match lexer.take_if(Kind::String)? {
        Some(key) => key,
        None => lexer.expect(Kind::Word, "a name")?,
    };
    let mut written = content(lexer.text, &name);
    // Blanks may stand on either side of the dot.
    let mut has_suffix = name.kind == Kind::Word && written.contains('.');
    while lexer.text[lexer.offset - 1] == b'.' || lexer.bytes(&lexer.peek()?).starts_with(b".") {
        lexer.expect(Kind::Word, "`timeSamples`, `spline` or `connect`")?;
        has_suffix = true;
    }
    if has_suffix {
        written.truncate(written.find('.').unwrap_or(written.len()));
    }
    let name_end = lexer.offset;
    let value = assignment(lexer)?;
    Ok(Statement {
        span: start..lexer.offset,
        operation,
        declaration: declaration_start..type_end,
        type_name: type_name.span.start..type_end,
        name: written,
        name_end,
        has_suffix,
        value,
    })
}

/// `[= value] [(…)]`, where the brackets hold a property's metadata or an arc's time offset.
fn assignment(lexer: &mut Lexer) -> Result<Option<Span>> {
    let equals = lexer.take_if(Kind::Mark(b'='))?;
    let value = equals.map(|_| value(lexer)).transpose()?;
    if let Some(opening) = lexer.take_if(Kind::Mark(b'('))? {
        skip_group(lexer, &opening)?;
    }
    Ok(value)
}

fn value(lexer: &mut Lexer) -> Result<Span> {
    let first = lexer.take()?;
    match first.kind {
        Kind::Mark(b'(' | b'[' | b'{') => skip_group(lexer, &first)?,
        Kind::Asset => {
            lexer.take_if(Kind::Path)?;
        }
        Kind::Word if lexer.bytes(&first) == b"edit" => {
            if let Some(opening) = lexer.take_if(Kind::Mark(b'['))? {
                skip_group(lexer, &opening)?;
            }
        }
        Kind::Word | Kind::String | Kind::Path => {}
        Kind::Mark(_) | Kind::End => return lexer.fail(first.span.start, "expected a value"),
    }
    Ok(first.span.start..lexer.offset)
}

/// Moves past the bracket that closes `opening`. Values nest without recursion, so without limit.
fn skip_group(lexer: &mut Lexer, opening: &Token) -> Result<()> {
    let mut open = vec![lexer.text[opening.span.start]];
    while let Some(&innermost) = open.last() {
        let token = lexer.take()?;
        match (innermost, token.kind) {
            (_, Kind::Mark(bracket @ (b'(' | b'[' | b'{'))) => open.push(bracket),
            (b'(', Kind::Mark(b')')) | (b'[', Kind::Mark(b']')) | (b'{', Kind::Mark(b'}')) => {
                open.pop();
            }
            (_, Kind::Mark(b')' | b']' | b'}')) => {
                return lexer.fail(token.span.start, "this closes another kind of bracket");
            }
            (_, Kind::End) => return lexer.fail(opening.span.start, "this bracket never closes"),
            _ => {}
        }
    }
    Ok(())
}
