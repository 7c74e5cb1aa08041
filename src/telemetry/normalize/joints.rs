//! Gives each recorded joint the robot's name and SI units.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::conversion::{Conversion, Servo};
use super::renaming::{self, Recorded};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::document::closest;
use crate::model::{Articulation, Joint, glob_matches};
use crate::telemetry::mapping::{JointMapping, Mapping};
use crate::telemetry::names::{self, Match, folded, suggest_mapping, yaml_list, yaml_name};
use crate::telemetry::raw::{RawRecording, ReadLog, Signal};
use crate::telemetry::units::Unit;

/// More joints than any robot has, so that a rule is never cut short.
const MAX_SUGGESTED: usize = 256;

/// A recorded joint, once it is known.
#[derive(Debug)]
pub struct NamedJoint<'a> {
    pub source_name: String,
    pub name: String,
    /// `None` when no robot was given.
    pub joint: Option<&'a Joint>,
    pub settings: JointMapping,
    /// The mapping has a say on the size of its numbers.
    pub has_unit: bool,
}

impl NamedJoint<'_> {
    /// Its command is a motor's effort, not a position.
    pub fn is_effort_driven(&self) -> bool {
        self.joint.is_some_and(is_effort_driven)
    }
}

pub fn is_effort_driven(joint: &Joint) -> bool {
    joint
        .actuator
        .as_ref()
        .is_some_and(|actuator| actuator.command_gain() != 0.0)
}

pub struct JointMatcher<'a> {
    pub robot: Option<&'a Articulation>,
    pub mapping: &'a Mapping,
    pub servos: BTreeMap<String, Servo>,
}

