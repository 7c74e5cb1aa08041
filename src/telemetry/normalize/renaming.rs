//! Looks for one rule that leads from a recording's joint names to a robot's.
//!
//! A suggestion gets pasted unread, so no joint is paired by its place in a list or by the nearest
//! name alone.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Articulation;
use crate::telemetry::names::{independent_joints, words};

/// A recorded name, and the robot's joint that it matched.
pub type Recorded<'a> = (&'a str, Option<&'a str>);

#[derive(Debug, PartialEq)]
pub struct Renaming<'a> {
    /// In words, for the user to check.
    pub rule: String,
    /// The robot's joint for each recorded name that the rule covers, which may have matched another.
    pub pairs: BTreeMap<&'a str, &'a str>,
}

pub fn find<'a>(recorded: &[Recorded<'a>], joints: &[&'a str]) -> Option<Renaming<'a>> {
    let unknown = recorded.iter().filter(|(_, joint)| joint.is_none());
    let unknown: Vec<&str> = unknown.map(|(name, _)| *name).collect();
    let mut free = joints.to_vec();
    free.retain(|joint| recorded.iter().all(|(_, taken)| *taken != Some(joint)));
    let rules = [
        by_number(recorded, joints),
        by_words(&unknown, &free),
        by_spelling(&unknown, &free),
        by_elimination(&unknown, &free),
    ];
    rules.into_iter().flatten().find(|Renaming { pairs, .. }| {
        let covered = unknown.iter().filter(|name| pairs.contains_key(*name));
        let targets: BTreeSet<_> = pairs.values().collect();
        targets.len() == pairs.len() && 2 * covered.count() > unknown.len().min(free.len())
    })
}

/// The robot's joint for each of the recorded `names` that one rule covers. Each comes with the joint
/// that it matches already, if any.
pub fn suggested_joints<'a>(
    names: &'a [(String, Option<String>)],
    robot: &'a Articulation,
) -> BTreeMap<&'a str, &'a str> {
    let recorded: Vec<Recorded> = names
        .iter()
        .map(|own| (&own.0[..], own.1.as_deref()))
        .collect();
    let joints = independent_joints(robot).into_iter();
    let joints: Vec<&str> = joints.map(|own| &robot.joints[own].name[..]).collect();
    find(&recorded, &joints)
        .map(|own| own.pairs)
        .unwrap_or_default()
}

/// Names that differ only in one number, under the rest of their words.
fn families<'a>(
    names: impl IntoIterator<Item = &'a str>,
) -> BTreeMap<String, BTreeMap<i64, &'a str>> {
    let mut families: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for name in names {
        let mut words = words(name);
        let numbers = words.iter().enumerate().rev();
        let mut numbers = numbers.filter_map(|(at, word)| Some((at, word.parse::<u32>().ok()?)));
        if let Some((at, number)) = numbers.next() {
            words.remove(at);
            let family = families.entry(words.concat()).or_default();
            family.insert(i64::from(number), name);
        }
    }
    families
}

