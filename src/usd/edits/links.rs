//! Writes a link's mass properties, so that together they always describe one body.

use nalgebra::{Matrix3, Rotation3, UnitQuaternion, Vector3};

use super::writer::{Writer, unwritable};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Engine, Link};
use crate::usd::read::mass_is_incomplete;
use crate::usd::transform::Placement;

/// kg and kg·m²: too little to change any robot's motion, and enough for every engine to accept.
const TOKEN_MASS: f64 = 1e-6;
const TOKEN_MOMENT: f64 = 1e-9;

/// The moments, and the rotation R for which the tensor is R·diag·Rᵀ.
fn principal(tensor: &Matrix3<f64>) -> (Vector3<f64>, UnitQuaternion<f64>) {
    if *tensor == Matrix3::from_diagonal(&tensor.diagonal()) {
        return (tensor.diagonal(), UnitQuaternion::identity());
    }
    let eigen = tensor.symmetric_eigen();
    let axes = eigen.eigenvectors * eigen.eigenvectors.determinant().signum();
    let rotation = *UnitQuaternion::from(Rotation3::from_matrix_unchecked(axes));
    (
        eigen.eigenvalues,
        UnitQuaternion::new_normalize(rotation * rotation.w.signum()),
    )
}

impl Writer<'_> {
    /// A mass of zero means "not set", and PhysX then makes one up.
    fn token_mass(&mut self, path: &str) -> Result<()> {
        self.apply(path, "PhysicsMassAPI");
        let (mass, moment) = (
            TOKEN_MASS / self.units.mass,
            TOKEN_MOMENT / self.units.inertia(),
        );
        self.set(path, "physics:mass", "float", &[mass])?;
        self.set(path, "physics:centerOfMass", "point3f", &[0.0; 3])?;
        self.set(path, "physics:diagonalInertia", "float3", &[moment; 3])?;
        self.set(
            path,
            "physics:principalAxes",
            "quatf",
            &[1.0, 0.0, 0.0, 0.0],
        )?;
        let message = format!(
            "this massless link gets {TOKEN_MASS:e} kg in the layer, so that PhysX makes up no mass"
        );
        self.findings
            .push(Diagnostic::note(Code::MissingMass, message).prim(path));
        Ok(())
    }

    pub(super) fn link(&mut self, before: &Link, link: &Link, can_move: bool) -> Result<()> {
        let (path, inertia) = (link.path.as_str(), link.inertia);
        let prim = self.prim(path)?;
        for engine in self.also.clone() {
            if link.gravity_scale != 1.0
                && (engine == Engine::Physx) != (self.engine == Engine::Physx)
            {
                self.cannot_hold(path, engine, "gravity compensation in this form");
            }
        }
        if inertia.mass == 0.0 && can_move && self.writes_for(Engine::Physx) {
            return self.token_mass(path);
        }
        // Engines fill in what is missing in different ways.
        let unportable = !self.also.is_empty() && inertia.mass > 0.0 && mass_is_incomplete(prim);
        if inertia == before.inertia && !unportable {
            return Ok(());
        }

        let placement =
            (self.stage.index_of(path)).and_then(|index| Placement::of(self.stage, index));
        let sound = inertia.mass > 0.0
            && inertia.tensor.norm().is_normal()
            && (inertia.is_possible() || inertia.tensor == before.inertia.tensor);
        let Some(to_authored) = placement
            .and_then(|p| p.stretch.try_inverse())
            .filter(|_| sound)
        else {
            let message = "no body has these mass properties";
            return unwritable(path, message, "leave this link out of --select");
        };
        self.apply(path, "PhysicsMassAPI");
        self.set(
            path,
            "physics:mass",
            "float",
            &[inertia.mass / self.units.mass],
        )?;
        if inertia.com != before.inertia.com || mass_is_incomplete(prim) {
            let com = to_authored * inertia.com;
            self.set(path, "physics:centerOfMass", "point3f", com.as_slice())?;
        }
        if inertia.tensor != before.inertia.tensor || mass_is_incomplete(prim) {
            let (moments, axes) = principal(&(inertia.tensor / self.units.inertia()));
            self.set(
                path,
                "physics:diagonalInertia",
                "float3",
                moments.as_slice(),
            )?;
            self.set(
                path,
                "physics:principalAxes",
                "quatf",
                &[axes.w, axes.i, axes.j, axes.k],
            )?;
            if prim
                .numbers("newton:inertia")
                .is_some_and(|entries| !entries.is_empty())
            {
                let type_name = &prim.attributes["newton:inertia"].type_name;
                self.set_text(path, "newton:inertia", type_name, "None".to_owned());
            }
        }
        Ok(())
    }
}
