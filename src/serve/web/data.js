// Stage 2: the recordings, and the conditions that they were made under.

import { chunksCard } from "./chunks.js";
import {
  badge,
  banner,
  button,
  card,
  counted,
  failure,
  field,
  findings,
  h,
  hint,
  numberInput,
  select,
  short,
  table,
  textInput,
  words,
} from "./dom.js";
import { browse } from "./files.js";
import { mappingCard } from "./mapping.js";
import { edit, helpFor, namesOf, preview, robot, setter, sources, state } from "./state.js";

/** @typedef {import("./state.js").Source} Source */

const RECORDINGS = /\.(csv|tsv|txt|dat|log|gz|zstd?|mcap|db3|parquet|npz|pt)$|^metadata\.yaml$/i;

/** @type {Source | undefined} */
let chosen;
let typed = "";

/** @param {string} path */
function add(path) {
  if (!path) return;
  chosen = { path };
  typed = "";
  const source = chosen;
  edit(() => state.spec.telemetry.push(source));
}

/** @param {Source} source */
function remove(source) {
  const { spec } = state;
  spec.telemetry = spec.telemetry.filter((other) => other !== source);
  spec.holdout = spec.holdout.filter((other) => other !== source);
}

/** @param {Source} source @returns {[string, string]} */
function condition(source) {
  const { value, error } = preview(source);
  const count = (/** @type {string} */ severity) =>
    value?.findings.filter((f) => f.severity === severity).length;
  if (error || count("error")) return ["bad", "Needs attention"];
  if (!value) return ["plain", robot() ? "Reading…" : "Needs a robot"];
  if (source.path in state.drafts) return ["warn", "Mapping not saved"];
  return count("warning") ? ["warn", counted(count("warning") ?? 0, "warning")] : ["good", "Read"];
}

/** @param {Source} source @param {Source | undefined} shown */
function sourceRow(source, shown) {
  const motion = preview(source).value?.motion;
  const move = (/** @type {string} */ list) =>
    edit(() => {
      remove(source);
      state.spec[list === "holdout" ? "holdout" : "telemetry"].push(source);
    });
  const drop = () =>
    edit(() => {
      remove(source);
      delete state.drafts[source.path];
    });
  const signals = /** @type {const} */ (["command", "velocity", "effort"]).filter((signal) =>
    motion?.joints.some((joint) => joint[`has_${signal}`]),
  );
  const use = state.spec.holdout.includes(source) ? "holdout" : "telemetry";
  return [
    button(source.path, () => edit(() => (chosen = source)), {
      class: "link",
      "aria-current": String(source === shown),
    }),
    select(
      [
        ["telemetry", "Training"],
        ["holdout", "Holdout"],
      ],
      use,
      move,
      { "aria-label": `Use of ${source.path}` },
    ),
    motion && `${short(motion.seconds)} s at ${short(motion.rate_hz)} Hz`,
    motion &&
      (motion.joints.length > 0
        ? `${counted(motion.joints.length, "joint")}: ${["position", ...signals].join(", ")}`
        : `The pose of ${motion.bodies.map(({ name }) => name).join(", ")}`),
    badge(...condition(source)),
    button("Remove", drop, { class: "link", "aria-label": `Remove ${source.path}` }),
  ];
}

/** Rows keep their places when their use changes. */
const listed = () => sources().sort((a, b) => a.path.localeCompare(b.path));

/** @param {Source | undefined} shown */
function sourcesCard(shown) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    add(typed.trim());
  };
  const oninput = (/** @type {any} */ event) => edit(() => (typed = event.target.value));
  const placeholder = "A CSV or MCAP file, a ROS 2 bag or a LeRobot dataset";
  const { value, error } = shown ? preview(shown) : {};
  return card(
    "Recordings",
    shown &&
      table(
        ["File", "Use", "Length", "Holds", "", ""],
        listed().map((source) => sourceRow(source, shown)),
      ),
    h(
      "form.row",
      { onsubmit },
      h("input.grow", {
        type: "text",
        "aria-label": "Path of a recording",
        spellcheck: "false",
        placeholder,
        value: typed,
        oninput,
      }),
      h("button", { type: "submit" }, "Add"),
      button("Browse…", () => browse("Recording", RECORDINGS, add, true)),
    ),
    failure(error),
    findings(value?.findings ?? []),
  );
}

