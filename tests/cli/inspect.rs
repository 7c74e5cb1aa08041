use insta::assert_snapshot;

use crate::support::Sandbox;

#[test]
fn a_gripper_in_centimetres_is_shown_in_si_units() {
    let sandbox = Sandbox::with("assets");
    let text = sandbox.run("inspect gripper.usda").exits(0);
    let binary = sandbox.run("inspect gripper.usdc").exits(0);
    assert_eq!(text.stdout, binary.stdout.replace(".usdc", ".usda"));
    assert_snapshot!(text);
}

#[test]
fn the_mass_matrix_is_that_of_a_double_pendulum() {
    let run = Sandbox::with("lint").run("inspect robot.usda --pose elbow=1 --format json");
    let found = run.exits(0).json();
    let (upper, fore) = (0.016 + 2.0 * 0.15 * 0.15, 0.004 + 0.1 * 0.1);
    let coupling = 0.3 * 0.1 * 1f64.cos();
    let expected = [
        (
            "/mass_matrix/0/0",
            upper + fore + 0.3 * 0.3 + 2.0 * coupling,
        ),
        ("/mass_matrix/0/1", fore + coupling),
        ("/mass_matrix/1/1", fore),
        ("/joints/1/stiffness", 40.0),
        ("/joints/1/damping", 1.0),
        ("/links/1/mass", 2.0),
        ("/links/1/center_of_mass/0", 0.15),
        ("/links/1/inertia/2/2", 0.016),
    ];
    for (field, value) in expected {
        let found = found.pointer(field).unwrap().as_f64().unwrap();
        assert!((found / value - 1.0).abs() < 1e-6, "{field} is {found}");
    }
}

#[test]
fn what_cannot_be_simulated_is_listed_without_failing() {
    let run = Sandbox::with("lint").run("inspect closed-loop.usda --pose shoulder=0.5");
    assert_snapshot!(run.exits(0));
}

#[test]
fn a_stage_that_cannot_be_read_names_its_fault() {
    let sandbox = Sandbox::with("lint");
    sandbox.write("cut.usda", &sandbox.read("robot.usda")[..700]);
    sandbox.write("arm.urdf", "<robot/>");
    let arguments = [
        "gone.usda",
        "parts",
        "parts/pointer.usd",
        "cut.usda",
        "arm.urdf",
        "no-robot.usda",
        "robot.usda --robot /leg",
        "robot.usda --pose knee=1",
    ];
    let errors = arguments.map(|given| sandbox.run(&format!("inspect {given}")).exits(2).stderr);
    assert_snapshot!(errors.concat());
}
