//! `usdtune probe`: physics checks of a prop or a workstation.

use std::path::PathBuf;

use clap::Args;

use super::args::StageArgs;
use super::console::{Answer, SuiteFormat};
use super::{Console, interrupt};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::probe::{self, BUILT_IN, ProbeRecipe};
use crate::run;

const EXAMPLES: &str = "Examples:
  usdtune probe cube_matrix                          # 45 cases on a built-in cube
  usdtune probe --stage mug.usda --out checks
  usdtune probe --stage cell.usda --init > cell.json # a recipe to edit and commit
  usdtune probe cell.json --format junit";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Probe {
    /// A probe recipe (JSON or YAML), or `cube_matrix`
    #[arg(required_unless_present = "stage", conflicts_with = "stage")]
    recipe: Option<PathBuf>,
    /// Instead, run the default cases on this USD file
    #[arg(long, value_name = "FILE")]
    stage: Option<PathBuf>,
    /// The prop to check, by name or prim path; repeatable [default: every free body]
    #[arg(long = "prop", value_name = "GLOB")]
    props: Vec<String>,
    /// Keep the report, its page, JUnit and every trace here; it must be empty or new
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the files of an earlier probe in that folder
    #[arg(long, requires = "out")]
    force: bool,
    /// Run nothing, and print the recipe with the hashes and units that its files have now
    #[arg(long, conflicts_with_all = ["out", "format"])]
    init: bool,
    #[arg(long, value_enum, default_value_t)]
    format: SuiteFormat,
    #[command(flatten)]
    stage_options: StageArgs,
}

impl Probe {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let mut recipe = match &self.recipe {
            Some(file) => ProbeRecipe::load(file, self.init)?,
            None => ProbeRecipe::of_stage(&self.stage.unwrap_or_default()),
        };
        recipe.stage_options = self.stage_options.over(recipe.stage_options);
        recipe.reset.seed = console.seed.unwrap_or(recipe.reset.seed);
        if !self.props.is_empty() {
            recipe.props = self.props;
        }
        if self.init && recipe.is_built_in {
            return Diagnostic::error(Code::Usage, format!("`{BUILT_IN}` has no file to pin"))
                .remedy("name a stage of your own with --stage")
                .fail();
        } else if self.init {
            console.print(&probe::pinned_recipe(recipe)?)?;
            return Ok(Answer::Yes);
        }
        let out = self.out.as_deref().map(|out| (out, self.force));
        let report = run::probe(&recipe, out, &interrupt::prompt())?;
        console.tell(&report.findings);
        match self.format {
            SuiteFormat::Text => console.print(&report.summary()),
            SuiteFormat::Json => console.print_json(&report),
            SuiteFormat::Junit => console.print(&report.junit()),
        }?;
        match report.refusal() {
            Some(refusal) => refusal.file(&recipe.stage.path).fail(),
            None => Ok(report.totals.passed.into()),
        }
    }
}
