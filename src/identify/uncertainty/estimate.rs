//! One parameter's result, as a report stores it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::verdict::Verdict;
use crate::model::{Articulation, Parameter, ParameterType};

/// One parameter's result. Numbers are in `unit`; `null` stands for a bound that is not there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    /// As in `joint_friction:elbow`.
    pub name: String,
    pub prim: String,
    pub param_type: ParameterType,
    /// Which value of a type that has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    pub unit: String,
    /// As authored.
    pub initial: Option<f64>,
    #[serde(rename = "final")]
    pub fitted: Option<f64>,
    /// The statistical interval within the fitted model. It allows for correlated residuals, but
    /// not for what the model lacks. `null` for a value that stays as authored.
    pub interval_95: Option<[f64; 2]>,
    /// Where the robot's own value lies, allowing for nuisance parameters, for rival explanations
    /// and for what the model lacks. `null` where the data gives no range.
    #[serde(default)]
    pub plausible_range: Option<[f64; 2]>,
    /// The change of this value alone that raises the cost by 10%.
    pub ten_percent_offset: Option<f64>,
    pub verdict: Verdict,
    /// The range that was searched.
    pub bounds: Option<[f64; 2]>,
    pub at_bound: bool,
    /// Parameters that can stand in for it.
    pub confounded_with: Vec<String>,
    /// The lowest and highest of what single recordings say, where there are several.
    pub spread: Option<[f64; 2]>,
    /// Every reason to doubt it.
    #[serde(default)]
    pub caveats: Vec<String>,
    /// What to do about a verdict other than identifiable.
    pub advice: Option<String>,
}

impl Estimate {
    /// A parameter that stays as it is in `robot`.
    pub fn unchanged(parameter: Parameter, robot: &Articulation, verdict: Verdict) -> Self {
        let value = parameter.get(robot).filter(|value| value.is_finite());
        let component = parameter.kind.components()[parameter.component];
        Self {
            name: parameter.label(robot),
            prim: parameter.owner(robot).1.to_owned(),
            param_type: parameter.kind,
            component: (!component.is_empty()).then(|| component.to_owned()),
            unit: parameter.unit(robot).to_owned(),
            initial: value,
            fitted: value,
            interval_95: None,
            plausible_range: None,
            caveats: Vec::new(),
            ten_percent_offset: None,
            verdict,
            bounds: None,
            at_bound: false,
            confounded_with: Vec::new(),
            spread: None,
            advice: None,
        }
    }
}

/// How the errors of the parameters that were fitted together go with each other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Correlation {
    pub parameters: Vec<String>,
    pub matrix: Vec<Vec<f64>>,
}
