//! A random robot, and the many ways to author it. Nothing here uses the reader's tables.

use std::f64::consts::{FRAC_PI_2, PI};
use std::io::{Cursor, Write};

use nalgebra::{Isometry3, Matrix3, Matrix4, UnitQuaternion, Vector3};
use rand::RngExt;
use rand::rngs::StdRng;

use super::Files;
use crate::model::Engine;

/// A solid box on one joint, which moves along or about Z of its frames. SI units, Z up.
pub struct Part {
    parent: Option<usize>,
    pub slides: bool,
    parent_frame: Isometry3<f64>,
    child_frame: Isometry3<f64>,
    /// The box in the link's frame.
    centre: Isometry3<f64>,
    sides: Vector3<f64>,
    mass: f64,
    pub friction: f64,
    pub viscous: f64,
    pub armature: f64,
    pub gains: [f64; 2],
    pub max_effort: f64,
    pub limits: [f64; 2],
}

fn vector(random: &mut StdRng, low: f64, high: f64) -> Vector3<f64> {
    Vector3::from_fn(|_, _| random.random_range(low..high))
}

fn pose(random: &mut StdRng) -> Isometry3<f64> {
    Isometry3::new(vector(random, -0.15, 0.15), vector(random, -2.0, 2.0))
}

pub fn design(random: &mut StdRng) -> Vec<Part> {
    let count = random.random_range(2..6);
    let part = |index: usize| Part {
        parent: random.random_range(0..=index).checked_sub(1),
        slides: random.random_bool(0.3),
        parent_frame: pose(random),
        child_frame: pose(random),
        centre: pose(random),
        sides: vector(random, 0.05, 0.2),
        mass: random.random_range(0.3..2.0),
        friction: random.random_range(0.05..0.3),
        viscous: random.random_range(0.1..1.0),
        armature: random.random_range(0.02..0.1),
        gains: [
            random.random_range(100.0..300.0),
            random.random_range(5.0..15.0),
        ],
        max_effort: random.random_range(60.0..90.0),
        limits: [
            random.random_range(-2.0..-1.0),
            random.random_range(1.0..2.0),
        ],
    };
    (0..count).map(part).collect()
}

/// Writes one robot, choosing at random wherever there is more than one way.
pub struct Author<'a> {
    random: &'a mut StdRng,
    engine: Engine,
    metre: f64,
    kilogram: f64,
    /// On the robot's root prim.
    scale: f64,
    nested: bool,
}

fn tuple(numbers: &[f64]) -> String {
    let texts: Vec<String> = numbers.iter().map(|number| format!("{number:e}")).collect();
    format!("({})", texts.join(", "))
}

fn quaternion(rotation: UnitQuaternion<f64>) -> String {
    tuple(&[rotation.w, rotation.i, rotation.j, rotation.k])
}

fn prim(heading: &str, schemas: &[String], body: &str) -> String {
    format!("def {heading} (prepend apiSchemas = {schemas:?})\n{{\n{body}}}\n")
}

