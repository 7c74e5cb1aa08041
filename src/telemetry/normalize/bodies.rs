//! Gives each recorded body the name of its link, and SI units.

use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::model::{Articulation, JointKind, Recording};
use crate::telemetry::mapping::Mapping;
use crate::telemetry::names::{folded, yaml_name};
use crate::telemetry::raw::{BODY_PARTS, BodyGroup, Column, RawRecording, ReadLog, Signal};
use crate::telemetry::units::{Unit, parse_unit, stated_size};

/// m/s² in one g.
const STANDARD_GRAVITY: f64 = 9.80665;

/// The body and the part that a name such as `cube.qw` stands for, if `names` has the rest of its
/// group too.
pub fn named_part<'a>(name: &'a str, names: &[String]) -> Option<(&'a str, Signal)> {
    let (body, suffix) = name.rsplit_once('.')?;
    let part = BODY_PARTS.iter().position(|part| *part == suffix)?;
    let mut group = BODY_PARTS[BodyGroup::of(part).parts()].iter();
    let is_whole = group.all(|part| names.contains(&format!("{body}.{part}")));
    is_whole.then_some((body, Signal::Body(part)))
}

/// Renames and converts the series of bodies in place.
pub fn name_bodies(
    raw: &mut RawRecording,
    robot: Option<&Articulation>,
    mapping: &Mapping,
    log: &mut ReadLog,
) -> Result<()> {
    // Arrays of named values may hold a body's parts among their joints.
    let names: Vec<String> = (raw.series.iter().map(|s| s.column.subject.clone())).collect();
    for (series, name) in raw.series.iter_mut().zip(&names) {
        let column = &mut series.column;
        match named_part(name, &names) {
            Some((body, part)) if column.signal == Signal::Position => {
                (column.subject, column.signal) = (body.to_owned(), part);
            }
            _ => {}
        }
    }
    let columns = raw.series.iter_mut().map(|series| &mut series.column);
    let mut columns: Vec<&mut Column> = columns.filter(|c| !c.signal.is_of_joint()).collect();
    let mut sources: Vec<String> = columns.iter().map(|c| c.subject.clone()).collect();
    sources.dedup();
    let placed = columns
        .iter()
        .filter(|c| c.signal == BodyGroup::Pose.signal());
    let placed: Vec<String> = placed.map(|c| c.subject.clone()).collect();
    for (source, target) in &mapping.bodies {
        let (fault, known) = match robot {
            _ if !sources.contains(source) => (source, name_list(&sources)),
            Some(robot) if find_link(robot, target).is_none() => {
                (target, name_list(robot.links.iter().map(|link| &link.name)))
            }
            _ => continue,
        };
        let message = format!("the mapping's `bodies` names `{fault}`, and there is no such body");
        return Diagnostic::error(Code::Mapping, message)
            .remedy(format!("use one of: [{known}]"))
            .fail();
    }
    for column in &mut columns {
        let is_of_imu = matches!(column.signal, Signal::Body(part) if BodyGroup::of(part).is_of_imu())
            && !placed.contains(&column.subject);
        convert(column)?;
        let name = mapping
            .bodies
            .get(&column.subject)
            .unwrap_or(&column.subject);
        let link = robot.and_then(|robot| {
            let link = find_link(robot, name).or_else(|| {
                if is_of_imu && !mapping.ignores(column.signal) {
                    return place_imu(robot, name, log);
                }
                let only = only_link(robot, name)?;
                let message = format!("read `{name}` as {}", robot.links[only].name);
                log.add(Diagnostic::note(Code::BodyNames, message));
                Some(only)
            });
            Some(&robot.links[link?].name)
        });
        column.subject = link.unwrap_or(name).clone();
    }
    Ok(())
}

/// By its name, or by the end of its path.
fn find_link(robot: &Articulation, name: &str) -> Option<usize> {
    let tail = format!("/{}", name.trim_start_matches('/'));
    let links = robot.links.iter().enumerate();
    (links
        .clone()
        .find(|(_, link)| link.name == name)
        .map(|l| l.0))
    .or_else(|| only(links.filter(|l| l.1.path.ends_with(&tail)).map(|l| l.0)))
}

/// The link that a source's nameless pose or force must be of, where there is no other.
fn only_link(robot: &Articulation, name: &str) -> Option<usize> {
    let moving = (0..robot.links.len()).filter(|&link| robot.link_can_move(link));
    match name {
        "end_effector" if robot.joints.is_empty() => only(moving),
        "contact" => only(moving.filter(|&link| robot.contact.of_link(link).next().is_some())),
        _ => None,
    }
}

