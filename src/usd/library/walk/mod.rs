//! Copies a composed stage out of the library. It supplies each prim's specs in order of
//! strength; values and list operations are resolved here.

mod properties;

use std::collections::{BTreeMap, HashMap, HashSet};

use openusd::{pcp, sdf, tf, usd};

use super::files::{Files, SESSION};
use super::guard::unreadable;
use super::identifier::file_of;
use super::limits::{MAX_ARCS, MAX_ARCS_OF_PRIM, MAX_NESTING, MAX_PRIMS, beyond_limit};
use super::values::{apply, convert, to_json};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::usd::edits::PrimEdits;
use crate::usd::read::mass_needs_colliders;
use crate::usd::solid::Solid;
use crate::usd::stage::{
    Absence, Layer, LayerFormat, Prim, Site, Stage, Value, Variant, bears_on_physics,
    without_variants,
};

const STAGE_METADATA: [&str; 8] = [
    "defaultPrim",
    "endTimeCode",
    "framesPerSecond",
    "kilogramsPerUnit",
    "metersPerUnit",
    "startTimeCode",
    "timeCodesPerSecond",
    "upAxis",
];

/// A prim's references and its payloads, each an asset path and a prim path.
type Arcs = [Vec<(String, sdf::Path)>; 2];

/// One layer's part of a prim.
struct Spec<'a> {
    layer: String,
    node: &'a pcp::Node,
}

pub struct Walk<'a> {
    composed: &'a usd::Stage,
    files: &'a Files,
    requests: &'a BTreeMap<String, String>,
    session: &'a mut PrimEdits,
    /// The session layer has grown, so this pass is only good for finding more to put in it.
    stale: bool,
    arcs: usize,
    stage: Stage,
    /// One for each of the stage's layers.
    identifiers: Vec<String>,
    /// By the layer and path of their points, for meshes that are used many times.
    solids: HashMap<(String, sdf::Path), Option<Solid>>,
}

impl<'a> Walk<'a> {
    pub fn new(
        composed: &'a usd::Stage,
        files: &'a Files,
        requests: &'a BTreeMap<String, String>,
        session: &'a mut PrimEdits,
    ) -> Self {
        Self {
            composed,
            files,
            requests,
            session,
            stale: false,
            arcs: 0,
            stage: Stage::default(),
            identifiers: Vec::new(),
            solids: HashMap::new(),
        }
    }

    /// `None` when the stage has to be composed again, with the session layer as it is now.
    pub fn run(mut self) -> Result<Option<Stage>> {
        let local = self.composed.layer_stack();
        for identifier in local.iter().filter(|&layer| layer != SESSION) {
            let index = self.layer_index(identifier)?;
            self.stage.layers[index].local = true;
        }
        let root = self.composed.root_layer().identifier().to_owned();
        for key in STAGE_METADATA {
            let value = self.field(&root, &sdf::Path::abs_root(), key)?;
            (self.stage.metadata).extend(value.as_ref().and_then(convert).map(|v| (key, v)));
        }
        let top = sdf::Path::abs_root();
        let parents = local.iter().map(|layer| (layer.as_str(), &top));
        for name in self.kept_children(parents, self.composed.root_prims().map_err(unreadable)?)? {
            self.visit(format!("/{name}"), None, None)?;
        }
        Ok((!self.stale).then_some(self.stage))
    }

    fn field(&self, layer: &str, path: &sdf::Path, name: &str) -> Result<Option<sdf::Value>> {
        let Some(opened) = self.composed.layer(layer) else {
            return Ok(None);
        };
        match opened.data().try_field(path, name) {
            Ok(value) => Ok(value.map(|value| value.into_owned())),
            Err(cause) => Err(unreadable(cause).in_file(file_of(layer))),
        }
    }

    /// Each spec's opinion on a field of the prim, strongest first.
    fn opinions(&self, specs: &[Spec], name: &str) -> Result<Vec<sdf::Value>> {
        let opinion = |spec: &Spec| self.field(&spec.layer, spec.node.path(), name).transpose();
        specs.iter().filter_map(opinion).collect()
    }

