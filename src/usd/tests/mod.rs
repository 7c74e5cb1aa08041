//! Tests of reading and writing together, on stages that live in memory.

mod author;
mod composition;
mod equivalence;
mod limits;
mod physics;
mod writing;

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Asset, Edits, StageOptions, absolute, load_with};
use crate::diagnostic::Result;
use crate::model::{Articulation, Engine, Joint};

const HEADER: &str = "#usda 1.0\n(\ndefaultPrim = \"arm\"\nmetersPerUnit = 1\nupAxis = \"Z\"\n)\n";

/// The files of a stage, by name. The first is the root layer.
#[derive(Clone, Debug)]
struct Files(Vec<(String, Vec<u8>)>);

fn in_memory(name: &str) -> PathBuf {
    absolute(&Path::new("/no/such/folder").join(name))
}

impl Files {
    fn new(name: &str, contents: impl Into<Vec<u8>>) -> Self {
        Self(vec![(name.to_owned(), contents.into())])
    }

    /// The two-joint arm of the fixtures, with `overrides` inside its root prim.
    fn arm(overrides: &str) -> Self {
        let root = format!("{HEADER}def \"arm\" (references = @robot.usda@) {{\n{overrides}\n}}\n");
        let robot = include_str!("../../../usd-fixtures/lint/robot.usda");
        Self::new("root.usda", root).and("robot.usda", robot)
    }

    fn and(mut self, name: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.0.push((name.to_owned(), contents.into()));
        self
    }

    fn load(&self, options: &StageOptions) -> Result<Asset> {
        let files = self
            .0
            .iter()
            .map(|(name, bytes)| (in_memory(name), bytes.clone()));
        load_with(&in_memory(&self.0[0].0), options, files.into())
    }

    #[track_caller]
    fn robot(&self, engine: Engine) -> Articulation {
        let asset = self.load(&for_engine(engine)).unwrap();
        asset.simulable().unwrap().clone()
    }

    /// The stage with an overlay that turns `asset` into `tuned`.
    #[track_caller]
    fn tuned(&self, asset: &Asset, tuned: &Articulation, also: &[Engine]) -> Self {
        let edits = Edits::between(asset, tuned, also).unwrap();
        let record = json!({ "engine": tuned.stepping.engine });
        let mut files = Self::new(
            "tuned.usda",
            edits.overlay_text(asset, &self.0[0].0, &record),
        );
        files.0.extend_from_slice(&self.0);
        files
    }
}

fn for_engine(engine: Engine) -> StageOptions {
    StageOptions {
        engine: Some(engine),
        ..StageOptions::default()
    }
}

fn joint<'a>(robot: &'a Articulation, name: &str) -> &'a Joint {
    robot
        .joints
        .iter()
        .find(|joint| joint.name == name)
        .unwrap()
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!(
        found == expected || (found / expected - 1.0).abs() < 1e-5,
        "{found} is not {expected}"
    );
}
