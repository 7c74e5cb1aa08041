//! A plan in a robot's own terms, and its phases in a simulated recording of it.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::model::Channels;

/// A sweep of 4 s, a pause, and from 5 s to 8 s two slow moves.
fn planned(time: f64) -> f64 {
    0.5 + match time {
        0.0..4.0 => 0.3 * (time * time).sin() * (time * std::f64::consts::FRAC_PI_4).sin(),
        5.0..8.0 => 0.4 * ((time - 5.0) * std::f64::consts::TAU / 3.0).sin().powi(3),
        _ => 0.0,
    }
}

fn plan() -> Recording {
    let time: Vec<f64> = (0..=800).map(|row| f64::from(row) / 100.0).collect();
    let series = |shift: f64| {
        time.iter()
            .map(|t| planned(*t) + shift)
            .collect::<Vec<f64>>()
    };
    let joint = |name: &str, shift| Channels {
        name: name.to_owned(),
        position: series(shift - 0.01),
        velocity: Some(series(-0.5)),
        command: Some(series(shift)),
        ..Channels::default()
    };
    let joints = vec![joint("hip", 0.0), joint("wheel", -0.3)];
    Recording {
        time,
        joints,
        ..Recording::default()
    }
}

fn translated(mapping: &str) -> Result<Recording> {
    let case = Case::new("").mapping(mapping);
    Outbound::read(&case.folder.path().join("map.yaml"), &robot())?.translate(&plan())
}

/// Each segment's role, start and end, and the findings, for a log beside the plan's phases.
fn phases(log: String) -> (Vec<(Role, f64, f64)>, Vec<Code>) {
    let phases = [("train", 0, 500), ("validation", 500, 800)];
    let events = phases.map(|(name, start, end)| {
        let line = |event, row: usize| json!({"phase": name, "event": event, "split": name, "elapsed_time": row as f64 / 100.0});
        format!("{}\n{}\n", line("start", start), line("end", end))
    });
    let described = phases.map(|(name, start, end)| json!({"name": name, "commands": PlannedCommands::of(&plan(), start..end + 1)}));
    let case = Case::new(log)
        .file("phase_events.jsonl", events.concat())
        .file(
            "collection_manifest.json",
            json!({"phases": described}).to_string(),
        );
    let cut = case.load().cut(&Chunking::default()).unwrap();
    let chunks = cut
        .segments
        .iter()
        .map(|own| (own.chunk.role, own.chunk.start, own.chunk.end));
    (chunks.collect(), codes(&cut.findings))
}

/// A log in which the hip is at `when(time)` of the plan.
fn played(rows: usize, when: impl Fn(f64) -> f64) -> String {
    table("hip.position,hip.command", rows, |t| {
        [planned(when(t) - 0.05), planned(when(t))]
    })
}

#[test]
fn phases_are_found_wherever_the_recording_has_their_commands() {
    let (train, held) = (Role::Train, Role::Validation);
    let paused = |t: f64| if t < 7.0 { t.min(4.5) } else { t - 2.5 };
    for (log, expected) in [
        (
            played(1300, |t| t - 3.07),
            vec![(train, 3.07, 8.06), (held, 8.07, 11.07)],
        ),
        (
            played(700, |t| t + 1.0),
            vec![(train, 0.0, 3.99), (held, 4.0, 6.99)],
        ),
        (
            played(1100, paused),
            vec![(train, 0.0, 5.0), (held, 7.5, 10.5)],
        ),
        (played(450, |t| t), vec![(train, 0.0, 4.49)]),
        (played(300, |t| t + 5.0), vec![(train, 0.0, 2.99)]),
        // Without commands the joint's lag is in the result.
        (
            table("hip.position", 1200, |t| [planned(t - 2.05)]),
            vec![(train, 2.05, 7.04), (held, 7.05, 10.05)],
        ),
    ] {
        assert_eq!(phases(log), (expected, vec![Code::Phases]));
    }
}

#[test]
fn another_motion_of_the_same_length_is_not_cut() {
    let (chunks, findings) = phases(played(801, |t| 4.0 - t / 2.0));
    assert_eq!(
        (chunks, findings),
        (vec![(Role::Train, 0.0, 8.0)], vec![Code::StalePhases])
    );
}

#[test]
fn a_plan_takes_the_names_and_the_order_of_the_robots_commands() {
    let mapping = "joint_names: [s1, s2]\ncommand_joint_names: [B, fan, A]\n\
        joints: {A: hip, B: wheel, s1: hip, s2: wheel, fan: {ignore: true}, hip: {unit: deg, sign: -1}}";
    let own = translated(mapping).unwrap().joints;
    assert_eq!([&own[0].name, &own[1].name], ["B", "A"]);
    let first = own.iter().map(|joint| joint.command.as_ref().unwrap()[0]);
    assert_close(&first.collect::<Vec<_>>(), &[0.2, -0.5_f64.to_degrees()]);
}

#[test]
fn a_plan_that_the_robot_would_get_wrong_is_refused() {
    for (mapping, said) in [
        ("joint_names: [hip]", "does not list: wheel"),
        ("joints: {wheel: {ignore: true}}", "does not list: wheel"),
        ("joints: {hipp: {unit: deg}}", "hipp"),
        ("command_kind: velocity", "a plan has positions"),
        (
            "joints: {hip: {unit: percent, range: [0.4, 2]}}",
            "its scale from 0 to 100",
        ),
    ] {
        let error = translated(mapping).map(|_| ()).unwrap_err().to_string();
        assert!(
            error.contains(said) && error.contains("map.yaml"),
            "{error}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_mapping_that_wrote_a_plan_reads_it_back(
        unit in prop::sample::select(vec!["rad", "deg", "rev", "normalized, range: [9, -9]"]),
        sign in prop::sample::select(vec![1, -1]),
        scale in 0.5..3.0_f64,
        offset in -1.0..1.0_f64,
    ) {
        let mapping = format!(
            "joints: {{J1: {{name: hip, sign: {sign}, offset: {offset}, unit: {unit}}}, 'w*': {{scale: {scale}, velocity_scale: 7}}}}"
        );
        let mut text = Vec::new();
        write_csv(&translated(&mapping).unwrap(), &mut text).unwrap();
        prop_assert!(text.starts_with(b"time,J1.position"));
        for (read, planned) in Case::new(text).robot().mapping(&mapping).recording().joints.iter().zip(plan().joints) {
            assert_close(&read.position, &planned.position);
            assert_close(read.velocity.as_ref().unwrap(), &planned.velocity.unwrap());
            assert_close(read.command.as_ref().unwrap(), &planned.command.unwrap());
        }
    }
}
