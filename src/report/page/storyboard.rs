//! A few moments of a replay, as one SVG file.

use std::f64::consts::FRAC_PI_2;

use nalgebra::{Isometry3, Point3, Vector3};
use plotters::prelude::*;

use super::series::{extent, is_shown};
use super::style::Role;
use super::svg::{Area, Drawn, FAINT, MUTED, PX, colour, label, sheet};
use super::{Replay, Solid};
use crate::diagnostic::rounded;

const MOMENTS: usize = 6;
/// Frames looked at in choosing each moment.
const CANDIDATES: usize = 24;
/// px.
const CELL: (i32, i32) = (400, 340);
/// rad, as the replay's first view.
const YAW: f64 = -0.4;
const PITCH: f64 = 0.3;
/// Towards the light, in the camera's frame.
const LIGHT: Vector3<f64> = Vector3::new(-0.35, 0.75, 0.56);

/// One actor at one moment, in the camera's frame: x right, y up and z towards the viewer.
struct Shot {
    /// From the back to the front.
    solids: Vec<Solid>,
    bones: Vec<[Point3<f64>; 2]>,
}

impl Shot {
    fn new(replay: &Replay, poses: &[Isometry3<f64>]) -> Self {
        let (mut solids, mut bones) = (Vec::new(), Vec::new());
        for (body, pose) in replay.rig.bodies.iter().zip(poses) {
            let pose = camera() * pose;
            if is_shown(pose.to_matrix().sum()) {
                solids.extend(body.solids.iter().map(|s| s.clone().placed(&pose)));
                bones.extend(body.bones.iter().map(|ends| ends.map(|end| pose * end)));
            }
        }
        solids.sort_by(|a, b| a.centre().z.total_cmp(&b.centre().z));
        Self { solids, bones }
    }

    fn points(&self) -> impl Iterator<Item = &Point3<f64>> {
        let vertices = self.solids.iter().flat_map(|solid| &solid.vertices);
        vertices.chain(self.bones.iter().flatten())
    }

    fn draw(
        &self,
        area: &Area,
        place: &impl Fn(&Point3<f64>) -> (i32, i32),
        tint: RGBColor,
        is_ghost: bool,
    ) -> Drawn {
        let dark = shaded(tint, 0.0);
        let (bone, edge) = match is_ghost {
            true => (tint.mix(0.4).stroke_width(5), tint.stroke_width(5)),
            false => (shaded(tint, 0.25).stroke_width(20), dark.stroke_width(3)),
        };
        for ends in &self.bones {
            area.draw(&PathElement::new(ends.each_ref().map(place), bone))?;
        }
        for solid in &self.solids {
            let points: Vec<(i32, i32)> = solid.vertices.iter().map(place).collect();
            let mut outline = outline(points.clone());
            let fill = tint.mix(if is_ghost { 0.27 } else { 1.0 });
            area.draw(&Polygon::new(outline.clone(), fill))?;
            for (face, normal) in solid.faces.iter().zip(solid.normals()) {
                if !is_ghost && normal.z > 0.0 {
                    let corners: Vec<_> = face.iter().map(|&corner| points[corner]).collect();
                    let lit = shaded(tint, 0.5 + 0.5 * normal.dot(&LIGHT));
                    area.draw(&Polygon::new(corners, lit))?;
                }
            }
            outline.extend(outline.first().copied());
            area.draw(&PathElement::new(outline, edge))?;
        }
        Ok(())
    }
}

fn camera() -> Isometry3<f64> {
    let turn = Isometry3::rotation;
    turn(Vector3::x() * (PITCH - FRAC_PI_2)) * turn(Vector3::z() * YAW)
}

/// From half the tint's brightness, at a `light` of 0, to a third of the way to white, at 1.
fn shaded(RGBColor(red, green, blue): RGBColor, light: f64) -> RGBColor {
    let [red, green, blue] = [red, green, blue].map(f64::from).map(|channel| {
        let (dark, bright) = (0.5 * channel, channel + 0.35 * (255.0 - channel));
        (dark + light * (bright - dark)) as u8
    });
    RGBColor(red, green, blue)
}

