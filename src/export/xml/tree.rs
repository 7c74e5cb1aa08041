//! The elements of an XML file, each with its place in the text.

use std::ops::Range;
use std::path::{Path, PathBuf};

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::document::read_text;
use crate::paths;

const MOST_BYTES: u64 = 64 << 20;
const MOST_DEPTH: usize = 512;
const MOST_FILES: usize = 256;

pub(super) struct File {
    pub path: PathBuf,
    pub text: String,
    /// Index of its outermost element.
    pub root: usize,
    /// Index of the `<include>` that names it.
    pub included_by: Option<usize>,
    /// What its declaration says of the encoding, if that is not UTF-8.
    pub other_encoding: Option<Range<usize>>,
}

pub(super) struct Attribute {
    pub name: Range<usize>,
    /// Between the quotes.
    pub span: Range<usize>,
    value: String,
}

pub(super) struct Node {
    pub file: usize,
    pub tag: String,
    pub attributes: Vec<Attribute>,
    /// The start tag.
    pub head: Range<usize>,
    /// The end tag. Empty for an element that closes itself.
    pub tail: Range<usize>,
    parent: Option<usize>,
    /// With those of an included file in the place of its `<include>`.
    children: Vec<usize>,
}

#[derive(Default)]
pub struct Tree {
    pub(super) files: Vec<File>,
    pub(super) nodes: Vec<Node>,
}

impl Tree {
    /// With `follows_includes`, MuJoCo's `<include file="…"/>` stands for that file's elements.
    pub fn read(path: &Path, follows_includes: bool) -> Result<Self> {
        let mut tree = Self::default();
        tree.add_file(path, None)?;
        let mut next = 0;
        while follows_includes && next < tree.nodes.len() {
            if tree.nodes[next].tag == "include" {
                tree.include(next)?;
            }
            next += 1;
        }
        Ok(tree)
    }

    pub fn root(&self) -> Element<'_> {
        self.element(self.files[0].root)
    }

    pub fn path(&self) -> &Path {
        &self.files[0].path
    }

    pub(super) fn element(&self, index: usize) -> Element<'_> {
        Element { tree: self, index }
    }

    fn include(&mut self, index: usize) -> Result<()> {
        let element = self.element(index);
        let (Some(name), Some(parent)) = (element.attribute("file"), self.nodes[index].parent)
        else {
            return element.fault("an <include> needs a file").fail();
        };
        // MuJoCo looks beside the main file, and then beside the one that includes.
        let beside = |file: usize| self.files[file].path.with_file_name("").join(name);
        let path = Some(beside(0))
            .filter(|path| path.exists())
            .unwrap_or_else(|| beside(self.nodes[index].file));
        if (self.files.iter()).any(|file| paths::real(&file.path) == paths::real(&path)) {
            return element.fault(format!("{name} is included twice")).fail();
        }
        if self.files.len() == MOST_FILES {
            let message = format!("at most {MOST_FILES} files may be included");
            return element.fault(message).fail();
        }
        let root = self.add_file(&path, Some(index))?;
        let included = std::mem::take(&mut self.nodes[root].children);
        for &child in &included {
            self.nodes[child].parent = Some(parent);
        }
        let siblings = &mut self.nodes[parent].children;
        if let Some(place) = siblings.iter().position(|&own| own == index) {
            siblings.splice(place..=place, included);
        }
        Ok(())
    }

    /// Returns the index of its outermost element.
    fn add_file(&mut self, path: &Path, included_by: Option<usize>) -> Result<usize> {
        let text = read_text(path, "robot description", MOST_BYTES)?;
        let (file, root) = (self.files.len(), self.nodes.len());
        let fault = |at: usize, cause: &str| fault_in(path, &text, at, cause);
        let (mut reader, mut open) = (Reader::from_str(&text), Vec::<usize>::new());
        let mut other_encoding = None;
        loop {
            let start = reader.buffer_position() as usize;
            let event = (reader.read_event())
                .map_err(|cause| fault(reader.error_position() as usize, &cause.to_string()))?;
            let end = reader.buffer_position() as usize;
            match &event {
                Event::Start(tag) | Event::Empty(tag) => {
                    let (index, parent) = (self.nodes.len(), open.last().copied());
                    if open.len() == MOST_DEPTH {
                        return fault(start, &format!("elements may be {MOST_DEPTH} deep")).fail();
                    }
                    match parent {
                        Some(parent) => self.nodes[parent].children.push(index),
                        None if index > root => return fault(start, "a second root").fail(),
                        None => {}
                    }
                    self.nodes.push(Node {
                        file,
                        tag: text[place_in(&text, tag.name().as_ref())].to_owned(),
                        attributes: attributes(&text, tag).map_err(|own| fault(start, &own))?,
                        head: start..end,
                        tail: end..end,
                        parent,
                        children: Vec::new(),
                    });
                    open.extend(matches!(event, Event::Start(_)).then_some(index));
                }
                Event::End(_) => open.pop().into_iter().for_each(|index| {
                    self.nodes[index].tail = start..end;
                }),
                Event::Decl(declaration) => {
                    let named = declaration.encoding().and_then(|own| own.ok());
                    let other = named.filter(|own| !own.eq_ignore_ascii_case(b"utf-8"));
                    other_encoding = other.map(|own| place_in(&text, &own));
                }
                Event::Eof => break,
                _ => {}
            }
        }
        if let Some(unclosed) = open.last().map(|&index| &self.nodes[index]) {
            let message = format!("<{}> is never closed", unclosed.tag);
            return fault(unclosed.head.start, &message).fail();
        }
        if self.nodes.len() == root {
            return fault(0, "there is no XML element").fail();
        }
        self.files.push(File {
            path: path.to_owned(),
            text,
            root,
            included_by,
            other_encoding,
        });
        Ok(root)
    }
}

