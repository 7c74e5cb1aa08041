//! Exact gradients of a cost by every coefficient, for the price of a few replays.
//!
//! A replay keeps only its states. Going back, each step is then recorded, swept and forgotten,
//! so the tape never holds more than the set-up and one step.

use std::array::from_fn;
use std::ops::Range;

use super::coefficients::{Coefficients, Row, pack};
use super::inverse::{Inverter, Motion};
use super::math::tape::{LANES, Lanes, Tape, Taped};
use super::mechanism::Mechanism;
use super::output::Efforts;
use super::window::Window;

/// How many candidates one pass takes.
pub const GRADIENT_LANES: usize = LANES;

/// Given a sample, a row of its outputs and the value there, the cost's derivative by that value.
pub type Slope<'a> = &'a dyn Fn(usize, usize, f64) -> f64;

fn as_inputs<'a>(tape: &'a Tape, candidates: &[Coefficients]) -> Vec<Row<Taped<'a>>> {
    let rows = pack::<Taped>(tape, candidates).into_iter();
    rows.map(|row| row.map(&mut |value| tape.input(value.value)))
        .collect()
}

/// Finishes the sweep, and gives each candidate's gradient in the layout of its coefficients.
fn gradients(tape: &Tape, rows: &[Row<Taped>], count: usize) -> Vec<Coefficients> {
    tape.sweep(1);
    (0..count)
        .map(|lane| Coefficients::of_rows(rows, |input| tape.derivative(input)[lane]))
        .collect()
}

impl Window<'_> {
    /// For at most [`GRADIENT_LANES`] candidates, none of which has a network for a controller.
    pub fn gradient(&self, candidates: &[Coefficients], slope: Slope) -> Vec<Coefficients> {
        let tape = &Tape::new();
        let step_of = |sample: usize| self.schedule.step_of(sample).0;
        let steps = step_of(self.samples.start)..=step_of(self.samples.end - 1);

        // Constants leave nothing on the tape.
        let mut forward = self.simulator::<Taped>(tape, pack(tape, candidates));
        let mut states: Vec<Vec<Lanes>> = Vec::new();
        for _ in steps.clone() {
            states.push(forward.state.numbers().map(|number| number.value).collect());
            forward.step(false);
        }

        let rows = as_inputs(tape, candidates);
        let mut simulator = self.simulator(tape, rows.clone());
        let (mark, signals) = (tape.mark(), self.signals());
        let mut samples = (self.first_output..self.samples.end).rev().peekable();
        let mut later: Vec<Lanes> = Vec::new();
        for (step, state) in steps.rev().zip(states.into_iter().rev()) {
            let before: Vec<Taped> = state.into_iter().map(|value| tape.input(value)).collect();
            for (number, &input) in simulator.state.numbers().zip(&before) {
                *number = input;
            }
            simulator.step = step;
            simulator.step(true);
            for (number, &derivative) in simulator.state.numbers().zip(&later) {
                tape.seed(*number, derivative);
            }
            while let Some(sample) = samples.next_if(|&sample| step_of(sample) == step) {
                for node in 0..rows.len() {
                    let outputs = simulator.output(node, self.schedule.instants[sample].fract());
                    for (row, &output) in (node * signals..).zip(&outputs[..signals]) {
                        tape.seed(
                            output,
                            from_fn(|lane| slope(sample, row, output.value[lane])),
                        );
                    }
                }
            }
            tape.sweep(mark);
            later = before.iter().map(|&input| tape.derivative(input)).collect();
            tape.rewind(mark);
        }
        gradients(tape, &rows, candidates.len())
    }
}

impl Motion {
    /// The same for a cost of the efforts that this motion takes.
    pub fn gradient(
        &self,
        mechanism: &Mechanism,
        samples: Range<usize>,
        efforts: Efforts,
        candidates: &[Coefficients],
        slope: Slope,
    ) -> Vec<Coefficients> {
        let tape = &Tape::new();
        let rows = as_inputs(tape, candidates);
        let mut inverter = Inverter::new(tape, mechanism, rows.clone());
        let mark = tape.mark();
        for sample in samples {
            inverter.update(mechanism, self, sample, efforts);
            for (row, &effort) in inverter.efforts().iter().enumerate() {
                tape.seed(
                    effort,
                    from_fn(|lane| slope(sample, row, effort.value[lane])),
                );
            }
            tape.sweep(mark);
            tape.rewind(mark);
        }
        gradients(tape, &rows, candidates.len())
    }
}