/// The convex hull, by Andrew's monotone chain.
fn outline(mut points: Vec<(i32, i32)>) -> Vec<(i32, i32)> {
    points.sort_unstable();
    let chain = |ordered: &mut dyn Iterator<Item = &(i32, i32)>| {
        let mut kept: Vec<(i32, i32)> = Vec::new();
        for &(x, y) in ordered {
            while let [.., a, b] = kept[..]
                && (b.0 - a.0) * (y - a.1) <= (b.1 - a.1) * (x - a.0)
            {
                kept.pop();
            }
            kept.push((x, y));
        }
        kept.pop();
        kept
    };
    [chain(&mut points.iter()), chain(&mut points.iter().rev())].concat()
}

/// In each equal stretch of the replay, the frame in which a ghost is furthest from the first actor.
fn moments(replay: &Replay) -> Vec<usize> {
    let frames = replay.time.len();
    let count = MOMENTS.min(frames);
    let apart = |frame: usize| {
        let mut actors = replay.actors.iter().map(|actor| replay.poses(actor, frame));
        let first = actors.next().unwrap_or_default();
        let distance =
            |(a, b): (&Isometry3<f64>, &Isometry3<f64>)| (a.to_matrix() - b.to_matrix()).norm();
        let furthest = |poses: Vec<_>| first.iter().zip(&poses).map(distance).fold(0.0, f64::max);
        actors.map(furthest).fold(0.0, f64::max)
    };
    let moment = |stretch: usize| {
        let own = stretch * frames / count..(stretch + 1) * frames / count;
        let candidates = own.clone().step_by(own.len().div_ceil(CANDIDATES));
        let scored = candidates.map(|frame| (apart(frame), frame));
        let best = scored.max_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or(own.start, |(_, frame)| frame)
    };
    (0..count).map(moment).collect()
}

/// Six moments from one viewpoint, each where the actors differ most in its sixth of the replay.
pub fn storyboard(title: &str, replay: &Replay) -> String {
    let moments = moments(replay);
    let shots_at = |&frame: &usize| -> Vec<Shot> {
        let shot = |actor| Shot::new(replay, &replay.poses(actor, frame));
        replay.actors.iter().map(shot).collect()
    };
    let shots: Vec<Vec<Shot>> = moments.iter().map(shots_at).collect();
    let scenery = Shot {
        solids: (replay.upright_scenery().map(|s| s.placed(&camera()))).collect(),
        bones: Vec::new(),
    };
    let [[left, right], [bottom, top]] = [0, 1].map(|axis| {
        let solid = shots.iter().filter_map(|actors| actors.first());
        extent(solid.flat_map(Shot::points).map(|point| &point[axis])).unwrap_or_default()
    });
    let (width, height) = (f64::from(CELL.0 * PX), f64::from(CELL.1 * PX));
    let scale = 0.82 * (width / (right - left)).min(height / (top - bottom));
    // What strays is kept to its own cell.
    let place = |point: &Point3<f64>| {
        let x = width / 2.0 + scale * (point.x - (left + right) / 2.0);
        let y = height / 2.0 - scale * (point.y - (bottom + top) / 2.0);
        (x.clamp(0.0, width) as i32, y.clamp(0.0, height) as i32)
    };
    let tint = |role| match role {
        Role::Measured => RGBColor(0xa0, 0xa3, 0xa8),
        other => colour(other),
    };
    let key = replay.actors.iter().map(|actor| (&actor.name, actor.role));
    sheet(title, key, (moments.len(), 3), CELL, |index, area| {
        let corners = [(4 * PX, 4 * PX), ((CELL.0 - 4) * PX, (CELL.1 - 4) * PX)];
        area.draw(&Rectangle::new(corners, FAINT.stroke_width(PX as u32)))?;
        scenery.draw(area, &place, colour(Role::Command), false)?;
        // Behind the solid, a ghost shows only where it differs.
        let mut actors = shots[index].iter().zip(&replay.actors);
        let solid = actors.next().map(|solid| (solid, false));
        for ((shot, actor), is_ghost) in actors.map(|ghost| (ghost, true)).chain(solid) {
            shot.draw(area, &place, tint(actor.role), is_ghost)?;
        }
        let time = rounded(replay.time[moments[index]], 4);
        label(area, &format!("{time} s"), (14, 20), 12, MUTED)
    })
}
