//! Hashes of a robot's physical values, which tell a change of physics from one of anything else.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::quantities::{Element, Kind, Quantity, Value, elements};
use crate::diagnostic::{Result, rounded};
use crate::hashes::sha256;
use crate::model::{Collider, Engine, ParameterType, Shape};
use crate::usd::{Asset, Stage, StageOptions};

/// Hexadecimal digits of one value's hash.
const DIGITS: usize = 6;

/// The physical model that was validated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelPin {
    /// How the stage was read.
    pub options: StageOptions,
    /// The other engines that the holdout was replayed under.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Engine>,
    /// Colliders and their materials count.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub contact: bool,
    /// It was validated at the scene's own step, so that step counts.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub scene_step: bool,
    /// For each link, joint, actuator and so on, six hexadecimal digits of SHA-256 for each value.
    pub parts: BTreeMap<String, String>,
}

/// Something that is no longer as it was pinned.
pub struct Moved {
    /// As in `link forearm`.
    part: String,
    /// The link's prim, where the value is its mass, centre or inertia.
    pub inertial_of: Option<String>,
    pub prim: Option<String>,
    change: Change,
}

enum Change {
    Added,
    Removed,
    Value { name: String, now: Option<String> },
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = &self.part;
        match &self.change {
            Change::Added => write!(f, "{part} (new)"),
            Change::Removed => write!(f, "{part} (gone)"),
            Change::Value { name, now: None } => write!(f, "{name} of {part}"),
            Change::Value {
                name,
                now: Some(now),
            } => write!(f, "{name} of {part} (now {now})"),
        }
    }
}

/// Numbers to five or six digits of the largest, so that what arithmetic leaves of a zero is zero.
fn coarse(numbers: &[f64], unit: &str) -> String {
    let largest = numbers
        .iter()
        .fold(0.0, |most, number| number.abs().max(most));
    if !largest.is_finite() || largest == 0.0 {
        return numbers
            .iter()
            .map(|number| format!("{:e} ", number + 0.0))
            .collect();
    }
    // The odd factor keeps round numbers, such as an axis's 1, off the edge between two powers.
    let mut power = (largest * 1.2345).log10().floor() as i32 - 5;
    if matches!(unit, "m" | "rad") {
        power = power.max(-6);
    }
    let digits = |number: &f64| format!("{}e{power} ", (number / 10f64.powi(power)).round() + 0.0);
    match numbers.iter().map(digits).collect::<String>() {
        text if text.split_whitespace().all(|own| own.starts_with("0e")) => {
            coarse(&vec![0.0; numbers.len()], unit)
        }
        text => text,
    }
}

fn hash(quantity: &Quantity) -> String {
    let unit = quantity.unit;
    let text = match &quantity.value {
        Value::Number(number) => coarse(&[*number], unit),
        Value::Vector(all) => coarse(all, unit),
        Value::List(all) => all.iter().map(|&number| coarse(&[number], unit)).collect(),
        Value::Text(text) | Value::Reference(_, text) => text.clone(),
    };
    sha256(format!("{}={text}", quantity.name).as_bytes())[..DIGITS].to_owned()
}

fn with_geometry(element: Element, collider: &Collider) -> Element {
    let size = match collider.shape {
        Shape::Box { half_size } => half_size.as_slice().to_vec(),
        Shape::Sphere { radius } => vec![radius],
        Shape::Capsule {
            radius,
            half_length,
        }
        | Shape::Cylinder {
            radius,
            half_length,
        } => vec![radius, half_length],
        Shape::Plane => Vec::new(),
    };
    let pose = collider.pose.to_homogeneous();
    let element = element.with("shape", "", Value::Text(collider.shape.name().to_owned()));
    let element = element.with("size", "m", Value::List(size));
    element.with("pose", "m", Value::Vector(pose.as_slice().to_vec()))
}

impl ModelPin {
    /// `asset` was read with `options`.
    pub fn of(asset: &Asset, options: &StageOptions, also: &[Engine], contact: bool) -> Self {
        let mut pin = Self {
            options: options.fixed_to(&asset.robot.stepping),
            also: also.to_vec(),
            contact,
            scene_step: (asset.scene_step() / asset.robot.stepping.timestep - 1.0).abs() < 1e-6,
            parts: BTreeMap::new(),
        };
        let parts = pin.parts_of(asset).into_iter();
        pin.parts = parts
            .map(|(part, own)| (part, own.quantities.iter().map(hash).collect()))
            .collect();
        pin
    }