/// Where a slice that the reader has borrowed from `text` lies in it.
fn place_in(text: &str, part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn attributes(text: &str, tag: &BytesStart) -> Result<Vec<Attribute>, String> {
    let mut all = Vec::new();
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(|cause| cause.to_string())?;
        let span = place_in(text, &attribute.value);
        let value = unescape(&text[span.clone()]).map_err(|cause| cause.to_string())?;
        all.push(Attribute {
            name: place_in(text, attribute.key.as_ref()),
            value: value.into_owned(),
            span,
        });
    }
    Ok(all)
}

fn fault_in(path: &Path, text: &str, at: usize, message: &str) -> Diagnostic {
    let before = text.as_bytes().iter().take(at);
    Diagnostic::error(Code::Xml, message)
        .file(path)
        .line(1 + before.filter(|&&byte| byte == b'\n').count())
        .remedy("mend the file, so that the tool that it is for loads it")
}

#[derive(Clone, Copy)]
pub struct Element<'a> {
    tree: &'a Tree,
    pub(super) index: usize,
}

impl<'a> Element<'a> {
    pub(super) fn node(self) -> &'a Node {
        &self.tree.nodes[self.index]
    }

    /// Of the whole file that it is in.
    pub(super) fn text(self) -> &'a str {
        &self.tree.files[self.node().file].text
    }

    pub(super) fn stored(self, name: &str) -> Option<&'a Attribute> {
        let mut all = self.node().attributes.iter();
        all.find(|own| &self.text()[own.name.clone()] == name)
    }

    pub fn is(self, other: Self) -> bool {
        self.index == other.index
    }

    pub fn tag(self) -> &'a str {
        &self.node().tag
    }

    pub fn attribute(self, name: &str) -> Option<&'a str> {
        self.stored(name).map(|own| own.value.as_str())
    }

    pub fn children(self) -> impl DoubleEndedIterator<Item = Self> {
        let children = self.node().children.iter();
        children.map(move |&index| self.tree.element(index))
    }

    pub fn all(self, tag: &'a str) -> impl DoubleEndedIterator<Item = Self> {
        self.children().filter(move |child| child.tag() == tag)
    }

    pub fn child(self, tag: &'a str) -> Option<Self> {
        self.all(tag).next()
    }

    /// Itself, and then each element around it.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        let parent = |own: &Self| Some(own.tree.element(own.node().parent?));
        std::iter::successors(Some(self), parent)
    }

    /// `values`, with as many of the first ones replaced as the attribute has numbers.
    pub fn numbers<const N: usize>(self, name: &str, mut values: [f64; N]) -> Result<[f64; N]> {
        let words = self.attribute(name).unwrap_or("").split_whitespace();
        for (value, word) in values.iter_mut().zip(words) {
            *value = (word.parse().ok().filter(|own: &f64| !own.is_nan()))
                .ok_or_else(|| self.fault(format!("`{word}` in `{name}` is no number")))?;
        }
        Ok(values)
    }

    pub fn fault(self, message: impl AsRef<str>) -> Diagnostic {
        let path = &self.tree.files[self.node().file].path;
        fault_in(path, self.text(), self.node().head.start, message.as_ref())
    }
}
