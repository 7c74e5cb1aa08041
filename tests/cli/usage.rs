use crate::support::Sandbox;

#[test]
fn an_unknown_command_is_a_failure_to_run() {
    let run = Sandbox::new().run("tune");
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("'tune'"), "{run}");
}
