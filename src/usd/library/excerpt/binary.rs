//! The outline of a binary layer.

use openusd::sdf::{self, AbstractData};
use openusd::usdc::CrateData;

use crate::usd::library::shared::{Bytes, Shared};
use crate::usd::library::values::{apply, convert};
use crate::usd::stage::Value;
use crate::usd::text::{Entry, Outline};

struct Outliner {
    data: CrateData<Shared>,
    entries: Vec<Entry>,
}

/// `None` for a layer that cannot be read, which the library then says itself.
pub fn outline_of_binary(bytes: Bytes) -> Option<Outline> {
    let mut outliner = Outliner {
        data: CrateData::open(Shared::new(bytes), true).ok()?,
        entries: Vec::new(),
    };
    let root = sdf::Path::abs_root();
    outliner.contents(&root, None)?;
    let default_prim = outliner.names(&root, "defaultPrim").pop();
    Some(Outline {
        entries: outliner.entries,
        default_prim: default_prim.map(|name| format!("/{}", name.trim_start_matches('/'))),
    })
}

fn listed<T: Default + Clone + PartialEq, U: PartialEq + Clone>(
    operation: &sdf::ListOp<T>,
    item: impl Fn(&T) -> U,
) -> Vec<U> {
    let mut list = Vec::new();
    apply(&mut list, operation, |own| Some(item(own)));
    list
}

impl Outliner {
    fn field(&self, path: &sdf::Path, name: &str) -> Option<sdf::Value> {
        Some(self.data.try_field(path, name).ok()??.into_owned())
    }

    fn names(&self, path: &sdf::Path, field: &str) -> Vec<String> {
        match self.field(path, field).as_ref().and_then(convert) {
            Some(Value::Texts(names)) => names,
            Some(Value::Text(name)) => vec![name],
            _ => Vec::new(),
        }
    }

    /// Adds what the spec of a prim, or of one of its variants, says to the prim's entry.
    fn describe(&mut self, path: &sdf::Path, index: usize) {
        let mut arcs: Vec<(String, sdf::Path)> = Vec::new();
        let mut entry = std::mem::take(&mut self.entries[index]);
        for field in [
            "references",
            "payload",
            "inheritPaths",
            "specializes",
            "apiSchemas",
        ] {
            match self.field(path, field) {
                Some(sdf::Value::ReferenceListOp(op)) => {
                    arcs.extend(listed(&op, |r| (r.asset_path.clone(), r.prim_path.clone())))
                }
                Some(sdf::Value::PayloadListOp(op)) => {
                    arcs.extend(listed(&op, |p| (p.asset_path.clone(), p.prim_path.clone())))
                }
                Some(sdf::Value::PathListOp(op)) => {
                    arcs.extend(listed(&op, |path| (String::new(), path.clone())))
                }
                Some(sdf::Value::TokenListOp(op)) => {
                    entry.collides |=
                        listed(&op, |name| name.as_str().contains("CollisionAPI")).contains(&true);
                }
                _ => {}
            }
        }
        for (asset, prim) in arcs {
            entry.arcs.extend([&asset, prim.as_str()]);
            entry
                .internal_arcs
                .extend(asset.is_empty().then(|| prim.as_str().to_owned()));
        }
        // Joints, actuators and tendons. A look at every property of a scene would take long.
        if ["Phys", "Mjc", "Newton"]
            .iter()
            .any(|kind| entry.type_name.starts_with(kind))
        {
            for name in self.names(path, "propertyChildren") {
                let property = path.append_property(name.as_str()).ok();
                if let Some(sdf::Value::PathListOp(op)) =
                    property.and_then(|at| self.field(&at, "targetPaths"))
                {
                    entry
                        .targets
                        .extend(listed(&op, |target| target.as_str().to_owned()));
                }
            }
        }
        self.entries[index] = entry;
    }

    /// The children and variants of the spec at `path`, whose entry is `owner`.
    fn contents(&mut self, path: &sdf::Path, owner: Option<usize>) -> Option<()> {
        owner.inspect(|&index| self.describe(path, index));
        for name in self.names(path, "primChildren") {
            let child = path.append_path(name.as_str()).ok()?;
            let above = owner.map_or("", |index| &self.entries[index].path);
            self.entries.push(Entry {
                path: format!("{above}/{name}"),
                parent: owner,
                is_class: self.field(&child, "specifier")
                    == Some(sdf::Value::Specifier(sdf::Specifier::Class)),
                type_name: self.names(&child, "typeName").pop().unwrap_or_default(),
                ..Entry::default()
            });
            self.contents(&child, Some(self.entries.len() - 1))?;
        }
        for set in self.names(path, "variantSetChildren") {
            for choice in self.names(&path.append_variant_selection(&set, ""), "variantChildren") {
                self.contents(&path.append_variant_selection(&set, &choice), owner)?;
            }
        }
        Some(())
    }
}
