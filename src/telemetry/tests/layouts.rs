//! Tables as robots' own software lays them out. All numbers are made up.

use proptest::prelude::*;

use super::*;

const ROWS: usize = 60;

/// A row of `pattern` for each time at 100 Hz. `{h}` and `{w}` stand for the positions of the hip
/// and the wheel; `{dh}` for a velocity and `{ch}` for a command; `{t}`, `{ms}`, `{s}` and `{ns}`
/// for the time.
fn log(titles: &str, pattern: &str) -> String {
    format!("{titles}\n{}", rows(pattern))
}

fn rows(pattern: &str) -> String {
    let mut text = String::new();
    for row in 0..ROWS {
        let (time, ms) = (row as f64 / 100.0, 700 + 10 * row);
        let values = [
            ("{t}", time.to_string()),
            ("{ms}", ms.to_string()),
            ("{s}", (1_750_000_000 + ms / 1000).to_string()),
            ("{ns}", format!("{:09}", ms % 1000 * 1_000_000)),
            ("{h}", (3.0 * time).sin().to_string()),
            ("{w}", (-2.0 * time).to_string()),
            ("{dh}", (3.0 * (3.0 * time).cos()).to_string()),
            ("{dw}", "-2".to_owned()),
            ("{ch}", (3.0 * time + 0.03).sin().to_string()),
            ("{cw}", (-2.0 * time - 0.02).to_string()),
        ];
        let fill = |line: String, (key, value): &(&str, String)| line.replace(key, value);
        text += &(values.iter().fold(pattern.to_owned(), fill) + "\n");
    }
    text
}

fn native() -> Recording {
    let titles =
        "time,hip.position,wheel.position,hip.velocity,wheel.velocity,hip.command,wheel.command";
    Case::new(log(titles, "{t},{h},{w},{dh},{dw},{ch},{cw}"))
        .robot()
        .recording()
}

#[track_caller]
fn assert_reads_as_native(case: &Case, expected: &[Code]) {
    let (telemetry, native) = (case.load(), native());
    assert_eq!(
        codes(&telemetry.findings),
        expected,
        "{:#?}",
        telemetry.findings
    );
    assert_close(&telemetry.recordings[0].time, &native.time);
    assert_eq!(telemetry.recordings[0].joints, native.joints);
}

/// Layouts that name their joints, and so need neither a mapping nor a word of doubt.
fn self_describing() -> Vec<String> {
    vec![
        log(
            "time,name,position,velocity,command",
            "{t},wheel,{w},{dw},{cw}\n{t},hip,{h},{dh},{ch}",
        ),
        log(
            "time,joint,actual_position,actual_velocity,target_position",
            "{t},hip,{h},{dh},{ch}",
        ) + &rows("{t},wheel,{w},{dw},{cw}"),
        log(
            "sec,nanosec,joint_name,q,dq,q_des",
            "{s},{ns},hip,{h},{dh},{ch}\n{s},{ns},wheel,{w},{dw},{cw}",
        ),
        log(
            "t,name_0,pos_0,name_1,pos_1,vel_1,vel_0,cmd_0,cmd_1",
            "{t},wheel,{w},hip,{h},{dh},{dw},{cw},{ch}",
        ),
        log(
            "t,a.name,a.position,a.velocity,a.command,b_name,b_pos,b_vel,b_cmd",
            "{t},wheel,{w},{dw},{cw},hip,{h},{dh},{ch}",
        ),
        log(
            "header.stamp.sec,header.stamp.nanosec,hip_actual_pos,wheel_actual_pos,hip_vel_est,wheel_vel_est,hip_target,wheel_target",
            "{s},{ns},{h},{w},{dh},{dw},{ch},{cw}",
        ),
        log(
            "time,position_hip,position_wheel,velocity_hip,velocity_wheel,target_hip,target_wheel",
            "{t},{h},{w},{dh},{dw},{ch},{cw}",
        ),
        log(
            "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.joint_names0,field.joint_names1,\
             field.desired.positions0,field.desired.positions1,field.actual.positions0,field.actual.positions1,\
             field.actual.velocities0,field.actual.velocities1",
            "{s}{ms},{ms},{s}{ns},,wheel,hip,{cw},{ch},{w},{h},{dw},{dh}",
        ),
    ]
}

