//! `usdtune inspect`: a stage's robot in SI units.

mod summary;

use std::path::PathBuf;

use clap::Args;

use self::summary::Inspection;
use super::Console;
use super::args::StageArgs;
use super::console::{Answer, Format};
use crate::diagnostic::{Diagnostic, Result, name_list};
use crate::model::{Articulation, Joint};

use crate::diagnostic::Code;
use crate::writeback;

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune inspect robot.usda --engine physx
  usdtune inspect robot.usda --pose elbow=0.5 --format json")]
pub struct Inspect {
    /// The stage's root layer
    #[arg(value_name = "STAGE")]
    path: PathBuf,
    /// Joint positions for the mass matrix, rad or m [default: zero, or the nearest limit]
    #[arg(long, value_name = "NAME=VALUE,…", value_delimiter = ',', value_parser = position)]
    pose: Vec<(String, f64)>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    stage: StageArgs,
}

fn position(text: &str) -> Result<(String, f64), String> {
    let parsed = text.rsplit_once('=').and_then(|(name, value)| {
        let value = value
            .trim()
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())?;
        Some((name.trim().to_owned(), value))
    });
    parsed.ok_or_else(|| "write a joint's name and its position, as in elbow=0.5".to_owned())
}

impl Inspect {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let asset = writeback::load(&self.path, &self.stage.options())?;
        let inspection = Inspection::new(&asset, &self.positions(&asset.robot)?);
        console.show(self.format, &inspection, |found| {
            found.describe(!self.pose.is_empty())
        })?;
        Ok(Answer::Yes)
    }

    fn positions(&self, robot: &Articulation) -> Result<Vec<f64>> {
        let mut positions: Vec<f64> = robot.joints.iter().map(Joint::resting_position).collect();
        for (name, value) in &self.pose {
            let Some(joint) = robot.joints.iter().position(|joint| joint.name == *name) else {
                let names = name_list(robot.joints.iter().map(|joint| &joint.name));
                return Diagnostic::error(
                    Code::UnknownJoint,
                    format!("the robot has no joint {name}"),
                )
                .file(&self.path)
                .remedy(format!("in --pose, choose from {names}"))
                .fail();
            };
            positions[joint] = *value;
        }
        Ok(positions)
    }
}
