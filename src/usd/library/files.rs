//! Serves layers to the library: each file is read once, hashed, and never fetched.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use openusd::ar::{self, ResolvedPath};
use openusd::usda::parser::Parser;
use openusd::usdc::MAGIC;
use zip::ZipArchive;

use super::guard::{self, Heartbeat};
use super::limits::{
    MAX_FILE_BYTES, MAX_LAYERS, MAX_ROUTES, MAX_STAGE_BYTES, Routes, beyond_limit,
};
use super::normalize::normalize;
use super::overrides::Overrides;
use super::shared::{Bytes, Shared};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::hashes::sha256;
use crate::roots;
use crate::usd::stage::{LayerFormat, SourceFile};

/// The identifier of the layer that holds the stage options. No file can have it.
pub const SESSION: &str = "usdtune://session.usda";

#[derive(Clone)]
pub struct Loaded {
    /// What the library parses.
    served: Bytes,
    /// A text layer as it was authored.
    pub text: Option<Bytes>,
}

#[derive(Default)]
struct State {
    overrides: Overrides,
    heartbeat: Heartbeat,
    routes: Routes,
    session: String,
    files: BTreeMap<PathBuf, Bytes>,
    layers: BTreeMap<String, Result<Loaded>>,
    total_bytes: u64,
    /// The identifiers of what was read besides layers.
    dependencies: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Files(Rc<RefCell<State>>);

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
fn split_package(identifier: &str) -> (&str, Option<&str>) {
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

fn has_extension(name: &str, extensions: &[&str]) -> bool {
    let (_, extension) = name.rsplit_once('.').unwrap_or_default();
    extensions.iter().any(|e| e.eq_ignore_ascii_case(extension))
}

fn is_remote(asset: &str) -> bool {
    // A single letter is a Windows drive.
    asset.split_once(":/").is_some_and(|(scheme, _)| {
        scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

impl State {
    fn read_limited(&mut self, reader: impl Read, size: u64, file: &Path) -> Result<Bytes> {
        self.total_bytes = self.total_bytes.saturating_add(size);
        if size > MAX_FILE_BYTES {
            let limit = format!("{} MiB in one file", MAX_FILE_BYTES >> 20);
            return beyond_limit(&limit).file(file).fail();
        }
        if self.total_bytes > MAX_STAGE_BYTES {
            let limit = format!("{} GiB in all its files", MAX_STAGE_BYTES >> 30);
            return beyond_limit(&limit).file(file).fail();
        }
        let mut bytes = Vec::new();
        let reserved = bytes.try_reserve_exact(size as usize);
        let failed = |cause| Error::io("read the layer", file, &cause);
        reserved.map_err(|cause| failed(cause.into()))?;
        // In pieces, so that a slow disk is not taken for a hang.
        let mut rest = reader.take(size);
        while (&mut rest)
            .take(1 << 20)
            .read_to_end(&mut bytes)
            .map_err(failed)?
            > 0
        {
            self.heartbeat.beat();
        }
        Ok(Arc::new(bytes))
    }

    fn file(&mut self, path: &Path) -> Result<Bytes> {
        if let Some(bytes) = self.files.get(path) {
            return Ok(bytes.clone());
        }
        let bytes = match self.overrides.take(path) {
            Some(Ok(bytes)) => Arc::new(bytes),
            Some(Err(cause)) if cause.kind() == io::ErrorKind::NotFound => {
                return missing(path.display()).file(path).fail();
            }
            Some(Err(cause)) => return Err(Error::io("read the layer", path, &cause)),
            None => {
                let failed = |cause: io::Error| match cause.kind() {
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                        missing(path.display()).file(path).into()
                    }
                    _ => Error::io("read the layer", path, &cause),
                };
                roots::permit(path)?;
                // Opening a pipe would wait forever.
                let found = fs::metadata(path).map_err(failed)?;
                if !found.is_file() {
                    return Diagnostic::error(Code::Io, "this is not a regular file")
                        .file(path)
                        .remedy("name the robot's root layer: a .usd, .usda, .usdc or .usdz file")
                        .fail();
                }
                self.read_limited(roots::open(path).map_err(failed)?, found.len(), path)?
            }
        };
        if bytes.starts_with(b"version https://git-lfs") {
            let message = format!("{} is a Git LFS pointer, not the layer", path.display());
            return Diagnostic::error(Code::LfsPointer, message)
                .file(path)
                .remedy("run `git lfs pull`; in CI, check out with LFS enabled")
                .fail();
        }
        self.files.insert(path.to_owned(), bytes.clone());
        Ok(bytes)
    }

    fn archive(&mut self, path: &Path) -> Result<ZipArchive<Shared>> {
        ZipArchive::new(Shared::new(self.file(path)?))
            .map_err(|cause| damaged(&cause.to_string()).file(path).into())
    }

    /// The identifier of the layer that an archive stands for, or else the same identifier.
    fn first_layer(&mut self, identifier: &str) -> Result<String> {
        if is_remote(identifier) || !has_extension(identifier, &["usdz"]) {
            return Ok(identifier.to_owned());
        }
        let archive = self.archive(Path::new(identifier))?;
        let mut names = archive.file_names();
        match names.find(|name| has_extension(name, &["usd", "usda", "usdc"])) {
            Some(name) => Ok(format!("{identifier}[{name}]")),
            None => damaged("the archive holds no layer")
                .file(identifier)
                .fail(),
        }
    }

    fn bytes(&mut self, identifier: &str) -> Result<Bytes> {
        if is_remote(identifier) {
            if identifier.to_ascii_lowercase().starts_with("file:") {
                roots::permit(Path::new(identifier))?;
            }
            let message = format!("{identifier} is remote, and nothing is fetched from a network");
            return Diagnostic::error(Code::RemoteLayer, message)
                .remedy("collect the asset into a local folder and refer to it by a relative path")
                .fail();
        }
        let file = file_of(identifier);
        let Some(inner) = split_package(identifier).1 else {
            return self.file(file);
        };
        let mut archive = self.archive(file)?;
        let entry = (archive.by_name(inner)).map_err(|_| missing(identifier).file(file))?;
        let size = entry.size();
        self.read_limited(entry, size, file)
    }

    fn load(&mut self, identifier: &str) -> Result<Loaded> {
        let (outer, inner) = split_package(identifier);
        let file = Path::new(outer);
        if self.layers.len() >= MAX_LAYERS {
            let limit = format!("{MAX_LAYERS} layers");
            return beyond_limit(&limit).file(file).fail();
        }
        let bytes = self.bytes(identifier)?;

        let name = inner.unwrap_or(outer);
        let binary = bytes.starts_with(MAGIC);
        if !has_extension(name, &["usd", if binary { "usdc" } else { "usda" }]) {
            let message = if has_extension(name, &["usda", "usdc"]) {
                format!("{name} is not in the encoding that its extension says")
            } else {
                format!("{name} is not a USD layer")
            };
            return Diagnostic::error(Code::UnreadableLayer, message)
                .file(file)
                .remedy("layers are .usda (text), .usdc (binary), .usd (either) or .usdz; convert other formats first")
                .fail();
        }
        if binary {
            super::binary::check(&bytes).map_err(|cause| damaged(cause).file(file))?;
            return Ok(Loaded {
                served: bytes,
                text: None,
            });
        }
        let normal = normalize(&bytes).map_err(|error| error.in_file(file))?;
        Ok(Loaded {
            served: Arc::new(normal.into_bytes()),
            text: Some(bytes),
        })
    }
}

fn missing(layer: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::MissingLayer, format!("{layer} does not exist"))
        .remedy("restore the file, or correct the path")
}

pub fn damaged(cause: &str) -> Diagnostic {
    Diagnostic::error(Code::UsdDamaged, format!("the file is damaged: {cause}"))
        .remedy("restore it, or export it again")
}

impl Files {
    pub fn new(overrides: Overrides, heartbeat: Heartbeat) -> Self {
        Self(Rc::new(RefCell::new(State {
            overrides,
            heartbeat,
            ..State::default()
        })))
    }

    /// Tells the guard that composition is getting somewhere.
    pub fn beat(&self) {
        self.0.borrow().heartbeat.beat();
    }

    pub fn set_session(&self, text: String) {
        let mut state = self.0.borrow_mut();
        state.session = text;
        state.dependencies.clear();
    }

    /// Reads a file that the stage depends on and that is not a layer.
    pub fn dependency(&self, identifier: &str) -> Result<Bytes> {
        let mut state = self.0.borrow_mut();
        state.dependencies.push(identifier.to_owned());
        state.bytes(identifier)
    }

    pub fn layer(&self, identifier: &str) -> Result<Loaded> {
        let mut state = self.0.borrow_mut();
        let identifier = state.first_layer(identifier)?;
        if let Some(known) = state.layers.get(&identifier) {
            return known.clone();
        }
        let loaded = state.load(&identifier);
        state.layers.insert(identifier, loaded.clone());
        loaded
    }

    pub fn format(&self, identifier: &str) -> LayerFormat {
        let file = file_of(identifier).to_string_lossy();
        match self.layer(identifier) {
            _ if has_extension(&file, &["usdz"]) => LayerFormat::Packaged,
            Ok(Loaded { text: Some(_), .. }) => LayerFormat::Text,
            _ => LayerFormat::Binary,
        }
    }

    /// The identifier of `asset` as named in the layer `anchor`.
    pub fn identifier(&self, asset: &str, anchor: Option<&str>) -> String {
        if asset.is_empty() || is_remote(asset) {
            return asset.to_owned();
        }
        let Some(anchor) = anchor.filter(|_| Path::new(asset).is_relative()) else {
            return absolute(Path::new(asset)).to_string_lossy().into_owned();
        };
        let asset = asset.replace('\\', "/");
        let first = self.0.borrow_mut().first_layer(anchor);
        let anchor = first.unwrap_or_else(|_| anchor.to_owned());
        let beside = |layer: &Path| absolute(&layer.with_file_name("").join(&asset));
        match split_package(&anchor) {
            (file, None) => beside(Path::new(file)).to_string_lossy().into_owned(),
            (package, Some(inner)) => {
                let entry = beside(&Path::new("/").join(inner));
                let parts: Vec<_> = entry.iter().skip(1).map(|p| p.to_string_lossy()).collect();
                format!("{package}[{}]", parts.join("/"))
            }
        }
    }

    /// A layer that names this one.
    pub fn named_by(&self, identifier: &str) -> Option<String> {
        self.0.borrow().routes.first_to_name(identifier).cloned()
    }

    /// Why the library could not open a layer; `reason` is its own word, which has no position.
    pub fn failure(&self, identifier: &str, reason: &str) -> Diagnostic {
        let loaded = match self.layer(identifier) {
            Ok(loaded) => loaded,
            Err(error) => return error.diagnostic().clone(),
        };
        let file = file_of(identifier);
        if loaded.text.is_none() {
            return damaged(reason).file(file);
        }
        let text = String::from_utf8_lossy(&loaded.served);
        let mut parser = Parser::new(&text);
        let Err(error) = parser.parse() else {
            return damaged(reason).file(file);
        };
        let cause: String = error.root_cause().to_string().chars().take(200).collect();
        let finding =
            Diagnostic::error(Code::UsdSyntax, format!("cannot parse the layer: {cause}"))
                .file(file)
                .remedy("correct the text at this place");
        match parser.last_error_highlight() {
            Some(place) => finding.line(place.line).column(place.column),
            None => finding,
        }
    }

    /// The files that hold `layers` and the other dependencies, with `root` first.
    pub fn sources(&self, root: &Path, layers: &[String]) -> Vec<SourceFile> {
        let state = self.0.borrow();
        let used = layers.iter().chain(&state.dependencies);
        let mut paths: Vec<&Path> = used.map(|layer| file_of(layer)).collect();
        paths.sort_by_key(|&path| (path != root, path));
        paths.dedup();
        let source = |path: &Path| {
            state.heartbeat.beat();
            Some(SourceFile {
                path: path.to_owned(),
                sha256: sha256(state.files.get(path)?),
            })
        };
        paths.into_iter().filter_map(source).collect()
    }
}

impl ar::Resolver for Files {
    fn create_identifier(&self, asset: &str, anchor: Option<&ResolvedPath>) -> String {
        let anchor = anchor.and_then(|path| path.to_str());
        let identifier = self.identifier(asset, anchor);
        if anchor.is_some_and(|layer| !self.0.borrow_mut().routes.add(layer, &identifier)) {
            guard::abandon(beyond_limit(&format!("{MAX_ROUTES} routes to its layers")));
        }
        identifier
    }

    fn resolve(&self, identifier: &str) -> Option<ResolvedPath> {
        if identifier == SESSION {
            return Some(ResolvedPath::new(SESSION));
        }
        self.layer(identifier).ok()?;
        let layer = self.0.borrow_mut().first_layer(identifier).ok()?;
        Some(ResolvedPath::new(layer))
    }

    fn resolve_for_new_asset(&self, _: &str) -> Option<ResolvedPath> {
        None
    }

    fn open_asset(&self, path: &ResolvedPath) -> io::Result<Box<dyn ar::Asset>> {
        self.beat();
        let identifier = path.to_string_lossy();
        let bytes = if identifier == SESSION {
            Arc::new(self.0.borrow().session.clone().into_bytes())
        } else {
            self.layer(&identifier).map_err(io::Error::other)?.served
        };
        Ok(Box::new(Shared::new(bytes)))
    }
}
