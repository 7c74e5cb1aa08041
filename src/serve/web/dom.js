// Views are plain descriptions. `patch` changes the document to match one, and so leaves focus,
// scrolling and half-typed text alone. Text only ever becomes text nodes.

/**
 * `key` replaces the element when it changes. `mount` owns the element's contents, and is called
 * after every patch.
 * @typedef {{key?: string, mount?: (element: any) => void, [name: string]: any}} Props
 * @typedef {{tag: string, props: Props, children: Child[]}} View
 * @typedef {View | string | number | false | null | undefined} Child
 */

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();
const PROPERTIES = new Set(["value", "checked"]);

/**
 * @param {string} tag A name, with classes after dots.
 * @param {Props} props
 * @param {...(Child | Child[])} children
 * @returns {View}
 */
export function h(tag, props = {}, ...children) {
  const [name = "div", ...classes] = tag.split(".");
  const all = [...classes, props.class].filter(Boolean).join(" ");
  return { tag: name, props: { ...props, class: all || undefined }, children: children.flat() };
}

/** @param {Element} parent @param {Child[]} children */
export function patch(parent, children) {
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    const isView = typeof child === "object" && child !== null;
    const before = old && shown.get(old);
    const fits = isView
      ? before?.tag === child.tag && before.props.key === child.props.key
      : old instanceof Text;
    let node = old;
    if (!node || !fits) {
      node = isView ? document.createElement(child.tag) : document.createTextNode("");
      if (old) old.replaceWith(node);
      else parent.append(node);
    }
    if (isView) update(/** @type {HTMLElement} */ (node), child);
    else {
      const text = child === false ? "" : String(child ?? "");
      if (node.textContent !== text) node.textContent = text;
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** @param {HTMLElement} element @param {View} view */
function update(element, view) {
  const before = shown.get(element)?.props ?? {};
  shown.set(element, view);
  if (!view.props.mount) patch(element, view.children);
  const isTyping =
    element === document.activeElement && element.matches("input:not([type=checkbox]), textarea");
  for (const name of Object.keys({ ...before, ...view.props })) {
    const value = view.props[name];
    if (name === "key" || name === "mount") continue;
    if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
    else if (PROPERTIES.has(name) && element.tagName !== "OPTION") {
      const isDue = value !== before[name] || !isTyping;
      if (isDue && Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? "");
    } else if (value === before[name]) continue;
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  view.props.mount?.(element);
}

/** Three significant digits. @param {number | null | undefined} value */
export function short(value) {
  if (value === null || value === undefined) return "–";
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(3));
  return size !== 0 && (size < 1e-5 || size >= 1e7) ? rounded.toExponential() : String(rounded);
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");

/** @param {string} path */
export const baseName = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;

/** @param {string} text @param {() => unknown} onclick @param {Props} props */
export const button = (text, onclick, props = {}) =>
  h("button", { type: "button", onclick, ...props }, text);

/** A button that starts a job, which a double click does only once. @param {string} text @param {() => unknown} start @param {Props} props */
export const startButton = (text, start, props) =>
  h(
    "button",
    {
      type: "button",
      onclick: (/** @type {MouseEvent} */ event) => event.detail > 1 || start(),
      ...props,
    },
    text,
  );

/** @param {string} tone @param {string} text */
export const badge = (tone, text) => h("span.badge", { class: tone }, text);

/** @param {string} tone @param {string} title @param {...Child} details */
export const banner = (tone, title, ...details) =>
  h(
    "div.banner",
    { class: tone },
    h("strong", {}, title),
    details.map((line) => line && h("div", {}, line)),
  );

/** @param {string} title @param {...(Child | Child[])} contents */
export const card = (title, ...contents) => h("section.card", {}, h("h3", {}, title), ...contents);

/** @param {...(Child | Child[])} text */
export const hint = (...text) => h("p.muted", {}, ...text);

/** @param {string} label @param {View} control @param {Child} [help] */
export const field = (label, control, help) =>
  h(
    "div.field",
    {},
    h("label", {}, h("span", {}, label), control),
    help && h("small.muted", {}, help),
  );

/** @param {string} text */
export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());

/**
 * @param {string} label @param {boolean} checked @param {(checked: boolean) => void} set
 * @param {{id?: string, isLabelHidden?: boolean}} options
 */
export function checkbox(label, checked, set, { id, isLabelHidden } = {}) {
  const onchange = (/** @type {any} */ event) => set(event.target.checked);
  const props = { type: "checkbox", id, checked, onchange };
  if (isLabelHidden) return h("input", { ...props, "aria-label": label });
  return h("label.check", {}, h("input", props), label);
}

/**
 * @param {(string | [string, string])[]} options Values, or values with their labels.
 * @param {string} value @param {(value: string) => void} set @param {Props} props
 */
export function select(options, value, set, props = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  if (!pairs.some(([known]) => known === value)) pairs.push([value, value]);
  const onchange = (/** @type {any} */ event) => set(event.target.value);
  const views = pairs.map(([value, label]) => h("option", { value }, label));
  return h("select", { value, onchange, ...props }, views);
}

/** @param {string | undefined} value @param {(value: string) => void} set @param {Props} props */
export function textInput(value, set, props = {}) {
  const onchange = (/** @type {any} */ event) => set(event.target.value.trim());
  return h("input", { type: "text", spellcheck: "false", value: value ?? "", onchange, ...props });
}

/**
 * @param {number | undefined} value @param {(value: number | undefined) => void} set
 * @param {Props} props
 */
export function numberInput(value, set, props = {}) {
  const onchange = (/** @type {any} */ { target }) =>
    set(Number.isFinite(target.valueAsNumber) ? target.valueAsNumber : undefined);
  return h("input", {
    type: "number",
    step: "any",
    value: String(value ?? ""),
    onchange,
    ...props,
  });
}

/** @param {string[]} heads A head that starts with `#` is of numbers. @param {Child[][]} rows */
export function table(heads, rows) {
  const kind = (/** @type {number} */ column) => (heads[column]?.startsWith("#") ? "number" : "");
  const head = heads.map((text, column) =>
    h("th", { scope: "col", class: kind(column) }, text.replace(/^#/, "")),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, column) => h("td", { class: kind(column) }, cell)),
    ),
  );
  return h(
    "div.scroll",
    {},
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)),
  );
}
