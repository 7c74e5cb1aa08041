//! Matches a source's joint names to a robot's.

use crate::diagnostic::{Diagnostic, Result, name_list};
use crate::model::Articulation;

/// The index of the one joint that `name` names, by its name or by the end of its path.
pub fn find_joint(robot: &Articulation, name: &str) -> Result<usize> {
    if let Some(index) = robot.joints.iter().position(|joint| joint.name == name) {
        return Ok(index);
    }
    let tail = format!("/{}", name.trim_start_matches('/'));
    let found: Vec<usize> = (0..robot.joints.len())
        .filter(|&index| robot.joints[index].path.ends_with(&tail))
        .collect();
    match found[..] {
        [index] => Ok(index),
        _ => Diagnostic::error("unknown-joint", format!("`{name}` names no single joint"))
            .remedy(format!(
                "use one of: {}",
                name_list(robot.joints.iter().map(|joint| &joint.name))
            ))
            .fail(),
    }
}

/// Whether `name` is `pattern`, or fits it with `*` and `?` as wildcards.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    pattern == name || glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
}