impl<'a> JointMatcher<'a> {
    /// Renames and converts the series in place, drops those of other joints, and lists the
    /// joints in the robot's order.
    pub fn apply(&self, raw: &mut RawRecording, log: &mut ReadLog) -> Result<Vec<NamedJoint<'a>>> {
        let mut seen = HashSet::new();
        let sources: Vec<String> = (raw.series.iter().map(|series| &series.column))
            .filter(|column| column.signal.is_of_joint() && seen.insert(&column.subject))
            .map(|column| column.subject.clone())
            .collect();
        let mut known: Vec<NamedJoint> = (sources.iter())
            .filter_map(|source| {
                let settings = self.settings(&[source]);
                (settings.ignore != Some(true)).then(|| NamedJoint {
                    source_name: source.clone(),
                    name: settings.name.clone().unwrap_or_else(|| source.clone()),
                    joint: None,
                    settings,
                    has_unit: false,
                })
            })
            .collect();
        if known.is_empty()
            && !raw.series.is_empty()
            && raw.series.iter().all(|s| s.column.signal.is_of_joint())
        {
            let message = format!(
                "the mapping ignores every recorded joint: {}",
                name_list(&sources)
            );
            return Diagnostic::error(Code::Mapping, message)
                .remedy("give at least one the robot's name; if none is the robot's, this is another robot's recording")
                .fail();
        }
        if let Some(robot) = self.robot {
            let matched = match_robot(robot, known, &raw.unnamed, log);
            let names = match &matched {
                Ok(known) => {
                    let joint =
                        |source: &String| known.iter().find(|joint| joint.source_name == *source);
                    (sources
                        .iter()
                        .map(|source| Some(joint(source)?.name.clone())))
                    .collect()
                }
                Err(_) => self.guesses(robot, &sources),
            };
            log.names = sources.iter().cloned().zip(names).collect();
            known = matched?;
        }
        self.check_every_key_is_used(&sources, &known)?;
        let mut by_source = HashMap::new();
        for joint in &mut known {
            self.settle_units(joint)?;
            let conversion = Conversion::new(&joint.source_name, &joint.settings)?;
            by_source.insert(
                joint.source_name.clone(),
                (joint.name.clone(), conversion, joint.is_effort_driven()),
            );
        }
        raw.series.retain(|s| {
            !s.column.signal.is_of_joint() || by_source.contains_key(&s.column.subject)
        });
        let mut taken = HashMap::new();
        for column in raw.series.iter_mut().map(|series| &mut series.column) {
            let Some((name, conversion, effort_driven)) = by_source
                .get(&column.subject)
                .filter(|_| column.signal.is_of_joint())
            else {
                continue;
            };
            column.signal = conversion.meaning_of(column.signal);
            let as_effort = *effort_driven && column.signal == Signal::Command;
            conversion.apply(
                if as_effort {
                    Signal::Effort
                } else {
                    column.signal
                },
                column,
            )?;
            let source = std::mem::replace(&mut column.subject, name.clone());
            match taken.insert((name, column.signal), source.clone()) {
                Some(other) if other != source => {
                    return Diagnostic::error(
                        Code::JointNames,
                        format!(
                            "`{other}` and `{source}` both give the {} of `{name}`",
                            column.signal.name()
                        ),
                    )
                    .remedy("rename one under `joints` in a mapping, or give it `ignore: true`")
                    .fail();
                }
                _ => {}
            }
        }
        let mut seen = HashSet::new();
        known.retain(|joint| seen.insert(joint.name.clone()));
        Ok(known)
    }

    /// The joint that each source would be taken for, unless the others show that to be an accident.
    fn guesses(&self, robot: &Articulation, sources: &[String]) -> Vec<Option<String>> {
        let recorded: Vec<Recorded> = (sources.iter())
            .map(|source| (source.as_str(), self.guess(robot, source)))
            .collect();
        let renaming = renaming::find(&recorded, &independent_names(robot));
        let is_doubtful = |source: &str| {
            let is_moved = renaming
                .as_ref()
                .is_some_and(|r| r.pairs.contains_key(source));
            is_moved && self.settings(&[source]).name.is_none()
        };
        (recorded.iter())
            .map(|(source, joint)| joint.filter(|_| !is_doubtful(source)).map(str::to_owned))
            .collect()
    }

    fn guess<'r>(&self, robot: &'r Articulation, source: &str) -> Option<&'r str> {
        let settings = self.settings(&[source]);
        match names::find_joint(robot, settings.name.as_deref().unwrap_or(source)) {
            Match::Exact(index) | Match::Loose(index) if settings.ignore != Some(true) => {
                Some(&robot.joints[index].name)
            }
            _ => None,
        }
    }

    /// The mapping's entries for a joint with these names: exact keys outrank patterns, and
    /// longer patterns shorter ones.
    fn settings(&self, names: &[&str]) -> JointMapping {
        let mut entries: Vec<_> = (self.mapping.joints.iter())
            .filter(|(key, entry)| {
                // An entry that renames is about the source's name only, or two names could not be swapped.
                let names = if entry.name.is_some() {
                    &names[..1]
                } else {
                    names
                };
                names.iter().any(|name| glob_matches(key, name))
            })
            .collect();
        entries.sort_by_key(|(key, _)| {
            std::cmp::Reverse((*key == names[0], names.contains(&key.as_str()), key.len()))
        });
        entries
            .into_iter()
            .fold(JointMapping::default(), |strong, (_, weak)| JointMapping {
                name: strong.name.or_else(|| weak.name.clone()),
                ignore: strong.ignore.or(weak.ignore),
                unit: strong.unit.or(weak.unit),
                range: strong.range.or(weak.range),
                sign: strong.sign.or(weak.sign),
                scale: strong.scale.or(weak.scale),
                offset: strong.offset.or(weak.offset),
                velocity_scale: strong.velocity_scale.or(weak.velocity_scale),
                effort_scale: strong.effort_scale.or(weak.effort_scale),
                kp_scale: strong.kp_scale.or(weak.kp_scale),
                kd_scale: strong.kd_scale.or(weak.kd_scale),
                command_kind: strong.command_kind.or(weak.command_kind),
                continuous: strong.continuous.or(weak.continuous),
            })
    }

    /// A misspelt key would leave a sign or a unit out without a word.
    fn check_every_key_is_used(&self, sources: &[String], known: &[NamedJoint]) -> Result<()> {
        for (key, entry) in &self.mapping.joints {
            let used = sources.iter().any(|source| glob_matches(key, source))
                || entry.name.is_none() && known.iter().any(|joint| glob_matches(key, &joint.name));
            if !used && entry.ignore != Some(true) {
                let remedy = match closest(key, sources.iter().map(String::as_str)) {
                    Some(source) => format!("write `{source}`, if that is what you meant"),
                    None => format!(
                        "the keys of `joints` are the recording's names: {}",
                        name_list(sources)
                    ),
                };
                return Diagnostic::error(
                    Code::Mapping,
                    format!(
                        "the mapping has an entry for `{key}`, and the recording has no such joint"
                    ),
                )
                .remedy(remedy)
                .fail();
            }
        }
        if let Some(robot) = self.robot
            && let Some(gains) = self
                .mapping
                .gains
                .iter()
                .find(|g| !robot.joints.iter().any(|joint| g.matches(joint)))
        {
            return Diagnostic::error(
                Code::Mapping,
                format!(
                    "the mapping has gains for `{}`, which picks no joint",
                    gains.joints
                ),
            )
            .remedy(format!(
                "use the asset's names: {}",
                name_list(robot.joints.iter().map(|j| &j.name))
            ))
            .fail();
        }
        Ok(())
    }

    fn settle_units(&self, known: &mut NamedJoint) -> Result<()> {
        let mut settings = self.settings(&[&known.source_name, &known.name]);
        let suits = |unit: &Unit| known.joint.is_none_or(|joint| unit.suits(joint.kind));
        if !settings.unit.iter().all(suits) {
            let kind = known
                .joint
                .map_or("", |joint| joint.kind.pick("turns", "slides"));
            return Diagnostic::error(
                Code::Mapping,
                format!(
                    "the unit of `{}` does not suit a joint that {kind}",
                    known.source_name
                ),
            )
            .remedy("use rad, deg or rev for a revolute joint, and m, cm or mm for a prismatic one")
            .fail();
        }
        let source = folded(&known.source_name);
        let servo = self
            .servos
            .iter()
            .find(|(name, _)| source.ends_with(&folded(name)));
        // LeRobot keeps its gripper at 0 to 100 whatever the other joints are in.
        if servo.is_some_and(|(name, _)| name.ends_with("gripper")) && settings.scale.is_none() {
            settings.unit.get_or_insert(Unit::Percent);
        }
        settings.unit = settings.unit.or(self.mapping.unit.filter(suits));
        if let (Some((_, servo)), Some(unit @ (Unit::Normalized | Unit::Percent))) =
            (servo, settings.unit)
        {
            settings.range.get_or_insert(servo.range(unit));
        }
        settings.effort_scale = settings.effort_scale.or(self.mapping.effort_scale);
        settings.command_kind = settings.command_kind.or(self.mapping.command_kind);
        known.has_unit = settings.unit.is_some() || settings.scale.is_some();
        known.settings = settings;
        Ok(())
    }
}

