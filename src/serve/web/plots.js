// uPlot charts inside views.

import { h } from "./dom.js";

/** @param {string} name A colour of the stylesheet. */
export const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {number} index */
export const seriesColour = (index) => colour(`series-${index % 6}`);

/** @param {string} label @param {uPlot.Axis} more @returns {uPlot.Axis} */
export const axis = (label, more = {}) => ({
  label,
  labelSize: 20,
  labelFont: "12px system-ui, sans-serif",
  stroke: colour("muted"),
  grid: { stroke: colour("grid"), width: 1 },
  ticks: { show: false },
  ...more,
});

/** @type {Map<HTMLElement, uPlot>} */
const charts = new Map();

const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const chart = charts.get(/** @type {HTMLElement} */ (target));
    if (chart && target.clientWidth > 0)
      chart.setSize({ width: target.clientWidth, height: chart.height });
  }
});

/**
 * @param {string} label For those who cannot see it.
 * @param {string} key The chart is made anew when this changes.
 * @param {() => [Omit<uPlot.Options, "width">, uPlot.AlignedData]} make
 * @param {(chart: uPlot) => void} refresh Called at every other redraw of the page.
 */
export function plot(label, key, make, refresh) {
  const mount = (/** @type {HTMLElement} */ element) => {
    const chart = charts.get(element);
    if (chart) return refresh(chart);
    for (const [gone, old] of charts) {
      if (gone.isConnected) continue;
      resizing.unobserve(gone);
      old.destroy();
      charts.delete(gone);
    }
    const [options, data] = make();
    charts.set(element, new uPlot({ ...options, width: element.clientWidth }, data, element));
    resizing.observe(element);
  };
  return h("div.plot", {
    role: "figure",
    "aria-label": label,
    key: `${key} ${colour("text")}`,
    mount,
  });
}
