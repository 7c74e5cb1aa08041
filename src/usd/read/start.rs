//! The state that a stage gives a robot before its first step.

use nalgebra::Isometry3;

use super::reader::Reader;
use crate::model::{Articulation, BaseState, JointKind, Link, Mover, Owner};
use crate::usd::units::Unit;

impl Reader<'_> {
    pub(super) fn start(&mut self, robot: Articulation) -> Mover {
        let poses: Vec<Isometry3<f64>> = (robot.links.iter())
            .map(|link| self.placement(self.stage.index_of(&link.path)).pose)
            .collect();
        let (mut positions, mut velocities, mut commands) = (Vec::new(), Vec::new(), Vec::new());
        for (link, pose) in robot.links.iter().zip(&poses) {
            let parent = link.parent.map_or(Isometry3::identity(), |p| poses[p]);
            for joint in &robot.joints[link.joints.clone()] {
                let prim = self.prim(&joint.path);
                let authored = |namespace: &str, name: &str| {
                    let value =
                        prim.number(&format!("{namespace}:{}:physics:{name}", joint.axis_name));
                    Some(
                        value.filter(|x| x.is_finite())? * self.units.si(Unit::Degrees, joint.kind),
                    )
                };
                let posed = || {
                    joint
                        .limits
                        .clamp(posed_position(&robot, link, &parent, pose))
                };
                let position = authored("state", "position").unwrap_or_else(posed);
                positions.push(position);
                velocities.push(authored("state", "velocity").unwrap_or(0.0));
                let target = authored("drive", "targetPosition");
                commands.push(match joint.actuator.as_ref().map(|a| a.owner) {
                    Some(Owner::MjcMotor) => 0.0,
                    Some(Owner::Drive) => target.unwrap_or(0.0),
                    _ => target.unwrap_or(position),
                });
            }
        }

        let mut base = BaseState {
            pose: poses[0],
            ..BaseState::default()
        };
        if robot.floating_base {
            // As Newton reads them: along the body's own axes, and of its centre of mass.
            let (prim, turn) = (self.prim(&robot.links[0].path), poses[0].rotation);
            let authored = |name| turn * prim.vector(name).unwrap_or_default();
            base.spin = authored("physics:angularVelocity").map(f64::to_radians);
            base.velocity = authored("physics:velocity") * self.units.length
                - base.spin.cross(&(turn * robot.links[0].inertia.com));
        }
        Mover {
            robot,
            base,
            positions,
            velocities,
            commands,
        }
    }
}

/// Where the two bodies' transforms put the joint between them; zero if it has several axes.
pub(super) fn posed_position(
    robot: &Articulation,
    link: &Link,
    parent: &Isometry3<f64>,
    child: &Isometry3<f64>,
) -> f64 {
    let [joint] = &robot.joints[link.joints.clone()] else {
        return 0.0;
    };
    let offset = (parent * link.parent_frame).inv_mul(&(child * link.child_frame));
    let position = match joint.kind {
        JointKind::Revolute => offset.rotation.scaled_axis().dot(&joint.axis),
        JointKind::Prismatic => offset.translation.vector.dot(&joint.axis),
    };
    // Transforms are stored in 32 bits.
    if position.abs() < 1e-6 { 0.0 } else { position }
}
