//! An IMU's readings against gravity and against one another.

use nalgebra::{Quaternion, UnitQuaternion, Vector3};

use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::model::{BodyChannels, Recording};
use crate::signal::{median, median_step, rms};

fn vector_at(series: &[Vec<f64>; 3], row: usize) -> Vector3<f64> {
    series.each_ref().map(|own| own[row]).into()
}

fn rotation_at(body: &BodyChannels, row: usize) -> Option<UnitQuaternion<f64>> {
    let [x, y, z, w] = body.orientation.as_ref()?.each_ref().map(|own| own[row]);
    UnitQuaternion::try_new(Quaternion::new(w, x, y, z), 1e-9)
}

/// A robot that hangs or stands feels gravity most of the time, and feels it upward.
pub fn accelerometer(recording: &Recording) -> Option<Diagnostic> {
    recording.bodies.iter().find_map(|body| {
        let (name, force) = (&body.name, body.specific_force.as_ref()?);
        let rows = 0..recording.time.len();
        let size = median(rows.clone().map(|row| vector_at(force, row).norm()));
        if !(5.0..20.0).contains(&size) {
            let message = format!("the accelerometer of `{name}` typically reads {} m/s², where gravity alone gives 9.81", rounded(size, 3));
            let remedy = "give it in m/s² with gravity left in, or write `ignore_signals: imu` in a mapping";
            return Some(Diagnostic::warning(Code::LikelyUnit, message).remedy(remedy));
        }
        let turned = rows.filter_map(|row| Some(rotation_at(body, row)? * vector_at(force, row)));
        let up = turned.sum::<Vector3<f64>>().try_normalize(1e-9)?;
        (up.z < 0.9).then(|| {
            let message = format!(
                "turned by its orientation, the accelerometer of `{name}` points {}° from straight up",
                rounded(up.z.clamp(-1.0, 1.0).acos().to_degrees(), 3)
            );
            Diagnostic::warning(Code::Orientation, message)
                .remedy("check that the quaternion is x, y, z, w in a world with z up, and that the accelerometer reads +9.81 upward at rest")
        })
    })
}

/// The gyroscope against the change of orientation, over tenths of a second.
pub fn gyroscope(recording: &Recording) -> Option<Diagnostic> {
    let time = &recording.time;
    let rows = (0.1 / median_step(time)).clamp(1.0, 1e6) as usize;
    recording.bodies.iter().find_map(|body| {
        let rate = body.angular_velocity.as_ref()?;
        let turns = (rows..time.len()).step_by(rows).filter_map(|end| {
            let turned = rotation_at(body, end - rows)?.inverse() * rotation_at(body, end)?;
            let steps = (end - rows..end).map(|row| (vector_at(rate, row) + vector_at(rate, row + 1)) / 2.0 * (time[row + 1] - time[row]));
            Some((turned.scaled_axis(), steps.sum::<Vector3<f64>>()))
        });
        let turns: Vec<_> = turns.collect();
        // A turn counts only if it stands out from the change between two samples, which noise gives too.
        let noise = rms((1..time.len()).filter_map(|row| Some(rotation_at(body, row - 1)?.angle_to(&rotation_at(body, row)?))));
        let turned = rms(turns.iter().map(|(turned, _)| turned.norm()));
        let error = rms(turns.iter().map(|(turned, summed)| (turned - summed).norm()));
        (turned > (2.0 * noise).max(0.005) && error > 0.7 * turned).then(|| {
            let message = format!("the gyroscope of `{}` does not agree with the change of its orientation", body.name);
            Diagnostic::warning(Code::Orientation, message)
                .remedy("check that it is in rad/s and in the body's axes, and that the quaternion is x, y, z, w")
        })
    })
}
