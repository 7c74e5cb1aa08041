//! Each link's mass properties: as authored, and otherwise from its colliders.

use nalgebra::{Matrix3, Vector3};

use super::colliders::material_of;
use super::reader::Reader;
use crate::diagnostic::{Code, rounded};
use crate::model::{Articulation, Engine, Inertia};
use crate::usd::solid::Solid;
use crate::usd::stage::{Prim, Stage};
use crate::usd::transform::Placement;

/// kg/m³.
const DEFAULT_DENSITY: f64 = 1000.0;
/// m. A body with a mass and nothing else is a ball of this radius.
const DEFAULT_RADIUS: f64 = 0.1;
const AUTHOR_ALL: &str =
    "author the link's mass, centre of mass and inertia, or give it a collider";

/// What a prim's `PhysicsMassAPI` says, in stage units. Its defaults mean "not set".
#[derive(Default)]
struct Authored {
    mass: Option<f64>,
    density: Option<f64>,
    com: Option<Vector3<f64>>,
    tensor: Option<Matrix3<f64>>,
}

fn positive(prim: &Prim, name: &str) -> Option<f64> {
    prim.number(name).filter(|&x| x > 0.0 && x.is_finite())
}

impl Authored {
    fn of(prim: &Prim) -> Self {
        if !prim.has("PhysicsMassAPI") {
            return Self::default();
        }
        let moments = prim.vector("physics:diagonalInertia");
        let axes = prim.rotation("physics:principalAxes").unwrap_or_default();
        let axes = axes.to_rotation_matrix();
        Self {
            mass: positive(prim, "physics:mass"),
            density: positive(prim, "physics:density"),
            com: prim.vector("physics:centerOfMass"),
            tensor: (moments.filter(|moments| *moments != Vector3::zeros()))
                .map(|moments| axes * Matrix3::from_diagonal(&moments) * axes.transpose()),
        }
    }
}

/// The full tensor of `NewtonMassAPI`, in stage units.
fn full_tensor(prim: &Prim) -> Option<Matrix3<f64>> {
    let [xx, yy, zz, xy, xz, yz] = prim.numbers("newton:inertia")?.try_into().ok()?;
    let tensor = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz);
    (prim.has("NewtonMassAPI") && tensor.norm().is_finite()).then_some(tensor)
}

/// What Newton puts in the place of a zero tensor: a ball of water, and the offset on each axis.
fn stand_in(mass: f64, com: &Vector3<f64>) -> Matrix3<f64> {
    let radius = (mass / DEFAULT_DENSITY * 0.75 / std::f64::consts::PI).cbrt();
    Matrix3::identity() * mass * (0.4 * radius * radius + com.norm_squared())
}

/// Whether some of a body's mass properties are left to its colliders.
pub fn mass_is_incomplete(body: &Prim) -> bool {
    let authored = Authored::of(body);
    authored.mass.is_none() || authored.com.is_none() || authored.tensor.is_none()
}

/// The prim that makes a shape collide: itself or, in PhysX, a group above it.
fn collider_of(stage: &Stage, shape: usize) -> Option<usize> {
    let body = stage.body_of(shape)?;
    let mut within_body = stage.lineage(shape).take_while(|&prim| prim >= body);
    let collider = within_body.find(|&prim| stage.prims[prim].has("PhysicsCollisionAPI"))?;
    (stage.prims[collider].flag("physics:collisionEnabled") != Some(false)).then_some(collider)
}

/// Whether a prim is a collider, or part of one, that some body's mass depends on.
pub fn mass_needs_colliders(stage: &Stage, prim: usize) -> bool {
    collider_of(stage, prim).is_some()
        && (stage.body_of(prim)).is_some_and(|body| mass_is_incomplete(&stage.prims[body]))
}