/// `joint_0` for `joint1` and so on, or `J1` for `panda_joint1`.
fn by_number<'a>(recorded: &[Recorded<'a>], joints: &[&'a str]) -> Option<Renaming<'a>> {
    let of_robot = families(joints.iter().copied());
    let (mut pairs, mut shifts) = (BTreeMap::new(), BTreeSet::new());
    for (stem, family) in families(recorded.iter().map(|(name, _)| *name)) {
        let (members, others): (Vec<Recorded>, Vec<Recorded>) =
            (recorded.iter()).partition(|(name, _)| family.values().any(|own| own == name));
        if members.iter().all(|(_, joint)| joint.is_some()) {
            continue;
        }
        let first = *family.keys().next()?;
        let fits = of_robot.iter().filter_map(|(own_stem, own)| {
            let shift = own.keys().next()? - first;
            let is_whole = own.len() == family.len() && own.len() > 1;
            let counts_from_zero = *own_stem == stem && (first, shift) == (0, 1);
            let is_free = |joint: &&str| others.iter().all(|(_, taken)| *taken != Some(joint));
            let targets = (family.keys()).map(|number| own.get(&(number + shift)).copied());
            let targets: Vec<&str> = targets.collect::<Option<_>>()?;
            ((is_whole || counts_from_zero) && targets.iter().all(is_free)).then_some((
                *own_stem == stem,
                shift,
                targets,
            ))
        });
        let mut fits: Vec<_> = fits.collect();
        if fits.iter().any(|(is_namesake, ..)| *is_namesake) {
            fits.retain(|(is_namesake, ..)| *is_namesake);
        }
        if let [(_, shift, targets)] = &fits[..] {
            shifts.insert(*shift);
            pairs.extend(family.into_values().zip(targets.iter().copied()));
        }
    }
    let rule = match Vec::from_iter(shifts)[..] {
        [0] => "each joint keeps its number".to_owned(),
        [shift] if shift > 0 => format!("the robot's numbers are higher by {shift}"),
        [shift] => format!("the robot's numbers are lower by {}", -shift),
        _ => return None,
    };
    Some(Renaming { rule, pairs })
}

/// The same words dropped from every name, and the same added, in whatever order they stand.
fn by_words<'a>(unknown: &[&'a str], free: &[&'a str]) -> Option<Renaming<'a>> {
    let telling = |name: &str| {
        let mut words = words(name);
        words.retain(|word| word != "joint");
        words
    };
    let is_number = |words: &[String]| words.concat().parse::<u32>().is_ok();
    let free: Vec<_> = free.iter().map(|joint| (*joint, telling(joint))).collect();
    let mut rules: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for name in unknown {
        let all = telling(name);
        for (joint, own) in &free {
            let (mut dropped, mut added) = (all.clone(), own.clone());
            dropped.retain(|word| {
                let shared = added.iter().position(|other| other == word);
                shared.map(|at| added.remove(at)).is_none()
            });
            if dropped.len() < all.len() && !(is_number(&dropped) && is_number(&added)) {
                let pairs = rules.entry((dropped, added)).or_default();
                pairs.push((*name, *joint));
            }
        }
    }
    // Any one name can be turned into any other by replacing words.
    rules.retain(|(dropped, added), pairs| {
        pairs.len() > 1 || dropped.is_empty() || added.is_empty()
    });
    let most = rules.values().map(Vec::len).max()?;
    rules.retain(|_, pairs| pairs.len() == most);
    let [((dropped, added), pairs)] = Vec::from_iter(rules).try_into().ok()?;
    let rule = match (dropped.join("_"), added.join("_")) {
        (dropped, added) if dropped == added => "the words stand in another order".to_owned(),
        (dropped, added) if added.is_empty() => format!("the robot's names lack `{dropped}`"),
        (dropped, added) if dropped.is_empty() => format!("the robot's names add `{added}`"),
        (dropped, added) => format!("the robot's names have `{added}` for `{dropped}`"),
    };
    let pairs = BTreeMap::from_iter(pairs);
    (pairs.len() == most).then_some(Renaming { rule, pairs })
}

/// One letter in a short word tells left from right, so only long words may differ.
fn by_spelling<'a>(unknown: &[&'a str], free: &[&'a str]) -> Option<Renaming<'a>> {
    let is_alike = |a: &String, b: &String| {
        a == b || a.len().max(b.len()) >= 5 && strsim::damerau_levenshtein(a, b) == 1
    };
    let pairs = unknown.iter().filter_map(|name| {
        let given = words(name);
        let mut alike = free.iter().filter(|joint| {
            let own = words(joint);
            own.len() == given.len() && own.iter().zip(&given).all(|(a, b)| is_alike(a, b))
        });
        let joint = alike.next().filter(|_| alike.next().is_none())?;
        Some((*name, *joint))
    });
    Some(Renaming {
        rule: "the names differ by a letter".to_owned(),
        pairs: pairs.collect(),
    })
}

fn by_elimination<'a>(unknown: &[&'a str], free: &[&'a str]) -> Option<Renaming<'a>> {
    let ([name], [joint]) = (unknown, free) else {
        return None;
    };
    Some(Renaming {
        rule: "one joint is left over on each side".to_owned(),
        pairs: [(*name, *joint)].into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::telemetry::names::folded;

    /// The joint suggested for each recorded name, or `-`.
    fn suggested(recorded: &str, joints: &str) -> Option<String> {
        let joints: Vec<&str> = joints.split(' ').collect();
        let matched = |name| joints.iter().copied().find(|j| folded(j) == folded(name));
        let recorded: Vec<Recorded> = recorded.split(' ').map(|n| (n, matched(n))).collect();
        let pairs = find(&recorded, &joints)?.pairs;
        let targets = recorded.iter().map(|(n, _)| *pairs.get(n).unwrap_or(&"-"));
        Some(targets.collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_rule_covers_the_names_that_matched_by_accident() {
        for (recorded, joints, expected) in [
            ("j_0 j_1 j_2", "j1 j2 j3", "j1 j2 j3"),
            ("j_1 j_0", "j1 j2 j3", "j2 j1"),
            ("j1 j2 j3", "j0 j1 j2", "j0 j1 j2"),
            ("l0 l1 r0 r1", "r1 r2 l1 l2", "l1 l2 r1 r2"),
            ("A2 A1 A3 tool", "x1 x2 x3 f1 f2", "x2 x1 x3 -"),
            (
                "hip_FR hip_FL",
                "FL_hip_joint FR_hip_joint",
                "FR_hip_joint FL_hip_joint",
            ),
            ("FR_knee FL_knee", "FL_calf FR_calf", "FR_calf FL_calf"),
            ("ur_wrist ur_elbow", "elbow wrist base", "wrist elbow"),
            ("sholder elbow", "wrist shoulder elbow", "shoulder -"),
        ] {
            assert_eq!(
                suggested(recorded, joints).as_deref(),
                Some(expected),
                "{recorded}"
            );
        }
    }

    #[test]
    fn names_without_one_rule_get_no_suggestion() {
        for (recorded, joints) in [
            ("LF_HAA LF_HFE RF_HAA", "FL_hip FL_thigh FR_hip"),
            ("J1 J2", "shoulder elbow"),
            ("J1 J2", "left1 left2 right1 right2"),
            ("hip knee", "left_hip left_knee right_hip right_knee"),
            ("FL_hip", "FR_hip RL_hip"),
        ] {
            assert_eq!(suggested(recorded, joints), None, "{recorded}");
        }
    }
}
