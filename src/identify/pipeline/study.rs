//! A robot, its training data and a selection, split into problems that can be solved apart.

use super::settings::Settings;
use crate::diagnostic::{Diagnostic, Progress, Result};
use crate::dynamics::connected;
use crate::identify::experiment::Experiment;
use crate::identify::least_squares::{Problem, Weights};
use crate::identify::parameters::{
    Selection, Variable, is_sound, motion_scales, promote_for_search, resolve_selections, robot_at,
};
use crate::identify::residual::{Coverage, ResidualBlock, residual_blocks};
use crate::identify::uncertainty::{Estimate, Verdict};
use crate::model::{Articulation, Joint, MotionScales, Parameter, ParameterType};

/// A joint whose position varies by less than this, in rad or tenths of it in m, does not move.
const STILL: f64 = 1e-3;
/// Fewer rows than this can be matched by any values.
const FEWEST_SAMPLES: usize = 20;
/// The same for a prop, whose slide is over within a second and has few values to tell.
const FEWEST_POSES: usize = 10;

/// What is to be fitted, and to what.
pub struct Task<'a> {
    /// The untuned robot.
    pub asset: &'a Articulation,
    pub experiments: &'a [Experiment],
    pub selections: &'a [Selection],
    /// The user named these parameters; they do not come from a recipe.
    pub demanded: bool,
    pub weights: Weights,
    /// The links whose missing or impossible inertia was read as its engine repairs it.
    pub repaired: Vec<&'a str>,
    pub settings: &'a Settings,
    pub progress: &'a Progress,
}

pub struct Study<'a> {
    pub asset: &'a Articulation,
    pub experiments: &'a [Experiment],
    pub demanded: bool,
    pub settings: &'a Settings,
    /// Hz.
    pub cutoff: f64,
    pub scales: Vec<MotionScales>,
    pub findings: Vec<Diagnostic>,
    weights: Weights,
    pub(super) progress: &'a Progress,
    /// The asset with the actuators that the search needs.
    base: Articulation,
    blocks: Vec<ResidualBlock<'a>>,
    pub(super) variables: Vec<Variable>,
    /// The selected parameters that the data plainly cannot tell.
    pub(super) unseen: Vec<(Parameter, Estimate)>,
    /// Links whose inertia is selected and was authored as one that no body has.
    pub(super) unsound: Vec<usize>,
}

impl<'a> Study<'a> {
    /// Fails on a selection that cannot be honoured, before any time is spent.
    pub fn new(task: Task<'a>) -> Result<Self> {
        let (asset, experiments, settings) = (task.asset, task.experiments, task.settings);
        let (cutoff, mut findings) = (settings.cutoff_for(experiments), Vec::new());
        let mut blocks = residual_blocks(asset, experiments, cutoff)?;
        let groups = resolve_selections(
            task.selections,
            task.demanded,
            settings.promote,
            asset,
            &blocks,
            &mut findings,
        )?;
        let mut unsound = Vec::new();
        for selection in task
            .selections
            .iter()
            .filter(|s| s.param_type == ParameterType::LinkInertia)
        {
            unsound.extend(
                selection
                    .parameters(asset)?
                    .into_iter()
                    .map(|parameter| parameter.target),
            );
        }
        unsound.sort_unstable();
        unsound.dedup();
        unsound.retain(|&link| {
            let link = &asset.links[link];
            link.inertia.mass > 0.0
                && (!is_sound(&link.inertia) || task.repaired.contains(&link.path.as_str()))
        });
        let mut base = asset.clone();
        promote_for_search(
            &mut base,
            groups
                .iter()
                .flat_map(|group| group.members.iter().copied()),
            experiments,
        )?;
        let scales = motion_scales(asset, &blocks);
        // Noise on a joint that stands still would be fitted as if it were motion.
        let is_still = |member: &Parameter| {
            let is_own = member.kind.is_of_joint()
                && member.kind != ParameterType::EncoderOffset
                && !blocks.iter().any(|block| block.presses(*member));
            is_own
                && scales[member.target].travel
                    < asset.joints[member.target].kind.pick(STILL, STILL / 10.0)
        };
        // Against a command that is the position itself, the best gains are infinite.
        let lacks_commands = |member: &Parameter| {
            let mut experiments = experiments.iter();
            member.kind.is_gain()
                && !task.demanded
                && experiments.any(|experiment| experiment.stand_ins.contains(&member.target))
        };
        let samples: usize = experiments
            .iter()
            .map(|experiment| experiment.recording.time.len())
            .sum();
        let (mut unseen, mut seen) = (Vec::new(), Vec::new());
        for group in groups {
            let advice = if asset.joints.is_empty() && samples < FEWEST_POSES {
                "the training data has too few poses: track at a higher rate, or record several slides"
            } else if !asset.joints.is_empty() && samples < FEWEST_SAMPLES {
                "the training data has too few samples: record several seconds"
            } else if group.members.iter().all(is_still) {
                "the joint does not move in the training data: record it moving"
            } else if group.members.iter().any(lacks_commands) {
                "the joint's commands were not recorded: record them"
            } else {
                seen.push(group);
                continue;
            };
            unseen.extend(group.members.into_iter().map(|member| {
                let mut estimate = Estimate::unchanged(member, asset, Verdict::NotIdentifiable);
                estimate.advice = Some(advice.to_owned());
                (member, estimate)
            }));
        }
        let variables: Vec<Variable> = seen
            .iter()
            .map(|group| Variable::new(group, asset, &scales))
            .collect();

        // A clamp that a candidate adds must be block of the mechanism.
        let start: Vec<f64> = variables.iter().map(|variable| variable.start).collect();
        let shaped = robot_at(&variables, &start, base.clone());
        let shape = |robot: &Articulation| -> Vec<_> {
            let of = |j: &Joint| {
                (
                    j.limits.is_limited(),
                    j.actuator.as_ref().map(|a| (a.explicit, a.clamps.len())),
                )
            };
            robot.joints.iter().map(of).collect()
        };
        if shape(&shaped) != shape(asset) {
            blocks = residual_blocks(&shaped, experiments, cutoff)?;
        }
        Ok(Self {
            asset,
            experiments,
            demanded: task.demanded,
            settings,
            cutoff,
            scales,
            findings,
            weights: task.weights,
            progress: task.progress,
            base,
            blocks,
            variables,
            unseen,
            unsound,
        })
    }

    /// One problem for each set of variables and blocks that have nothing to do with the others.
    pub fn problems(&self, coverage: Coverage) -> Vec<Problem<'_>> {
        let shows = |block: &ResidualBlock, variable: &Variable| {
            variable.members.iter().any(|&m| block.shows(m))
        };
        let shown = |block| {
            (0..self.variables.len())
                .filter(|&v| shows(block, &self.variables[v]))
                .collect()
        };
        let all: Vec<usize> = (0..self.variables.len()).collect();
        let groups = connected(&all, self.blocks.iter().map(shown)).into_iter();
        groups
            .map(|group| {
                let variables: Vec<Variable> =
                    group.iter().map(|&v| self.variables[v].clone()).collect();
                let blocks = self
                    .blocks
                    .iter()
                    .filter(|block| variables.iter().any(|v| shows(block, v)))
                    .collect();
                Problem::new(
                    self.base.clone(),
                    variables,
                    blocks,
                    self.weights,
                    coverage,
                    self.progress,
                )
            })
            .collect()
    }
}

/// Joints first, then links and colliders, each in the robot's order.
pub fn in_order(estimates: &mut [(Parameter, Estimate)]) {
    estimates.sort_by_key(|(parameter, _)| (parameter.kind.subject(), *parameter));
}
