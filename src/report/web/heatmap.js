// A square matrix of values from -1 to 1, as colours.

import { blend, colour, element, freshContext, onTheme, onWidth, unpack } from "./common.js";

/** @typedef {{labels: string[], values: import("./common.js").Packed}} Heatmap */

/** px. Smaller cells have no room for labels, or for their values. */
const LABELLED_CELL = 11;
const NUMBERED_CELL = 32;

/**
 * @param {HTMLElement} host
 * @param {Heatmap} data
 */
export function drawHeatmap(host, { labels, values: packed }) {
  const [values, size] = [unpack(packed), labels.length];
  const hint = "Blue: the two err together. Orange: one makes up for the other.";
  const canvas = element("canvas", { role: "img", ariaLabel: "Correlation map" });
  const readout = element("p", { className: "muted" }, hint);
  host.append(element("h3", {}, "Correlation of the parameters' errors"), canvas, readout);
  let [left, cell] = [0, 1];
  const top = 18;

  const draw = () => {
    const width = canvas.clientWidth;
    const labelled = Math.min(260, 0.45 * width);
    left = (width - labelled) / size >= LABELLED_CELL ? labelled : 0;
    cell = Math.min(44, Math.min(width - left, 640) / size);
    canvas.style.height = `${top + cell * size}px`;
    const context = freshContext(canvas);
    context.textBaseline = "middle";
    context.textAlign = "center";
    const gap = cell > 6 ? 1 : 0;
    values.forEach((value, at) => {
      if (Number.isNaN(value)) return;
      const [x, y] = [left + (at % size) * cell, top + Math.floor(at / size) * cell];
      const strength = Math.min(1, Math.abs(value));
      context.fillStyle = blend(
        colour("sunken"),
        colour(value < 0 ? "untuned" : "tuned"),
        strength,
      );
      context.fillRect(x, y, cell - gap, cell - gap);
      if (cell < NUMBERED_CELL) return;
      context.fillStyle = colour(strength > 0.7 ? "on-accent" : "text");
      context.fillText((Math.round(100 * value) / 100).toFixed(2), x + cell / 2, y + cell / 2);
    });
    if (left === 0) return;
    labels.forEach((label, index) => {
      const middle = (index + 0.5) * cell;
      context.fillStyle = colour("muted");
      context.textAlign = "center";
      if (cell >= 18 || index % 2 === 0)
        context.fillText(String(index + 1), left + middle, top / 2);
      context.textAlign = "right";
      context.fillText(String(index + 1), left - 6, top + middle);
      context.fillStyle = colour("text");
      context.fillText(label, left - 26, top + middle, left - 26);
    });
  };
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const [row, column] = [offsetY - top, offsetX - left].map((at) => Math.floor(at / cell));
    const isInside = [row, column].every((index) => index >= 0 && index < size);
    readout.textContent = isInside
      ? `${values[row * size + column].toFixed(3)}: ${labels[row]} with ${labels[column]}`
      : hint;
  };
  canvas.onpointerleave = () => (readout.textContent = hint);
  draw();
  onWidth(canvas, draw);
  onTheme(draw);
}
