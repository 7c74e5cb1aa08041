//! Steps one robot or prop with contact, as MuJoCo's `implicitfast` does.

use nalgebra::{Isometry3, UnitQuaternion, Vector3, Vector6};

use super::collision::{Face, Touch};
use super::constraints::{Constraints, Law};
use super::solver::Solver;
use super::tree::Tree;
use crate::dynamics::actuation::Actuation;
use crate::dynamics::coefficients::{Row, slot};
use crate::dynamics::rigid::Rigid;
use crate::dynamics::simulator::State;
use crate::dynamics::softness::Spring;
use crate::dynamics::{Coefficients, DIVERGED_SPEED, Schedule};
use crate::model::{Articulation, BaseState, Collider, Cone, Feedforward, Grip};

/// MuJoCo takes no friction coefficient to be smaller.
const LEAST_FRICTION: f64 = 1e-5;

/// A collider that can move, and a surface.
struct Pair<'a> {
    collider: &'a Collider,
    link: usize,
    face: Face,
    grip: Grip,
    spring: Spring<f64>,
}

/// A robot at one instant. Joints are those of the schedule's mechanism, in its order.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub base: BaseState,
    /// rad or m, as the encoders read them.
    pub positions: Vec<f64>,
    pub velocities: Vec<f64>,
    /// What the actuators apply during the step.
    pub efforts: Vec<f64>,
    /// Of each link, in the world.
    pub poses: Vec<Isometry3<f64>>,
    /// What surfaces apply to each link during the step, N, world frame.
    pub forces: Vec<Vector3<f64>>,
}

pub struct Stepper<'a> {
    robot: &'a Articulation,
    schedule: &'a Schedule,
    rows: Vec<Row<f64>>,
    /// Absent where no joint moves.
    actuation: Option<(Actuation<f64>, Rigid<f64>)>,
    tree: Tree,
    pairs: Vec<Pair<'a>>,
    /// For each moving joint its friction and its limit, then for each mimic.
    joint_springs: Vec<[Spring<f64>; 2]>,
    mimic_springs: Vec<Spring<f64>>,
    constraints: Constraints,
    /// For each row of a contact: its link, and the force of a unit effort.
    contact_rows: Vec<(usize, Vector3<f64>)>,
    solver: Solver,
    /// s.
    substep: f64,
    /// The step that comes next.
    step: usize,
    base: Isometry3<f64>,
    joints: State<f64>,
    /// Of every joint of the robot, without encoder offsets.
    positions: Vec<f64>,
    /// Of each coordinate of the tree.
    speeds: Vec<f64>,
    applied: Vec<f64>,
    damping: Vec<f64>,
    scratch: Vec<f64>,
    /// The robot as the last step found it.
    pub reading: Reading,
}

