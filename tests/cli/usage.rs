use crate::support::Sandbox;

#[test]
fn an_unknown_command_is_a_failure_to_run() {
    let run = Sandbox::new().run("tune");
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("'tune'"), "{run}");
}

#[test]
fn completions_know_the_commands_and_their_values() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Sandbox::new().run(&format!("completions {shell}")).exits(0);
        for word in ["rollback", "torque-semantics", "link_side"] {
            assert!(script.stdout.contains(word), "{shell} lacks {word}");
        }
    }
}
