//! Serves layers to the library: each file is read once, hashed, and never fetched.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use openusd::ar::{self, ResolvedPath};
use openusd::usda::parser::Parser;
use openusd::usdc::MAGIC;
use zip::ZipArchive;

use super::excerpt::{Excerpt, Needs, outline_of_binary};
use super::guard::{self, Heartbeat};
use super::identifier::{
    absolute, beside, file_of, flattened, has_extension, holder_of, is_remote, member_of,
    split_package,
};
use super::limits::{
    Extent, MAX_FILE_BYTES, MAX_LAYERS, MAX_ROUTES, MAX_STAGE_BYTES, Routes, beyond_limit,
};
use super::normalize::normalize;
use super::overrides::Overrides;
use super::shared::{Bytes, Shared};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::hashes::sha256;
use crate::roots;
use crate::usd::stage::{SourceFile, Stage};
use crate::usd::text::outline;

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
    /// The packages within packages, unpacked.
    packages: BTreeMap<String, Bytes>,
    /// With these, only so much is read of a crowded layer.
    needs: Option<Needs>,
    /// By layer, each with the text that it is cut from.
    excerpts: BTreeMap<String, (Excerpt, Option<String>)>,
}

#[derive(Clone, Default)]
pub struct Files(Rc<RefCell<State>>);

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

    fn archive(&mut self, identifier: &str) -> Result<ZipArchive<Shared>> {
        if !self.packages.contains_key(identifier) {
            let bytes = self.bytes(identifier)?;
            self.packages.insert(identifier.to_owned(), bytes);
        }
        ZipArchive::new(Shared::new(self.packages[identifier].clone()))
            .map_err(|cause| damaged(&cause.to_string()).file(file_of(identifier)).into())
    }

    /// The identifier of the layer that a package stands for, or else the same identifier.
    fn first_layer(&mut self, identifier: &str) -> Result<String> {
        let (file, member) = split_package(identifier);
        if is_remote(identifier) || !has_extension(member.unwrap_or(file), &["usdz"]) {
            return Ok(identifier.to_owned());
        }
        let archive = self.archive(identifier)?;
        match archive.name_for_index(0) {
            Some(name) if has_extension(name, &["usd", "usda", "usdc"]) => {
                Ok(member_of(identifier, name))
            }
            _ => damaged("the first file of a package must be its root layer")
                .file(file)
                .remedy("pack it again with usdzip, the root layer first")
                .fail(),
        }
    }

    /// USD looks for a path without `./` beside its layer, then beside its package's root layer.
    fn search(&mut self, anchor: &str, asset: &str) -> Option<String> {
        let (package, _) =
            holder_of(anchor).filter(|_| !asset.starts_with("./") && !asset.starts_with("../"))?;
        let places = [anchor.to_owned(), self.first_layer(&package).ok()?];
        places
            .iter()
            .map(|place| beside(place, asset))
            .find(|found| {
                holder_of(found).is_some_and(|(package, name)| {
                    self.archive(&package)
                        .is_ok_and(|own| own.index_for_name(name).is_some())
                })
            })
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
        let Some((package, inner)) = holder_of(identifier) else {
            return self.file(file);
        };
        let mut archive = self.archive(&package)?;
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
            let excerpt = self
                .needs
                .as_ref()
                .and_then(|needs| Excerpt::of(outline_of_binary(bytes.clone())?, needs));
            self.excerpts
                .extend(excerpt.map(|own| (identifier.to_owned(), (own, None))));
            return Ok(Loaded {
                served: bytes,
                text: None,
            });
        }
        let extent = if self.needs.is_some() {
            Extent::SCENE
        } else {
            Extent::ASSET
        };
        let normal = normalize(&bytes, extent).map_err(|error| error.in_file(file))?;
        self.heartbeat.beat();
        let excerpt = self
            .needs
            .as_ref()
            .and_then(|needs| Excerpt::of(outline(normal.as_bytes()).ok()?, needs));
        let served = match excerpt {
            Some(excerpt) => {
                let served = excerpt.cut(normal.as_bytes());
                self.excerpts
                    .insert(identifier.to_owned(), (excerpt, Some(normal)));
                served
            }
            None => normal.into_bytes(),
        };
        text_layer(served, Some(bytes), identifier)
    }
}

