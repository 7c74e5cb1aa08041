//! What `randomize` drew, and how well it covers a holdout.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Simulation;
use super::page::{Cell, Page, Part, Plot, Replay, Rig, Role, Table, Tone, Track};
use crate::diagnostic::{Code, Diagnostic, rounded, table};
use crate::identify::Signal;
use crate::model::{Articulation, ParameterType, Property, Recording};
use crate::paths;
use crate::randomize::{Ensemble, Envelope, Origin, VariedParameter};

const VERSION: u32 = 1;
/// The share of a holdout that a band should contain.
const WANTED: f64 = 0.9;
/// The width of a range from half to twice a value, over that value.
const WIDEST_PLAUSIBLE: f64 = 1.5;
/// Recordings that the page plots.
const PLOTTED: usize = 12;

/// A folder of randomized stages. Paths start from that folder.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EnsembleReport {
    /// 1. Fields may be added within a version.
    pub schema_version: u32,
    #[serde(flatten)]
    pub simulation: Simulation,
    pub count: usize,
    pub seed: u64,
    /// The factor on a run's deviations; `null` without a run.
    pub widen: Option<f64>,
    /// Draws that were impossible or unstable, and were made again.
    pub redrawn: usize,
    pub parameters: Vec<VariedParameter>,
    /// `null` without a holdout.
    pub coverage: Option<Coverage>,
    pub findings: Vec<Diagnostic>,
}

/// How often the central 95% of the members' free-running replays contain what was measured.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    /// How many members were replayed.
    pub members: usize,
    /// The share of all samples of all joints.
    pub overall: f64,
    pub joints: BTreeMap<String, f64>,
    /// The factor on the band's width at which it would contain 90%; `null` if none would.
    pub width_for_90: Option<f64>,
}

/// A holdout, and some members' replays of it.
pub struct MemberReplays<'a> {
    pub measured: &'a Recording,
    pub members: Vec<Recording>,
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn origin(origin: Origin) -> &'static str {
    match origin {
        Origin::Fit => "fit",
        Origin::Prior => "prior",
        Origin::Fleet => "fleet",
        Origin::Range => "range",
    }
}

impl EnsembleReport {
    pub fn new(
        simulation: Simulation,
        ensemble: &Ensemble,
        count: usize,
        seed: u64,
        widen: Option<f64>,
        redrawn: usize,
    ) -> Self {
        let robot = &ensemble.centre;
        let parameters = ensemble.parameters.iter().zip(ensemble.ranges());
        let parameters = parameters.map(|((parameter, &origin), range)| VariedParameter {
            name: parameter.label(robot),
            prim: parameter.owner(robot).1.to_owned(),
            param_type: parameter.kind,
            unit: parameter.unit(robot).to_owned(),
            nominal: parameter.get(robot).unwrap_or(0.0),
            range,
            origin,
        });
        let mut findings = Vec::new();
        if redrawn > 0 {
            let message = format!(
                "{redrawn} draws were impossible or unstable and were made again; the exported ranges still allow them"
            );
            findings.push(Diagnostic::warning(Code::Redrawn, message).remedy("narrow the ranges"));
        }
        if (ensemble.parameters.keys()).any(|own| own.kind == ParameterType::EncoderOffset) {
            let message = "no asset holds an encoder offset, so those are only in samples.csv";
            findings.push(Diagnostic::note(Code::NotWritten, message));
        }
        let mut report = Self {
            schema_version: VERSION,
            simulation,
            count,
            seed,
            widen,
            redrawn,
            parameters: parameters.collect(),
            coverage: None,
            findings,
        };
        if widen.is_some_and(|widen| widen > 1.0) && report.usual_width() > WIDEST_PLAUSIBLE {
            let message = format!(
                "half of the values range over more than {} times their size, so many members are unlike the robot",
                rounded(report.usual_width(), 2)
            );
            report
                .findings
                .push(Diagnostic::warning(Code::TooWide, message).remedy("give a smaller --widen"));
        }
        report
    }

