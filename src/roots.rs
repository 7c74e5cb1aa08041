//! Keeps a process that works for the server beneath the folders that the server was given.
//!
//! Every module opens files through the functions here, and asks [`permit`] before it does
//! anything else with a path. They restrict nothing until [`confine`] is called.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Code, Diagnostic, Error, Result};

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

/// Folders, absolute and without links.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Roots(Vec<PathBuf>);

impl Roots {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let real = |folder: &PathBuf| match folder.canonicalize() {
            Ok(real) if real.is_dir() && real.to_str().is_some() => Ok(real),
            Ok(_) => Diagnostic::error(Code::Root, "a root must be a folder with a Unicode name")
                .file(folder)
                .remedy("give --root the folder that holds the robots and recordings")
                .fail(),
            Err(cause) => Err(Error::io("use the root", folder, &cause)),
        };
        folders.iter().map(real).collect::<Result<_>>().map(Self)
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.0
    }

    /// Where `path` leads, whether or not anything is there, if that is beneath a root.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let is_url = path.iter().any(|name| name.eq_ignore_ascii_case("file:"));
        let whole = std::path::absolute(Path::new(".").join(path)).ok();
        let mut links = MOST_LINKS;
        let found = whole.filter(|_| !is_url);
        let found = found.and_then(|whole| self.follow(&whole, &mut links));
        found.filter(|real| self.holds(real)).ok_or_else(|| {
            let message = match is_url {
                true => "a file: URL is not followed",
                false => "this path leads out of the server's roots",
            };
            Diagnostic::error(Code::OutsideRoots, message)
                .file(path)
                .remedy("name a path beneath a root, or start the server with another --root")
                .into()
        })
    }

    fn holds(&self, real: &Path) -> bool {
        self.0.iter().any(|root| real.starts_with(root))
    }

    fn follow(&self, path: &Path, links: &mut usize) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir {
                // A way out and back in would tell which folders exist out there, or create them.
                let is_above_a_root = self.0.iter().any(|root| root.starts_with(&real));
                (self.holds(&real) || is_above_a_root).then_some(())?;
                real.pop();
                continue;
            }
            real.push(component);
            if matches!(component, Component::Prefix(_)) {
                continue;
            }
            if let Ok(existing) = real.canonicalize() {
                real = existing;
            } else if let Ok(target) = fs::read_link(&real) {
                // Writing to a link that leads nowhere creates its target.
                *links = links.checked_sub(1)?;
                real = self.follow(&real.parent()?.join(target), links)?;
            }
        }
        Some(real)
    }
}

struct Fence {
    roots: Roots,
    alarm: Arc<AtomicBool>,
    first_refusal: OnceLock<Error>,
}

static FENCE: OnceLock<Fence> = OnceLock::new();

/// Lasts as long as the process. A refusal also sets `alarm`, so that the work ends even where
/// its reader takes an unreadable file for an optional one.
pub fn confine(roots: Roots, alarm: Arc<AtomicBool>) {
    FENCE.get_or_init(|| Fence {
        roots,
        alarm,
        first_refusal: OnceLock::new(),
    });
}

pub fn first_refusal() -> Option<Error> {
    FENCE.get()?.first_refusal.get().cloned()
}

/// Whether a place that nobody named may be searched. Asking raises no alarm.
pub fn may_search(path: &Path) -> bool {
    (FENCE.get()).is_none_or(|fence| fence.roots.resolve(path).is_ok())
}

/// Fails unless `path` leads beneath a root.
pub fn permit(path: &Path) -> Result<()> {
    let Some(fence) = FENCE.get() else {
        return Ok(());
    };
    fence.roots.resolve(path).map(drop).inspect_err(|refusal| {
        fence.first_refusal.get_or_init(|| refusal.clone());
        fence.alarm.store(true, Ordering::Relaxed);
    })
}

/// For creating, replacing or removing `path`, which changes the folder that it is in.
pub fn permit_change(path: &Path) -> Result<()> {
    permit(path)?;
    permit(path.parent().unwrap_or(path))
}

#[allow(clippy::disallowed_methods)]
pub fn open(path: &Path) -> io::Result<File> {
    permit(path)?;
    let is_special = |found: fs::Metadata| !found.is_file() && !found.is_dir();
    if FENCE.get().is_some() && fs::metadata(path).is_ok_and(is_special) {
        return Err(io::Error::other("the server reads no pipes or devices"));
    }
    File::open(path)
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[allow(clippy::disallowed_methods)]
pub fn read_dir(path: &Path) -> io::Result<fs::ReadDir> {
    permit(path)?;
    fs::read_dir(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A folder that holds `root`, `root/sub`, `root-two` and `other`, and the first as a root.
    fn folders() -> (tempfile::TempDir, PathBuf, Roots) {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for folder in ["root/sub", "root-two", "other"] {
            fs::create_dir_all(top.join(folder)).unwrap();
        }
        let roots = Roots::new(&[top.join("root")]).unwrap();
        (scratch, top, roots)
    }

    #[test]
    fn a_path_need_not_exist_but_must_stay_beneath_a_root() {
        let (_scratch, top, roots) = folders();
        for (path, real) in [
            ("root", "root"),
            ("root/new/deeper/../a.csv", "root/new/a.csv"),
            ("root/sub/../../root/a.csv", "root/a.csv"),
        ] {
            assert_eq!(roots.resolve(&top.join(path)).unwrap(), top.join(real));
        }
        for path in [
            "root/..",
            "root-two/a.csv",
            "root/new/../../other/a.csv",
            "root/file:///a.csv",
        ] {
            let error = roots.resolve(&top.join(path)).unwrap_err();
            assert_eq!(error.diagnostic().code, Code::OutsideRoots, "{path}");
        }
        assert!(Roots::new(&[]).unwrap().resolve(&top).is_err());
    }

    #[cfg(unix)]
    #[test]
    fn links_count_by_where_they_lead() {
        let (_scratch, top, roots) = folders();
        for (link, target) in [
            ("root/near", "sub"),
            ("root/far", "../other"),
            ("root/near-nothing", "sub/new"),
            ("root/far-nothing", "../other/new"),
            ("root/circle", "circle"),
            ("alias", "root"),
        ] {
            std::os::unix::fs::symlink(target, top.join(link)).unwrap();
        }
        for (path, is_beneath) in [
            ("root/near/a.csv", true),
            ("root/near-nothing", true),
            ("alias/a.csv", true),
            ("root/far/a.csv", false),
            ("root/far/../root/a.csv", false),
            ("root/../other/new/../../root/a.csv", false),
            ("root/far-nothing", false),
            ("root/circle", false),
        ] {
            assert_eq!(roots.resolve(&top.join(path)).is_ok(), is_beneath, "{path}");
        }
    }
}
