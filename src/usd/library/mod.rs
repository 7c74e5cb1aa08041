//! The only code that knows the `openusd` crate, and the cover for its gaps.
//! `docs/usd-library.md` lists them.

mod binary;
mod excerpt;
mod files;
mod guard;
mod identifier;
mod limits;
mod normalize;
mod overrides;
mod shared;
mod values;
mod walk;

use std::collections::BTreeMap;
use std::path::Path;

use openusd::{pcp, usd};

use self::excerpt::Needs;
use self::files::{Files, SESSION};
use self::guard::unreadable;
use self::identifier::file_of;
pub use self::identifier::{absolute, split_nested};
pub use self::overrides::Overrides;
use self::walk::{Walk, names_set};
use super::edits::{PrimEdits, prims_text};
use super::options::StageOptions;
use super::stage::{Absence, Stage, without_variants};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};

impl Stage {
    /// Composes the stage whose root layer is `path`. Where the options name a robot, only what
    /// that needs is taken of a crowded layer.
    pub fn open(path: &Path, options: &StageOptions, overrides: Overrides) -> Result<Self> {
        let robot = options.robot.as_ref().map(|own| own.trim_end_matches('/'));
        let needs = robot.filter(|own| !own.is_empty()).map(Needs::of);
        Self::open_for(path, options.variants.clone(), needs, overrides)
    }

    /// For its layers' metadata, however crowded it is.
    pub fn open_heading(path: &Path) -> Result<Self> {
        Self::open_for(
            path,
            BTreeMap::new(),
            Some(Needs::default()),
            Overrides::new(),
        )
    }

    fn open_for(
        path: &Path,
        variants: BTreeMap<String, String>,
        needs: Option<Needs>,
        overrides: Overrides,
    ) -> Result<Self> {
        let root = absolute(path);
        let composed = guard::run(move |heartbeat| {
            compose(&root, &variants, &Files::new(overrides, needs, heartbeat))
        });
        composed.map_err(|error| error.in_file(&absolute(path)))
    }
}

/// Composes in passes. Each finds the variants to select and the instances to open up, and the
/// next has those in its session layer.
fn compose(root: &Path, variants: &BTreeMap<String, String>, files: &Files) -> Result<Stage> {
    let Some(identifier) = root.to_str() else {
        return Diagnostic::error(
            Code::Io,
            "the path is not valid Unicode, which USD requires",
        )
        .remedy("rename the file or its folder")
        .fail();
    };
    files.layer(identifier)?;
    let mut session = PrimEdits::default();
    loop {
        files.set_session(format!("#usda 1.0\n{}", prims_text(&session)));
        let composed = usd::Stage::builder()
            .resolver(files.clone())
            .session_layer(SESSION)
            .open(identifier)
            .map_err(|cause| files.failure(identifier, &format!("{cause:#}")))?;
        let Some(mut stage) = Walk::new(&composed, files, variants, &mut session).run()? else {
            continue;
        };
        if files.widen(&stage)? {
            continue;
        }
        for error in composed.composition_errors() {
            let explained = explain(&error, files)?.into_iter();
            for absence in explained
                .flat_map(|own| on_stage(own, &stage))
                .collect::<Vec<_>>()
            {
                // A prim is not missing from a layer that is missing itself.
                stage.absences.retain(|known| {
                    Path::new(&known.asset).file_name() != Path::new(&absence.asset).file_name()
                        || known.finding.prim != absence.finding.prim
                });
                stage.absences.push(absence);
            }
        }
        stage.surfaces_left_out = files.surfaces_left_out();
        stage.files = files.sources(root, &composed.layer_identifiers());
        stage.root = root.to_owned();
        check_requests(&stage, variants)?;
        return Ok(stage);
    }
}

/// The library names a prim as the layer with the arc knows it. This gives one absence for each
/// prim of the stage that the spec serves.
fn on_stage(absence: Absence, stage: &Stage) -> Vec<Absence> {
    let Some(spec) = absence
        .finding
        .prim
        .as_ref()
        .filter(|path| stage.prim(path).is_none())
    else {
        return vec![absence];
    };
    let served = stage.prims.iter().filter(|prim| {
        prim.sites
            .iter()
            .any(|site| without_variants(&site.path) == *spec)
    });
    let placed = served.map(|prim| Absence {
        asset: absence.asset.clone(),
        finding: absence.finding.clone().prim(&prim.path),
    });
    match placed.collect::<Vec<_>>() {
        placed if placed.is_empty() => vec![absence],
        placed => placed,
    }
}

