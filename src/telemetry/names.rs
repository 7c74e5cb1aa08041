//! Matches a source's joint names to a robot's.

use crate::model::{Articulation, Joint};

/// A name without letter case and punctuation, which converters and spreadsheets change.
pub fn folded(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// The words and numbers of a name, in lower case: `leftHip_2` has `left`, `hip` and `2`.
pub fn words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut before = ' ';
    for letter in name.chars() {
        let goes_on = before.is_alphanumeric()
            && before.is_numeric() == letter.is_numeric()
            && !(before.is_lowercase() && letter.is_uppercase());
        match words.last_mut() {
            _ if !letter.is_alphanumeric() => {}
            Some(word) if goes_on => word.extend(letter.to_lowercase()),
            _ => words.push(letter.to_lowercase().collect()),
        }
        before = letter;
    }
    words
}

pub enum Match {
    /// By its name, or by the end of its path.
    Exact(usize),
    /// But for case, punctuation, a namespace or the word "joint" at the end.
    Loose(usize),
    Several(Vec<usize>),
    None,
}

pub fn find_joint(robot: &Articulation, name: &str) -> Match {
    let tail = format!("/{}", name.trim_start_matches('/'));
    let whole = folded(name);
    let local = folded(name.rsplit(['/', ':']).next().unwrap_or(name));
    let stem = |name: &str| name.strip_suffix("joint").unwrap_or(name).to_owned();
    let tests: [&dyn Fn(&Joint) -> bool; 5] = [
        &|joint| joint.name == name,
        &|joint| joint.path.ends_with(&tail),
        &|joint| folded(&joint.name) == whole,
        &|joint| folded(&joint.name) == local,
        &|joint| stem(&folded(&joint.name)) == stem(&whole),
    ];
    for (rank, test) in tests.iter().enumerate() {
        let found: Vec<usize> = (0..robot.joints.len())
            .filter(|&index| test(&robot.joints[index]))
            .collect();
        match found[..] {
            [] => {}
            [index] if rank < 2 => return Match::Exact(index),
            [index] => return Match::Loose(index),
            _ => return Match::Several(found),
        }
    }
    Match::None
}

/// The joints that a recording is expected to cover: all but those that follow another.
pub fn independent_joints(robot: &Articulation) -> Vec<usize> {
    (0..robot.joints.len())
        .filter(|&index| robot.mimic_of(index).is_none() && !robot.follows_loop(index))
        .collect()
}

/// The joints that `count` nameless columns stand for, if there is no doubt. Isaac Sim counts
/// breadth-first over prims and most others depth-first over links, so the two must agree.
pub fn default_order(robot: &Articulation, count: usize) -> Option<Vec<usize>> {
    let order = match robot.joints.len() {
        all if all == count => (0..all).collect(),
        _ => independent_joints(robot),
    };
    let depth = |&index: &usize| robot.joints[index].path.matches('/').count();
    (order.len() == count && order.is_sorted_by_key(depth)).then_some(order)
}

/// A name as a YAML scalar, for the mappings that messages suggest.
pub fn yaml_name(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_alphabetic() || c == '/')
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_/.-".contains(c));
    if plain {
        name.to_owned()
    } else {
        serde_json::Value::from(name).to_string()
    }
}

pub fn yaml_list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: Vec<String> = names
        .into_iter()
        .map(|name| yaml_name(name.as_ref()))
        .collect();
    format!("[{}]", names.join(", "))
}

/// A remedy that ends in a mapping to start from.
pub fn suggest_mapping(advice: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines
        .into_iter()
        .map(|line| format!("\n    {line}"))
        .collect();
    format!("{advice}, and pass it with --mapping:{lines}")
}