impl<'a> Author<'a> {
    pub fn write(parts: &[Part], engine: Engine, random: &'a mut StdRng) -> Files {
        let mut author = Self {
            random,
            engine,
            metre: 1.0,
            kilogram: 1.0,
            scale: 1.0,
            nested: false,
        };
        author.metre = author.pick([1.0, 100.0, 1000.0]);
        author.kilogram = author.pick([1.0, 1000.0]);
        author.scale = author.pick([1.0, 2.0, 0.25]);
        author.nested = author.pick([true, false]);
        author.stage(parts)
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.random.random_range(0..N)]
    }

    fn point(&self, point: &Vector3<f64>) -> String {
        tuple((point * self.metre / self.scale).as_slice())
    }

    fn transform(&mut self, pose: &Isometry3<f64>, scale: Vector3<f64>) -> String {
        let at = self.point(&pose.translation.vector);
        let (roll, pitch, yaw) = pose.rotation.euler_angles();
        let (name, turn) = match self.pick(["orient", "rotateXYZ", "transform"]) {
            "orient" => (
                "orient",
                format!("quatd xformOp:orient = {}", quaternion(pose.rotation)),
            ),
            "rotateXYZ" => {
                let angles = tuple(&[roll, pitch, yaw].map(f64::to_degrees));
                ("rotateXYZ", format!("double3 xformOp:rotateXYZ = {angles}"))
            }
            _ => {
                let matrix: Matrix4<f64> = pose.rotation.to_homogeneous();
                let rows: Vec<String> = matrix.as_slice().chunks(4).map(tuple).collect();
                (
                    "transform",
                    format!("matrix4d xformOp:transform = ({})", rows.join(", ")),
                )
            }
        };
        let order = ["translate", name, "scale"].map(|name| format!("xformOp:{name}"));
        format!(
            "double3 xformOp:translate = {at}\n{turn}\ndouble3 xformOp:scale = {}\n\
             uniform token[] xformOpOrder = {order:?}\n",
            tuple(scale.as_slice())
        )
    }

    /// The link's mass properties, as attributes or as a collider.
    fn mass(&mut self, part: &Part) -> String {
        let squares = part.sides.component_mul(&part.sides);
        let unit = self.kilogram * self.metre * self.metre;
        let moments = squares.map(|square| (squares.sum() - square) * part.mass / 12.0 * unit);
        let mass = format!("float physics:mass = {}\n", part.mass * self.kilogram);
        let centre = self.point(&part.centre.translation.vector);
        let centred = format!("{mass}point3f physics:centerOfMass = {centre}\n");
        let density = part.mass / part.sides.product() * self.kilogram / self.metre.powi(3);
        let density = format!("float physics:density = {density}\n");
        let placed = self.transform(&part.centre, part.sides * self.metre / self.scale);
        let collider = ["PhysicsCollisionAPI".to_owned()];
        match self.pick(["moments", "tensor", "cube", "mesh"]) {
            "tensor" if self.engine != Engine::Physx => {
                let turn = part.centre.rotation.to_rotation_matrix();
                let full = turn * Matrix3::from_diagonal(&moments) * turn.transpose();
                let entries = [full.m11, full.m22, full.m33, full.m12, full.m13, full.m23];
                format!("{centred}double[] newton:inertia = {entries:?}\n")
            }
            "cube" => density + &prim("Cube \"box\"", &collider, &(placed + "double size = 1\n")),
            "mesh" => {
                let corner =
                    |bits: u8| tuple(&[4, 2, 1].map(|bit| f64::from(bits & bit > 0) - 0.5));
                let points = (0..8).map(corner).collect::<Vec<_>>().join(", ");
                let faces = [
                    [0, 1, 3, 2],
                    [4, 6, 7, 5],
                    [0, 4, 5, 1],
                    [2, 3, 7, 6],
                    [0, 2, 6, 4],
                    [1, 5, 7, 3],
                ];
                let mesh = format!(
                    "{placed}point3f[] points = [{points}]\nint[] faceVertexCounts = {:?}\n\
                     int[] faceVertexIndices = {:?}\n",
                    [4; 6],
                    faces.as_flattened()
                );
                mass + &prim("Mesh \"box\"", &collider, &mesh)
            }
            _ => format!(
                "{centred}float3 physics:diagonalInertia = {}\nquatf physics:principalAxes = {}\n",
                tuple(moments.as_slice()),
                quaternion(part.centre.rotation)
            ),
        }
    }

    fn path(&self, parts: &[Part], index: Option<usize>) -> String {
        match index {
            None => "/arm/base".to_owned(),
            Some(i) if self.nested => format!("{}/link{i}", self.path(parts, parts[i].parent)),
            Some(i) => format!("/arm/link{i}"),
        }
    }

    /// The links that hang from `parent`, which has the pose `above` in their prims' parent.
    fn links(&mut self, parts: &[Part], parent: Option<usize>, above: Isometry3<f64>) -> String {
        let mut text = String::new();
        for (index, part) in parts
            .iter()
            .enumerate()
            .filter(|(_, part)| part.parent == parent)
        {
            let pose = above * part.parent_frame * part.child_frame.inverse();
            let own = self.transform(&pose, Vector3::repeat(1.0)) + &self.mass(part);
            let below = self.links(
                parts,
                Some(index),
                if self.nested {
                    Isometry3::identity()
                } else {
                    pose
                },
            );
            let (inside, beside) = if self.nested {
                (below.as_str(), "")
            } else {
                ("", below.as_str())
            };
            let schemas =
                ["PhysicsRigidBodyAPI", "PhysicsMassAPI", "NewtonMassAPI"].map(String::from);
            text += &(prim(&format!("Xform \"link{index}\""), &schemas, &(own + inside)) + beside);
        }
        text
    }

    fn joint(&mut self, parts: &[Part], index: usize) -> String {
        let part = &parts[index];
        let (letter, to_z) = self.pick([
            ("X", Vector3::y() * -FRAC_PI_2),
            ("Y", Vector3::x() * FRAC_PI_2),
            ("Z", Vector3::zeros()),
        ]);
        let mut sides = [
            (part.parent, part.parent_frame),
            (Some(index), part.child_frame),
        ];
        let mut turn = Isometry3::rotation(to_z);
        if self.pick([true, false]) {
            sides.reverse();
            turn = Isometry3::rotation(Vector3::x() * PI) * turn;
        }
        let mut body = String::new();
        for (side, (link, frame)) in sides.into_iter().enumerate() {
            let frame = frame * turn;
            body += &format!(
                "rel physics:body{side} = <{}>\npoint3f physics:localPos{side} = {}\n\
                 quatf physics:localRot{side} = {}\n",
                self.path(parts, link),
                self.point(&frame.translation.vector),
                quaternion(frame.rotation),
            );
        }

        // Stage units per SI unit.
        let (degree, radian) = if part.slides {
            (self.metre, self.metre)
        } else {
            (180.0 / PI, 1.0)
        };
        let effort = self.kilogram * self.metre * if part.slides { 1.0 } else { self.metre };
        let [low, high] = part.limits.map(|limit| limit * degree);
        let mut schemas = Vec::new();
        let (kind, axis) = if self.pick([true, false, false]) {
            let free = format!("{}{letter}", if part.slides { "trans" } else { "rot" });
            for axis in ["transX", "transY", "transZ", "rotX", "rotY", "rotZ"] {
                let (low, high) = if axis == free {
                    (low, high)
                } else {
                    (1.0, -1.0)
                };
                schemas.push(format!("PhysicsLimitAPI:{axis}"));
                body += &format!("float limit:{axis}:physics:low = {low}\n");
                body += &format!("float limit:{axis}:physics:high = {high}\n");
            }
            ("", free)
        } else {
            body += &format!("uniform token physics:axis = \"{letter}\"\n");
            body +=
                &format!("float physics:lowerLimit = {low}\nfloat physics:upperLimit = {high}\n");
            let (kind, axis) = if part.slides {
                ("Prismatic", "linear")
            } else {
                ("Revolute", "angular")
            };
            (kind, axis.to_owned())
        };

        let (friction, viscous) = (part.friction * effort, part.viscous * effort);
        let armature = part.armature * effort / radian;
        let mut set = |schema: String, prefix: String, values: &[(&str, f64)]| {
            schemas.push(schema);
            body.extend(
                values
                    .iter()
                    .map(|(name, value)| format!("{prefix}{name} = {value}\n")),
            );
        };
        match (self.engine, self.pick([true, false])) {
            (Engine::Physx, _) => set(
                format!("PhysxJointAxisAPI:{axis}"),
                format!("float physxJointAxis:{axis}:"),
                &[
                    ("armature", armature),
                    ("staticFrictionEffort", friction),
                    ("dynamicFrictionEffort", friction),
                    ("viscousFrictionCoefficient", viscous / degree),
                ],
            ),
            (Engine::Mujoco, true) => set(
                "MjcJointAPI".to_owned(),
                "uniform double mjc:".to_owned(),
                &[
                    ("armature", armature),
                    ("frictionloss", friction),
                    ("damping", viscous / radian),
                ],
            ),
            _ => set(
                "NewtonJointAPI".to_owned(),
                "float newton:".to_owned(),
                &[
                    ("armature", armature),
                    ("friction", friction),
                    ("damping", viscous / degree),
                ],
            ),
        }

        let [kp, kd] = part.gains.map(|gain| gain * effort);
        let (has_drive, has_servo) = match self.engine {
            Engine::Newton => self.pick([(true, false), (false, true), (true, true)]),
            Engine::Mujoco => (self.pick([true, false]), true),
            Engine::Physx => (true, self.pick([true, false])),
        };
        if has_drive {
            set(
                format!("PhysicsDriveAPI:{axis}"),
                format!("float drive:{axis}:physics:"),
                &[
                    ("stiffness", kp / degree),
                    ("damping", kd / degree),
                    ("maxForce", part.max_effort * effort),
                ],
            );
        }
        let joint = prim(
            &format!("Physics{kind}Joint \"joint{index}\""),
            &schemas,
            &body,
        );
        if !has_servo {
            return joint;
        }
        let gear: f64 = self.pick([1.0, 50.0, -2.0]);
        let [kp, kd] = [kp, kd].map(|gain| gain / radian / (gear * gear));
        let cap = part.max_effort * effort / gear.abs();
        let servo = format!(
            "rel mjc:target = </arm/joint{index}>\nuniform token mjc:biasType = \"affine\"\n\
             uniform double[] mjc:gear = [{gear}]\nuniform double[] mjc:gainPrm = [{kp}]\n\
             uniform double[] mjc:biasPrm = [0, -{kp}, -{kd}]\n\
             uniform double mjc:forceRange:min = -{cap}\nuniform double mjc:forceRange:max = {cap}\n"
        );
        joint + &prim(&format!("MjcActuator \"servo{index}\""), &[], &servo)
    }

    fn contents(&mut self, parts: &[Part]) -> String {
        let links = self.links(parts, None, Isometry3::identity());
        let weld = |sides: &str| prim("PhysicsFixedJoint \"anchor\"", &[], sides);
        let (kinematic, anchor) = match self.pick([0, 1, 2, 3]) {
            0 => ("", weld("rel physics:body1 = </arm/base>\n")),
            1 => ("", weld("rel physics:body0 = </arm/base>\n")),
            2 => (
                "",
                weld("rel physics:body0 = </arm>\nrel physics:body1 = </arm/base>\n"),
            ),
            _ => ("bool physics:kinematicEnabled = true\n", String::new()),
        };
        let (inside, beside) = if self.nested {
            (links.as_str(), "")
        } else {
            ("", links.as_str())
        };
        let schemas = ["PhysicsRigidBodyAPI", "PhysicsArticulationRootAPI"].map(String::from);
        let base = prim("Xform \"base\"", &schemas, &format!("{kinematic}{inside}"));
        let mut joints: Vec<String> = (0..parts.len())
            .map(|index| self.joint(parts, index))
            .collect();
        if self.pick([true, false]) {
            joints.reverse();
        }
        format!("{base}{beside}{anchor}{}", joints.concat())
    }

    fn stage(&mut self, parts: &[Part]) -> Files {
        let (up, tilt) = self.pick([("Z", 0.0), ("Y", -FRAC_PI_2)]);
        let header = |sublayers: &str| {
            format!(
                "#usda 1.0\n(\ndefaultPrim = \"arm\"\nmetersPerUnit = {}\nkilogramsPerUnit = {}\n\
                 upAxis = \"{up}\"\n{sublayers})\n",
                1.0 / self.metre,
                1.0 / self.kilogram,
            )
        };
        let (header, layered) = (header(""), header("subLayers = [@parts/arm.usda@]\n"));
        let placed = self.transform(
            &Isometry3::rotation(Vector3::x() * tilt),
            Vector3::repeat(self.scale),
        );
        let contents = placed + &self.contents(parts);
        let whole = format!("{header}def Xform \"arm\"\n{{\n{contents}}}\n");
        let referring = |metadata: &str| {
            let root = format!("{header}def \"world\" {{\ndef \"robot\" ({metadata}) {{}}\n}}\n");
            Files::new("root.usda", root).and("parts/arm.usda", whole.clone())
        };
        match self.pick([
            "plain", "sublayer", "payload", "instance", "variant", "package",
        ]) {
            "plain" => Files::new("root.usd", whole),
            "sublayer" => Files::new("root.usda", layered).and("parts/arm.usda", whole),
            "payload" => referring("payload = @./parts/arm.usda@</arm>"),
            "instance" => referring("references = @parts/arm.usda@\ninstanceable = true"),
            "variant" => {
                let metadata = "variantSets = \"Rig\"\nvariants = {string Rig = \"on\"}";
                let set =
                    format!("variantSet \"Rig\" = {{\n\"off\" {{}}\n\"on\" {{\n{contents}}}\n}}");
                Files::new(
                    "root.usda",
                    format!("{header}def \"arm\" ({metadata}) {{\n{set}\n}}\n"),
                )
            }
            _ => {
                let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
                for (name, text) in [("root.usda", &layered), ("parts/arm.usda", &whole)] {
                    archive
                        .start_file(name, zip::write::SimpleFileOptions::default())
                        .unwrap();
                    archive.write_all(text.as_bytes()).unwrap();
                }
                Files::new("root.usdz", archive.finish().unwrap().into_inner())
            }
        }
    }
}
