//! Files of recorded motion to [`Recording`]s.

mod gains;
mod names;
mod native;
mod provenance;
mod recording;

use std::path::{Path, PathBuf};

pub use gains::DeclaredGains;
pub use native::write_csv;
pub use provenance::Provenance;
pub use recording::{Channels, Recording, TorqueSemantics};

use crate::diagnostic::{Diagnostic, Result};
use crate::model::Articulation;

#[derive(Clone, Copy, Debug, Default)]
pub struct LoadOptions<'a> {
    /// The robot whose joints the channels are matched to.
    pub robot: Option<&'a Articulation>,
    pub mapping: Option<&'a Path>,
}

/// What one source holds.
#[derive(Clone, Debug, Default)]
pub struct Telemetry {
    /// At least one.
    pub recordings: Vec<Recording>,
    /// Warnings and assumptions.
    pub findings: Vec<Diagnostic>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    pub provenance: Provenance,
}

pub fn load(path: &Path, options: &LoadOptions) -> Result<Telemetry> {
    if let Some(mapping) = options.mapping {
        return Diagnostic::error("mapping", "the native CSV takes no mapping")
            .file(mapping)
            .remedy("leave the mapping out")
            .fail();
    }
    let mut recording = native::read(path).map_err(|error| error.in_file(path))?;
    if let Some(robot) = options.robot {
        let mut matched = Vec::new();
        for mut channels in recording.joints {
            let index = names::find_joint(robot, &channels.name).map_err(|e| e.in_file(path))?;
            channels.name = robot.joints[index].name.clone();
            matched.push((index, channels));
        }
        matched.sort_by_key(|(index, _)| *index);
        recording.joints = matched.into_iter().map(|(_, channels)| channels).collect();
    }
    Ok(Telemetry {
        recordings: vec![recording],
        findings: Vec::new(),
        files: vec![path.to_owned()],
        provenance: Provenance::default(),
    })
}
