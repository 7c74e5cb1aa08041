//! Edits of attributes and new elements, as replacements of text.

use std::collections::BTreeSet;
use std::ops::Range;

use super::tree::{Element, Tree};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::paths;

pub struct Splices<'a> {
    tree: &'a Tree,
    /// For each file: what is replaced, and by what.
    edits: Vec<Vec<(Range<usize>, String)>>,
}

impl<'a> Splices<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            edits: vec![Vec::new(); tree.files.len()],
        }
    }

    /// `value` must need no escapes. Words of the old value beyond as many as it has stay.
    pub fn set(&mut self, element: Element, name: &str, value: &str) {
        let node = element.node();
        let edit = match element.stored(name) {
            Some(old) => {
                let words = element.text()[old.span.clone()].split_whitespace();
                let rest = words.skip(value.split_whitespace().count());
                let all: Vec<&str> = [value].into_iter().chain(rest).collect();
                (old.span.clone(), all.join(" "))
            }
            None => {
                let after_tag = node.head.start + 1 + node.tag.len();
                let end = (node.attributes.last()).map_or(after_tag, |own| own.span.end + 1);
                (end..end, format!(" {name}=\"{value}\""))
            }
        };
        self.edits[node.file].push(edit);
    }

    pub fn remove(&mut self, element: Element, name: &str) {
        if let Some(old) = element.stored(name) {
            let start = element.text()[..old.name.start].trim_end().len();
            self.edits[element.node().file].push((start..old.span.end + 1, String::new()));
        }
    }

    /// Puts `lines` of XML first in an element, indented like what it holds. An element that closes
    /// itself takes this only once.
    pub fn insert(&mut self, parent: Element, lines: &[String]) {
        let (node, text) = (parent.node(), parent.text());
        let inside = &text[node.head.end..node.tail.start];
        let gap = &inside[..inside.len() - inside.trim_start().len()];
        let last_line = gap.rfind("\r\n").or(gap.rfind('\n')).unwrap_or(0);
        let new: String = (lines.iter().flat_map(|line| [&gap[last_line..], line])).collect();
        self.edits[node.file].push(if node.tail.is_empty() {
            let closed = format!(">{new}</{}>", node.tag);
            (node.head.end - "/>".len()..node.head.end, closed)
        } else {
            (node.head.end..node.head.end, new)
        });
    }

    /// The main file's new text. An included file that changes stands in place of its `<include>`,
    /// which a finding says.
    pub fn finish(mut self) -> Result<(String, Option<Diagnostic>)> {
        let (files, nodes) = (&self.tree.files, &self.tree.nodes);
        let mut inlined = BTreeSet::new();
        // A file comes after the one that includes it.
        for (index, file) in files.iter().enumerate().rev() {
            let Some(include) = file.included_by.filter(|_| !self.edits[index].is_empty()) else {
                continue;
            };
            self.check_movable(index)?;
            let (root, include) = (&nodes[file.root], &nodes[include]);
            let contents = self.edited(index, root.head.end..root.tail.start);
            let whole = include.head.start..include.tail.end;
            self.edits[include.file].push((whole, contents.trim().to_owned()));
            inlined.insert(file.path.to_string_lossy());
        }
        // The text is printed as UTF-8, whatever it was read as.
        let encoding = files[0].other_encoding.clone();
        self.edits[0].extend(encoding.map(|span| (span, "UTF-8".to_owned())));
        let note = (!inlined.is_empty()).then(|| {
            let message = format!(
                "values change in {}, so that text stands in place of its <include>",
                name_list(inlined)
            );
            Diagnostic::note(Code::IncludeInlined, message)
                .file(&files[0].path)
                .remedy("to keep the files apart, name the included one with --into, if MuJoCo loads it by itself")
        });
        Ok((self.edited(0, 0..files[0].text.len()), note))
    }

    /// Paths in a file may count from its own folder.
    fn check_movable(&self, file: usize) -> Result<()> {
        let folder = |file: usize| paths::folder_of(&self.tree.files[file].path);
        let mut elements = (0..self.tree.nodes.len()).map(|index| self.tree.element(index));
        let has_path = |own: &Element| own.node().file == file && own.attribute("file").is_some();
        match elements.find(has_path).filter(|_| folder(file) != folder(0)) {
            Some(element) => element
                .fault("values change in this included file, whose paths would not hold in the main one")
                .remedy("name this file with --into")
                .fail(),
            None => Ok(()),
        }
    }

    fn edited(&mut self, file: usize, span: Range<usize>) -> String {
        let (text, edits) = (&self.tree.files[file].text, &mut self.edits[file]);
        edits.sort_by_key(|(old, _)| (old.start, old.end));
        let (mut result, mut done) = (String::new(), span.start);
        for (old, new) in edits {
            result += &text[done..old.start];
            result += new;
            done = old.end;
        }
        result + &text[done..span.end]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn tree_of(text: &str) -> Result<Tree> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Tree::read(file.path(), false)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn edits_read_back_in_any_layout(gap in "[ \t\n]{1,3}|\r\n", quote in "['\"]", closes in any::<bool>()) {
            let end = if closes { "/>" } else { "></b>" };
            let [x, y] = ["1 2 3", "é&amp;"].map(|own| format!("{gap}={quote}{own}{quote}"));
            let text = format!("<!-- <b x='0'/> --><a>{gap}<b{gap}x{x}{gap}y{y}{gap}z='0'{gap}{end}</a>");
            let tree = tree_of(&text).unwrap();
            prop_assert_eq!(&Splices::new(&tree).finish().unwrap().0, &text);
            let (mut splices, b) = (Splices::new(&tree), tree.root().child("b").unwrap());
            splices.insert(b, &["<c/>".to_owned()]);
            splices.set(b, "w", "5");
            splices.remove(b, "z");
            splices.set(b, "x", "7");
            let tree = tree_of(&splices.finish().unwrap().0).unwrap();
            let b = tree.root().child("b").unwrap();
            let found = ["w", "x", "y", "z"].map(|name| b.attribute(name));
            prop_assert_eq!(found, [Some("5"), Some("7 2 3"), Some("é&"), None]);
            prop_assert!(b.child("c").is_some());
        }

        #[test]
        fn any_text_is_read_or_refused(text in "(<a|<b|</a>|</b>|/>|>| x=|''|\"é\"|<!--|-->|<\\?xml |encoding=|\\?>|&){0,12}") {
            if let Ok(tree) = tree_of(&text) {
                prop_assert!(!tree.root().tag().is_empty() || text.contains("<>"));
            }
        }
    }
}
