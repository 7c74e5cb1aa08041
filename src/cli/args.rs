//! Options that several commands share.

use std::path::{Path, PathBuf};

use clap::Args;

use super::Console;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::identify::{Conditions, Optimizer, Payload, Selection};
use crate::model::{ActuatorRuntime, DeclaredGains, Engine, Feedforward, TorqueSemantics};
use crate::run::{self, DEFAULT_RECIPE, Recipe, RunSpec, Source};
use crate::usd::StageOptions;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Stage")]
pub struct StageArgs {
    /// The robot's prim, where the stage has several
    #[arg(long, value_name = "PRIM")]
    robot: Option<String>,
    /// Select a variant; repeatable
    #[arg(long = "variant", value_name = "SET=NAME", value_parser = variant)]
    variants: Vec<(String, String)>,
    /// The physics step [default: the scene's for the engine]
    #[arg(long, value_name = "SECONDS")]
    timestep: Option<f64>,
    /// Physics steps within one step [default: 1]
    #[arg(long, value_name = "N")]
    substeps: Option<u32>,
    /// The engine that will run the asset [default: from the asset]
    #[arg(long)]
    engine: Option<Engine>,
    /// Which of the asset's controllers run [default: auto]
    #[arg(long, value_name = "RUNTIME")]
    actuator_runtime: Option<ActuatorRuntime>,
    /// Read and step the asset as Isaac Lab does, with explicit actuators unless a runtime is given
    #[arg(long)]
    isaac_lab: bool,
    /// Ignore the substeps, actuator runtime and --isaac-lab that an earlier tuning recorded
    #[arg(long)]
    forget_conventions: bool,
}

fn variant(text: &str) -> Result<(String, String), &'static str> {
    let (set, name) = text
        .split_once('=')
        .ok_or("expected SET=NAME, as in Physics=physx")?;
    Ok((set.to_owned(), name.to_owned()))
}

impl StageArgs {
    pub fn options(&self) -> StageOptions {
        self.over(StageOptions::default())
    }

    pub fn over(&self, mut options: StageOptions) -> StageOptions {
        options.variants.extend(self.variants.iter().cloned());
        options.robot = self.robot.clone().or(options.robot);
        options.timestep = self.timestep.or(options.timestep);
        options.substeps = self.substeps.or(options.substeps);
        options.engine = self.engine.or(options.engine);
        options.actuator_runtime = self.actuator_runtime.unwrap_or(options.actuator_runtime);
        options.isaac_lab |= self.isaac_lab;
        options.forget_conventions |= self.forget_conventions;
        options
    }
}

/// The configuration of the run in `from`, or else the default one, with these options over it.
pub fn starting_spec(
    stage: Option<PathBuf>,
    from: Option<&Path>,
    options: &StageArgs,
    console: &Console,
) -> Result<RunSpec> {
    let mut spec = match from {
        Some(folder) => run::spec_of_run(folder)?,
        None => RunSpec::new(PathBuf::new()),
    };
    spec.stage = stage.unwrap_or(spec.stage);
    spec.stage_options = options.over(spec.stage_options);
    spec.solver.seed = console.seed.unwrap_or_default();
    Ok(spec)
}

/// How to read recordings, and the conditions that they were made under.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Telemetry")]
pub struct RecordingArgs {
    /// Says where the signals are and what their numbers mean (JSON or YAML)
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    /// What recorded efforts mean; they are not used without it
    #[arg(long, value_name = "MEANING")]
    torque_semantics: Option<TorqueSemantics>,
    /// The gains that the robot ran with, in SI units; repeatable
    #[arg(long, value_name = "[GLOB=]KP,KD")]
    gains: Vec<DeclaredGains>,
    /// What the robot's firmware added to its controllers' efforts
    #[arg(long, value_name = "KIND")]
    feedforward: Option<Feedforward>,
    /// Gravity in the base's frame, m/s², if the robot was mounted otherwise than in the stage
    #[arg(long, value_name = "X,Y,Z", value_parser = vector, allow_hyphen_values = true)]
    gravity: Option<[f64; 3]>,
    /// A load that a link carried: kg, and m in the link's frame; repeatable
    #[arg(long = "payload", value_name = "LINK=MASS[,X,Y,Z]", value_parser = payload)]
    payloads: Vec<Payload>,
    /// Commands to motors are efforts, however much they look like positions
    #[arg(long)]
    effort_commands: bool,
    /// Hold the base still, even if the recording has an IMU or a pose of it
    #[arg(long)]
    fixed_base: bool,
    /// Where the base's accelerometer is, m, in its link's frame [default: the origin]
    #[arg(long, value_name = "X,Y,Z", value_parser = vector, allow_hyphen_values = true)]
    imu_position: Option<[f64; 3]>,
    /// The link that ropes or a clamp held, if that was not the base that has the IMU
    #[arg(long, value_name = "LINK", conflicts_with = "fixed_base")]
    held_by: Option<String>,
    /// Replay with contact between the robot and the stage's surfaces [default: as the recipe says]
    #[arg(long, overrides_with = "no_contact")]
    contact: bool,
    /// Replay without contact, whatever the recipe says
    #[arg(long)]
    no_contact: bool,
    /// Episodes of a LeRobot dataset given as --telemetry [default: all]
    #[arg(
        long = "episode",
        alias = "episodes",
        value_name = "N,…",
        value_delimiter = ','
    )]
    episodes: Vec<u64>,
    /// Move the commands later, to correct a log that stamps them early; this is not a delay
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    command_alignment: Option<f64>,
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds: &f64| seconds.is_finite());
    seconds.ok_or("expected a number of seconds")
}

