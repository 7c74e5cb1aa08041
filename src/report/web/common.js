// What every part of a page needs: elements, colours and numbers.

/**
 * A series in 16 bits a value, evenly from `low` to `high`, as base64. The last code is a gap.
 * @typedef {{low: number, high: number, data: string}} Packed
 */

const GAP = 0xffff;

/**
 * Strings among the children become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * A checkbox that is also a series' key.
 * @param {string} name
 * @param {string} role
 * @param {(shown: boolean) => void} changed
 */
export function toggle(name, role, changed) {
  const box = element("input", { type: "checkbox", checked: true });
  box.onchange = () => changed(box.checked);
  const label = element("label", { className: "toggle" }, box, name);
  label.style.setProperty("--colour", `var(--${role})`);
  return label;
}

/** @type {Map<string, string>} */
const colours = new Map();
/** @type {(() => void)[]} */
const themed = [];

/** @param {string} name Of a variable of the theme, whose value is `#rrggbb`. */
export function colour(name) {
  const known = colours.get(name);
  if (known) return known;
  const value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  colours.set(name, value);
  return value;
}

/**
 * @param {string} from
 * @param {string} to
 * @param {number} share Of `to`.
 */
export function blend(from, to, share) {
  const channels = [1, 3, 5].map((at) => {
    const [a, b] = [from, to].map((hex) => parseInt(hex.slice(at, at + 2), 16));
    return Math.round(a + share * (b - a));
  });
  return `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

/** @param {() => void} redraw */
export function onTheme(redraw) {
  themed.push(redraw);
}

export function themeChanged() {
  colours.clear();
  for (const redraw of themed) redraw();
}

/**
 * Tells of each new width, except that of a hidden element.
 * @param {HTMLElement} watched
 * @param {() => void} resized
 */
export function onWidth(watched, resized) {
  let width = watched.clientWidth;
  new ResizeObserver(() => {
    if (watched.clientWidth === 0 || watched.clientWidth === width) return;
    width = watched.clientWidth;
    requestAnimationFrame(resized);
  }).observe(watched);
}

/**
 * A cleared context whose unit is a CSS pixel.
 * @param {HTMLCanvasElement} canvas
 */
export function freshContext(canvas) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  context.font = "11px system-ui, sans-serif";
  return context;
}

/** @param {string} base64 */
function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes.buffer;
}

/** @param {string} base64 */
export function exact(base64) {
  return new Float64Array(bytesOf(base64));
}

/**
 * Gaps become NaN.
 * @param {Packed} packed
 */
export function unpack({ low, high, data }) {
  const codes = new Uint16Array(bytesOf(data));
  const values = new Float64Array(codes.length);
  const step = (high - low) / (GAP - 1);
  for (let at = 0; at < codes.length; at++) {
    values[at] = codes[at] === GAP ? NaN : low + step * codes[at];
  }
  return values;
}

/**
 * @param {number} value
 * @param {number} digits Significant ones.
 */
export function rounded(value, digits) {
  const short = Number(value.toPrecision(digits));
  const isPlain = short === 0 || (Math.abs(short) >= 1e-4 && Math.abs(short) < 1e7);
  return isPlain ? String(short) : short.toExponential();
}