/// A shape in metres, in its own frame. Round shapes stay round under an uneven scale.
fn shape(prim: &Prim, stretch: &Matrix3<f64>) -> Option<Solid> {
    let scale = stretch.diagonal().abs();
    let axis = ["X", "Y"]
        .iter()
        .position(|&name| prim.text("axis") == Some(name))
        .unwrap_or(2);
    let size = |name, default| prim.number(name).unwrap_or(default).abs();
    let radius = |default| {
        let tapered = prim.number("radiusTop").zip(prim.number("radiusBottom"));
        let radius = tapered.map_or(size("radius", default), |(top, bottom)| {
            top.midpoint(bottom)
        });
        radius * scale[(axis + 1) % 3].max(scale[(axis + 2) % 3])
    };
    let height = |default| size("height", default) * scale[axis];
    let solid = match prim.type_name.trim_end_matches("_1") {
        "Mesh" => prim.solid?.mapped(stretch),
        "Cube" => Solid::cube(size("size", 2.0)).mapped(stretch),
        "Sphere" => Solid::capsule(size("radius", 1.0) * scale.max(), 0.0, axis),
        "Capsule" => Solid::capsule(radius(0.5), height(1.0), axis),
        "Cylinder" => Solid::cylinder(radius(1.0), height(2.0), axis),
        "Cone" => Solid::cone(radius(1.0), height(2.0), axis),
        _ => return None,
    };
    solid.volume.is_normal().then_some(solid)
}

