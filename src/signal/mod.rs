//! Filters, spectra, resampling and statistics, on plain series of numbers.

mod filter;
mod noise;
mod spectrum;
mod statistics;

pub use filter::{HIGHEST_CUTOFF, choose_cutoff, low_pass, resample};
pub use noise::white_noise_variance;
pub use spectrum::Spectrum;
pub use statistics::{column, deviation, extremes, lowest, mean, random_stream, rms, student_95};
