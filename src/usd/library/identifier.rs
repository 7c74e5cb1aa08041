//! The names by which the library knows layers: a path, or `package.usdz[member]`. A package within
//! a package counts as a folder: `outer.usdz[inner.usdz/member]`.

use std::path::{Component, Path, PathBuf};

/// Makes a path absolute and removes `.` and `..` by name, as USD does. Links are not followed,
/// so that a layer that is a link finds its neighbours beside the link.
pub fn absolute(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for part in whole.components() {
        if part == Component::ParentDir {
            clean.pop();
        } else {
            clean.push(part);
        }
    }
    clean
}

/// Splits `robot.usdz[inner.usda]`.
pub fn split_package(identifier: &str) -> (&str, Option<&str>) {
    match identifier.to_ascii_lowercase().find(".usdz[") {
        Some(at) if identifier.ends_with(']') => {
            let (package, inner) = identifier.split_at(at + ".usdz".len());
            (package, Some(&inner[1..inner.len() - 1]))
        }
        _ => (identifier, None),
    }
}

/// The file on disk that holds a layer.
pub fn file_of(identifier: &str) -> &Path {
    Path::new(split_package(identifier).0)
}

pub fn has_extension(name: &str, extensions: &[&str]) -> bool {
    let (_, extension) = name.rsplit_once('.').unwrap_or_default();
    extensions.iter().any(|e| e.eq_ignore_ascii_case(extension))
}

pub fn is_remote(asset: &str) -> bool {
    // A single letter is a Windows drive.
    asset.split_once(":/").is_some_and(|(scheme, _)| {
        scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

/// Splits a member's name after the last package in it.
pub fn split_nested(member: &str) -> Option<(&str, &str)> {
    let end = member.to_ascii_lowercase().rfind(".usdz/")? + ".usdz".len();
    Some((&member[..end], &member[end + 1..]))
}

/// The identifier of the member `name` of the package `identifier`.
pub fn member_of(identifier: &str, name: &str) -> String {
    match split_package(identifier) {
        (file, None) => format!("{file}[{name}]"),
        (file, Some(package)) => format!("{file}[{package}/{name}]"),
    }
}

/// The package that a member lies in directly, and its name there.
pub fn holder_of(identifier: &str) -> Option<(String, &str)> {
    let (file, member) = split_package(identifier);
    Some(match split_nested(member?) {
        Some((package, name)) => (member_of(file, package), name),
        None => (file.to_owned(), member?),
    })
}

/// Spells USD's `a.usdz[b.usdz[c.usda]]` with one pair of brackets.
pub fn flattened(identifier: &str) -> String {
    match split_package(identifier) {
        (file, Some(member)) if split_package(member).1.is_some() => {
            member_of(file, &member.trim_end_matches(']').replace('[', "/"))
        }
        _ => identifier.to_owned(),
    }
}

/// The identifier of the relative path `asset`, from the layer `anchor`.
pub fn beside(anchor: &str, asset: &str) -> String {
    let beside = |layer: &Path| absolute(&layer.with_file_name("").join(asset));
    flattened(&match split_package(anchor) {
        (file, None) => beside(Path::new(file)).to_string_lossy().into_owned(),
        (package, Some(member)) => {
            let entry = beside(&Path::new("/").join(member));
            let parts: Vec<_> = entry.iter().skip(1).map(|p| p.to_string_lossy()).collect();
            member_of(package, &parts.join("/"))
        }
    })
}
