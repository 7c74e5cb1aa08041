// Which of the robot's joints each recorded one is. The choices are saved as a mapping file.

import { badge, button, card, checkbox, h, hint, numberInput, select, table } from "./dom.js";
import { DOCUMENTS, pathField, saveDialog } from "./files.js";
import { failure } from "./findings.js";
import { answerTo, edit, filesChanged, preview, robot, sources, state } from "./state.js";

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

/** @param {Mapping} mapping @param {string} name @returns {Entry} */
function entryOf(mapping, name) {
  const written = Object.hasOwn(mapping.joints ?? {}, name) ? mapping.joints?.[name] : undefined;
  return typeof written === "string" ? { name: written } : (written ?? {});
}

/** No joint of it matches the robot's, and no rule leads from its names to them. @param {Source} source */
export function isForeign(source) {
  const { names = [], suggested = {}, findings = [] } = preview(source).value ?? {};
  return (
    findings.some(({ code }) => code === "unknown-joint") &&
    names.every(([, joint]) => joint === null) &&
    Object.keys(suggested).length === 0
  );
}

/** @param {Mapping} mapping @param {Record<string, string>} suggested */
function withSuggestions(mapping, suggested) {
  const entries = Object.entries(suggested).map(([recorded, name]) => [
    recorded,
    { ...entryOf(mapping, recorded), name },
  ]);
  return { ...mapping, joints: { ...mapping.joints, ...Object.fromEntries(entries) } };
}

/** @param {Source} source @param {Mapping} mapping @param {[string, string | null]} names */
function row(source, mapping, [name, matched]) {
  const entry = entryOf(mapping, name);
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
      { isLabelHidden: true },
    ),
    numberInput(entry.offset, (offset) => change({ offset }), {
      "aria-label": `Offset of ${name}`,
      placeholder: "0",
    }),
  ];
}

/** @param {Source} source @param {string} text */
function save(source, text) {
  const known = source.mapping;
  const beside = `${(known ?? source.path).replace(/(\.mapping)?(\.\w+)?[\\/]?$/, "")}.mapping.json`;
  const others = sources().filter((other) => other !== source);
  let isForAll = false;
  const saved = (/** @type {string} */ path) => {
    for (const own of isForAll ? sources() : [source]) {
      own.mapping = path;
      delete state.drafts[own.path];
    }
    state.savedMappings++;
    filesChanged();
  };
  const more = (/** @type {string} */ path) => {
    const sharing = others.filter(({ mapping }) => mapping === path).map((other) => other.path);
    return h(
      "div.stack",
      {},
      others.length > sharing.length &&
        checkbox("Use it for every recording in the list", isForAll, (checked) =>
          edit(() => (isForAll = checked)),
        ),
      sharing.length > 0 && hint(`This file is also the mapping of ${sharing.join(", ")}.`),
    );
  };
  saveDialog({
    title: "Save the mapping",
    path: known?.endsWith(".json") ? known : beside,
    own: known,
    question: { ask: "save_mapping", text },
    saved,
    more,
  });
}

/** @param {Source} source @param {string} path */
function chooseFile(source, path) {
  edit(() => {
    delete state.drafts[source.path];
    source.mapping = path || undefined;
  });
}

/** @param {Source} source */
export function mappingCard(source) {
  const { names = [], suggested = {} } = preview(source).value ?? {};
  const path = source.mapping;
  const stored = path ? answerTo({ ask: "open_mapping", path }) : { value: { schema_version: 1 } };
  const draft = state.drafts[source.path];
  const isSuggested = draft === undefined && Object.keys(suggested).length > 0;
  const shown =
    stored.value && isSuggested ? withSuggestions(stored.value, suggested) : stored.value;
  const text = draft ?? (shown ? JSON.stringify(shown, null, 2) : "");
  const mapping = parsed(text);
  const oninput = (/** @type {any} */ event) =>
    edit(() => (state.drafts[source.path] = event.target.value));
  return card(
    `Joints of ${source.path}`,
    mapping &&
      names.length > 0 &&
      h(
        "div",
        { id: "joints", tabindex: -1 },
        table(
          ["Recorded as", "Robot's joint", "Unit", "Reversed", "Offset (rad or m)"],
          names.map((pair) => row(source, mapping, pair)),
        ),
      ),
    pathField("Mapping file", path, DOCUMENTS, (path) => chooseFile(source, path), {
      placeholder: "None: names and units are taken as they are",
    }),
    failure(stored.error),
    h(
      "details",
      {},
      h("summary", {}, "The mapping as text"),
      hint("JSON or YAML. Columns, topics, scales and ranges are set here."),
      h("textarea", {
        "aria-label": "The mapping as text",
        id: "mapping",
        rows: 10,
        spellcheck: "false",
        value: text,
        oninput,
      }),
    ),
    (draft !== undefined || isSuggested) &&
      h(
        "div.row",
        {},
        badge("warn", isSuggested ? "Suggested" : "Not saved"),
        h(
          "span.muted.grow",
          {},
          isSuggested && "These matches are guessed from the names, so check them. ",
          "The recording is read again when the mapping is saved.",
        ),
        !isSuggested && button("Discard", () => edit(() => delete state.drafts[source.path])),
        button("Save mapping…", () => save(source, text), { class: "primary" }),
      ),
  );
}
