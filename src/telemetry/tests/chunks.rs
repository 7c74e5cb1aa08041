use Role::{Train, Validation};

use super::*;
use crate::diagnostic::Code;

/// Ten seconds on a Unix clock.
fn case() -> Case {
    let rows: String = (0..=1000)
        .map(|row| format!("{}.{:02},{row}\n", 1_750_000_000 + row / 100, row % 100))
        .collect();
    Case::new(format!("time,a.position\n{rows}"))
}

fn summary(segments: &[Segment]) -> Vec<(Role, f64, f64)> {
    let rows = segments
        .iter()
        .map(|piece| (piece.chunk.role, &piece.recording.joints[0].position));
    rows.map(|(role, rows)| (role, rows[0], rows[rows.len() - 1]))
        .collect()
}

fn events(start: f64) -> String {
    let phases = [
        ("slow_chirp", 0.0, 4.0),
        ("move", 4.0, 7.0),
        ("slow_chirp", 7.5, 10.0),
    ];
    let line = |phase, event, time| {
        format!(
            "{{\"phase\": \"{phase}\", \"event\": \"{event}\", \"ros_time_sec\": 5e3, \"wall_time\": {}}}\n",
            start + time
        )
    };
    phases
        .map(|(phase, from, to)| line(phase, "start", from) + &line(phase, "end", to))
        .join("broken\n")
}

#[test]
fn chunks_may_be_on_either_clock_and_share_no_sample() {
    for origin in [0.0, 1.75e9] {
        let chunks = [
            Chunk::new("b", Validation, origin + 6.0, origin + 10.0),
            Chunk::new("a", Train, origin + 1.0, origin + 6.0),
        ];
        let cut = case()
            .load()
            .cut(&Chunking {
                chunks: &chunks,
                ..Chunking::default()
            })
            .unwrap();
        assert_eq!(
            summary(&cut.segments),
            [(Train, 100.0, 599.0), (Validation, 600.0, 1000.0)]
        );
    }
}

#[test]
fn chunks_that_overlap_or_hold_nothing_are_refused() {
    for times in [
        [(0.0, 5.0), (4.0, 9.0)],
        [(0.0, 5.0), (20.0, 30.0)],
        [(0.0, 5.0), (8.0, 7.0)],
    ] {
        let chunks = times.map(|(start, end)| Chunk::new("", Train, start, end));
        let error = case()
            .load()
            .cut(&Chunking {
                chunks: &chunks,
                ..Chunking::default()
            })
            .unwrap_err();
        assert_eq!(error.diagnostic().code, Code::Chunks);
    }
}

#[test]
fn the_end_of_a_window_is_held_out() {
    let mut segments = case()
        .load()
        .cut(&Chunking {
            window: Some((2.0, 7.0)),
            ..Chunking::default()
        })
        .unwrap()
        .segments;
    assert!(!hold_out_end(&mut segments, 0.8, 1.5));
    assert!(hold_out_end(&mut segments, 0.8, 0.5));
    assert_eq!(
        summary(&segments),
        [(Train, 200.0, 599.0), (Validation, 600.0, 700.0)]
    );
}

#[test]
fn phases_get_their_role_from_the_manifest() {
    let manifest = r#"{"phases": [{"name": "move", "split": "val", "purpose": "PRBS test"}]}"#;
    let case = case()
        .file("phase_events.jsonl", events(1.75e9))
        .file("collection_manifest.json", manifest);
    let cut = case.load().cut(&Chunking::default()).unwrap();
    assert_eq!(
        summary(&cut.segments),
        [
            (Train, 0.0, 399.0),
            (Validation, 400.0, 700.0),
            (Train, 750.0, 1000.0)
        ]
    );
    let labels: Vec<_> = cut
        .segments
        .iter()
        .map(|piece| [&piece.chunk.name, &piece.chunk.excitation])
        .collect();
    assert_eq!(
        labels,
        [
            ["slow_chirp", "chirp"],
            ["move", "PRBS"],
            ["slow_chirp_2", "chirp"]
        ]
    );
    assert_eq!(cut.files.len(), 2);
}

#[test]
fn a_whole_last_phase_is_held_out_when_it_is_near_the_share() {
    let case = case().file("phase_events.jsonl", events(1.75e9));
    let mut segments = case.load().cut(&Chunking::default()).unwrap().segments;
    assert!(hold_out_end(&mut segments, 0.8, 1.0));
    assert_eq!(
        summary(&segments)[1..],
        [(Train, 400.0, 700.0), (Validation, 750.0, 1000.0)]
    );
}

#[test]
fn the_log_of_another_run_is_ignored() {
    let case = case().file("phase_events.jsonl", events(1.75e9 - 8.0));
    let cut = case.load().cut(&Chunking::default()).unwrap();
    assert_eq!(
        (summary(&cut.segments), codes(&cut.findings)),
        (vec![(Train, 0.0, 1000.0)], vec![Code::StalePhases])
    );
}
