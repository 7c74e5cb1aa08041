//! Every robot in a folder against a git revision, as one comment for a pull request.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use crate::diagnostic::{Code, Diagnostic, Result, table};
use crate::lint::{self, Found};
use crate::paths::shown;
use crate::usd::{Overrides, StageOptions};
use crate::writeback::diff::{self, Diff, Revision, Tolerance, Version, escaped, markdown_table};
use crate::writeback::recover;

/// GitHub takes 65,536 characters in a comment.
const LONGEST_COMMENT: usize = 60_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Status {
    Unchanged,
    Changed,
    Added,
    Removed,
    /// Either version cannot be read.
    Unreadable,
}

#[derive(Serialize)]
struct Entry {
    stage: PathBuf,
    /// Where the stage has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    robot: Option<String>,
    status: Status,
    #[serde(flatten)]
    diff: Option<Diff>,
    /// Why it cannot be read, or what of it was not compared.
    findings: Vec<Diagnostic>,
}

#[derive(Serialize)]
pub struct FolderDiff {
    schema_version: u32,
    folder: PathBuf,
    revision: String,
    assets: Vec<Entry>,
}

impl Entry {
    fn name(&self) -> String {
        let robot = self.robot.as_ref().map(|robot| format!(" {robot}"));
        format!("{}{}", self.stage.display(), robot.unwrap_or_default())
    }

    fn headline(&self) -> String {
        match (self.status, &self.diff, self.findings.first()) {
            (Status::Unreadable, _, Some(cause)) => {
                format!("{}: cannot be read: {}", self.name(), cause.message)
            }
            (_, Some(diff), _) => format!(
                "{}: {} (engine {})",
                self.name(),
                diff.count(),
                diff.new.engine
            ),
            (status, ..) => format!("{}: {status}", self.name()),
        }
    }

    fn rows(&self) -> Vec<Vec<String>> {
        self.diff.as_ref().map_or(Vec::new(), |diff| diff.table().1)
    }
}

/// The working copy against one revision.
struct Comparer<'a> {
    revision: Revision,
    name: &'a str,
    options: &'a StageOptions,
    tolerance: Tolerance,
}

impl Comparer<'_> {
    /// The assets among some files, at the revision and now.
    fn assets_among(&self, [then, now]: [Vec<PathBuf>; 2]) -> [BTreeMap<PathBuf, Found>; 2] {
        let mut sides = [(then, self.revision.overrides()), (now, Overrides::new())].map(
            |(files, overrides)| {
                (
                    lint::assets_among(files.clone(), self.options, &overrides),
                    files,
                    overrides,
                )
            },
        );
        // A scene that comes or goes makes its asset a part, or a root, on one side alone.
        let roots: BTreeSet<PathBuf> = sides
            .iter()
            .flat_map(|side| side.0.keys().cloned())
            .collect();
        for (found, files, overrides) in &mut sides {
            for root in roots.iter().filter(|root| files.contains(root)) {
                if !found.contains_key(root) {
                    found.extend(lint::assets_among(
                        vec![root.clone()],
                        self.options,
                        overrides,
                    ));
                }
            }
        }
        sides.map(|(found, ..)| found)
    }

    fn entries(&self, [then, now]: &[BTreeMap<PathBuf, Found>; 2]) -> Vec<Entry> {
        let stages: BTreeSet<&PathBuf> = then.keys().chain(now.keys()).collect();
        let of_stage =
            |path: &PathBuf| self.of_stage(&shown(path), [then.get(path), now.get(path)]);
        stages.into_par_iter().flat_map_iter(of_stage).collect()
    }

    /// One for each of its robots.
    fn of_stage(&self, stage: &Path, sides: [Option<&Found>; 2]) -> Vec<Entry> {
        let entry = |robot, status, findings| Entry {
            stage: stage.to_owned(),
            robot,
            status,
            diff: None,
            findings,
        };
        let (old, new) =
            match sides.map(|side| side.map_or(Ok(&[][..]), |own| own.robots.as_deref())) {
                [Ok(old), Ok(new)] => (old, new),
                [_, Err(cause)] | [Err(cause), _] => {
                    return vec![entry(
                        None,
                        Status::Unreadable,
                        vec![cause.diagnostic().clone()],
                    )];
                }
            };
        let mut robots: BTreeSet<Option<&String>> = old.iter().chain(new).map(Some).collect();
        // One robot is the same robot, even if it was renamed.
        if old.len().max(new.len()) == 1 {
            robots = [None].into();
        }
        let compared = |robot: Option<&String>| {
            let is_in =
                |side: &[String]| robot.map_or(!side.is_empty(), |robot| side.contains(robot));
            let Some(now) = sides[1].filter(|_| is_in(old) && is_in(new)) else {
                return entry(
                    robot.cloned(),
                    if is_in(old) {
                        Status::Removed
                    } else {
                        Status::Added
                    },
                    Vec::new(),
                );
            };
            let versions = [
                &Version::at_revision(stage, &self.revision, self.name),
                &Version::on_disk(stage),
            ];
            let options = StageOptions {
                robot: robot.cloned().or(now.options.robot.clone()),
                ..now.options.clone()
            };
            match diff::compare(versions, &options, self.tolerance) {
                Ok((diff, findings)) => {
                    let status = if diff.differences.is_empty() {
                        Status::Unchanged
                    } else {
                        Status::Changed
                    };
                    Entry {
                        diff: Some(diff),
                        ..entry(robot.cloned(), status, findings)
                    }
                }
                Err(cause) => entry(
                    robot.cloned(),
                    Status::Unreadable,
                    vec![cause.diagnostic().clone()],
                ),
            }
        };
        robots.into_iter().map(compared).collect()
    }
}

