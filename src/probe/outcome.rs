//! The record of a probe, as JSON, JUnit and text.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::{Case, Kind};
use super::prop::Prop;
use super::recipe::ProbeRecipe;
use super::score::{Check, Motion};
use crate::diagnostic::{Code, Diagnostic, rounded, table};
use crate::hashes::Hashes;
use crate::model::{Engine, Recording};

pub const VERSION: u32 = 1;
pub const PROBE_REPORT: &str = "probe.json";
/// The text lists this many cases that failed.
const SHOWN: usize = 12;

/// What a probe found. In a folder, paths start from there.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProbeReport {
    /// 1. Fields may be added within a version.
    pub schema_version: u32,
    pub tool_version: String,
    #[serde(flatten)]
    pub totals: Totals,
    pub engine: Engine,
    /// s.
    pub timestep: f64,
    pub recipe: ProbeRecipe,
    /// The SHA-256 of every file of the scene. Only a report in a folder has them.
    pub pins: Hashes,
    pub props: Vec<Prop>,
    pub cases: Vec<Outcome>,
    pub findings: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    /// Both the physics and the goal.
    pub passed: bool,
    pub physics: Tally,
    /// `null` without a goal.
    pub goal: Option<Tally>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub passed: bool,
    pub successes: usize,
    pub cases: usize,
}

