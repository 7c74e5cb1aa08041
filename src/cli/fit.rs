//! `usdtune fit`: the main job.

use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::args::SpecArgs;
use super::console::{Answer, Format};
use super::{Console, interrupt};
use crate::diagnostic::{Progress, Result, Stage, said_once};
use crate::report::Report;
use crate::run::{self, Exports, RunSpec};

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune fit --stage robot.usda --telemetry train.csv --holdout other.csv --out run
  usdtune fit --stage robot.usda --telemetry bag --select 'joint_friction:wrist*' --out run
  usdtune fit --run-spec run.yaml --out run")]
pub struct Fit {
    /// The folder for the layer and the report; it must be empty or new
    #[arg(long, value_name = "DIR", required_unless_present_any = ["save_stage", "result_json", "save_run_spec"])]
    out: Option<PathBuf>,
    /// Replace the files of an earlier run in that folder
    #[arg(long)]
    force: bool,
    /// `json` prints the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    spec: SpecArgs,
    #[command(flatten)]
    exports: ExportArgs,
}

#[derive(Args)]
#[command(next_help_heading = "As in Isaac Sim")]
struct ExportArgs {
    /// Also write the run spec here
    #[arg(long, value_name = "FILE")]
    save_run_spec: Option<PathBuf>,
    /// Also write the report here
    #[arg(long, value_name = "FILE")]
    result_json: Option<PathBuf>,
    /// Also write, if the fit is accepted, a .usda or .usd layer that opens as the tuned stage
    #[arg(long, value_name = "FILE")]
    save_stage: Option<PathBuf>,
}

impl From<ExportArgs> for Exports {
    fn from(args: ExportArgs) -> Self {
        Self {
            save_run_spec: args.save_run_spec,
            result_json: args.result_json,
            save_stage: args.save_stage,
        }
    }
}

impl Fit {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let spec = self.spec.spec(console)?;
        let exports = Exports::from(self.exports);
        let out = self.out.or(exports.default_folder()).unwrap_or_default();
        exports.check(&spec, self.force)?;
        let report = fit(&spec, &out, self.force, self.format, console)?;
        exports.write(&spec, &report, &out)?;
        Ok(report.accepted.into())
    }
}

pub fn fit(
    spec: &RunSpec,
    out: &Path,
    force: bool,
    format: Format,
    console: &Console,
) -> Result<Report> {
    let report = run::fit(spec, out, force, &with_bar(interrupt::prompt(), console))?;
    show(&report, out, format, console)?;
    Ok(report)
}

pub fn show(report: &Report, out: &Path, format: Format, console: &Console) -> Result<()> {
    console.tell(&said_once(&report.findings));
    console.print(&match format {
        Format::Json => report.text_for(out),
        Format::Text if report.accepted => {
            format!(
                "{}\nWrote {}\n",
                report.summary(),
                out.join(run::TUNED).display()
            )
        }
        Format::Text => format!(
            "{}\nNo layer was written; the report is in {}\n",
            report.summary(),
            out.display()
        ),
    })
}

/// Shows a bar until the result is dropped, if standard error is a terminal.
fn with_bar(progress: Progress, console: &Console) -> Progress {
    if console.quiet {
        return progress;
    }
    let style = ProgressStyle::with_template("{msg:10} {bar:40} {percent:>3}%");
    let bar = ProgressBar::new(100)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear);
    progress.with_listener(move |stage| {
        let (message, percent) = match stage {
            Stage::Loading => ("loading", 0.0),
            Stage::Fitting { done } => ("fitting", 5.0 + 90.0 * done),
            Stage::Stepped(_) => return,
            Stage::Validating => ("validating", 95.0),
        };
        bar.set_message(message);
        bar.set_position(percent as u64);
    })
}
