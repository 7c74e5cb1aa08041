//! Turns one topic's messages into rows.

use serde_json::Value;

use super::cdr::Decoder;
use super::conventions::Conventions;
use super::definitions::Definitions;
use super::fields::{Fields, Pick, json_paths};
use super::group::{Groups, Times};
use super::interfaces::Interfaces;
use super::roles::SignalQuery;
use super::storage::Channel;
use crate::diagnostic::{Error, Result};
use crate::telemetry::mapping::Mapping;
use crate::telemetry::raw::{BodyGroup, Signal};
use crate::telemetry::units::TimeUnit;

pub const LOG_TIME: &str = "log_time";
const STAMP_FIELDS: [&str; 4] = ["header.stamp", "stamp", "timestamp", "clock"];
const NAME_FIELDS: [&str; 3] = ["name", "joint_names", "names"];

/// A time as seconds and nanoseconds, or as one number.
struct StampField {
    path: String,
    whole: Pick,
    nanoseconds: Option<Pick>,
}

/// Signals that share rows: those of the joints, or one of a body.
pub struct Part {
    pub wants: Vec<SignalQuery>,
    /// For each want, its choices.
    picks: Vec<Vec<Vec<Pick>>>,
    /// For each want, how many messages had it but not once for each joint.
    pub misfits: Vec<usize>,
    pub groups: Groups,
    pub conventions: Conventions,
    /// For a body; and for arrays without names, if the mapping lists them.
    width: Option<usize>,
    values: Vec<Vec<f64>>,
}

pub enum Fault {
    /// Matters only if the topic is used.
    Message(String),
    Fatal(Error),
}

pub struct TopicReader {
    /// `None` for JSON.
    decoder: Option<Decoder>,
    fields: Fields,
    stamp_fields: Vec<StampField>,
    time_unit: Option<TimeUnit>,
    name_slots: Vec<usize>,
    /// The seconds and nanoseconds at which a trajectory's points are due.
    due: [usize; 2],
    interfaces: Option<Interfaces>,
    frame_slot: Option<usize>,
    /// The first frame that a header names, where an IMU is looked for.
    pub frame: Option<String>,
    pub parts: Vec<Part>,
    /// The field that gave the stamps, and whether it is a bare number.
    pub stamp_source: Option<(String, bool)>,
    /// Every path that leads to numbers.
    pub paths: Vec<String>,
}

impl TopicReader {
    /// With no wants, only the times are kept.
    pub fn new(
        channel: &Channel,
        wants: Vec<SignalQuery>,
        mapping: &Mapping,
        supplied: &Definitions,
    ) -> Result<Self, String> {
        let mut fields = Fields::default();
        let mut stamp_fields = Vec::new();
        let paths = mapping
            .time_field
            .as_deref()
            .into_iter()
            .chain(STAMP_FIELDS)
            .chain(wants.is_empty().then_some("data"));
        for path in paths.take_while(|path| *path != LOG_TIME) {
            for parts in [
                Some(("sec", "nanosec")),
                Some(("sec", "nsec")),
                Some(("secs", "nsecs")),
                None,
            ] {
                let whole = fields
                    .ask(&parts.map_or(path.to_owned(), |(whole, _)| format!("{path}.{whole}")));
                let nanoseconds = parts.map(|(_, part)| fields.ask(&format!("{path}.{part}")));
                stamp_fields.push(StampField {
                    path: path.to_owned(),
                    whole,
                    nanoseconds,
                });
            }
        }
        let siblings = wants
            .iter()
            .flat_map(|want| want.choices.iter().flatten())
            .filter_map(|path| Some(format!("{}.name", path.rsplit_once('.')?.0)));
        let name_paths = mapping
            .name_field
            .iter()
            .cloned()
            .chain(NAME_FIELDS.map(String::from))
            .chain(siblings);
        let mut name_slots: Vec<usize> = name_paths.map(|path| fields.ask(&path).slot).collect();
        let due = ["sec", "nanosec"]
            .map(|part| fields.ask(&format!("points.time_from_start.{part}")).slot);
        let interfaces = channel.type_name.ends_with("DynamicJointState").then(|| {
            let joints = wants.iter().filter(|want| want.signal.is_of_joint());
            Interfaces::new(
                joints.flat_map(|want| want.choices.iter().flatten()),
                &mut fields,
            )
        });
        // The frame of a message about joints says nothing of an IMU within it.
        let is_about_bodies = wants.iter().all(|want| !want.signal.is_of_joint());
        let frame_slot = is_about_bodies.then(|| fields.ask("header.frame_id").slot);
        let (joints, bodies): (Vec<_>, Vec<_>) = wants
            .into_iter()
            .partition(|want| want.signal.is_of_joint());
        let mut sets: Vec<Vec<SignalQuery>> = bodies.into_iter().map(|want| vec![want]).collect();
        if !joints.is_empty() || sets.is_empty() {
            sets.insert(0, joints);
        }
        let mut parts: Vec<Part> = sets
            .into_iter()
            .map(|wants| Part::new(channel.topic, wants, &mut fields, mapping))
            .collect();
        let mut decoder = match channel.encoding {
            "json" => None,
            "cdr" => Some(decoder(channel, supplied, &fields)?),
            other => {
                return Err(format!(
                    "its messages are encoded as `{other}`, and only CDR and JSON can be read"
                ));
            }
        };
        if let Some(decoder) = &decoder {
            stamp_fields.retain(|field| decoder.fills(field.whole.slot));
            name_slots.retain(|&slot| decoder.fills(slot));
            let fills = |slot| {
                decoder.fills(slot) || interfaces.as_ref().is_some_and(|own| own.fills(slot))
            };
            for choices in parts.iter_mut().flat_map(|part| &mut part.picks) {
                choices.retain(|picks| picks.iter().any(|pick| fills(pick.slot)));
            }
            // Most state messages have no IMU, and need not be searched for one.
            parts.retain(|part| match &part.wants[..] {
                [want] if !want.signal.is_of_joint() => want.requested || !part.picks[0].is_empty(),
                _ => true,
            });
        }
        let paths = decoder
            .as_mut()
            .map(|decoder| std::mem::take(&mut decoder.paths))
            .unwrap_or_default();
        Ok(Self {
            decoder,
            fields,
            stamp_fields,
            time_unit: mapping.time_unit,
            name_slots,
            due,
            interfaces,
            frame_slot,
            frame: None,
            parts,
            stamp_source: None,
            paths,
        })
    }

