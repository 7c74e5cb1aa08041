//! Rigid-body dynamics in each node's own frame: Newton–Euler for efforts, and composite bodies
//! for the mass matrix.

use nalgebra::Vector3;

use super::coefficients::{Row, body, slot, vector};
use super::mechanism::{Mechanism, Node};
use super::real::Real;
use super::vector::{Angle, Body, Vec3, Wrench};

/// A node's frame in its parent's, at the present position.
#[derive(Clone, Copy)]
struct Frame<R> {
    twist: Option<Angle<R>>,
    offset: Option<Vec3<R>>,
    tilt: Angle<R>,
    turn: Angle<R>,
}

impl<R: Real> Frame<R> {
    #[inline(always)]
    fn untwisted(&self, v: Vec3<R>) -> Vec3<R> {
        match self.twist {
            Some(twist) => v.back_about_z(twist),
            None => v,
        }
    }

    #[inline(always)]
    fn unturned(&self, v: Vec3<R>) -> Vec3<R> {
        v.back_about_x(self.tilt).back_about_z(self.turn)
    }

    #[inline(always)]
    fn wrench_in_parent(&self, wrench: Wrench<R>) -> Wrench<R> {
        let mut force = wrench.force.about_z(self.turn).about_x(self.tilt);
        let mut moment = wrench.moment.about_z(self.turn).about_x(self.tilt);
        if let Some(offset) = self.offset {
            moment = moment.plus_cross(offset, force);
        }
        if let Some(twist) = self.twist {
            (force, moment) = (force.about_z(twist), moment.about_z(twist));
        }
        Wrench { force, moment }
    }

    #[inline(always)]
    fn body_in_parent(&self, body: Body<R>) -> Body<R> {
        let mut body = body.about_z(self.turn).about_x(self.tilt);
        if let Some(offset) = self.offset {
            body = body.shifted(offset);
        }
        if let Some(twist) = self.twist {
            body = body.about_z(twist);
        }
        body
    }
}

/// How a node's frame moves, in that frame.
#[derive(Clone, Copy)]
struct Motion<R> {
    spin: Vec3<R>,
    spin_rate: Vec3<R>,
    /// Of the origin, less gravity.
    acceleration: Vec3<R>,
}

/// Whose weight [`Rigid::add_weight`] holds up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Weight {
    /// The candidate's whole mass.
    Whole,
    /// The part of it that gravity does not act on.
    Lifted,
    /// What the untuned asset weighs.
    Nominal,
}

pub(super) struct Rigid<R> {
    frames: Vec<Frame<R>>,
    /// Against gravity, m/s², in the frame of a node without a parent before its turn.
    up: Vec<Vec3<R>>,
    motions: Vec<Motion<R>>,
    bodies: Vec<Body<R>>,
    /// Scratch: a wrench and a direction per node.
    wrenches: Vec<Wrench<R>>,
    directions: Vec<Vec3<R>>,
    /// What each joint transmits, after [`Self::inverse_dynamics`] with accelerations.
    pub loads: Vec<Wrench<R>>,
    /// With armature, in the mechanism's sparsity, after [`Self::update_mass_matrix`].
    pub mass_matrix: Vec<R>,
}

#[inline(always)]
fn along_axis<R: Real>(node: &Node, wrench: &Wrench<R>) -> R {
    if node.slides() {
        wrench.force.z
    } else {
        wrench.moment.z
    }
}

