//! Filters, spectra, resampling and statistics, on plain series of numbers.

mod filter;
mod held;
mod lag;
mod noise;
mod regression;
mod spectrum;
mod statistics;

pub use filter::{
    HIGHEST_CUTOFF, choose_cutoff, delayed, denoised, derivative, low_pass, resample,
};
pub use held::denoised_readings;
pub use lag::lag;
pub use noise::white_noise_variance;
pub use regression::Regression;
pub use spectrum::Spectrum;
pub use statistics::{
    column, deviation, extremes, lowest, mean, median, median_step, random_stream, rms, slope,
    span, student_95,
};
