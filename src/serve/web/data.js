// Stage 2: the recordings, and the conditions that they were made under.

import { chunksCard } from "./chunks.js";
import { conditionsCard, lackOfConditions } from "./conditions.js";
import { badge, banner, button, card, counted, h, hint, select, short, table } from "./dom.js";
import { browse } from "./files.js";
import { failure, findings } from "./findings.js";
import { isForeign, mappingCard } from "./mapping.js";
import { edit, preview, robot, sources, state } from "./state.js";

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
  if (isForeign(source)) return ["bad", "Another robot's?"];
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
      { "aria-label": `Use of ${source.path}`, id: source === shown && "holdout" },
    ),
    motion && `${short(motion.seconds)} s at ${short(motion.rate_hz)} Hz`,
    motion &&
      (motion.joints.length > 0
        ? `${counted(motion.joints.length, "joint")}: ${["position", ...motion.signals].join(", ")}`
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
    shown &&
      isForeign(shown) &&
      banner(
        "bad",
        "This looks like another robot's recording",
        `None of the joints in ${shown.path} is one of ${state.spec.stage}'s. Remove it, or choose the robot that it was made on.`,
      ),
    failure(error),
    findings(value?.findings ?? []),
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
    if (!worst && lackOfConditions()) return ["warn", "Values to fill in"];
    return worst ?? ["good", counted(sources().length, "recording")];
  },
  view() {
    const shown = sources().find((source) => source === chosen) ?? sources()[0];
    const { value } = shown ? preview(shown) : {};
    return [
      !robot() && banner("warn", "Choose a robot first", "Recordings are matched to its joints."),
      sourcesCard(shown),
      shown && value?.motion && chunksCard(shown, value.motion),
      shown && robot() && mappingCard(shown),
      shown
        ? conditionsCard()
        : hint(
            "Record the robot moving freely in the air, with its commands, and with its IMU if the base is not clamped.",
          ),
    ];
  },
};