pub fn vector(text: &str) -> Result<[f64; 3], &'static str> {
    let numbers: Option<Vec<f64>> = text
        .split(',')
        .map(|number| number.trim().parse().ok())
        .collect();
    (numbers.and_then(|numbers| numbers.try_into().ok()))
        .ok_or("expected three numbers, as in 0,0,-9.81")
}

fn payload(text: &str) -> Result<Payload, &'static str> {
    const FORM: &str = "expected LINK=MASS or LINK=MASS,X,Y,Z in kg and m, as in hand=0.5,0,0,0.1";
    let (link, numbers) = text.rsplit_once('=').ok_or(FORM)?;
    let (mass, position) = numbers.split_once(',').unwrap_or((numbers, "0,0,0"));
    Ok(Payload {
        link: link.trim().to_owned(),
        mass: non_negative(mass).or(Err(FORM))?,
        position: vector(position).or(Err(FORM))?,
    })
}

impl RecordingArgs {
    pub fn apply(&self, spec: &mut RunSpec) {
        let given = Conditions {
            gains: self.gains.clone(),
            feedforward: self.feedforward,
            gravity: self.gravity,
            payloads: self.payloads.clone(),
            torque_semantics: self.torque_semantics,
            effort_commands: self.effort_commands,
            fixed_base: self.fixed_base,
            imu_position: self.imu_position,
            held_by: self.held_by.clone(),
            contact: (self.contact || self.no_contact).then_some(self.contact),
        };
        spec.conditions = given.over(&spec.conditions);
        spec.mapping = self.mapping.clone().or(spec.mapping.take());
        for source in spec
            .telemetry
            .iter_mut()
            .filter(|_| !self.episodes.is_empty())
        {
            source.episodes.clone_from(&self.episodes);
        }
        for source in spec.telemetry.iter_mut().chain(&mut spec.holdout) {
            source.command_alignment_seconds =
                self.command_alignment.or(source.command_alignment_seconds);
        }
    }
}

/// A stage and one recording to replay on it.
#[derive(Args, Clone, Debug)]
pub struct ReplayArgs {
    /// The robot's USD file
    #[arg(long, value_name = "FILE")]
    stage: PathBuf,
    /// The recording whose commands are replayed, from its first state
    #[arg(long, value_name = "PATH")]
    telemetry: PathBuf,
    #[command(flatten)]
    stage_options: StageArgs,
    #[command(flatten)]
    recording: RecordingArgs,
}

impl ReplayArgs {
    pub fn spec(&self) -> RunSpec {
        let mut spec = RunSpec::new(self.stage.clone());
        spec.stage_options = self.stage_options.options();
        spec.telemetry.push(self.telemetry.clone().into());
        self.recording.apply(&mut spec);
        spec
    }
}