impl<R: Real> Rigid<R> {
    pub fn new(token: R::Token, mechanism: &Mechanism) -> Self {
        let (size, zero) = (mechanism.size(), R::splat(token, 0.0));
        let none = Vec3::all(zero);
        let frames = mechanism.nodes.iter().map(|node| Frame {
            twist: node.twist.map(|twist| twist.splat(token)),
            offset: node.offset.map(|offset| Vec3::splat(token, &offset)),
            tilt: node.tilt.splat(token),
            turn: Angle::of(node.turn).splat(token),
        });
        let up = |node: &Node| Vec3::splat(token, &(node.from_world * -mechanism.gravity));
        let motion = Motion {
            spin: none,
            spin_rate: none,
            acceleration: none,
        };
        let wrench = Wrench {
            force: none,
            moment: none,
        };
        Self {
            frames: frames.collect(),
            up: mechanism.nodes.iter().map(up).collect(),
            motions: vec![motion; size],
            bodies: vec![body(&[zero; slot::COUNT]); size],
            wrenches: vec![wrench; size],
            directions: vec![none; size],
            loads: vec![wrench; size],
            mass_matrix: vec![zero; mechanism.sparsity.entries()],
        }
    }

    /// Sets the position that everything below works at.
    #[inline(always)]
    pub fn place(&mut self, mechanism: &Mechanism, rows: &[Row<R>], position: &[R]) {
        let nodes = mechanism.nodes.iter().zip(&mut self.frames);
        for ((node, frame), (row, &position)) in nodes.zip(rows.iter().zip(position)) {
            if node.slides() {
                let fixed = node.offset.unwrap_or_default();
                let axis = Vector3::new(0.0, -node.tilt.sin, node.tilt.cos);
                let token = position.token();
                let travel = Vec3::splat(token, &axis).scaled(position + row[slot::SLIDE]);
                frame.offset = Some(Vec3::splat(token, &fixed) + travel);
            } else {
                (frame.turn.sin, frame.turn.cos) = (position + row[slot::TURN]).sin_cos();
            }
        }
    }

    /// The efforts that the links need for this motion, without armature. With no
    /// `acceleration` these are the bias efforts: gravity, Coriolis and centrifugal.
    #[inline(always)]
    pub fn inverse_dynamics(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        velocity: &[R],
        acceleration: Option<&[R]>,
        effort: &mut [R],
    ) {
        let size = mechanism.size();
        let (frames, motions) = (&self.frames[..size], &mut self.motions[..size]);
        let (loads, rows, velocity) = (&mut self.loads[..size], &rows[..size], &velocity[..size]);
        let (zero, is_bias) = (velocity[0].like(0.0), acceleration.is_none());

        // Motions from the root to the leaves, and the wrench that each body needs for its own.
        for (index, node) in mechanism.nodes.iter().enumerate() {
            let frame = &frames[index];
            let (mut spin, mut spin_rate, mut linear);
            if is_bias && node.is_pivot() {
                let (first, up) = (
                    vector(&rows[index], slot::BODY + 1),
                    self.up[index].back_about_z(frame.turn),
                );
                loads[index].moment.z = first.cross(up).z;
                motions[index].acceleration = up;
                continue;
            } else if let Some(parent) = node.parent.filter(|_| is_bias && node.on_pivot) {
                let speed = velocity[parent];
                linear = frame.untwisted(motions[parent].acceleration);
                if let Some(offset) = frame.offset {
                    linear.x = linear.x.minus_product(speed * speed, offset.x);
                    linear.y = linear.y.minus_product(speed * speed, offset.y);
                }
                linear = frame.unturned(linear);
                let tilted = frame.tilt.sin * speed;
                spin = Vec3::new(
                    frame.turn.sin * tilted,
                    frame.turn.cos * tilted,
                    frame.tilt.cos * speed,
                );
                spin_rate = Vec3::all(zero);
            } else if let Some(parent) = node.parent {
                spin = frame.untwisted(motions[parent].spin);
                spin_rate = frame.untwisted(motions[parent].spin_rate);
                linear = frame.untwisted(motions[parent].acceleration);
                if let Some(offset) = frame.offset {
                    linear = linear.plus_cross(spin_rate, offset);
                    linear = linear.plus_cross(spin, spin.cross(offset));
                }
                spin = frame.unturned(spin);
                spin_rate = frame.unturned(spin_rate);
                linear = frame.unturned(linear);
            } else {
                (spin, spin_rate) = (Vec3::all(zero), Vec3::all(zero));
                linear = self.up[index].back_about_z(frame.turn);
            }
            let mut speed = velocity[index];
            let driven = match acceleration {
                Some(acceleration) => acceleration[index],
                None => zero,
            };
            if node.slides() {
                speed += speed;
                linear = Vec3::new(
                    linear.x.plus_product(spin.y, speed),
                    linear.y.minus_product(spin.x, speed),
                    linear.z + driven,
                );
            } else {
                spin_rate = Vec3::new(
                    spin_rate.x.plus_product(spin.y, speed),
                    spin_rate.y.minus_product(spin.x, speed),
                    spin_rate.z + driven,
                );
                spin.z += speed;
            }
            motions[index] = Motion {
                spin,
                spin_rate,
                acceleration: linear,
            };
            let body = body(&rows[index]);
            loads[index] = Wrench {
                force: (linear.scaled(body.mass))
                    .plus_cross(spin_rate, body.first)
                    .plus_cross(spin, spin.cross(body.first)),
                moment: (body.tensor_times(spin_rate))
                    .plus_cross(spin, body.tensor_times(spin))
                    .plus_cross(body.first, linear),
            };
        }

        // Each joint also carries what lies beyond it.
        for (index, node) in mechanism.nodes.iter().enumerate().rev() {
            effort[index] = along_axis(node, &loads[index]);
            match node.parent {
                Some(parent) if is_bias && node.on_pivot => {
                    let carried = frames[index].wrench_in_parent(loads[index]).moment.z;
                    loads[parent].moment.z += carried;
                }
                Some(parent) => {
                    let carried = frames[index].wrench_in_parent(loads[index]);
                    loads[parent] += carried;
                }
                None => {}
            }
        }
        if mechanism.lifted {
            self.add_weight(mechanism, rows, Weight::Lifted, -1.0, effort);
        }
    }