fn match_robot<'a>(
    robot: &'a Articulation,
    recorded: Vec<NamedJoint<'a>>,
    unnamed: &[String],
    log: &mut ReadLog,
) -> Result<Vec<NamedJoint<'a>>> {
    let joint_name = |index: &usize| &robot.joints[*index].name;
    let mut found: Vec<Match> = recorded
        .iter()
        .map(|known| names::find_joint(robot, &known.name))
        .collect();
    let by_order = !unnamed.is_empty()
        && found.iter().all(|found| matches!(found, Match::None))
        && recorded
            .iter()
            .all(|known| known.settings.name.is_none() && unnamed.contains(&known.name));
    if by_order {
        let in_order = order_unnamed(robot, unnamed, log)?;
        found = recorded
            .iter()
            .map(|known| Match::Exact(in_order[&known.name]))
            .collect();
    }
    let (mut matched, mut unknown, mut loose) = (Vec::new(), Vec::new(), Vec::new());
    let exact: Vec<usize> = found
        .iter()
        .filter_map(|f| {
            if let Match::Exact(index) = f {
                Some(*index)
            } else {
                None
            }
        })
        .collect();
    for (mut known, found) in recorded.into_iter().zip(found) {
        let index = match found {
            Match::Exact(index) => index,
            // Another robot's `arm2/elbow` is not this one's `elbow`.
            Match::Loose(index)
                if !exact.contains(&index) || folded(&known.name) == folded(joint_name(&index)) =>
            {
                loose.push(format!("{} as {}", known.name, joint_name(&index)));
                index
            }
            Match::Several(indices) => {
                return Diagnostic::error(
                    Code::JointNames,
                    format!(
                        "`{}` could be any of {}",
                        known.name,
                        name_list(indices.iter().map(joint_name))
                    ),
                )
                .remedy("use one of those names, in the recording or under `joints` in a mapping")
                .fail();
            }
            _ => {
                unknown.push(known);
                continue;
            }
        };
        known.name = joint_name(&index).clone();
        known.joint = Some(&robot.joints[index]);
        matched.push((index, known));
    }
    matched.sort_by_key(|(index, _)| *index);
    if !unknown.is_empty() {
        let mut free = names::independent_joints(robot);
        free.retain(|index| matched.iter().all(|(taken, _)| taken != index));
        let names = name_list(unknown.iter().map(|known| &known.name));
        if !free.is_empty() || unknown.iter().any(|known| known.settings.name.is_some()) {
            let matched: Vec<_> = matched.into_iter().map(|(_, known)| known).collect();
            return unknown_joints(robot, &unknown, &matched)
                .prim(&robot.path)
                .fail();
        }
        log.add(
            Diagnostic::warning(
                Code::UnknownJoint,
                format!("left out, since the robot has no such joint: {names}"),
            )
            .remedy(
                "give them `ignore: true` under `joints` in a mapping to say that this is right",
            ),
        );
    }
    if !loose.is_empty() {
        log.add(Diagnostic::note(
            Code::JointNames,
            format!("read {}", name_list(loose)),
        ));
    }
    Ok(matched.into_iter().map(|(_, known)| known).collect())
}

