use std::io::Write as _;

use proptest::prelude::*;

use super::*;
use crate::diagnostic::Code;
use crate::model::{BodyChannels, Channels};

const CLEAN: &str = "time,hip.position,hip.command\n0,1.234,-2\n0.5,0.25,1e-3\n1,3,4\n";

#[test]
fn a_table_reads_alike_however_it_was_saved() {
    let clean = Case::new(CLEAN).robot().recording();
    let utf16: Vec<u8> = CLEAN.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let texts = [
        "\u{feff}sep=;\r\nRun 3;;\r\nRate;2;\r\n;;\r\nTIME;Hip.Position;HIP.COMMAND\r\n0;1,234;-2\r\n0,5;0,25;1,0E-03\r\n1;3;4",
        "hip.command|note|t|hip_pos\r-2|a|0|1.234\r.001||.5|.25\r4|b|1|3\r",
        "# time hip.position hip.command\n  0  1.234  -2\n\n0.5  0.25 1e-3 # why\n1\t3\t4\n",
        "\"time\", \"hip.position\", \"hip.command\",\n\"0\",\"1,234\",\"-2\",\n\"0,5\",\"0,25\",\"0,001\",\n1,3,4,\n",
        ",time,hip.position,hip.command\n,ms,mm,mm\n0,0,1234,-2000\n1,500,250,1\n2,1000,3000,4000\nTotal,Total,4484,2001\n",
        "time,hip.position,hip.command\n1,3,4\n0.5,0.25,1e-3\n0,1.234,−2\n",
        "time,hip.position,hip.command\n0,1.234,-2\n0.5,0.25,1e-3\ntime,hip.position,hip.command\n1,3,4\n1.5,7",
        "time,hip.position,hip.command\n0,1.234,-2\n0.5,0.25,1e-3\n1,3,4\n1.5,NaN,0\n2,1e-313,0\n2.5,-3.6e257,0\n0,0,0\n0,0,0\n",
        "when,hip.position,hip.command\n31.12.25 23:59:59.5,1.234,-2\n01.01.26 00:00:00,0.25,1e-3\n01.01.26 00:00:00.5,3,4\n",
    ];
    for bytes in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        let read = Case::new(bytes).robot().recording();
        assert_eq!(
            (&read.time, &read.joints),
            (&clean.time, &clean.joints),
            "{}",
            String::from_utf8_lossy(bytes)
        );
    }
}

#[test]
fn part_of_a_force_is_told_what_it_lacks() {
    let log = table("hip.position,tip.fz", 30, |time| [time, 5.0]);
    let findings = Case::new(log).load().findings;
    assert_eq!(codes(&findings), [Code::UnusedColumns]);
    assert!(findings[0].to_string().contains("add `tip.fx`, `tip.fy`"));
}

#[test]
fn a_fault_is_refused_with_its_line() {
    for (text, code, line) in [
        (
            "time,a.position\n0,1\n\n# why\n0.1,x\n0.2,1\n",
            Code::Csv,
            5,
        ),
        ("time,a.position\n0,x\n0.1,1\n0.2,1\n", Code::Csv, 2),
        (
            "time,a.position,b.position\n0,1,1\n0.1,1\n0.2,1,1\n",
            Code::Csv,
            3,
        ),
        ("time,a.position\n0,1\n0.1,1,5\n0.2,1\n", Code::Csv, 3),
        ("time,a.position\n0,1\n0.2,1\n0.1,1\n", Code::TimeOrder, 4),
        ("time;a.position\n0;1,234\n1;2,345\n", Code::Csv, 2),
        (
            "time,a.position,a.position\n0,1,1\n0.1,1,1\n",
            Code::DuplicateColumn,
            1,
        ),
        ("time,a.position,a.comand\n0,1,1\n0.1,1,1\n", Code::Csv, 1),
        (
            "time,q\n0,\"[1,\n 2]\"\n0.1,\"[1]\"\n0.2,\"[1 2]\"\n",
            Code::Csv,
            4,
        ),
        ("time,hip,knee\n0,1,1\n0.1,1,1\n", Code::MissingColumn, 1),
    ] {
        assert_eq!(
            Case::new(text).refusal(code).diagnostic().line,
            Some(line),
            "{text}"
        );
    }
}