impl<'a> Stepper<'a> {
    /// Starts from `base` and from the joints' recorded state at a `sample` of the schedule.
    pub fn new(
        robot: &'a Articulation,
        schedule: &'a Schedule,
        sample: usize,
        base: &BaseState,
    ) -> Self {
        let (mechanism, stepping) = (&schedule.mechanism, robot.stepping);
        let (size, substep) = (
            mechanism.size(),
            stepping.timestep / f64::from(stepping.substeps),
        );
        let rows = Coefficients::new(mechanism, robot).0;
        let couplings = mechanism.mimics.iter().map(|m| (m.follower, m.leader));
        let mut tree = Tree::new(robot, mechanism.joints(), couplings);

        // MuJoCo scales every constraint by the inverse inertia in the reference pose.
        let mut positions: Vec<f64> = robot.joints.iter().map(|j| j.resting_position()).collect();
        mechanism.joints().for_each(|joint| positions[joint] = 0.0);
        let (free, count) = (tree.free, tree.free + size);
        let mut speeds = vec![0.0; count];
        tree.update(robot, &base.pose, &positions, &speeds);
        let (mut scratch, mut inverse) = (tree.mass_matrix.clone(), vec![0.0; count * count]);
        if count > 0 {
            (tree.sparsity).invert(&tree.mass_matrix, &mut scratch, &mut inverse);
        }
        let mobility = |node: usize| inverse[(free + node) * (count + 1)];
        let joint_springs = mechanism.nodes.iter().enumerate().map(|(index, node)| {
            [
                Spring::new(&node.joint.friction_softness, mobility(index), substep),
                Spring::for_limit(&node.joint, mobility(index), substep),
            ]
        });
        let mimic_springs = (mechanism.mimics.iter()).map(|m| {
            Spring::new(
                &m.softness,
                mobility(m.follower) + mobility(m.leader),
                substep,
            )
        });
        let colliders = &robot.contact.colliders;
        let mut pairs = Vec::new();
        for collider in colliders.iter() {
            let Some(link) = collider
                .link
                .filter(|&link| !tree.chains[link].0.is_empty())
            else {
                continue;
            };
            let mobility = tree.mobility(robot, link, &inverse);
            pairs.extend(colliders.iter().filter(|c| c.is_surface()).map(|surface| {
                let grip = collider.grip.against(&surface.grip);
                Pair {
                    collider,
                    link,
                    face: Face::of(surface, &robot.contact.up),
                    grip,
                    spring: Spring::new(&grip.softness, mobility, substep),
                }
            }));
        }

        // A sample between two steps is taken back to the earlier one.
        let instant = schedule.instants[sample];
        let late = instant.fract() * stepping.timestep;
        let velocity = schedule.velocity[sample * size..][..size].to_vec();
        let position = schedule.position[sample * size..].iter().zip(&velocity);
        let position = position.map(|(q, v)| q - late * v).collect();
        if free > 0 {
            speeds[..3].copy_from_slice(base.velocity.as_slice());
            speeds[3..6].copy_from_slice((base.pose.rotation.inverse() * base.spin).as_slice());
        }
        speeds[free..].copy_from_slice(&velocity);
        Self {
            robot,
            schedule,
            actuation: (size > 0).then(|| {
                (
                    Actuation::new(mechanism, &rows, false),
                    Rigid::new((), mechanism),
                )
            }),
            rows,
            pairs,
            joint_springs: joint_springs.collect(),
            mimic_springs: mimic_springs.collect(),
            tree,
            constraints: Constraints::default(),
            contact_rows: Vec::new(),
            solver: Solver::default(),
            substep,
            step: instant as usize,
            base: if free > 0 {
                moved(&base.pose, &speeds, -late)
            } else {
                base.pose
            },
            joints: State {
                position,
                velocity,
                integral: vec![0.0; size],
                observed_velocity: Vec::new(),
            },
            positions,
            speeds,
            applied: vec![0.0; count],
            damping: vec![0.0; count],
            scratch,
            reading: Reading::default(),
        }
    }

    /// Takes one step, and says whether the motion is still finite.
    pub fn step(&mut self) -> bool {
        let mechanism = &self.schedule.mechanism;
        for substep in 0..self.robot.stepping.substeps {
            for ((joint, row), read) in mechanism
                .joints()
                .zip(&self.rows)
                .zip(&self.joints.position)
            {
                self.positions[joint] = read - row[slot::ZERO];
            }
            (self.tree).update(self.robot, &self.base, &self.positions, &self.speeds);
            self.actuate(substep == 0);
            self.constraints.clear();
            self.find_contacts();
            self.constrain_joints();
            (self.solver).solve(&self.tree, &self.constraints, &mut self.applied);
            if substep == 0 {
                self.read();
            }
            self.integrate();
        }
        self.step += 1;
        self.speeds.iter().all(|speed| speed.abs() < DIVERGED_SPEED)
    }

    /// Steps until the last step covers a sample of the schedule, and returns the robot at that
    /// sample's time; `None` if it has diverged. Samples must be asked for in order. `passing`
    /// is told of each step on the way.
    pub fn reach(
        &mut self,
        sample: usize,
        mut passing: impl FnMut(usize, &Reading),
    ) -> Option<Reading> {
        let instant = self.schedule.instants[sample];
        while self.step <= instant as usize {
            self.step().then_some(())?;
            passing(self.step - 1, &self.reading);
        }
        let (mut reading, share) = (self.reading.clone(), instant.fract());
        if share == 0.0 {
            return Some(reading);
        }
        let mut positions = self.positions.clone();
        for (node, joint) in self.schedule.mechanism.joints().enumerate() {
            reading.positions[node] +=
                share * (self.joints.position[node] - reading.positions[node]);
            reading.velocities[node] +=
                share * (self.joints.velocity[node] - reading.velocities[node]);
            positions[joint] = reading.positions[node] - self.rows[node][slot::ZERO];
        }
        let before = reading.base.pose;
        reading.base.pose = (before.try_lerp_slerp(&self.base, share, 1e-12)).unwrap_or(before);
        reading.poses = self.robot.link_poses_on(&reading.base.pose, &positions);
        Some(reading)
    }

