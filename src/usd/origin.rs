//! The layer that each value of a robot comes from.

use std::path::Path;

use super::asset::Asset;
use super::attributes::Quantity;

fn joint_quantity(name: &str) -> &'static [Quantity] {
    match name {
        "armature" => &[Quantity::Armature],
        "friction" => &[Quantity::Friction],
        "static_friction" => &[Quantity::StaticFriction],
        "load_friction" => &[Quantity::LoadFriction],
        "viscous_friction" => &[Quantity::ViscousFriction],
        "velocity_limit" => &[Quantity::VelocityLimit],
        "spring_stiffness" => &[Quantity::SpringStiffness],
        "limits" => &[Quantity::LowerLimit, Quantity::UpperLimit],
        "limit_spring" => &[Quantity::LimitStiffness, Quantity::LimitDamping],
        "stiffness" => &[Quantity::DriveStiffness],
        "damping" => &[Quantity::DriveDamping],
        "effort_range" => &[Quantity::DriveMaxEffort],
        _ => &[],
    }
}

/// How the names end of the other attributes that a value is made from.
fn endings(name: &str) -> &'static [&'static str] {
    match name {
        "mass" => &["physics:mass"],
        "material_friction" => &[":dynamicFriction"],
        "priority" => &["mjc:priority"],
        "com" => &[":centerOfMass"],
        "inertia" => &["newton:inertia", ":diagonalInertia", ":principalAxes"],
        "gravity_scale" => &[":disableGravity", ":gravcomp"],
        "axis" => &["physics:axis", ":localRot1"],
        "pivot" => &[":localPos1"],
        "spring_stiffness" => &["mjc:stiffness"],
        "spring_rest" => &[":springref", ":springlength"],
        "viscous_friction" => &["mjc:damping"],
        "limit_margin" => &["mjc:margin"],
        "limit_softness" => &[":solreflimit", ":solimplimit"],
        "friction_softness" => &[":solreffriction", ":solimpfriction"],
        "stiffness" | "command_gain" => &["newton:kp", ":gainPrm"],
        "damping" => &["newton:kd", ":biasPrm"],
        "integral_gain" => &["newton:ki"],
        "integral_limit" => &[":integralMax"],
        "constant_effort" => &[":constEffort", "newton:bias", ":biasPrm"],
        "command_range" => &[":ctrlRange:min", ":ctrlRange:max"],
        "effort_range" => &[":maxEffort", ":forceRange:min", ":forceRange:max"],
        "dc_motor" => &[":saturationEffort", ":velocityLimit", ":maxMotorEffort"],
        "effort_by_position" => &[":lookupPositions", ":lookupEfforts"],
        "delay_steps" => &[":delaySteps"],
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
/// quantity, it is the layer that brings the prim in.
pub fn origin<'a>(asset: &'a Asset, prim: &str, name: &str, quantity: &str) -> Option<&'a Path> {
    let stage = &asset.stage;
    let prim = match quantity {
        "gravity" | "timestep" => stage.prims.iter().find(|p| p.type_name == "PhysicsScene"),
        _ => stage.prim(prim),
    }?;
    let mut joints = asset.robot.joints.iter();
    let joint = joints.find(|joint| joint.path == prim.path && joint.name == name);
    let engine = asset.robot.stepping.engine;
    let attributes: Vec<String> = match (joint, joint_quantity(quantity)) {
        (Some(joint), homes @ [_, ..]) => {
            let homes = homes
                .iter()
                .filter_map(|home| home.source(prim, joint, engine));
            homes.map(|home| home.attribute(joint)).collect()
        }
        _ => {
            let is_part = |name: &&String| endings(quantity).iter().any(|end| name.ends_with(end));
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

/// Whether the scenes of two stages author the same step. One that only a tuning records is no
/// part of the scene.
pub fn author_the_same_step(assets: [&Asset; 2]) -> bool {
    let [a, b] = assets.map(|asset| {
        let scenes = asset
            .stage
            .prims
            .iter()
            .filter(|prim| prim.type_name == "PhysicsScene");
        let attributes = scenes.flat_map(|scene| &scene.attributes);
        let steps = attributes
            .filter(|(name, _)| endings("timestep").iter().any(|end| name.ends_with(end)));
        steps
            .map(|(name, step)| (name, &step.value))
            .collect::<Vec<_>>()
    });
    a == b
}
