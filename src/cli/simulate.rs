//! `usdtune simulate`: a recording's commands, replayed on an asset.

use clap::Args;

use super::args::ReplayArgs;
use super::{Answer, Console};
use crate::diagnostic::{Diagnostic, Result};
use crate::identify::Purpose;
use crate::report::Simulation;
use crate::run::Inputs;
use crate::telemetry::write_joined_csv;

#[derive(Args)]
#[command(after_help = "Example:
  usdtune simulate --stage run/tuned.usda --telemetry other.csv > replay.csv")]
pub struct Simulate {
    #[command(flatten)]
    replay: ReplayArgs,
}

impl Simulate {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let spec = self.replay.spec();
        let inputs = Inputs::load_uncut(&spec, Purpose::Simulate)?;
        let simulation = Simulation::of(
            &spec.stage,
            &inputs.robot,
            spec.stage_options.actuator_runtime,
        );
        console.tell(&inputs.findings);
        console.tell([&Diagnostic::note("simulation", simulation.to_string())]);
        let replays = inputs
            .training
            .iter()
            .map(|trial| trial.replay(&inputs.robot));
        let replays: Vec<_> = replays.collect::<Result<_>>()?;
        console.write(|out| write_joined_csv(&replays, out))?;
        Ok(Answer::Yes)
    }
}
