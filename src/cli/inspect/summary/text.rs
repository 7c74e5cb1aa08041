//! An inspection as tables for people.

use super::{ActuatorRow, Inspection, JointRow, LinkRow, MimicRow};
use crate::diagnostic::{Severity, rounded, table};
use crate::model::Owner;
use crate::usd::Variant;

impl ActuatorRow<'_> {
    fn kind(&self) -> &'static str {
        match self.owner {
            Owner::Drive if self.acceleration => "acceleration drive",
            Owner::Drive => "drive",
            Owner::MjcServo => "MjcActuator",
            Owner::MjcMotor => "motor",
            Owner::NewtonActuator if self.neural => "neural",
            Owner::NewtonActuator if self.motor.is_some() => "duty motor",
            Owner::NewtonActuator => "NewtonActuator",
        }
    }

    /// Its motor, lag and envelope, in words.
    fn parts(&self) -> Vec<String> {
        let mut parts = Vec::new();
        if let Some(own) = &self.motor {
            let [kp, kd, constant, resistance, voltage] = [
                own.duty_gains.0,
                own.duty_gains.1,
                own.torque_constant,
                own.resistance,
                own.voltage,
            ]
            .map(number);
            let from = own
                .supply
                .map_or(String::new(), |path| format!(" from {path}"));
            parts.push(format!(
                "duty gains {kp} and {kd}, kt {constant}, {resistance} Ω, {voltage} V{from}"
            ));
            parts.extend(
                own.max_current
                    .is_finite()
                    .then(|| format!("at most {} A", number(own.max_current))),
            );
            parts.extend(
                (own.max_duty < 1.0).then(|| format!("duty at most {}", number(own.max_duty))),
            );
        }
        parts.extend(self.lag.iter().map(|own| match own.kind {
            "integrator" => "integrates its commands".to_owned(),
            kind => format!("lag {} s ({kind})", number(own.time_constant)),
        }));
        parts.extend(self.envelope.map(|own| {
            let [speed, gradient, resistance] =
                [own.max_speed, own.gradient, own.resistance].map(number);
            format!("envelope of speed {speed}, gradient {gradient} and resistance {resistance}")
        }));
        parts
    }
}

impl JointRow<'_> {
    /// What the table has no column for.
    fn extras(&self) -> Vec<String> {
        let actuator = self.actuator.as_ref();
        let values = [
            (
                "static friction",
                if self.static_friction == self.friction {
                    0.0
                } else {
                    self.static_friction
                },
            ),
            ("friction per load", self.load_friction),
            ("spring", self.spring_stiffness),
            ("integral gain", actuator.map_or(0.0, |a| a.integral_gain)),
            (
                "constant effort",
                actuator.map_or(0.0, |a| a.constant_effort),
            ),
            (
                "delay steps",
                actuator.map_or(0.0, |a| a.delay_steps.into()),
            ),
        ];
        let values = values.iter().filter(|(_, value)| *value != 0.0);
        let mut extras: Vec<String> = values
            .map(|(name, value)| format!("{name} {}", number(*value)))
            .collect();
        let clamps = actuator.iter().flat_map(|actuator| &actuator.clamps);
        extras.extend(
            clamps
                .filter(|&&name| name != "max_effort")
                .map(|name| format!("clamp {name}")),
        );
        extras.extend(actuator.into_iter().flat_map(ActuatorRow::parts));
        extras.extend(self.mimic.iter().map(
            |MimicRow {
                 leader,
                 ratio,
                 offset,
             }| {
                format!(
                    "follows {} + {} × {leader}",
                    number(*offset),
                    number(*ratio)
                )
            },
        ));
        extras
    }
}

