//! The joints that close loops, as the constraints that each engine makes of them.

use std::collections::HashMap;

use nalgebra::{Isometry3, Translation3, Vector3};

use super::joints::softness;
use super::reader::Reader;
use super::robots::Connection;
use super::start::posed_position;
use super::tree::unique_tails;
use crate::diagnostic::{Code, rounded};
use crate::model::ParameterType::{
    JointArmature, JointDamping, JointFriction, JointSpring, JointStiffness, JointViscousFriction,
};
use crate::model::{
    Articulation, Closure, Engine, Joint, JointKind, Loop, ParameterType, Softness, Tie,
};
use crate::usd::stage::Prim;

const CONNECT_API: &str = "MjcEqualityConnectAPI";
const WELD_API: &str = "MjcEqualityWeldAPI";
/// In stage units. Newton makes a hinge of two connects, this far to either side along its axis.
const HALF_HINGE: f64 = 0.05;
/// m by which a loop joint's two frames may be apart, as those of any other joint.
const APART: f64 = 1e-3;

/// A loop joint's frame in each of its bodies, m.
#[derive(Clone, Copy)]
struct Frames {
    authored: [Isometry3<f64>; 2],
    /// Takes the first body's frame to the second's, in the engine's reference pose.
    across: Isometry3<f64>,
}

impl Frames {
    /// A frame of the first body, and the one of the second that meets it in the reference pose.
    fn meeting(&self, first: Isometry3<f64>) -> [Isometry3<f64>; 2] {
        [first, self.across * first]
    }
}

