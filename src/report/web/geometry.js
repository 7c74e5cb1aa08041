// Rigid motions and outlines.

/**
 * @typedef {number[]} Vector x, y, z.
 * @typedef {number[]} Pose x, y, z, then a unit quaternion's x, y, z, w.
 */

/**
 * @param {Vector} a
 * @param {Vector} b
 */
export function dot(a, b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/**
 * @param {Pose} pose
 * @param {Vector} vector
 */
export function rotate([, , , i, j, k, w], [x, y, z]) {
  const [a, b, c] = [2 * (j * z - k * y), 2 * (k * x - i * z), 2 * (i * y - j * x)];
  return [x + w * a + j * c - k * b, y + w * b + k * a - i * c, z + w * c + i * b - j * a];
}

/**
 * @param {Pose} pose
 * @param {Vector} point
 */
export function transform(pose, point) {
  const [x, y, z] = rotate(pose, point);
  return [x + pose[0], y + pose[1], z + pose[2]];
}

/**
 * @param {Pose} outer
 * @param {Pose} inner
 */
export function compose(outer, inner) {
  const [, , , a, b, c, d] = outer;
  const [, , , i, j, k, w] = inner;
  return [
    ...transform(outer, inner),
    d * i + a * w + b * k - c * j,
    d * j - a * k + b * w + c * i,
    d * k + a * j - b * i + c * w,
    d * w - a * i - b * j - c * k,
  ];
}

/**
 * @param {Vector} axis Of unit length.
 * @param {number} angle rad.
 */
export function turn(axis, angle) {
  return [0, 0, 0, ...axis.map((part) => part * Math.sin(angle / 2)), Math.cos(angle / 2)];
}

/** @param {Vector} offset */
export function shift(offset) {
  return [...offset, 0, 0, 0, 1];
}

/**
 * The lowest and the highest corner of the box around some points.
 * @param {Vector[]} points
 */
export function corners(points) {
  return [Math.min, Math.max].map((pick) =>
    [0, 1, 2].map((axis) =>
      points.reduce((best, point) => pick(best, point[axis]), points[0]?.[axis] ?? 0),
    ),
  );
}

/**
 * The convex hull in x and y, by Andrew's monotone chain.
 * @param {Vector[]} points
 */
export function outline(points) {
  const sorted = [...points].sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const chain = (/** @type {Vector[]} */ ordered) => {
    /** @type {Vector[]} */
    const kept = [];
    for (const point of ordered) {
      while (kept.length > 1) {
        const [a, b] = [kept[kept.length - 2], kept[kept.length - 1]];
        if ((b[0] - a[0]) * (point[1] - a[1]) > (b[1] - a[1]) * (point[0] - a[0])) break;
        kept.pop();
      }
      kept.push(point);
    }
    return kept.slice(0, -1);
  };
  return [...chain(sorted), ...chain(sorted.reverse())];
}
