//! Takes from a crowded layer only what one robot needs, so that a scene costs what its robot does.
//!
//! Each pass of composition shows more of what is needed, until nothing is added.

mod binary;
mod needs;

use std::collections::{HashMap, HashSet};

pub use self::binary::outline_of_binary;
pub use self::needs::Needs;
use crate::usd::text::{Entry, Outline};

/// A layer with no more than these is read whole: prims, prims with arcs, and copies of one asset.
const UNCROWDED: [usize; 3] = [2000, 200, 16];
/// What is kept of the robot's surroundings in a crowded layer: prims with arcs, and colliders.
const SURROUNDINGS: [usize; 2] = [8, 256];

/// A crowded layer, and the prims that are kept of it.
pub struct Excerpt {
    outline: Outline,
    /// The prims that may be or hold a surface to stand on, and are kept for that.
    surroundings: HashSet<usize>,
    kept: Vec<bool>,
    kept_paths: HashSet<String>,
}

/// The entries that have a key, those with equal keys together, the rarest key first.
fn groups<'a>(entries: &'a [Entry], key: impl Fn(&'a Entry) -> Option<&'a str>) -> Vec<Vec<usize>> {
    let mut groups: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, entry) in entries.iter().enumerate() {
        if let Some(key) = key(entry) {
            groups.entry(key).or_default().push(index);
        }
    }
    let mut groups: Vec<Vec<usize>> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.len(), group[0]));
    groups
}

/// A floor is one of a kind, and clutter and other robots come in numbers.
fn rarest(groups: Vec<Vec<usize>>, most: usize) -> impl Iterator<Item = usize> {
    let mut count = 0;
    let fits = move |group: &Vec<usize>| {
        count += group.len();
        count <= most
    };
    groups.into_iter().take_while(fits).flatten()
}

impl Excerpt {
    /// `None` for a layer that is not crowded.
    pub fn of(outline: Outline, needs: &Needs) -> Option<Self> {
        let entries = &outline.entries;
        let assets = groups(entries, |own| {
            Some(own.arcs.as_str()).filter(|arcs| !arcs.is_empty())
        });
        let copies = assets.last().map_or(0, Vec::len);
        let counts = [entries.len(), assets.iter().map(Vec::len).sum(), copies];
        if counts
            .iter()
            .zip(UNCROWDED)
            .all(|(&count, most)| count <= most)
        {
            return None;
        }
        let colliders = groups(entries, |own| own.collides.then_some(&own.type_name));
        let surroundings =
            rarest(assets, SURROUNDINGS[0]).chain(rarest(colliders, SURROUNDINGS[1]));
        let mut excerpt = Self {
            surroundings: surroundings.collect(),
            outline,
            kept: Vec::new(),
            kept_paths: HashSet::new(),
        };
        excerpt.widen(needs);
        Some(excerpt)
    }

    /// Keeps what is needed now, and says whether that is more than before.
    pub fn widen(&mut self, needs: &Needs) -> bool {
        let entries = &self.outline.entries;
        let mut prototypes: HashSet<&str> = HashSet::new();
        let kept = loop {
            let kept = self.choose(needs, &prototypes);
            let known = prototypes.len();
            let arcs = entries.iter().zip(&kept).filter(|(_, kept)| **kept);
            prototypes.extend(
                arcs.flat_map(|(own, _)| &own.internal_arcs)
                    .map(String::as_str),
            );
            if prototypes.len() == known {
                break kept;
            }
        };
        let has_grown = kept != self.kept;
        let paths = entries.iter().zip(&kept).filter(|(_, kept)| **kept);
        self.kept_paths = paths.map(|(own, _)| own.path.clone()).collect();
        self.kept = kept;
        has_grown
    }

    fn choose(&self, needs: &Needs, prototypes: &HashSet<&str>) -> Vec<bool> {
        let entries = &self.outline.entries;
        let (mut whole, mut kept) = (vec![false; entries.len()], vec![false; entries.len()]);
        // Two of one name are enough to ask which is meant.
        let mut namesakes = 0;
        for (index, entry) in entries.iter().enumerate() {
            let is_named = needs.is_called(&entry.path) && namesakes < 2;
            namesakes += usize::from(is_named);
            whole[index] = entry.parent.is_some_and(|parent| whole[parent])
                || is_named
                || entry.is_class
                || needs.has_subtree(&entry.path)
                || prototypes.contains(entry.path.as_str());
            kept[index] = whole[index]
                || needs.has_prim(&entry.path)
                || entry.type_name == "PhysicsScene"
                || self.outline.default_prim.as_ref() == Some(&entry.path)
                || self.surroundings.contains(&index)
                || entry.targets.iter().any(|target| needs.covers(target));
        }
        for (index, entry) in entries.iter().enumerate().rev() {
            if let Some(parent) = entry.parent {
                kept[parent] |= kept[index];
            }
        }
        kept
    }

    pub fn keeps(&self, path: &str) -> bool {
        self.kept_paths.contains(path)
    }

    /// How many prims are left out that are or may hold colliders.
    pub fn surfaces_left_out(&self) -> usize {
        let entries = self.outline.entries.iter().zip(&self.kept);
        entries
            .filter(|(own, kept)| !**kept && (own.collides || !own.arcs.is_empty()))
            .count()
    }

    /// The text that was outlined, with empty lines in place of what is left out.
    pub fn cut(&self, text: &[u8]) -> Vec<u8> {
        let (mut out, mut at) = (Vec::new(), 0);
        for (entry, &kept) in self.outline.entries.iter().zip(&self.kept) {
            if !kept && entry.span.start >= at {
                // Blanks between two prims that are left out would add up.
                let between = &text[at..entry.span.start];
                let is_blank = between.iter().all(u8::is_ascii_whitespace);
                out.extend(between.iter().filter(|&&byte| !is_blank || byte == b'\n'));
                out.extend(
                    text[entry.span.clone()]
                        .iter()
                        .filter(|&&byte| byte == b'\n'),
                );
                at = entry.span.end;
            }
        }
        out.extend(&text[at..]);
        out
    }
}
