//! A source of telemetry, thinned for the plot that chunks are dragged out on.

use serde_json::{Value, json};

use crate::model::{Articulation, BodyChannels, Channels, Recording};
use crate::run::Source;
use crate::telemetry::{self, LoadOptions};

/// Of all of a source's recordings together. Each gives two points.
const BUCKETS: usize = 1500;

/// A source that cannot be matched to the robot still has names to map.
pub fn of(source: &Source, robot: &Articulation) -> Value {
    let options = LoadOptions {
        robot: Some(robot),
        mapping: source.mapping.as_deref(),
        episodes: &source.episodes,
        command_alignment_seconds: source.command_alignment_seconds.unwrap_or(0.0),
    };
    let (telemetry, names) = telemetry::load_and_name(&source.path, &options);
    let telemetry = match telemetry {
        Ok(telemetry) => telemetry,
        Err(error) => {
            let suggested = telemetry::suggested_joints(&names, robot);
            return json!({"names": names, "suggested": suggested, "findings": [error.diagnostic()]});
        }
    };
    let (quality, doubts) = telemetry.check_quality(robot);
    let all = &telemetry.recordings;
    // Episodes each start again at zero, so only the first of them is drawn.
    let follows = |pair: &&[Recording]| pair[1].time.first() > pair[0].time.last();
    let drawn = &all[..=all.windows(2).take_while(follows).count()];
    let samples: usize = drawn.iter().map(|recording| recording.time.len()).sum();
    let size = samples.div_ceil(BUCKETS).max(2);
    let series = |pick: &dyn Fn(&Recording) -> Option<&[f64]>| -> Vec<f64> {
        // Between two recordings there is a point without a value, which breaks the line.
        let part = |recording: &Recording| match pick(recording) {
            Some(values) => thinned(values, size),
            None => thinned(&vec![f64::NAN; recording.time.len()], size),
        };
        drawn.iter().map(part).collect::<Vec<_>>().join(&f64::NAN)
    };
    let mut time = series(&|recording| Some(&recording.time));
    for gap in 1..time.len() - 1 {
        if time[gap].is_nan() {
            time[gap] = time[gap - 1].midpoint(time[gap + 1]);
        }
    }
    let joints = drawn[0].joints.iter().map(|joint| {
        json!({
            "name": joint.name,
            "position": series(&|r| Some(&r.joint(&joint.name)?.position)),
        })
    });
    let tracked = drawn[0].bodies.iter().filter(|body| body.pose.is_some());
    let bodies = tracked.map(|BodyChannels { name, .. }| {
        let along = |axis: usize| {
            series(&|recording| {
                let body = recording.bodies.iter().find(|body| body.name == *name)?;
                Some(&body.pose.as_ref()?[axis])
            })
        };
        json!({"name": name, "place": ([0, 1, 2].map(along))})
    });
    let findings = [&telemetry.findings[..], &doubts].concat();
    json!({
        "names": names,
        "findings": findings,
        "motion": {
            "seconds": quality.duration_seconds,
            "rate_hz": quality.rate_hz,
            "undrawn_episodes": all.len() - drawn.len(),
            "signals": signals(&drawn[0]),
            "time": time,
            "joints": joints.collect::<Vec<_>>(),
            "bodies": bodies.collect::<Vec<_>>(),
        },
    })
}

/// What it has beside positions, in words.
fn signals(recording: &Recording) -> Vec<&'static str> {
    let any = |has: fn(&Channels) -> bool| recording.joints.iter().any(has);
    let is_imu = |own: &BodyChannels| {
        own.orientation.is_some() || own.angular_velocity.is_some() || own.specific_force.is_some()
    };
    let all = [
        ("velocity", any(|own| own.velocity.is_some())),
        ("effort", any(|own| own.effort.is_some())),
        ("command", any(|own| own.command.is_some())),
        (
            "velocity command",
            any(|own| own.velocity_command.is_some()),
        ),
        ("feedforward", any(|own| own.effort_command.is_some())),
        ("gains", any(|own| own.kp.is_some() || own.kd.is_some())),
        ("an IMU", recording.bodies.iter().any(is_imu)),
    ];
    all.into_iter()
        .filter_map(|(name, is_there)| is_there.then_some(name))
        .collect()
}

/// The least and the greatest of each `size` values, in the order in which they come.
fn thinned(values: &[f64], size: usize) -> Vec<f64> {
    let extremes = |bucket: &[f64]| {
        let by_value = |a: &usize, b: &usize| bucket[*a].total_cmp(&bucket[*b]);
        let low = (0..bucket.len()).min_by(by_value).unwrap_or(0);
        let high = (0..bucket.len()).max_by(by_value).unwrap_or(0);
        let both = [bucket[low.min(high)], bucket[low.max(high)]];
        both.into_iter().take(bucket.len())
    };
    values.chunks(size).flat_map(extremes).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn thinning_keeps_peaks_in_their_order() {
        let values = [0.0, 9.0, 1.0, -4.0, 2.0, 1.0, 3.0, 2.0, 5.0];
        assert_eq!(super::thinned(&values, 4), [9.0, -4.0, 1.0, 3.0, 5.0]);
    }
}
