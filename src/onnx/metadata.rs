//! What Newton's checkpoints say about their inputs and outputs.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::proto::Entry;
use super::tensor::Attempt;
use crate::model::network::Feature;

/// The oldest sample that an MLP may ask for, in steps.
const MAX_AGE: usize = 10_000;

pub struct Metadata(Map<String, Value>);

impl Metadata {
    /// From one entry that holds a JSON object, or else from an entry for each key.
    pub fn new(entries: &[Entry]) -> Attempt<Self> {
        if let Some(whole) = entries.iter().rfind(|entry| entry.key == "metadata") {
            return serde_json::from_str(&whole.value)
                .map(Self)
                .map_err(|cause| format!("the `metadata` entry is not a JSON object: {cause}"));
        }
        let parsed = entries.iter().map(|Entry { key, value }| {
            let json = serde_json::from_str(value).unwrap_or_else(|_| value.as_str().into());
            (key.clone(), json)
        });
        Ok(Self(parsed.collect()))
    }

    fn optional<T: DeserializeOwned>(&self, key: &str) -> Attempt<Option<T>> {
        let value = self.0.get(key).map(T::deserialize).transpose();
        value.map_err(|cause| format!("`{key}` in the metadata: {cause}"))
    }

    pub fn required<T: DeserializeOwned>(&self, key: &str) -> Attempt<T> {
        self.optional(key)?
            .ok_or_else(|| format!("the metadata has no `{key}`"))
    }

    /// The name of a tensor. Exporters often number them, and a number reads as JSON.
    pub fn tensor_name(&self, key: &str) -> Attempt<String> {
        Ok(match self.required(key)? {
            Value::String(name) => name,
            other => other.to_string(),
        })
    }

    /// The first of `keys` that is given, or 1.
    pub fn scale(&self, keys: &[&str]) -> Attempt<f64> {
        let Some((key, value)) = keys.iter().find_map(|key| self.0.get_key_value(*key)) else {
            return Ok(1.0);
        };
        let number = value
            .as_f64()
            .or_else(|| value.as_str()?.trim().parse().ok());
        number
            .filter(|scale| scale.is_finite() && *scale != 0.0)
            .ok_or_else(|| format!("`{key}` in the metadata is {value}, not a number other than 0"))
    }

    pub fn mlp_features(&self) -> Attempt<Vec<Feature>> {
        let ages: Vec<usize> = self.optional("input_idx")?.unwrap_or_else(|| vec![0]);
        if ages.iter().max().is_none_or(|&oldest| oldest > MAX_AGE) {
            return Err(format!(
                "`input_idx` must list ages from 0 to {MAX_AGE} steps"
            ));
        }
        let errors = ages.iter().copied().map(Feature::Error);
        let velocities = ages.iter().copied().map(Feature::Velocity);
        match self.optional::<String>("input_order")?.as_deref() {
            None | Some("pos_vel") => Ok(errors.chain(velocities).collect()),
            Some("vel_pos") => Ok(velocities.chain(errors).collect()),
            Some(other) => Err(format!(
                "`input_order` is `{other}`, not `pos_vel` or `vel_pos`"
            )),
        }
    }
}
