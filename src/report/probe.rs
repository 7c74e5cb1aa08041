//! A probe as a page, with a replay of each case.

use nalgebra::{Isometry3, Vector3};

use super::page::{Cell, Page, Part, Plot, Replay, Rig, Role, Solid, Table, Tone, Track};
use crate::dynamics::contact::body_names;
use crate::model::{Collider, Mover, Recording};
use crate::probe::outcome::{Outcome, ProbeReport};
use crate::probe::prop::{Placed, Prop};
use crate::probe::score::Motion;

/// The page replays this many cases, those that failed first. Every case has its trace.
const MOST_REPLAYS: usize = 100;

fn badge(passed: bool, [yes, no]: [&str; 2]) -> Cell {
    match passed {
        true => Cell::Badge(Tone::Good, yes.to_owned()),
        false => Cell::Badge(Tone::Bad, no.to_owned()),
    }
}

pub fn html(report: &ProbeReport, traces: &[Recording], props: &[Placed]) -> String {
    let mut rows = report.overview().into_iter();
    let mut checks = Table::new(rows.next().unwrap_or_default());
    rows.for_each(|row| checks.row(row.into_iter().map(Cell::from)));
    let mut cases = Table::new(["case", "physics", "goal", "faults", "trace"]).scrolled();
    for outcome in &report.cases {
        let file = outcome.trace.clone().unwrap_or_default();
        cases.row([
            report.title(&outcome.case).into(),
            badge(outcome.passed, ["passed", "failed"]),
            (outcome.reached_goal).map_or("–".into(), |hit| badge(hit, ["reached", "missed"])),
            outcome.faults().join("; ").into(),
            Cell::Link {
                text: file.clone(),
                path: file,
            },
        ]);
    }
    let mut shown: Vec<(&Outcome, &Recording)> = report.cases.iter().zip(traces).collect();
    shown.sort_by_key(|(outcome, _)| outcome.passed);
    let replays = shown
        .into_iter()
        .take(MOST_REPLAYS)
        .map(|(outcome, trace)| {
            let Placed { prop, scene, .. } = &props[outcome.case.prop];
            (
                report.title(&outcome.case),
                case(outcome, prop, trace, scene),
            )
        });
    let [headline, scene] = report.headline();
    let tone = if report.totals.passed {
        Tone::Good
    } else {
        Tone::Bad
    };
    Page::new("Physics checks")
        .verdict(tone, headline, [scene])
        .overview([Part::Findings(report.findings.clone())])
        .section("Replay", [Part::choice("Case", replays)])
        .section("Checks", [Part::Table(checks)])
        .section("Cases", [Part::Table(cases)])
        .html()
}

fn case(outcome: &Outcome, prop: &Prop, trace: &Recording, movers: &[Mover]) -> Vec<Part> {
    let Some(motion) = Motion::of(prop, trace) else {
        return vec![Part::Text(outcome.faults().join("; "))];
    };
    let mut checks = Table::new(["check", "value", "expected", "tolerance", "unit", ""]);
    for check in &outcome.checks {
        checks.row([
            check.name.as_str().into(),
            Cell::number(check.value),
            Cell::number(check.expected),
            Cell::number(check.tolerance),
            check.unit.as_str().into(),
            badge(check.passed, ["passed", "failed"]),
        ]);
    }
    let samples = 0..trace.time.len();
    let (title, path): (_, Vec<f64>) = match outcome.case.speed > 0.0 {
        true => (
            "travel",
            samples.map(|at| motion.travel(at, prop.forward)).collect(),
        ),
        false => (
            "height",
            motion
                .poses
                .iter()
                .map(|pose| prop.clearance(pose))
                .collect(),
        ),
    };
    let plot = |title, unit, values: &[f64]| {
        Plot::new(title, "time (s)", unit, &trace.time).line("simulated", Role::Tuned, values)
    };
    vec![
        Part::Replay(replay(prop, trace, movers)),
        Part::Plots(vec![
            plot(title, "m", &path),
            plot("support", "N", &motion.forces),
        ]),
        Part::Table(checks),
    ]
}

fn replay(prop: &Prop, trace: &Recording, movers: &[Mover]) -> Replay {
    let bodies = body_names(movers)
        .map(|(mover, link, name)| (name, Solid::of_link(&movers[mover].robot, link)));
    let poses = trace.bodies.iter().map(|body| {
        (0..trace.time.len())
            .map(|at| body.pose_at(at))
            .collect::<Vec<Isometry3<f64>>>()
    });
    let rig = Rig::of_bodies(prop.up.into(), bodies);
    let replay = Replay::new(rig, &trace.time).actor(
        "simulated",
        Role::Tuned,
        Track::Poses(poses.collect()),
    );
    replay.scenery(patch(prop, movers))
}

/// The part of the support around the prop. A whole table would leave it a dot.
fn patch(prop: &Prop, movers: &[Mover]) -> Solid {
    let own = movers
        .iter()
        .flat_map(|mover| mover.robot.contact.colliders.iter());
    let sizes = own
        .filter(|c: &&Collider| c.link.is_some())
        .map(|c| c.shape.radius());
    let half = 0.1 + 1.5 * sizes.fold(0.0, f64::max);
    let [ground, up, forward] = [prop.ground, prop.up, prop.forward].map(Vector3::from);
    let turn = nalgebra::UnitQuaternion::face_towards(&up, &forward);
    let pose = Isometry3::from_parts((ground - up * half / 100.0).into(), turn);
    Solid::cuboid(Vector3::new(half, half, half / 100.0)).placed(&pose)
}
