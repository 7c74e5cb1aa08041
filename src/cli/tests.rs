//! The examples in `--help` must be lines that their commands take.

use clap::{CommandFactory, Parser};

use super::Cli;

#[test]
fn every_command_has_an_example_and_takes_it() {
    for command in Cli::command().get_subcommands() {
        let name = command.get_name();
        let help = command.clone().render_long_help().to_string();
        let (_, examples) = (help.split_once("\nExample"))
            .unwrap_or_else(|| panic!("{name} has no example in its help"));
        let after = command.get_after_long_help().or(command.get_after_help());
        let text = after.map_or(examples.to_owned(), ToString::to_string);
        let text = text.replace("\\\n", " ");
        let lines = text
            .lines()
            .map(|line| line.trim_start_matches("Example:").trim());
        let lines: Vec<&str> = lines.filter(|line| line.starts_with("usdtune ")).collect();
        assert!(lines.iter().any(|line| line.contains(name)), "{name}");
        for line in lines {
            let words = line.split_whitespace().map(|word| word.replace('\'', ""));
            let words = words.take_while(|word| ![">", "|", "#"].contains(&word.as_str()));
            if let Err(refusal) = Cli::try_parse_from(words) {
                panic!("{line}\n{refusal}");
            }
        }
    }
}
