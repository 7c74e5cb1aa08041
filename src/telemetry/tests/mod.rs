//! The shared path, chunks and quality, through `load`.

mod arrays;
mod chunks;
mod command_kinds;
mod commands;
mod joints;
mod layouts;
mod plans;
mod quality;
mod tables;
mod timeline;

use std::fmt::Write;
use std::fs;

use nalgebra::{Isometry3, Vector3};
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::*;
use crate::diagnostic::{Code, Error};
use crate::model::{Bounds, Engine, Inertia, Joint, JointKind, Link, PhysxSolver, Stepping};

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// `hip` is limited to -0.5..2 rad, and `wheel` turns without end. Each carries 1 kg at 0.5 m.
fn robot() -> Articulation {
    let mut joints = ["/Robot/hip", "/Robot/wheel"]
        .map(|path| Joint::new(path, JointKind::Revolute, Vector3::y_axis()));
    joints[0].limits = Bounds {
        low: -0.5,
        high: 2.0,
    };
    let link = |index: usize| Link {
        name: format!("link{index}"),
        path: format!("/Robot/link{index}"),
        parent: None,
        parent_frame: Isometry3::identity(),
        child_frame: Isometry3::identity(),
        joints: index..index + 1,
        inertia: Inertia {
            mass: 1.0,
            com: Vector3::x() / 2.0,
            tensor: nalgebra::Matrix3::identity(),
        },
        gravity_scale: 1.0,
    };
    Articulation {
        setup: Default::default(),
        path: "/Robot".to_owned(),
        links: vec![link(0), link(1)],
        joints: joints.into(),
        loops: Vec::new(),
        mimics: Vec::new(),
        tendons: Vec::new(),
        floating_base: false,
        contact: Default::default(),
        gravity: Vector3::z() * -9.81,
        stepping: Stepping {
            engine: Engine::Newton,
            timestep: 0.002,
            substeps: 1,
            runtime: Default::default(),
            isaac_lab: false,
            physx: PhysxSolver {
                temporal: true,
                position_iterations: 8,
                velocity_iterations: 1,
                forces_every_iteration: false,
            },
        },
    }
}

/// `rows` rows at 100 Hz, whose other cells are a function of the time.
fn table<const N: usize>(titles: &str, rows: usize, cells: impl Fn(f64) -> [f64; N]) -> String {
    let mut text = format!("time,{titles}\n");
    for time in (0..rows).map(|row| row as f64 / 100.0) {
        writeln!(
            text,
            "{time},{}",
            cells(time).map(|cell| cell.to_string()).join(",")
        )
        .unwrap();
    }
    text
}

/// A folder with `log.csv` and whatever else a test needs.
struct Case {
    folder: TempDir,
    robot: Option<Articulation>,
    command_shift: f64,
}

impl Case {
    fn new(log: impl AsRef<[u8]>) -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            robot: None,
            command_shift: 0.0,
        }
        .file("log.csv", log)
    }

    fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.folder.path().join(name), contents).unwrap();
        self
    }

    fn mapping(self, text: &str) -> Self {
        self.file("map.yaml", text)
    }

    fn robot(self) -> Self {
        Self {
            robot: Some(robot()),
            ..self
        }
    }

    fn try_load(&self) -> Result<Telemetry> {
        let mapping = self.folder.path().join("map.yaml");
        let options = LoadOptions {
            robot: self.robot.as_ref(),
            mapping: mapping.exists().then_some(&mapping),
            command_alignment_seconds: self.command_shift,
            ..LoadOptions::default()
        };
        load(&self.folder.path().join("log.csv"), &options)
    }

    #[track_caller]
    fn load(&self) -> Telemetry {
        self.try_load().unwrap_or_else(|error| panic!("{error}"))
    }

    /// The one recording.
    #[track_caller]
    fn recording(&self) -> Recording {
        let [recording] = self.load().recordings.try_into().unwrap();
        recording
    }

    #[track_caller]
    fn refusal(&self, code: Code) -> Error {
        let error = self
            .try_load()
            .map(|telemetry| telemetry.findings)
            .unwrap_err();
        assert_eq!(error.diagnostic().code, code, "{error}");
        error
    }
}

fn codes(findings: &[Diagnostic]) -> Vec<Code> {
    findings.iter().map(|finding| finding.code).collect()
}

#[track_caller]
fn assert_close(values: &[f64], expected: &[f64]) {
    let is_close = values.len() == expected.len()
        && values
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(is_close, "{values:?} is not {expected:?}");
}

/// What any input must come to.
fn assert_sound(result: Result<Telemetry>) {
    match result {
        Ok(telemetry) => {
            for Recording { time, joints, .. } in telemetry.recordings {
                assert!(time.len() >= 2 && time.is_sorted_by(|a, b| a < b));
                for joint in joints {
                    assert_eq!(joint.position.len(), time.len());
                    assert!(joint.position.iter().all(|value| value.is_finite()));
                }
            }
        }
        Err(error) => {
            assert!(error.diagnostic().remedy.is_some() && error.diagnostic().file.is_some())
        }
    }
}
