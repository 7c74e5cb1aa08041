//! The gaps of the library, and stages that are not whole.

use serde_json::json;

use super::{Edits, Files, HEADER, StageOptions, assert_close, joint};
use crate::diagnostic::{Code, Diagnostic, Severity};
use crate::hashes::sha256;
use crate::model::Engine;

fn findings(files: &Files) -> Vec<(Code, Severity)> {
    let asset = files.load(&StageOptions::default()).unwrap();
    asset
        .findings
        .into_iter()
        .map(|found| (found.code, found.severity))
        .collect()
}

fn failure(files: &Files) -> Diagnostic {
    files
        .load(&StageOptions::default())
        .unwrap_err()
        .diagnostic()
        .clone()
}

#[test]
fn text_is_read_as_usd_reads_it() {
    let mut files = Files::arm(
        "// A comment\r\nuint[] counts = [1]\r\n#usda 1.0\r\nfloat größe = 1\r\n\
         over \"elbow\" { float newton:friction = .5; float newton:armature = 2. /* kg·m² */ }",
    );
    files.0[0].1.splice(..9, "\u{feff}#usda 1.1".bytes());
    let robot = files.robot(Engine::Newton);
    assert_eq!(joint(&robot, "elbow").friction, 0.5);
    assert_eq!(joint(&robot, "elbow").armature, 2.0);
}

#[test]
fn list_operations_of_one_layer_apply_in_order() {
    let robot = Files::arm(
        r#"over "elbow" (
            delete apiSchemas = ["PhysicsDriveAPI:angular"]
            prepend apiSchemas = ["PhysicsDriveAPI:angular"]
        ) {
            append rel physics:body0 = </arm/base>
            delete rel physics:body0 = </arm/upper>
        }
        over "shoulder" (delete apiSchemas = ["PhysicsDriveAPI:angular"]) {}"#,
    )
    .robot(Engine::Newton);
    assert!(joint(&robot, "elbow").actuator.is_some());
    assert!(joint(&robot, "shoulder").actuator.is_none());
    assert!(
        robot
            .links
            .iter()
            .all(|link| link.parent.is_none_or(|parent| parent == 0))
    );
}

#[test]
fn a_collider_within_nested_instances_has_mass_and_takes_no_override() {
    let shapes = r#"#usda 1.0
        def "outer" { def "inner" (references = </ball>; instanceable = true) {} }
        def "ball" {
            def Sphere "shape" (apiSchemas = ["PhysicsCollisionAPI"]) { double radius = 0.1 }
        }"#;
    let overrides = r#"over "fore" {
        float physics:mass = None
        def "tool" (references = @shapes.usda@</outer>; instanceable = true) {
            over "inner" { over "shape" { double radius = 5 } }
            def Cube "local" (apiSchemas = ["PhysicsCollisionAPI"]) {}
        }
    }"#;
    let files = Files::arm(overrides).and("shapes.usda", shapes);
    assert_close(files.robot(Engine::Newton).links[2].inertia.mass, 4.188_79);
    assert!(findings(&files).contains(&(Code::OverrideInInstance, Severity::Warning)));
}

#[test]
fn classes_lend_their_values_and_are_no_part_of_the_robot() {
    let overrides = r#"class PhysicsRevoluteJoint "geared" {
            float newton:armature = 0.5
            rel physics:body1 = </arm/fore>
        }
        over "elbow" (inherits = </arm/geared>) {}"#;
    let robot = Files::arm(overrides).robot(Engine::Newton);
    assert_eq!(
        (robot.joints.len(), joint(&robot, "elbow").armature),
        (2, 0.5)
    );
}

#[test]
fn only_what_physics_may_need_stops_a_simulation() {
    let below_link = |asset: &str, name: &str| {
        let overrides = format!("over \"fore\" {{ def \"{name}\" (references = {asset}) {{}} }}");
        findings(
            &Files::arm(&overrides)
                .and("meshes.usd", "version https://git-lfs.github.com/spec/v1\n"),
        )
    };
    let one = |code: Code, severity| vec![(code, severity)];
    assert_eq!(
        below_link("@gone.usd@", "visuals"),
        one(Code::MissingLayer, Severity::Warning)
    );
    assert_eq!(
        below_link("@gone.usd@</a>", "gripper"),
        one(Code::MissingLayer, Severity::Error)
    );
    assert_eq!(
        below_link("@robot.usda@</a>", "gripper"),
        one(Code::MissingLayer, Severity::Error)
    );
    assert_eq!(
        below_link("@meshes.usd@", "shell"),
        one(Code::LfsPointer, Severity::Warning)
    );
    assert_eq!(
        below_link("@omniverse://a.invalid/b.usd@", "tool"),
        one(Code::RemoteLayer, Severity::Error)
    );
}

#[test]
fn a_syntax_error_has_its_own_file_and_line() {
    let broken = "#usda 1.0\nint[] a\n";
    let mesh = "#usda 1.0\ndef \"a\" {\nint[] b = [1,\n2]\nfloat c = oops\n}\n";
    for (text, line) in [(broken, 2), (mesh, 5)] {
        let files =
            Files::arm("def \"part\" (references = @part.usda@</a>) {}").and("part.usda", text);
        let error = failure(&files);
        assert_eq!((error.code, error.line), (Code::UsdSyntax, Some(line)));
        assert!(error.file.unwrap().ends_with("part.usda"));
    }
}

