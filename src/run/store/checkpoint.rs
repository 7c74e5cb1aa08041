//! The file from which an interrupted fit goes on.

use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::hashes;
use crate::identify::{Checkpoint, Fit, SearchStates, Study};
use crate::paths;
use crate::roots;
use crate::run::inputs::Inputs;
use crate::run::spec::RunSpec;

const VERSION: u32 = 1;
const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct Stored {
    checkpoint_version: u32,
    /// Of the tool's version, the run spec and the contents of every input.
    run: String,
    /// Of the pages, which are only meaningful exactly as they were written.
    digest: String,
    pages: SearchStates,
}

fn digest(value: &impl Serialize) -> String {
    hashes::sha256(json!(value).to_string().as_bytes())
}

/// Fits, going on from the spec's checkpoint file if there is one. The file is kept up to date
/// meanwhile, and removed when the fit ends.
pub fn fit_resumably(study: &Study, spec: &RunSpec, inputs: &Inputs) -> Result<Fit> {
    let Some(path) = &spec.checkpoint else {
        return study.fit(None);
    };
    roots::permit_change(path)?;
    let stage: Vec<&String> = inputs.asset.files.iter().map(|file| &file.sha256).collect();
    let data: Vec<_> = inputs
        .telemetry_files
        .iter()
        .map(|file| hashes::sha256_of(file))
        .collect::<Result<_>>()?;
    let settings = spec.text_for(&paths::folder_of(path));
    let run = digest(&(
        env!("CARGO_PKG_VERSION"),
        settings,
        &inputs.selections,
        inputs.weights,
        stage,
        data,
    ));
    let store = |pages: &SearchStates| {
        write(path, &run, pages).map_err(|cause| Error::io("write the checkpoint", path, &cause))
    };

    let pages = read(path, &run)?;
    // Storing at once finds a path that cannot be written before any time is spent.
    store(&pages)?;
    let last = Mutex::new(Instant::now());
    let now_and_then = |pages: &SearchStates| {
        if let Some(mut last) = last.lock().ok().filter(|last| last.elapsed() > INTERVAL) {
            // The fit is worth more than its checkpoint, so it goes on if this fails.
            let _ = store(pages);
            *last = Instant::now();
        }
    };
    let checkpoint = Checkpoint::new(pages, &now_and_then);
    let fit = study.fit(Some(&checkpoint));
    match &fit {
        Err(error) if error.diagnostic().code == Code::Cancelled => store(&checkpoint.states())?,
        _ => fs::remove_file(path)
            .map_err(|cause| Error::io("remove the checkpoint", path, &cause))?,
    }
    fit
}

fn read(path: &Path, run: &str) -> Result<SearchStates> {
    let bytes = paths::if_present(roots::read(path))
        .map_err(|cause| Error::io("read the checkpoint", path, &cause))?;
    let problem = match bytes.map(|bytes| serde_json::from_slice::<Stored>(&bytes)) {
        None => return Ok(SearchStates::new()),
        Some(Ok(stored)) if stored.checkpoint_version != VERSION || stored.run != run => {
            "the checkpoint is from other inputs, settings or another version of usdtune"
        }
        Some(Ok(stored)) if stored.digest == digest(&stored.pages) => return Ok(stored.pages),
        Some(_) => "the file is not a checkpoint, or is damaged",
    };
    Diagnostic::error(Code::Checkpoint, problem)
        .file(path)
        .remedy("name another file with --checkpoint, or delete this one to start afresh")
        .fail()
}

fn write(path: &Path, run: &str, pages: &SearchStates) -> io::Result<()> {
    let stored = Stored {
        checkpoint_version: VERSION,
        run: run.to_owned(),
        digest: digest(pages),
        pages: pages.clone(),
    };
    let mut file = tempfile::NamedTempFile::new_in(paths::folder_of(path))?;
    file.write_all(&serde_json::to_vec(&stored)?)?;
    file.persist(path)?;
    Ok(())
}
