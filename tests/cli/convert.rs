use insta::assert_snapshot;

use crate::support::Sandbox;

const LOG: &str = "Bench run 3\n\nt_ms;M1 pos (deg);M1 cmd (deg);elbow.position\n\
    5000;0;45;0,5\n5010;22,5;45;0,25\n5020;;45;0,25\n5030;11,25;0;0,5\n";

#[test]
fn a_spreadsheets_export_becomes_the_native_layout() {
    let sandbox = Sandbox::with("demo");
    sandbox.write("log.csv", LOG);
    sandbox.write("map.yaml", "joints:\n  M1: {name: wrist, sign: -1}\n");
    assert_snapshot!(sandbox.run("convert log.csv --stage arm.usda --mapping map.yaml"));
    sandbox.run("convert log.csv --strict").exits(1);
    sandbox.run("convert train.csv --strict").exits(0);
}

#[test]
fn an_unknown_joint_gets_a_mapping_to_start_from() {
    let sandbox = Sandbox::with("demo");
    sandbox.edit("train.csv", "elbow.", "J3.");
    assert_snapshot!(sandbox.run("convert train.csv --stage arm.usda"));
}

#[test]
fn a_misspelt_key_gets_its_line() {
    let sandbox = Sandbox::with("demo");
    sandbox.write("map.yaml", "joints:\n  elbow:\n    ofset: 0.1\n");
    assert_snapshot!(sandbox.run("convert train.csv --mapping map.yaml"));
}

/// A bag of `sensor_msgs/JointState` messages for one joint, without their definition.
fn bag(topics: &[&str]) -> Vec<u8> {
    let mut file = std::io::Cursor::new(Vec::new());
    let mut writer = mcap::Writer::new(&mut file).unwrap();
    let schema = writer
        .add_schema("sensor_msgs/msg/JointState", "", b"")
        .unwrap();
    for (topic, base) in topics.iter().zip([0.0, 1.0]) {
        let channel_id = writer
            .add_channel(schema, topic, "cdr", &Default::default())
            .unwrap();
        for sequence in 0..3 {
            let words = |words: &[u32]| {
                words
                    .iter()
                    .flat_map(|word| word.to_le_bytes())
                    .collect::<Vec<u8>>()
            };
            // Encoding, stamp, an empty frame, one name; then one position and two empty arrays.
            let mut data = words(&[0x100, 7, sequence * 10_000_000, 1, 0, 1, 4]);
            data.extend(b"hip\0");
            data.extend(words(&[1]));
            data.extend((base + f64::from(sequence) / 4.0).to_le_bytes());
            data.extend(words(&[0, 0]));
            let log_time = u64::from(sequence) * 10_000_000;
            let header = mcap::records::MessageHeader {
                channel_id,
                sequence,
                log_time,
                publish_time: 0,
            };
            writer.write_to_known_channel(&header, &data).unwrap();
        }
    }
    writer.finish().unwrap();
    drop(writer);
    file.into_inner()
}

#[test]
fn a_bag_with_states_and_commands_needs_no_mapping() {
    let sandbox = Sandbox::new();
    sandbox.write("run.mcap", bag(&["/joint_states", "/joint_commands"]));
    assert_snapshot!(sandbox.run("convert run.mcap"));
}

#[test]
fn an_ambiguous_bag_lists_its_topics() {
    let sandbox = Sandbox::new();
    sandbox.write("run.mcap", bag(&["/left", "/right"]));
    assert_snapshot!(sandbox.run("convert run.mcap"));
}

#[test]
fn a_run_spec_names_sources_and_selections_as_the_command_line_does() {
    let sandbox = Sandbox::with("demo");
    sandbox.write("run.yaml", "schema_version: 1\nstage: arm.usda\ntelemetry: holdout.csv\nselect: ['joint_friction:elbow']\n");
    let from_options =
        sandbox.run("check --stage arm.usda --telemetry holdout.csv --select joint_friction:elbow");
    assert_eq!(
        sandbox.run("check --run-spec run.yaml").exits(0).stdout,
        from_options.stdout
    );
}

#[test]
fn a_recording_in_the_wrong_unit_fails_the_check_and_is_not_fitted() {
    let sandbox = Sandbox::with("demo");
    let rows: String = (0..300)
        .map(|row| {
            format!(
                "{},{1},{1}\n",
                f64::from(row) / 100.0,
                40.0 * (f64::from(row) / 50.0).sin()
            )
        })
        .collect();
    sandbox.write(
        "log.csv",
        format!("time,elbow.position,elbow.command\n{rows}"),
    );
    let check = sandbox
        .run("check --stage arm.usda --telemetry log.csv")
        .exits(1);
    let fit = sandbox
        .run("fit --stage arm.usda --telemetry log.csv --out run")
        .exits(2);
    for run in [check, fit] {
        assert!(run.to_string().contains("error[likely-unit]"), "{run}");
    }
}