fn text_layer(served: Vec<u8>, text: Option<Bytes>, identifier: &str) -> Result<Loaded> {
    // An excerpt keeps the line ends of all that it leaves out.
    let size = served.iter().filter(|&&byte| byte != b'\n').count();
    Extent::ASSET
        .check(size, 0)
        .map_err(|error| error.in_file(file_of(identifier)))?;
    Ok(Loaded {
        served: Arc::new(served),
        text,
    })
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
    pub fn new(overrides: Overrides, needs: Option<Needs>, heartbeat: Heartbeat) -> Self {
        Self(Rc::new(RefCell::new(State {
            overrides,
            needs,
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

    /// Notes a prim that an arc names, in case it was left out of a crowded layer.
    pub fn need(&self, path: &str) {
        self.0
            .borrow_mut()
            .needs
            .iter_mut()
            .for_each(|needs| needs.add_prim(path));
    }

    /// The library knows a package's root layer by the package's own identifier.
    fn exact(&self, layer: &str) -> String {
        let first = self.0.borrow_mut().first_layer(layer);
        first.unwrap_or_else(|_| layer.to_owned())
    }

    /// A packaged layer's name in its archive.
    pub fn member(&self, layer: &str) -> Option<String> {
        split_package(&self.exact(layer)).1.map(str::to_owned)
    }

    pub fn is_excerpted(&self, layer: &str) -> bool {
        !self.0.borrow().excerpts.is_empty() && {
            let layer = self.exact(layer);
            self.0.borrow().excerpts.contains_key(&layer)
        }
    }

    /// Of the `names` of the children of the prim at `parent`, those that `layer` keeps.
    pub fn kept(&self, layer: &str, parent: &str, mut names: Vec<String>) -> Vec<String> {
        let layer = self.exact(layer);
        if let Some((excerpt, _)) = self.0.borrow().excerpts.get(&layer) {
            names.retain(|name| excerpt.keeps(&format!("{parent}/{name}")));
        }
        names
    }

    pub fn surfaces_left_out(&self) -> usize {
        let state = self.0.borrow();
        state
            .excerpts
            .values()
            .map(|(own, _)| own.surfaces_left_out())
            .sum()
    }

    /// Takes more of the crowded layers if `stage` shows a need of it, and says whether it did.
    pub fn widen(&self, stage: &Stage) -> Result<bool> {
        let state = &mut *self.0.borrow_mut();
        let Some(needs) = state.needs.as_mut().filter(|_| !state.excerpts.is_empty()) else {
            return Ok(false);
        };
        needs.learn(stage);
        let mut has_grown = false;
        for (identifier, (excerpt, normal)) in &mut state.excerpts {
            if !excerpt.widen(needs) {
                continue;
            }
            has_grown = true;
            if let (Some(normal), Some(Ok(loaded))) = (normal, state.layers.get_mut(identifier)) {
                *loaded = text_layer(
                    excerpt.cut(normal.as_bytes()),
                    loaded.text.clone(),
                    identifier,
                )?;
            }
        }
        Ok(has_grown)
    }

    /// The identifier of `asset` as named in the layer `anchor`.
    pub fn identifier(&self, asset: &str, anchor: Option<&str>) -> String {
        if asset.is_empty() || is_remote(asset) {
            return asset.to_owned();
        }
        let Some(anchor) = anchor.filter(|_| Path::new(asset).is_relative()) else {
            return flattened(&absolute(Path::new(asset)).to_string_lossy());
        };
        let asset = asset.replace('\\', "/");
        let anchor = self.exact(anchor);
        let mut state = self.0.borrow_mut();
        let found = state
            .search(&anchor, &asset)
            .unwrap_or_else(|| beside(&anchor, &asset));
        // The library refuses a member that is itself a package.
        match split_package(&found).1 {
            Some(_) => state.first_layer(&found).unwrap_or(found),
            None => found,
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