    /// Takes in the bands that so many `members` span on the holdout.
    pub fn judge(&mut self, bands: &[Envelope], robot: &Articulation, members: usize) {
        if let Some(band) = bands.iter().find(|band| !band.is_finite) {
            let message = format!(
                "a member's replay of {} diverges, so it has no band",
                band.recording
            );
            let finding = Diagnostic::warning(Code::Diverged, message);
            return self
                .findings
                .push(finding.remedy("narrow the ranges, or give a shorter --timestep"));
        }
        let mut joints: BTreeMap<String, Vec<f64>> = BTreeMap::new();
        for band in bands {
            let name = robot.joints[band.joint].name.clone();
            joints.entry(name).or_default().extend(band.distances());
        }
        let inside =
            |all: &[f64]| all.iter().filter(|&&own| own <= 1.0).count() as f64 / all.len() as f64;
        let mut all: Vec<f64> = joints.values().flatten().copied().collect();
        if all.is_empty() {
            let message = "the holdout has no joint's position or effort, so there is no band";
            return self
                .findings
                .push(Diagnostic::warning(Code::NoHoldout, message));
        }
        let rank = (WANTED * all.len() as f64) as usize;
        let width = *all.select_nth_unstable_by(rank, f64::total_cmp).1;
        self.coverage = Some(Coverage {
            members,
            overall: inside(&all),
            joints: joints
                .into_iter()
                .map(|(name, own)| (name, inside(&own)))
                .collect(),
            width_for_90: (width < 1e6).then_some(width),
        });
    }

    /// The report as it is stored in `folder`.
    pub fn text_for(&self, folder: &Path) -> String {
        format!("{:#}\n", json!(self.seen_from(folder)))
    }

    fn seen_from(&self, folder: &Path) -> Self {
        let mut report = self.clone();
        let files = report
            .findings
            .iter_mut()
            .filter_map(|own| own.file.as_mut());
        for path in files.chain([&mut report.simulation.stage]) {
            *path = paths::relative(path, folder).into();
        }
        report
    }

    /// The median width of the ranges that come from a fit, as a share of their values.
    fn usual_width(&self) -> f64 {
        let has_size = |own: &&VariedParameter| {
            let is_signed = own.param_type.has(Property::Signed);
            own.origin == Origin::Fit && own.nominal > 0.0 && !is_signed
        };
        let sized = self.parameters.iter().filter(has_size);
        let mut widths: Vec<f64> = sized
            .map(|own| (own.range[1] - own.range[0]) / own.nominal)
            .collect();
        widths.sort_by(f64::total_cmp);
        widths.get(widths.len() / 2).copied().unwrap_or(0.0)
    }

    /// Sentences on the holdout, if there is one.
    fn verdict(&self) -> Vec<String> {
        let Some(coverage) = &self.coverage else {
            return Vec::new();
        };
        let mut lines = vec![format!(
            "The band of {} replays contains {} of the holdout",
            coverage.members,
            percent(coverage.overall)
        )];
        if let Some(width) = coverage.width_for_90.filter(|_| coverage.overall < WANTED) {
            let mut line = format!(
                "It would contain 90% at {} times its width",
                rounded(width, 2)
            );
            // Widening does nothing to what a range adds to the band.
            let is_ranged = self
                .parameters
                .iter()
                .any(|own| own.origin == Origin::Range);
            let helps =
                |widen: &f64| !is_ranged && (f64::MIN_POSITIVE..=1e3).contains(&(widen * width));
            if self.usual_width() * width > WIDEST_PLAUSIBLE {
                line +=
                    ", which no plausible values give: the rest is noise, or what the model lacks";
            } else if let Some(widen) = self.widen.filter(helps) {
                line += &format!(": try --widen {}", rounded(widen * width, 2));
            }
            lines.push(line);
        }
        lines
    }

    pub fn summary(&self) -> String {
        let rows = self.parameters.iter().map(|own| {
            let [low, high] = own.range.map(|end| rounded(end, 4));
            let origin = origin(own.origin).to_owned();
            vec![
                own.name.clone(),
                format!("{low} to {high}"),
                own.unit.clone(),
                origin,
            ]
        });
        let verdict: String = self
            .verdict()
            .iter()
            .map(|line| format!("\n{line}"))
            .collect();
        let end = if verdict.is_empty() { "" } else { "\n" };
        format!(
            "Drew {} stages with seed {}\nRobot {}\n\n{}{verdict}{end}",
            self.count,
            self.seed,
            self.simulation,
            table(rows)
        )
    }

