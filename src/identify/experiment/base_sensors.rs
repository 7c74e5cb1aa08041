//! What the sensors on a robot's base say of its motion.

use std::array::from_fn;

use nalgebra::{Isometry3, Quaternion, UnitQuaternion, Vector3};

use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::dynamics::{BaseInstant, BaseMotion};
use crate::model::{Articulation, BodyChannels, Recording};
use crate::signal::{HIGHEST_CUTOFF, denoised_readings, derivative, mean, median, rms};

/// rad. An orientation and an accelerometer that differ by more on where up is contradict each other.
const CONTRADICTION: f64 = 0.35;
/// rad/s. Slower turning is too near a gyroscope's bias to check it against an orientation.
const TURNING: f64 = 0.05;
/// rad/s. Gyroscopes read up to 2000°/s, and a base that holds a robot turns far more slowly.
const FASTEST_SPIN: f64 = 15.0;

type Vectors = Vec<Vector3<f64>>;

/// A body that is welded to the base.
#[derive(Clone, Copy)]
pub struct Sensor<'a> {
    pub body: &'a BodyChannels,
    /// Its pose in the base's frame.
    pub mount: Isometry3<f64>,
}

/// The sensor that each quantity is taken from.
#[derive(Clone, Copy)]
pub struct BaseSensors<'a> {
    pub orientation: Option<Sensor<'a>>,
    pub position: Option<Sensor<'a>>,
    pub gyroscope: Option<Sensor<'a>>,
    pub accelerometer: Option<Sensor<'a>>,
}

/// Evenly spaced times over a recording, on which signals are filtered.
struct Grid<'a> {
    recording: &'a Recording,
    /// s.
    interval: f64,
    /// As a share of the sample rate.
    highest_cutoff: f64,
}

impl Grid<'_> {
    fn count(&self) -> usize {
        self.recording.time.len()
    }

    fn smooth(&self, series: &[Vec<f64>]) -> Vec<Vec<f64>> {
        denoised_readings(
            &self.recording.time,
            series,
            self.interval,
            self.highest_cutoff,
        )
    }

    /// Three series in a sensor's axes, as vectors in the base's.
    fn vectors(&self, series: &[Vec<f64>], axes: UnitQuaternion<f64>) -> Vectors {
        let smooth = self.smooth(series);
        let vector = |row| axes * Vector3::from_fn(|axis, _| smooth[axis][row]);
        (0..self.count()).map(vector).collect()
    }

    fn rates(&self, vectors: &[Vector3<f64>]) -> Vectors {
        let axis = |axis: usize| vectors.iter().map(|own| own[axis]).collect::<Vec<_>>();
        let rates: [Vec<f64>; 3] = from_fn(|own| derivative(&axis(own), self.interval));
        let vector = |row| Vector3::from_fn(|axis, _| rates[axis][row]);
        (0..self.count()).map(vector).collect()
    }

    fn refuse<T>(&self, message: String, remedy: &str) -> Result<T> {
        Diagnostic::error(Code::BaseMotion, message)
            .file(&self.recording.source)
            .remedy(format!("{remedy}; or pass --fixed-base"))
            .fail()
    }

    /// The base's orientation in the world, and the spin that this has.
    fn attitudes(&self, sensor: Sensor) -> Result<(Vec<UnitQuaternion<f64>>, Vectors)> {
        let body = sensor.body;
        let recorded = (body.pose.as_ref().map(|pose| &pose[3..]))
            .or(body.orientation.as_ref().map(|own| &own[..]))
            .unwrap_or_default();
        let mut series = vec![Vec::new(); 4];
        let mut last = Quaternion::identity();
        for (row, &time) in self.recording.time.iter().enumerate() {
            let read = Quaternion::from(from_fn::<_, 4, _>(|part| recorded[part][row]));
            if (read.norm() - 1.0).abs() > 0.1 {
                let message = format!(
                    "the orientation of `{}` at {} s is a quaternion of length {}",
                    body.name,
                    rounded(time, 6),
                    rounded(read.norm(), 3)
                );
                return self.refuse(message, "give qx, qy, qz, qw of length 1");
            }
            // A quaternion and its negative are one orientation, and sensors jump between them.
            let turn = read.normalize() * sensor.mount.rotation.inverse().into_inner();
            last = if turn.dot(&last) < 0.0 { -turn } else { turn };
            for (series, &part) in series.iter_mut().zip(&last.coords) {
                series.push(part);
            }
        }
        let smooth = self.smooth(&series);
        let rates: Vec<_> = (smooth.iter().map(|own| derivative(own, self.interval))).collect();
        let at = |parts: &[Vec<f64>], row: usize| {
            Quaternion::from(from_fn::<_, 4, _>(|part| parts[part][row]))
        };
        let rows = (0..self.count()).map(|row| {
            let turn = UnitQuaternion::new_normalize(at(&smooth, row));
            (
                turn,
                (turn.conjugate().into_inner() * at(&rates, row)).imag() * 2.0,
            )
        });
        Ok(rows.unzip())
    }

    /// `turning` is the spin that an orientation has.
    fn check_gyroscope(
        &self,
        name: &str,
        spins: &Vectors,
        turning: Option<&Vectors>,
    ) -> Result<()> {
        const REMEDY: &str = "give it in rad/s, in the axes of that link";
        let size = |vectors: &Vectors| rms(vectors.iter().map(Vector3::norm));
        if size(spins) > FASTEST_SPIN {
            let message = format!(
                "the gyroscope of `{name}` reads {} rad/s on average, which looks like degrees",
                rounded(size(spins), 3)
            );
            return self.refuse(message, REMEDY);
        }
        let Some(turning) = turning else {
            return Ok(());
        };
        // Over spans, so that the noise of the orientation's derivative does not count.
        let span = ((0.1 / self.interval) as usize).max(1);
        let means = |vectors: &Vectors| -> Vectors {
            let mean = |own: &[Vector3<f64>]| own.iter().sum::<Vector3<f64>>() / own.len() as f64;
            vectors.chunks(span).map(mean).collect()
        };
        let (spins, turning) = (means(spins), means(turning));
        let gap = rms(spins.iter().zip(&turning).map(|(a, b)| (a - b).norm()));
        let (read, seen) = (size(&spins), size(&turning));
        if gap > TURNING + 0.7 * read.max(seen) {
            let message = format!(
                "the gyroscope of `{name}` reads {} rad/s on average and the orientation turns at {} rad/s, and they differ by {} rad/s",
                rounded(read, 3),
                rounded(seen, 3),
                rounded(gap, 3)
            );
            return self.refuse(
                message,
                &format!("{REMEDY}, and the quaternion as x, y, z, w"),
            );
        }
        Ok(())
    }

    /// `forces` are in the base's frame, and `up` is against gravity in the world's.
    fn check_accelerometer(
        &self,
        name: &str,
        forces: &Vectors,
        attitudes: Option<&[UnitQuaternion<f64>]>,
        up: Vector3<f64>,
    ) -> Result<()> {
        let size = median(forces.iter().map(Vector3::norm));
        if up.norm() > 0.0 && !(0.5..2.0).contains(&(size / up.norm())) {
            let message = format!(
                "the accelerometer of `{name}` usually reads {} m/s², where gravity is {}",
                rounded(size, 3),
                rounded(up.norm(), 3)
            );
            return self.refuse(message, "give it in m/s², with gravity left in");
        }
        let in_world = attitudes.into_iter().flatten().zip(forces);
        let angle = (in_world
            .map(|(turn, force)| turn * force)
            .sum::<Vector3<f64>>())
        .angle(&up);
        if angle > CONTRADICTION {
            let message = format!(
                "the accelerometer of `{name}` and the orientation differ by {}° on where up is",
                rounded(angle.to_degrees(), 2)
            );
            let remedy = "give the orientation as x, y, z, w in the stage's world, and the accelerometer in the link's axes, reading upward at rest";
            return self.refuse(message, remedy);
        }
        Ok(())
    }
}

