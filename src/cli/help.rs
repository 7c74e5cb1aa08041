//! The order of `--help`: commands by task, and a command's common options first.

use clap::Command;

/// Every command is in one of these.
const TASKS: [(&str, &[&str]); 7] = [
    ("Start here", &["demo", "serve"]),
    (
        "Look at the asset and the data",
        &["inspect", "lint", "convert", "simulate", "probe"],
    ),
    ("Record and fit", &["excite", "check", "fit"]),
    (
        "Review and change the asset",
        &["diff", "apply", "rollback", "set", "rebase"],
    ),
    ("Train with the result", &["export", "randomize"]),
    ("Automate", &["init", "batch", "verify", "pin"]),
    ("Other", &["bench", "completions"]),
];

/// The options that most runs of `fit` and `check` need, in the order in which they come up.
const COMMON: [&str; 12] = [
    "stage",
    "telemetry",
    "holdout",
    "out",
    "mapping",
    "gains",
    "torque_semantics",
    "engine",
    "timestep",
    "recipe",
    "select",
    "promote",
];

pub fn arranged(command: Command) -> Command {
    let line = |name: &&str| {
        let about = command.find_subcommand(name).and_then(Command::get_about);
        format!(
            "  {name:12} {}\n",
            about.map(ToString::to_string).unwrap_or_default()
        )
    };
    let header = *command.get_styles().get_header();
    let task = |(title, names): (&str, &[&str])| {
        format!(
            "{header}{title}:{header:#}\n{}\n",
            names.iter().map(line).collect::<String>()
        )
    };
    let tasks = TASKS.map(task).concat();
    let options = format!("{header}Options:{header:#}\n{{options}}");
    command
        .help_template(format!(
            "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{tasks}{options}{{after-help}}"
        ))
        .mut_subcommand("fit", common_first)
        .mut_subcommand("check", common_first)
}

/// Options without a heading are listed first, so all but the common ones get one.
fn common_first(command: Command) -> Command {
    command.mut_args(
        |arg| match COMMON.iter().position(|&id| arg.get_id() == id) {
            Some(place) => arg.help_heading(None).display_order(place),
            None if arg.get_help_heading().is_none() => arg.help_heading("More options"),
            None => arg,
        },
    )
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use crate::cli::Cli;

    #[test]
    fn every_command_has_one_task_and_every_common_option_exists() {
        let cli = Cli::command();
        let mut listed: Vec<&str> = super::TASKS.iter().flat_map(|own| own.1).copied().collect();
        let mut all: Vec<&str> = cli.get_subcommands().map(clap::Command::get_name).collect();
        listed.sort_unstable();
        all.sort_unstable();
        assert_eq!(listed, all);
        let fit = cli.find_subcommand("fit").unwrap();
        for id in super::COMMON {
            assert!(fit.get_arguments().any(|arg| arg.get_id() == id), "{id}");
        }
    }
}
