//! The step and the integrator that a robot's values were fitted to.

use super::model::Model;
use crate::diagnostic::{Code, Result, rounded};
use crate::export::ledger::{Ledger, is_same};
use crate::model::Engine;

const INTEGRATOR: &str = "implicitfast";
const DEFAULT_TIMESTEP: f64 = 0.002;
/// The flags without which MuJoCo ignores some value, or some effort that the fit simulated.
const NEEDED_FLAGS: [&str; 8] = [
    "constraint",
    "frictionloss",
    "limit",
    "passive",
    "spring",
    "damper",
    "actuation",
    "gravity",
];

pub fn write(ledger: &mut Ledger, model: &Model) -> Result<()> {
    let stepping = ledger.robot.stepping;
    let timestep = stepping.timestep / f64::from(stepping.substeps);
    let stated = model
        .stating("option", "timestep")
        .map(|own| own.numbers("timestep", [DEFAULT_TIMESTEP]));
    let integrator = model
        .stating("option", "integrator")
        .and_then(|own| own.attribute("integrator"));
    let settings = [
        (
            "timestep",
            rounded(timestep, 12),
            is_same(
                &stated.transpose()?.unwrap_or([DEFAULT_TIMESTEP]),
                &[timestep],
            ),
        ),
        (
            "integrator",
            INTEGRATOR.to_owned(),
            integrator == Some(INTEGRATOR),
        ),
    ];
    let mut new = String::new();
    for (name, value, _) in settings.into_iter().filter(|own| !own.2) {
        match model.stating("option", name).or(model.root.child("option")) {
            Some(option) => ledger.splices.set(option, name, &value),
            None => new += &format!(" {name}=\"{value}\""),
        }
    }
    if !new.is_empty() {
        ledger
            .splices
            .insert(model.root, &[format!("<option{new}/>")]);
    }
    for medium in ["density", "viscosity"] {
        let remedy = "remove it: the fitted friction is the whole";
        let stated = model
            .stating("option", medium)
            .map(|own| own.numbers(medium, [0.0]));
        if stated.transpose()?.is_some_and(|own| own != [0.0]) {
            ledger.warn(
                Code::Masked,
                "the file has a medium, which the fit did not simulate",
                remedy,
                medium.to_owned(),
            );
        }
    }

    for flags in model.root.all("option").flat_map(|own| own.all("flag")) {
        for flag in NEEDED_FLAGS
            .into_iter()
            .filter(|own| flags.attribute(own) == Some("disable"))
        {
            ledger.warn(
                Code::Masked,
                "the file disables what the fit simulated",
                "enable it",
                flag.to_owned(),
            );
        }
    }
    if stepping.engine == Engine::Physx {
        let message =
            "the values were fitted to another step than MuJoCo's, and are not validated under it";
        ledger.warn(
            Code::PoorTransfer,
            message,
            "fit with --engine mujoco or newton",
            stepping.engine.to_string(),
        );
    }
    let joints = ledger.robot.joints.iter();
    for joint in joints.filter(|own| {
        own.actuator
            .as_ref()
            .is_some_and(|own| own.explicit && own.damping() > 0.0)
    }) {
        let message = "MuJoCo integrates a servo's damping implicitly, where the fit applied it explicitly, so the motion differs slightly on";
        ledger.warn(
            Code::PoorTransfer,
            message,
            "replay your holdout in MuJoCo before you rely on it",
            joint.name.clone(),
        );
    }
    Ok(())
}
