//! Decides which spec of which layer takes each override of a run.
//!
//! An override names a prim of the composed stage. The layer that is to hold it may know that prim
//! by another path, through references and payloads, or inside a variant.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::library::split_nested;
use super::stage::{Layer, LayerFormat, Prim, Site, Stage, is_within, without_variants};
use super::text::{Patch, Property, SpecPatch};
use crate::diagnostic::{Code, Diagnostic, Result};

/// A prim's path on the stage, and the opinions for it.
pub type Override = (String, SpecPatch);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// The layer with the strongest opinion, or else the one with the prim's physics.
    Defining,
    /// One layer, by its index in the stage.
    Layer(usize),
}

#[derive(Debug, Default)]
pub struct Placement {
    /// By index of the layer.
    pub patches: BTreeMap<usize, Patch>,
    pub findings: Vec<Diagnostic>,
}

pub const USE_THE_OVERLAY: &str =
    "use the run's tuned.usda in place of the asset, or its edits.usda as a sublayer of your scene";

/// Where a binary layer is kept once a text layer has taken its name. Only `.usd` can be either.
pub fn preserved_original(layer: &Path) -> Option<PathBuf> {
    let is_either = layer.extension()?.eq_ignore_ascii_case("usd");
    is_either.then(|| layer.with_extension("original.usdc"))
}

impl Layer {
    /// Whether it is text, or text can take its place. Nothing binary is ever encoded anew.
    pub fn can_be_edited(&self) -> bool {
        match (&self.member, self.format) {
            (Some(member), format) => format == LayerFormat::Text && split_nested(member).is_none(),
            (None, LayerFormat::Text) => true,
            (None, LayerFormat::Binary) => preserved_original(&self.file).is_some(),
        }
    }
}

/// `lifted` names the prims whose metadata goes into their strongest spec, because some layer
/// above their physics has a say in it.
pub fn place(
    stage: &Stage,
    overrides: &[Override],
    destination: Destination,
    lifted: &BTreeSet<String>,
) -> Result<Placement> {
    let mut placer = Placer {
        stage,
        overrides,
        destination,
        placement: Placement::default(),
    };
    for (path, opinions) in overrides {
        let prim = stage.prim(path);
        let home = placer.home(path, opinions)?;
        for property in &opinions.properties {
            let attribute = prim.and_then(|prim| prim.attributes.get(&property.name));
            let sites = attribute.map_or(&[][..], |attribute| &attribute.sites);
            let site = match sites.first().filter(|site| placer.may_use(site)) {
                Some(strongest) => placer.exclusive(path, opinions, strongest.clone())?,
                None => home.clone(),
            };
            let site = placer.or_root(path, site)?;
            if attribute.is_some_and(|attribute| attribute.animated) {
                let message = format!(
                    "{} keeps its time samples; only its default is set",
                    property.name
                );
                let finding = Diagnostic::warning(Code::AnimatedValue, message).prim(path);
                placer.placement.findings.push(finding);
            }
            let property = translated(property, path, &site)?;
            placer.spec(&site).properties.push(property);
        }
        let is_new = |schema: &&String| prim.is_none_or(|prim| !prim.schemas.contains(schema));
        let schemas: Vec<String> = opinions.schemas.iter().filter(is_new).cloned().collect();
        let define = opinions.define.clone().filter(|_| prim.is_none());
        if schemas.len() + opinions.removed_schemas.len() > 0
            || opinions.deactivate
            || define.is_some()
        {
            let lift = destination == Destination::Defining && lifted.contains(path);
            let site = match prim.and_then(|prim| prim.sites.first()).filter(|_| lift) {
                Some(strongest) => placer.exclusive(path, opinions, strongest.clone())?,
                None => home,
            };
            let site = placer.or_root(path, site)?;
            let spec = placer.spec(&site);
            (spec.define, spec.schemas) = (define, schemas);
            spec.removed_schemas = opinions.removed_schemas.clone();
            spec.deactivate = opinions.deactivate;
        }
    }
    Ok(placer.placement)
}

struct Placer<'a> {
    stage: &'a Stage,
    overrides: &'a [Override],
    destination: Destination,
    placement: Placement,
}

