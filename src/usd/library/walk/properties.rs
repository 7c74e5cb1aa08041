//! A prim's attributes and relationships, and the meshes and checkpoints that they hold.

use std::sync::Arc;

use openusd::sdf;

use super::{Spec, Walk};
use crate::diagnostic::Result;
use crate::model::network::Network;
use crate::onnx;
use crate::usd::library::guard::unreadable;
use crate::usd::library::normalize::{OPERATION_MARK, elided_numbers};
use crate::usd::library::values::{apply, convert};
use crate::usd::solid::Solid;
use crate::usd::stage::{Prim, Value, bears_on_physics};

impl Walk<'_> {
    /// Lays one spec's properties over those of the weaker ones.
    pub(super) fn read_properties(&mut self, spec: &Spec, prim: &mut Prim) -> Result<()> {
        let mut names = self.names(&spec.layer, spec.node.path(), "propertyChildren")?;
        names.retain(|name| bears_on_physics(name));
        names.sort_by_key(|name| {
            let operation = name
                .split_once(OPERATION_MARK)
                .map(|(_, operation)| operation);
            ["delete", "add", "prepend", "append"]
                .iter()
                .position(|&o| Some(o) == operation)
        });
        for name in names {
            let at = spec
                .node
                .path()
                .append_property(name.as_str())
                .map_err(unreadable)?;
            let field = |field| self.field(&spec.layer, &at, field);
            let unmarked = name.split(OPERATION_MARK).next().unwrap_or_default();
            if let Some(Value::Text(strength)) = field("bindMaterialAs")?.as_ref().and_then(convert)
            {
                match strength.as_str() {
                    "strongerThanDescendants" => prim.strong_bindings.insert(unmarked.to_owned()),
                    _ => prim.strong_bindings.remove(unmarked),
                };
            }
            if let Some(sdf::Value::PathListOp(operation)) = field("targetPaths")? {
                let targets = prim.relationships.entry(unmarked.to_owned()).or_default();
                apply(targets, &operation, |target| {
                    let target = target.strip_all_variant_selections();
                    let mapped = spec.node.map_to_root().map_source_to_target(&target);
                    // A target outside its reference must not read as none, which is the world.
                    Some(match mapped {
                        Some(path) => path.strip_all_variant_selections().as_str().to_owned(),
                        None => format!("{target} (outside what is referenced)"),
                    })
                });
            } else if let Some(Value::Text(type_name)) =
                field("typeName")?.as_ref().and_then(convert)
            {
                let (value, samples) = (field("default")?, field("timeSamples")?);
                let site = self.site(spec)?;
                let attribute = prim.attributes.entry(name).or_default();
                attribute.type_name = type_name;
                attribute.animated |= samples.is_some();
                if let Some(value) = value {
                    attribute.value = convert(&value);
                    attribute.sites.insert(0, site);
                }
            }
        }
        Ok(())
    }

    pub(super) fn network(&self, prim: &Prim) -> Option<Result<Arc<Network>>> {
        const MODEL_PATH: &str = "newton:modelPath";
        let asset = prim.text(MODEL_PATH).filter(|asset| !asset.is_empty())?;
        let layer = &self.identifiers[prim.attributes[MODEL_PATH].sites.first()?.layer];
        let checkpoint = self.files.identifier(asset, Some(layer));
        let mut read_beside = |name: &str| {
            let weights = self.files.identifier(name, Some(&checkpoint));
            let bytes = self.files.dependency(&weights);
            (bytes.map(|bytes| bytes.to_vec())).map_err(|error| error.diagnostic().message.clone())
        };
        let bytes = self.files.dependency(&checkpoint);
        Some(bytes.and_then(|bytes| onnx::decode(&bytes, &mut read_beside).map(Arc::new)))
    }

    /// The strongest spec that gives an attribute a value: its layer and the attribute's path.
    fn holder(&self, specs: &[Spec], name: &str) -> Option<(String, sdf::Path)> {
        specs.iter().find_map(|spec| {
            let at = spec.node.path().append_property(name).ok()?;
            let layer = self.composed.layer(&spec.layer)?;
            (layer.data().has_field(&at, "default")).then(|| (spec.layer.clone(), at))
        })
    }

    fn array(&self, specs: &[Spec], name: &str) -> Result<Vec<f64>> {
        let Some((layer, at)) = self.holder(specs, name) else {
            return Ok(Vec::new());
        };
        let numbers = match self
            .field(&layer, &at, "default")?
            .as_ref()
            .and_then(convert)
        {
            Some(Value::Numbers(numbers)) => Some(numbers),
            Some(Value::Text(range)) => {
                (self.files.layer(&layer)?.text).and_then(|text| elided_numbers(&text, &range))
            }
            _ => None,
        };
        Ok(numbers.unwrap_or_default())
    }

    pub(super) fn solid(&mut self, specs: &[Spec]) -> Result<Option<Solid>> {
        let Some(key) = self.holder(specs, "points") else {
            return Ok(None);
        };
        if let Some(known) = self.solids.get(&key) {
            return Ok(*known);
        }
        let solid = Solid::mesh(
            &self.array(specs, "points")?,
            &self.array(specs, "faceVertexCounts")?,
            &self.array(specs, "faceVertexIndices")?,
        );
        self.solids.insert(key, solid);
        Ok(solid)
    }
}
