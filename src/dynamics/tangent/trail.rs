//! What the leading candidate leaves for those that follow it.

use std::rc::Rc;

use crate::dynamics::constraint::Touch;
use crate::dynamics::rigid::Movement;

/// One joint in one substep.
#[derive(Clone, Copy)]
pub struct JointPrint {
    pub position: f64,
    pub velocity: f64,
    /// As the constraints were solved, with all damping explicit.
    pub trial_acceleration: f64,
    pub acceleration: f64,
    /// What actuators, passive terms and constraints applied together.
    pub effort: f64,
    /// The viscous friction and the drive's damping, as far as they were implicit.
    pub damping: f64,
    /// 1 if the drive's damping was, and 0 if it is explicit or saturated.
    pub drive_share: f64,
}

/// Where a constraint's effort lay.
#[derive(Clone, Copy)]
pub enum Regime {
    Low,
    High,
    /// Between its bounds, with the row's weight and the trial acceleration along it.
    Free {
        weight: f64,
        acceleration: f64,
    },
}

/// The derivatives of the efforts that the rigid bodies need.
#[derive(Default)]
pub struct Slopes {
    /// For each entry of the mass matrix's sparsity: of its row's effort by its column's position and
    /// velocity, and then the same the other way round.
    pub by_state: Vec<[f64; 4]>,
    /// Of each node's effort, by the vector against gravity. Empty if no candidate is tilted.
    pub by_up: Vec<[f64; 3]>,
}

/// One substep.
#[derive(Default)]
pub struct Footprint {
    pub joints: Vec<JointPrint>,
    pub touches: Vec<Touch>,
    /// One for each constraint's row.
    pub regimes: Vec<Regime>,
    /// Of the mass matrix with the weights of free rows. Empty if there are none.
    pub trial_factors: Vec<f64>,
    /// Of the mass matrix with implicit damping.
    pub factors: Vec<f64>,
    /// At the two accelerations. Empty if all candidates have the same masses.
    pub trial_movement: Movement,
    pub movement: Movement,
    pub slopes: Rc<Slopes>,
}

/// The substeps that are still to be followed, by their number in the window.
#[derive(Default)]
pub struct Trail {
    /// Those beyond `kept` are only there for their memory.
    prints: Vec<Footprint>,
    kept: usize,
    forgotten: usize,
}

impl Trail {
    #[inline(always)]
    pub fn at(&self, substep: usize) -> &Footprint {
        &self.prints[substep - self.forgotten]
    }

    /// Room for the next, with anything in it.
    pub fn add(&mut self) -> &mut Footprint {
        if self.kept == self.prints.len() {
            self.prints.push(Footprint::default());
        }
        self.kept += 1;
        &mut self.prints[self.kept - 1]
    }

    pub fn latest(&mut self, count: usize) -> &mut [Footprint] {
        &mut self.prints[self.kept - count..self.kept]
    }

    pub fn forget_before(&mut self, substep: usize) {
        let count = substep - self.forgotten;
        for index in count..self.kept {
            self.prints.swap(index - count, index);
        }
        (self.kept, self.forgotten) = (self.kept - count, substep);
    }
}
