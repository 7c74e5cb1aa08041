//! What `check` found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::summary::doubts;
use super::{Simulation, SourceRecord};
use crate::diagnostic::{Diagnostic, Severity, rounded, table};
use crate::identify::{Estimate, Presolve, Verdict};
use crate::model::ParameterType;

pub const CHECK_VERSION: u32 = 1;

/// Whether the data can tell the selected parameters.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckReport {
    /// 1. Fields may be added within a version.
    pub schema_version: u32,
    /// No finding is an error, and every parameter is identifiable or weak.
    pub ok: bool,
    #[serde(flatten)]
    pub simulation: Simulation,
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
    /// `identifiable`, `weak`, `not_identifiable` or `unknown`.
    pub verdict: Verdict,
    /// Parameters that can stand in for it.
    pub confounded_with: Vec<String>,
    /// The recording that would settle it.
    pub advice: Option<String>,
}

impl From<Estimate> for Prospect {
    fn from(estimate: Estimate) -> Self {
        Self {
            name: estimate.name,
            prim: estimate.prim,
            param_type: estimate.param_type,
            verdict: estimate.verdict,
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
        text += &doubts(
            self.parameters
                .iter()
                .map(|p| (p.verdict, &p.name, &p.advice)),
        );
        let confounded = self
            .parameters
            .iter()
            .filter(|p| !p.confounded_with.is_empty());
        let rows: Vec<_> = confounded
            .map(|p| {
                vec![
                    p.name.clone(),
                    format!("with {}", p.confounded_with.join(", ")),
                ]
            })
            .collect();
        if !rows.is_empty() {
            text += &format!("\nConfounded\n{}", table(rows));
        }
        text
    }
}
