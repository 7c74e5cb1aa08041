//! Linear least squares on a few series and a constant.

use nalgebra::{DMatrix, DVector};

use super::statistics::{mean, rms};

pub struct Regression {
    /// The series without their means, as columns.
    design: DMatrix<f64>,
    inverse: DMatrix<f64>,
}

fn centred(values: &[f64]) -> DVector<f64> {
    DVector::from_column_slice(values).add_scalar(-mean(values.iter().copied()))
}

impl Regression {
    /// `None` with fewer than ten samples for each series. Series that repeat one another share
    /// their coefficient.
    pub fn on(series: &[Vec<f64>]) -> Option<Self> {
        let columns: Vec<DVector<f64>> = series.iter().map(|own| centred(own)).collect();
        if series.first()?.len() < 10 * series.len()
            || series.iter().flatten().any(|v| !v.is_finite())
        {
            return None;
        }
        let design = DMatrix::from_columns(&columns);
        let sizes = columns.iter().map(|column| 1.0 / column.norm().max(1e-150));
        let scales = DMatrix::from_diagonal(&DVector::from_iterator(columns.len(), sizes));
        let scaled = &design * &scales;
        let normal = scaled
            .tr_mul(&scaled)
            .try_svd(true, true, f64::EPSILON, 1000)?;
        let inverse = scales * normal.pseudo_inverse(1e-10).ok()? * scaled.transpose();
        Some(Self { design, inverse })
    }

    /// One for each series.
    pub fn coefficients(&self, target: &[f64]) -> DVector<f64> {
        &self.inverse * centred(target)
    }

    pub fn residuals(&self, target: &[f64]) -> Vec<f64> {
        (centred(target) - &self.design * self.coefficients(target))
            .data
            .into()
    }

    /// The mean square of the residuals.
    pub fn unexplained(&self, target: &[f64]) -> f64 {
        rms(self.residuals(target)).powi(2)
    }
}
