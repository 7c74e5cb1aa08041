//! The layer that each value of a robot comes from.

use std::path::Path;

use super::asset::Asset;
use super::attributes::{ENDINGS, homes, source};
use crate::model::{Component, Joint};

/// How the names end of the attributes behind a value that is not in the parameter table.
fn endings(name: &str) -> &'static [&'static str] {
    match name {
        "priority" => &["mjc:priority"],
        "gravity_scale" => &[":disableGravity", ":gravcomp"],
        "axis" => &["physics:axis", ":localRot1"],
        "pivot" => &[":localPos1"],
        "limit_margin" => &["mjc:margin"],
        "limit_softness" => &[":solreflimit", ":solimplimit"],
        "command_gain" => &["newton:kp", ":gainPrm"],
        "integral_limit" => &[":integralMax"],
        "constant_effort" => &[":constEffort", "newton:bias", ":biasPrm"],
        "command_range" => &[":ctrlRange:min", ":ctrlRange:max"],
        "effort_by_position" => &[":lookupPositions", ":lookupEfforts"],
        "lag_form" => &[":dynType", ":actEarly"],
        "lag_range" => &[":actRange:min", ":actRange:max"],
        "gain_slopes" => &[":gainPrm"],
        "max_duty" => &[":maxDuty"],
        "firmware_estimates" => &["Estimate"],
        "envelope" => &[
            ":maxActuatorVelocity",
            ":speedEffortGradient",
            ":velocityDependentResistance",
        ],
        "network" => &[":modelPath"],
        "drive_type" => &[":physics:type"],
        "ratio" => &[":mimicCoef1", ":gearing", "mjc:coef1"],
        "offset" => &[":mimicCoef0", ":offset", "mjc:coef0"],
        "gravity" => &[":gravityDirection", ":gravityMagnitude", ":gravityEnabled"],
        "timestep" => &[":timeStepsPerSecond", "option:timestep"],
        _ => &[],
    }
}

/// The layer with the strongest opinion on `quantity` at `prim`, or `None` for a default or a
/// value that is derived from other prims. `name` tells the axes of one joint apart. Without a
/// quantity, it is the layer that brings the prim in. `components` are the values of the parameter
/// table that the quantity stands for, if any.
pub fn origin<'a>(
    asset: &'a Asset,
    prim: &str,
    name: &str,
    quantity: &str,
    components: &[Component],
) -> Option<&'a Path> {
    let stage = &asset.stage;
    let prim = match quantity {
        "gravity" | "timestep" => stage.prims.iter().find(|p| p.type_name == "PhysicsScene"),
        _ => stage.prim(prim),
    }?;
    let mut joints = asset.robot.joints.iter();
    let joint = joints.find(|joint| joint.path == prim.path && joint.name == name);
    let stepping = &asset.robot.stepping;
    let has_homes = |joint: &Joint| {
        components
            .iter()
            .any(|&own| homes(own, joint).next().is_some())
    };
    let attributes: Vec<String> = match joint.filter(|joint| has_homes(joint)) {
        Some(joint) => {
            let sources = components
                .iter()
                .filter_map(|&own| source(own, prim, joint, stepping));
            sources.map(|home| home.attribute(joint)).collect()
        }
        None => {
            let row = ENDINGS.iter().find(|(own, _)| components.contains(own));
            let endings = row.map_or(endings(quantity), |(_, endings)| endings);
            let is_part = |name: &&String| endings.iter().any(|end| name.ends_with(end));
            prim.attributes.keys().filter(is_part).cloned().collect()
        }
    };
    let holds = |site: &&_| {
        let mut found = attributes
            .iter()
            .filter_map(|name| prim.attributes.get(name));
        found.any(|attribute| attribute.value.is_some() && attribute.sites.first() == Some(site))
    };
    let site = match quantity {
        "" => stage.site_of(prim, ""),
        _ => prim.sites.iter().find(holds),
    };
    Some(&stage.layers[site?.layer].file)
}
