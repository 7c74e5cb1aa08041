//! `usdtune lint`: asset rules over files, folders and globs.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::args::StageArgs;
use super::console::Answer;
use super::{Console, interrupt};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::lint::{self, Config, Level, Report, Rule, Suppression, output};
use crate::run::Written;
use crate::writeback;

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML, with a test suite for each stage
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

impl Format {
    fn render(self, report: &Report) -> Result<String> {
        let rendered = match self {
            Self::Text => Ok(output::text(report)),
            Self::Json => serde_json::to_string_pretty(report).map_err(|e| e.to_string()),
            Self::Sarif => Ok(format!("{:#}", output::sarif(report))),
            Self::Junit => output::junit(report).to_string().map_err(|e| e.to_string()),
            Self::Github => Ok(output::github(report)),
        };
        match rendered {
            Ok(text) => Ok(format!("{}\n", text.trim_end())),
            Err(cause) => Diagnostic::error(Code::Io, format!("cannot print the report: {cause}"))
                .remedy("use --format text")
                .fail(),
        }
    }
}

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune lint robots/ --strict
  usdtune lint robots/ --fix --dry-run
  usdtune lint --explain legacy-friction")]
pub struct Lint {
    /// Stages, folders to search, or globs such as 'robots/**/*.usda'
    #[arg(value_name = "PATH", required_unless_present_any = ["explain", "rules"])]
    paths: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Say what a rule finds and how to fix it
    #[arg(long, value_name = "CODE", value_parser = Rule::named)]
    explain: Option<&'static Rule>,
    /// Print the reference of all rules, as Markdown
    #[arg(long)]
    rules: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Settings [default: the nearest usdtune-lint.yaml, .yml or .json, from this folder up]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Pass over a rule, everywhere or on the prims that match
    #[arg(long, value_name = "CODE[:GLOB],…", value_delimiter = ',', value_parser = suppression)]
    ignore: Vec<Suppression>,
    /// Give a rule another level: off, note, warning or error
    #[arg(long, value_name = "CODE=LEVEL,…", value_delimiter = ',', value_parser = level)]
    severity: Vec<(&'static Rule, Level)>,
    /// Check every selection of each stage's variants, not only its own
    #[arg(long)]
    all_variants: bool,
    /// Mend what has one right answer, then check again; `rollback` undoes it
    #[arg(long)]
    fix: bool,
    /// Print the patch that --fix would make, and write nothing
    #[arg(long, requires = "fix")]
    dry_run: bool,
    #[command(flatten)]
    stage: StageArgs,
}

fn suppression(text: &str) -> Result<Suppression, String> {
    let (code, prim) = text
        .split_once(':')
        .map_or((text, None), |(a, b)| (a, Some(b)));
    Ok(Suppression {
        rule: Rule::named(code)?,
        prim: prim.map(str::parse).transpose()?,
        file: None,
        _reason: None,
    })
}

fn level(text: &str) -> Result<(&'static Rule, Level), String> {
    let (code, level) = text
        .split_once('=')
        .ok_or("write it as in legacy-friction=error")?;
    let level = Level::from_str(level.trim(), true);
    Ok((
        Rule::named(code)?,
        level.or(Err("the levels are off, note, warning and error"))?,
    ))
}

impl Lint {
    pub fn run(self, console: &Console) -> Result<Answer> {
        if self.explain.is_some() || self.rules {
            console.print(&self.explain.map_or_else(lint::reference, Rule::explanation))?;
            return Ok(Answer::Yes);
        }
        let mut config = Config::load(self.config.as_deref())?;
        config.strict |= self.strict;
        config.suppress.extend(self.ignore);
        config.rules.extend(self.severity);
        let mut options = self.stage.options();
        options.engine = options.engine.or(config.engine);

        let check = || lint::run(&self.paths, &options, &config, self.all_variants);
        let mut report = check()?;
        if self.fix {
            interrupt::deferred();
            let mended = writeback::mend(&report.repairs, self.dry_run)?;
            console.tell(&mended.findings);
            let written = Written::of(&mended.changes, self.dry_run);
            if self.dry_run {
                match self.format {
                    Format::Json => console.print_json(&written),
                    _ => console.print(&written.patch),
                }?;
                report.check_all_were_read()?;
                return Ok(Answer::Yes);
            }
            if !mended.changes.is_empty() {
                let message = format!(
                    "these files are mended, which validates nothing:\n{}",
                    written.list().trim_end()
                );
                console.tell([&Diagnostic::note(Code::Mended, message)]);
                report = check()?;
            }
        }
        if console.quiet && matches!(self.format, Format::Text | Format::Github) {
            report.quieten();
        }
        console.print(&self.format.render(&report)?)?;
        report.check_all_were_read()?;
        Ok(report.passed.into())
    }
}