impl Tally {
    fn of(results: impl Iterator<Item = bool>, least_share: f64) -> Self {
        let (successes, cases) = results.fold((0, 0), |(s, n), ok| (s + usize::from(ok), n + 1));
        let passed = cases > 0 && successes as f64 >= least_share * cases as f64 - 1e-9;
        Self {
            passed,
            successes,
            cases,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    #[serde(flatten)]
    pub case: Case,
    /// Every physics check passed. The goal has no say in it.
    pub passed: bool,
    pub checks: Vec<Check>,
    /// `null` where no goal is scored.
    pub reached_goal: Option<bool>,
    /// Why the case could not be simulated to its end. It then has no checks.
    pub error: Option<Diagnostic>,
    /// The file of its poses and forces, if it was kept.
    pub trace: Option<String>,
    pub trace_sha256: Option<String>,
}

impl Outcome {
    pub fn of(
        case: Case,
        trace: &Recording,
        error: Option<Diagnostic>,
        report: &ProbeReport,
    ) -> Self {
        let prop = report.props.get(case.prop).filter(|_| error.is_none());
        let (motion, recipe) = (
            prop.and_then(|prop| Motion::of(prop, trace)),
            &report.recipe,
        );
        let checks = motion
            .as_ref()
            .map(|motion| motion.checks(&case, &recipe.tolerances));
        let goal = (recipe.goal.as_ref()).filter(|goal| Kind::from(goal.after) == case.kind);
        Self {
            passed: checks
                .as_ref()
                .is_some_and(|all| all.iter().all(|c| c.passed)),
            checks: checks.unwrap_or_default(),
            reached_goal: goal.map(|goal| motion.is_some_and(|motion| motion.ends_in(goal))),
            case,
            error,
            trace: None,
            trace_sha256: None,
        }
    }

    /// What is wrong with its physics.
    pub fn faults(&self) -> Vec<String> {
        let failed = self.checks.iter().filter(|check| !check.passed);
        let error = self.error.iter().map(|error| error.message.clone());
        error.chain(failed.map(Check::describe)).collect()
    }
}

impl ProbeReport {
    pub fn count(&self) -> Totals {
        let physics = Tally::of(self.cases.iter().map(|case| case.passed), 1.0);
        let reached = self.cases.iter().filter_map(|case| case.reached_goal);
        let goal = (self.recipe.goal.as_ref()).map(|goal| Tally::of(reached, goal.least_share));
        Totals {
            passed: physics.passed && goal.is_none_or(|goal| goal.passed),
            physics,
            goal,
        }
    }

    /// The first touch that is not simulated. It says nothing for or against the asset.
    pub fn refusal(&self) -> Option<Diagnostic> {
        self.cases.iter().find_map(|outcome| {
            let mut error = outcome
                .error
                .clone()
                .filter(|error| error.code != Code::Diverged)?;
            error.message = format!("in case {}: {}", outcome.case.name, error.message);
            Some(error)
        })
    }

    /// As in `001-drop: 0.04 kg, friction 0.1, from 0.05 m`.
    pub fn title(&self, case: &Case) -> String {
        let [mass, friction, height, speed] =
            [case.mass, case.friction, case.height, case.speed].map(|x| rounded(x, 3));
        let start = if case.speed > 0.0 {
            format!("at {speed} m/s")
        } else {
            format!("from {height} m")
        };
        let prop = match &self.props[..] {
            [_] => String::new(),
            props => format!("{}, ", props[case.prop].path),
        };
        format!(
            "{}: {prop}{mass} kg, friction {friction}, {start}",
            case.name
        )
    }

    pub fn headline(&self) -> [String; 2] {
        let Totals {
            passed,
            physics,
            goal,
        } = &self.totals;
        let verdict = if *passed { "Passed" } else { "Failed" };
        let mut text = format!(
            "{verdict}: the physics holds in {} of {} cases",
            physics.successes, physics.cases
        );
        if let Some(goal) = goal {
            text += &format!(
                "; the goal is reached in {} of {}",
                goal.successes, goal.cases
            );
        }
        let props = crate::diagnostic::name_list(self.props.iter().map(|prop| &prop.path));
        [
            text,
            format!(
                "{props}, engine {}, step {} s",
                self.engine,
                rounded(self.timestep, 4)
            ),
        ]
    }

    /// Headings, then for each kind of check its count and the case that came nearest to failing.
    pub fn overview(&self) -> Vec<Vec<String>> {
        let mut groups: Vec<(Kind, Vec<&Check>)> = Vec::new();
        for Outcome { case, checks, .. } in &self.cases {
            for check in checks {
                match groups
                    .iter_mut()
                    .find(|g| g.0 == case.kind && g.1[0].name == check.name)
                {
                    Some(group) => group.1.push(check),
                    None => groups.push((case.kind, vec![check])),
                }
            }
        }
        let rows = groups.into_iter().filter_map(|(kind, checks)| {
            // Less than this is rounding, which differs between processors.
            const NEGLIGIBLE: f64 = 1e-3;
            let strain = |check: &Check| {
                (check.error() / check.tolerance.max(f64::MIN_POSITIVE)).max(NEGLIGIBLE)
            };
            let worst = checks
                .iter()
                .max_by(|a, b| strain(a).total_cmp(&strain(b)))?;
            let error = if strain(worst) == NEGLIGIBLE {
                0.0
            } else {
                worst.error()
            };
            let passed = checks.iter().filter(|check| check.passed).count();
            Some(vec![
                kind.name().to_owned(),
                worst.name.clone(),
                format!("{passed} of {}", checks.len()),
                rounded(error, 3),
                rounded(worst.tolerance, 3),
                worst.unit.clone(),
            ])
        });
        let headings = [
            "case",
            "check",
            "passed",
            "worst error",
            "tolerance",
            "unit",
        ];
        [headings.map(str::to_owned).to_vec()]
            .into_iter()
            .chain(rows)
            .collect()
    }

    pub fn summary(&self) -> String {
        let mut text = format!(
            "{}\n\n{}",
            self.headline().join("\n"),
            table(self.overview())
        );
        let failed: Vec<&Outcome> = self.cases.iter().filter(|case| !case.passed).collect();
        for outcome in failed.iter().take(SHOWN) {
            text += &format!(
                "\n{}\n  {}\n",
                self.title(&outcome.case),
                outcome.faults().join("\n  ")
            );
        }
        if failed.len() > SHOWN {
            text += &format!(
                "\nand {} more; --format json lists them all\n",
                failed.len() - SHOWN
            );
        }
        text
    }

    /// A suite with a test for each case's physics, and another with one for the goal.
    pub fn junit(&self) -> String {
        let test = |suite: &str, name: String, faults: Option<(NonSuccessKind, Vec<String>)>| {
            let mut status = TestCaseStatus::success();
            if let Some((kind, faults)) = faults {
                status = TestCaseStatus::non_success(kind);
                status.set_message(faults.first().cloned().unwrap_or_default());
                status.set_description(faults.join("\n"));
            }
            let mut test = TestCase::new(name, status);
            test.set_classname(format!("usdtune.probe.{suite}"));
            test
        };
        let mut report = quick_junit::Report::new("usdtune probe");
        let mut physics = TestSuite::new("physics");
        physics.add_test_cases(self.cases.iter().map(|outcome| {
            let kind = outcome
                .error
                .as_ref()
                .map_or(NonSuccessKind::Failure, |_| NonSuccessKind::Error);
            let faults = (!outcome.passed).then(|| (kind, outcome.faults()));
            test("physics", self.title(&outcome.case), faults)
        }));
        report.add_test_suite(physics);
        if let Some(goal) = self.totals.goal {
            let missed = self
                .cases
                .iter()
                .filter(|case| case.reached_goal == Some(false));
            let mut lines = vec![format!(
                "reached in {} of {} cases",
                goal.successes, goal.cases
            )];
            lines.extend(missed.map(|outcome| format!("missed in {}", self.title(&outcome.case))));
            let faults = (!goal.passed).then_some((NonSuccessKind::Failure, lines));
            let mut suite = TestSuite::new("goal");
            suite.add_test_case(test("goal", "the prop ends in the goal".to_owned(), faults));
            report.add_test_suite(suite);
        }
        report.to_string().expect("a string takes any text")
    }
}
