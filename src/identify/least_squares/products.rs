//! Sums the rows of a Jacobian into AᵀA as they arrive, so that it is never held whole.
//!
//! A's first column is the first candidate's weighted residuals, and the others are the other
//! candidates' changes in them. Those changes are smooth, so neighbouring samples are pooled into one
//! row, which is nearly the same least-squares problem at a fraction of the work.

use nalgebra::DMatrix;

use super::dense::add_lower_product;
use crate::dynamics::Block;
use crate::identify::residual::ResidualBlock;

/// s of samples that make one row. Motion up to 15 Hz keeps 93% of its information.
const POOLED: f64 = 0.01;
/// From so many candidates on, multiplying would take longer than replaying, and pools are twice as long.
const WIDE: usize = 200;
/// So many rows are multiplied at a time.
const BATCH: usize = 256;

/// How one channel's residuals count.
#[derive(Clone, Copy)]
pub struct Weighting {
    pub weight: f64,
    /// Beyond this size they count linearly.
    pub threshold: f64,
}

pub struct Products<'a> {
    block: &'a ResidualBlock<'a>,
    weightings: &'a [Weighting],
    /// The candidates.
    width: usize,
    /// Of the whole block.
    folds: usize,
    /// The samples in a full pool, and in the present one.
    pool: (usize, usize),
    /// For each channel, the weighted sum of its rows in the pool, and the sum of their weights.
    sums: Vec<f64>,
    weights: Vec<f64>,
    /// Finished rows that are yet to be multiplied.
    rows: Vec<f64>,
    /// Of the residuals themselves in the last fold, which pooling would lessen.
    squares: f64,
    /// By fold.
    products: Vec<(usize, DMatrix<f64>)>,
}

impl<'a> Products<'a> {
    pub fn new(
        block: &'a ResidualBlock,
        weightings: &'a [Weighting],
        width: usize,
        folds: usize,
    ) -> Self {
        let pooled = match width {
            _ if block.conditioning.has_contact => 0.0,
            ..WIDE => POOLED,
            WIDE.. => 2.0 * POOLED,
        };
        Self {
            block,
            weightings,
            width,
            folds,
            pool: (((1.01 * pooled / block.interval) as usize).max(1), 0),
            sums: vec![0.0; weightings.len() * width],
            weights: vec![0.0; weightings.len()],
            rows: Vec::new(),
            squares: 0.0,
            products: Vec::new(),
        }
    }

    pub fn add(&mut self, output: &Block) {
        let (channels, width) = (self.weightings.len(), self.width);
        for (sample, values) in output
            .samples
            .clone()
            .zip(output.values.chunks(channels * output.stride))
        {
            let fold = sample * self.folds / self.block.samples();
            if self.products.last().is_none_or(|last| last.0 != fold) {
                self.close_fold();
                self.products.push((fold, DMatrix::zeros(width, width)));
            }
            let measured = &self.block.measured[sample * channels..];
            for (channel, own) in self
                .weightings
                .iter()
                .enumerate()
                .filter(|own| own.1.weight > 0.0)
            {
                let row = &values[channel * output.stride..][..width];
                let (predicted, residual) = (row[0], row[0] - measured[channel]);
                let is_outlier = residual.abs() > own.threshold;
                let weight = own.weight
                    * if is_outlier {
                        own.threshold / residual.abs()
                    } else {
                        1.0
                    };
                let sums = &mut self.sums[channel * width..][..width];
                for (sum, value) in sums.iter_mut().zip(row) {
                    *sum += weight * (value - predicted);
                }
                sums[0] += weight * residual;
                self.weights[channel] += weight;
                self.squares += weight * residual * residual;
            }
            self.pool.1 += 1;
            if self.pool.1 == self.pool.0 {
                self.close_pool();
                if self.rows.len() >= BATCH * width {
                    self.multiply();
                }
            }
        }
    }

    /// AᵀA for each fold that has had a sample.
    pub fn finish(mut self) -> Vec<(usize, DMatrix<f64>)> {
        self.close_fold();
        self.products
    }

    fn close_pool(&mut self) {
        for (sums, weight) in self.sums.chunks_mut(self.width).zip(&mut self.weights) {
            if *weight > 0.0 {
                let scale = std::mem::take(weight).sqrt().recip();
                self.rows
                    .extend(sums.iter_mut().map(|sum| scale * std::mem::take(sum)));
            }
        }
        self.pool.1 = 0;
    }

    fn multiply(&mut self) {
        if let Some((_, product)) = self.products.last_mut() {
            add_lower_product(product.as_view_mut(), 1.0, &self.rows, self.width);
        }
        self.rows.clear();
    }

    fn close_fold(&mut self) {
        self.close_pool();
        self.multiply();
        if let Some((_, product)) = self.products.last_mut() {
            product.fill_upper_triangle_with_lower_triangle();
            product[(0, 0)] = std::mem::take(&mut self.squares);
        }
    }
}
