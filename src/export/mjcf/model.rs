//! What holds throughout an MJCF file: its compiler's settings and its default classes.

use std::collections::BTreeMap;

use crate::diagnostic::Result;
use crate::export::xml::Element;

const MAIN: &str = "main";
/// For a file whose defaults or units are in one that includes it.
pub const NAME_THE_WHOLE: &str = "name the file that MuJoCo loads, which includes this one";

pub struct Model<'a> {
    pub root: Element<'a>,
    /// For each class, the `<default>` elements that make it, the weakest first.
    classes: BTreeMap<&'a str, Vec<Element<'a>>>,
}

/// An element after those that it inherits from.
pub struct Inherited<'a> {
    pub elements: Vec<Element<'a>>,
}

impl<'a> Model<'a> {
    pub fn new(root: Element<'a>) -> Result<Self> {
        if !matches!(root.tag(), "mujoco" | "mujocoinclude") {
            let message = format!(
                "an MJCF file begins with <mujoco>, and this one with <{}>",
                root.tag()
            );
            return root.fault(message).remedy("check --to and --into").fail();
        }
        if root.tag() == "mujocoinclude" || root.child("worldbody").is_none() {
            return root
                .fault("this is a part of a model")
                .remedy(NAME_THE_WHOLE)
                .fail();
        }
        let (mut classes, mut main) = (BTreeMap::new(), Vec::new());
        for top in root.all("default") {
            main.push(top);
            let mut waiting = vec![(top, main.clone())];
            while let Some((class, chain)) = waiting.pop() {
                waiting.extend(
                    class
                        .all("default")
                        .map(|own| (own, [&chain[..], &[own]].concat())),
                );
                classes.insert(class.attribute("class").unwrap_or(MAIN), chain);
            }
        }
        classes.insert(MAIN, main);
        Ok(Self { root, classes })
    }

    /// The last of the top-level elements with this tag that has the attribute.
    pub fn stating(&self, tag: &'a str, attribute: &str) -> Option<Element<'a>> {
        self.root
            .all(tag)
            .rfind(|own| own.attribute(attribute).is_some())
    }

    pub fn compiler(&self, attribute: &str) -> Option<&'a str> {
        self.stating("compiler", attribute)?.attribute(attribute)
    }

    /// rad in the file's unit of angles.
    pub fn angle_unit(&self) -> f64 {
        match self.compiler("angle") {
            Some("radian") => 1.0,
            _ => 1_f64.to_radians(),
        }
    }

    /// `tags` are those of the elements in a class that it inherits from.
    pub fn inherited(&self, element: Element<'a>, tags: &[&str]) -> Result<Inherited<'a>> {
        let around = || {
            element
                .lineage()
                .find_map(|own| own.attribute("childclass"))
        };
        let class = element.attribute("class").or_else(around).unwrap_or(MAIN);
        let Some(chain) = self.classes.get(class) else {
            let message = format!("there is no default class `{class}`");
            return element.fault(message).remedy(NAME_THE_WHOLE).fail();
        };
        let defaults = chain.iter().flat_map(|class| class.children());
        let defaults = defaults.filter(|own| tags.contains(&own.tag()));
        Ok(Inherited {
            elements: defaults.chain([element]).collect(),
        })
    }

    /// Whether a range is in force, given the flag that goes with it.
    pub fn is_limited(&self, of: &Inherited, flag: &str, range: [f64; 2]) -> bool {
        match of.word(flag) {
            Some("true") => true,
            Some("false") => false,
            _ => self.compiler("autolimits") != Some("false") && range[0] < range[1],
        }
    }

    /// Whether writing a range is not enough to put it in force.
    pub fn needs_flag(&self, of: &Inherited, flag: &str) -> bool {
        of.word(flag) != Some("true") && !self.is_limited(of, flag, [0.0, 1.0])
    }
}

impl<'a> Inherited<'a> {
    pub fn word(&self, attribute: &str) -> Option<&'a str> {
        self.elements
            .iter()
            .rev()
            .find_map(|own| own.attribute(attribute))
    }

    /// Each element replaces as many of the `built_in` values as it states.
    pub fn numbers<const N: usize>(&self, attribute: &str, built_in: [f64; N]) -> Result<[f64; N]> {
        (self.elements.iter()).try_fold(built_in, |values, own| own.numbers(attribute, values))
    }
}
