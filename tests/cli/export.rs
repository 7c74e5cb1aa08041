use insta::assert_snapshot;

use crate::hinge::{STAGE, fitted};
use crate::support::Sandbox;

const MJCF: &str = r#"<mujoco model="hinge">
	<!-- Gains are from the data sheet. -->
	<default>
		<joint frictionloss="0.01"/>
		<default class="servo">
			<position kp='28.6479' dampratio="1"/>
		</default>
	</default>
	<worldbody>
		<body name="arm">
			<inertial pos="0.2 0 0" mass="1.5" diaginertia="0.001 0.01 0.01"/>
			<joint name="pivot"
			       axis="0 1 0"/>
			<body name="finger" pos="0.3 0 0"><joint name="pinch"/></body>
		</body>
	</worldbody>
	<actuator>
		<position class="servo" joint="pivot"/>
	</actuator>
</mujoco>
"#;

const URDF: &str = r#"<?xml version="1.0"?>
<robot name="hinge">
  <link name="world"/>
  <link name="arm">
    <inertial>
      <origin xyz="0.1 0 0" rpy="0 0 1.5707963268"/> <!-- from CAD -->
      <mass value="1"/>
      <inertia ixx="0.02" iyy="0.002" izz="0.02" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="shoulder-pitch" type="continuous">
    <parent link="world"/>
    <child link="arm"/>
    <axis xyz="0 1 0"/>
    <dynamics damping="0.5"/>
  </joint>
</robot>
"#;

