//! A run's folder, read back.

use std::path::{Path, PathBuf};

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::paths::if_present;
use crate::report::{REPORT_VERSION, Report};
use crate::roots;
use crate::run::fit::{EDIT_SET, REPORT, RUN_SPEC};
use crate::run::spec::RunSpec;
use crate::writeback::Tuning;

pub struct StoredRun {
    pub folder: PathBuf,
    pub spec: RunSpec,
    pub report: Report,
}

impl StoredRun {
    pub fn read(folder: &Path) -> Result<Self> {
        roots::permit(folder)?;
        let path = folder.join(REPORT);
        let bytes = if_present(roots::read(&path).map_err(|cause| match folder.is_dir() {
            true => cause,
            false => std::io::ErrorKind::NotFound.into(),
        }));
        let Some(bytes) = bytes.map_err(|cause| Error::io("read the report", &path, &cause))?
        else {
            if folder.join(EDIT_SET).exists() {
                return Diagnostic::error(
                    Code::NotARun,
                    "these edits are no fit, so they have no report",
                )
                .file(folder)
                .remedy(
                    "name their tuned.usda as a stage; `verify --stage` judges that on recordings",
                )
                .fail();
            }
            return Diagnostic::error(Code::NotARun, format!("this is no folder with a {REPORT}"))
                .file(folder)
                .remedy("name the folder that `fit --out` or a finished `batch --out` wrote")
                .fail();
        };
        let damaged = |cause: serde_json::Error| {
            Diagnostic::error(Code::Report, format!("the report cannot be read: {cause}"))
                .file(&path)
                .remedy("restore it, or fit again")
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        if json["schema_version"] != REPORT_VERSION {
            let message = format!(
                "the report has version {}; this usdtune reads {REPORT_VERSION}",
                json["schema_version"]
            );
            return Diagnostic::error(Code::Report, message)
                .file(&path)
                .remedy("use the usdtune that wrote it")
                .fail();
        }
        Ok(Self {
            folder: folder.to_owned(),
            report: serde_json::from_value(json).map_err(damaged)?,
            spec: RunSpec::read(&folder.join(RUN_SPEC))?,
        })
    }

    pub fn demand_accepted(&self, remedy: &str) -> Result<()> {
        if self.report.accepted {
            return Ok(());
        }
        Diagnostic::error(
            Code::NotAccepted,
            "the run was not accepted, so its values are not trusted",
        )
        .file(&self.folder)
        .remedy(remedy)
        .fail()
    }

    pub fn tuning(&self) -> Tuning {
        Tuning {
            folder: self.folder.clone(),
            stage: self.spec.stage.clone(),
            options: self.spec.stage_options.clone(),
            pins: self.report.pins.clone(),
            fitted: (self.report.parameters.iter())
                .map(|estimate| (estimate.prim.clone(), estimate.param_type))
                .collect(),
            also: self.report.also.iter().map(|own| own.engine).collect(),
            contact: self.report.simulation.contact,
        }
    }
}
