// Poses bodies and paints them. A plain canvas needs no GPU, and the solids are few and convex.

import { blend, colour } from "./common.js";
import { compose, dot, outline, rotate, shift, transform, turn } from "./geometry.js";

/**
 * @typedef {import("./geometry.js").Vector} Vector
 * @typedef {import("./geometry.js").Pose} Pose
 * @typedef {{vertices: Vector[], faces: {corners: number[], normal: Vector}[]}} Solid
 * @typedef {object} Body
 * @property {number | null} parent
 * @property {Pose} before From the parent to the joint.
 * @property {{index: number, slides: boolean, axis: Vector}[]} joints
 * @property {Pose} after From the joint to the body.
 * @property {Solid[]} solids
 * @property {Vector[][]} bones Lines that show how the solids hang together.
 * @typedef {object} View
 * @property {CanvasRenderingContext2D} context
 * @property {Pose} camera From the world to x right, y up and z towards the viewer.
 * @property {number} scale px per m.
 * @property {number[]} centre px.
 */

const LIGHT = [-0.35, 0.75, 0.56];
/** px. A ghost that nearly agrees with the solid goes behind it, and shows only where it differs. */
const GHOST_SETBACK = 80;

/**
 * Each body's pose in the world.
 * @param {Body[]} bodies
 * @param {number[]} coordinates Of the joints, or seven for each body.
 * @param {boolean} arePoses
 */
export function posesOf(bodies, coordinates, arePoses) {
  /** @type {Pose[]} */
  const poses = [];
  bodies.forEach(({ parent, before, joints, after }, body) => {
    if (arePoses) {
      const pose = coordinates.slice(7 * body, 7 * body + 7);
      const length = Math.hypot(...pose.slice(3));
      poses.push(pose.map((part, at) => (at < 3 ? part : part / length)));
      return;
    }
    let pose = parent === null ? before : compose(poses[parent], before);
    for (const { index, slides, axis } of joints) {
      const by = coordinates[index];
      pose = compose(pose, slides ? shift(axis.map((part) => part * by)) : turn(axis, by));
    }
    poses.push(compose(pose, after));
  });
  return poses;
}

/**
 * @param {View} view
 * @param {Vector[]} points In the camera's frame.
 */
function trace({ context, scale, centre }, points) {
  context.beginPath();
  for (const [x, y] of points) context.lineTo(centre[0] + scale * x, centre[1] - scale * y);
  context.closePath();
}

/**
 * @param {View} view
 * @param {Vector} middle The grid lies level with it.
 * @param {number} reach m.
 * @returns {number} The side of a square, m.
 */
export function paintGrid(view, middle, reach) {
  const decade = 10 ** Math.floor(Math.log10(reach / 2));
  const step = decade * ([5, 2].find((factor) => decade * factor <= reach / 2.5) ?? 1);
  const count = Math.ceil(reach / step);
  const [x, y] = middle.map((at) => step * Math.round(at / step));
  Object.assign(view.context, { strokeStyle: colour("line"), lineWidth: 1 });
  for (let line = -count; line <= count; line++) {
    for (const isAlongX of [true, false]) {
      const ends = [-count, count].map((end) => (isAlongX ? [end, line] : [line, end]));
      const points = ends.map(([i, j]) => [x + i * step, y + j * step, middle[2]]);
      trace(
        view,
        points.map((point) => transform(view.camera, point)),
      );
      view.context.stroke();
    }
  }
  return step;
}

/**
 * Paints solids from the back to the front.
 * @param {View} view
 * @param {{solid: Solid, pose: Pose, tint: string, isGhost: boolean}[]} placed
 */
export function paintSolids(view, placed) {
  const { context } = view;
  const seen = placed.map(({ solid, pose, tint, isGhost }) => {
    const own = compose(view.camera, pose);
    const points = solid.vertices.map((vertex) => transform(own, vertex));
    const middle = points.reduce((sum, point) => sum + point[2], 0) / points.length;
    const depth = middle - (isGhost ? GHOST_SETBACK / view.scale : 0);
    return { faces: solid.faces, own, points, depth, tint, isGhost };
  });
  const drawn = seen.filter(({ depth }) => Number.isFinite(depth));
  for (const { faces, own, points, tint, isGhost } of drawn.sort((a, b) => a.depth - b.depth)) {
    const [dark, bright] = [blend(tint, "#000000", 0.5), blend(tint, "#ffffff", 0.35)];
    context.lineWidth = 0.6;
    for (const face of isGhost ? [] : faces) {
      const normal = rotate(own, face.normal);
      if (normal[2] <= 0) continue;
      context.fillStyle = context.strokeStyle = blend(dark, bright, 0.5 + 0.5 * dot(normal, LIGHT));
      trace(
        view,
        face.corners.map((corner) => points[corner]),
      );
      context.fill();
      // The stroke hides the seams between faces.
      context.stroke();
    }
    trace(view, outline(points));
    context.fillStyle = `${tint}44`;
    if (isGhost) context.fill();
    Object.assign(context, { strokeStyle: isGhost ? tint : dark, lineWidth: isGhost ? 1.3 : 0.8 });
    context.stroke();
  }
}

/**
 * @param {View} view
 * @param {Body[]} bodies
 * @param {{poses: Pose[], tint: string, isGhost: boolean}[]} actors
 */
export function paintBodies(view, bodies, actors) {
  for (const { poses, tint, isGhost } of actors) {
    Object.assign(view.context, {
      lineJoin: "round",
      strokeStyle: isGhost ? `${tint}66` : blend(tint, "#000000", 0.3),
      lineWidth: isGhost ? 1.3 : 6,
    });
    bodies.forEach(({ bones }, body) => {
      const own = compose(view.camera, poses[body]);
      for (const bone of bones) {
        trace(
          view,
          bone.map((end) => transform(own, end)),
        );
        view.context.stroke();
      }
    });
  }
  const placed = actors.flatMap(({ poses, tint, isGhost }) =>
    bodies.flatMap(({ solids }, body) =>
      solids.map((solid) => ({ solid, pose: poses[body], tint, isGhost })),
    ),
  );
  paintSolids(view, placed);
}
