//! Lets a `DynamicJointState` be read as if each of its interfaces were a field.

use super::fields::Fields;

pub struct Interfaces {
    /// Slots: the joints' names, the names of all their interfaces, and those interfaces' values.
    joints: usize,
    names: usize,
    values: usize,
    /// The slots that were asked for by a name that an interface may have.
    targets: Vec<usize>,
    /// Every interface that has been seen, up to a number that a message can list.
    pub seen: Vec<String>,
}

impl Interfaces {
    /// `paths` are those that signals are looked for at.
    pub fn new<'a>(paths: impl Iterator<Item = &'a String>, fields: &mut Fields) -> Self {
        let mut targets: Vec<usize> = (paths.filter(|path| !path.contains(['.', '['])))
            .map(|path| fields.ask(path).slot)
            .collect();
        targets.sort_unstable();
        targets.dedup();
        Self {
            joints: fields.ask("joint_names").slot,
            names: fields.ask("interface_values.interface_names").slot,
            values: fields.ask("interface_values.values").slot,
            targets,
            seen: Vec::new(),
        }
    }

    pub fn fills(&self, slot: usize) -> bool {
        self.targets.contains(&slot)
    }

    /// Gives each wanted interface a value for every joint, or NaN. Sensors and other entries that
    /// have none of them are taken off the list of joints.
    pub fn spread(&mut self, fields: &mut Fields) -> Result<(), String> {
        let [joints, names] =
            [self.joints, self.names].map(|slot| std::mem::take(&mut fields.slots[slot].text));
        let values = std::mem::take(&mut fields.slots[self.values].numbers);
        let ends = std::mem::take(&mut fields.slots[self.values].ends);
        let joints: Vec<&[u8]> = joints.split_inclusive(|&byte| byte == 0).collect();
        let names: Vec<&[u8]> = names
            .split_inclusive(|&byte| byte == 0)
            .map(|name| &name[..name.len() - 1])
            .collect();
        if joints.len() != ends.len() || names.len() != values.len() {
            return Err("its names and its values differ in number".to_owned());
        }
        if self.seen.is_empty() {
            self.seen = names
                .iter()
                .take(256)
                .map(|name| String::from_utf8_lossy(name).into_owned())
                .collect();
            self.seen.sort();
            self.seen.dedup();
        }
        for &target in &self.targets {
            fields.slots[target].clear();
        }
        let (mut start, mut kept) = (0, 0);
        for (joint, end) in joints.into_iter().zip(ends) {
            let mut is_joint = false;
            for (name, value) in names[start..end].iter().zip(&values[start..end]) {
                let mut targets = self.targets.iter().copied();
                if let Some(target) =
                    targets.find(|&slot| fields.slots[slot].path.as_bytes() == *name)
                {
                    let numbers = &mut fields.slots[target].numbers;
                    numbers.resize(kept, f64::NAN);
                    numbers.push(*value);
                    is_joint = true;
                }
            }
            if is_joint {
                fields.slots[self.joints].text.extend_from_slice(joint);
                kept += 1;
            }
            start = end;
        }
        for &target in &self.targets {
            let numbers = &mut fields.slots[target].numbers;
            if !numbers.is_empty() {
                numbers.resize(kept, f64::NAN);
            }
        }
        Ok(())
    }
}
