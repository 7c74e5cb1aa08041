//! The changes to make to one layer, as a tree of its specs.

/// One level of a path inside a layer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Prim(String),
    Variant { set: String, name: String },
}

/// A value for an attribute, or targets for a relationship.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub name: String,
    /// What goes before the name: `float`, `uniform double[]`, `rel`.
    pub declaration: String,
    /// As usda text, on one line.
    pub value: String,
}

/// The changes to one prim or variant. One that the layer lacks is added, a prim as an `over`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpecPatch {
    /// Makes the prim a `def` of this type.
    pub define: Option<String>,
    /// API schemas to apply, after those that the spec applies already.
    pub schemas: Vec<String>,
    /// API schemas to take off, whichever layer applies them.
    pub removed_schemas: Vec<String>,
    /// Sets `active = false`.
    pub deactivate: bool,
    pub properties: Vec<Property>,
    pub(super) children: Vec<(Step, SpecPatch)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    /// A key of `customLayerData`, and the dictionary to put there: its lines without the outer
    /// braces, indented by four spaces for each level of nesting.
    pub layer_data: Option<(String, Vec<String>)>,
    pub(super) root: SpecPatch,
}

impl Patch {
    /// The changes to the spec at `path`, which may select variants: `/arm{Physics=physx}elbow`.
    pub fn spec(&mut self, path: &str) -> &mut SpecPatch {
        steps(path).into_iter().fold(&mut self.root, |spec, step| {
            let known = spec.children.iter().position(|(other, _)| *other == step);
            let index = known.unwrap_or_else(|| {
                spec.children.push((step, SpecPatch::default()));
                spec.children.len() - 1
            });
            &mut spec.children[index].1
        })
    }
}

fn steps(path: &str) -> Vec<Step> {
    let parts = path.split(['/', '{', '}']).filter(|part| !part.is_empty());
    let step = |part: &str| match part.split_once('=') {
        Some((set, name)) => Step::Variant {
            set: set.to_owned(),
            name: name.to_owned(),
        },
        None => Step::Prim(part.to_owned()),
    };
    parts.map(step).collect()
}
