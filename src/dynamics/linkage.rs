//! Finds where a loop's passive joints are, from the positions of its others.

use nalgebra::{DMatrix, DVector, Isometry3, Vector3};

use crate::model::{Articulation, Loop, Mimic, Tie};

/// rad, or tenths of it in m. Longer strides could cross to another way of assembling the loop.
const STRIDE: f64 = 0.1;
const MOST_STRIDES: f64 = 1000.0;
const MOST_ROUNDS: usize = 30;
/// rad or m. The round that moves no joint further is the last, and leaves about its square.
const SETTLED: f64 = 1e-6;
/// Of the largest entry of JᵀJ. It keeps joints that nothing determines where they are.
const DAMPING: f64 = 1e-10;

/// Loops that are kept closed while their other joints are moved.
pub struct Linkage<'a> {
    robot: &'a Articulation,
    loops: Vec<&'a Loop>,
    mimics: Vec<&'a Mimic>,
    passive: Vec<usize>,
    /// Of each of the robot's joints, rad or m.
    pub positions: Vec<f64>,
    /// What is left open at `positions`, and its derivative by every joint.
    gaps: DVector<f64>,
    jacobian: DMatrix<f64>,
}

impl<'a> Linkage<'a> {
    /// The held loops on the `moving` joints, as they are assembled.
    pub fn new(robot: &'a Articulation, moving: &[usize], passive: Vec<usize>) -> Self {
        let moves = |own: &&Loop| own.is_held() && own.joints().any(|on| moving.contains(&on));
        let loops: Vec<&Loop> = robot.loops.iter().filter(moves).collect();
        let is_open =
            |own: &&Mimic| passive.contains(&own.follower) || passive.contains(&own.leader);
        let mimics: Vec<&Mimic> = robot.mimics.iter().filter(is_open).collect();
        let mut positions = vec![0.0; robot.joints.len()];
        for (joint, &at) in loops
            .iter()
            .flat_map(|own| own.joints().zip(&own.assembled))
        {
            positions[joint] = at;
        }
        let ties = loops.iter().flat_map(|own| own.ties());
        let rows = ties.map(Tie::rows).sum::<usize>() + mimics.len();
        let mut linkage = Self {
            robot,
            loops,
            mimics,
            passive,
            gaps: DVector::zeros(rows),
            jacobian: DMatrix::zeros(rows, positions.len()),
            positions,
        };
        linkage.close();
        linkage
    }

    /// Moves joints to their positions, and lets the passive ones among them follow instead.
    pub fn move_to(&mut self, targets: impl Iterator<Item = (usize, f64)>) {
        let moves = targets.filter(|(joint, _)| !self.passive.contains(joint));
        let moves: Vec<_> = moves
            .map(|(joint, to)| (joint, self.positions[joint], to))
            .collect();
        let strides = moves.iter().map(|&(joint, from, to)| {
            (to - from).abs() / self.robot.joints[joint].kind.pick(STRIDE, STRIDE / 10.0)
        });
        let count = strides.fold(0.0, f64::max).ceil().min(MOST_STRIDES);
        for stride in (0..count as usize).rev() {
            for &(joint, from, to) in &moves {
                self.positions[joint] = to + (from - to) * stride as f64 / count;
            }
            self.close();
        }
    }

    /// How far each passive joint moves per unit of each of the robot's other joints.
    pub fn transmission(&self) -> DMatrix<f64> {
        let mut transmission = self.passive_response(&self.jacobian);
        for &joint in &self.passive {
            transmission.column_mut(joint).fill(0.0);
        }
        transmission
    }

    /// The loop that is furthest from closed for its size, its gap, m, and that size, m.
    pub fn widest_gap(&self) -> Option<(&'a Loop, f64, f64)> {
        let poses = self.robot.link_poses(&self.positions);
        let axes = self.robot.joint_axes(&self.positions, &poses);
        let gaps = self
            .loops
            .iter()
            .flat_map(|&own| own.ties().iter().map(move |tie| (own, tie)));
        let gaps = gaps.map(|(own, tie)| {
            let [a, b] = [0, 1].map(|side| {
                (pose_of(&poses, own.links[side]) * tie.frames[side])
                    .translation
                    .vector
            });
            let size = own
                .joints()
                .map(|on| (axes[on][0] - a).norm())
                .fold(0.0, f64::max);
            (own, (a - b).norm(), size)
        });
        gaps.max_by(|a, b| (a.1 * b.2).total_cmp(&(b.1 * a.2)))
    }

    /// The passive joints that can move while all others stand still.
    pub fn loose_joints(&self) -> Vec<usize> {
        let kept = self.passive_response(&self.jacobian.select_columns(&self.passive));
        let loose = (0..self.passive.len()).filter(|&index| kept[(index, index)] > -0.99);
        loose.map(|index| self.passive[index]).collect()
    }

