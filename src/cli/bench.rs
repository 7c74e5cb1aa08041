//! `usdtune bench`: how fast candidates are evaluated.

use clap::Args;

use super::Console;
use super::args::ReplayArgs;
use super::console::{Answer, Format};
use crate::diagnostic::{Result, rounded};
use crate::dynamics::Precision;
use crate::identify::{Purpose, throughput};
use crate::run::Inputs;

#[derive(Args)]
#[command(after_help = "Example:
  usdtune bench --stage robot.usda --telemetry train.csv --candidates 64")]
pub struct Bench {
    /// How many different candidates make a batch; the first is the asset as authored
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..=16384))]
    candidates: u16,
    /// Compute in f64, as the end of a fit does, and not in f32 as its search does where it can
    #[arg(long)]
    double: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    replay: ReplayArgs,
}

impl Bench {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let spec = self.replay.spec();
        let inputs = Inputs::load_uncut(&spec, Purpose::Simulate)?;
        console.tell(&inputs.findings);
        let simulation = inputs.simulation(&spec.stage);
        let precision = if self.double {
            Precision::Double
        } else {
            Precision::Single
        };
        let result = throughput(
            &inputs.robot,
            &inputs.training,
            self.candidates.into(),
            precision,
        )?;
        console.show(self.format, &result, |result| {
            format!(
                "Robot {simulation}\n\
                 {} candidates × {} steps of {} joints, in {} on {}, {} thread(s)\n\
                 {} ms per batch, {} ns per candidate and step\n",
                result.candidates,
                result.steps,
                result.joints,
                result.precision,
                result.instruction_set,
                result.threads,
                rounded(1e3 * result.seconds_per_batch, 3),
                rounded(result.nanoseconds_per_candidate_step, 3),
            )
        })?;
        Ok(Answer::Yes)
    }
}