    /// Sets every effort but those of constraints, and the damping that is taken implicitly.
    fn actuate(&mut self, begins_step: bool) {
        for (applied, bias) in self.applied.iter_mut().zip(&self.tree.bias) {
            *applied = -bias;
        }
        let Some((actuation, rigid)) = &mut self.actuation else {
            return;
        };
        let (mechanism, rows, state) = (&self.schedule.mechanism, &self.rows, &mut self.joints);
        if begins_step {
            if mechanism.feedforward == Feedforward::Gravity {
                rigid.place(mechanism, rows, &state.position);
            }
            actuation.begin_step(self.schedule, rows, self.step, rigid, state);
        }
        actuation.update_servos(mechanism, rows, state);
        let applied = &mut self.applied[self.tree.free..];
        actuation.add_elastic(mechanism, rows, state, applied);
        for (node, row) in rows.iter().enumerate() {
            applied[node] += actuation.effort[node] - row[slot::VISCOUS] * state.velocity[node];
            self.damping[self.tree.free + node] =
                self.substep * (row[slot::VISCOUS] + actuation.implicit_damping[node]);
        }
    }

    fn find_contacts(&mut self) {
        self.contact_rows.clear();
        let pairs = std::mem::take(&mut self.pairs);
        for pair in &pairs {
            let (shape, pose) = (
                pair.collider.shape,
                self.tree.poses[pair.link] * pair.collider.pose,
            );
            pair.face.touches(shape, &pose, pair.grip.margin, |touch| {
                self.add_contact(pair, touch, pair.face.tangents(shape, &pose));
            });
        }
        self.pairs = pairs;
    }

    fn add_contact(&mut self, pair: &Pair, touch: Touch, [first, second]: [Vector3<f64>; 2]) {
        let (grip, contact, normal) = (&pair.grip, &self.robot.contact, pair.face.normal);
        let (tree, speeds, none) = (&self.tree, &self.speeds, Vector3::zeros());
        let lever = tree.lever(&touch.point);
        let mut add = |law, force: Vector3<f64>, moment: Vector3<f64>, gap, stiffer: f64, scale| {
            let terms = tree.chains[pair.link].0.iter().map(|&coordinate| {
                let axis = &tree.axes[coordinate];
                (
                    coordinate,
                    force.dot(&axis.at(&lever)) + moment.dot(&axis.angular),
                )
            });
            let row = self.constraints.add(law, terms, speeds, |speed| {
                let (weight, target) = pair
                    .spring
                    .weight_and_target(touch.distance - grip.margin, speed);
                let braking = -pair.spring.damping * speed;
                (weight * stiffer, if gap { target } else { braking })
            });
            row.scale = scale;
            self.contact_rows.push((pair.link, force));
        };
        let resisted = [
            (grip.friction, first, none),
            (grip.friction, second, none),
            (grip.torsional_friction, none, normal),
            (grip.rolling_friction, none, first),
            (grip.rolling_friction, none, second),
        ];
        let resisted = (resisted.into_iter().take(grip.dimensions - 1))
            .map(|(friction, force, moment)| (friction.max(LEAST_FRICTION), force, moment));
        let sliding = grip.friction.max(LEAST_FRICTION);
        let slope = sliding / contact.impedance_ratio.sqrt();
        if grip.dimensions == 1 {
            add(Law::Pushes, normal, none, true, 1.0, 1.0);
        } else if contact.cone == Cone::Elliptic {
            add(Law::Cone(grip.dimensions), normal, none, true, 1.0, slope);
            for (friction, force, moment) in resisted {
                add(
                    Law::InCone,
                    force,
                    moment,
                    false,
                    (friction / slope).powi(2),
                    friction,
                );
            }
        } else {
            // The edges together are as hard in friction as an elliptic cone is.
            let stiffer = 1.0 / (2.0 * slope * slope * (1.0 + sliding * sliding));
            for (friction, force, moment) in resisted {
                for lean in [friction, -friction] {
                    add(
                        Law::Pushes,
                        normal + force * lean,
                        moment * lean,
                        true,
                        stiffer,
                        1.0,
                    );
                }
            }
        }
    }