fn order_unnamed<'n>(
    robot: &Articulation,
    unnamed: &'n [String],
    log: &mut ReadLog,
) -> Result<HashMap<&'n String, usize>> {
    let names = |order: &[usize]| yaml_list(order.iter().map(|&index| &robot.joints[index].name));
    let Some(order) = names::default_order(robot, unnamed.len()) else {
        let line = format!("joint_names: {}", names(&names::independent_joints(robot)));
        let message = format!(
            "the recording's {} joints ({}) do not name the robot's, and their order cannot be assumed",
            unnamed.len(),
            name_list(unnamed)
        );
        return Diagnostic::error(Code::JointOrder, message)
            .remedy(suggest_mapping(
                "put these names in the recording's order",
                [line],
            ))
            .fail();
    };
    log.add(
        Diagnostic::warning(Code::JointOrder, format!("the recording does not name its joints, so they are taken in the asset's order: {}", names(&order)))
            .remedy("state the order as `joint_names` in a mapping"),
    );
    Ok(unnamed.iter().zip(order).collect())
}

fn independent_names(robot: &Articulation) -> Vec<&str> {
    let indices = names::independent_joints(robot).into_iter();
    indices
        .map(|index| robot.joints[index].name.as_str())
        .collect()
}

fn unknown_joints(
    robot: &Articulation,
    unknown: &[NamedJoint],
    matched: &[NamedJoint],
) -> Diagnostic {
    let joints = independent_names(robot);
    let mut free = joints.clone();
    free.retain(|joint| matched.iter().all(|known| known.name != *joint));
    let names = name_list(unknown.iter().map(|known| &known.name));
    let mut message = format!("the robot has no joint called {names}");
    if !free.is_empty() {
        message += &format!("; nothing was recorded for its {}", name_list(&free));
    }
    let is_foreign =
        matched.is_empty() && unknown.iter().all(|known| known.settings.name.is_none());
    if is_foreign {
        message += ". No joint matches, so this looks like another robot's recording";
    }

    // What the mapping renames is judged by its new name.
    let recorded: Vec<Recorded> = (unknown.iter().map(|known| (known.name.as_str(), None)))
        .chain(matched.iter().map(|known| {
            let given = known.settings.name.as_ref().unwrap_or(&known.source_name);
            (given.as_str(), Some(known.name.as_str()))
        }))
        .collect();
    let renaming = renaming::find(&recorded, &joints);
    let pairs = renaming.as_ref().map(|renaming| &renaming.pairs);
    free.retain(|joint| pairs.is_none_or(|pairs| pairs.values().all(|target| target != joint)));
    let entries = (unknown.iter().chain(matched)).zip(&recorded);
    let entries = entries.filter_map(|(known, (name, joint))| {
        let value = match (pairs.and_then(|pairs| pairs.get(name)), joint) {
            (Some(target), _) => yaml_name(target),
            (None, Some(_)) => return None,
            (None, None) if free.is_empty() => "{ignore: true}".to_owned(),
            // No joint can have this name, so the mapping is refused until it is filled in.
            (None, None) => "<joint>".to_owned(),
        };
        Some(format!("  {}: {value}", yaml_name(&known.source_name)))
    });
    let mut advice = match &renaming {
        Some(renaming) => format!("this mapping assumes that {}; check that", renaming.rule),
        None => "no single rule leads from these names to the robot's, so fill this in, with `{ignore: true}` for what the robot lacks".to_owned(),
    };
    if is_foreign {
        advice =
            format!("check that the stage and the recording belong together. If they do, {advice}");
    }
    let lines = std::iter::once("joints:".to_owned()).chain(entries.take(MAX_SUGGESTED));
    Diagnostic::error(Code::UnknownJoint, message).remedy(suggest_mapping(&advice, lines))
}
