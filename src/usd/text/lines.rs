//! The line on which each spec and property of a layer starts.

use std::collections::HashMap;

use super::lexer::TextError;
use super::patch::Step;
use super::scan::scan;

/// Counted from 1, by paths such as `/arm{Physics=physx}elbow` and `/arm/base.physics:mass`.
pub fn line_numbers(text: &[u8]) -> Result<HashMap<String, usize>, TextError> {
    let breaks: Vec<usize> = (0..text.len()).filter(|&at| text[at] == b'\n').collect();
    let line = |offset: usize| 1 + breaks.partition_point(|&at| at < offset);
    let layer = scan(text)?;
    let mut lines = HashMap::new();
    let mut pending = vec![(String::new(), &layer)];
    while let Some((path, spec)) = pending.pop() {
        for property in &spec.properties.statements {
            lines.insert(
                format!("{path}.{}", property.name),
                line(property.span.start),
            );
        }
        for (step, child) in &spec.children {
            let below = match step {
                Step::Prim(name) if path.ends_with('}') => format!("{path}{name}"),
                Step::Prim(name) => format!("{path}/{name}"),
                Step::Variant { set, name } => format!("{path}{{{set}={name}}}"),
            };
            pending.push((below, child));
        }
        lines.insert(path, line(spec.start));
    }
    Ok(lines)
}
