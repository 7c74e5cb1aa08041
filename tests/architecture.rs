//! Imports run one way: between the top-level modules, and between all files.
//!
//! A name counts as coming from the file that defines it, whichever files pass it on. Test code is
//! free to import anything.

#![allow(clippy::disallowed_methods)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module may use only those before it.
const ORDER: &[&str] = &[
    "diagnostic",
    "roots",
    "paths",
    "hashes",
    "document",
    "signal",
    "model",
    "onnx",
    "usd",
    "telemetry",
    "dynamics",
    "identify",
    "excite",
    "randomize",
    "probe",
    "writeback",
    "export",
    "lint",
    "report",
    "run",
    "serve",
    "cli",
    "api",
];

/// The segments of a path. That of a module starts below `crate`.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// What each `use` brings into scope, by name.
    imports: BTreeMap<String, Segments>,
    /// Every path in its code, but for those that it only passes on.
    uses: Vec<Segments>,
}

impl Module {
    fn parse(source: &str) -> Self {
        let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = code.lines().filter(|line| !line.trim().starts_with("//"));
        let tokens: Vec<&str> = lines.flat_map(tokens).collect();
        let mut module = Self::default();
        let mut passed_on = Vec::new();
        let mut rest = &tokens[..];
        loop {
            match rest {
                ["#", "[", "cfg", "(", "test", ")", "]", "use" | "pub", ..] => {
                    let end = rest.iter().position(|&token| token == ";" || token == "{");
                    rest = &rest[end.unwrap()..];
                }
                ["pub", "use", after @ ..] | ["pub", "(", _, ")", "use", after @ ..] => {
                    rest = read_paths(after, Vec::new(), &mut passed_on);
                }
                ["use", after @ ..] => {
                    let mut paths = Vec::new();
                    rest = read_paths(after, Vec::new(), &mut paths);
                    module.uses.extend(paths.iter().cloned());
                    module.imports.extend(paths.into_iter().map(by_name));
                }
                [word, ":", ":", ..] if is_word(word) => {
                    rest = read_paths(rest, Vec::new(), &mut module.uses);
                }
                [_, after @ ..] => rest = after,
                [] => break,
            }
        }
        for (name, path) in passed_on.into_iter().map(by_name) {
            if tokens.iter().filter(|&&token| token == name).count()
                > path.iter().filter(|&own| *own == name).count()
            {
                module.uses.push(path.clone());
            }
            module.imports.insert(name, path);
        }
        module
    }
}

fn by_name(path: Segments) -> (String, Segments) {
    (path.last().cloned().unwrap_or_default(), path)
}

fn is_word(token: &str) -> bool {
    token.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Words and single marks, outside of strings.
fn tokens(line: &str) -> impl Iterator<Item = &str> {
    let code = line.split('"').step_by(2);
    code.flat_map(|part| part.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_'))
        .flat_map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
            [word, piece[word.len()..].trim()]
        })
        .filter(|token| !token.is_empty())
}

/// Reads a path or a tree of them, as in `a::{b, c::d}`, and returns the tokens after it.
fn read_paths<'a>(
    mut tokens: &'a [&'a str],
    mut path: Segments,
    paths: &mut Vec<Segments>,
) -> &'a [&'a str] {
    while let [word, rest @ ..] = tokens
        && is_word(word)
    {
        if *word != "self" || path.is_empty() {
            path.push((*word).to_owned());
        }
        match rest {
            [":", ":", rest @ ..] => tokens = rest,
            _ => {
                paths.push(path);
                return rest.strip_prefix(&["as"]).map_or(rest, |alias| &alias[1..]);
            }
        }
    }
    match tokens {
        ["{", ..] => {
            while let ["{" | ",", rest @ ..] = tokens {
                tokens = read_paths(rest, path.clone(), paths);
            }
            &tokens[1..]
        }
        ["}", ..] => tokens,
        _ => {
            paths.push(path);
            tokens.strip_prefix(&["*"]).unwrap_or(tokens)
        }
    }
}

struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn read() -> Self {
        let mut modules = Self(BTreeMap::new());
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        modules.add_children(
            &source,
            &[],
            &fs::read_to_string(source.join("lib.rs")).unwrap(),
        );
        modules
    }

    fn add_children(&mut self, folder: &Path, parent: &[String], source: &str) {
        let lines: Vec<&str> = source.lines().collect();
        for pair in lines.windows(2).filter(|pair| pair[0] != "#[cfg(test)]") {
            let [.., "mod", name, ";"] = tokens(pair[1]).collect::<Vec<_>>()[..] else {
                continue;
            };
            let folder = folder.join(name);
            let source = fs::read_to_string(folder.with_extension("rs"))
                .or_else(|_| fs::read_to_string(folder.join("mod.rs")))
                .unwrap();
            let path = [parent, &[name.to_owned()]].concat();
            self.add_children(&folder, &path, &source);
            self.0.insert(path, Module::parse(&source));
        }
    }

    /// The module that `path` leads to from `scope`, and the item that it names there, if any.
    /// Other crates' paths give nothing.
    fn resolve(&self, scope: &Segments, path: &[String]) -> Option<(Segments, Option<String>)> {
        let mut at = scope.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            let import = self.0.get(&at).and_then(|module| module.imports.get(name));
            let is_last = index + 1 == path.len();
            match (name.as_str(), import) {
                ("crate", _) => at.clear(),
                ("super", _) => drop(at.pop()),
                ("self", _) => {}
                // A function may have the name of its file.
                _ if self.0.contains_key(&child) && !(is_last && import.is_some()) => at = child,
                (_, Some(import)) if import[0] != *name || self.0.contains_key(&child) => {
                    match self.resolve(&at, import)? {
                        (module, None) => at = module,
                        item => return Some(item),
                    }
                }
                _ => return (index > 0).then(|| (at, Some(name.clone()))),
            }
        }
        Some((at, None))
    }

    /// For each pair of a module and another one that it uses, the items concerned.
    fn dependencies(&self) -> BTreeMap<(Segments, Segments), BTreeSet<String>> {
        let mut found: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (user, module) in &self.0 {
            for path in &module.uses {
                if let Some((used, Some(item))) = self.resolve(user, path)
                    && used != *user
                    && !used.is_empty()
                {
                    found.entry((user.clone(), used)).or_default().insert(item);
                }
            }
        }
        found
    }
}

fn describe(((user, used), items): (&(Segments, Segments), &BTreeSet<String>)) -> String {
    format!("{} uses {}::{items:?}\n", user.join("::"), used.join("::"))
}

#[test]
fn a_module_uses_only_those_before_it() {
    let rank = |module: &Segments| {
        let rank = ORDER.iter().position(|name| *name == module[0]);
        rank.unwrap_or_else(|| panic!("give `{}` a place in ORDER", module[0]))
    };
    let dependencies = Crate::read().dependencies();
    let downward = (dependencies.keys()).filter(|(user, used)| rank(used) < rank(user));
    assert!(downward.count() > 500, "the sources were not understood");
    let upward = (dependencies.iter()).filter(|((user, used), _)| rank(used) > rank(user));
    let upward: String = upward.map(describe).collect();
    assert!(upward.is_empty(), "\n{upward}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let dependencies = Crate::read().dependencies();
    let mut next: BTreeMap<&Segments, Vec<&Segments>> = BTreeMap::new();
    for (user, used) in dependencies.keys() {
        next.entry(user).or_default().push(used);
    }
    let leads = |from: &Segments, to: &Segments| {
        let mut seen = BTreeSet::new();
        let mut open = vec![from];
        while let Some(module) = open.pop() {
            let further = next.get(module).into_iter().flatten();
            open.extend(further.filter(|&&used| seen.insert(used)));
        }
        seen.contains(to)
    };
    let circular = (dependencies.iter())
        .filter(|((user, used), _)| user[0] == used[0])
        .filter(|((user, used), _)| leads(used, user));
    let circular: String = circular.map(describe).collect();
    assert!(circular.is_empty(), "\n{circular}");
}
