//! How a prim's name is written in, and recognised from, other tools.

/// For Isaac Lab, which matches names as regular expressions.
pub fn literal(name: &str) -> String {
    let escaped = |c: char| {
        let is_special = ".^$*+?()[]{}|\\".contains(c);
        is_special.then_some('\\').into_iter().chain([c])
    };
    name.chars().flat_map(escaped).collect()
}

pub fn prim_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a converter would give this name to the prim of what a file calls `original`.
///
/// Some put `_` for what no prim name may hold. Others leave that out, and code it in a suffix.
pub fn is_converted_from(prim: &str, original: &str) -> bool {
    let is_legal = |c: &char| c.is_ascii_alphanumeric() || *c == '_';
    let coded = prim
        .strip_prefix("tn__")
        .and_then(|own| own.rsplit_once('_'));
    if let Some((kept, _)) = coded {
        return kept.chars().eq(original.chars().filter(is_legal));
    }
    let replaced: String = (original.chars())
        .map(|c| if is_legal(&c) { c } else { '_' })
        .collect();
    prim == replaced || prim.strip_prefix('_') == Some(&replaced)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_known_after_conversion() {
        assert!(is_converted_from("left_knee", "left-knee"));
        assert!(is_converted_from("_1", "1"));
        assert!(is_converted_from("tn__leftknee_k9", "left knee"));
        assert!(!is_converted_from("left_knee", "leftknee"));
        assert_eq!(literal("a.b"), "a\\.b");
    }
}
