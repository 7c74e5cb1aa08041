//! The joints of a table, and how the names in its rows and those of a mapping go together.

use std::collections::HashMap;

use super::groups::Group;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::telemetry::mapping::Mapping;

/// The joints of a table, in the order of its positions.
#[derive(Clone, Debug, Default)]
pub struct Order {
    pub names: Vec<String>,
    /// What the titles call them, which `joint_names` may have replaced.
    pub titled: Vec<Option<String>>,
    /// The names may be nothing but labels.
    pub is_unnamed: bool,
    /// Only the rows give the order, so it says nothing of another table's.
    pub is_from_rows: bool,
    /// The mapping's names for those in the rows.
    pub renamed: HashMap<String, String>,
}

impl Order {
    /// Takes the names that the rows gave, in place of those made up for the titles.
    pub fn take_from_rows(&mut self, groups: &[Group], mapping: &Mapping) -> Result<()> {
        let mut named: Vec<&(String, String)> = Vec::new();
        for pair in groups.iter().filter_map(|group| group.named.as_ref()) {
            if named.iter().all(|(name, _)| *name != pair.0) {
                named.push(pair);
            }
        }
        if named.is_empty() {
            return Ok(());
        }
        let are_numbers = named.iter().all(|(name, _)| name.parse::<u32>().is_ok());
        if are_numbers {
            named.sort_by_key(|(name, _)| name.parse::<u32>().ok());
        }
        let (found, titled): (Vec<String>, Vec<String>) = named.into_iter().cloned().unzip();
        let listed = &mapping.joint_names;
        // A mapping may have been written for the titles, and one number is no better a name than theirs.
        let keeps_titles = found.len() <= self.names.len()
            && (!listed.is_empty()
                || titled.iter().any(|name| mapping.joints.contains_key(name))
                || are_numbers && found.len() == 1);
        let names = match listed.iter().filter(|name| found.contains(name)).count() {
            0 if keeps_titles
                && titled
                    .iter()
                    .all(|name| titled.iter().filter(|own| *own == name).count() == 1) =>
            {
                titled
            }
            known if known == listed.len() => found.clone(),
            0 if listed.len() == found.len() => listed.clone(),
            _ => {
                let message = format!(
                    "the mapping's `joint_names` are not the joints that the rows name: {}",
                    name_list(&found)
                );
                return Diagnostic::error(Code::Mapping, message)
                    .remedy("remove `joint_names`, and rename joints under `joints`")
                    .fail();
            }
        };
        self.renamed = found.iter().cloned().zip(names.iter().cloned()).collect();
        if names == found || self.names.iter().all(|name| !names.contains(name)) {
            self.is_unnamed = are_numbers && listed.is_empty();
            self.is_from_rows = listed.is_empty();
            self.names = if listed.is_empty() {
                names
            } else {
                listed.clone()
            };
            self.titled = self.names.iter().cloned().map(Some).collect();
        }
        Ok(())
    }

    pub fn rename(&self, groups: &mut [Group]) {
        let groups = groups.iter_mut().filter(|group| group.named.is_some());
        for channel in groups.flat_map(|group| &mut group.channels) {
            if let Some(name) = self.renamed.get(&channel.column.subject) {
                channel.column.subject.clone_from(name);
            }
        }
    }
}
