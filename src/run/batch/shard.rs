//! Which part of a batch this process takes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Code, Diagnostic, Result};

/// Slurm allows an array no more tasks than this.
const MAX_SHARDS: usize = 4_000_001;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 0.
    pub index: usize,
    pub count: usize,
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Shard {
    /// Reads `I/N`, or `auto` or `auto/N`, which ask the scheduler's variables for the rest.
    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let refuse = |message: &str| {
            Diagnostic::error(Code::Shard, format!("--shard {text}: {message}")).remedy(
                "give I/N with I from 0, `auto` in a Slurm array, or `auto/N` in a Kubernetes \
                 indexed job",
            )
        };
        let number = |text: &str| text.trim().parse::<usize>().ok();
        let scheduled = |name: &str| number(&variable(name)?);
        let (index, count) = match text.split_once('/') {
            Some((index, count)) => (index.trim(), number(count)),
            None if text == "auto" => (text, scheduled("SLURM_ARRAY_TASK_COUNT")),
            None => ("auto", number(text)),
        };
        let index = match (index, scheduled("SLURM_ARRAY_TASK_ID")) {
            // An array may start anywhere and go in steps. With a count given, it is a rerun of
            // some tasks as likely as not, so their numbers count as they are.
            ("auto", Some(task)) if text == "auto" => {
                let first = scheduled("SLURM_ARRAY_TASK_MIN").unwrap_or(0);
                // Slurm gives a list, such as 1,3,5,7, a step of 1.
                let step = match (scheduled("SLURM_ARRAY_TASK_MAX"), count) {
                    (Some(last), Some(count @ 2..)) => last.saturating_sub(first) / (count - 1),
                    _ => scheduled("SLURM_ARRAY_TASK_STEP").unwrap_or(1),
                };
                let is_on_a_step =
                    |task: usize| task.saturating_sub(first).is_multiple_of(step.max(1));
                let last = scheduled("SLURM_ARRAY_TASK_MAX").zip(count);
                let is_even = last.is_none_or(|(last, count)| {
                    last == first + step * count.saturating_sub(1) || count == 1
                });
                if !(is_even && is_on_a_step(task)) {
                    return refuse("the tasks of this Slurm array are not evenly spaced")
                        .remedy("number them 0 to N-1; to repeat some shards, give `auto/N`")
                        .fail();
                }
                task.saturating_sub(first) / step.max(1)
            }
            ("auto", Some(_)) if count == scheduled("SLURM_ARRAY_TASK_COUNT") => {
                return Self::parse("auto", variable);
            }
            ("auto", Some(task)) => task,
            ("auto", None) => scheduled("JOB_COMPLETION_INDEX").ok_or_else(|| {
                refuse("neither SLURM_ARRAY_TASK_ID nor JOB_COMPLETION_INDEX is set")
            })?,
            (index, _) => number(index).ok_or_else(|| refuse("the index is not a number"))?,
        };
        match count {
            Some(count) if count > MAX_SHARDS => refuse("that is too many shards").fail(),
            Some(count) if index < count => Ok(Self { index, count }),
            Some(count) => refuse(&format!("index {index} is not below {count}")).fail(),
            None => refuse("the number of shards is missing").fail(),
        }
    }

    /// Runs are dealt out in turn, so that neighbours of similar cost spread evenly.
    pub fn takes(self, position: usize) -> bool {
        position % self.count == self.index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| {
            let found = variables.iter().find(|(known, _)| *known == name);
            found.map(|(_, value)| (*value).to_owned())
        };
        Some(Shard::parse(text, variable).ok()?.to_string())
    }

    #[test]
    fn schedulers_supply_the_index() {
        let slurm = [
            ("SLURM_ARRAY_TASK_ID", "5"),
            ("SLURM_ARRAY_TASK_MIN", "1"),
            ("SLURM_ARRAY_TASK_STEP", "2"),
            ("SLURM_ARRAY_TASK_COUNT", "4"),
        ];
        let kubernetes = [("JOB_COMPLETION_INDEX", "3")];
        assert_eq!(parse("auto", &slurm).unwrap(), "2/4");
        assert_eq!(parse("auto/4", &slurm).unwrap(), "2/4");
        assert_eq!(parse("auto/8", &slurm).unwrap(), "5/8");
        assert_eq!(parse("0/2", &slurm).unwrap(), "0/2");
        assert_eq!(parse("auto/4", &kubernetes).unwrap(), "3/4");
        assert_eq!(parse("auto", &kubernetes), None);
    }

    #[test]
    fn a_slurm_list_counts_only_if_it_is_evenly_spaced() {
        let list = |task, last| {
            let variables = [
                ("ID", task),
                ("MIN", "1"),
                ("MAX", last),
                ("STEP", "1"),
                ("COUNT", "4"),
            ];
            let variables =
                variables.map(|(name, value)| (format!("SLURM_ARRAY_TASK_{name}"), value));
            parse(
                "auto",
                &variables
                    .each_ref()
                    .map(|(name, value)| (name.as_str(), *value)),
            )
        };
        assert_eq!(list("5", "7").unwrap(), "2/4");
        assert_eq!(list("2", "7"), None);
        assert_eq!(list("3", "8"), None);
    }

    #[test]
    fn a_shard_outside_the_batch_is_refused() {
        for text in ["4/4", "0/0", "-1/4", "a/b", "2", "auto", ""] {
            assert_eq!(parse(text, &[]), None, "{text}");
        }
    }
}