impl Reader<'_> {
    /// Whether the asset leaves the joint out of the tree. A robot's only weld to the world stays.
    pub(super) fn is_marked_as_loop(&self, connection: Connection) -> bool {
        let prim = &self.stage.prims[connection.joint];
        let is_anchor = |c: &&Connection| c.ends.iter().any(|end| end.body.is_none());
        let is_only_anchor = || {
            let anchors = self.prims.connections.iter().filter(is_anchor);
            prim.type_name == "PhysicsFixedJoint"
                && anchors.map(|own| own.joint).eq([connection.joint])
        };
        let is_marked = prim.flag("physics:excludeFromArticulation") == Some(true)
            || prim.has(CONNECT_API)
            || prim.has(WELD_API);
        is_marked && !is_only_anchor()
    }

    /// `closing` are the joints that the tree has no place for. `link_of` takes prims to links.
    pub(super) fn loops(
        &mut self,
        robot: &mut Articulation,
        closing: &[Connection],
        link_of: &HashMap<usize, usize>,
    ) {
        let stage = self.stage;
        let names = unique_tails(
            closing
                .iter()
                .map(|own| stage.prims[own.joint].path.as_str()),
        );
        let reference: Vec<f64> = robot
            .joints
            .iter()
            .map(|own| self.mujoco_position(own, "mjc:ref"))
            .collect();
        let poses = robot.link_poses(&reference);
        for &connection in closing {
            let prim = &stage.prims[connection.joint];
            let Some(links) = self.links_of_loop(robot, connection, link_of) else {
                continue;
            };
            let sides = [0, 1].map(|side| {
                let is_shared = |joint| robot.joints_above(links[1 - side]).any(|own| own == joint);
                robot
                    .joints_above(links[side])
                    .filter(|&joint| !is_shared(joint))
                    .collect::<Vec<_>>()
            });
            // Between parts that are rigid already it constrains nothing.
            if sides.iter().all(Vec::is_empty) {
                continue;
            }
            let [first, second] =
                links.map(|link| link.map_or(Isometry3::identity(), |link| poses[link]));
            let frames = Frames {
                authored: [0, 1].map(|side| self.frame(prim, side, connection.ends[side])),
                across: second.inv_mul(&first),
            };
            let closure = self.closure(connection, &frames);
            let mut own = Loop {
                name: names[&prim.path].clone(),
                path: prim.path.clone(),
                links,
                sides,
                assembled: Vec::new(),
                closure,
            };
            let is_open = own
                .ties()
                .iter()
                .any(|tie| gap(frames.across, tie.frames) > APART);
            own.assembled = (own.joints())
                .map(|joint| {
                    if is_open {
                        self.as_posed(robot, joint)
                    } else {
                        reference[joint]
                    }
                })
                .collect();
            if own.is_held() && !is_open {
                self.check_frames(prim, &frames);
            }
            robot.loops.push(own);
        }
    }

    /// `None` for a joint that is refused.
    fn links_of_loop(
        &mut self,
        robot: &Articulation,
        connection: Connection,
        link_of: &HashMap<usize, usize>,
    ) -> Option<[Option<usize>; 2]> {
        let prim = &self.stage.prims[connection.joint];
        let bodies = connection.ends.map(|end| end.body);
        if let Some(&loose) = bodies
            .iter()
            .flatten()
            .find(|body| !link_of.contains_key(body))
        {
            let message = format!(
                "it is excluded from the articulation, and no other joint ties {} to the robot",
                self.stage.prims[loose].path
            );
            let remedy = "remove physics:excludeFromArticulation from it, or deactivate it";
            self.refuse(prim, Code::ClosedLoop, message, remedy);
            return None;
        }
        if robot.floating_base && bodies.contains(&None) {
            let remedy = "remove physics:excludeFromArticulation from one joint to the world";
            self.unsupported(
                prim,
                "a floating base that only loop joints tie to the world",
                remedy,
            );
            return None;
        }
        Some(bodies.map(|body| body.map(|body| link_of[&body])))
    }

    /// Where the bodies' transforms put a joint of the tree, rad or m.
    fn as_posed(&mut self, robot: &Articulation, joint: usize) -> f64 {
        let Some(link) = robot.links.iter().find(|link| link.joints.contains(&joint)) else {
            return 0.0;
        };
        let paths = [
            link.parent.map(|parent| &robot.links[parent].path),
            Some(&link.path),
        ];
        let [parent, child] = paths.map(|path| {
            self.placement(path.and_then(|own| self.stage.index_of(own)))
                .pose
        });
        posed_position(robot, link, &parent, &child)
    }

    fn closure(&mut self, connection: Connection, frames: &Frames) -> Closure {
        let (prim, engine) = (&self.stage.prims[connection.joint], self.engine);
        if !self.is_marked_as_loop(connection) {
            let message = "this joint closes a loop that is not marked, so engines refuse the asset or choose the joint to leave out";
            let remedy =
                "set physics:excludeFromArticulation = true on one passive joint of the loop";
            self.warn(prim, Code::ClosedLoop, message, remedy);
            return Closure::Unmarked;
        }
        if engine == Engine::Physx {
            self.assume(prim, "physx holds this loop in a way that is not simulated, so it can only be taken as rigid");
            return Closure::NotSimulated;
        }
        // What is said of a tree's joints does not hold for this one.
        let known = self.findings.len();
        let axes = self.coordinates(prim, false);
        self.findings.truncate(known);
        let Some(ties) = self.ties(prim, &axes, frames) else {
            let message =
                format!("{engine} drops a loop joint of this type, so the loop is open there");
            let remedy = match engine {
                Engine::Mujoco => {
                    "close the loop with a spherical joint, or choose --engine newton"
                }
                _ => {
                    "exclude a revolute or spherical joint of the loop from the articulation instead"
                }
            };
            self.warn(prim, Code::ClosedLoop, message, remedy);
            return Closure::Dropped;
        };
        self.check_dropped_terms(prim, &axes);
        Closure::Held(ties)
    }

    /// `None` where the engine makes no constraint of the joint.
    fn ties(&self, prim: &Prim, axes: &[Joint], frames: &Frames) -> Option<Vec<Tie>> {
        let is_equality = prim.has(CONNECT_API) || prim.has(WELD_API);
        let softness = match is_equality {
            true => softness(prim, "mjc:solref", "mjc:solimp"),
            false => Softness::default(),
        };
        let (is_newton, [first, _]) = (self.engine == Engine::Newton, frames.authored);
        let connect = |frames| Tie {
            frames,
            torque_scale: None,
            softness,
        };
        let scale = prim
            .number("mjc:torqueScale")
            .filter(|own| is_equality && own.is_finite());
        let torque_scale = Some(scale.unwrap_or(1.0) * self.units.length);
        let weld = |frames| Tie {
            frames,
            torque_scale,
            softness,
        };
        if axes.iter().any(|axis| axis.kind == JointKind::Prismatic) {
            return None;
        }
        Some(match (prim.type_name.as_str(), axes) {
            ("PhysicsFixedJoint", _) if is_equality || !is_newton => vec![weld(frames.authored)],
            // Newton hands MuJoCo the first body's anchor, which MuJoCo takes for the second's.
            ("PhysicsFixedJoint", _) => {
                let second = Isometry3::from(first.translation);
                vec![weld([frames.across.inv_mul(&second), second])]
            }
            ("PhysicsSphericalJoint", _) if is_equality || !is_newton => {
                vec![connect(frames.meeting(first))]
            }
            (_, [_, _, _]) if is_newton => vec![connect(frames.authored)],
            (_, [hinge]) if is_newton => {
                let half: Vector3<f64> = *hinge.axis * HALF_HINGE * self.units.length;
                [-half, half]
                    .map(|shift| connect(frames.meeting(first * Translation3::from(shift))))
                    .into()
            }
            _ => return None,
        })
    }

    /// A constraint has no coordinate for these to act on.
    fn check_dropped_terms(&mut self, prim: &Prim, axes: &[Joint]) {
        let has = |kinds: &[ParameterType]| {
            let mut values = axes
                .iter()
                .flat_map(|axis| kinds.iter().map(move |kind| (axis, kind.first())));
            values.any(|(axis, kind)| self.value(prim, axis, kind).is_some_and(|own| own > 0.0))
        };
        let terms = [
            ("drive", has(&[JointStiffness, JointDamping])),
            ("friction", has(&[JointFriction, JointViscousFriction])),
            ("armature", has(&[JointArmature])),
            ("spring", has(&[JointSpring])),
            ("limits", axes.iter().any(|axis| axis.limits.is_limited())),
        ];
        for (term, _) in terms.into_iter().filter(|own| own.1) {
            let message = format!(
                "{} drops the {term} of a joint that closes a loop",
                self.engine
            );
            let remedy =
                "exclude another joint of the loop from the articulation, one that has none";
            self.warn(prim, Code::IgnoredByEngine, message, remedy);
        }
    }

    /// For a joint that the engine closes in its reference pose, whatever the second frame says.
    fn check_frames(&mut self, prim: &Prim, frames: &Frames) {
        let apart = gap(frames.across, frames.authored);
        if apart > APART {
            let message = format!(
                "its two frames are {} mm apart with every joint at zero, and {} closes the loop in that pose without regard to the second",
                rounded(1e3 * apart, 3),
                self.engine
            );
            let remedy = "author the linkage so that it is closed with every joint at zero";
            self.warn(prim, Code::FramesDisagree, message, remedy);
        }
    }
}

/// m between the origins of two frames, with `across` from the first's body to the second's.
fn gap(across: Isometry3<f64>, [first, second]: [Isometry3<f64>; 2]) -> f64 {
    ((across * first).translation.vector - second.translation.vector).norm()
}