    /// Gives the bytes that were kept of the message.
    pub fn read(&mut self, arrival: i64, data: &[u8]) -> Result<usize, Fault> {
        match &self.decoder {
            Some(decoder) => decoder
                .decode(data, &mut self.fields)
                .map_err(Fault::Message)?,
            None => {
                let message = parse_json(data)
                    .map_err(|error| Fault::Message(format!("it is not JSON: {error}")))?;
                if self.paths.is_empty() {
                    json_paths(&message, "", &mut self.paths);
                }
                self.fields.fill_from_json(&message);
            }
        }
        if let Some(interfaces) = &mut self.interfaces {
            interfaces
                .spread(&mut self.fields)
                .map_err(Fault::Message)?;
            if self.paths.last() != interfaces.seen.last() {
                self.paths.clone_from(&interfaces.seen);
            }
        }
        if let (None, Some(slot)) = (&self.frame, self.frame_slot) {
            let name = self.fields.slots[slot].text.split(|&byte| byte == 0).next();
            let name = name.filter(|name| (1..256).contains(&name.len()));
            self.frame = name.map(|name| String::from_utf8_lossy(name).into_owned());
        }
        let times = Times {
            arrival,
            stamp: self.stamp(),
            ahead: None,
        };
        let names = self
            .name_slots
            .iter()
            .map(|&slot| &self.fields.slots[slot].text[..])
            .find(|text| !text.is_empty());
        let parts = self.parts.iter_mut();
        parts
            .map(|part| part.read(&self.fields, names.unwrap_or_default(), times, self.due))
            .sum()
    }

    fn stamp(&mut self) -> i64 {
        for field in &self.stamp_fields {
            let &[whole] = self.fields.numbers(&field.whole) else {
                continue;
            };
            let stamp = match field
                .nanoseconds
                .as_ref()
                .map(|pick| self.fields.numbers(pick))
            {
                Some(&[nanoseconds]) => (whole as i64)
                    .saturating_mul(1_000_000_000)
                    .saturating_add(nanoseconds as i64),
                Some(_) => continue,
                None => {
                    let unit = self
                        .time_unit
                        .or(TimeUnit::of_unix_time(whole))
                        .unwrap_or(TimeUnit::S);
                    let size = 1e9 / unit.per_second();
                    let exact = self.fields.slots[field.whole.slot]
                        .integer
                        .filter(|_| field.whole.is_whole());
                    let fraction = (whole.fract() * size).round() as i64;
                    exact
                        .unwrap_or(whole as i64)
                        .saturating_mul(size as i64)
                        .saturating_add(fraction)
                }
            };
            self.stamp_source
                .get_or_insert_with(|| (field.path.clone(), field.nanoseconds.is_none()));
            return stamp;
        }
        0
    }
}

fn decoder(channel: &Channel, supplied: &Definitions, fields: &Fields) -> Result<Decoder, String> {
    let mut definitions = supplied.clone();
    let text = String::from_utf8_lossy(channel.definition);
    let added = if text.trim().is_empty() {
        Ok(())
    } else {
        definitions.add(channel.type_name, &text)
    };
    match added {
        Ok(()) => Decoder::new(&definitions, channel.type_name, fields),
        Err(cause) => Decoder::new(supplied, channel.type_name, fields).map_err(|_| cause),
    }
}

/// Python writes `NaN` and `Infinity`, which JSON does not have.
fn parse_json(data: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(data).or_else(|error| {
        let text = String::from_utf8_lossy(data);
        serde_json::from_str(
            &["-Infinity", "Infinity", "NaN"]
                .iter()
                .fold(text.into_owned(), |text, word| text.replace(word, "null")),
        )
        .or(Err(error))
    })
}