fn check_requests(stage: &Stage, variants: &BTreeMap<String, String>) -> Result<()> {
    for (key, wanted) in variants {
        let mut named = (stage.variants.iter()).filter(|v| names_set(key, &v.prim, &v.set));
        if !named.any(|variant| variant.choices.contains(wanted)) {
            let mut known: Vec<String> = (stage.variants.iter())
                .map(|variant| format!("{}={}", variant.set, variant.choices.join("|")))
                .collect();
            known.sort();
            known.dedup();
            let remedy = match known.as_slice() {
                [] => "the stage has no variant sets: leave out --variant".to_owned(),
                _ => format!("choose from {}", name_list(known)),
            };
            let message = format!("the stage has no variant {key}={wanted}");
            return Diagnostic::error(Code::UnknownVariant, message)
                .remedy(remedy)
                .fail();
        }
    }
    Ok(())
}

/// Sorts a composition error: fatal, something absent that the robot may not need, or harmless.
fn explain(error: &pcp::Error, files: &Files) -> Result<Option<Absence>> {
    use pcp::Error as E;
    let (asset, layer, prim) = match error {
        E::UnresolvedSublayer {
            asset_path,
            introduced_by,
        }
        | E::MalformedSublayer {
            asset_path,
            introduced_by,
            ..
        } => (asset_path, introduced_by, None),
        E::UnresolvedLayer {
            asset_path,
            introduced_by,
            site_path,
            ..
        }
        | E::MalformedLayer {
            asset_path,
            introduced_by,
            site_path,
            ..
        } => (asset_path, introduced_by, Some(site_path)),
        E::MissingDefaultPrim {
            layer_id,
            site_path,
            ..
        }
        | E::InvalidDefaultPrim {
            layer_id,
            site_path,
            ..
        } => {
            let message = format!("{layer_id} has no usable defaultPrim to refer to");
            let finding = Diagnostic::error(Code::MissingLayer, message)
                .file(file_of(layer_id))
                .prim(site_path.strip_all_variant_selections().as_str())
                .remedy("set that layer's defaultPrim, or name a prim in the reference");
            let asset = layer_id.clone();
            return Ok(Some(Absence { asset, finding }));
        }
        E::ArcCycle(chain) => {
            return Diagnostic::error(Code::UsdCycle, "references or other arcs form a cycle")
                .file(file_of(
                    chain
                        .hops
                        .last()
                        .map_or(&chain.root_layer, |hop| &hop.layer),
                ))
                .prim(chain.composing.as_str())
                .remedy("remove the arc that leads back to this prim")
                .fail();
        }
        E::SublayerCycle {
            root_layer,
            seen_layer,
        } => {
            let message = format!("sublayers form a cycle through {seen_layer}");
            return Diagnostic::error(Code::UsdCycle, message)
                .file(file_of(root_layer))
                .remedy("remove the sublayer that leads back")
                .fail();
        }
        // The walk finds the first itself. USD ignores the opinions behind the others, as we do.
        E::UnresolvedPrimPath { .. }
        | E::InconsistentPropertyType { .. }
        | E::InvalidExternalTargetPath { .. }
        | E::InvalidInstanceTargetPath { .. }
        | E::OpinionAtRelocationSource { .. } => return Ok(None),
        other => return Err(unreadable(other)),
    };

    let identifier = files.identifier(asset, Some(layer));
    // For an arc, the library names a whole layer stack by its strongest layer.
    let layer = &files.named_by(&identifier).unwrap_or_else(|| layer.clone());
    let mut finding = files.failure(&identifier, &error.to_string());
    let absent = [
        Code::MissingLayer,
        Code::RemoteLayer,
        Code::LfsPointer,
        Code::UnreadableLayer,
    ];
    if !absent.contains(&finding.code) {
        return finding.fail();
    }
    finding.file = Some(file_of(layer).to_owned());
    finding.prim = prim.map(|path| path.strip_all_variant_selections().as_str().to_owned());
    // The folders above the layer that names it say nothing about what it holds.
    let beside = Path::new(&identifier).strip_prefix(file_of(layer).with_file_name(""));
    let asset = beside.map_or(asset.clone(), |path| path.to_string_lossy().into_owned());
    Ok(Some(Absence { asset, finding }))
}