impl BaseSensors<'_> {
    /// The base's motion, and by how many rad it is tilted on average from how it is authored.
    /// There must be an orientation or an accelerometer.
    pub fn motion(&self, robot: &Articulation, recording: &Recording) -> Result<(BaseMotion, f64)> {
        let count = recording.time.len();
        let interval = recording.duration() / (count - 1) as f64;
        let grid = Grid {
            recording,
            interval,
            // What is faster than the engine's steps would be aliased by them.
            highest_cutoff: HIGHEST_CUTOFF * interval / robot.stepping.timestep,
        };
        let (up, still) = (-robot.gravity, vec![Vector3::zeros(); count]);
        let authored_up = robot.base_rotation().inverse() * up;

        let oriented = self
            .orientation
            .map(|own| grid.attitudes(own))
            .transpose()?;
        let (attitudes, turning) = oriented.unzip();
        let ups: Vectors = match &attitudes {
            Some(attitudes) => attitudes.iter().map(|turn| turn.inverse() * up).collect(),
            None => vec![authored_up; count],
        };

        let gyroscope =
            (self.gyroscope).and_then(|own| Some((own, own.body.angular_velocity.as_ref()?)));
        let spins = match gyroscope {
            Some((sensor, series)) => {
                let spins = grid.vectors(series, sensor.mount.rotation);
                grid.check_gyroscope(&sensor.body.name, &spins, turning.as_ref())?;
                spins
            }
            None => turning.unwrap_or(still.clone()),
        };
        let spin_rates = grid.rates(&spins);

        // What a point of the base has beyond the origin's acceleration.
        let at_lever = |row: usize, sensor: Sensor| {
            let lever = sensor.mount.translation.vector;
            spin_rates[row].cross(&lever) + spins[row].cross(&spins[row].cross(&lever))
        };
        let accelerometer =
            (self.accelerometer).and_then(|own| Some((own, own.body.specific_force.as_ref()?)));
        let track = (self.position).and_then(|own| Some((own, own.body.pose.as_ref()?)));
        let accelerations: Vectors = match (accelerometer, track.zip(attitudes.as_ref())) {
            (Some((sensor, series)), _) => {
                let forces = grid.vectors(series, sensor.mount.rotation);
                grid.check_accelerometer(&sensor.body.name, &forces, attitudes.as_deref(), up)?;
                let own = |row: usize| forces[row] - at_lever(row, sensor) - ups[row];
                (0..count).map(own).collect()
            }
            (None, Some(((sensor, pose), attitudes))) => {
                let places = grid.vectors(&pose[..3], UnitQuaternion::identity());
                let in_world = grid.rates(&grid.rates(&places));
                let own =
                    |row: usize| attitudes[row].inverse() * in_world[row] - at_lever(row, sensor);
                (0..count).map(own).collect()
            }
            (None, None) => still,
        };

        let felt =
            |axis: usize| mean((0..count).map(|row| ups[row][axis] + accelerations[row][axis]));
        let tilt = Vector3::from_fn(|axis, _| felt(axis)).angle(&authored_up);
        let instants = (0..count).map(|row| BaseInstant {
            spin: spins[row],
            spin_rate: spin_rates[row],
            acceleration: accelerations[row],
            leaning: ups[row] - authored_up,
        });
        let motion = BaseMotion {
            interval,
            instants: instants.collect(),
            has_measured_spin: gyroscope.is_some(),
        };
        Ok((motion, tilt))
    }
}