    /// Whether the joints that are not passive can each move while the others stand still.
    pub fn leaves_others_free(&self) -> bool {
        let passive = self.jacobian.select_columns(&self.passive);
        let left = &self.jacobian + passive * self.passive_response(&self.jacobian);
        left.norm() <= 1e-2 * self.jacobian.norm()
    }

    /// The least motion of the passive joints that undoes each column of `gaps`.
    fn passive_response(&self, gaps: &DMatrix<f64>) -> DMatrix<f64> {
        let jacobian = self.jacobian.select_columns(&self.passive);
        let mut normal = jacobian.tr_mul(&jacobian);
        let damping = DAMPING * normal.iter().fold(1e-12, |most, entry| entry.max(most));
        for index in 0..self.passive.len() {
            normal[(index, index)] += damping;
        }
        let pull = -jacobian.tr_mul(gaps);
        match normal.cholesky() {
            Some(factor) => factor.solve(&pull),
            None => DMatrix::zeros(pull.nrows(), pull.ncols()),
        }
    }

    /// Gauss–Newton from the present positions.
    fn close(&mut self) {
        for _ in 0..MOST_ROUNDS {
            self.measure();
            let gaps = DMatrix::from_column_slice(self.gaps.len(), 1, self.gaps.as_slice());
            let step = self.passive_response(&gaps);
            let length = step.iter().fold(0.0, |most, own| own.abs().max(most));
            let share = (3.0 * STRIDE / length).min(1.0);
            for (&joint, change) in self.passive.iter().zip(&step) {
                self.positions[joint] += share * change;
            }
            if length < SETTLED {
                break;
            }
        }
    }

    fn measure(&mut self) {
        let poses = self.robot.link_poses(&self.positions);
        let axes = self.robot.joint_axes(&self.positions, &poses);
        let mut row = 0;
        for (own, tie) in self
            .loops
            .iter()
            .flat_map(|own| own.ties().iter().map(move |tie| (own, tie)))
        {
            let ends = [0, 1].map(|side| pose_of(&poses, own.links[side]) * tie.frames[side]);
            let gap = ends[0].translation.vector - ends[1].translation.vector;
            self.gaps.fixed_rows_mut::<3>(row).copy_from(&gap);
            if let Some(scale) = tie.torque_scale {
                let turn = (ends[0].rotation * ends[1].rotation.inverse()).scaled_axis();
                self.gaps
                    .fixed_rows_mut::<3>(row + 3)
                    .copy_from(&(turn * scale / 2.0));
            }
            for ((joints, end), sign) in own.sides.iter().zip(ends).zip([1.0, -1.0]) {
                for &joint in joints {
                    let ([origin, axis], kind) = (axes[joint], self.robot.joints[joint].kind);
                    let travel = kind.pick(axis.cross(&(end.translation.vector - origin)), axis);
                    self.jacobian
                        .fixed_view_mut::<3, 1>(row, joint)
                        .copy_from(&(travel * sign));
                    if let Some(scale) = tie.torque_scale {
                        let turn = kind.pick(axis, Vector3::zeros()) * (sign * scale / 2.0);
                        self.jacobian
                            .fixed_view_mut::<3, 1>(row + 3, joint)
                            .copy_from(&turn);
                    }
                }
            }
            row += tie.rows();
        }
        for (row, mimic) in (row..).zip(&self.mimics) {
            let wanted = mimic.offset + mimic.ratio * self.positions[mimic.leader];
            self.gaps[row] = self.positions[mimic.follower] - wanted;
            self.jacobian[(row, mimic.follower)] = 1.0;
            self.jacobian[(row, mimic.leader)] = -mimic.ratio;
        }
    }
}

fn pose_of(poses: &[Isometry3<f64>], link: Option<usize>) -> Isometry3<f64> {
    link.map_or(Isometry3::identity(), |link| poses[link])
}

/// Moves the joints that mimics and loops drive to where the others in `pose` put them.
pub fn complete_pose(robot: &Articulation, pose: &mut [f64]) {
    for mimic in robot.mimics.iter().flat_map(|_| &robot.mimics) {
        pose[mimic.follower] = mimic.offset + mimic.ratio * pose[mimic.leader];
    }
    let all: Vec<usize> = (0..pose.len()).collect();
    let follows = |&joint: &usize| {
        let leaders = std::iter::successors(Some(joint), |&own| Some(robot.mimic_of(own)?.leader));
        leaders.take(pose.len()).any(|own| robot.follows_loop(own))
    };
    let passive: Vec<usize> = all.iter().copied().filter(follows).collect();
    if !passive.is_empty() {
        let mut linkage = Linkage::new(robot, &all, passive);
        linkage.move_to(pose.iter().copied().enumerate());
        pose.copy_from_slice(&linkage.positions);
    }
}
