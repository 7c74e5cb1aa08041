//! Reads an asset's files as a git revision has them, without touching the working copy.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::paths::{folder_of, real, relative};
use crate::roots;
use crate::usd::Overrides;

#[derive(Clone, Debug)]
pub struct Revision {
    /// The top of the working copy.
    top: PathBuf,
    commit: String,
}

/// What git prints, or what it complains of.
fn git(folder: &Path, arguments: &[&str], input: &str) -> io::Result<Vec<u8>> {
    let mut child = Command::new("git")
        .args([OsStr::new("-C"), folder.as_os_str()])
        .args(arguments)
        // A partial clone would otherwise go to the network for what it lacks.
        .env("GIT_NO_LAZY_FETCH", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // If git ends without reading, its exit status says why.
        let _ = stdin.write_all(input.as_bytes());
    }
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(complaint.trim().to_owned()));
    }
    Ok(output.stdout)
}

fn git_line(folder: &Path, arguments: &[&str]) -> io::Result<String> {
    let output = git(folder, arguments, "")?;
    Ok(String::from_utf8_lossy(&output)
        .trim_end_matches(['\r', '\n'])
        .to_owned())
}

impl Revision {
    /// `name` in the repository that holds `stage`, which may be a folder.
    pub fn find(stage: &Path, name: &str) -> Result<Self> {
        let failed = |what: String, remedy: &str, cause: io::Error| -> Error {
            let finding = Diagnostic::error(Code::Git, format!("{what}: {cause}"));
            finding.file(stage).remedy(remedy).into()
        };
        let folder = if stage.is_dir() {
            real(stage)
        } else {
            folder_of(stage)
        };
        let top = git_line(&folder, &["rev-parse", "--show-toplevel"]);
        let top = top.map_err(|cause| {
            let remedy = "--git needs git, and a stage inside a working copy";
            failed(
                "cannot find the stage's repository".to_owned(),
                remedy,
                cause,
            )
        })?;
        let top = real(Path::new(&top));
        let commit = format!("{name}^{{commit}}");
        let commit = git_line(
            &top,
            &["rev-parse", "--verify", "--end-of-options", &commit],
        );
        let commit = commit.map_err(|cause| {
            let remedy = "name a commit, branch or tag; a shallow clone may have to fetch it first";
            failed(format!("there is no revision `{name}`"), remedy, cause)
        })?;
        Ok(Self { top, commit })
    }

    /// The files that lay in `folder` and below it.
    pub fn files_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let inside = format!("{}/", relative(&real(folder), &self.top));
        let arguments = [
            "--literal-pathspecs",
            "ls-tree",
            "-rz",
            "--name-only",
            &self.commit,
            "--",
            &inside,
        ];
        let listing = git(&self.top, &arguments, "")
            .map_err(|cause| Error::io("list the folder's past", folder, &cause))?;
        Ok(String::from_utf8_lossy(&listing)
            .split_terminator('\0')
            .map(|name| self.top.join(name))
            .collect())
    }

    pub fn overrides(&self) -> Overrides {
        let revision = self.clone();
        Overrides::from_source(Arc::new(move |path| revision.read(path)))
    }

    /// The contents that `path` had. A file outside the repository has no past, and is read as it is.
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let inside = relative(path, &self.top);
        if inside.starts_with("../") || Path::new(&inside).is_absolute() {
            return roots::read(path);
        }
        let request = format!("{}:{inside}\n", self.commit);
        let arguments = ["cat-file", "--batch=%(objecttype)", "--follow-symlinks"];
        let answer = git(&self.top, &arguments, &request)?;
        match answer
            .strip_prefix(b"blob\n")
            .and_then(|rest| rest.strip_suffix(b"\n"))
        {
            Some(blob) => Ok(self.large_file(blob).unwrap_or_else(|| blob.to_vec())),
            None => self
                .submodule(&inside)
                .ok_or(io::ErrorKind::NotFound)?
                .read(path),
        }
    }

    /// What a Git LFS pointer stands for, if this clone has it.
    fn large_file(&self, pointer: &[u8]) -> Option<Vec<u8>> {
        let pointer = str::from_utf8(pointer.strip_prefix(b"version https://git-lfs")?).ok()?;
        let hash = pointer
            .lines()
            .find_map(|line| line.strip_prefix("oid sha256:"))?;
        let hash = hash
            .bytes()
            .all(|b| b.is_ascii_hexdigit())
            .then_some(hash)?;
        let store = git_line(&self.top, &["rev-parse", "--git-common-dir"]).ok()?;
        let object = format!("lfs/objects/{}/{}/{hash}", hash.get(..2)?, hash.get(2..4)?);
        roots::read(&self.top.join(store).join(object)).ok()
    }

    /// The submodule that holds `inside`, at the commit that this revision records for it.
    fn submodule(&self, inside: &str) -> Option<Self> {
        inside.match_indices('/').find_map(|(end, _)| {
            let folder = &inside[..end];
            let entry = git_line(&self.top, &["ls-tree", &self.commit, "--", folder]).ok()?;
            let (commit, _) = entry.strip_prefix("160000 commit ")?.split_once('\t')?;
            Some(Self {
                top: self.top.join(folder),
                commit: commit.to_owned(),
            })
        })
    }
}