impl FolderDiff {
    pub fn of(
        folder: &Path,
        name: &str,
        options: &StageOptions,
        tolerance: Tolerance,
    ) -> Result<Self> {
        let revision = Revision::find(folder, name)?;
        let files = [revision.files_in(folder)?, lint::layers_in(folder)?];
        for layer in &files[1] {
            recover(layer)?;
        }
        let comparer = Comparer {
            revision,
            name,
            options,
            tolerance,
        };
        let roots = comparer.assets_among(files.clone());
        let mut assets = comparer.entries(&roots);
        if assets.is_empty() {
            return Diagnostic::error(
                Code::NoInput,
                format!("this folder holds no robot, now or at {name}"),
            )
            .file(folder)
            .remedy("name a folder with USD assets, or one stage")
            .fail();
        }
        // A scene's overrides can hide a change in the asset that it uses.
        let is_quiet = |path: &PathBuf| {
            assets
                .iter()
                .all(|own| own.stage != shown(path) || own.status == Status::Unchanged)
        };
        let parts_of = |quiet: bool| -> BTreeSet<&PathBuf> {
            let own = roots[1].iter().filter(|(path, _)| is_quiet(path) == quiet);
            own.flat_map(|(_, own)| &own.parts).collect()
        };
        let hidden: Vec<PathBuf> = parts_of(true)
            .difference(&parts_of(false))
            .filter(|part| {
                files.iter().all(|side| side.contains(part)) && !roots[1].contains_key(**part)
            })
            .map(|&part| part.clone())
            .collect();
        let hidden = comparer.entries(&comparer.assets_among([hidden.clone(), hidden]));
        assets.extend(
            hidden
                .into_iter()
                .filter(|own| own.status == Status::Changed),
        );
        Ok(Self {
            schema_version: 1,
            folder: folder.to_owned(),
            revision: name.to_owned(),
            assets,
        })
    }

    fn news(&self) -> impl Iterator<Item = &Entry> {
        self.assets
            .iter()
            .filter(|own| own.status != Status::Unchanged)
    }

    pub fn is_empty(&self) -> bool {
        self.news().next().is_none()
    }

    /// What was not compared in the assets that could be read.
    pub fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        let read = self
            .assets
            .iter()
            .filter(|own| own.status != Status::Unreadable);
        read.flat_map(|own| &own.findings)
    }

    /// An asset that cannot be read has not been compared, which is neither a yes nor a no.
    pub fn check_all_were_read(&self) -> Result<()> {
        let unread = self
            .assets
            .iter()
            .filter(|own| own.status == Status::Unreadable);
        unread
            .flat_map(|own| &own.findings)
            .next()
            .map_or(Ok(()), |cause| cause.clone().fail())
    }

    fn headline(&self) -> String {
        let (folder, revision) = (self.folder.display(), &self.revision);
        let (changed, all) = (self.news().count(), self.assets.len());
        format!("Physics changed in {changed} of {all} assets in {folder} since {revision}")
    }

    pub fn text(&self) -> String {
        let part = |own: &Entry| format!("\n{}\n{}", own.headline(), table(own.rows()));
        self.headline() + "\n" + &self.news().map(part).collect::<String>()
    }

    /// Long tables are cut short, all alike, until the comment fits.
    pub fn markdown(&self) -> String {
        let parts: Vec<_> = self
            .news()
            .map(|own| (escaped(&own.headline()), own.rows()))
            .collect();
        let longest = parts.iter().map(|(_, rows)| rows.len()).max().unwrap_or(0);
        let (mut most_rows, mut most_parts) = (longest, parts.len());
        loop {
            let mut text = format!("**{}**\n", escaped(&self.headline()));
            for (headline, rows) in &parts[..most_parts] {
                let shown = if most_rows > 1 {
                    rows.len().min(most_rows)
                } else {
                    0
                };
                text += &format!("\n**{headline}**\n{}", markdown_table(&rows[..shown]));
                if (1..rows.len()).contains(&shown) {
                    text += &format!("\nAnd {} more rows.\n", rows.len() - shown);
                }
            }
            if most_parts < parts.len() {
                text += &format!("\nAnd {} more assets.\n", parts.len() - most_parts);
            }
            match (
                text.len() <= LONGEST_COMMENT || most_parts == 0,
                most_rows > 1,
            ) {
                (true, _) => return text,
                (false, true) => most_rows = most_rows * 3 / 4,
                (false, false) => most_parts = most_parts * 3 / 4,
            }
        }
    }
}
