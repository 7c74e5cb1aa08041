// A recording's plot, and the stretches of it that train and that validate.

import { button, card, counted, h, hint, numberInput, select, table, textInput } from "./dom.js";
import { axis, colour, plot, seriesColour } from "./plots.js";
import { edit, setter, state } from "./state.js";

/**
 * @typedef {import("./state.js").Chunk} Chunk
 * @typedef {import("./state.js").Motion} Motion
 * @typedef {import("./state.js").Source} Source
 */

/** A drag of fewer pixels is a click. */
const SHORTEST_DRAG = 5;
/** @type {[string, string][]} */
const ROLES = [
  ["train", "Training"],
  ["validation", "Validation"],
];

/** What a drag does: adds a chunk with that role, or zooms. */
let tool = "train";
/** @type {{source: Source, motion: Motion} | undefined} */
let drawn;

/** @param {Source} source */
const isHoldout = (source) => state.spec.holdout.includes(source);

/** @param {Motion} motion @returns {[number, number]} */
const extent = ({ time }) => [time[0] ?? 0, time.at(-1) ?? 0];

/**
 * Chunks may not overlap, so a new one takes its stretch from those that had it.
 * @param {Source} source @param {Motion} motion @param {string} role @param {number} from @param {number} to
 */
function addChunk(source, motion, role, from, to) {
  const [first, last] = extent(motion);
  const near = (last - first) / 200;
  const snap = (/** @type {number} */ time) =>
    time < first + near ? first : time > last - near ? last : Number(time.toFixed(3));
  const [start, end] = [snap(from), snap(to)];
  if (start >= end) return;
  let chunks = source.chunks ?? [];
  // Holding a stretch out leaves the rest for training, until the user says what is to train.
  const isLeftOver = chunks.length === 0 || state.leftOver[source.path] === JSON.stringify(chunks);
  if (isLeftOver && role === "train") chunks = chunks.filter((chunk) => chunk.role !== "train");
  if (chunks.length === 0 && role === "validation" && !isHoldout(source)) {
    chunks = [{ name: "", role: "train", start: first, end: last }];
  }
  const remains = chunks.flatMap((chunk) => [
    { ...chunk, end: Math.min(chunk.end, start) },
    { ...chunk, start: Math.max(chunk.start, end) },
  ]);
  const all = [
    ...remains.filter((chunk) => chunk.start < chunk.end),
    { name: "", role, start, end },
  ];
  edit(() => (source.chunks = all.sort((a, b) => a.start - b.start)));
  if (isLeftOver && role === "validation")
    state.leftOver[source.path] = JSON.stringify(source.chunks);
}

/** For the keyboard: takes the longest free stretch, or else the end of the last chunk. @param {Source} source @param {Motion} motion */
function addSomewhere(source, motion) {
  const [first, last] = extent(motion);
  const chunks = (source.chunks ?? []).toSorted((a, b) => a.start - b.start);
  const starts = [first, ...chunks.map(({ end }) => end)];
  const gaps = starts.map((start, index) => ({ start, end: chunks[index]?.start ?? last }));
  const gap = gaps.reduce((a, b) => (b.end - b.start > a.end - a.start ? b : a));
  const role = isHoldout(source) || tool === "validation" ? "validation" : "train";
  const tail = chunks.at(-1) ?? gap;
  if (chunks.length > 0 && gap.end - gap.start > (last - first) / 100)
    addChunk(source, motion, role, gap.start, gap.end);
  else if (chunks.length === 0 && role === "train") addChunk(source, motion, role, first, last);
  else addChunk(source, motion, role, tail.end - (tail.end - tail.start) / 5, tail.end);
}

/** @param {uPlot} chart */
function shadeChunks(chart) {
  if (!drawn) return;
  const { ctx, bbox } = chart;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.font = `600 ${12 * devicePixelRatio}px system-ui, sans-serif`;
  [ctx.textAlign, ctx.textBaseline] = ["left", "top"];
  for (const { name, role, start, end } of drawn.source.chunks ?? []) {
    const validates = role === "validation" || isHoldout(drawn.source);
    const left = Math.max(chart.valToPos(start, "x", true), bbox.left);
    const width = chart.valToPos(end, "x", true) - left;
    if (width <= 0) continue;
    ctx.fillStyle = colour(validates ? "warn" : "accent");
    ctx.globalAlpha = validates ? 0.16 : 0.09;
    ctx.fillRect(left, bbox.top, width, bbox.height);
    ctx.globalAlpha = 1;
    ctx.fillRect(left, bbox.top, width - devicePixelRatio, 3 * devicePixelRatio);
    const label = name || (validates ? "validation" : "training");
    const margin = 6 * devicePixelRatio;
    if (ctx.measureText(label).width + 2 * margin < width)
      ctx.fillText(label, left + margin, bbox.top + margin);
  }
  ctx.restore();
}

