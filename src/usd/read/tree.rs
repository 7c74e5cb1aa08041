//! Orients a robot's joints into a tree of links.

use std::collections::{BTreeMap, HashMap};

use super::frames::{Body, is_kinematic};
use super::reader::Reader;
use super::robots::{Connection, SIDES};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Articulation, Link};

/// Bodies, and also joint prims.
const MAX_PARTS: usize = 1000;
/// A note that does not hold for a run with contact.
pub const BASE_HELD: &str = "nothing ties the base to the world; it is held fixed";

impl Reader<'_> {
    pub(super) fn tree(&mut self, robot: &mut Articulation) -> Result<()> {
        if self.prims.bodies.len().max(self.prims.connections.len()) > MAX_PARTS {
            let message = format!("the robot is beyond the limit of {MAX_PARTS} bodies or joints");
            return Diagnostic::error(Code::UsdTooLarge, message)
                .prim(&robot.path)
                .remedy("deactivate the cables, chains or other parts that are not to be tuned")
                .fail();
        }
        let mut pairs: Vec<([Body; 2], Vec<Connection>)> = Vec::new();
        let mut closing = Vec::new();
        for &connection in &self.prims.connections {
            let mut pair = connection.ends.map(|end| end.body);
            pair.sort();
            if !self.is_usable(connection) {
                continue;
            }
            if self.is_marked_as_loop(connection) {
                closing.push(connection);
            } else {
                match pairs.iter_mut().find(|(known, _)| *known == pair) {
                    Some((_, together)) => together.push(connection),
                    None => pairs.push((pair, vec![connection])),
                }
            }
        }

        let mut pending: Vec<(Body, usize, Vec<Connection>)> = Vec::new();
        let mut branch_from = |parent: Body, pending: &mut Vec<_>| {
            let first = pending.len();
            for (pair, together) in pairs.extract_if(.., |(pair, _)| pair.contains(&parent)) {
                let child = pair[usize::from(pair[0] == parent)];
                pending.extend(child.map(|child| (parent, child, together)));
            }
            pending[first..].reverse();
        };
        branch_from(None, &mut pending);
        if pending.is_empty() {
            let base = self.free_base();
            robot.floating_base = !is_kinematic(&self.stage.prims[base]);
            if robot.floating_base {
                self.assume(&self.stage.prims[base], BASE_HELD);
            }
            pending.push((None, base, Vec::new()));
        }

        let mut link_of: HashMap<usize, usize> = HashMap::new();
        while let Some((parent, child, together)) = pending.pop() {
            let parent_link = parent.map(|body| link_of[&body]);
            if link_of.contains_key(&child) {
                closing.extend(together);
                continue;
            }
            link_of.insert(child, robot.links.len());
            let link = self.link(parent, child, &together, &mut robot.joints);
            robot.links.push(Link {
                parent: parent_link,
                ..link
            });
            branch_from(Some(child), &mut pending);
        }
        name_uniquely(robot);
        self.loops(robot, &closing, &link_of);
        Ok(())
    }

    fn is_usable(&mut self, connection: Connection) -> bool {
        let prim = &self.stage.prims[connection.joint];
        for (side, end) in SIDES.iter().zip(connection.ends) {
            if let (Some(path), None) = (prim.targets(side).first(), end.target) {
                let message = format!("`{side}` names {path}, which is not an active prim");
                let remedy = "correct the path, or deactivate the joint";
                self.refuse(prim, Code::BadJointBody, message, remedy);
                return false;
            }
        }
        let kind = prim.type_name.as_str();
        let known = ["", "Revolute", "Prismatic", "Fixed", "Spherical"];
        let is_known = known
            .iter()
            .any(|name| kind == format!("Physics{name}Joint"));
        let is_rod = kind == "PhysicsDistanceJoint" && self.is_marked_as_loop(connection);
        if !is_known && !is_rod {
            let remedy = "deactivate it; a mimic can stand in for a gear";
            self.unsupported(prim, &format!("a {kind}"), remedy);
        } else if connection.ends[0].body == connection.ends[1].body {
            if kind != "PhysicsFixedJoint" {
                let message = "both sides of the joint are on one body";
                let remedy = "correct body0 or body1, or apply PhysicsRigidBodyAPI to the child";
                self.refuse(prim, Code::BadJointBody, message, remedy);
            }
        } else {
            return true;
        }
        false
    }

    /// The first link of a robot that no joint ties to the world.
    fn free_base(&self) -> usize {
        let bodies = || self.prims.bodies.iter().copied();
        let is_child = |body| {
            (self.prims.connections.iter())
                .any(|&c| c.ends[1].body == Some(body) && !self.is_marked_as_loop(c))
        };
        (bodies().find(|&body| is_kinematic(&self.stage.prims[body])))
            .or_else(|| bodies().find(|&body| self.prims.marker == Some(body)))
            .or_else(|| bodies().find(|&body| !is_child(body)))
            .unwrap_or(self.prims.bodies[0])
    }
}

/// For each path, the shortest tail that no other has.
pub(super) fn unique_tails<'a>(paths: impl Iterator<Item = &'a str>) -> BTreeMap<String, String> {
    let mut paths: Vec<&str> = paths.collect();
    paths.sort_unstable();
    paths.dedup();
    let tails = |path: &'a str| path.rmatch_indices('/').map(move |(at, _)| &path[at + 1..]);
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for tail in paths.iter().flat_map(|path| tails(path)) {
        *uses.entry(tail).or_default() += 1;
    }
    let named = |path: &'a str| {
        let tail = tails(path).find(|tail| uses[tail] == 1).unwrap_or(path);
        (path.to_owned(), tail.to_owned())
    };
    paths.into_iter().map(named).collect()
}

fn name_uniquely(robot: &mut Articulation) {
    let names = unique_tails(robot.links.iter().map(|link| link.path.as_str()));
    for link in &mut robot.links {
        link.name.clone_from(&names[&link.path]);
    }
    let paths: Vec<String> = robot
        .joints
        .iter()
        .map(|joint| joint.path.clone())
        .collect();
    let names = unique_tails(paths.iter().map(String::as_str));
    for joint in &mut robot.joints {
        joint.name.clone_from(&names[&joint.path]);
        if paths.iter().filter(|&path| *path == joint.path).count() > 1 {
            joint.name = format!("{}:{}", joint.name, joint.axis_name);
        }
    }
}