#[test]
fn lines_are_counted_through_a_long_file() {
    let text = table("a.position", 200_000, |time| [time]) + "2000,x\n";
    assert_eq!(
        Case::new(text).refusal(Code::Csv).diagnostic().line,
        Some(200_002)
    );
}

#[test]
fn a_table_without_a_header_needs_its_joints_counted() {
    let case = Case::new("0,1,2,3,4\n0.1,1,2,3,4\n");
    assert!(
        case.refusal(Code::AmbiguousColumns)
            .to_string()
            .contains("position_columns: [1, 2, 3, 4]")
    );
    let wheel = case
        .mapping("joint_names: [hip, wheel]")
        .recording()
        .joints
        .remove(1);
    assert_eq!((wheel.position[0], wheel.velocity.unwrap()[0]), (2.0, 4.0));
}

#[test]
fn a_counter_is_not_taken_for_seconds() {
    let rows: String = (0..30).map(|row| format!("{},1\n", 2 * row)).collect();
    let case = Case::new(format!("time,a.position\n{rows}"));
    assert!(
        case.refusal(Code::TimeUnit)
            .to_string()
            .contains("time_unit: ms")
    );
    let case = case.mapping("time_unit: ms");
    assert_eq!(case.recording().time[1], 0.002);
    assert_eq!(case.mapping("rate_hz: 50").recording().time[1], 0.02);
}

#[test]
fn a_compressed_table_that_is_cut_short_gives_its_whole_rows() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer
        .write_all(table("a.position", 5000, |time| [time.sin()]).as_bytes())
        .unwrap();
    let packed = packer.finish().unwrap();
    let telemetry = Case::new(&packed[..packed.len() / 2]).load();
    let read = &telemetry.recordings[0];
    assert!(
        read.time.len() > 1000
            && read
                .time
                .iter()
                .zip(&read.joints[0].position)
                .all(|(time, value)| time.sin() == *value)
    );
    assert_eq!(codes(&telemetry.findings), [Code::Truncated]);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn what_is_written_reads_back_exactly(
        name in "[ -~é]{0,6}[a-z]",
        values in proptest::collection::vec(-1e9..1e9_f64, 2..15),
        scale in -200..0_i32,
    ) {
        let small: Vec<f64> = values.iter().map(|value| value * 10_f64.powi(scale)).collect();
        let joint = Channels { name: name.trim().to_owned(), position: values.clone(), velocity: Some(small), effort: None, command: Some(values.clone()), ..Channels::default() };
        let body = BodyChannels { name: "hand".to_owned(), pose: Some([(); 7].map(|()| values.clone())), force: None, ..BodyChannels::default() };
        let time = (0..values.len()).map(|row| 3.0 + row as f64 / 7.0).collect();
        let written = Recording { time, joints: vec![joint], bodies: vec![body], ..Recording::default() };
        let mut text = Vec::new();
        write_csv(&written, &mut text).unwrap();
        let read = Case::new(text).recording();
        prop_assert_eq!((read.time, read.joints, read.bodies), (written.time, written.joints, written.bodies));
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_edit_gives_a_sound_recording_or_a_remedy(
        edits in proptest::collection::vec((0..CLEAN.len(), "[-0-9.,;:e \"\\[\\]()#\n\r\té]{0,3}"), 1..5),
    ) {
        let mut bytes = CLEAN.as_bytes().to_vec();
        for (at, text) in edits {
            let at = at % bytes.len();
            bytes.splice(at..=at, text.into_bytes());
        }
        match Case::new(bytes).try_load() {
            Ok(telemetry) => for Recording { time, joints, .. } in telemetry.recordings {
                prop_assert!(time.len() >= 2 && time.is_sorted_by(|a, b| a < b));
                prop_assert!(joints.iter().all(|joint| joint.position.len() == time.len() && joint.position.iter().all(|x| x.is_finite())));
            },
            Err(error) => prop_assert!(error.diagnostic().remedy.is_some() && error.diagnostic().file.is_some()),
        }
    }
}
