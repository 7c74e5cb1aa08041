//! Names with wildcards.

/// Whether `name` is `pattern`, or fits it with `*` and `?` as wildcards.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    pattern == name || glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
}