impl Placer<'_> {
    fn spec(&mut self, site: &Site) -> &mut SpecPatch {
        let layer = self.editable(site.layer);
        let patch = self.placement.patches.entry(layer).or_default();
        patch.spec(&site.path)
    }

    /// A preserved original is edited through the text layer that stands in for it.
    fn editable(&self, layer: usize) -> usize {
        let layers = &self.stage.layers;
        let stands_in =
            |other: &Layer| preserved_original(&other.file).as_ref() == Some(&layers[layer].file);
        layers.iter().position(stands_in).unwrap_or(layer)
    }

    /// The root layer overrides a layer that cannot be edited, unless the user chose that one.
    fn or_root(&self, path: &str, site: Site) -> Result<Site> {
        let can_be_edited = |layer| self.stage.layers[self.editable(layer)].can_be_edited();
        match self.destination == Destination::Defining
            && !can_be_edited(site.layer)
            && can_be_edited(0)
        {
            true => local_site(self.stage, 0, path),
            false => Ok(site),
        }
    }

    fn may_use(&self, site: &Site) -> bool {
        self.destination == Destination::Defining
            || self.destination == Destination::Layer(self.editable(site.layer))
    }

    /// The spec for the opinions of which the asset has none yet.
    fn home(&mut self, path: &str, opinions: &SpecPatch) -> Result<Site> {
        let stage = self.stage;
        // A new prim goes with the joint that it drives, or with the collider that is bound to it.
        let binds =
            |(_, other): &&Override| other.properties.iter().any(|p| target(p) == Some(path));
        let driven = (opinions
            .properties
            .iter()
            .find_map(|p| stage.prim(target(p)?)))
        .or_else(|| stage.prim(&self.overrides.iter().find(binds)?.0));
        let prim = stage.prim(path);
        let physics = prim.or(driven).and_then(|prim| physics_site(stage, prim));
        let layer = match self.destination {
            Destination::Layer(layer) => layer,
            Destination::Defining => physics.map_or(0, |site| site.layer),
        };
        let own = physics
            .filter(|site| site.layer == layer)
            .and_then(|site| match prim {
                Some(_) => Some(site.clone()),
                None => beside(site, &driven?.path, path),
            });
        let site = match own.or_else(|| site_in(stage, layer, path)) {
            Some(site) => site,
            None if self.destination == Destination::Defining => local_site(stage, 0, path)?,
            None if stage.layers[layer].local => local_site(stage, layer, path)?,
            // A layer without specs so far can only be a neighbour of one that has them.
            None => Site {
                layer,
                path: match physics.and_then(|site| site_in(stage, site.layer, path)) {
                    Some(neighbour) => without_variants(&neighbour.path),
                    None => path.to_owned(),
                },
            },
        };
        if prim.is_some_and(|prim| prim.sites.contains(&site)) {
            return self.exclusive(path, opinions, site);
        }
        Ok(site)
    }

    /// `site`, unless it also serves a prim that should not get these opinions: it is a class,
    /// or the part is referenced twice. The prim then needs a spec of its own.
    fn exclusive(&mut self, path: &str, opinions: &SpecPatch, site: Site) -> Result<Site> {
        let stage = self.stage;
        let bystander = |site: &Site| {
            let gets_the_same = |other: &Prim| {
                let mut overrides = self.overrides.iter();
                overrides.any(|(path, theirs)| *path == other.path && theirs == opinions)
            };
            let mut prims = stage.prims.iter();
            prims.find(|other| other.sites.contains(site) && !gets_the_same(other))
        };
        let Some(other) = bystander(&site) else {
            return Ok(site);
        };
        let shared = format!("its spec {} also serves {}", site.path, other.path);
        let in_instance = stage.instances_above(path).next().is_some();
        let strongest = stage.prim(path).and_then(|prim| prim.sites.first());
        let own = match strongest.filter(|site| bystander(site).is_none()) {
            Some(own) => Some(own.clone()),
            None if in_instance => None,
            None => Some(local_site(stage, 0, path)?),
        };
        let Some(own) = own.filter(|own| self.may_use(own)) else {
            let remedy = match in_instance {
                true => USE_THE_OVERLAY,
                false => "use --layer defining, which gives the prim a spec of its own",
            };
            return Diagnostic::error(
                Code::SharedSpec,
                format!("{shared}, which is not tuned alike"),
            )
            .file(&stage.layers[site.layer].file)
            .prim(path)
            .remedy(remedy)
            .fail();
        };
        let note = Diagnostic::note(
            Code::SharedSpec,
            format!("{shared}, so it is overridden here"),
        );
        let note = note.file(&stage.layers[own.layer].file).prim(path);
        if !self.placement.findings.contains(&note) {
            self.placement.findings.push(note);
        }
        Ok(own)
    }
}

