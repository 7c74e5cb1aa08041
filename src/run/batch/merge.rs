//! Joins the summaries of shards, and finds a batch's runs again.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::claim::{MARKER, claim};
use super::summary::{Outcome, Part, Status, Summary, file_names};
use super::{Shard, discover};
use crate::diagnostic::{Code, Diagnostic, Error, Result, name_list};
use crate::paths::{folder_of, if_present, real, relative};
use crate::run::Folder;
use crate::writeback::{decode, encode};

/// Where the runs are that shards left in folders of their own, by name.
const LOCATIONS: &str = "locations.json";

/// The shards' summaries in a folder, or in the folders that CI downloaded into it.
fn shard_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder)
        .max_depth(3)
        .sort_by_file_name()
        .into_iter();
    entries
        .flatten()
        .map(|entry| entry.into_path())
        .filter(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let numbers = name
                .strip_prefix("shard-")
                .and_then(|rest| rest.strip_suffix(".json"));
            numbers.is_some_and(|numbers| numbers.contains("-of-"))
        })
}

fn mismatch(message: String, file: &Path) -> Error {
    Diagnostic::error(Code::Shards, message)
        .file(file)
        .remedy("give every shard the same specs and count, and delete the shard files of earlier batches")
        .into()
}

/// Joins the shards that are in `out` or in `sources`, and writes the summary to `out`. Sources
/// that are run specs instead must be the ones that the shards ran. The finding names missing shards.
pub fn merge(
    sources: &[PathBuf],
    out: &Path,
    force: bool,
) -> Result<(Summary, Option<Diagnostic>)> {
    let (mut files, mut specs) = (Vec::new(), Vec::new());
    for source in sources {
        let found: Vec<PathBuf> = discover::expand(source)
            .iter()
            .flat_map(|path| shard_files(path))
            .collect();
        if found.is_empty() {
            specs.push(source.clone());
        }
        files.extend(found);
    }
    let is_in_out = |file: &PathBuf| real(file).starts_with(real(out));
    if files.is_empty() {
        files.extend(shard_files(out));
    }
    let mut shards: BTreeMap<usize, (&PathBuf, Summary)> = BTreeMap::new();
    let mut whole: Option<Part> = None;
    for file in &files {
        let summary = Summary::read(file)?;
        let part = summary
            .part
            .clone()
            .filter(|part| part.shard.index < part.shard.count);
        let part =
            part.ok_or_else(|| mismatch("this is not a shard's summary".to_owned(), file))?;
        let first = whole.get_or_insert_with(|| part.clone());
        if (first.shard.count, &first.all_runs) != (part.shard.count, &part.all_runs) {
            return Err(mismatch(
                format!("this shard is of another batch than {}", files[0].display()),
                file,
            ));
        }
        if let Some((twin, _)) = shards
            .get(&part.shard.index)
            .filter(|(_, other)| *other != summary)
        {
            return Err(mismatch(
                format!(
                    "shard {} is also in {}, with other results",
                    part.shard,
                    twin.display()
                ),
                file,
            ));
        }
        shards.insert(part.shard.index, (file, summary));
    }
    let Some(Part {
        shard: Shard { count, .. },
        all_runs,
    }) = whole
    else {
        return Diagnostic::error(Code::Shards, "there is no shard to merge")
            .file(out)
            .remedy("run the batch with --shard first, or name the folders that the shards wrote")
            .fail();
    };
    // The folder of a shard that never ran holds no specs either.
    let jobs = discover::jobs(&specs).unwrap_or_default();
    if !jobs.is_empty() && !jobs.iter().map(|job| &job.name).eq(&all_runs) {
        return Err(mismatch(
            "the shards ran other specs than those named".to_owned(),
            &files[0],
        ));
    }

    let (mut runs, mut locations) = (Vec::new(), BTreeMap::new());
    for (position, name) in all_runs.iter().enumerate() {
        let shard = Shard {
            index: position % count,
            count,
        };
        let found = shards.get(&shard.index).and_then(|(file, summary)| {
            Some((
                file,
                summary
                    .runs
                    .get(position / count)
                    .filter(|run| run.name == *name)?,
            ))
        });
        runs.push(match found {
            Some((file, run)) => {
                locations.insert(name.clone(), relative(&folder_of(file).join(name), out));
                run.clone()
            }
            None => Outcome {
                reason: Some(format!("shard {shard} is missing")),
                ..Outcome::bare(name, Status::Missing)
            },
        });
    }
    let mut summary = Summary::of(runs);
    let missing = (0..count.min(1 << 22)).filter(|index| !shards.contains_key(index));
    let missing: Vec<String> = missing
        .map(|index| Shard { index, count }.to_string())
        .collect();
    summary.passed &= missing.is_empty();

    claim(out, force || files.iter().any(is_in_out))?;
    Summary::remove(out, None)?;
    let mut folder = Folder::open(out, true)?;
    locations.retain(|name, location| name != location);
    if !locations.is_empty() {
        folder.stage(LOCATIONS, encode(&locations))?;
    }
    folder.commit(&[LOCATIONS])?;
    summary.write(out, &locations)?;
    let finding = (!missing.is_empty()).then(|| {
        Diagnostic::error(
            Code::MissingShard,
            format!("missing shards: {}", name_list(missing)),
        )
        .file(out)
        .remedy("run those shards, then merge again")
    });
    Ok((summary, finding))
}

/// What an earlier merge knew does not hold for a batch that runs here.
pub(super) fn forget_locations(out: &Path) -> Result<()> {
    let path = out.join(LOCATIONS);
    if_present(fs::remove_file(&path))
        .map(drop)
        .map_err(|cause| Error::io("remove", &path, &cause))
}

/// Each run's outcome and folder; `None` if `out` is not a batch's folder.
pub fn results_in(out: &Path) -> Result<Option<Vec<(Outcome, PathBuf)>>> {
    if !out.join(MARKER).exists() {
        return Ok(None);
    }
    let [summary, _] = file_names(None).map(|name| out.join(name));
    let runs = match summary.exists() {
        true => Some(Summary::read(&summary)?.runs),
        false => None,
    };
    let Some(runs) = runs.filter(|runs| runs.iter().all(|run| run.status != Status::Missing))
    else {
        return Diagnostic::error(Code::UnfinishedBatch, "the batch is not finished")
            .file(out)
            .remedy("run it again to resume, or join all its shards with --merge")
            .fail();
    };
    let locations: BTreeMap<String, String> = decode(&out.join(LOCATIONS))?.unwrap_or_default();
    let located = |run: Outcome| {
        let folder = out.join(locations.get(&run.name).unwrap_or(&run.name));
        (run, folder)
    };
    Ok(Some(runs.into_iter().map(located).collect()))
}