    fn names(&self, layer: &str, path: &sdf::Path, field: &str) -> Result<Vec<String>> {
        match self.field(layer, path, field)?.as_ref().and_then(convert) {
            Some(Value::Texts(names)) => Ok(names),
            _ => Ok(Vec::new()),
        }
    }

    /// The result of the list operations on a field that holds names.
    fn folded(&self, specs: &[Spec], name: &str) -> Result<Vec<String>> {
        let mut list = Vec::new();
        for opinion in self.opinions(specs, name)?.iter().rev() {
            match opinion {
                sdf::Value::TokenListOp(op) => apply(&mut list, op, |x| Some(x.to_string())),
                sdf::Value::StringListOp(op) => apply(&mut list, op, |x| Some(x.clone())),
                _ => {}
            }
        }
        Ok(list)
    }

    fn layer_index(&mut self, identifier: &str) -> Result<usize> {
        if let Some(index) = self
            .identifiers
            .iter()
            .position(|known| known == identifier)
        {
            return Ok(index);
        }
        let is_text = self.files.layer(identifier)?.text.is_some();
        let provenance = match self.field(identifier, &sdf::Path::abs_root(), "customLayerData")? {
            Some(sdf::Value::Dictionary(data)) => data.get("usdtune").map(|v| to_json(v, is_text)),
            _ => None,
        };
        self.identifiers.push(identifier.to_owned());
        self.stage.layers.push(Layer {
            file: file_of(identifier).to_owned(),
            member: self.files.member(identifier),
            format: if is_text {
                LayerFormat::Text
            } else {
                LayerFormat::Binary
            },
            local: false,
            provenance,
        });
        Ok(self.identifiers.len() - 1)
    }

    fn site(&mut self, spec: &Spec) -> Result<Site> {
        Ok(Site {
            layer: self.layer_index(&spec.layer)?,
            path: spec.node.path().as_str().to_owned(),
        })
    }

