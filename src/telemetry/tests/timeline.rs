use super::*;
use crate::diagnostic::Code;
use crate::model::Channels;
use crate::telemetry::provenance::AlignmentMethod;

fn without_rows(text: &str, rows: std::ops::Range<usize>) -> String {
    let lines = text
        .lines()
        .enumerate()
        .filter(|(line, _)| *line == 0 || !rows.contains(&(line - 1)));
    lines.map(|(_, line)| format!("{line}\n")).collect()
}

#[test]
fn a_gap_splits_the_recording_and_a_few_lost_samples_do_not() {
    let log = table("a.position", 100, |time| [time]);
    assert_eq!(
        Case::new(without_rows(&log, 40..43)).recording().time.len(),
        97
    );
    let case = Case::new(without_rows(&log, 40..70));
    let parts = case.load().recordings;
    assert_eq!(
        [&parts[0].name, &parts[1].name],
        ["log.csv, part 1", "log.csv, part 2"]
    );
    assert_eq!(
        [parts[0].time[39], parts[1].joints[0].position[0]],
        [0.39, 0.7]
    );
    assert_eq!(
        case.mapping("max_gap_seconds: 1").recording().time.len(),
        70
    );
}

#[test]
fn episodes_written_as_one_table_come_apart_again() {
    let episode = Case::new(table("a.position", 30, |time| [time])).recording();
    let mut text = Vec::new();
    write_joined_csv(
        &[episode.clone(), episode.clone(), episode.clone()],
        &mut text,
    )
    .unwrap();
    let joints: Vec<_> = Case::new(text)
        .load()
        .recordings
        .into_iter()
        .map(|part| part.joints)
        .collect();
    assert_eq!(joints, vec![episode.joints; 3]);
}

#[test]
fn repeated_times_are_counted_and_a_coarse_clock_is_refused() {
    let telemetry =
        Case::new("time,a.position,a.command\n0,1,1\n0.1,2,2\n0.1,2,5\n0.2,3,3\n").load();
    assert_eq!(
        telemetry.recordings[0].joints[0].command,
        Some(vec![1.0, 5.0, 3.0])
    );
    assert_eq!(telemetry.provenance.dropped.bad_time, 1);
    let coarse: String = (0..40)
        .map(|row| format!("0.{},{row}\n", row / 4))
        .collect();
    Case::new(format!("time,a.position\n{coarse}")).refusal(Code::RepeatedTime);
}

fn with_command_file(commands: &str) -> Case {
    Case::new(table("a.position", 100, |time| [time]))
        .file("sent.csv", commands)
        .mapping("command_file: sent.csv")
}

#[test]
fn commands_are_held_and_rows_before_the_first_are_dropped() {
    let telemetry = with_command_file("time,a.position\n0.105,1\n0.495,2\n0.9,3\n").load();
    let read = &telemetry.recordings[0];
    let expected: Vec<f64> = (10..100)
        .map(|row| f64::from(1 + u8::from(row >= 50) + u8::from(row >= 90)))
        .collect();
    assert_eq!(
        (read.time[0], read.joints[0].command.as_ref()),
        (0.1, Some(&expected))
    );
    assert_eq!(telemetry.provenance.dropped.before_first_command, 10);
    let figures = &telemetry.provenance.alignment[0];
    assert_eq!(
        (figures.method, figures.matched),
        (AlignmentMethod::Hold, 90)
    );
    assert_close(&[figures.max_offset_seconds], &[0.395]);
}

#[test]
fn commands_from_another_time_are_refused() {
    with_command_file("time,a.command\n50,1\n50.1,2\n").refusal(Code::Alignment);
    with_command_file("time,a.command\n-50,1\n-49.9,2\n").refusal(Code::Alignment);
}

#[test]
fn alignment_shifts_commands_once_wherever_they_come_from() {
    let commands = table("a.command", 100, |time| [time]);
    let in_one = Case::new(table("a.position,a.command", 100, |time| [time; 2]));
    for case in [
        in_one,
        with_command_file(&commands),
        with_command_file(&without_rows(&commands, 99..100)),
    ] {
        let read = Case {
            command_shift: 0.03,
            ..case
        }
        .recording();
        let (joint, row) = (
            &read.joints[0],
            read.time.iter().position(|&time| time == 0.5).unwrap(),
        );
        assert_close(
            &[joint.position[row], joint.command.as_ref().unwrap()[row]],
            &[0.5, 0.47],
        );
    }
}

#[test]
fn a_log_that_gives_each_signal_its_own_rows_is_put_together() {
    let rows: String = (0..30)
        .map(|row| format!("0.{row:02}0,{row},,\n0.{row:02}1,,{row},\n0.{row:02}9,,,{row}\n"))
        .collect();
    let read = Case::new(format!("time,a.position,a.velocity,a.command\n{rows}")).recording();
    let joint = &read.joints[0];
    assert_eq!(
        [
            joint.position[9],
            joint.velocity.as_ref().unwrap()[9],
            joint.command.as_ref().unwrap()[9]
        ],
        [9.0, 9.0, 8.0]
    );
}

#[test]
fn a_dead_channel_is_absent_unless_it_was_asked_for() {
    let case = Case::new(table("a.position,a.velocity,a.effort", 30, |time| {
        [time, 0.0, f64::NAN]
    }));
    let telemetry = case.load();
    assert_eq!(codes(&telemetry.findings), [Code::DeadChannel; 2]);
    assert!(matches!(
        telemetry.recordings[0].joints[0],
        Channels {
            velocity: None,
            effort: None,
            ..
        }
    ));
    case.mapping("torque_columns: a.effort")
        .refusal(Code::DeadChannel);
}
