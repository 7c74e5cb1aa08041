// Which of the robot's joints each recorded one is. The choices are saved as a mapping file.

import {
  badge,
  button,
  card,
  checkbox,
  failure,
  h,
  hint,
  numberInput,
  select,
  table,
} from "./dom.js";
import { DOCUMENTS, pathField, saveDialog } from "./files.js";
import { answerTo, edit, filesChanged, mappingOf, robot, sources, state } from "./state.js";

/**
 * @typedef {import("./state.js").Source} Source
 * @typedef {{name?: string, ignore?: boolean, unit?: string, sign?: number, offset?: number}} Entry
 * @typedef {{joints?: Record<string, Entry | string>}} Mapping
 */

/** No joint can have this name. */
const IGNORED = " ignored";
const UNITS = ["rad", "deg", "rev", "m", "cm", "mm", "normalized", "percent"];

/** Nothing where the text is YAML, or half typed. @param {string} text @returns {Mapping | undefined} */
function parsed(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : undefined;
  } catch {
    return undefined;
  }
}

/** @param {Source} source @param {Mapping} mapping @param {[string, string | null]} names */
function row(source, mapping, [name, matched]) {
  const written = Object.hasOwn(mapping.joints ?? {}, name) ? mapping.joints?.[name] : undefined;
  const entry = typeof written === "string" ? { name: written } : (written ?? {});
  const change = (/** @type {Entry} */ fields) => {
    const joints = { ...mapping.joints, [name]: { ...entry, ...fields } };
    edit(() => (state.drafts[source.path] = JSON.stringify({ ...mapping, joints }, null, 2)));
  };
  const target = entry.ignore ? IGNORED : (entry.name ?? matched ?? "");
  const choose = (/** @type {string} */ joint) =>
    change({
      name: joint === IGNORED ? undefined : joint || undefined,
      ignore: joint === IGNORED || undefined,
    });
  const joints = (robot()?.joints ?? []).map((joint) => joint.name);
  /** @type {[string, string][]} */
  const unmatched = target === "" ? [["", "No match"]] : [];
  return [
    name,
    select([...unmatched, ...joints, [IGNORED, "Leave out"]], target, choose, {
      "aria-label": `Robot joint of ${name}`,
      "aria-invalid": String(target === ""),
    }),
    select(
      [["", "Default"], ...UNITS],
      entry.unit ?? "",
      (unit) => change({ unit: unit || undefined }),
      { "aria-label": `Unit of ${name}` },
    ),
    checkbox(
      `Reverse ${name}`,
      entry.sign === -1,
      (reversed) => change({ sign: reversed ? -1 : undefined }),
      true,
    ),
    numberInput(entry.offset, (offset) => change({ offset }), {
      "aria-label": `Offset of ${name}`,
      placeholder: "0",
    }),
  ];
}

/** @param {Source} source @param {string} text */
function save(source, text) {
  const known = mappingOf(source);
  const beside = `${(known ?? source.path).replace(/(\.mapping)?(\.\w+)?[\\/]?$/, "")}.mapping.json`;
  let isForAll = sources().every((other) => mappingOf(other) === known);
  const saved = (/** @type {string} */ path) => {
    if (isForAll) {
      for (const other of sources()) delete other.mapping;
      [state.spec.mapping, state.drafts] = [path, {}];
    } else source.mapping = path;
    delete state.drafts[source.path];
    filesChanged();
  };
  const forAll = () =>
    checkbox("Use it for every recording", isForAll, (checked) => edit(() => (isForAll = checked)));
  saveDialog(
    "Save the mapping",
    known?.endsWith(".json") ? known : beside,
    { ask: "save_mapping", text },
    saved,
    forAll,
  );
}

/** @param {Source} source @param {string} path */
function chooseFile(source, path) {
  edit(() => {
    // The others keep the one that they shared.
    for (const other of sources()) other.mapping = mappingOf(other);
    delete state.spec.mapping;
    delete state.drafts[source.path];
    source.mapping = path || undefined;
  });
}

/** @param {Source} source @param {[string, string | null][]} names */
export function mappingCard(source, names) {
  const path = mappingOf(source);
  const stored = path ? answerTo({ ask: "open_mapping", path }) : { value: { schema_version: 1 } };
  const draft = state.drafts[source.path];
  const text = draft ?? (stored.value ? JSON.stringify(stored.value, null, 2) : "");
  const mapping = parsed(text);
  const oninput = (/** @type {any} */ event) =>
    edit(() => (state.drafts[source.path] = event.target.value));
  return card(
    `Joints of ${source.path}`,
    mapping &&
      names.length > 0 &&
      table(
        ["Recorded as", "Robot's joint", "Unit", "Reversed", "Offset (rad or m)"],
        names.map((pair) => row(source, mapping, pair)),
      ),
    pathField(
      "Mapping file",
      path,
      DOCUMENTS,
      (path) => chooseFile(source, path),
      "None: names and units are taken as they are",
    ),
    failure(stored.error),
    h(
      "details",
      {},
      h("summary", {}, "The mapping as text"),
      hint("JSON or YAML. Columns, topics, scales and ranges are set here."),
      h("textarea", {
        "aria-label": "The mapping as text",
        rows: 10,
        spellcheck: "false",
        value: text,
        oninput,
      }),
    ),
    draft !== undefined &&
      h(
        "div.row",
        {},
        badge("warn", "Not saved"),
        h("span.muted.grow", {}, "The recording is read again when the mapping is saved."),
        button("Discard", () => edit(() => delete state.drafts[source.path])),
        button("Save mapping…", () => save(source, draft), { class: "primary" }),
      ),
  );
}