    #[inline(always)]
    pub fn update_mass_matrix(&mut self, mechanism: &Mechanism, rows: &[Row<R>]) {
        let (size, sparsity) = (mechanism.size(), &mechanism.sparsity);
        let (bodies, columns) = (&mut self.bodies[..size], &mut self.wrenches[..size]);
        let zero = rows[0][0].like(0.0);
        let (matrix, frames, rows) = (
            &mut self.mass_matrix[..],
            &self.frames[..size],
            &rows[..size],
        );
        for (index, node) in mechanism.nodes.iter().enumerate().rev() {
            if node.is_pivot() {
                // Its children have filled the rest of its column.
                let (mut inertia, mut child) = (body(&rows[index]).diagonal.z, index + 1);
                while child < node.end {
                    inertia += bodies[child].diagonal.z;
                    child = mechanism.nodes[child].end;
                }
                matrix[sparsity.diagonal(index)] = inertia + rows[index][slot::ARMATURE];
                continue;
            }
            // A node's own body, and its children's composite bodies, which are in its frame.
            let mut composite = body(&rows[index]);
            let mut child = index + 1;
            while child < node.end {
                composite += bodies[child];
                child = mechanism.nodes[child].end;
            }
            // The wrench that a unit acceleration of this joint takes.
            let (first, product) = (composite.first, composite.product);
            columns[index] = if node.slides() {
                Wrench {
                    force: Vec3::new(zero, zero, composite.mass),
                    moment: Vec3::new(first.y, -first.x, zero),
                }
            } else {
                Wrench {
                    force: Vec3::new(-first.y, first.x, zero),
                    moment: Vec3::new(product.y, product.x, composite.diagonal.z),
                }
            };
            // The descendants' wrenches have been carried to this frame by now.
            let (frame, depth) = (&frames[index], sparsity.depth(index));
            let below = sparsity
                .row_starts(index..node.end)
                .iter()
                .zip(&mut columns[index..node.end]);
            if let Some(parent) = node.parent.filter(|_| node.on_pivot) {
                let pivot = sparsity.depth(parent);
                for (start, column) in below {
                    matrix[start + depth] = along_axis(node, column);
                    matrix[start + pivot] = frame.wrench_in_parent(*column).moment.z;
                }
                bodies[index].diagonal.z = frame.body_in_parent(composite).diagonal.z;
            } else {
                for (start, column) in below {
                    matrix[start + depth] = along_axis(node, column);
                    *column = frame.wrench_in_parent(*column);
                }
                bodies[index] = frame.body_in_parent(composite);
            }
            matrix[sparsity.diagonal(index)] += rows[index][slot::ARMATURE];
        }
    }