/// The link of an IMU that has no link's name: `imu_in_pelvis` is on `pelvis`, and `imu_link` on
/// the root.
fn place_imu(robot: &Articulation, name: &str, log: &mut ReadLog) -> Option<usize> {
    let stem = |name: &str| {
        let name = name.to_lowercase();
        let words = name.split(|c: char| !c.is_alphanumeric());
        let words = words.filter(|word| !["imu", "in", "link", "frame", "sensor"].contains(word));
        words.collect::<String>()
    };
    let links = || 0..robot.links.len();
    let called = |own: String| {
        only(links().filter(|&link| !own.is_empty() && stem(&robot.links[link].name) == own))
    };
    let is_root =
        |link: &usize| robot.links[*link].parent.is_none() && robot.links[*link].joints.is_empty();
    // Gazebo's frames are `model/link/sensor`.
    let mut parts = name.rsplit('/').map(stem);
    let found = match parts.next().filter(|own| !own.is_empty()) {
        Some(own) => called(own),
        None => parts
            .next()
            .and_then(called)
            .or(only(links().filter(is_root))),
    };
    let entry = format!("`bodies: {{{}: LINK}}` in a mapping", yaml_name(name));
    log.add(match found {
        Some(link) => Diagnostic::note(
            Code::BodyNames,
            format!(
                "read `{name}` as an IMU on {}, with that link's axes",
                robot.links[link].name
            ),
        )
        .remedy(format!("if it is on another link, write {entry}")),
        None => Diagnostic::warning(
            Code::BodyNames,
            format!("the IMU `{name}` is on no link of the robot, and is not used"),
        )
        .remedy(format!("write {entry}, or `ignore_signals: imu`")),
    });
    found
}

fn only(mut all: impl Iterator<Item = usize>) -> Option<usize> {
    all.next().filter(|_| all.next().is_none())
}

fn convert(column: &mut Column) -> Result<()> {
    let (Some(unit), Signal::Body(part)) = (column.unit.take(), column.signal) else {
        return Ok(());
    };
    let factor = match BodyGroup::of(part) {
        BodyGroup::Pose => (parse_unit(&unit).and_then(Unit::measure))
            .and_then(|(kind, metres)| (kind == JointKind::Prismatic).then_some(metres)),
        BodyGroup::Orientation => Some(1.0),
        BodyGroup::Force => unit.trim().eq_ignore_ascii_case("n").then_some(1.0),
        BodyGroup::Gyroscope => stated_size(Signal::Velocity, &unit),
        BodyGroup::Accelerometer => match folded(&unit.replace('²', "2")).as_str() {
            "ms2" | "mss" => Some(1.0),
            "g" => Some(STANDARD_GRAVITY),
            _ => None,
        },
    };
    let Some(factor) = factor else {
        let (body, part) = (&column.subject, BODY_PARTS[part]);
        return Diagnostic::error(Code::Unit, format!("`{body}.{part}` cannot be in `{unit}`"))
            .remedy("give a body's position in m, cm or mm, a force in N, a gyroscope in rad/s or deg/s, and an accelerometer in m/s² or g")
            .fail();
    };
    column.values.iter_mut().for_each(|value| *value *= factor);
    Ok(())
}

/// Trackers write zeros when they lose a body, and Euler angles are sometimes taken for these.
pub fn check_orientations(recording: &Recording) -> Result<()> {
    for body in &recording.bodies {
        let of_pose = body.pose.as_ref().map(|pose| &pose[3..]);
        let Some(quaternion) = of_pose.or(body.orientation.as_ref().map(|own| &own[..])) else {
            continue;
        };
        let length = |row: usize| {
            quaternion
                .iter()
                .map(|q| q[row] * q[row])
                .sum::<f64>()
                .sqrt()
        };
        if let Some(row) = (0..recording.time.len()).find(|&row| (length(row) - 1.0).abs() > 0.1) {
            let message = format!(
                "the orientation of `{}` at {} s is a quaternion of length {}",
                body.name,
                rounded(recording.time[row], 6),
                rounded(length(row), 3)
            );
            return Diagnostic::error(Code::Orientation, message)
                .file(&recording.source)
                .remedy(
                    "give qx, qy, qz, qw of length 1, and leave them empty where the body was lost",
                )
                .fail();
        }
    }
    Ok(())
}