    fn constrain_joints(&mut self) {
        let (mechanism, free, speeds) = (&self.schedule.mechanism, self.tree.free, &self.speeds);
        for (node, (row, [friction, limit])) in
            self.rows.iter().zip(&self.joint_springs).enumerate()
        {
            if row[slot::FRICTION] > 0.0 {
                let (law, terms) = (Law::Rubs(row[slot::FRICTION]), [(free + node, 1.0)]);
                (self.constraints).add(law, terms, speeds, |v| friction.weight_and_target(0.0, v));
            }
            let (position, margin) = (
                self.joints.position[node],
                mechanism.nodes[node].joint.limit_margin,
            );
            for (side, room) in [
                (1.0, position - row[slot::LOWER]),
                (-1.0, row[slot::UPPER] - position),
            ] {
                if room < margin {
                    let aim = |speed| limit.weight_and_target(room - margin, speed);
                    (self.constraints).add(Law::Pushes, [(free + node, side)], speeds, aim);
                }
            }
        }
        for (mimic, spring) in mechanism.mimics.iter().zip(&self.mimic_springs) {
            let position = |node: usize| self.positions[mechanism.nodes[node].index];
            let violation =
                position(mimic.follower) - mimic.ratio * position(mimic.leader) - mimic.offset;
            let terms = [
                (free + mimic.follower, 1.0),
                (free + mimic.leader, -mimic.ratio),
            ];
            let aim = |speed| spring.weight_and_target(violation, speed);
            self.constraints.add(Law::Holds, terms, speeds, aim);
        }
    }

    fn read(&mut self) {
        let reading = &mut self.reading;
        reading.base.pose = self.tree.poses[0];
        if self.tree.free > 0 {
            reading.base.velocity = Vector3::from_column_slice(&self.speeds[..3]);
            reading.base.spin = self.base.rotation * Vector3::from_column_slice(&self.speeds[3..6]);
        }
        reading.positions.clone_from(&self.joints.position);
        reading.velocities.clone_from(&self.joints.velocity);
        if let Some((actuation, _)) = &self.actuation {
            reading.efforts.clone_from(&actuation.effort);
        }
        reading.poses.clone_from(&self.tree.poses);
        reading.forces.clear();
        reading.forces.resize(reading.poses.len(), Vector3::zeros());
        for (&(link, force), &effort) in self.contact_rows.iter().zip(&self.solver.efforts) {
            reading.forces[link] += force * effort;
        }
    }

    fn integrate(&mut self) {
        let (tree, step, free) = (&self.tree, self.substep, self.tree.free);
        if let Some((actuation, _)) = &self.actuation {
            let tendons = self.schedule.mechanism.tendons.iter();
            let mut extra = Vec::new();
            for (entry, damping) in tendons.zip(&actuation.tendon_damping) {
                let (terms, nodes) = (&entry.tendon.terms, &self.schedule.mechanism.nodes);
                for (a, b) in terms.iter().flat_map(|a| terms.iter().map(move |b| (a, b))) {
                    if (a.0..nodes[a.0].end).contains(&b.0) {
                        let place = tree.sparsity.entry(free + b.0, free + a.0);
                        extra.push((place, step * damping * a.1 * b.1));
                    }
                }
            }
            let (scratch, applied) = (&mut self.scratch, &mut self.applied);
            (tree.sparsity).solve_sum(&tree.mass_matrix, &self.damping, &extra, scratch, applied);
        } else if free > 0 {
            let applied = Vector6::from_column_slice(&self.applied);
            let solved = tree.gyroscopic_matrix(step).lu().solve(&applied);
            (self.applied).copy_from_slice(solved.unwrap_or(Vector6::repeat(f64::NAN)).as_slice());
        }
        for (speed, acceleration) in self.speeds.iter_mut().zip(&self.applied) {
            *speed += step * acceleration;
        }
        self.joints.velocity.copy_from_slice(&self.speeds[free..]);
        for (position, velocity) in self.joints.position.iter_mut().zip(&self.joints.velocity) {
            *position += step * velocity;
        }
        if free > 0 {
            self.base = moved(&self.base, &self.speeds, step);
        }
    }
}

/// A free base after some seconds at the given speeds.
fn moved(base: &Isometry3<f64>, speeds: &[f64], seconds: f64) -> Isometry3<f64> {
    let [travel, turn] = [0, 3].map(|at| Vector3::from_column_slice(&speeds[at..at + 3]) * seconds);
    let rotation = base.rotation * UnitQuaternion::new(turn);
    Isometry3::from_parts(
        (base.translation.vector + travel).into(),
        UnitQuaternion::new_normalize(*rotation),
    )
}