    /// All that has an effect, as the pinned engines read it.
    fn parts_of(&self, asset: &Asset) -> BTreeMap<String, Element> {
        let under = |&engine: &Engine| {
            let options = StageOptions {
                engine: Some(engine),
                ..self.options.clone()
            };
            Some((
                format!(" under {engine}"),
                Asset::of(asset.stage.clone(), &options).ok()?.robot,
            ))
        };
        let (mut parts, mut own) = (BTreeMap::new(), asset.robot.clone());
        if self.scene_step {
            own.stepping.timestep = asset.scene_step();
        }
        for (engine, robot) in [(String::new(), own)]
            .into_iter()
            .chain(self.also.iter().filter_map(under))
        {
            let mut colliders = robot.contact.colliders.iter();
            for mut element in elements(&robot) {
                match colliders
                    .by_ref()
                    .take((element.kind == Kind::Collider).into())
                    .next()
                {
                    Some(collider) if self.contact && !collider.loose => {
                        element = with_geometry(element, collider)
                    }
                    _ if element.is_idle => continue,
                    _ => {}
                }
                element.quantities.retain(|own| !own.is_idle);
                let part = format!("{} {}", element.kind, element.name);
                parts.insert(part.trim_end().to_owned() + &engine, element);
            }
        }
        parts
    }

    /// `stage` must be composed with this pin's options.
    pub fn moved_in(&self, stage: Arc<Stage>) -> Result<Vec<Moved>> {
        let asset = Asset::of(stage, &self.options)?;
        asset.simulable()?;
        let now = self.parts_of(&asset);
        let whole = |part: &String, prim, change| Moved {
            part: part.clone(),
            inertial_of: None,
            prim,
            change,
        };
        let mut moved = Vec::new();
        for (part, element) in &now {
            let Some(pinned) = self.parts.get(part) else {
                moved.push(whole(part, Some(element.prim.clone()), Change::Added));
                continue;
            };
            let pinned: BTreeSet<&[u8]> = pinned.as_bytes().chunks(DIGITS).collect();
            let is_pinned = |own: &&Quantity| pinned.contains(hash(own).as_bytes());
            let (same, other): (Vec<_>, Vec<_>) = element.quantities.iter().partition(is_pinned);
            // A later release may know more values of a part. Those alone are no change.
            if same.len() >= pinned.len() {
                continue;
            }
            for quantity in &other {
                let kinds = quantity.components.iter().map(|own| own.kind);
                let now = match &quantity.value {
                    Value::Number(number) => {
                        Some(format!("{} {}", rounded(*number, 6), quantity.unit))
                    }
                    _ => None,
                };
                moved.push(Moved {
                    inertial_of: kinds
                        .into_iter()
                        .any(ParameterType::is_inertial)
                        .then(|| element.prim.clone()),
                    ..whole(
                        part,
                        Some(element.prim.clone()),
                        Change::Value {
                            name: quantity.name.clone(),
                            now: now.map(|text| text.trim_end().to_owned()),
                        },
                    )
                });
            }
            if other.is_empty() {
                let change = Change::Value {
                    name: "a value".to_owned(),
                    now: None,
                };
                moved.push(whole(part, Some(element.prim.clone()), change));
            }
        }
        let gone = self.parts.keys().filter(|part| !now.contains_key(*part));
        moved.extend(gone.map(|part| whole(part, None, Change::Removed)));
        Ok(moved)
    }
}

#[cfg(test)]
mod tests {
    use super::coarse;

    #[test]
    fn rounding_in_a_chain_of_frames_is_no_change_and_a_part_in_ten_thousand_is() {
        assert_eq!(
            coarse(&[1.0, 0.0, 0.0], ""),
            coarse(&[1.0 - 1e-12, -1e-17, 3e-9], "")
        );
        assert_eq!(coarse(&[0.0, -0.0], "m"), coarse(&[2e-9, -1e-17], "m"));
        for value in [1e-9, 0.0123, 0.9, 7e6] {
            assert_ne!(coarse(&[value], "kg"), coarse(&[value * 1.0001], "kg"));
        }
        assert_ne!(coarse(&[f64::INFINITY], "N"), coarse(&[1e30], "N"));
    }
}