/// Everything that makes a run spec. Options override what `--run-spec` says.
#[derive(Args, Clone, Debug, Default)]
pub struct SpecArgs {
    /// The robot's USD file
    #[arg(long, value_name = "FILE", required_unless_present = "run_spec")]
    stage: Option<PathBuf>,
    /// Recorded motion to fit: CSV, .npz, .pt, Parquet, MCAP, a ROS 2 bag or a LeRobot dataset; repeatable
    #[arg(long, value_name = "PATH", required_unless_present = "run_spec")]
    telemetry: Vec<PathBuf>,
    /// Other motion to judge the result on; repeatable [default: the last 20% of the telemetry]
    #[arg(long, value_name = "PATH")]
    holdout: Vec<PathBuf>,
    /// Take the configuration from a file; other options override it
    #[arg(long, value_name = "FILE")]
    run_spec: Option<PathBuf>,
    #[arg(long, value_name = "NAME|FILE", help = recipe_help())]
    recipe: Option<String>,
    /// The parameters to fit, in place of the recipe's
    #[arg(long, value_name = "TYPE[:GLOB],…", value_delimiter = ',')]
    select: Vec<Selection>,
    /// Like --select, but all that match get one value
    #[arg(long, value_name = "TYPE[:GLOB],…", value_delimiter = ',')]
    tie: Vec<Selection>,
    /// Keep the recipe, and give all that match one value
    #[arg(long, value_name = "TYPE[:GLOB],…", value_delimiter = ',')]
    tie_in_recipe: Vec<Selection>,
    /// Also write the values where these engines read them, and replay the holdout under each
    #[arg(long, value_name = "ENGINE,…", value_delimiter = ',')]
    also: Vec<Engine>,
    /// What searches for the parameters [default: auto]
    #[arg(long)]
    optimizer: Option<Optimizer>,
    /// Keep the search's state in a file, and go on from it if it is there
    #[arg(long, value_name = "FILE", alias = "checkpoint-json")]
    checkpoint: Option<PathBuf>,
    /// Add a NewtonActuator, in the layer, where a fitted delay, integral gain or motor needs one
    #[arg(long)]
    promote: bool,
    /// The filter's cut-off for comparing efforts [default: the lowest that keeps the motion]
    #[arg(long, value_name = "HZ")]
    cutoff: Option<f64>,
    #[command(flatten)]
    stage_options: StageArgs,
    #[command(flatten)]
    recording: RecordingArgs,
}

fn recipe_help() -> String {
    let names: Vec<&str> = Recipe::names().collect();
    format!(
        "What to fit: a file, or one of {} [default: {DEFAULT_RECIPE}]",
        names.join(", ")
    )
}

impl SpecArgs {
    pub fn spec(&self, console: &Console) -> Result<RunSpec> {
        let mut spec = match (&self.run_spec, &self.stage) {
            (Some(file), stage) => RunSpec::read_for(file, stage.as_deref())?,
            (None, Some(stage)) => RunSpec::new(stage.clone()),
            (None, None) => {
                return Diagnostic::error(Code::Usage, "no stage is named")
                    .remedy("pass --stage")
                    .fail();
            }
        };

        spec.stage_options = self.stage_options.over(spec.stage_options);
        for (given, sources) in [
            (&self.telemetry, &mut spec.telemetry),
            (&self.holdout, &mut spec.holdout),
        ] {
            if !given.is_empty() {
                *sources = given.iter().cloned().map(Source::from).collect();
            }
        }
        self.recording.apply(&mut spec);

        // A selection and weights that were made for another recipe are stale.
        if self.recipe.is_some() && self.recipe != spec.recipe {
            (spec.recipe, spec.select, spec.residuals) = (self.recipe.clone(), Vec::new(), None);
        }
        if self.recipe.as_deref() == Some(DEFAULT_RECIPE) {
            spec.select.clear();
        }
        if !self.tie_in_recipe.is_empty() {
            spec.tie_in_recipe.clone_from(&self.tie_in_recipe);
        }
        if self.select.is_empty() && !self.tie.is_empty() {
            let message =
                "--tie without --select fits only what it names, and nothing of the recipe";
            spec.findings.push(
                Diagnostic::warning(Code::OnlyTied, message)
                    .remedy("to fit the rest too, pass --tie-in-recipe instead"),
            );
        }
        if !(self.select.is_empty() && self.tie.is_empty()) {
            let tied = self.tie.iter().map(|selection| Selection {
                tied: true,
                ..selection.clone()
            });
            spec.select = self.select.iter().cloned().chain(tied).collect();
        }
        if !self.also.is_empty() {
            spec.also = self.also.clone();
        }
        spec.solver.optimizer = self.optimizer.unwrap_or(spec.solver.optimizer);
        spec.checkpoint = self.checkpoint.clone().or(spec.checkpoint);
        spec.solver.promote |= self.promote;
        spec.solver.cutoff = self.cutoff.or(spec.solver.cutoff);
        spec.solver.seed = console.seed.unwrap_or(spec.solver.seed);
        Ok(spec)
    }
}

pub fn non_negative(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().parse().ok();
    let number = number.filter(|number| (0.0..f64::INFINITY).contains(number));
    number.ok_or("expected a number of zero or more")
}