/// Fitted values differ in their last digits from one processor to another.
fn with_one_decimal(check: impl FnOnce()) {
    let filters = vec![(r#"((?:frictionloss|kp)="\d+\.\d)\d\d+"#, "$1…")];
    insta::with_settings!({ filters => filters }, { check() });
}

#[test]
fn a_run_changes_only_what_it_fitted_and_names_the_rest() {
    let sandbox = fitted();
    sandbox.write("robot.xml", MJCF);
    let pending = sandbox.run("export run --to mjcf --into robot.xml");
    with_one_decimal(|| assert_snapshot!("a_run_into_mjcf", pending));
    assert_eq!(sandbox.read("robot.xml"), MJCF);

    // It needs no recordings, and gives the same once the run is applied.
    sandbox.run("apply run").exits(0);
    std::fs::remove_file(sandbox.path("train.csv")).unwrap();
    let applied = sandbox.run("export run --to mjcf --into robot.xml");
    assert_eq!(applied.stdout, pending.stdout);
    let module = sandbox.run("export run --to isaac-lab").exits(0);
    assert!(module.stdout.contains("robot.usda"));
}

#[test]
fn a_stage_changes_all_that_differs() {
    let sandbox = Sandbox::with("layered");
    sandbox.write("robot.urdf", URDF);
    assert_snapshot!(sandbox.run(&format!("export {STAGE} --to urdf --into robot.urdf")));
}

#[test]
fn isaac_lab_gets_every_value_written_out() {
    let run = Sandbox::with("demo").run("export arm.usda --to isaac-lab");
    let filters = vec![(r#"usd_path=".*arm"#, r#"usd_path="[folder]/arm"#)];
    insta::with_settings!({ filters => filters }, { assert_snapshot!(run) });
}

#[test]
fn line_ends_and_encodings_make_no_difference() {
    let sandbox = Sandbox::with("layered");
    let export = |bytes: &[u8]| {
        sandbox.write("robot.xml", bytes);
        let line = format!("export {STAGE} --to mjcf --into robot.xml");
        sandbox.run(&line).exits(0).stdout
    };
    let plain = export(MJCF.as_bytes());
    let windows = MJCF.replace('\n', "\r\n");
    assert_eq!(export(windows.as_bytes()), plain.replace('\n', "\r\n"));
    let declared = |encoding: &str| format!("<?xml version=\"1.0\" encoding=\"{encoding}\"?>\n");
    let wide = format!("\u{feff}{}{MJCF}", declared("UTF-16"));
    let wide: Vec<u8> = wide.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(export(&wide), declared("UTF-8") + &plain);
}

#[test]
fn a_link_in_another_frame_keeps_its_inertial() {
    let sandbox = Sandbox::with("demo");
    let file = |turn: &str| {
        let inertial = r#"<inertial pos="0 0 0" mass="9" diaginertia="1 1 1"/>"#;
        let turret = format!(
            r#"<body name="turret" pos="0 0 0.1" {turn}>{inertial}<joint name="waist"/></body>"#
        );
        sandbox.write(
            "robot.xml",
            format!(r#"<mujoco><worldbody><body name="base">{turret}</body></worldbody></mujoco>"#),
        );
        sandbox
            .run("export arm.usda --to mjcf --into robot.xml")
            .exits(0)
    };
    for same in [
        "",
        r#"euler="180 180 180""#,
        r#"xyaxes="2 0 0 1 1 0""#,
        r#"axisangle="1 2 3 360""#,
    ] {
        assert!(file(same).stdout.contains(r#"mass="2.6""#), "{same}");
    }
    for turned in [
        r#"euler="0 0 90""#,
        r#"zaxis="0 0 -1""#,
        r#"quat="1 0 0 1""#,
    ] {
        let run = file(turned);
        assert!(
            run.stdout.contains(r#"mass="9""#) && run.stderr.contains("frames"),
            "{turned}"
        );
    }
}

#[test]
fn a_welded_body_that_the_asset_has_merged_is_not_counted_twice() {
    let sandbox = Sandbox::with("layered");
    let weight = r#"<link name="weight"><inertial><mass value="0.25"/></inertial></link>
  <joint name="weld" type="fixed"><parent link="arm"/><child link="weight"/><origin xyz="0.2 0 0"/></joint>
</robot>"#;
    sandbox.write("robot.urdf", URDF.replace("</robot>", weight));
    let run = sandbox.run(&format!("export {STAGE} --to urdf --into robot.urdf"));
    assert!(run.stdout.contains(r#"<mass value="0.75"/>"#), "{run}");
}

#[test]
fn a_motor_gets_neither_gains_nor_a_delay() {
    let sandbox = Sandbox::with("layered");
    let drawn = "--add actuator_command_delay_seconds=0.02:0.02 --promote --count 1 --out late";
    sandbox
        .run(&format!("randomize --stage {STAGE} {drawn}"))
        .exits(0);
    let export = |text: &str| {
        sandbox.write("robot.xml", text);
        sandbox.run("export late/sample_0000.usda --to mjcf --into robot.xml")
    };
    assert!(export(MJCF).stdout.contains(r#"delay="0.02" nsample="20""#));
    let run = export(&MJCF.replace("<position class=\"servo\"", "<motor"));
    assert!(run.stdout.contains(r#"<motor joint="pivot"/>"#), "{run}");
    assert!(run.stderr.contains("delay of the targets = 0.02"), "{run}");
}

#[test]
fn bad_files_are_refused_with_their_place() {
    let sandbox = Sandbox::with("layered");
    let deep = format!("<mujoco>{}", "<body>".repeat(100_000));
    let files = [
        ("mjcf", MJCF.replace("</worldbody>", "</world>")),
        ("mjcf", MJCF[..MJCF.len() - 10].to_owned()),
        ("mjcf", MJCF.replace("1.5", "1,5")),
        (
            "mjcf",
            MJCF.replace("\"arm\"", "\"leg\"").replace("pivot", "knee"),
        ),
        (
            "mjcf",
            "<mujoco>\n<include file='robot.xml'/></mujoco>".to_owned(),
        ),
        (
            "mjcf",
            "<mujoco><include file='gone.xml'/></mujoco>".to_owned(),
        ),
        (
            "mjcf",
            MJCF.replace(
                "<joint name=\"pivot\"",
                "<joint class=\"elsewhere\" name=\"pivot\"",
            ),
        ),
        ("mjcf", URDF.to_owned()),
        ("mjcf", String::new()),
        ("mjcf", deep),
        (
            "urdf",
            URDF.replace("<link name=\"world\"/>", "<xacro:arm/>"),
        ),
    ];
    let refusals = files.map(|(kind, text)| {
        sandbox.write("robot.xml", text);
        let run = sandbox.run(&format!("export {STAGE} --to {kind} --into robot.xml"));
        run.exits(2).stderr
    });
    let without_file = sandbox.run(&format!("export {STAGE} --to urdf")).exits(2);
    assert_snapshot!(refusals.concat() + &without_file.stderr);
}
