// A grid of line plots that share a key, a cursor and a zoom.

import { colour, element, exact, onTheme, onWidth, rounded, toggle, unpack } from "./common.js";

/**
 * @typedef {import("./common.js").Packed} Packed
 * @typedef {object} Line
 * @property {string} name
 * @property {string} role
 * @property {boolean} is_error It goes in a panel of its own, below the others.
 * @property {Packed[]} series One for a line; the low and the high edge for a band.
 * @typedef {object} Plot
 * @property {string} title
 * @property {string} x_label
 * @property {string} y_label
 * @property {number} axis Index into the grid's axes.
 * @property {[number, number][]} shades Stretches of x that stand out from the rest.
 * @property {boolean} log_x
 * @property {boolean} log_y The series hold natural logarithms.
 * @property {Line[]} lines
 * @typedef {{axes: string[], plots: Plot[]}} Plots
 */

const AXIS_FONT = "11px system-ui, sans-serif";
/** A series this short shows its points. */
const FEW_POINTS = 64;
let grids = 0;

/**
 * The ticks of a logarithmic axis. uPlot's own search for them never ends on some ranges.
 * @param {number} low
 * @param {number} high
 */
function logTicks(low, high) {
  const [first, last] = [low, high].map((end) => Math.floor(Math.log10(end)));
  if (!Number.isFinite(last - first)) return [];
  const decades = Math.log10(high / low);
  const factors = decades > 3 ? [1] : decades > 1 ? [1, 2, 5] : [1, 2, 3, 4, 5, 6, 8];
  const ticks = [];
  for (let power = first; power <= last; power += Math.ceil(decades / 8) || 1) {
    ticks.push(...factors.map((factor) => Number(`${factor}e${power}`)));
  }
  const within = ticks.filter((tick) => tick >= low && tick <= high);
  return within.length > 1 ? within : [low, high];
}

/**
 * @param {string} label
 * @param {boolean} isLog
 * @param {uPlot.Axis} more
 * @returns {uPlot.Axis}
 */
function axisOptions(label, isLog, more) {
  return {
    label,
    labelSize: 16,
    labelFont: AXIS_FONT,
    font: AXIS_FONT,
    gap: 4,
    stroke: () => colour("muted"),
    grid: { stroke: () => colour("grid"), width: 1 },
    ticks: { show: false },
    values: (_, ticks) => ticks.map((tick) => rounded(tick, isLog ? 3 : 9)),
    ...(isLog && { splits: (_, __, low, high) => logTicks(low, high), filter: (_, all) => all }),
    ...more,
  };
}

/**
 * The series of one panel, with the line that each belongs to.
 * @param {Plot} plot
 * @param {Line[]} lines
 * @param {number} samples
 */
function seriesOf(plot, lines, samples) {
  const owners = lines.flatMap((line) => line.series.map(() => line));
  const values = lines
    .flatMap((line) => line.series)
    .map((packed) => (plot.log_y ? unpack(packed).map(Math.exp) : unpack(packed)))
    .map((ys) =>
      ys.some(Number.isNaN) ? Array.from(ys, (y) => (Number.isNaN(y) ? null : y)) : ys,
    );
  /** @type {uPlot.Series[]} */
  const options = owners.map(({ name, role, series }) => ({
    label: name,
    stroke: () => colour(role) + (series.length > 1 ? "55" : ""),
    width: role === "command" || series.length > 1 ? 1 : role === "measured" ? 2 : 1.25,
    pxAlign: 0,
    points: {
      show: samples <= FEW_POINTS && series.length === 1,
      size: 5,
      fill: () => colour(role),
    },
  }));
  /** @type {uPlot.Band[]} */
  const bands = lines
    .filter((line) => line.series.length > 1)
    .map((line) => ({
      series: [owners.indexOf(line) + 2, owners.indexOf(line) + 1],
      fill: () => `${colour(line.role)}38`,
    }));
  return { owners, values, options, bands };
}

/**
 * Shows the values under the cursor.
 * @param {uPlot} chart
 * @param {Line[]} owners
 * @param {HTMLElement} readout
 */
function showValues(chart, owners, readout) {
  const at = chart.cursor.idx;
  if (at === null || at === undefined) return readout.replaceChildren();
  const values = owners.flatMap(({ role }, index) => {
    const value = chart.data[index + 1][at];
    if (!chart.series[index + 1].show || value === null || value === undefined) return [];
    const shown = element("span", {}, rounded(value, 4));
    shown.style.setProperty("--colour", `var(--${role})`);
    return [shown];
  });
  readout.replaceChildren(`at ${rounded(chart.data[0][at], 5)}:`, ...values.slice(0, 4));
}

/**
 * @param {uPlot} chart
 * @param {[number, number][]} stretches
 */
