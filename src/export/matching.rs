//! Pairs a robot's links and joints with the bodies and joints of an MJCF or URDF file.

use nalgebra::{Isometry3, Vector3};

use super::ledger::Ledger;
use super::names::{is_converted_from, prim_name};
use super::xml::Element;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::model::{Articulation, Inertia, JointKind};

/// A body of the file. Parents come before their children.
pub struct Body<'a> {
    pub element: Element<'a>,
    pub parent: Option<usize>,
    /// In the file's world, with every joint at zero.
    pub pose: Isometry3<f64>,
    /// `None` where the file leaves it to be worked out from shapes.
    pub inertia: Option<Inertia>,
    /// Between it and its parent.
    pub joints: Vec<FileJoint<'a>>,
}

#[derive(Clone, Copy)]
pub struct FileJoint<'a> {
    pub element: Element<'a>,
    pub kind: JointKind,
    /// In its body's frame.
    pub axis: Vector3<f64>,
}

/// One of the robot's joints in the file.
#[derive(Clone, Copy)]
pub struct MatchedJoint<'a> {
    /// Index into the robot's joints.
    pub index: usize,
    pub element: Element<'a>,
    /// −1 where the file counts the other way.
    pub sign: f64,
}

pub struct Matches<'a> {
    /// For each link, the index of its body.
    pub bodies: Vec<Option<usize>>,
    pub joints: Vec<MatchedJoint<'a>>,
}

/// The place of the one element whose name is the prim's, or else became the prim's.
fn named<'a>(path: &str, elements: impl Iterator<Item = Element<'a>> + Clone) -> Option<usize> {
    let tests: [fn(&str, &str) -> bool; 2] = [|prim, own| prim == own, is_converted_from];
    tests.into_iter().find_map(|fits| {
        let mut found = elements.clone().enumerate().filter(|(_, element)| {
            (element.attribute("name")).is_some_and(|own| fits(prim_name(path), own))
        });
        found
            .next()
            .filter(|_| found.next().is_none())
            .map(|own| own.0)
    })
}

/// By name. Where only a body or only its joints have a name that matches, the other follows from it.
pub fn match_names<'a>(ledger: &mut Ledger, bodies: &[Body<'a>]) -> Result<Matches<'a>> {
    let robot: &Articulation = ledger.robot;
    let places: Vec<(usize, usize)> = (bodies.iter().enumerate())
        .flat_map(|(body, own)| (0..own.joints.len()).map(move |joint| (body, joint)))
        .collect();
    let elements = places
        .iter()
        .map(|&(body, joint)| bodies[body].joints[joint].element);
    let mut matches = Matches {
        bodies: Vec::new(),
        joints: Vec::new(),
    };
    for link in &robot.links {
        let by_name = |joint: usize| {
            let path = &robot.joints[joint].path;
            // The axes of one prim, and prims of one name, are told apart by their links.
            let namesakes = robot
                .joints
                .iter()
                .filter(|own| prim_name(&own.path) == prim_name(path));
            Some(places[named(path, elements.clone()).filter(|_| namesakes.count() == 1)?])
        };
        let body = named(&link.path, bodies.iter().map(|own| own.element))
            .or_else(|| link.joints.clone().find_map(by_name).map(|place| place.0))
            .filter(|body| !matches.bodies.contains(&Some(*body)));
        matches.bodies.push(body);
        for (order, index) in link.joints.clone().enumerate() {
            let by_body = body.filter(|&own| bodies[own].joints.len() == link.joints.len());
            let is_free = |&(body, joint): &(usize, usize)| {
                !(matches.joints.iter())
                    .any(|own| own.element.is(bodies[body].joints[joint].element))
            };
            let place = by_name(index).or(by_body.map(|body| (body, order)));
            let Some(FileJoint { element, axis, .. }) = place
                .filter(is_free)
                .map(|(body, own)| bodies[body].joints[own])
                .filter(|own| own.kind == robot.joints[index].kind)
            else {
                ledger.warn(
                    Code::UnmatchedNames,
                    "the file has none of these joints, so their values are left out",
                    "give them the same names in the file and in the asset",
                    robot.joints[index].name.clone(),
                );
                continue;
            };
            let own_axis = link.child_frame.rotation * robot.joints[index].axis.into_inner();
            let is_opposite = own_axis.dot(&axis) < -0.5 * axis.norm();
            matches.joints.push(MatchedJoint {
                index,
                element,
                sign: if is_opposite { -1.0 } else { 1.0 },
            });
        }
    }
    let unmatched =
        elements.filter(|&own| !matches.joints.iter().any(|found| found.element.is(own)));
    let unmatched: Vec<&str> = unmatched.filter_map(|own| own.attribute("name")).collect();
    if matches.joints.is_empty()
        && (!robot.joints.is_empty() || matches.bodies.iter().all(Option::is_none))
    {
        let own = name_list(robot.joints.iter().map(|joint| &joint.name));
        let message = format!(
            "this looks like another robot's file: its joints are [{}], and the asset's are [{own}]",
            name_list(unmatched)
        );
        return Diagnostic::error(Code::UnmatchedNames, message)
            .remedy("name the file that the asset was converted from")
            .fail();
    }
    for name in unmatched {
        ledger.warn(
            Code::UnmatchedNames,
            "the asset has none of these joints, so they stay as they are",
            "if they are the robot's, give them the same names in the file and in the asset",
            name.to_owned(),
        );
    }
    Ok(matches)
}
