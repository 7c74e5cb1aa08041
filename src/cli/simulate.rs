//! `usdtune simulate`: a recording's commands replayed on an asset, or a scene left to itself.

use std::path::PathBuf;

use clap::Args;

use super::Console;
use super::args::{RecordingArgs, StageArgs};
use super::console::Answer;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::dynamics::contact;
use crate::identify::Purpose;
use crate::model::Recording;
use crate::report::Simulation;
use crate::run::{Inputs, RunSpec};
use crate::telemetry::{Noise, write_joined_csv};
use crate::usd::{Overrides, Scene};
use crate::writeback;

const EXAMPLES: &str = "Examples:
  usdtune simulate --stage robot.usda --telemetry motion.csv > replay.csv
  usdtune simulate --stage props.usda --seconds 2 > fall.csv";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Simulate {
    /// The USD file of the robot or the scene
    #[arg(long, value_name = "FILE")]
    stage: PathBuf,
    /// The recording whose commands are replayed, from its first state
    #[arg(long, value_name = "PATH", required_unless_present = "seconds")]
    telemetry: Option<PathBuf>,
    /// Instead, run the scene for this long from its authored poses and velocities, with contact
    #[arg(long, value_name = "N", value_parser = duration, allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["telemetry", "RecordingArgs"])]
    seconds: Option<f64>,
    /// Add sensor noise of these deviations to the joints' signals, to rehearse a recording
    #[arg(long, value_name = "POSITION[,VELOCITY[,EFFORT]]")]
    noise: Option<Noise>,
    #[command(flatten)]
    stage_options: StageArgs,
    #[command(flatten)]
    recording: RecordingArgs,
}

fn duration(text: &str) -> Result<f64, &'static str> {
    let seconds = super::args::seconds(text).ok().filter(|&s| s > 0.0);
    seconds.ok_or("expected a number of seconds above zero")
}

impl Simulate {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let mut recordings = match self.seconds {
            Some(seconds) => vec![self.scene(seconds, console)?],
            None => self.replays(console)?,
        };
        if let Some(noise) = &self.noise {
            noise.add_to(&mut recordings, console.seed.unwrap_or_default());
        }
        console.write(|out| write_joined_csv(&recordings, out))?;
        Ok(Answer::Yes)
    }

    fn announce(simulation: &Simulation, console: &Console) {
        console.tell([&Diagnostic::note(Code::Simulation, simulation.to_string())]);
    }

    fn scene(&self, seconds: f64, console: &Console) -> Result<Recording> {
        console.tell(&writeback::recover(&self.stage)?);
        let scene = Scene::load(&self.stage, &self.stage_options.options(), Overrides::new())?;
        scene.check()?;
        console.tell(&scene.findings);
        Self::announce(
            &Simulation::of(&self.stage, &scene.movers[0].robot),
            console,
        );
        contact::record(&scene.movers, seconds).map_err(|error| error.in_file(&self.stage))
    }

    fn replays(&self, console: &Console) -> Result<Vec<Recording>> {
        let mut spec = RunSpec::new(self.stage.clone());
        spec.stage_options = self.stage_options.options();
        spec.telemetry
            .extend(self.telemetry.clone().map(Into::into));
        self.recording.apply(&mut spec);
        let inputs = Inputs::load_uncut(&spec, Purpose::Simulate)?;
        console.tell(&inputs.findings);
        Self::announce(&inputs.simulation(&self.stage), console);
        let experiments = inputs.training.iter();
        experiments
            .map(|experiment| experiment.replay(&inputs.robot))
            .collect()
    }
}