function gainsTable() {
  const gains = state.spec.conditions.gains ?? [];
  const rows = gains.map((entry, index) => {
    const named = (/** @type {string} */ what) => ({
      "aria-label": `${what} of gains ${index + 1}`,
    });
    return [
      textInput(
        entry.joints,
        (joints) => edit(() => (entry.joints = joints || "*")),
        named("Joints"),
      ),
      numberInput(
        entry.stiffness,
        (value) => edit(() => (entry.stiffness = value ?? 0)),
        named("Stiffness"),
      ),
      numberInput(
        entry.damping,
        (value) => edit(() => (entry.damping = value ?? 0)),
        named("Damping"),
      ),
      button("Remove", () => edit(() => gains.splice(index, 1)), {
        class: "link",
        "aria-label": `Remove gains ${index + 1}`,
      }),
    ];
  });
  return rows.length > 0 && table(["Joints", "Stiffness (SI)", "Damping (SI)", ""], rows);
}

function conditionsCard() {
  const { spec } = state;
  const { conditions } = spec;
  const labelled = (/** @type {string} */ name) =>
    /** @type {[string, string]} */ ([name, words(name)]);
  const declare = () =>
    edit(() => (conditions.gains ??= []).push({ joints: "*", stiffness: 0, damping: 0 }));
  return card(
    "How it was recorded",
    h(
      "div.fields",
      {},
      field(
        "Recorded efforts",
        select(
          [["", "Not used"], ...namesOf("torque_semantics").map(labelled)],
          conditions.torque_semantics ?? "",
          setter(conditions, "torque_semantics"),
        ),
        helpFor("torque_semantics", conditions.torque_semantics) ??
          "Unless a mapping says what they mean",
      ),
      field(
        "Firmware feedforward",
        select(
          namesOf("feedforwards").map(labelled),
          conditions.feedforward ?? "none",
          setter(conditions, "feedforward"),
        ),
        helpFor("feedforwards", conditions.feedforward),
      ),
      field(
        "Share held out",
        numberInput(spec.holdout_fraction, setter(spec, "holdout_fraction"), {
          min: 0,
          max: 0.9,
          placeholder: "0.2",
        }),
        "From the end, when nothing else is for validation",
      ),
    ),
    gainsTable(),
    h(
      "div.row",
      {},
      button("Declare gains", declare),
      h("span.muted", {}, "If the robot ran with other gains than the asset has."),
    ),
  );
}

/** @type {import("./state.js").Stage} */
export const dataStage = {
  title: "Data",
  purpose: "Load recorded motion, match its joints, and keep some of it for the verdict.",
  status() {
    if (sources().length === 0) return ["", "No recording yet"];
    const conditions = sources().map(condition);
    const worst = ["bad", "plain", "warn"]
      .map((tone) => conditions.find(([other]) => other === tone))
      .find(Boolean);
    if (!worst && state.spec.telemetry.length === 0) return ["bad", "No training data"];
    return worst ?? ["good", counted(sources().length, "recording")];
  },
  view() {
    const shown = sources().find((source) => source === chosen) ?? sources()[0];
    const { value } = shown ? preview(shown) : {};
    return [
      !robot() && banner("warn", "Choose a robot first", "Recordings are matched to its joints."),
      sourcesCard(shown),
      shown && value?.motion && chunksCard(shown, value.motion),
      shown && robot() && mappingCard(shown, value?.names ?? []),
      shown
        ? conditionsCard()
        : hint("Record the robot moving freely in the air, with its commands if you can."),
    ];
  },
};