impl Inspection<'_> {
    pub fn describe(&self, with_mass_matrix: bool) -> String {
        let mut sections = vec![self.heading(), self.link_table()];
        if !self.joints.is_empty() {
            sections.extend([self.joint_table(), self.other_terms()]);
        }
        if with_mass_matrix {
            let named = self.joints.iter().zip(&self.mass_matrix);
            let row = |(joint, entries): (&JointRow, &Vec<f64>)| {
                cells([joint.name], entries.iter().copied())
            };
            sections.push(format!("mass matrix\n{}", table(named.map(row))));
        }
        sections.push(
            self.findings
                .iter()
                .map(|finding| format!("{finding}\n"))
                .collect(),
        );
        if !self.simulable {
            let errors = self
                .findings
                .iter()
                .filter(|f| f.severity == Severity::Error);
            sections.push(format!(
                "This robot cannot be simulated. Errors: {}.\n",
                errors.count()
            ));
        }
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    fn heading(&self) -> String {
        let mass = number(self.links.iter().map(|link| link.mass).sum());
        let base = if self.floating_base {
            "floating"
        } else {
            "fixed"
        };
        let (links, joints) = (self.links.len(), self.joints.len());
        let mut text = format!(
            "robot    {} (links: {links}, joints: {joints}, {mass} kg, {base} base)\n\
             engine   {}, step {} s, gravity ({}) m/s²\n",
            self.robot,
            self.engine,
            number(self.timestep),
            list(self.gravity),
        );
        for Variant {
            prim,
            set,
            selection,
            choices,
            ..
        } in self.variants
        {
            let selection = selection.as_deref().unwrap_or("(none)");
            text += &format!(
                "variant  {set}={selection} on {prim}, of {}\n",
                choices.join(", ")
            );
        }
        text
    }

    fn link_table(&self) -> String {
        let header = cells(
            [
                "link",
                "parent",
                "mass kg",
                "centre of mass m",
                "moments kg·m²",
            ],
            [],
        );
        let row = |link: &LinkRow| {
            let centre = link.center_of_mass.map(|x| (x * 1e6).round() / 1e6);
            let parent = link.parent.unwrap_or("world");
            cells(
                [
                    link.name,
                    parent,
                    &number(link.mass),
                    &list(centre),
                    &list(link.principal_moments),
                ],
                [],
            )
        };
        table(std::iter::once(header).chain(self.links.iter().map(row)))
    }

    fn joint_table(&self) -> String {
        let names = [
            "joint",
            "type",
            "limits",
            "control",
            "max effort",
            "stiffness",
            "damping",
            "friction",
            "viscous",
            "armature",
        ];
        let row = |joint: &JointRow| {
            let actuator = joint.actuator.as_ref();
            let cap = actuator.map_or(f64::INFINITY, |a| a.effort_range[1]);
            let limits = match joint.limits {
                [f64::NEG_INFINITY, f64::INFINITY] => "-".to_owned(),
                [low, high] => format!("{} to {}", number(low), number(high)),
            };
            let cap = if cap.is_finite() {
                number(cap)
            } else {
                "-".to_owned()
            };
            let control = actuator.map_or("-", ActuatorRow::kind);
            cells(
                [
                    joint.name,
                    joint.kind.pick("revolute", "prismatic"),
                    &limits,
                    control,
                    &cap,
                ],
                [
                    joint.stiffness,
                    joint.damping,
                    joint.friction,
                    joint.viscous_friction,
                    joint.armature,
                ],
            )
        };
        table(std::iter::once(cells(names, [])).chain(self.joints.iter().map(row)))
            + "Units: rad, N·m, N·m/rad, N·m·s/rad and kg·m²; prismatic: m, N, N/m, N·s/m and kg.\n"
    }

    fn other_terms(&self) -> String {
        let mut text = String::new();
        for (name, extras) in self.joints.iter().map(|joint| (joint.name, joint.extras())) {
            if !extras.is_empty() {
                text += &format!("{name}: {}\n", extras.join(", "));
            }
        }
        for tendon in &self.tendons {
            let terms: Vec<String> = (tendon.weights.iter())
                .map(|(name, weight)| format!("{} × {name}", number(*weight)))
                .collect();
            text += &format!("tendon {}: {}", tendon.name, terms.join(" + "));
            if let Some(actuator) = &tendon.actuator {
                let gains = [actuator.stiffness, actuator.damping].map(number);
                text += &format!(", {} with gains {}", actuator.kind(), gains.join(" and "));
            }
            text.push('\n');
        }
        for own in &self.loops {
            let [first, second] = own.links.map(|link| link.unwrap_or("the world"));
            let (name, closure, joints) = (
                own.name,
                own.closure.replace('_', " "),
                own.joints.join(", "),
            );
            text += &format!("loop {name} ({closure}) between {first} and {second}, over {joints}");
            if !own.passive.is_empty() {
                text += &format!("; passive: {}", own.passive.join(", "));
            }
            text.push('\n');
        }
        text
    }
}

fn number(value: f64) -> String {
    rounded(value, 5)
}

fn list(values: [f64; 3]) -> String {
    values.map(|value| rounded(value, 4)).join(", ")
}

fn cells<const N: usize>(texts: [&str; N], numbers: impl IntoIterator<Item = f64>) -> Vec<String> {
    texts
        .into_iter()
        .map(str::to_owned)
        .chain(numbers.into_iter().map(number))
        .collect()
}
