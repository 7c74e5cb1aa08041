//! What `check` found.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::grouping::{Owners, owner_in};
use super::summary::{doubts, model_table};
use super::{Simulation, SourceRecord};
use crate::diagnostic::{Diagnostic, Severity, name_list, rounded, table};
use crate::identify::{Estimate, ModelTerm, Presolve, Verdict};
use crate::model::ParameterType;

pub const CHECK_VERSION: u32 = 1;

/// Whether the data can tell the selected parameters.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckReport {
    /// 1. Fields may be added within a version.
    pub schema_version: u32,
    /// No finding is an error, and no parameter is not identifiable or unknown.
    pub ok: bool,
    #[serde(flatten)]
    pub simulation: Simulation,
    /// Each term that a fit would select or try.
    #[serde(default)]
    pub model: Vec<ModelTerm>,
    pub parameters: Vec<Prospect>,
    /// One for each set of joints that would be fitted together.
    pub presolve: Vec<Presolve>,
    pub telemetry: Vec<SourceRecord>,
    pub findings: Vec<Diagnostic>,
}

/// What a fit could tell of one parameter.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Prospect {
    /// As in `joint_friction:elbow`.
    pub name: String,
    pub prim: String,
    pub param_type: ParameterType,
    pub verdict: Verdict,
    /// Where the robot's own value lies, in SI units. `null` where the data gives no range.
    #[serde(default)]
    pub plausible_range: Option<[f64; 2]>,
    /// A fit would write another value. One that the data cannot see does so where its link changes,
    /// since a link's mass, centre and tensor are written as one body.
    #[serde(default)]
    pub changes: bool,
    /// Every reason to doubt it.
    #[serde(default)]
    pub caveats: Vec<String>,
    /// Parameters that can stand in for it.
    pub confounded_with: Vec<String>,
    /// The recording that would settle it.
    pub advice: Option<String>,
}

impl From<Estimate> for Prospect {
    fn from(estimate: Estimate) -> Self {
        Self {
            changes: estimate.fitted != estimate.initial,
            name: estimate.name,
            prim: estimate.prim,
            param_type: estimate.param_type,
            verdict: estimate.verdict,
            plausible_range: estimate.plausible_range,
            caveats: estimate.caveats,
            confounded_with: estimate.confounded_with,
            advice: estimate.advice,
        }
    }
}

impl CheckReport {
    pub fn summary(&self) -> String {
        let sure = self
            .parameters
            .iter()
            .filter(|p| p.verdict == Verdict::Identifiable);
        let mut text = String::from(if self.ok {
            "Ready to fit"
        } else {
            "Not ready to fit"
        });
        if !self.parameters.is_empty() {
            text += &format!(
                ": {} of {} parameters are identifiable",
                sure.count(),
                self.parameters.len()
            );
        }
        text.push('\n');
        for error in self
            .findings
            .iter()
            .filter(|f| f.severity == Severity::Error)
        {
            text += &format!("  because {}\n", error.message);
        }
        let is_hidden =
            |own: &&Prospect| matches!(own.verdict, Verdict::NotIdentifiable | Verdict::Unknown);
        let hidden = self.parameters.iter().filter(is_hidden).count();
        if hidden > 0 {
            text += &format!(
                "  because the data says nothing of {hidden} of them. A fit can still find the others.\n"
            );
        }
        text += &format!("Robot {}\n", self.simulation);
        text += &table(self.telemetry.iter().map(|source| {
            let quality = &source.quality;
            let length = format!(
                "{} s at {} Hz",
                rounded(quality.duration_seconds, 3),
                rounded(quality.rate_hz, 4)
            );
            vec![source.path.display().to_string(), length]
        }));
        let mut owners = Owners::default();
        for own in &self.parameters {
            owners.add(own.param_type.subject(), owner_in(&own.name));
        }
        let parameters = self.parameters.iter();
        let parameters = parameters.map(|p| (p.verdict, &p.advice, p.param_type, &p.name[..]));
        text + &model_table(&self.model) + &doubts(parameters, &owners) + &self.confounded(&owners)
    }

    /// For each type, the types that can stand in for it somewhere.
    fn confounded(&self, owners: &Owners) -> String {
        let mut by_type: BTreeMap<ParameterType, Vec<&Prospect>> = BTreeMap::new();
        for own in self
            .parameters
            .iter()
            .filter(|own| !own.confounded_with.is_empty())
        {
            by_type.entry(own.param_type).or_default().push(own);
        }
        let line = |all: &Vec<&Prospect>| {
            let partners = all.iter().flat_map(|own| &own.confounded_with);
            let kinds: BTreeSet<&str> = partners
                .filter_map(|name| name.split(['.', ':']).next())
                .collect();
            let named = owners.parameters(all.iter().map(|own| (own.param_type, &own.name[..])));
            format!("  {named}: with {}\n", name_list(kinds))
        };
        let lines: String = by_type.values().map(line).collect();
        if lines.is_empty() {
            lines
        } else {
            format!("\nConfounded\n{lines}")
        }
    }
}
