//! Names many joints or links in few words.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::diagnostic::name_list;
use crate::model::{ParameterType, Subject};

/// Fewer names than this are as quickly read as a pattern.
const FEWEST_IN_A_GROUP: usize = 3;

/// The joint, link or collider in a name like `joint_friction:elbow`.
pub fn owner_in(name: &str) -> &str {
    name.split_once(':').map_or("", |(_, owner)| owner)
}

/// The joints, links and colliders that a report speaks of.
#[derive(Default)]
pub struct Owners<'a>(BTreeMap<Subject, Vec<&'a str>>);

impl<'a> Owners<'a> {
    pub fn add(&mut self, subject: Subject, name: &'a str) {
        let known = self.0.entry(subject).or_default();
        known.extend((!known.contains(&name)).then_some(name));
    }

    /// As in "all 12 joints" or "*calf* (4), FL_hip".
    pub fn spoken(&self, subject: Subject, names: &[&str]) -> String {
        let all = self.0.get(&subject).map_or(&[][..], Vec::as_slice);
        let mut left: Vec<&str> = all
            .iter()
            .copied()
            .filter(|own| names.contains(own))
            .collect();
        match (subject, left.len()) {
            (_, count) if count < all.len().max(FEWEST_IN_A_GROUP) => {}
            (Subject::Joint, count) => return format!("all {count} joints"),
            (Subject::Collider, count) => return format!("{count} colliders"),
            (Subject::Link | Subject::Payload | Subject::Robot, count) => {
                return format!("{count} links");
            }
        }
        let mut groups = Vec::new();
        while let Some((part, count)) = shared_part(&left, all) {
            groups.push(format!("*{part}* ({count})"));
            left.retain(|name| !name.contains(part));
        }
        name_list(groups.iter().map(String::as_str).chain(left))
    }

    /// As in "joint_friction, joint_armature of all 12 joints; link_mass of hand".
    pub fn parameters<'n>(
        &self,
        parameters: impl IntoIterator<Item = (ParameterType, &'n str)>,
    ) -> String {
        let mut by_type: BTreeMap<ParameterType, Vec<&str>> = BTreeMap::new();
        for (kind, name) in parameters {
            by_type.entry(kind).or_default().push(owner_in(name));
        }
        let mut groups: Vec<(Vec<&str>, String)> = Vec::new();
        for (kind, names) in by_type {
            let owners = self.spoken(kind.subject(), &names);
            match groups.iter_mut().find(|(_, known)| *known == owners) {
                Some((kinds, _)) => kinds.push(kind.row().name),
                None => groups.push((vec![kind.row().name], owners)),
            }
        }
        let phrases = groups
            .iter()
            .map(|(kinds, owners)| format!("{} of {owners}", kinds.join(", ")));
        phrases.collect::<Vec<_>>().join("; ")
    }
}

/// The word that is in most of `names` and in no other of `all`, and in how many.
fn shared_part<'n>(names: &[&'n str], all: &[&str]) -> Option<(&'n str, usize)> {
    let parts = names
        .iter()
        .flat_map(|name| name.split(|c: char| !c.is_alphabetic()));
    let counted = parts.filter(|part| part.len() > 1).filter_map(|part| {
        let count = |names: &[&str]| names.iter().filter(|name| name.contains(part)).count();
        (count(names) == count(all)).then(|| (part, count(names)))
    });
    counted
        .filter(|&(_, count)| count >= FEWEST_IN_A_GROUP)
        .min_by_key(|&(_, count)| Reverse(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_stands_only_for_names_that_are_all_meant() {
        let all = [
            "FL_hip", "FL_calf", "FR_hip", "FR_calf", "RL_hip", "RL_calf", "RR_hip", "RR_calf",
        ];
        let mut owners = Owners::default();
        all.iter().for_each(|name| owners.add(Subject::Joint, name));
        let spoken = |names: &[&str]| owners.spoken(Subject::Joint, names);
        assert_eq!(spoken(&all), "all 8 joints");
        assert_eq!(spoken(&all[1..]), "*calf* (4), FR_hip, RL_hip, RR_hip");
    }
}
