//! Columns of samples.

use rayon::prelude::*;

/// Central differences, one-sided at the ends.
pub fn differentiate(time: &[f64], values: &[f64]) -> Vec<f64> {
    (0..time.len())
        .map(|sample| {
            let (before, after) = (sample.saturating_sub(1), (sample + 1).min(time.len() - 1));
            (values[after] - values[before]) / (time[after] - time[before])
        })
        .collect()
}

/// Applies `change` to each column of a table that has `size` of them.
pub fn map_columns(
    table: &[f64],
    size: usize,
    change: impl Fn(&[f64]) -> Vec<f64> + Sync,
) -> Vec<f64> {
    let columns: Vec<Vec<f64>> = (0..size)
        .into_par_iter()
        .map(|node| {
            change(
                &table[node..]
                    .iter()
                    .step_by(size)
                    .copied()
                    .collect::<Vec<_>>(),
            )
        })
        .collect();
    (0..columns[0].len())
        .flat_map(|sample| columns.iter().map(move |column| column[sample]))
        .collect()
}
