//! Finds the robots of a stage: bodies that joints connect.

use std::collections::{BTreeMap, HashMap};

use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::usd::stage::{Prim, Stage, is_within};

/// One end of a joint. Numbers are indices into the stage's prims.
#[derive(Clone, Copy, Debug)]
pub struct End {
    /// The prim that the joint frame is given in; `None` is the world.
    pub target: Option<usize>,
    /// The body that the target is part of; `None` is the world.
    pub body: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Connection {
    pub joint: usize,
    pub ends: [End; 2],
}

/// The prims of one robot, in the stage's order.
#[derive(Clone, Debug, Default)]
pub struct Robot {
    pub path: String,
    /// The largest subtree around it that holds no other robot.
    pub territory: String,
    pub bodies: Vec<usize>,
    pub connections: Vec<Connection>,
    /// The articulation root marker closest to it.
    pub marker: Option<usize>,
}

pub const ROOT_API: &str = "PhysicsArticulationRootAPI";
pub const SIDES: [&str; 2] = ["physics:body0", "physics:body1"];

/// Whether a prim is a joint that is enabled.
pub fn is_joint(prim: &Prim) -> bool {
    prim.type_name.starts_with("Phys")
        && prim.type_name.ends_with("Joint")
        && prim.flag("physics:jointEnabled") != Some(false)
}

/// The deepest path that all of `paths` are within.
pub fn common_ancestor<'a>(paths: impl IntoIterator<Item = &'a str>) -> &'a str {
    let shared = paths.into_iter().reduce(|mut ancestor, path| {
        while !is_within(path, ancestor) {
            ancestor = &ancestor[..ancestor.rfind('/').unwrap_or(0)];
        }
        ancestor
    });
    shared.filter(|path| !path.is_empty()).unwrap_or("/")
}

pub fn ends(stage: &Stage, joint: &Prim) -> [End; 2] {
    SIDES.map(|side| {
        let target = joint
            .targets(side)
            .first()
            .and_then(|path| stage.index_of(path));
        let body = target.and_then(|target| stage.body_of(target));
        End { target, body }
    })
}

/// The sets of bodies that joints connect, not counting the world.
fn components(stage: &Stage) -> Vec<Robot> {
    let indices = || 0..stage.prims.len();
    let connections: Vec<Connection> = indices()
        .filter(|&index| is_joint(&stage.prims[index]))
        .map(|joint| Connection {
            joint,
            ends: ends(stage, &stage.prims[joint]),
        })
        .collect();

    let mut leaders: Vec<usize> = indices().collect();
    let leader = |leaders: &mut [usize], mut body: usize| {
        while leaders[body] != body {
            leaders[body] = leaders[leaders[body]];
            body = leaders[body];
        }
        body
    };
    for connection in &connections {
        if let [Some(a), Some(b)] = connection.ends.map(|end| end.body) {
            let (a, b) = (leader(&mut leaders, a), leader(&mut leaders, b));
            leaders[a.max(b)] = a.min(b);
        }
    }

    let mut found: BTreeMap<usize, Robot> = BTreeMap::new();
    for body in indices().filter(|&index| stage.prims[index].is_body()) {
        let robot = found.entry(leader(&mut leaders, body)).or_default();
        robot.bodies.push(body);
    }
    for connection in connections {
        if let Some(body) = connection.ends.iter().find_map(|end| end.body) {
            let robot = found.entry(leader(&mut leaders, body)).or_default();
            robot.connections.push(connection);
        }
    }
    found.into_values().collect()
}

impl Robot {
    pub fn members(&self) -> impl Iterator<Item = usize> {
        let joints = self.connections.iter().map(|connection| connection.joint);
        self.bodies.iter().copied().chain(joints)
    }

    /// The ends of its joints that are on the world's side.
    fn anchors(&self) -> impl Iterator<Item = &End> {
        let ends = self.connections.iter().flat_map(|joint| &joint.ends);
        ends.filter(|end| end.body.is_none())
    }

    pub fn can_move(&self, stage: &Stage) -> bool {
        (self.connections.iter()).any(|c| stage.prims[c.joint].type_name != "PhysicsFixedJoint")
    }
}

/// Loose or welded bodies count as robots only in a stage that has nothing else.
pub fn find(stage: &Stage) -> Vec<Robot> {
    let mut parts = components(stage);
    if parts.iter().any(|part| part.can_move(stage)) {
        parts.retain(|part| part.can_move(stage));
    }
    named(stage, parts)
}

