//! Designs the commands to record, and proves by simulation that they keep every limit.
//!
//! Each limb is designed on its own. Whatever made the paths, the rows that are handed out are
//! simulated once more on many versions of the robot, and refused if any breaks a limit.

mod brief;
mod clearance;
mod guard;
mod information;
mod knowledge;
mod lead_in;
mod limb;
mod limits;
mod path;
mod patterns;
mod proof;
mod rig;
mod search;
#[cfg(test)]
mod tests;
mod wishes;

use rand::rngs::StdRng;

pub use self::brief::Brief;
pub use self::clearance::CLEARANCE;
use self::guard::Guard;
use self::information::Gauge;
pub use self::knowledge::VERSIONS;
use self::knowledge::{Knowledge, SEARCHED_VERSIONS};
use self::limb::Limb;
use self::path::{KNOT, Path};
pub use self::proof::JointRecord;
use self::rig::{Plan, Rig};
use self::search::Designer;
pub use self::wishes::{JointValue, Pattern, Wishes};
use crate::diagnostic::{Diagnostic, Progress, Result};
use crate::identify::{Estimate, Experiment, Purpose};
use crate::model::{Articulation, Channels, Engine, Recording};
use crate::signal::random_stream;

/// Knots. A longer trajectory is designed in pieces, each knowing what the others tell.
const LONGEST_PIECE: usize = 240;
/// Steps of one joint of one candidate that the search for six seconds may take.
const BUDGET: f64 = 3.5e8;
/// The share of each limit that finished paths may take.
const ALLOWED: f64 = 0.99;

/// Each trajectory holds the commands, and the motion that the robot is predicted to make.
pub struct Excitation {
    pub training: Recording,
    pub validation: Recording,
    /// Both, with a pause between them.
    pub session: Recording,
    /// s before and after each of the three, in which the robot is led from its start and back.
    pub lead_in_seconds: f64,
    /// Rows per second.
    pub rate: f64,
    pub joints: Vec<JointRecord>,
    /// What a fit of the training trajectory is expected to say.
    pub estimates: Vec<Estimate>,
    pub findings: Vec<Diagnostic>,
}

impl Excitation {
    /// s of one of its trajectories, without the lead-in and the way back.
    pub fn seconds(&self, trajectory: &Recording) -> f64 {
        let lead_in = (self.lead_in_seconds * self.rate).round() as usize;
        trajectory.time[trajectory.time.len() - 1 - 2 * lead_in]
    }
}

/// Two rows without commands, from which a [`Experiment`] takes the joints that gains are declared for.
fn placeholder(robot: &Articulation) -> Recording {
    let joints = robot.joints.iter().map(|joint| Channels {
        name: joint.name.clone(),
        position: vec![joint.resting_position(); 2],
        ..Channels::default()
    });
    Recording {
        time: vec![0.0, 1.0],
        joints: joints.collect(),
        ..Recording::default()
    }
}

pub fn excite(brief: &Brief) -> Result<Excitation> {
    let (wishes, mut asset, mut findings) = (brief.wishes, brief.robot.clone(), Vec::new());
    wishes.check(asset.stepping.timestep)?;
    let (blank, purpose) = (placeholder(&asset), Purpose::Simulate);
    let experiment = Experiment::new(
        &mut asset,
        blank,
        brief.conditions,
        purpose,
        &mut Vec::new(),
    )?;
    let robot = experiment.situate(asset.clone());
    let limits = limits::resolve_selections(&robot, brief.readings, brief.rated_efforts, wishes)?;
    let rig = Rig::new(wishes, &asset, &robot, &experiment, &limits)?;
    let at_start = lead_in::limits_at_start(&robot, &limits, &wishes.start_pose)?;
    let lead_in = match &at_start {
        Some(start) => Some((
            Rig::new(wishes, &asset, &robot, &experiment, start)?,
            lead_in::rows(start, &limits, rig.rate)?,
        )),
        None => None,
    };

    // A first motion of the asset as it is gives the parameters their scales.
    let pilot = rig.plan(|index, limb| pilot(limb, &mut random_stream(brief.seed, index, 0)))?;
    let pilot = rig.recorded(&asset, &rig.rows(&pilot, 4.0))?;
    let knowledge = Knowledge::new(brief, &asset, &pilot, &limits, rig.rate, &mut findings)?;
    let versions = knowledge.versions(&asset, &mut random_stream(brief.seed, 0, 1));
    if let Some((start, rows)) = &lead_in {
        let turn = limits.iter().map(|own| vec![own.pose]).collect();
        proof::prove_lead_in(start, &versions, &lead_in::around(rows, &turn))?;
    }

    let lengths = [wishes.seconds, (wishes.seconds / 2.0).max(3.0)];
    let nodes: usize = rig.limbs.iter().map(|limb| limb.joints.len()).sum();
    let plans = rig.plan(|index, limb| {
        let mut random = random_stream(brief.seed, index, 2);
        design(
            brief,
            limb,
            &knowledge,
            &versions,
            lengths,
            nodes,
            &mut random,
        )
    })?;
    let (training, validation): (Plan, Plan) = plans.into_iter().map(|[a, b]| (a, b)).unzip();
    let [training, validation] = [(training, lengths[0]), (validation, lengths[1])]
        .map(|(plan, length)| rig.rows(&plan, length));
    let session = rig.joined(&training, &validation);

    let joints = proof::prove(
        &rig,
        &versions,
        [&training, &validation, &session],
        brief.progress,
    )?;
    let expected = rig.recorded(&knowledge.assumed(), &training)?;
    findings.extend(proof::doubts(&rig, &expected.recording));
    let played = |rows| match &lead_in {
        Some((start, lead_in)) => start.predicted(&lead_in::around(lead_in, rows)),
        None => rig.predicted(rows),
    };
    Ok(Excitation {
        estimates: knowledge.forecast(&expected)?,
        training: played(&training)?,
        validation: played(&validation)?,
        session: played(&session)?,
        lead_in_seconds: (lead_in.as_ref())
            .map_or(0.0, |(_, rows)| rows[0].len() as f64 / rig.rate),
        rate: rig.rate,
        joints,
        findings,
    })
}

