//! The mass properties that a file's bodies must have, for its robot to be the tuned one.

use nalgebra::{Isometry3, Matrix3};

use super::ledger::{Ledger, is_same};
use super::matching::{Body, Matches};
use crate::diagnostic::{Code, rounded};
use crate::model::{Inertia, Parameter, ParameterType, TENSOR_ENTRIES};

/// m and rad, within which two frames are one.
const SAME_FRAME: [f64; 2] = [1e-4, 1e-3];

/// A body whose mass properties are to be written.
pub struct Change {
    /// Index into the bodies.
    pub body: usize,
    /// In the body's frame.
    pub inertia: Inertia,
    pub mass_differs: bool,
    pub centre_differs: bool,
    pub tensor_differs: bool,
}

/// xx, yy, zz, xy, xz and yz. A flat body is thickened by more than rounding takes away, since MuJoCo
/// refuses one that is ever so slightly impossible.
pub fn tensor_words(tensor: &Matrix3<f64>) -> [String; 6] {
    let margin = 1e-6 * tensor.trace();
    let slack = tensor.trace() - 2.0 * tensor.symmetric_eigenvalues().max();
    let tensor = tensor + Matrix3::identity() * (margin - slack).max(0.0);
    let word = |value: f64| {
        rounded(
            if value.abs() > 0.1 * margin {
                value
            } else {
                0.0
            },
            7,
        )
    };
    TENSOR_ENTRIES.map(|entry| word(tensor[entry]))
}

pub fn tensor_of(entries: [f64; 6]) -> Matrix3<f64> {
    let mut tensor = Matrix3::zeros();
    for ((row, column), value) in TENSOR_ENTRIES.into_iter().zip(entries) {
        (tensor[(row, column)], tensor[(column, row)]) = (value, value);
    }
    tensor
}

/// Converters merge welded links, or keep them apart. So a body answers for the links that are welded
/// to its own and that the file lacks, less the bodies that are welded to it and that the asset lacks.
pub fn changed_inertias(ledger: &mut Ledger, bodies: &[Body], matches: &Matches) -> Vec<Change> {
    let robot = ledger.robot;
    let poses = robot.link_poses(&vec![0.0; robot.joints.len()]);
    let carrier_of_link = |link: usize| {
        let welded_to = |&own: &usize| {
            robot.links[own]
                .parent
                .filter(|_| robot.links[own].joints.is_empty())
        };
        std::iter::successors(Some(link), welded_to).find(|&own| matches.bodies[own].is_some())
    };
    let carrier_of_body = |body: usize| {
        let welded_to = |&own: &usize| bodies[own].parent.filter(|_| bodies[own].joints.is_empty());
        std::iter::successors(Some(body), welded_to)
            .find(|own| matches.bodies.contains(&Some(*own)))
    };
    let link_carriers: Vec<_> = (0..robot.links.len()).map(carrier_of_link).collect();
    let body_carriers: Vec<_> = (0..bodies.len()).map(carrier_of_body).collect();

    let mut changes = Vec::new();
    for (index, link) in robot.links.iter().enumerate() {
        let parts = (0..robot.links.len()).filter(|&own| link_carriers[own] == Some(index));
        let is_ours = |own: &usize| ledger.is_in_scope(ParameterType::LinkMass, *own);
        let fitted = parts.clone().find(is_ours);
        let refuse = |ledger: &mut Ledger, code, why: &str, remedy| {
            let message = format!("the mass properties of these links are left out, because {why}");
            ledger.warn(code, &message, remedy, link.name.clone());
        };
        let Some(body) = matches.bodies[index] else {
            if link_carriers[index].is_none() && is_ours(&index) && robot.link_can_move(index) {
                let remedy = "give them the same names in the file and in the asset";
                refuse(
                    ledger,
                    Code::UnmatchedNames,
                    "the file has none of them",
                    remedy,
                );
            }
            continue;
        };
        let found = bodies[body].inertia;
        if !robot.link_can_move(index) || (fitted.is_none() && found.is_none()) {
            continue;
        }

        let mut ancestors = std::iter::successors(link.parent, |&own| robot.links[own].parent);
        let is_in_place = (ancestors.find_map(|own| Some((own, matches.bodies[own]?)))).is_none_or(
            |(parent, its_body)| {
                is_same_frame(
                    poses[parent].inv_mul(&poses[index]),
                    bodies[its_body].pose.inv_mul(&bodies[body].pose),
                )
            },
        );
        let whole = parts.fold(Inertia::default(), |sum, own| {
            sum.combined(
                &robot.links[own]
                    .inertia
                    .transformed(&poses[index].inv_mul(&poses[own])),
            )
        });
        let mut others =
            (0..bodies.len()).filter(|&own| own != body && body_carriers[own] == Some(body));
        let rest = others.try_fold(whole, |rest, own| {
            let part = bodies[own]
                .inertia?
                .transformed(&bodies[body].pose.inv_mul(&bodies[own].pose));
            Some(rest.combined(&Inertia {
                mass: -part.mass,
                tensor: -part.tensor,
                ..part
            }))
        });
        let inertia = match rest.filter(|own| own.mass >= 0.0 && own.is_possible()) {
            Some(inertia) if is_in_place => inertia,
            _ if fitted.is_none() => continue,
            Some(_) => {
                let remedy = "export into the file that the asset was converted from";
                refuse(
                    ledger,
                    Code::FramesDisagree,
                    "their frames are not those of the file",
                    remedy,
                );
                continue;
            }
            None => {
                let why = "the file has bodies welded to them that the asset lacks";
                refuse(
                    ledger,
                    Code::NotPortable,
                    why,
                    "merge those in the file, or keep them apart in the asset",
                );
                continue;
            }
        };

        let target = fitted.unwrap_or(index);
        let mut differs = |kind, values: &dyn Fn(&Inertia) -> Vec<f64>| {
            let (value, wanted) = (Parameter::new(target, kind), values(&inertia));
            found.map_or(inertia.mass > 0.0, |own| {
                ledger.changes(value, &values(&own), &wanted)
            })
        };
        // A centre at the origin is compared on the scale of the body.
        let centre = |own: &Inertia| own.com.iter().copied().chain([inertia.extent()]).collect();
        let is_massless = is_same(&[inertia.mass], &[0.0]);
        let change = Change {
            body,
            inertia,
            mass_differs: differs(ParameterType::LinkMass, &|own| vec![own.mass]),
            centre_differs: !is_massless && differs(ParameterType::LinkCom, &centre),
            tensor_differs: differs(ParameterType::LinkInertia, &|own| {
                own.tensor.as_slice().to_vec()
            }),
        };
        if change.mass_differs || change.centre_differs || change.tensor_differs {
            changes.push(change);
        }
    }
    changes
}

fn is_same_frame(a: Isometry3<f64>, b: Isometry3<f64>) -> bool {
    let between = a.inv_mul(&b);
    between.translation.vector.norm() < SAME_FRAME[0] && between.rotation.angle() < SAME_FRAME[1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flat_body_stays_possible_when_it_is_rounded() {
        let plate = tensor_of([0.100_000_04, 0.200_000_04, 0.300_000_08, 0.0, 0.0, 0.0]);
        let [xx, yy, zz, ..] = tensor_words(&plate).map(|word| word.parse::<f64>().unwrap());
        assert!(xx + yy > zz && (zz - 0.3).abs() < 1e-6);
    }
}
