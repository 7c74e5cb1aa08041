//! Shares of a range that spread evenly, however few are drawn.

/// Enough for the most members of an ensemble.
const LEVELS: u32 = 17;

/// SplitMix64's finaliser, folded over the words.
fn hash(words: [u64; 4]) -> u64 {
    words.into_iter().fold(0, |state: u64, word| {
        let mut x = (state ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
        x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ x >> 31
    })
}

/// A number from 0 to 1 for one member. The first 2ᵏ members take one from each of 2ᵏ equal
/// parts, in an order of the dimension's own: a shuffled and scrambled van der Corput sequence.
pub fn share(seed: u64, dimension: usize, member: usize) -> f64 {
    let (dimension, member) = (dimension as u64, member as u64);
    let random = |purpose: u32, key| hash([seed, dimension, purpose.into(), key]);
    let mut digits = 0;
    for level in 0..LEVELS {
        let shuffle = random(2 * level, member >> (level + 1));
        let scramble = random(2 * level + 1, digits);
        digits = digits << 1 | (member >> level ^ shuffle ^ scramble) & 1;
    }
    let within = (random(2 * LEVELS, member) >> 32) as f64 / 2f64.powi(32);
    (digits as f64 + within) / f64::from(1 << LEVELS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signal::mean;

    #[test]
    fn few_members_fill_the_range_and_dimensions_are_unrelated() {
        for (seed, count) in [(0, 4), (1, 8), (2, 64)] {
            let part = |member| (share(seed, 3, member) * count as f64) as usize;
            let mut parts: Vec<usize> = (0..count).map(part).collect();
            parts.sort_unstable();
            assert!(parts.into_iter().eq(0..count));
        }
        for other in 1..10 {
            let product = |member| (share(0, 0, member) - 0.5) * (share(0, other, member) - 0.5);
            let correlation = 12.0 * mean((0..4000).map(product));
            assert!(correlation.abs() < 0.08, "{correlation}");
        }
    }
}
