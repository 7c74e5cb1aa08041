//! Keeps `schemas/` equal to the types. `USDTUNE_UPDATE=1 cargo test` rewrites it.

use std::fs;
use std::path::Path;

use schemars::schema_for;

use crate::probe::{ProbeRecipe, ProbeReport};
use crate::report::{CheckReport, EnsembleReport, ExcitationReport, Report};
use crate::run::{Recipe, RunSpec};
use crate::telemetry::Mapping;

#[test]
fn schemas_are_current() {
    let schemas = [
        ("check-report", schema_for!(CheckReport)),
        ("job", schema_for!(crate::serve::Job)),
        ("edits", schema_for!(crate::run::EditSet)),
        ("ensemble", schema_for!(EnsembleReport)),
        ("excitation", schema_for!(ExcitationReport)),
        ("mapping", schema_for!(Mapping)),
        ("probe-recipe", schema_for!(ProbeRecipe)),
        ("probe-report", schema_for!(ProbeReport)),
        ("recipe", schema_for!(Recipe)),
        ("report", schema_for!(Report)),
        ("run-spec", schema_for!(RunSpec)),
    ];
    let schemas =
        schemas.map(|(name, schema)| (format!("{name}.v1.schema.json"), schema.to_value()));
    let openapi = (
        "openapi.v1.json".to_owned(),
        crate::serve::openapi::document(),
    );
    for (name, contents) in schemas.into_iter().chain([openapi]) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("schemas")
            .join(&name);
        let text = format!("{contents:#}\n");
        if std::env::var_os("USDTUNE_UPDATE").is_some() {
            fs::write(&path, &text).unwrap();
        }
        let stored = fs::read_to_string(&path)
            .unwrap_or_default()
            .replace("\r\n", "\n");
        assert!(
            stored == text,
            "{name} is stale: run `USDTUNE_UPDATE=1 cargo test`"
        );
    }
}