    fn specs<'g>(&self, graph: &'g pcp::PrimIndex) -> Vec<Spec<'g>> {
        let mut specs = Vec::new();
        for node in graph.nodes().filter(|n| n.has_specs() && !n.is_inert()) {
            for (id, _) in self.composed.node_layer_stack(node) {
                let layer = self.composed.layer_identifier(id).unwrap_or_default();
                let opened = self.composed.layer(&layer).filter(|_| layer != SESSION);
                if opened.is_some_and(|opened| opened.data().has_spec(node.path())) {
                    specs.push(Spec { layer, node });
                }
            }
        }
        specs
    }

    fn count_arcs(&mut self, path: &str, arcs: usize) -> Result<()> {
        self.arcs += arcs;
        if arcs > MAX_ARCS_OF_PRIM {
            return beyond_limit(&format!("{MAX_ARCS_OF_PRIM} arcs to one prim"))
                .prim(path)
                .fail();
        }
        if self.arcs > MAX_ARCS {
            return beyond_limit(&format!("{MAX_ARCS} arcs to all its prims")).fail();
        }
        Ok(())
    }

    /// `below_instance` counts the levels up to the nearest instance.
    fn visit(
        &mut self,
        path: String,
        parent: Option<usize>,
        below_instance: Option<usize>,
    ) -> Result<()> {
        if self.stage.paths.len() >= MAX_PRIMS {
            return beyond_limit(&format!("{MAX_PRIMS} prims")).fail();
        }
        if path.matches('/').count() > MAX_NESTING {
            return beyond_limit(&format!("{MAX_NESTING} levels of prims")).fail();
        }
        self.files.beat();
        self.stage.paths.insert(path.clone(), None);
        let handle = self
            .composed
            .prim(sdf::Path::new(&path).map_err(unreadable)?);
        let graph = handle.prim_index().graph().map_err(unreadable)?;
        self.count_arcs(&path, graph.all_nodes().count().saturating_sub(1))?;
        let (specs, void): (Vec<Spec>, Vec<Spec>) = (self.specs(&graph).into_iter())
            .partition(|spec| below_instance.is_none_or(|n| is_shared(&graph, spec.node, n)));

        // A variant can be what defines or activates its prim.
        if self.select_variants(&handle, &specs)? {
            return Ok(());
        }
        let defined = self.is_defined(&specs)?;
        if !defined || self.opinions(&specs, "active")?.first() == Some(&false.into()) {
            return Ok(());
        }

        // The library loses prims within nested instances, so each is opened up instead.
        let is_instanceable = self.opinions(&specs, "instanceable")?.first() == Some(&true.into());
        let is_instance = is_instanceable && graph.nodes().any(|node| is_shared(&graph, node, 0));
        if is_instanceable && !self.session.prim(&path).deinstance {
            self.session.prim(&path).deinstance = true;
            self.stale = true;
            return Ok(());
        }

        let types = self.opinions(&specs, "typeName")?;
        let type_name = types.iter().find_map(|name| match convert(name) {
            Some(Value::Text(name)) if !name.is_empty() => Some(name),
            _ => None,
        });
        let mut prim = Prim {
            path: path.clone(),
            parent,
            type_name: type_name.unwrap_or_default(),
            schemas: self.folded(&specs, "apiSchemas")?,
            is_instance,
            ..Prim::default()
        };
        for opinion in self.opinions(&specs, "apiSchemas")? {
            if let sdf::Value::TokenListOp(op) = opinion {
                prim.deleted_schemas
                    .extend(op.deleted_items.iter().map(ToString::to_string));
            }
        }
        for spec in specs.iter().rev() {
            prim.sites.insert(0, self.site(spec)?);
            self.read_properties(spec, &mut prim)?;
        }
        for spec in &void {
            let names = self.names(&spec.layer, spec.node.path(), "propertyChildren")?;
            if names.iter().any(|name| bears_on_physics(name)) {
                prim.void_sites.push(self.site(spec)?);
            }
        }
        self.check_references(&path, &specs)?;
        prim.network = self.network(&prim);

        let index = self.stage.prims.len();
        let has_only_shaders = prim.type_name == "Material";
        let is_mesh = prim.type_name == "Mesh";
        self.stage.prims.push(prim);
        self.stage.paths.insert(path.clone(), Some(index));
        if is_mesh && !self.stale && mass_needs_colliders(&self.stage, index) {
            self.stage.prims[index].solid = self.solid(&specs)?;
        }
        if !has_only_shaders {
            let below = if is_instance { Some(0) } else { below_instance };
            let parents = specs
                .iter()
                .map(|spec| (spec.layer.as_str(), spec.node.path()));
            for name in self.kept_children(parents, handle.child_names().map_err(unreadable)?)? {
                self.visit(format!("{path}/{name}"), Some(index), below.map(|n| n + 1))?;
            }
        }
        Ok(())
    }

    /// The children without those that all of their parent's specs leave out. The library has a
    /// crowded binary layer whole.
    fn kept_children<'p>(
        &self,
        parents: impl Iterator<Item = (&'p str, &'p sdf::Path)> + Clone,
        mut children: Vec<tf::Token>,
    ) -> Result<Vec<tf::Token>> {
        if !parents
            .clone()
            .any(|(layer, _)| self.files.is_excerpted(layer))
        {
            return Ok(children);
        }
        let mut kept = HashSet::new();
        for (layer, path) in parents {
            let names = self.names(layer, path, "primChildren")?;
            kept.extend(
                self.files
                    .kept(layer, &without_variants(path.as_str()), names),
            );
        }
        children.retain(|name| kept.contains(name.as_str()));
        Ok(children)
    }

    /// A `class` makes a prim abstract, unless it is one that the prim inherits from.
    fn is_defined(&self, specs: &[Spec]) -> Result<bool> {
        for spec in specs {
            let inherited = spec.node.arc() == pcp::ArcType::Inherit;
            match self.field(&spec.layer, spec.node.path(), "specifier")? {
                Some(sdf::Value::Specifier(sdf::Specifier::Def)) => return Ok(true),
                Some(sdf::Value::Specifier(sdf::Specifier::Class)) if !inherited => break,
                _ => {}
            }
        }
        Ok(false)
    }

    /// Records the prim's variant sets, and returns whether one has yet to be selected.
    fn select_variants(&mut self, handle: &usd::Prim, specs: &[Spec]) -> Result<bool> {
        let path = handle.path().as_str();
        let mut pending = false;
        for set in self.folded(specs, "variantSetNames")? {
            let mut choices = Vec::new();
            for spec in specs {
                let at = spec.node.path().append_variant_selection(&set, "");
                for choice in self.names(&spec.layer, &at, "variantChildren")? {
                    let variant = spec.node.path().append_variant_selection(&set, &choice);
                    let mut arcs = Arcs::default();
                    self.add_arcs(&spec.layer, &variant, &mut arcs)?;
                    for (asset, _) in arcs.into_iter().flatten() {
                        let identifier = self.files.identifier(&asset, Some(&spec.layer));
                        self.stage
                            .variant_files
                            .push(file_of(&identifier).to_owned());
                    }
                    choices.push(choice);
                }
            }
            choices.sort();
            choices.dedup();
            // Keys that name a prim start with a slash, so they sort first and win.
            let request = (self.requests.iter())
                .find(|(key, wanted)| names_set(key, path, &set) && choices.contains(wanted));
            if let Some((_, wanted)) = request {
                let selected = &mut self.session.prim(path).variants;
                pending |= selected.insert(set.clone(), wanted.clone()).is_none();
            }
            let selections = handle.variant_sets().get_all_variant_selections();
            let selection = (selections.map_err(unreadable)?.into_iter())
                .find(|(name, chosen)| *name == set && choices.contains(chosen));
            self.stage.variants.push(Variant {
                prim: path.to_owned(),
                set,
                selection: selection.map(|(_, chosen)| chosen),
                choices,
                requested: request.is_some(),
            });
        }
        self.stale |= pending;
        Ok(pending)
    }

    /// Lays one spec's references and payloads over those of the weaker ones.
    fn add_arcs(&self, layer: &str, path: &sdf::Path, arcs: &mut Arcs) -> Result<()> {
        if let Some(sdf::Value::ReferenceListOp(op)) = self.field(layer, path, "references")? {
            apply(&mut arcs[0], &op, |r| {
                Some((r.asset_path.clone(), r.prim_path.clone()))
            });
        }
        if let Some(sdf::Value::PayloadListOp(op)) = self.field(layer, path, "payload")? {
            apply(&mut arcs[1], &op, |p| {
                Some((p.asset_path.clone(), p.prim_path.clone()))
            });
        }
        Ok(())
    }

    /// The library says nothing of a reference to a prim that does not exist.
    fn check_references(&mut self, path: &str, specs: &[Spec]) -> Result<()> {
        let mut arcs = Arcs::default();
        for spec in specs.iter().rev() {
            self.add_arcs(&spec.layer, spec.node.path(), &mut arcs)?;
        }
        for (asset, target) in arcs.into_iter().flatten() {
            let reached = specs.iter().any(|spec| {
                spec.node.arc() != pcp::ArcType::Root
                    && spec.node.path().strip_all_variant_selections() == target
            });
            if !reached && !target.is_empty() {
                self.files.need(target.as_str());
                let message = format!("the reference to @{asset}@<{target}> finds no such prim");
                let finding = Diagnostic::error(Code::MissingLayer, message)
                    .file(file_of(&specs[0].layer))
                    .prim(path)
                    .remedy("correct the prim path in the reference, or remove it");
                self.stage.absences.push(Absence { asset, finding });
            }
        }
        Ok(())
    }
}

/// Whether a node comes through an arc authored at most `levels` above its prim. Only such
/// nodes count within an instance that many levels up.
fn is_shared(graph: &pcp::PrimIndex, node: &pcp::Node, levels: usize) -> bool {
    // The root layer's node hangs from one that the library makes up.
    let parent = node.parent().filter(|_| node.arc() != pcp::ArcType::Root);
    parent.is_some_and(|parent| {
        let parent = graph.node(parent);
        let depth = parent.path().prim_element_count();
        depth.saturating_sub(node.namespace_depth().into()) <= levels
            || is_shared(graph, parent, levels)
    })
}

/// Whether a key of the requested variants names this set of this prim.
pub(super) fn names_set(key: &str, prim: &str, set: &str) -> bool {
    key == set || key.rsplit_once(':') == Some((prim, set))
}
