//! A robot, its training data and a selection, split into problems that can be solved apart.

use std::collections::BTreeSet;

use super::settings::Settings;
use crate::diagnostic::{Diagnostic, Progress, Result};
use crate::dynamics::connected;
use crate::identify::experiment::Experiment;
use crate::identify::least_squares::{Problem, Weights};
use crate::identify::model_selection::{ModelSpace, Obstacle, Role, unselected_variables};
use crate::identify::parameters::{
    Group, Selection, Variable, assign_families, is_sound, motion_scales, nothing_to_fit,
    promote_for_search, resolve_selections, robot_with,
};
use crate::identify::residual::{Coverage, ResidualBlock, residual_blocks};
use crate::identify::uncertainty::{Estimate, Verdict};
use crate::model::{Articulation, Channels, Joint, Parameter, ParameterType, Support};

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
    /// Terms that were not selected are fitted too, where they predict the data better.
    pub chooses_terms: bool,
    /// The layer must keep gains in drives, which rules out a lag that nobody selected.
    pub keeps_drives: bool,
    pub weights: Weights,
    /// The links whose missing or impossible inertia was read as its engine repairs it.
    pub repaired: Vec<&'a str>,
    pub settings: &'a Settings,
    pub progress: &'a Progress,
}

pub struct Study<'a> {
    pub asset: &'a Articulation,
    pub experiments: &'a [Experiment],
    pub settings: &'a Settings,
    /// Hz.
    pub cutoff: f64,
    pub findings: Vec<Diagnostic>,
    pub(super) weights: Weights,
    pub(super) progress: &'a Progress,
    /// The asset with the actuators that the search needs.
    base: Articulation,
    blocks: Vec<ResidualBlock<'a>>,
    /// Those that were selected, and then every other that a model could have.
    pub(super) variables: Vec<Variable>,
    pub(super) roles: Vec<Role>,
    /// How many were selected.
    pub(super) selected: usize,
    /// The selected parameters that the data plainly cannot tell.
    pub(super) unseen: Vec<(Parameter, Estimate)>,
    /// Links whose inertia is selected and was authored as one that no body has.
    pub(super) unsound: Vec<usize>,
}

impl Task<'_> {
    /// A recipe's gains are optional, as long as the asset has some and the recipe says nothing of them.
    fn role_of_selected(&self, group: &Group) -> Role {
        let (first, selection) = (group.members[0], &group.selection);
        let plain = Selection {
            prims: selection.prims.clone(),
            tied: selection.tied,
            ..first.kind.into()
        };
        let has_gains = || {
            let mut recorded = self
                .experiments
                .iter()
                .filter_map(|own| own.channels(first.target));
            let is_wheel = recorded.any(Channels::is_velocity_controlled);
            let actuator = self.asset.joints[first.target].actuator.as_ref();
            actuator
                .is_some_and(|own| own.follows_position() || (is_wheel && own.follows_velocity()))
        };
        if !self.demanded && first.kind.is_gain() && *selection == plain && has_gains() {
            Role::Optional
        } else {
            Role::Required
        }
    }

    fn role_of_unselected(&self, parameter: Parameter) -> Role {
        Role::Unavailable(match parameter.support(self.asset) {
            Support::Never(..) => Obstacle::Engine,
            Support::AfterPromotion if !self.settings.promote => Obstacle::NeedsPromotion,
            Support::Ready | Support::AfterPromotion if self.chooses_terms => {
                return Role::Optional;
            }
            Support::Ready | Support::AfterPromotion => Obstacle::NotSelected,
        })
    }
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
        if groups.is_empty() && (!task.chooses_terms || asset.joints.is_empty()) {
            return nothing_to_fit(asset).fail();
        }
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
                && member.kind.is_written()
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
        let taken: BTreeSet<Parameter> = groups
            .iter()
            .flat_map(|group| group.members.clone())
            .collect();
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
        let mut variables: Vec<Variable> = seen
            .iter()
            .map(|group| Variable::new(group, asset, &scales))
            .collect();
        let mut roles: Vec<Role> = seen
            .iter()
            .map(|group| task.role_of_selected(group))
            .collect();
        let selected = variables.len();
        // A joint that is promoted cannot have a lag, and its delay explains the same.
        let tries_lag = task.chooses_terms && !task.keeps_drives && !settings.promote;
        let is_open = |own: Parameter| {
            let stands_in = own.kind.is_gain()
                && experiments
                    .iter()
                    .any(|one| one.stand_ins.contains(&own.target));
            let is_ruled_out = own.kind == ParameterType::ActuatorCommandLagSeconds && !tries_lag;
            samples >= FEWEST_SAMPLES
                && !taken.contains(&own)
                && !is_still(&own)
                && !stands_in
                && !is_ruled_out
        };
        let promote = task.chooses_terms && settings.promote;
        variables.extend(unselected_variables(
            asset, &blocks, &scales, promote, is_open,
        ));
        roles.extend(
            variables[selected..]
                .iter()
                .map(|own| task.role_of_unselected(own.members[0])),
        );
        assign_families(&mut variables, asset, &scales);

        // A clamp that a candidate adds must be part of the mechanism.
        let bounds = variables.iter().filter(|own| own.kind().is_threshold());
        let shaped = robot_with(bounds.map(|own| (own, own.start)), base.clone());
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
            settings,
            cutoff,
            findings,
            weights: task.weights,
            progress: task.progress,
            base,
            blocks,
            variables,
            roles,
            selected,
            unseen,
            unsound,
        })
    }

    /// Every variable, on all of the data that the selected ones have to do with.
    pub(super) fn model_space(&self) -> ModelSpace<'_> {
        let is_used = |block: &&ResidualBlock| {
            let mut own = self
                .variables
                .iter()
                .zip(&self.roles)
                .filter(|(_, role)| !matches!(role, Role::Unavailable(_)));
            own.any(|(variable, _)| variable.members.iter().any(|&member| block.shows(member)))
        };
        let blocks = self.blocks.iter().filter(is_used).collect();
        let problem = Problem::new(
            self.base.clone(),
            self.variables.clone(),
            blocks,
            self.weights,
            Coverage::Long,
            self.progress,
        );
        ModelSpace {
            problem,
            roles: self.roles.clone(),
        }
    }

    /// One problem for each set of selected variables and blocks that have nothing to do with the others.
    pub fn problems(&self, coverage: Coverage) -> Vec<Problem<'_>> {
        let shows = |block: &ResidualBlock, variable: &Variable| {
            variable.members.iter().any(|&m| block.shows(m))
        };
        let shown = |block| {
            (0..self.selected)
                .filter(|&v| shows(block, &self.variables[v]))
                .collect()
        };
        let all: Vec<usize> = (0..self.selected).collect();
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
