//! White noise of joint sensors.

use std::str::FromStr;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::model::Recording;

/// Standard deviations per sample, in SI units: of position, and maybe of velocity and effort.
#[derive(Clone, Debug, PartialEq)]
pub struct Noise(Vec<f64>);

/// Reads `POSITION[,VELOCITY[,EFFORT]]`.
impl FromStr for Noise {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let deviation = |text: &str| {
            text.trim()
                .parse()
                .ok()
                .filter(|own| (1e-9..=1e9).contains(own))
        };
        let deviations: Option<Vec<f64>> = text.split(',').map(deviation).collect();
        (deviations.filter(|all| all.len() <= 3).map(Self))
            .ok_or("expected up to three deviations from 1e-9 to 1e9, as in 0.0001,0.005")
    }
}

impl Noise {
    pub fn deviations(&self) -> &[f64] {
        &self.0
    }

    pub fn add_to(&self, recordings: &mut [Recording], seed: u64) {
        let mut random = StdRng::seed_from_u64(seed);
        for joint in recordings.iter_mut().flat_map(|own| &mut own.joints) {
            let signals = [
                Some(&mut joint.position),
                joint.velocity.as_mut(),
                joint.effort.as_mut(),
            ];
            for (series, deviation) in signals.into_iter().zip(&self.0) {
                for value in series.into_iter().flatten() {
                    *value += deviation * random.sample::<f64, _>(StandardNormal);
                }
            }
        }
    }
}