/// The loose or welded bodies that [`find`] passes over.
pub fn beside_robots(stage: &Stage) -> Vec<Robot> {
    let (robots, props): (Vec<_>, Vec<_>) =
        (components(stage).into_iter()).partition(|part| part.can_move(stage));
    let mut props = named(stage, if robots.is_empty() { Vec::new() } else { props });
    for prop in &mut props {
        let paths = prop
            .members()
            .map(|member| stage.prims[member].path.as_str());
        prop.path = common_ancestor(paths).to_owned();
        prop.territory.clone_from(&prop.path);
    }
    props
}

fn named(stage: &Stage, parts: Vec<Robot>) -> Vec<Robot> {
    // Limbs that are each tied to the world are one robot if they share a marker or a mount.
    let mut robots: Vec<Robot> = Vec::new();
    let mut by_mount: HashMap<usize, usize> = HashMap::new();
    for mut part in parts {
        let is_marker = |&prim: &usize| stage.prims[prim].has(ROOT_API);
        let own = part.members().find(is_marker);
        part.marker = own.or_else(|| {
            part.members()
                .find_map(|m| stage.lineage(m).find(is_marker))
        });
        let mount = (part.anchors().next()).and_then(|anchor| part.marker.or(anchor.target));
        let next = robots.len();
        match mount.map(|mount| *by_mount.entry(mount).or_insert(next)) {
            Some(known) if known < next => {
                robots[known].bodies.extend(part.bodies);
                robots[known].connections.extend(part.connections);
            }
            _ => robots.push(part),
        }
    }

    let path_of = |prim: usize| stage.prims[prim].path.as_str();
    let mut robots_below = vec![0usize; stage.prims.len()];
    for above in robots
        .iter()
        .flat_map(|robot| stage.lineage(robot.bodies[0]))
    {
        robots_below[above] += 1;
    }
    let alone = robots.len() == 1;
    for robot in &mut robots {
        let base = robot.bodies[0];
        let marked = robot
            .marker
            .filter(|&marker| !is_joint(&stage.prims[marker]));
        let span = stage.index_of(common_ancestor(robot.members().map(path_of)));
        let name = marked
            .into_iter()
            .chain(span)
            .find(|&prim| robots_below[prim] <= 1);
        robot.path = path_of(name.unwrap_or(base)).to_owned();
        let own = stage
            .lineage(base)
            .take_while(|&prim| robots_below[prim] == 1)
            .last();
        robot.territory = if alone {
            "/"
        } else {
            path_of(own.unwrap_or(base))
        }
        .to_owned();
    }
    robots
}

pub fn choose<'a>(stage: &Stage, robots: &'a [Robot], wanted: Option<&str>) -> Result<&'a Robot> {
    if robots.is_empty() {
        return nothing_found(stage).fail();
    }
    let wanted = wanted.map(|path| path.trim_end_matches('/'));
    if let Some(exact) = robots
        .iter()
        .find(|robot| Some(robot.path.as_str()) == wanted)
    {
        return Ok(exact);
    }
    let is_named = |robot: &&Robot| {
        wanted.is_none_or(|wanted| {
            let mut prims = robot.members().flat_map(|member| stage.lineage(member));
            prims.any(|prim| [&stage.prims[prim].path, stage.prims[prim].name()].contains(&wanted))
        })
    };
    let named: Vec<&Robot> = robots.iter().filter(is_named).collect();
    let message = match (named.as_slice(), wanted) {
        ([only], _) => return Ok(only),
        ([], Some(wanted)) => format!("there is no robot at {wanted}"),
        _ => format!("the stage has {} robots", named.len()),
    };
    let paths = name_list(robots.iter().map(|robot| &robot.path));
    Diagnostic::error(Code::WhichRobot, message)
        .remedy(format!("choose one with --robot: {paths}"))
        .fail()
}

/// Why a stage may have no rigid bodies.
pub fn nothing_found(stage: &Stage) -> Diagnostic {
    if let Some(absence) = stage.absences.first() {
        let mut finding = absence.finding.clone();
        finding.message += ", and without it the stage has no rigid bodies";
        return finding;
    }
    let choices: Vec<String> = (stage.variants.iter())
        .map(|variant| {
            let now = variant.selection.as_deref().unwrap_or("none");
            let choices = variant.choices.join("|");
            format!(
                "{}={choices} (on {}, selected: {now})",
                variant.set, variant.prim
            )
        })
        .collect();
    let remedy = if choices.is_empty() {
        "name the asset's root layer, whose links have PhysicsRigidBodyAPI".to_owned()
    } else {
        format!(
            "its physics may be behind a variant: try --variant {}",
            name_list(choices)
        )
    };
    Diagnostic::error(Code::NoRobot, "the stage has no rigid bodies").remedy(remedy)
}