function shade(chart, stretches) {
  const { left, top, width, height } = chart.bbox;
  chart.ctx.save();
  chart.ctx.fillStyle = `${colour("warn")}30`;
  for (const stretch of stretches) {
    const [from, to] = stretch.map((x) =>
      Math.min(Math.max(chart.valToPos(x, "x", true), left), left + width),
    );
    chart.ctx.fillRect(from, top, to - from, height);
  }
  chart.ctx.restore();
}

/**
 * @param {HTMLElement} figure
 * @param {Plot} plot
 * @param {Float64Array} x
 * @param {{width: number, height: number, cursor: uPlot.Cursor}} shared
 */
function drawPlot(figure, plot, x, { width, height, cursor }) {
  const readout = element("span");
  figure.append(
    element("figcaption", {}, element("b", { title: plot.title }, plot.title), readout),
  );
  const panels = [false, true]
    .map((isError) => plot.lines.filter((line) => line.is_error === isError))
    .filter((lines) => lines.length > 0);
  const isCount = x.length <= FEW_POINTS && x.every(Number.isInteger);
  return panels.map((lines, index) => {
    const { owners, values, options, bands } = seriesOf(plot, lines, x.length);
    const isLast = index === panels.length - 1;
    const isError = lines[0].is_error;
    const steps = isCount ? { incrs: [1, 2, 5, 10, 20, 50, 100, 1e3, 1e4] } : {};
    /** @type {uPlot.Options} */
    const settings = {
      width,
      height: (isError ? 0.5 * height : height) + (isLast ? 36 : 0),
      padding: [8, 14, isLast ? 0 : 6, 0],
      legend: { show: false },
      cursor,
      scales: {
        x: plot.log_x ? { time: false, distr: 3, range: (_, a, b) => [a, b] } : { time: false },
        y: plot.log_y ? { distr: 3, range: (_, a, b) => [(a ?? 1) / 1.3, (b ?? 1) * 1.3] } : {},
      },
      axes: [
        isLast
          ? axisOptions(plot.x_label, plot.log_x, { size: 20, ...steps })
          : axisOptions("", plot.log_x, { size: 0, labelSize: 0, values: () => [] }),
        axisOptions(isError ? "error" : plot.y_label, plot.log_y, {
          size: 52,
          space: isError ? 15 : 24,
        }),
      ],
      series: [{}, ...options],
      bands,
      hooks: {
        drawClear: [(chart) => shade(chart, plot.shades)],
        setCursor: [
          (chart) => {
            if (index === 0 || chart.over.matches(":hover")) showValues(chart, owners, readout);
          },
        ],
      },
    };
    return new uPlot(settings, [x, ...values], figure);
  });
}

/**
 * @param {HTMLElement} host
 * @param {Plots} data
 */
export function drawPlots(host, { axes, plots }) {
  const xs = axes.map(exact);
  const figures = plots.map(() => element("figure", { className: "card" }));
  const grid = element("div", { className: "grid" }, ...figures);
  grid.classList.toggle("pairs", plots.length === 4);
  const controls = element("div", { className: "controls" });
  // A single plot holds its controls, so that it lines up with the cards beside it.
  if (plots.length > 1) host.append(controls);
  host.append(grid);

  const widthNow = () => figures[0].clientWidth - 16;
  const hasErrors = plots.some((plot) => plot.lines.some((line) => line.is_error));
  const shared = { width: widthNow(), height: hasErrors || plots.length > 3 ? 150 : 230 };
  const group = grids++;
  const charts = plots.flatMap((plot, index) => {
    /** @type {uPlot.Cursor} */
    const cursor = { y: false, sync: { key: `${group}.${plot.axis}` } };
    return drawPlot(figures[index], plot, xs[plot.axis], { ...shared, cursor });
  });

  const roles = new Map(plots.flatMap((plot) => plot.lines.map((line) => [line.name, line.role])));
  for (const [name, role] of roles) {
    const changed = (/** @type {boolean} */ show) => {
      for (const chart of charts) {
        chart.series.forEach(
          ({ label }, at) => at && label === name && chart.setSeries(at, { show }),
        );
      }
    };
    controls.append(toggle(name, role, changed));
  }

  const resize = () => {
    const width = widthNow();
    if (width > 0) for (const chart of charts) chart.setSize({ width, height: chart.height });
  };
  const whole = element("button", {}, "Reset zoom");
  whole.onclick = () => {
    for (const chart of charts) chart.setData(chart.data);
  };
  controls.append(element("span", { className: "muted end" }, "Drag to zoom"), whole);
  if (plots.length > 1) {
    const wide = element("button", { ariaPressed: "false" }, "One column");
    wide.onclick = () => (wide.ariaPressed = String(grid.classList.toggle("wide")));
    controls.append(wide);
  }
  if (plots.length === 1) figures[0].append(controls);
  onWidth(figures[0], resize);
  onTheme(() => charts.forEach((chart) => chart.redraw(false)));
}