    /// Fills `directions` with one world direction as each node sees it.
    #[inline(always)]
    fn spread(&mut self, mechanism: &Mechanism, token: R::Token, direction: &Vector3<f64>) {
        for (index, node) in mechanism.nodes.iter().enumerate() {
            let frame = &self.frames[index];
            self.directions[index] = frame.unturned(match node.parent {
                Some(parent) => frame.untwisted(self.directions[parent]),
                None => Vec3::splat(token, &(node.from_world * direction)),
            });
        }
    }

    /// Adds `factor` times the efforts that hold a weight up.
    #[inline(always)]
    pub fn add_weight(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        weight: Weight,
        factor: f64,
        effort: &mut [R],
    ) {
        let token = effort[0].token();
        R::scope(
            token,
            #[inline(always)]
            || {
                self.spread(mechanism, token, &(mechanism.gravity * -factor));
                for (index, (node, row)) in mechanism.nodes.iter().zip(rows).enumerate() {
                    let (mass, first) = match weight {
                        Weight::Whole => (row[slot::BODY], vector(row, slot::BODY + 1)),
                        Weight::Lifted => (row[slot::LIFT], vector(row, slot::LIFT + 1)),
                        Weight::Nominal => (
                            R::splat(token, node.nominal.mass),
                            Vec3::splat(token, &(node.nominal.com * node.nominal.mass)),
                        ),
                    };
                    self.wrenches[index] = Wrench {
                        force: self.directions[index].scaled(mass),
                        moment: first.cross(self.directions[index]),
                    };
                }
                for (index, node) in mechanism.nodes.iter().enumerate().rev() {
                    effort[index] += along_axis(node, &self.wrenches[index]);
                    if let Some(parent) = node.parent {
                        let carried = self.frames[index].wrench_in_parent(self.wrenches[index]);
                        self.wrenches[parent] += carried;
                    }
                }
            },
        );
    }

    /// For each joint, the most that a unit force along a world axis accelerates the centre of
    /// mass of either of its links along that axis, 1/kg. `jacobian` is scratch.
    #[inline(always)]
    pub fn linear_responses(
        &mut self,
        mechanism: &Mechanism,
        inverse_mass: &[R],
        jacobian: &mut Vec<(usize, R)>,
        responses: &mut [R],
    ) {
        let (size, token) = (mechanism.size(), inverse_mass[0].token());
        responses.fill(R::splat(token, 0.0));
        for axis in [Vector3::x(), Vector3::y(), Vector3::z()] {
            self.spread(mechanism, token, &axis);
            for (index, node) in mechanism.nodes.iter().enumerate() {
                let ends = [
                    (Some(index), &node.child_centre),
                    (node.parent, &node.parent_centre),
                ];
                for (mut at, centre) in ends {
                    let Some(start) = at else { continue };
                    let mut push = Wrench::at(Vec3::splat(token, centre), self.directions[start]);
                    jacobian.clear();
                    while let Some(joint) = at {
                        jacobian.push((joint, along_axis(&mechanism.nodes[joint], &push)));
                        push = self.frames[joint].wrench_in_parent(push);
                        at = mechanism.nodes[joint].parent;
                    }
                    let mut response = R::splat(token, 0.0);
                    for &(a, lever_a) in jacobian.iter() {
                        for &(b, lever_b) in jacobian.iter() {
                            response = response
                                .plus_product(lever_a * lever_b, inverse_mass[a * size + b]);
                        }
                    }
                    responses[index] = responses[index].max(response);
                }
            }
        }
    }
}