impl Part {
    fn new(topic: &str, wants: Vec<SignalQuery>, fields: &mut Fields, mapping: &Mapping) -> Self {
        let conventions = Conventions::new(topic, &wants, fields);
        let mut ask = |paths: &Vec<String>| paths.iter().map(|path| fields.ask(path)).collect();
        let width = match wants.first().map(|want| want.signal) {
            None => Some(0),
            Some(Signal::Body(part)) => Some(BodyGroup::of(part).parts().len()),
            Some(signal) => Some(mapping.listed_names(signal).len()).filter(|count| *count > 0),
        };
        Self {
            picks: wants
                .iter()
                .map(|want| want.choices.iter().map(&mut ask).collect())
                .collect(),
            misfits: vec![0; wants.len()],
            values: vec![Vec::new(); wants.len()],
            groups: Groups::default(),
            conventions,
            width,
            wants,
        }
    }

    fn read(
        &mut self,
        fields: &Fields,
        names: &[u8],
        times: Times,
        due: [usize; 2],
    ) -> Result<usize, Fault> {
        let of_joints = self
            .wants
            .first()
            .is_some_and(|want| want.signal.is_of_joint());
        let names = if of_joints { names } else { &[] };
        let named =
            Some(names.iter().filter(|&&byte| byte == 0).count()).filter(|count| *count > 0);
        let mut width = named.or(self.width);
        let (mut trajectory, mut has_values) = (Vec::new(), false);
        for (index, (choices, values)) in self.picks.iter().zip(&mut self.values).enumerate() {
            let length = |picks: &&Vec<Pick>| {
                picks
                    .iter()
                    .map(|pick| fields.numbers(pick).len())
                    .sum::<usize>()
            };
            let mut present = choices.iter().filter(|picks| length(picks) > 0);
            let first = present.clone().next();
            let is_first = first.is_some() && !std::mem::replace(&mut has_values, true);
            values.clear();
            if let Some([pick]) = first.map(Vec::as_slice)
                && pick.is_whole()
                && fields.slots[pick.slot].path.starts_with("points.")
            {
                trajectory.push((index, pick.slot));
                continue;
            }
            let chosen = match width {
                Some(width) => present.find(|picks| length(picks) == width),
                // Several single numbers make one vector.
                None => present.find(|picks| length(picks) > 1).or(first),
            };
            // An array without names is kept whatever its length, which is judged against the mapping later.
            match chosen.or(first.filter(|_| of_joints && named.is_none() && is_first)) {
                Some(picks) => {
                    picks
                        .iter()
                        .for_each(|pick| values.extend_from_slice(fields.numbers(pick)));
                    width = Some(values.len());
                }
                None => self.misfits[index] += usize::from(first.is_some()),
            }
        }
        if !trajectory.is_empty() {
            return self.read_points(fields, &trajectory, (names, named), times, due);
        }
        self.conventions
            .apply(fields, &self.wants, &mut self.values);
        if self.wants.is_empty() || self.values.iter().any(|values| !values.is_empty()) {
            return self.push(names, width.unwrap_or(0), times);
        }
        Ok(0)
    }

    /// Makes a row of each point of a trajectory. `signals` are wants, each with its slot.
    fn read_points(
        &mut self,
        fields: &Fields,
        signals: &[(usize, usize)],
        (names, named): (&[u8], Option<usize>),
        times: Times,
        due: [usize; 2],
    ) -> Result<usize, Fault> {
        let counts = signals
            .iter()
            .map(|(_, slot)| fields.slots[*slot].ends.len());
        let points = counts.max().unwrap_or(0);
        let mut bytes = 0;
        for point in 0..points {
            let mut width = named;
            for &(index, slot) in signals {
                let slot = &fields.slots[slot];
                let values = &mut self.values[index];
                values.clear();
                // In JSON a point may lack a key, and then the others' values cannot be placed.
                if slot.ends.len() != points {
                    self.misfits[index] += 1;
                    continue;
                }
                let start = point.checked_sub(1).map_or(0, |before| slot.ends[before]);
                let own = &slot.numbers[start..slot.ends[point]];
                if own.is_empty() {
                    self.misfits[index] += usize::from(self.wants[index].signal == Signal::Command);
                } else if *width.get_or_insert(own.len()) == own.len() {
                    values.extend_from_slice(own);
                } else {
                    self.misfits[index] += 1;
                }
            }
            if let Some(width) =
                width.filter(|_| self.values.iter().any(|values| !values.is_empty()))
            {
                let [seconds, nanoseconds] = due.map(|slot| {
                    fields.slots[slot]
                        .numbers
                        .get(point)
                        .map_or(0, |&part| part as i64)
                });
                let ahead = Some(
                    seconds
                        .saturating_mul(1_000_000_000)
                        .saturating_add(nanoseconds),
                );
                bytes += self.push(names, width, Times { ahead, ..times })?;
            }
        }
        Ok(bytes)
    }

    fn push(&mut self, names: &[u8], width: usize, times: Times) -> Result<usize, Fault> {
        let listing = self.groups.listing(names, width).map_err(Fault::Message)?;
        self.groups
            .push(listing, times, &self.values)
            .map_err(Fault::Fatal)
    }
}
