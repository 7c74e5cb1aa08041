//! What was done to a source's numbers on their way into a recording.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Code, Diagnostic};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SourceFormat {
    #[default]
    Csv,
    /// MCAP or SQLite storage.
    Ros2Bag,
    Lerobot,
    /// A Parquet file outside a LeRobot dataset.
    Parquet,
    /// NumPy's archive of arrays.
    Npz,
    /// A dictionary of tensors from `torch.save`.
    Torch,
}

/// Where the times came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// A table's time column.
    #[default]
    Column,
    /// The stamp that the publisher put in each message.
    Header,
    /// A field that the mapping names.
    Field,
    /// The time at which the recorder received each message.
    Arrival,
    /// The sample's number divided by a declared rate: nothing was measured.
    Synthetic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlignmentMethod {
    /// The closest sample within a bound.
    Nearest,
    /// The latest sample that is not in the future.
    Hold,
}

/// How channels with times of their own were brought onto the positions' times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Alignment {
    /// The signal, and the topic or file that it came from.
    pub channel: String,
    pub method: AlignmentMethod,
    /// Rows that found a sample.
    pub matched: usize,
    pub unmatched: usize,
    /// The mean distance from a row to its sample, s.
    pub mean_offset_seconds: f64,
    /// The largest such distance, s.
    pub max_offset_seconds: f64,
}

/// Samples that were left out, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dropped {
    /// The time was missing, or the same as the one before.
    pub bad_time: usize,
    /// A channel had no usable value near that time.
    pub incomplete: usize,
    /// No command had been recorded yet.
    pub before_first_command: usize,
    /// A single sample between two gaps.
    pub isolated: usize,
}

/// The record of reading one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    pub format: SourceFormat,
    pub clock: Clock,
    /// Samples kept, over all of the source's recordings.
    pub samples: usize,
    pub dropped: Dropped,
    /// Places at which the source was split because samples are missing.
    pub gaps: usize,
    pub alignment: Vec<Alignment>,
    /// The joints whose unit or scale the mapping states.
    pub joints_with_declared_units: Vec<String>,
    /// How much later the commands were moved, s. This corrects the log; it is not a delay.
    pub command_alignment_seconds: f64,
}

impl Provenance {
    /// What a user should hear of the samples that were lost.
    pub(super) fn findings(&self) -> Vec<Diagnostic> {
        let reasons = [
            (self.dropped.bad_time, "with a missing or repeated time"),
            (
                self.dropped.incomplete,
                "with a missing or non-finite value",
            ),
            (
                self.dropped.before_first_command,
                "before the first command",
            ),
            (self.dropped.isolated, "alone between gaps"),
        ];
        let counts = reasons.iter().filter(|(count, _)| *count > 0);
        let counts: Vec<String> = counts
            .map(|(count, reason)| format!("{count} {reason}"))
            .collect();
        let mut findings = Vec::new();
        if !counts.is_empty() {
            let message = format!(
                "kept {} samples and dropped {}",
                self.samples,
                counts.join(", ")
            );
            findings.push(Diagnostic::warning(Code::DroppedSamples, message));
        }
        if self.gaps > 0 {
            let gaps = if self.gaps == 1 {
                "a gap".to_owned()
            } else {
                format!("{} gaps", self.gaps)
            };
            findings.push(
                Diagnostic::warning(
                    Code::Gaps,
                    format!("the recording was split at {gaps} in its times"),
                )
                .remedy("if nothing happened in them, raise `max_gap_seconds` in a mapping"),
            );
        }
        findings
    }
}
