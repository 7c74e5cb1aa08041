//! One robot of one stage, as one engine understands it.

use std::path::Path;
use std::sync::Arc;

use super::library::Overrides;
use super::options::StageOptions;
use super::read;
use super::stage::{SourceFile, Stage, URDF_EFFORT, Variant};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::model::{Articulation, Owner};

/// The `validation` of a record whose values no recording has judged.
pub const NOT_VALIDATED: &str = "none";

#[derive(Clone, Debug)]
pub struct Asset {
    pub robot: Articulation,
    /// Errors first. With an error the robot cannot be simulated. A warning or note that holds
    /// for many prims appears once.
    pub findings: Vec<Diagnostic>,
    /// Every file that the stage is composed from, the root first.
    pub files: Vec<SourceFile>,
    /// Every variant set of the stage, with the selection in force.
    pub variants: Vec<Variant>,
    /// The record that an earlier tuning left in the asset.
    pub provenance: Option<serde_json::Value>,
    pub stage: Arc<Stage>,
}

pub fn load(path: &Path, options: &StageOptions) -> Result<Asset> {
    load_with(path, options, Overrides::new())
}

/// Loads a stage as it would be if some files had other contents.
pub fn load_with(path: &Path, options: &StageOptions, overrides: Overrides) -> Result<Asset> {
    let stage = Stage::open(path, options, overrides)?;
    Asset::of(Arc::new(stage), options)
}

/// Every robot of a stage, or the one that the options name. Findings are listed for each prim.
pub fn survey(stage: &Arc<Stage>, options: &StageOptions) -> Result<Vec<Asset>> {
    let robots = read::every_robot(stage, options).map_err(|e| e.in_file(&stage.root))?;
    let asset = |(robot, findings)| Asset::new(stage.clone(), robot, findings);
    Ok(robots.into_iter().map(asset).collect())
}

impl Asset {
    /// The robot of a stage that is composed already, as these options read it.
    pub fn of(stage: Arc<Stage>, options: &StageOptions) -> Result<Self> {
        let (robot, findings) =
            read::one_robot(&stage, options).map_err(|e| e.in_file(&stage.root))?;
        Ok(Self::new(stage, robot, condensed(findings)))
    }

    /// The step of the stage's physics scene, s. The robot's may be one that a tuning remembers.
    pub fn scene_step(&self) -> f64 {
        read::scene_step(&self.stage, &self.robot).unwrap_or(self.robot.stepping.timestep)
    }

    /// Whether a tuning was proved on recordings, as opposed to none or to values that were set.
    pub fn is_tuned(&self) -> bool {
        self.provenance
            .as_ref()
            .is_some_and(|record| record["validation"] != NOT_VALIDATED)
    }

    fn new(stage: Arc<Stage>, robot: Articulation, findings: Vec<Diagnostic>) -> Self {
        Self {
            robot,
            findings,
            files: stage.files.clone(),
            variants: stage.variants.clone(),
            provenance: stage.provenance().cloned(),
            stage,
        }
    }

    /// For each joint, the largest effort that a converter noted from its URDF, N·m or N.
    pub fn rated_efforts(&self) -> Vec<Option<f64>> {
        let noted = |path: &str| self.stage.prim(path)?.number(URDF_EFFORT);
        let joints = self.robot.joints.iter();
        joints
            .map(|joint| noted(&joint.path).filter(|&effort| effort > 0.0))
            .collect()
    }

    /// Whether some joint has a drive with a stiffness, whichever engine reads it.
    pub fn has_drive_gains(&self) -> bool {
        self.robot.joints.iter().any(|joint| {
            let (prim, name) = (
                self.stage.prim(&joint.path),
                read::stiffness_attribute(joint, Owner::Drive),
            );
            prim.and_then(|prim| prim.number(&name))
                .is_some_and(|gain| gain > 0.0)
        })
    }

    /// The joints whose `MjcActuator` acts through a gear.
    pub fn geared_joints(&self) -> Vec<&str> {
        let gear = |path: &str| self.stage.prim(path)?.numbers("mjc:gear")?.first().copied();
        let joints = self.robot.joints.iter().filter(|joint| {
            let servo = joint.actuator.as_ref().filter(|own| own.follows_position());
            servo
                .and_then(|own| gear(&own.path))
                .is_some_and(|own| own != 1.0)
        });
        joints.map(|joint| joint.name.as_str()).collect()
    }

    /// The robot, unless it has something that cannot be simulated.
    pub fn simulable(&self) -> Result<&Articulation> {
        let is_error = |finding: &&Diagnostic| finding.severity == Severity::Error;
        match self.findings.iter().find(is_error) {
            Some(error) => error.clone().fail(),
            None => Ok(&self.robot),
        }
    }
}

/// Sorts by severity, and merges the warnings and notes that differ only in their prim.
pub(super) fn condensed(findings: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut merged: Vec<(Diagnostic, usize)> = Vec::new();
    for finding in findings {
        let same =
            |known: &Diagnostic| known.code == finding.code && known.message == finding.message;
        match merged.iter_mut().find(|(known, _)| same(known)) {
            Some((_, others)) if finding.severity != Severity::Error => *others += 1,
            _ => merged.push((finding, 0)),
        }
    }
    merged.sort_by_key(|(finding, _)| std::cmp::Reverse(finding.severity));
    let counted = |(mut finding, others): (Diagnostic, usize)| {
        match others {
            0 => {}
            1 => finding.message += " (also on 1 other prim)",
            _ => finding.message += &format!(" (also on {others} other prims)"),
        }
        finding
    };
    merged.into_iter().map(counted).collect()
}