    /// The page for `folder`.
    pub fn html(
        &self,
        folder: &Path,
        robot: &Articulation,
        bands: &[Envelope],
        replays: Option<MemberReplays>,
    ) -> String {
        let tone = match &self.coverage {
            Some(coverage) if coverage.overall >= WANTED => Tone::Good,
            Some(_) => Tone::Warn,
            None => Tone::Plain,
        };
        let mut details = self.verdict();
        details.push(format!("Robot {}", self.simulation));
        let headline = format!("{} stages, drawn with seed {}", self.count, self.seed);
        let mut page = Page::new(format!("usdtune randomize: {}", robot.path))
            .verdict(tone, headline, details);
        if let Some(coverage) = &self.coverage {
            let mut table = Table::new(["Joint", "Inside the band (%)"]);
            for (name, share) in &coverage.joints {
                table.row([Cell::from(name.as_str()), Cell::number(100.0 * share)]);
            }
            let recordings = bands
                .chunk_by(|a, b| a.recording == b.recording)
                .take(PLOTTED);
            let recordings = recordings.map(|own| {
                let plots = own.iter().map(|band| plot(band, robot)).collect();
                (own[0].recording.clone(), vec![Part::Plots(plots)])
            });
            page = page.section(
                "Holdout",
                [Part::choice("Recording", recordings), Part::Table(table)],
            );
        }
        if let Some(replays) = replays {
            page = page.section("Replay", [Part::Replay(replay(robot, &replays))]);
        }
        let mut table = Table::new(["Parameter", "Unit", "Nominal", "Low", "High", "From"]);
        for own in &self.parameters {
            let numbers = [own.nominal, own.range[0], own.range[1]].map(Cell::number);
            let names = [Cell::Code(own.name.clone()), Cell::from(own.unit.as_str())];
            table.row(
                names
                    .into_iter()
                    .chain(numbers)
                    .chain([Cell::from(origin(own.origin))]),
            );
        }
        page = page.section("Ranges", [Part::Table(table)]);
        if !self.findings.is_empty() {
            page = page.section(
                "Findings",
                [Part::Findings(self.seen_from(folder).findings)],
            );
        }
        page.html()
    }
}

/// The band is often narrower than a line, so it is drawn around the measurement.
fn plot(band: &Envelope, robot: &Articulation) -> Plot {
    let joint = &robot.joints[band.joint];
    let label = match band.signal {
        Signal::Position => joint
            .kind
            .pick("position error (rad)", "position error (m)"),
        _ => joint.kind.pick("effort error (N·m)", "effort error (N)"),
    };
    let [low, high] = [&band.low, &band.high].map(|end| -> Vec<f64> {
        end.iter()
            .zip(&band.measured)
            .map(|(end, measured)| end - measured)
            .collect()
    });
    Plot::new(joint.name.as_str(), "time (s)", label, &band.time)
        .band("95% of the members", Role::Tuned, &low, &high)
        .line("measured", Role::Measured, &vec![0.0; low.len()])
}

fn replay(robot: &Articulation, replays: &MemberReplays) -> Replay {
    // Followers of mimics are not recorded, and a member's replay has them.
    let track = |motion: &Recording| {
        let series = robot.joints.iter().map(|joint| {
            let own = motion.joint(&joint.name);
            let own = own.or_else(|| replays.members.first()?.joint(&joint.name));
            own.map(|own| own.position.clone()).unwrap_or_default()
        });
        Track::Joints(series.collect())
    };
    let replay = Replay::new(Rig::of_robot(robot), &replays.measured.time);
    let replay = replay.actor("measured", Role::Measured, track(replays.measured));
    (replays.members.iter()).fold(replay, |replay, own| {
        replay.actor("members", Role::Tuned, track(own))
    })
}
