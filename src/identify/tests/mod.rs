//! Whole fits of robots whose true values are known.

mod model_selection;
mod recovery;
mod trust;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::diagnostic::{Code, Progress, Result};
use crate::dynamics::specimens::{commands, multisine, recorded, tree};
use crate::identify::experiment::{Conditions, Experiment, Purpose, VelocityFault};
use crate::identify::least_squares::{
    ASSUMED_CORRELATION, Checkpoint, Evaluation, NoiseModel, SearchStates, Weights, gradients,
};
use crate::identify::parameters::Selection;
use crate::identify::pipeline::{Fit, Settings, Study, Task};
use crate::identify::residual::{Coverage, Signal};
use crate::identify::solve::{Optimizer, search_from};
use crate::identify::uncertainty::{Estimate, Verdict};
use crate::identify::validation::Score;
use crate::model::{
    Articulation, BodyChannels, Bounds, Engine, Owner, Parameter, ParameterType, Recording,
    TorqueSemantics,
};

use ParameterType::*;

const JOINT_VALUES: &str = "joint_friction,joint_viscous_friction,joint_armature";

/// An asset, the real robot that it stands for, and what was recorded of that.
struct Bench {
    asset: Articulation,
    truth: Articulation,
    experiments: Vec<Experiment>,
    settings: Settings,
    progress: Progress,
    /// Whether the selection counts as the user's own, and not a recipe's.
    demanded: bool,
    chooses_terms: bool,
}

impl Bench {
    /// Two joints, to which the real robot adds friction and armature.
    fn new() -> Self {
        let mut bench = Self::exact();
        for (index, joint) in bench.truth.joints.iter_mut().enumerate() {
            let size = 1.0 - 0.4 * index as f64;
            (joint.friction, joint.static_friction) = (0.5 * size, 0.5 * size);
            (joint.viscous_friction, joint.armature) = (0.8 * size, 0.06 * size);
        }
        bench
    }

    /// The same two joints, with nothing added.
    fn exact() -> Self {
        let asset = tree(11, &[None, Some(0)]);
        Self {
            truth: asset.clone(),
            asset,
            experiments: Vec::new(),
            settings: Settings::default(),
            progress: Progress::default(),
            demanded: true,
            chooses_terms: false,
        }
    }

    fn set(&mut self, kind: ParameterType, target: usize, value: f64) {
        Parameter::new(target, kind).set(&mut self.truth, value);
    }

    /// The real robot's motion under `commands`, with noise on every signal.
    fn measure(&self, commands: &Recording) -> Recording {
        let mut random = StdRng::seed_from_u64(self.experiments.len() as u64);
        let mut recording = recorded(&self.truth, commands);
        for joint in &mut recording.joints {
            let series = [
                (Some(&mut joint.position), 1e-4),
                (joint.velocity.as_mut(), 5e-3),
                (joint.effort.as_mut(), 0.02),
            ];
            for (values, size) in series {
                for value in values.into_iter().flatten() {
                    *value += random.random_range(-size..size);
                }
            }
        }
        recording
    }

    fn add(&mut self, recording: Recording, conditions: &Conditions) {
        let purpose = Purpose::Compare { finds_gains: true };
        let experiment = Experiment::new(
            &mut self.asset,
            recording,
            conditions,
            purpose,
            &mut Vec::new(),
        );
        self.experiments.push(experiment.unwrap());
    }

    fn record(&mut self, seconds: f64) {
        let motion = multisine(&self.truth, seconds, 0.1 * self.experiments.len() as f64);
        self.add(self.measure(&motion), &Conditions::default());
    }

    fn with_study<T>(&self, select: &str, work: impl FnOnce(&Study) -> Result<T>) -> Result<T> {
        let selections: Vec<Selection> = select.split(',').map(|s| s.parse().unwrap()).collect();
        work(&Study::new(Task {
            asset: &self.asset,
            experiments: &self.experiments,
            selections: &selections,
            demanded: self.demanded,
            chooses_terms: self.chooses_terms,
            keeps_drives: false,
            weights: Weights::default(),
            repaired: Vec::new(),
            settings: &self.settings,
            progress: &self.progress,
        })?)
    }

    fn fit(&self, select: &str) -> Fit {
        self.with_study(select, |study| study.fit(None)).unwrap()
    }

    /// As the default recipe fits.
    fn fit_automatically(&mut self) -> Fit {
        (self.demanded, self.chooses_terms) = (false, true);
        self.fit(&format!("{JOINT_VALUES},joint_stiffness,joint_damping"))
    }

    /// Checks the values of the given types on every joint, or every link.
    #[track_caller]
    fn assert_recovered(&self, fitted: &Articulation, kinds: &[ParameterType], within: f64) {
        for parameter in
            (0..2).flat_map(|target| kinds.iter().map(move |&kind| Parameter::new(target, kind)))
        {
            let (found, truth) = (
                parameter.get(fitted).unwrap(),
                parameter.get(&self.truth).unwrap(),
            );
            let close = found == truth || (found - truth).abs() <= within * truth.abs();
            assert!(close, "{} is {found}, not {truth}", parameter.label(fitted));
        }
    }
}

fn estimate<'a>(fit: &'a Fit, name: &str) -> &'a Estimate {
    let mut estimates = fit.estimates.iter().map(|(_, estimate)| estimate);
    estimates
        .find(|estimate| estimate.name == name)
        .expect(name)
}

fn declared(semantics: TorqueSemantics) -> Conditions {
    Conditions {
        torque_semantics: Some(semantics),
        ..Conditions::default()
    }
}
