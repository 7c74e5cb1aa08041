//! Every way to select a stage's variants.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::usd::{Overrides, Stage, StageOptions};

/// Of one stage.
const MOST_SELECTIONS: usize = 1024;

/// The first set that the options leave open, with its choices. Sets of one name change together.
fn open_set<'a>(
    stage: &'a Stage,
    options: &StageOptions,
) -> Option<(&'a String, BTreeSet<&'a String>)> {
    let open = stage.variants.iter().filter(|own| {
        !own.requested && !options.variants.contains_key(&own.set) && !own.choices.is_empty()
    });
    let set = &open.clone().next()?.set;
    Some((
        set,
        open.filter(|own| own.set == *set)
            .flat_map(|own| &own.choices)
            .collect(),
    ))
}

/// Calls `visit` for each selection, with the options that make it. A set within a variant is found
/// once that variant is selected.
pub fn for_each_selection(
    stage: &Arc<Stage>,
    options: &StageOptions,
    mut visit: impl FnMut(Result<Arc<Stage>>, StageOptions),
) -> Result<()> {
    let sets: BTreeMap<_, _> = stage
        .variants
        .iter()
        .filter(|own| !own.requested)
        .map(|own| (&own.set, own.choices.len().max(1)))
        .collect();
    let too_many = || {
        Diagnostic::error(Code::UsdTooLarge, format!("the stage has more than {MOST_SELECTIONS} selections of variants, which is the limit"))
            .file(&stage.root)
            .remedy("fix the sets that do not bear on physics with --variant")
            .fail()
    };
    if sets.into_values().fold(1, usize::saturating_mul) > MOST_SELECTIONS {
        return too_many();
    }
    let (mut pending, mut visited) = (vec![options.clone()], 0);
    while let Some(options) = pending.pop() {
        let opened = Stage::open(&stage.root, &options, Overrides::new());
        match opened.as_ref().ok().and_then(|own| open_set(own, &options)) {
            Some((set, choices)) => pending.extend(choices.into_iter().rev().map(|choice| {
                let mut options = options.clone();
                options.variants.insert(set.clone(), choice.clone());
                options
            })),
            None if visited == MOST_SELECTIONS => return too_many(),
            None => {
                visited += 1;
                visit(opened.map(Arc::new), options);
            }
        }
    }
    Ok(())
}
