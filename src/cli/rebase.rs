//! `usdtune rebase`: a run's values on a new revision of its asset.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::args::StageArgs;
use super::console::{Answer, Format};
use super::{Console, fit, interrupt, set};
use crate::diagnostic::{Result, rounded, table};
use crate::run::{self, Keep, Rebased, Stored};

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune rebase run --stage robot.usda --out rebased
  usdtune rebase run --stage robot.usda --out rebased --keep asset")]
pub struct Rebase {
    /// The folder of an accepted run, or of edits
    #[arg(value_name = "RUN")]
    run: PathBuf,
    /// The new revision [default: the run's own stage, as it is now]
    #[arg(long, value_name = "FILE")]
    stage: Option<PathBuf>,
    /// The folder for the result, which `apply` takes; it must be empty or new
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace an earlier result in that folder
    #[arg(long)]
    force: bool,
    /// Whose value holds where the revision changed what the run fitted [default: stop, and list them]
    #[arg(long, value_enum, value_name = "WHOSE")]
    keep: Option<Keep>,
    /// `json` prints the conflicts, the report or edits.json
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    options: StageArgs,
}

impl Rebase {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let from = Stored::read(&self.run)?;
        let tuning = from.tuning();
        let rebase = run::Rebase {
            from: &from,
            stage: self.stage.as_ref().unwrap_or(&tuning.stage),
            options: self.options.over(tuning.options.clone()),
            keep: self.keep,
            out: &self.out,
            force: self.force,
        };
        match rebase.run(&interrupt::prompt())? {
            Rebased::Judged(report) => {
                fit::show(&report, &self.out, self.format, console).map(|()| report.accepted.into())
            }
            Rebased::Unjudged(edits) => set::show(&edits, Some(&self.out), self.format, console),
            Rebased::Conflicts(conflicts) => {
                let rows = conflicts.iter().map(|own| {
                    let [was, fitted, now] = [own.was, own.fitted, own.now]
                        .map(|value| value.map_or(String::new(), |value| rounded(value, 5)));
                    vec![own.name.clone(), was, fitted, now, own.unit.clone()]
                });
                let headings = ["conflict", "was authored", "fitted", "now authored", "unit"]
                    .map(str::to_owned)
                    .to_vec();
                console.show(self.format, &json!({"schema_version": 1, "conflicts": conflicts}), |_| {
                    format!(
                        "The new revision has changed what the run fitted\n{}Nothing was written. Choose with --keep run or --keep asset, or fit again.\n",
                        table([headings].into_iter().chain(rows))
                    )
                })?;
                Ok(Answer::No)
            }
        }
    }
}
