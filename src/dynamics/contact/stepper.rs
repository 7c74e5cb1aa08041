//! Steps one robot or prop with contact, as MuJoCo's `implicitfast` does.

use nalgebra::{Isometry3, UnitQuaternion, Vector3, Vector6};

use super::pairs::Pairs;
use super::tree::Tree;
use crate::dynamics::coefficients::{Row, rows};
use crate::dynamics::constraint::{NewtonSolver, Reference};
use crate::dynamics::control::Actuation;
use crate::dynamics::schedule::Schedule;
use crate::dynamics::state::{DIVERGED_SPEED, State};
use crate::dynamics::step::MujocoStep;
use crate::model::ParameterType::EncoderOffset;
use crate::model::{Articulation, BaseState};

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
    schedule: &'a Schedule,
    rows: Vec<Row<f64>>,
    actuation: Actuation<f64>,
    tree: Tree<'a>,
    pairs: Pairs<'a>,
    engine: MujocoStep<f64>,
    solver: NewtonSolver,
    /// The step that comes next.
    step: usize,
    base: Isometry3<f64>,
    joints: State<f64>,
    /// Of each coordinate of the tree.
    speeds: Vec<f64>,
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
        let mechanism = &schedule.mechanism;
        let rows = rows(mechanism, robot, &robot.gravity);
        let mut tree = Tree::new(robot, mechanism, &rows);
        let (mut joints, (step, late)) = (schedule.state_at((), sample), schedule.step_of(sample));

        // MuJoCo scales every constraint by the inverse inertia in the reference pose.
        let reference = State {
            position: rows.iter().map(|row| row[EncoderOffset]).collect(),
            ..joints.clone()
        };
        tree.update(&rows, &base.pose, Vector3::zeros(), &reference);
        let inverse_mass = tree.sparsity.inverse(&tree.mass_matrix);

        let (mut pose, mut speeds) = (base.pose, Vec::new());
        if tree.free > 0 {
            speeds.extend(&base.velocity);
            speeds.extend(&(base.pose.rotation.inverse() * base.spin));
            pose = moved(&pose, &speeds, -late);
        }
        speeds.extend(&joints.velocity);
        let reference = Reference {
            bodies: &tree.bodies,
            inverse_mass: &inverse_mass,
            free_base: (tree.free > 0).then_some(base.pose.rotation),
        };
        let actuation = Actuation::new((), mechanism, &rows, schedule.commands());
        actuation.start(mechanism, (schedule.commands(), step), &mut joints);
        Self {
            schedule,
            actuation,
            pairs: Pairs::new(robot, &tree, &inverse_mass, mechanism.substep()),
            engine: MujocoStep::new((), mechanism, &rows, &tree.sparsity, &reference),
            solver: NewtonSolver::new(&tree.sparsity),
            rows,
            tree,
            step,
            base: pose,
            joints,
            speeds,
            reading: Reading::default(),
        }
    }

    /// Takes one step, and says whether the motion is still finite.
    pub fn step(&mut self) -> bool {
        let mechanism = &self.schedule.mechanism;
        for substep in 0..mechanism.stepping.substeps {
            let spin = self.base_spin();
            let (rows, tree, engine) = (&self.rows, &mut self.tree, &mut self.engine);
            let (actuation, joints) = (&mut self.actuation, &mut self.joints);
            tree.update(rows, &self.base, spin, joints);
            if substep == 0 {
                let commands = (self.schedule.commands(), self.step);
                actuation.begin_step(mechanism, rows, commands, &mut tree.bodies, joints);
            }
            engine.assemble(
                mechanism,
                rows,
                (&tree.bodies, &tree.bias),
                actuation,
                joints,
            );
            (self.pairs).add_rows(tree, &self.speeds, &mut engine.constraints);
            self.solver.solve(
                &tree.sparsity,
                &tree.mass_matrix,
                &engine.constraints,
                &self.pairs.rows.cones,
                &mut engine.applied,
            );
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
        let blend = |values: &mut [f64], after: &[f64]| {
            for (value, after) in values.iter_mut().zip(after) {
                *value += share * (after - *value);
            }
        };
        blend(&mut reading.positions, &self.joints.position);
        blend(&mut reading.velocities, &self.joints.velocity);
        let before = reading.base.pose;
        reading.base.pose = (before.try_lerp_slerp(&self.base, share, 1e-12)).unwrap_or(before);
        (self.tree).place_links(&self.rows, &reading.base.pose, &reading.positions);
        reading.poses.clone_from(&self.tree.poses);
        Some(reading)
    }

    /// rad/s, in the base's frame.
    fn base_spin(&self) -> Vector3<f64> {
        let spin = self.speeds[..self.tree.free].get(3..);
        spin.map_or(Vector3::zeros(), Vector3::from_column_slice)
    }

    fn read(&mut self) {
        let (spin, reading) = (self.base_spin(), &mut self.reading);
        reading.base.pose = self.tree.poses[0];
        if self.tree.free > 0 {
            reading.base.velocity = Vector3::from_column_slice(&self.speeds[..3]);
            reading.base.spin = self.base.rotation * spin;
        }
        reading.positions.clone_from(&self.joints.position);
        reading.velocities.clone_from(&self.joints.velocity);
        reading.efforts.resize(self.rows.len(), 0.0);
        self.actuation.write_efforts(&mut reading.efforts);
        reading.poses.clone_from(&self.tree.poses);
        reading.forces.clear();
        reading.forces.resize(reading.poses.len(), Vector3::zeros());
        for &(row, link, force) in &self.pairs.rows.forces {
            reading.forces[link] += force * self.solver.efforts[row];
        }
    }

    fn integrate(&mut self) {
        let (mechanism, spin) = (&self.schedule.mechanism, self.base_spin());
        let (tree, engine, step) = (&self.tree, &mut self.engine, mechanism.substep());
        if mechanism.size() > 0 {
            engine.integrate(
                mechanism,
                &self.rows,
                &tree.sparsity,
                &tree.mass_matrix,
                &self.actuation,
                &mut self.joints,
            );
        } else if tree.free > 0 {
            let applied = Vector6::from_column_slice(&engine.applied);
            let solved = tree.gyroscopic_matrix(spin, step).lu().solve(&applied);
            (engine.applied)
                .copy_from_slice(solved.unwrap_or(Vector6::repeat(f64::NAN)).as_slice());
        }
        let (base_speeds, joint_speeds) = self.speeds.split_at_mut(tree.free);
        joint_speeds.copy_from_slice(&self.joints.velocity);
        for (speed, acceleration) in base_speeds.iter_mut().zip(&engine.applied) {
            *speed += step * acceleration;
        }
        if tree.free > 0 {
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
