//! Ready selections of parameters and weights for kinds of robot.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::document::{Document, check_version};
use crate::identify::{Selection, Signal, Weights};
use crate::roots;

const RECIPE_VERSION: u32 = 1;
/// The recipe of a new run.
pub const DEFAULT_RECIPE: &str = "auto";
/// What a stored spec of version 1 means if it names none.
pub const IMPLIED_RECIPE: &str = "drive_calibration_inair";
/// Name and text.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/recipes.rs"));

/// What to fit for a kind of robot. Whatever a robot, engine or recording cannot support is left
/// out with a note.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// 1.
    pub schema_version: u32,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub contact: ContactUse,
    /// Terms that `select` lacks are fitted too, where they predict the training data better.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub chooses_terms: bool,
    pub select: Vec<Selection>,
    #[serde(default)]
    pub residuals: Weights,
}

/// Which recordings are replayed with contact, unless their conditions say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ContactUse {
    #[default]
    Never,
    /// Those that have contact forces.
    WhereRecorded,
    Always,
}

impl Recipe {
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    /// The file that `name` stands for, unless it names a built-in recipe.
    pub fn file(name: &str) -> Option<PathBuf> {
        Self::names()
            .all(|known| known != name)
            .then(|| name.into())
    }

    pub fn load(name: &str) -> Result<Self> {
        let path = Path::new(name);
        let document = match BUILT_IN.iter().find(|(known, _)| *known == name) {
            Some((_, text)) => Document::parse((*text).to_owned(), path, Code::Recipe)?,
            None if !roots::may_search(path) || path.exists() => {
                Document::read(path, Code::Recipe)?
            }
            None => {
                return Diagnostic::error(
                    Code::Recipe,
                    format!("`{name}` is neither a built-in recipe nor a file"),
                )
                .remedy(format!(
                    "name a file, or one of: {}",
                    name_list(Self::names())
                ))
                .fail();
            }
        };
        check_version(&document, RECIPE_VERSION)?;
        let recipe: Self = document.interpret()?;
        check_weights(&recipe.residuals).map_err(|error| error.in_file(path))?;
        Ok(recipe)
    }
}

pub(super) fn check_weights(weights: &Weights) -> Result<()> {
    let all = Signal::ALL.map(|signal| weights.of(signal));
    if all.iter().all(|weight| (0.0..=1e12).contains(weight))
        && all.iter().any(|&weight| weight > 0.0)
    {
        return Ok(());
    }
    Diagnostic::error(
        Code::Residuals,
        "a weight of `residuals` is out of range, or all are zero",
    )
    .remedy("give weights from 0 to 1e12, at least one of them above zero")
    .fail()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_recipe_loads_and_is_in_the_manual() {
        let manual = include_str!("../../../docs/parameters.md");
        for name in Recipe::names() {
            assert!(!Recipe::load(name).unwrap().select.is_empty());
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
