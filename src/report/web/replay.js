// The 3D replay: its clock, its camera and its controls.

import { blend, colour, element, exact, freshContext, onTheme, onWidth } from "./common.js";
import { rounded, toggle, unpack } from "./common.js";
import { compose, corners, shift, transform, turn } from "./geometry.js";
import { paintBodies, paintGrid, paintSolids, posesOf } from "./scene.js";

/**
 * @typedef {import("./geometry.js").Vector} Vector
 * @typedef {import("./geometry.js").Pose} Pose
 * @typedef {object} Actor
 * @property {string} name
 * @property {string} role
 * @property {boolean} are_poses
 * @property {import("./common.js").Packed[]} coordinates
 * @typedef {object} Replay
 * @property {string} time
 * @property {import("./scene.js").Body[]} bodies
 * @property {import("./scene.js").Solid[]} scenery
 * @property {Actor[]} actors The first is solid, and the others are ghosts.
 * @typedef {{yaw: number, pitch: number, zoom: number}} Orbit rad, rad and a factor.
 */

/** @type {Orbit} */
const FIRST_ORBIT = { yaw: -0.4, pitch: 0.3, zoom: 1 };
/** The camera follows what travels more than this many times its own size. */
const FAR_TRAVEL = 8;

/**
 * @param {Orbit} orbit
 * @param {Vector} target
 */
function cameraAt({ yaw, pitch }, target) {
  const turned = compose(turn([1, 0, 0], pitch - Math.PI / 2), turn([0, 0, 1], yaw));
  return compose(turned, shift(target.map((part) => -part)));
}

/**
 * Interpolates every series at a time.
 * @param {Float64Array} time
 * @param {Float64Array[]} series
 * @param {number} now
 * @param {boolean} arePoses
 */
function valuesAt(time, series, now, arePoses) {
  const later = time.findIndex((at) => at > now);
  if (later <= 0) return series.map((values) => values[later === 0 ? 0 : time.length - 1]);
  const share = (now - time[later - 1]) / (time[later] - time[later - 1]);
  const [from, to] = [later - 1, later].map((at) => series.map((values) => values[at]));
  // A quaternion and its negative are the same turn; the nearer of the two is the one to go to.
  for (let at = 3; arePoses && at < to.length; at += 7) {
    const parts = [at, at + 1, at + 2, at + 3];
    if (parts.reduce((sum, part) => sum + from[part] * to[part], 0) >= 0) continue;
    for (const part of parts) to[part] *= -1;
  }
  return from.map((value, at) => value + share * (to[at] - value));
}

/** @param {Vector[]} points */
function boxAround(points) {
  const [low, high] = corners(points);
  const size = high.map((end, axis) => end - low[axis]);
  return { low, size, middle: low.map((start, axis) => start + size[axis] / 2) };
}

/**
 * @param {import("./scene.js").Body[]} bodies
 * @param {Pose[]} poses
 */
function pointsOf(bodies, poses) {
  const points = bodies.flatMap(({ solids, bones }, body) => {
    const boxes = solids.flatMap(({ vertices }) =>
      vertices.filter((_, at) => at % Math.ceil(vertices.length / 24) === 0),
    );
    return [...boxes, ...bones.flat()].map((point) => transform(poses[body], point));
  });
  return points.filter((point) => point.every(Number.isFinite));
}

/**
 * Where to look, so that all of the motion stays in view.
 * @param {Vector[][]} moments The points of the solid actor, now and then.
 */
function framing(moments) {
  const [all, first] = [boxAround(moments.flat()), boxAround(moments[0])];
  const follows = Math.hypot(...all.size) > FAR_TRAVEL * Math.hypot(...first.size);
  const camera = cameraAt(FIRST_ORBIT, all.middle);
  const seen = moments.flat().map((point) => transform(camera, point).map(Math.abs));
  const own = Math.hypot(...first.size) * 1.5;
  const half = (follows ? [own, own] : corners(seen)[1]).map((reach) => reach || 1);
  const reach = follows ? 2 * own : 0.6 * Math.max(...all.size) || 1;
  return { follows, half, reach, middle: all.middle, floor: all.low[2] };
}

/**
 * Lets the pointer and the keyboard turn and zoom the view.
 * @param {HTMLCanvasElement} canvas
 * @param {Orbit} orbit
 * @param {() => void} draw
 */
