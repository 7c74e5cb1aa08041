//! The prims that one robot depends on, as far as composition has shown them.

use std::collections::HashSet;

use crate::usd::stage::{Prim, Stage, without_variants};

/// Paths of the stage and of its layers are not told apart: a chance match only keeps more.
#[derive(Default)]
pub struct Needs {
    /// The robot's name, where no path was given.
    name: Option<String>,
    /// On the stage: the robot, and what is jointed to it or drives it.
    robot: HashSet<String>,
    subtrees: HashSet<String>,
    /// Without their children.
    prims: HashSet<String>,
}

/// The path itself, then its parent's, and so on.
fn lineage(path: &str) -> impl Iterator<Item = &str> {
    let ends = path.rmatch_indices('/').map(|(end, _)| end);
    let ends = std::iter::once(path.len()).chain(ends);
    ends.filter(|&end| end > 0).map(|end| &path[..end])
}

fn physics_targets(prim: &Prim) -> impl Iterator<Item = &String> {
    let relationships = prim.relationships.iter();
    let physics = relationships.filter(|(name, _)| !name.starts_with("material:"));
    physics.flat_map(|(_, targets)| targets)
}

/// `path` as the stage has it, and as each layer with a say in it has it.
fn spellings(stage: &Stage, path: &str) -> Vec<String> {
    let nearest = lineage(path).find_map(|above| stage.prim(above));
    let in_layers = nearest.into_iter().flat_map(|prim| {
        let rest = &path[prim.path.len()..];
        prim.sites
            .iter()
            .map(move |site| without_variants(&site.path) + rest)
    });
    in_layers.chain([path.to_owned()]).collect()
}

impl Needs {
    /// `robot` is a prim's path or name.
    pub fn of(robot: &str) -> Self {
        let mut needs = Self::default();
        if robot.starts_with('/') {
            needs.robot.insert(robot.to_owned());
            needs.add_subtree(robot.to_owned());
        } else {
            needs.name = Some(robot.to_owned());
        }
        needs
    }

    pub fn is_called(&self, path: &str) -> bool {
        self.name.is_some() && path.rsplit('/').next() == self.name.as_deref()
    }

    pub fn has_subtree(&self, path: &str) -> bool {
        self.subtrees.contains(path)
    }

    pub fn has_prim(&self, path: &str) -> bool {
        self.prims.contains(path)
    }

    pub fn covers(&self, path: &str) -> bool {
        lineage(path).any(|above| self.subtrees.contains(above))
    }

    pub fn add_prim(&mut self, path: &str) {
        self.prims.extend(lineage(path).map(str::to_owned));
    }

    fn add_subtree(&mut self, path: String) {
        self.add_prim(&path);
        self.subtrees.insert(path);
    }

    fn is_of_robot(&self, path: &str) -> bool {
        lineage(path).any(|above| self.robot.contains(above))
    }

    /// Follows joints and actuators from the robot, as far as `stage` has them.
    fn follow_connections(&mut self, stage: &Stage) {
        loop {
            let known = self.robot.len();
            for prim in &stage.prims {
                if self.is_of_robot(&prim.path) {
                    let bodies = physics_targets(prim)
                        .filter_map(|target| stage.body_of(stage.index_of(target)?));
                    self.robot
                        .extend(bodies.map(|body| stage.prims[body].path.clone()));
                } else if self.is_called(&prim.path)
                    || physics_targets(prim).any(|target| self.is_of_robot(target))
                {
                    self.robot.insert(prim.path.clone());
                }
            }
            if self.robot.len() == known {
                return;
            }
        }
    }

    /// Adds what a pass of composition has shown.
    pub fn learn(&mut self, stage: &Stage) {
        self.follow_connections(stage);
        let paths = stage.prims.iter().map(|prim| &prim.path);
        let whole = paths
            .filter(|path| self.is_of_robot(path))
            .chain(&self.robot);
        let whole: Vec<String> = whole.flat_map(|path| spellings(stage, path)).collect();
        whole.into_iter().for_each(|path| self.add_subtree(path));
        for prim in &stage.prims {
            let targets = prim.relationships.values().flatten();
            for path in targets
                .chain([&prim.path])
                .flat_map(|path| spellings(stage, path))
            {
                self.add_prim(&path);
            }
        }
    }
}