#[test]
fn a_layer_cut_short_anywhere_is_refused_or_has_no_robot() {
    let robot = include_str!("../../../usd-fixtures/lint/robot.usda").trim_end();
    for length in (0..robot.len()).step_by(7) {
        let error = failure(&Files::new("root.usda", &robot.as_bytes()[..length]));
        assert!(
            [Code::UsdSyntax, Code::NoRobot].contains(&error.code),
            "{error}"
        );
    }
    let binary = include_bytes!("../../../usd-fixtures/assets/gripper.usdc");
    for length in (8..binary.len()).step_by(37) {
        assert_eq!(
            failure(&Files::new("root.usdc", &binary[..length])).code,
            Code::UsdDamaged
        );
    }
}

#[test]
fn a_binary_layer_with_a_wrong_byte_never_takes_the_process_down() {
    let binary = include_bytes!("../../../usd-fixtures/assets/gripper.usdc");
    let refused = (8..binary.len()).step_by(5).filter(|&at| {
        let mut damaged = binary.to_vec();
        damaged[at] ^= 0x7F;
        Files::new("root.usdc", damaged)
            .load(&StageOptions::default())
            .is_err()
    });
    assert!(refused.count() > 100);
}

#[test]
fn cycles_and_excesses_are_refused() {
    let sublayers = |name: &str| format!("#usda 1.0\n(subLayers = [@{name}@])\n");
    let cycle = Files::new("a.usda", sublayers("b.usda")).and("b.usda", sublayers("a.usda"));
    assert_eq!(failure(&cycle).code, Code::UsdCycle);
    assert_eq!(
        failure(&Files::arm("def \"again\" (references = </arm>) {}")).code,
        Code::UsdCycle
    );
    assert_eq!(
        failure(&Files::arm(&"def \"a\" {".repeat(100_000))).code,
        Code::UsdTooLarge
    );

    // Each layer has both of the next two as sublayers.
    let doubling = (0..80).fold(Files::new("root.usda", sublayers("0.usda")), |files, n| {
        let next = n - n % 2 + 2;
        files.and(
            &format!("{n}.usda"),
            sublayers(&format!("{next}.usda@, @{}.usda", next + 1)),
        )
    });
    assert_eq!(failure(&doubling).code, Code::UsdTooLarge);
}

#[test]
fn a_requested_variant_is_read_and_repeated_in_the_overlay() {
    let root = format!(
        r#"{HEADER}def "arm" (variantSets = "Physics") {{
            variantSet "Physics" = {{
                "none" {{}}
                "on" (payload = @robot.usda@) {{}}
            }}
        }}"#
    );
    let mut files = Files::arm("");
    files.0[0].1 = root.into();
    assert!(
        failure(&files)
            .remedy
            .unwrap()
            .contains("--variant Physics=none|on")
    );

    let select = |name: &str| StageOptions {
        variants: [("Physics".to_owned(), name.to_owned())].into(),
        ..StageOptions::default()
    };
    assert_eq!(
        files.load(&select("of")).unwrap_err().diagnostic().code,
        Code::UnknownVariant
    );
    let asset = files.load(&select("on")).unwrap();
    let hashes: Vec<&String> = asset.files.iter().map(|file| &file.sha256).collect();
    assert_eq!(hashes, [&sha256(&files.0[0].1), &sha256(&files.0[1].1)]);
    assert_eq!(
        files.tuned(&asset, &asset.robot, &[]).robot(Engine::Newton),
        asset.robot
    );
}

#[test]
fn one_of_several_robots_has_to_be_chosen() {
    let mut files = Files::arm("");
    files.0[0]
        .1
        .extend(b"def \"twin\" (references = @robot.usda@) {}\n");
    assert!(failure(&files).remedy.unwrap().ends_with("/arm, /twin"));
    for name in ["/twin", "twin", "/twin/upper"] {
        let options = StageOptions {
            robot: Some(name.to_owned()),
            ..StageOptions::default()
        };
        let asset = files.load(&options).unwrap();
        assert_eq!(asset.robot.joints[0].path, "/twin/shoulder");
        assert_eq!(asset.findings, []);
    }
}

#[test]
fn a_record_reads_back_whatever_its_text() {
    let record = json!({
        "a \"key\"\n": "}) \\ \"\"\" @ # // é \u{1}f\t",
        "empty": [],
        "engine": "physx",
        "lists": [[1, 2], [0.5], ["a\\"], [true], { "big": u64::MAX }],
        "timestep": 0.004,
    });
    let files = Files::arm("");
    let asset = files.load(&StageOptions::default()).unwrap();
    let mut tuned = Files::new(
        "tuned.usda",
        Edits::default().overlay_text(&asset, "root.usda", &record),
    );
    tuned.0.extend(files.0);
    let reopened = tuned.load(&StageOptions::default()).unwrap();
    assert_eq!(reopened.stage.provenance(), Some(&record));
    let stepping = reopened.robot.stepping;
    assert_eq!((stepping.engine, stepping.timestep), (Engine::Physx, 0.004));
}