function steer(canvas, orbit, draw) {
  const move = (/** @type {number[]} */ [right, down, factor]) => {
    orbit.yaw += 0.01 * right;
    orbit.pitch = Math.max(-1.57, Math.min(1.57, orbit.pitch + 0.01 * down));
    orbit.zoom = Math.max(0.1, Math.min(30, orbit.zoom * factor));
    draw();
  };
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => event.buttons && move([event.movementX, event.movementY, 1]);
  canvas.ondblclick = () => {
    Object.assign(orbit, FIRST_ORBIT);
    draw();
  };
  // Until the view is clicked, the wheel scrolls the page.
  canvas.onwheel = (event) => {
    if (document.activeElement !== canvas) return;
    event.preventDefault();
    move([0, 0, event.deltaY < 0 ? 1.1 : 1 / 1.1]);
  };
  /** @type {Record<string, number[] | undefined>} */
  const keys = {
    ArrowLeft: [-10, 0, 1],
    ArrowRight: [10, 0, 1],
    ArrowUp: [0, -10, 1],
    ArrowDown: [0, 10, 1],
    "+": [0, 0, 1.2],
    "-": [0, 0, 1 / 1.2],
  };
  canvas.onkeydown = (event) => {
    const step = keys[event.key];
    if (!step || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move(step);
  };
}

/**
 * @param {number[]} factors
 * @param {() => void} changed
 */
function factorMenu(factors, changed) {
  const options = factors.map(
    (factor) => new Option(`${factor}×`, `${factor}`, false, factor === 1),
  );
  return element("select", { onchange: changed }, ...options);
}

/**
 * The frame in which the others are furthest from the first actor.
 * @param {Float64Array[][]} series By actor, and by joint or coordinate of a body's place.
 */
function mostTelling([first, ...others]) {
  const apart = new Float64Array(first[0]?.length ?? 0);
  for (const joints of others) {
    joints.forEach((own, joint) =>
      own.forEach((at, frame) => (apart[frame] += (at - first[joint][frame]) ** 2 || 0)),
    );
  }
  return apart.reduce((best, size, frame) => (size > apart[best] ? frame : best), 0);
}

/**
 * The play button, the scrubber and the clock.
 * @param {Float64Array} time
 * @param {number} opening s: the moment that is shown until anything is touched.
 * @param {() => void} draw
 */
function transport(time, opening, draw) {
  const [start, end] = [time[0], time[time.length - 1]];
  const slider = element("input", { type: "range", ariaLabel: "Time", max: "1000", value: "0" });
  const [button, clock] = [element("button", { className: "primary" }, "Play"), element("output")];
  clock.ariaLive = "off";
  const speed = factorMenu([0.1, 0.25, 1, 4], () => {});
  const state = { now: start, request: 0, isUntouched: true };
  const show = (/** @type {number} */ now) => {
    state.now = now;
    slider.valueAsNumber = (1000 * (now - start)) / (end - start || 1);
    clock.textContent = slider.ariaValueText = `${now.toFixed(end - start < 5 ? 3 : 2)} s`;
  };
  const pause = () => {
    cancelAnimationFrame(state.request);
    state.request = 0;
    button.textContent = "Play";
  };
  const advance = (/** @type {number} */ before) => {
    state.request = requestAnimationFrame((stamp) => {
      const passed = (Math.max(0, stamp - before) / 1000) * Number(speed.value);
      show(Math.min(end, state.now + passed));
      draw();
      if (state.now < end && slider.clientWidth > 0) advance(stamp);
      else pause();
    });
  };
  button.onclick = () => {
    if (state.request) return pause();
    if (state.now >= end || state.isUntouched) show(start);
    state.isUntouched = false;
    button.textContent = "Pause";
    advance(performance.now());
  };
  slider.oninput = () => {
    state.isUntouched = false;
    show(start + (slider.valueAsNumber / 1000) * (end - start));
    draw();
  };
  show(opening);
  const parts = [button, slider, clock, element("label", {}, "Speed", speed)];
  return { state, controls: element("div", { className: "controls" }, ...parts) };
}

/**
 * @param {HTMLElement} host
 * @param {Replay} data
 */
export function drawReplay(host, { time: times, bodies, scenery, actors }) {
  const time = exact(times);
  const series = actors.map((actor) => actor.coordinates.map(unpack));
  const [orbit, hidden] = [{ ...FIRST_ORBIT }, new Set()];
  const canvas = element("canvas", { tabIndex: 0, role: "img" });
  canvas.ariaLabel = "3D replay. The arrow keys turn it; plus and minus zoom.";
  const apart = element("button", { ariaPressed: "false" }, "Side by side");
  const magnified = factorMenu([1, 5, 20], draw);
  const areJoints = actors.every((actor) => !actor.are_poses);
  const compared = series.map((own) => own.filter((_, index) => areJoints || index % 7 < 3));
  const areAlike = areJoints || actors.every((actor) => actor.are_poses);
  const { state, controls } = transport(time, time[areAlike ? mostTelling(compared) : 0], draw);

  const posesAt = (/** @type {number} */ actor, /** @type {number} */ now) => {
    const [own, first] = [actor, 0].map((index) =>
      valuesAt(time, series[index], now, actors[index].are_poses),
    );
    const factor = Number(magnified.value);
    const values = factor === 1 ? own : own.map((q, at) => first[at] + factor * (q - first[at]));
    return posesOf(bodies, values, actors[actor].are_poses);
  };
  const moments = Array.from({ length: 41 }, (_, at) => Math.round((at / 40) * (time.length - 1)));
  const frame = framing(moments.map((at) => pointsOf(bodies, posesAt(0, time[at]))));

  function draw() {
    const context = freshContext(canvas);
    const shown = actors.flatMap(({ name }, actor) => (hidden.has(name) ? [] : [actor]));
    const isApart = apart.ariaPressed === "true" && shown.length > 0;
    const panes = isApart ? shown.map((actor) => [actor]) : [shown];
    const [width, height] = [canvas.clientWidth / panes.length, canvas.clientHeight];
    const target = frame.follows
      ? boxAround(pointsOf(bodies, posesAt(0, state.now))).middle
      : frame.middle;
    const scale = 0.42 * orbit.zoom * Math.min(width / frame.half[0], height / frame.half[1]);
    const grey = blend(colour("surface"), colour("measured"), 0.45);
    let square = 0;
    panes.forEach((pane, index) => {
      const centre = [(index + 0.5) * width, height / 2];
      const view = { context, camera: cameraAt(orbit, target), scale, centre };
      context.save();
      context.beginPath();
      context.rect(index * width, 0, width, height);
      context.clip();
      square = paintGrid(view, [target[0], target[1], frame.floor], frame.reach);
      const fixed = { pose: shift([0, 0, 0]), tint: colour("command"), isGhost: false };
      paintSolids(
        view,
        scenery.map((solid) => ({ solid, ...fixed })),
      );
      const cast = pane.map((actor) => ({
        poses: posesAt(actor, state.now),
        tint: actors[actor].role === "measured" ? grey : colour(actors[actor].role),
        isGhost: actor > 0 && !isApart,
      }));
      paintBodies(view, bodies, cast);
      Object.assign(context, { fillStyle: colour("text"), textAlign: "center" });
      if (isApart) context.fillText(actors[pane[0]].name, centre[0], 20);
      context.restore();
    });
    context.fillStyle = colour("muted");
    const help = `Drag to turn; click, then scroll to zoom. A square is ${rounded(square, 2)} m.`;
    context.fillText(help, 10, height - 10);
  }

  const keys = [...new Map(actors.map(({ name, role }) => [name, role]))].map(([name, role]) =>
    toggle(name, role, (isShown) => {
      if (isShown) hidden.delete(name);
      else hidden.add(name);
      draw();
    }),
  );
  const options = element("div", { className: "controls" }, ...keys);
  options.append(element("span", { className: "end" }));
  if (actors.length > 1 && areJoints) {
    options.append(element("label", {}, "Magnify differences", magnified));
  }
  if (actors.length > 1 && actors.length <= 4) options.append(apart);
  apart.onclick = () => {
    apart.ariaPressed = String(apart.ariaPressed !== "true");
    draw();
  };
  host.append(options, canvas, controls);
  steer(canvas, orbit, draw);
  draw();
  onWidth(canvas, draw);
  onTheme(draw);
}