/// The spec that holds a prim's mass, or else the most of its physics.
fn physics_site<'a>(stage: &Stage, prim: &'a Prim) -> Option<&'a Site> {
    let opinions = |prim: &Prim, counts: &dyn Fn(&Site) -> bool| {
        let physics = prim.attributes.iter().filter(|(name, _)| {
            name.starts_with("physics:")
                || (name.starts_with("mjc:") && prim.type_name == "MjcActuator")
        });
        physics
            .filter(|(_, found)| found.sites.iter().any(counts))
            .count()
    };
    let in_layer = |layer: usize| -> usize {
        let prims = stage.prims.iter();
        prims
            .map(|prim| opinions(prim, &|site| site.layer == layer))
            .sum()
    };
    let mass = prim.attributes.get("physics:mass");
    mass.and_then(|mass| mass.sites.first()).or_else(|| {
        let rank = |site: &&Site| {
            (
                opinions(prim, &|other| other == *site),
                in_layer(site.layer),
            )
        };
        prim.sites.iter().rev().max_by_key(rank)
    })
}

/// Where `layer` has, or would have, the prim at `path`: below its spec for the nearest ancestor.
fn site_in(stage: &Stage, layer: usize, path: &str) -> Option<Site> {
    let ends = path.rmatch_indices('/').map(|(end, _)| end);
    for end in std::iter::once(path.len()).chain(ends) {
        let (ancestor, rest) = path.split_at(end);
        let Some(prim) = stage.prim(ancestor) else {
            continue;
        };
        // Below an instance only what its arcs bring counts, not what is authored on it.
        let seals = prim.is_instance && !rest.is_empty();
        let is_direct = |site: &Site| stage.layers[layer].local && site.path == ancestor;
        let mut sites = prim.sites.iter();
        if let Some(site) = sites.find(|site| site.layer == layer && !(seals && is_direct(site))) {
            let path = format!("{}{rest}", site.path).replace("}/", "}");
            return Some(Site { layer, path });
        }
        if seals {
            break;
        }
    }
    None
}

/// A spec for `path` in the same variant and reference as `site`, the spec of the prim `known`.
fn beside(site: &Site, known: &str, path: &str) -> Option<Site> {
    let mut ends = known.rmatch_indices('/').map(|(end, _)| end + 1);
    let shared = ends.find(|&end| path.starts_with(&known[..end]))?;
    let base = site.path.strip_suffix(&known[shared..])?;
    (base.len() > 1 && base.ends_with(['/', '}'])).then(|| Site {
        layer: site.layer,
        path: format!("{base}{}", &path[shared..]),
    })
}

/// A plain `over` in the root layer or one of its sublayers.
fn local_site(stage: &Stage, layer: usize, path: &str) -> Result<Site> {
    match stage.instances_above(path).last() {
        Some(instance) => below_instance(instance, path)
            .file(&stage.layers[layer].file)
            .fail(),
        None => Ok(Site {
            layer,
            path: path.to_owned(),
        }),
    }
}

pub fn below_instance(instance: &Prim, path: &str) -> Diagnostic {
    let message = format!(
        "an override here does nothing below the instance {}",
        instance.path
    );
    Diagnostic::error(Code::BelowInstance, message)
        .prim(path)
        .remedy(format!(
            "use --layer defining to edit the prototype's own layer, or {USE_THE_OVERLAY}"
        ))
}

/// The one target of a relationship.
fn target(property: &Property) -> Option<&str> {
    let value = property.value.trim_matches(['[', ']']);
    value.strip_prefix('<')?.strip_suffix('>')
}

/// The property with its target, if it has one, named as the layer of `site` knows it.
fn translated(property: &Property, path: &str, site: &Site) -> Result<Property> {
    let Some(target) = target(property) else {
        return Ok(property.clone());
    };
    let in_layer = without_variants(&site.path);
    let (mut outer, mut inner) = (path, in_layer.as_str());
    while let (Some((a, x)), Some((b, y))) = (outer.rsplit_once('/'), inner.rsplit_once('/'))
        && x == y
    {
        (outer, inner) = (a, b);
    }
    if !is_within(target, outer) {
        let message = format!("{target} lies outside the part that this layer describes");
        return Diagnostic::error(Code::UnreachableTarget, message)
            .prim(path)
            .remedy("use --layer root")
            .fail();
    }
    Ok(Property {
        value: format!("<{inner}{}>", &target[outer.len()..]),
        ..property.clone()
    })
}