#[test]
fn names_in_rows_and_split_times_read_as_the_native_layout() {
    for text in self_describing() {
        println!("{}", &text[..200]);
        assert_reads_as_native(&Case::new(&text).robot(), &[]);
        let german = text.replace(',', ";").replace('\n', "\r\n");
        let (titles, rows) = german.split_once('\n').unwrap();
        assert_reads_as_native(
            &Case::new(format!("{titles}\n{}", rows.replace('.', ","))).robot(),
            &[],
        );
    }
}

#[test]
fn a_list_of_names_outranks_the_assets_order_and_may_change_from_row_to_row() {
    let titles = "time,name,position,velocity,command";
    let backwards = rows(r#"{t},"['wheel', 'hip']","[{w}, {h}]","[{dw}, {dh}]","[{cw}, {ch}]""#);
    let forwards = rows("{t},[hip wheel],[{h} {w}],[{dh} {dw}],[{ch} {cw}]");
    let apart = rows("{t},['hip'],[{h}],[{dh}],[{ch}]\n{t},['wheel'],[{w}],[{dw}],[{cw}]");
    let lines = (apart.lines().take(20))
        .chain(backwards.lines().take(30).skip(10))
        .chain(forwards.lines().skip(30));
    let mixed: String = lines.map(|line| format!("{line}\n")).collect();
    for rows in [backwards, mixed] {
        let case = Case::new(format!("{titles}\n{rows}")).robot();
        assert_reads_as_native(&case, &[]);
        assert_reads_as_native(&case.mapping("joint_names: [hip, wheel]"), &[]);
    }
}

#[test]
fn a_mapping_names_the_joints_that_rows_only_number_or_call_otherwise() {
    let text = log(
        "time,id,position,velocity,command",
        "{t},12,{w},{dw},{cw}\n{t},3,{h},{dh},{ch}",
    );
    assert_reads_as_native(&Case::new(&text).robot(), &[Code::JointOrder]);
    for mapping in [
        "joint_names: [hip, wheel]",
        "joints: {'3': hip, '12': wheel}",
    ] {
        assert_reads_as_native(&Case::new(&text).robot().mapping(mapping), &[]);
    }
    let case = Case::new(text.replace(",id,", ",axis,")).robot();
    assert_reads_as_native(&case.mapping("name_column: axis"), &[Code::JointOrder]);
    let text = log(
        "time,name,position,velocity,command",
        "{t},[B A],[{w} {h}],[{dw} {dh}],[{cw} {ch}]",
    );
    for mapping in [
        "joint_names: [wheel, hip]",
        "joints: {q1: wheel, q2: hip}",
        "joints: {A: hip, B: wheel}",
    ] {
        assert_reads_as_native(&Case::new(&text).robot().mapping(mapping), &[]);
    }
    Case::new(text)
        .mapping("joint_names: [A, hip]")
        .refusal(Code::Mapping);
}

#[test]
fn a_row_whose_names_do_not_fit_its_values_is_refused_with_its_line() {
    for row in ["[a],[1 2]", "[a a],[1 2]", "[a b c],[1 2]", ",[1 2]"] {
        let text = format!("time,name,position\n0,[a b],[1 2]\n0.1,{row}\n0.2,[a b],[1 2]\n");
        assert_eq!(
            Case::new(text).refusal(Code::Shape).diagnostic().line,
            Some(3),
            "{row}"
        );
    }
    let error = Case::new("sec,nsec,a.position\n1,0,1\n1,1500000000,2\n").refusal(Code::TimeUnit);
    assert_eq!(error.diagnostic().line, Some(3));
}

#[test]
fn indexed_titles_are_titles() {
    let case = Case::new(log(
        "time,q[0],q[1],q_d[0],q_d[1],dq[0],dq[1]",
        "{t},{h},{w},{ch},{cw},{dh},{dw}",
    ))
    .robot();
    assert_reads_as_native(&case, &[Code::JointOrder]);
    let telemetry = case
        .mapping("position_columns: ['q[1]', 'q[0]']\njoint_names: [wheel, hip]")
        .load();
    assert_eq!(
        telemetry.recordings[0].joints[0].position,
        native().joints[0].position
    );
    assert!(
        telemetry.findings[0]
            .message
            .contains("look like signals: `q_d[0]`, `q_d[1]`, `dq[0]`")
    );
}

#[test]
fn libfrankas_log_counts_milliseconds_and_gives_the_commands_that_were_in_use() {
    let versions = [
        "time, success_rate, state.q[0], state.q[1],state.q_d[0], state.q_d[1],state.dq[0], state.dq[1],,cmd.q_d[0], cmd.q_d[1],cmd.tau_J_d[0], cmd.tau_J_d[1]",
        "duration, success rate, q[0], q[1],q_d[0], q_d[1],dq[0], dq[1],sent commands,q_d[0], q_d[1],tau_J_d[0], tau_J_d[1]",
    ];
    for titles in versions {
        let case = |row| {
            Case::new(log(titles, row))
                .robot()
                .mapping("joint_names: [hip, wheel]")
        };
        assert_reads_as_native(
            &case("{ms},1,{h},{w},{ch},{cw},{dh},{dw},,0,0,0,0"),
            &[Code::UnusedColumns],
        );
        let by_effort = case("{ms},1,{h},{w},0.5,0.5,{dh},{dw},,0,0,{ch},{cw}")
            .recording()
            .joints
            .remove(0);
        assert_eq!(
            (by_effort.command, by_effort.effort_command),
            (None, native().joints.remove(0).command)
        );
        let by_both = case("{ms},1,{h},{w},{ch},{cw},{dh},{dw},,0,0,{dh},{dw}");
        assert_reads_as_native(&by_both, &[Code::UnusedColumns; 2]);
    }
}

#[test]
fn rtdes_currents_are_efforts_only_with_a_scale() {
    let titles = "timestamp target_q_0 target_q_1 actual_q_0 actual_q_1 actual_qd_0 actual_qd_1 actual_current_0 actual_current_1";
    let case = Case::new(log(titles, "{t} {ch} {cw} {h} {w} {dh} {dw} 0.5 2")).robot();
    assert_reads_as_native(&case, &[Code::UnusedColumns, Code::JointOrder]);
    assert!(case.load().findings[0].to_string().contains("effort_scale"));
    let case = case.mapping("effort_scale: 10");
    assert_eq!(case.recording().joints[1].effort, Some(vec![20.0; ROWS]));
    case.mapping("joints: {hip: {effort_scale: 10}}")
        .refusal(Code::Unit);
}

#[test]
fn plotjugglers_topics_have_rows_and_orders_of_their_own() {
    let states = "/joint_states/hip/position,/joint_states/hip/velocity,/joint_states/wheel/position,/joint_states/wheel/velocity";
    let case = |commands: &str, cells: &str| {
        let pattern = format!("{{t}},{cells},,,,\n{{t}},,,{{h}},{{dh}},{{w}},{{dw}}");
        Case::new(log(&format!("__time,{commands},{states}"), &pattern)).robot()
    };
    let named = case(
        "/joint_commands/wheel/position,/joint_commands/hip/position",
        "{cw},{ch}",
    );
    assert_reads_as_native(&named, &[Code::JointNames]);
    let numbered =
        "/arm/controller_state/reference/positions[0],/arm/controller_state/reference/positions[1]";
    assert_reads_as_native(
        &case(numbered, "{cw},{ch}"),
        &[Code::JointOrder, Code::JointNames],
    );
    let unrelated = case(numbered, "5,5");
    assert_eq!(
        codes(&unrelated.load().findings),
        [Code::UnusedColumns, Code::JointNames]
    );
    assert_eq!(unrelated.recording().joints[0].command, None);
    let stated = case(numbered, "5,6").mapping("command_joint_names: [wheel, hip]");
    assert_eq!(stated.recording().joints[0].command, Some(vec![6.0; ROWS]));
}

#[test]
fn a_second_table_names_its_own_joints_or_is_asked_to() {
    let states = log(
        "%time,field.name0,field.name1,field.position0,field.position1,field.velocity0,field.velocity1",
        "{ms}000000,hip,wheel,{h},{w},{dh},{dw}",
    );
    let case = Case::new(states).robot().mapping("command_file: sent.csv");
    let case = case.file(
        "sent.csv",
        log(
            "%time,field.name0,field.name1,field.position0,field.position1",
            "{ms}000000,wheel,hip,{cw},{ch}",
        ),
    );
    assert_reads_as_native(&case, &[]);
    let case = case.file(
        "sent.csv",
        log(
            "%time,field.commands0,field.commands1",
            "{ms}000000,{cw},{ch}",
        ),
    );
    case.refusal(Code::JointOrder);
    assert_reads_as_native(
        &case.mapping("command_file: sent.csv\ncommand_joint_names: [wheel, hip]"),
        &[],
    );
}

#[test]
fn the_rest_of_a_command_is_read_under_each_of_its_spellings() {
    let mapped = "position_columns: 1\ncommand_columns: 2\nvelocity_command_columns: 3\neffort_command_columns: 4\nkp_columns: 5\nkd_columns: 6";
    for (titles, mapping) in [
        (
            "hip_pos,hip_target,hip_target_vel,hip_tau_ff,hip_kp,hip_kd",
            "",
        ),
        ("hip/q,hip/q_des,hip/dq_des,hip/torque_cmd,kp,kd", ""),
        ("actual_q_0,target_q_0,target_qd_0,tau_ff_0,kp_0,kd_0", ""),
        (
            "/lowstate/motor_state[0]/q,/lowcmd/motor_cmd[0]/q,/lowcmd/motor_cmd[0]/dq,/lowcmd/motor_cmd[0]/tau,/lowcmd/motor_cmd[0]/kp,/lowcmd/motor_cmd[0]/kd",
            "",
        ),
        (
            "state.hip.position,command.hip.position,command.hip.velocity,command.hip.effort,kp,kd",
            "",
        ),
        ("q1,q1_des,dq1_des,tau1_ff,kp1,kd1", ""),
        ("a,b,c,d,e,f", mapped),
    ] {
        let case = Case::new(log(&format!("time,{titles}"), "{t},{h},1,2,3,4,5"));
        let telemetry = case
            .mapping(&format!("joint_names: [hip]\n{mapping}"))
            .load();
        let hip = &telemetry.recordings[0].joints[0];
        let read = [
            &hip.command,
            &hip.velocity_command,
            &hip.effort_command,
            &hip.kp,
            &hip.kd,
        ];
        assert_eq!(
            read.map(|values| Some(values.as_ref()?[0])),
            [1.0, 2.0, 3.0, 4.0, 5.0].map(Some),
            "{titles}"
        );
        assert_eq!(telemetry.findings, [], "{titles}");
    }
}

#[test]
fn a_doubtful_column_is_judged_by_its_numbers_or_named() {
    let read = |titles: &str, cells: &str| {
        let mut telemetry = Case::new(log(titles, cells)).load();
        (
            telemetry.recordings.remove(0).joints.remove(0),
            codes(&telemetry.findings),
        )
    };
    let (joint, found) = read("time,q1,qd1", "{t},{h},{dh}");
    assert_eq!(
        (joint.velocity, found),
        (native().joints.remove(0).velocity, vec![])
    );
    let (joint, found) = read("time,q1,qd1", "{t},{h},{ch}");
    assert_eq!((joint.velocity, found), (None, vec![Code::UnusedColumns]));
    let titles = "time,a_pos,a_cmd,a_torque,a_torque_cmd";
    let (joint, found) = read(titles, "{t},{h},{ch},{dh},{dh}");
    assert_eq!(
        (joint.effort_command, found),
        (None, vec![Code::UnusedColumns])
    );
    let (joint, found) = read(titles, "{t},{h},{ch},{dh},1");
    assert_eq!(
        (joint.effort_command, found),
        (Some(vec![1.0; ROWS]), vec![Code::CommandColumns])
    );
    let (joint, found) = read("time,a_pos,kp", "{t},{h},400");
    assert_eq!((joint.kp, found), (None, vec![Code::UnusedColumns]));
}

#[test]
fn an_imu_is_read_by_its_titles_or_by_the_mapping() {
    let lists = "imu_orientation_columns: [3, 4, 5, 2]\nimu_gyroscope_columns: [6, 7, 8]";
    for (titles, mapping) in [
        ("imu.qw,imu.qx,imu.qy,imu.qz,imu.wx,imu.wy,imu.wz", "{}"),
        (
            "/imu/orientation/w,/imu/orientation/x,/imu/orientation/y,/imu/orientation/z,/imu/angular_velocity/x,/imu/angular_velocity/y,/imu/angular_velocity/z",
            "{}",
        ),
        (
            "imu_state.quaternion[0],imu_state.quaternion[1],imu_state.quaternion[2],imu_state.quaternion[3],imu_state.gyroscope[0],imu_state.gyroscope[1],imu_state.gyroscope[2]",
            "{}",
        ),
        ("a,b,c,d,e,f,g", lists),
    ] {
        let text = log(
            &format!("time,hip.position,{titles}"),
            "{t},{h},0.8,0.6,0,0,1,2,3",
        );
        let imu = Case::new(text)
            .mapping(mapping)
            .recording()
            .bodies
            .remove(0);
        assert_eq!(
            imu.orientation.unwrap().map(|part| part[0]),
            [0.6, 0.0, 0.0, 0.8],
            "{titles}"
        );
        assert_eq!(
            imu.angular_velocity.unwrap().map(|part| part[0]),
            [1.0, 2.0, 3.0],
            "{titles}"
        );
    }
    let case = Case::new(log("time,hip.position,a", "{t},{h},1"));
    case.mapping("imu_gyroscope_columns: [a, a]")
        .refusal(Code::Shape);
}

#[test]
fn the_layout_of_a_table_without_a_header_is_stated() {
    let findings = Case::new(rows("{t},{h},{w},{dh},{dw}"))
        .mapping("joint_names: [hip, wheel]")
        .load()
        .findings;
    assert!(
        findings[0]
            .message
            .ends_with("the time, then 2 positions, then 2 velocities")
    );
}

#[test]
fn ros2s_echo_of_a_joint_state_needs_no_header() {
    let hip = native().joints.remove(0);
    for (cells, has_velocity, effort) in [
        ("{dw},{dh},1,2", true, Some(2.0)),
        ("{dw},{dh},", true, None),
        (",1,2", false, Some(2.0)),
        (",", false, None),
    ] {
        let text = rows(&format!("{{s}},{{ns}},,wheel,hip,{{w}},{{h}},{cells}"));
        let telemetry = Case::new(text).robot().load();
        assert_eq!(codes(&telemetry.findings), [Code::AssumedLayout], "{cells}");
        let read = &telemetry.recordings[0].joints[0];
        assert_eq!(read.position, hip.position);
        assert_eq!(read.velocity, hip.velocity.clone().filter(|_| has_velocity));
        assert_eq!(read.effort.as_ref().map(|values| values[0]), effort);
    }
}

#[test]
fn no_mapping_is_suggested_that_takes_one_kind_of_column_for_another() {
    let error = Case::new(log("time,enc_0,enc_1,amps_0,amps_1", "{t},1,2,3,4"))
        .refusal(Code::MissingColumn);
    assert!(
        error
            .to_string()
            .contains("position_columns: []  # no rule"),
        "{error}"
    );
    let error = Case::new(log("q[0],q_d[0]", "{h},{ch}")).refusal(Code::MissingColumn);
    assert!(
        error
            .to_string()
            .trim_end()
            .ends_with("rate_hz:  # samples in a second"),
        "{error}"
    );
    let both = log(
        "time,/left/joint_states/position[0],/right/joint_states/position[0]",
        "{t},1,2",
    );
    let error = Case::new(both).refusal(Code::AmbiguousColumns);
    assert!(
        error.to_string().contains("# position_columns: [\"/right/"),
        "{error}"
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_edit_of_a_layout_gives_a_sound_recording_or_a_remedy(
        layout in 0..8_usize,
        edits in proptest::collection::vec((0..420_usize, "[0-9.,_/ '\\[\\]\né]{0,2}|kp|name|cmd"), 1..4),
    ) {
        let mut bytes = self_describing().remove(layout).into_bytes();
        bytes.truncate(900);
        for (at, text) in edits {
            bytes.splice(at..=at, text.into_bytes());
        }
        assert_sound(Case::new(bytes).try_load());
    }
}

#[test]
fn rows_that_are_stamped_one_after_the_other_are_one_sample() {
    let pattern = "{ms}.0,hip,{h},{dh},{ch}\n{ms}.3,wheel,{w},{dw},{cw}";
    let text = log("time [ms],joint,position,velocity,command", pattern);
    assert_eq!(Case::new(text).robot().recording().joints, native().joints);
}