/** @param {uPlot} chart */
function endDrag(chart) {
  const { left, width } = chart.select;
  if (!drawn || width < SHORTEST_DRAG) return;
  const [min, max] = [chart.posToVal(left, "x"), chart.posToVal(left + width, "x")];
  chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  if (tool === "zoom") chart.setScale("x", { min, max });
  else
    addChunk(drawn.source, drawn.motion, isHoldout(drawn.source) ? "validation" : tool, min, max);
}

/** @param {Motion} motion */
function motionPlot({ time, joints, bodies }) {
  const places = bodies.flatMap(({ name, place }) =>
    place.map((position, index) => ({ name: `${name}.${"xyz"[index]}`, position })),
  );
  const lines = joints.length > 0 ? joints : places;
  const data = /** @type {uPlot.AlignedData} */ ([time, ...lines.map(({ position }) => position)]);
  /** @returns {[Omit<uPlot.Options, "width">, uPlot.AlignedData]} */
  const make = () => [
    {
      height: 270,
      scales: {
        x: { time: false },
        y: { range: (_, low, high) => uPlot.rangeNum(low, high + 0.1 * (high - low), 0.05, false) },
      },
      axes: [axis("time (s)", { size: 26 }), axis("position (rad or m)")],
      series: [
        {},
        ...lines.map(({ name }, index) => ({
          label: name,
          stroke: seriesColour(index),
          width: 1.25,
        })),
      ],
      legend: { live: false },
      cursor: { y: false, points: { show: false }, drag: { x: true, y: false, setScale: false } },
      hooks: { drawAxes: [shadeChunks], setSelect: [endDrag] },
    },
    data,
  ];
  const refresh = (/** @type {uPlot} */ chart) =>
    chart.data[0] === time ? chart.redraw(false) : chart.setData(data);
  return plot(
    `${joints.length > 0 ? "Joint" : "Body"} positions over time`,
    lines.map(({ name }) => name).join(),
    make,
    refresh,
  );
}

/** @param {Source} source */
function chunkTable(source) {
  const chunks = source.chunks ?? [];
  const rows = chunks.map((chunk, index) => {
    const named = (/** @type {string} */ what) => ({
      "aria-label": `${what} of chunk ${index + 1}`,
    });
    const time =
      (/** @type {"start" | "end"} */ key) => (/** @type {number | undefined} */ value) =>
        edit(() => (chunk[key] = value ?? chunk[key]));
    return [
      textInput(chunk.name, (name) => edit(() => (chunk.name = name)), {
        ...named("Name"),
        placeholder: "Optional",
      }),
      isHoldout(source)
        ? "Validation"
        : select(ROLES, chunk.role, setter(chunk, "role"), named("Role")),
      numberInput(chunk.start, time("start"), named("Start")),
      numberInput(chunk.end, time("end"), named("End")),
      numberInput(chunk.weight, setter(chunk, "weight"), {
        ...named("Weight"),
        min: 0,
        placeholder: "1",
      }),
      button("Remove", () => edit(() => chunks.splice(index, 1)), {
        class: "link",
        "aria-label": `Remove chunk ${index + 1}`,
      }),
    ];
  });
  return rows.length > 0 && table(["Name", "Role", "Start (s)", "End (s)", "Weight", ""], rows);
}

/** @param {Source} source @param {Motion} motion */
export function chunksCard(source, motion) {
  drawn = { source, motion };
  const tools = [...(isHoldout(source) ? ROLES.slice(1) : ROLES), ["zoom", "Zoom"]];
  const active = isHoldout(source) && tool === "train" ? "validation" : tool;
  const pick = (/** @type {string[]} */ [name = "", label = ""]) =>
    button(label, () => edit(() => (tool = name)), { "aria-pressed": String(name === active) });
  const rule = source.chunks?.length
    ? "Only the chunks are used."
    : "Without chunks, the whole recording is used.";
  return card(
    `Chunks of ${source.path}`,
    h(
      "div.row",
      {},
      h("div.segmented", { role: "group", "aria-label": "What a drag does" }, tools.map(pick)),
      h(
        "span.muted.grow",
        {},
        tool === "zoom" ? "Drag to zoom; double-click to see all." : `Drag on the plot. ${rule}`,
      ),
      button("Add chunk", () => addSomewhere(source, motion)),
    ),
    motionPlot(motion),
    motion.undrawn_episodes > 0 &&
      hint(
        `This is the first of ${counted(motion.undrawn_episodes + 1, "episode")}. Chunks apply to each of them.`,
      ),
    chunkTable(source),
  );
}