impl Reader<'_> {
    pub(super) fn masses(&mut self, robot: &mut Articulation) {
        let can_move: Vec<bool> = (0..robot.links.len())
            .map(|link| robot.link_can_move(link))
            .collect();
        for (link, can_move) in robot.links.iter_mut().zip(can_move) {
            let Some(index) = self.stage.index_of(&link.path) else {
                continue;
            };
            let body = &self.stage.prims[index];
            link.inertia = self.inertia(index);
            let Inertia { mass, com, tensor } = &mut link.inertia;
            if *mass > 0.0 && *tensor == Matrix3::zeros() {
                *tensor = stand_in(*mass, com);
                let message =
                    "`newton:inertia` is zero, so newton takes the link for a ball of water";
                self.warn(body, Code::MissingInertia, message, AUTHOR_ALL);
            }
            link.gravity_scale = match self.engine {
                Engine::Physx => {
                    f64::from(body.flag("physxRigidBody:disableGravity") != Some(true))
                }
                _ => {
                    1.0 - body
                        .number("mjc:gravcomp")
                        .filter(|x| x.is_finite())
                        .unwrap_or(0.0)
                }
            };
            if !link.inertia.tensor.norm().is_finite() {
                self.invalid(body, "its mass properties are too large to compute with");
                link.inertia = Inertia::default();
            } else if !link.inertia.is_possible() {
                self.impossible(body, &mut link.inertia, can_move);
            }
        }
        self.check_moved_mass(robot);
    }

    /// Does what the engine does with moments that no body has, and says so.
    fn impossible(&mut self, body: &Prim, inertia: &mut Inertia, can_move: bool) {
        let moments = inertia.principal_moments();
        let name = full_tensor(body).map_or("physics:diagonalInertia", |_| "newton:inertia");
        let shown = moments.map(|moment| rounded(moment, 4)).join(", ");
        let message = format!("`{name}` has moments of {shown} kg·m², which no body has");
        let remedy = "correct them: none can be negative, or above the sum of the others";
        let [small, middle, large] = moments;
        let outcome = match self.engine {
            Engine::Newton if small > 0.0 => {
                let deficit = large - small - middle;
                inertia.tensor += Matrix3::identity() * deficit;
                format!(
                    "newton adds {} to each, which is simulated",
                    rounded(deficit, 4)
                )
            }
            Engine::Physx if small > 0.0 => "physx takes them as they are".to_owned(),
            _ if !can_move => {
                "no replay depends on them, as the link is fixed, but an engine may refuse to load it".to_owned()
            }
            _ => return self.refuse(body, Code::ImpossibleInertia, message, remedy),
        };
        self.warn(
            body,
            Code::ImpossibleInertia,
            format!("{message}; {outcome}"),
            remedy,
        );
    }

    /// A massless link is fine as a frame or between two axes, but a joint has to move something.
    fn check_moved_mass(&mut self, robot: &Articulation) {
        let mut carried: Vec<f64> = robot.links.iter().map(|link| link.inertia.mass).collect();
        for (index, link) in robot.links.iter().enumerate().rev() {
            if let Some(parent) = link.parent {
                carried[parent] += carried[index];
            }
            let body = self.prim(&link.path);
            let bare = robot.joints[link.joints.clone()]
                .iter()
                .any(|joint| joint.armature == 0.0);
            if carried[index] == 0.0 && bare {
                let message = "its joint moves nothing: no link from here on has mass";
                self.refuse(body, Code::MissingMass, message, AUTHOR_ALL);
            } else if link.inertia.mass == 0.0 && self.engine == Engine::Physx {
                let message = "this link has no mass; it is simulated so, but PhysX makes one up";
                self.warn(body, Code::MissingMass, message, AUTHOR_ALL);
            }
        }
    }

    fn inertia(&mut self, index: usize) -> Inertia {
        let body = &self.stage.prims[index];
        let placement = self.placement(Some(index));
        let mut authored = Authored::of(body);
        if let Some(full) = full_tensor(body) {
            if authored
                .tensor
                .is_some_and(|other| (full - other).norm() > 1e-3 * full.norm())
            {
                let message = "`newton:inertia` is not the tensor of physics:diagonalInertia and \
                               physics:principalAxes; newton takes the first, physx the second";
                self.warn(
                    body,
                    Code::FormsDisagree,
                    message,
                    "remove the one that is out of date",
                );
            }
            if self.engine == Engine::Newton
                || self.engine == Engine::Mujoco && full != Matrix3::zeros()
            {
                authored.tensor = Some(full);
            }
        }
        let mass = authored.mass.map(|mass| mass * self.units.mass);
        let com = authored.com.map(|com| placement.stretch * com);
        let tensor = authored.tensor.map(|tensor| tensor * self.units.inertia());
        if let (Some(mass), Some(com), Some(tensor)) = (mass, com, tensor) {
            return Inertia { mass, com, tensor };
        }

        // A body's density counts only where its mass does not.
        let density = authored.density.filter(|_| mass.is_none());
        let shapes = self.colliders(index, &placement, density);
        let com = com.unwrap_or(shapes.com);
        let tensor = tensor.unwrap_or_else(|| match mass {
            None => shapes.tensor_about(&com),
            Some(mass) if shapes.mass > 0.0 => shapes.tensor * (mass / shapes.mass),
            Some(mass) => {
                let message = "it has a mass but neither an inertia nor a collider, so engines \
                               take it for a ball of radius 0.1 m";
                self.warn(body, Code::MissingInertia, message, AUTHOR_ALL);
                Matrix3::identity() * (0.4 * mass * DEFAULT_RADIUS * DEFAULT_RADIUS)
            }
        });
        if shapes.mass > 0.0 && (mass.is_none() || authored.tensor.is_none()) {
            let what = if mass.is_none() { "mass" } else { "inertia" };
            self.assume(body, format!("its {what} is computed from its colliders"));
        }
        let mass = mass.unwrap_or(shapes.mass);
        Inertia { mass, com, tensor }
    }

    /// All of a body's colliders together, in its frame.
    fn colliders(&mut self, body: usize, frame: &Placement, body_density: Option<f64>) -> Inertia {
        let stage = self.stage;
        let mut total = Inertia::default();
        for index in std::iter::once(body).chain(stage.descendants(body)) {
            let prim = &stage.prims[index];
            let collider = collider_of(stage, index)
                .filter(|&collider| collider == index || self.engine == Engine::Physx)
                .filter(|_| stage.body_of(index) == Some(body));
            let Some((collider, placement)) =
                collider.and_then(|c| Some((c, Placement::of(stage, index)?)))
            else {
                continue;
            };
            let Some(solid) = shape(prim, &placement.stretch) else {
                if prim.type_name == "Mesh" {
                    let message = "its link's mass properties depend on this empty or flat mesh";
                    self.warn(prim, Code::MissingInertia, message, AUTHOR_ALL);
                }
                continue;
            };

            // A collider that is its own body has no mass properties apart from the body's.
            let own = if collider == body {
                Authored::default()
            } else {
                Authored::of(&stage.prims[collider])
            };
            let density = (own
                .density
                .or(body_density)
                .or_else(|| self.material_density(index)))
            .map_or(DEFAULT_DENSITY, |density| density * self.units.density());
            let mass = own
                .mass
                .filter(|_| collider == index)
                .map(|mass| mass * self.units.mass);
            let mut part = solid.with_mass(mass.unwrap_or(density * solid.volume));
            if let Some(tensor) = own.tensor.filter(|_| mass.is_some()) {
                part.tensor = tensor * self.units.inertia();
                part.com = placement.stretch * own.com.unwrap_or_default();
            }
            total = total.combined(&part.transformed(&frame.pose.inv_mul(&placement.pose)));
        }
        total
    }

    fn material_density(&self, shape: usize) -> Option<f64> {
        positive(material_of(self.stage, shape)?, "physics:density")
    }
}