fn knots_in(seconds: f64) -> usize {
    (seconds / KNOT + 1e-6) as usize
}

fn pilot(limb: &Limb, random: &mut StdRng) -> Result<Vec<Path>> {
    let own = limb.candidates(std::slice::from_ref(limb.robot));
    let guard = Guard::new(limb, own.clone(), KNOT);
    hold(&guard)?;
    let designer = Designer::new(&guard, &own[0], random)?;
    designer.draw(knots_in(4.0), |canvas| {
        canvas.draw(Pattern::Optimal, random)
    })
}

/// No trajectory can keep a limit that standing still breaks.
fn hold(guard: &Guard) -> Result<()> {
    let still = vec![Path::still(20); guard.limb.joints.len()];
    (guard.paths(&still)?).demand(guard.limb, search::ALLOWED, "even at rest at the pose")
}

/// One limb's training and validation paths, of the given `lengths` in s. The robot's `nodes`
/// share the budget.
fn design(
    brief: &Brief,
    limb: &Limb,
    knowledge: &Knowledge,
    versions: &[Articulation],
    lengths: [f64; 2],
    nodes: usize,
    random: &mut StdRng,
) -> Result<[Vec<Path>; 2]> {
    let [knots, validation_knots] = lengths.map(knots_in);
    let strict = Guard::new(limb, limb.candidates(versions), proof::GLANCE);
    hold(&strict)?;
    if limb.moving().is_empty() {
        return Ok(
            [knots, validation_knots].map(|knots| vec![Path::still(knots); limb.joints.len()])
        );
    }
    let guard =
        Guard::new(limb, limb.candidates(&versions[..SEARCHED_VERSIONS]), 0.02).for_search();
    let assumed = limb.candidates(&[knowledge.robot(&knowledge.point)]);
    let designer = Designer::new(&guard, &assumed[0], random)?;
    let mut validation = designer.draw(validation_knots, |canvas| canvas.validation(random))?;
    let mut training = match brief.wishes.pattern {
        Pattern::Optimal => {
            let stepping = limb.robot.stepping;
            let passes = match stepping.engine {
                Engine::Physx => 1.0 + f64::from(stepping.physx.position_iterations) / 2.0,
                _ => 1.0,
            };
            let budget = BUDGET * (lengths[0] / 6.0).sqrt().clamp(1.0, 4.0)
                / (nodes as f64 * passes * f64::from(stepping.substeps));
            optimal(
                designer,
                limb,
                knowledge,
                knots,
                budget,
                random,
                brief.progress,
            )?
        }
        pattern => designer.draw(knots, |canvas| canvas.draw(pattern, random))?,
    };
    for paths in [&mut training, &mut validation] {
        brief.progress.checkpoint()?;
        strict.tame(paths, ALLOWED)?;
    }
    Ok([training, validation])
}

fn optimal(
    mut designer: Designer,
    limb: &Limb,
    knowledge: &Knowledge,
    knots: usize,
    budget: f64,
    random: &mut StdRng,
    progress: &Progress,
) -> Result<Vec<Path>> {
    let starts = |designer: &Designer, knots, count, random: &mut StdRng| -> Result<Vec<_>> {
        let draw = |_| designer.draw(knots, |canvas| canvas.draw(Pattern::Optimal, random));
        (0..count).map(draw).collect()
    };
    let segments = knots.div_ceil(LONGEST_PIECE);
    let experiments = starts(&designer, (knots / segments).max(80), 2, random)?;
    let Some(mut gauge) = Gauge::new(limb, knowledge, &experiments)? else {
        return Ok(starts(&designer, knots, 1, random)?.remove(0));
    };
    let mut whole = vec![Path::still(0); limb.joints.len()];
    for piece in 0..segments {
        let length = (piece + 1) * knots / segments - piece * knots / segments;
        let starts = starts(&designer, length, (8 / segments).max(1), random)?;
        let share = budget / segments as f64;
        let paths = designer.improve(&mut gauge, starts, share, random, progress)?;
        for (whole, path) in whole.iter_mut().zip(&paths) {
            whole.append(path);
        }
    }
    Ok(whole)
}
