//! Changes of files as a unified diff.

use std::path::Path;

use diffy::PatchFormatter;

use super::package::Package;
use super::transaction::Change;
use crate::paths::relative;
use crate::usd::text::is_text_layer;

/// `None` stands for a file that is absent, or no text.
fn hunks(path: &str, sides: [Option<&[u8]>; 2]) -> String {
    // `patch` takes a name to end at a tab, or else at its first space.
    let end = if path.contains(' ') { "\t" } else { "" };
    let [(from, old), (to, new)] =
        [("a", sides[0]), ("b", sides[1])].map(|(side, bytes)| match bytes {
            Some(text) if is_text_layer(text) => {
                (format!("{side}/{path}{end}"), String::from_utf8_lossy(text))
            }
            _ => ("/dev/null".to_owned(), "".into()),
        });
    let difference = diffy::create_patch(&old, &new);
    if difference.hunks().is_empty() {
        return String::new();
    }
    // The library's own header would put odd names in quotes, which not every `patch` reads.
    let format = PatchFormatter::new().suppress_blank_empty(false);
    let text = format.fmt_patch(&difference).to_string();
    let hunks = text.splitn(3, '\n').last().unwrap_or_default();
    format!("--- {from}\n+++ {to}\n{hunks}")
}

fn of_package(path: &str, sides: [Package; 2]) -> String {
    let mut names: Vec<&str> = sides
        .iter()
        .flat_map(|own| &own.members)
        .map(|own| own.name.as_str())
        .collect();
    names.sort_unstable();
    names.dedup();
    let of_member = |name: &str| {
        let versions = sides.each_ref().map(|side| {
            let member = side.members.iter().find(|own| own.name == name)?;
            Some(&member.bytes[..])
        });
        (versions[0] != versions[1]).then(|| hunks(&format!("{path}[{name}]"), versions))
    };
    let members: String = names.into_iter().filter_map(of_member).collect();
    format!("The package {path} is packed anew, and only these members change\n{members}")
}

/// With paths from the current folder.
pub fn unified_diff(changes: &[Change]) -> String {
    let mut patch = String::new();
    for change in changes {
        let path = relative(&change.path, Path::new("."));
        let sides = [change.before.as_deref(), change.after.as_deref()];
        let binaries = sides.map(|side| side.filter(|bytes| !is_text_layer(bytes)));
        if let [Some(old), Some(new)] = binaries.map(|side| Package::read(side?).ok()) {
            patch += &of_package(&path, [old, new]);
            continue;
        }
        for (direction, _) in ["from", "to"]
            .iter()
            .zip(binaries)
            .filter(|(_, bytes)| bytes.is_some())
        {
            patch += &format!("The binary layer is moved, byte for byte, {direction} {path}\n");
        }
        patch += &hunks(&path, sides);
    }
    patch
}
