// What a fit concluded, and what to do next.

import { controlLink, linked } from "./controls.js";
import { banner, baseName, capitalised, h, short, table, words } from "./dom.js";
import { helpFor } from "./state.js";

/**
 * @typedef {{untuned: number | null, tuned: number | null}} Change
 * @typedef {{term: string, included: boolean, written: boolean, gain: number, obstacle?: string}} Term
 * @typedef {{why: string, command: string}} NextStep
 * @typedef {object} Report
 * @property {boolean} accepted
 * @property {string} stage
 * @property {string[]} objections
 * @property {NextStep[]} [next_steps]
 * @property {Term[]} [model]
 * @property {{start: number, end: number, recording: string}[]} [disturbances]
 * @property {{holdout: boolean, primary: string, overall: Record<string, Change>}} validation_comparison
 */

/** @type {Record<string, string>} */
const OBSTACLES = {
  not_selected: "Would help: choose auto under --recipe",
  needs_promotion: "Would help: use --promote",
  unstable: "Would help, at a shorter --timestep",
  engine: "Would help, with another --engine",
};

/** @param {Term} term */
const nameOf = ({ term }) => helpFor("terms", term) ?? words(term);

/** Those that are used, or that would help. @param {Term[]} model */
export function termsTable(model) {
  const standing = (/** @type {Term} */ { written, obstacle }) =>
    OBSTACLES[obstacle ?? ""] ??
    (written ? "Written to the asset" : "Belongs to the recording, and is not written");
  const rows = model
    .filter(({ included, obstacle }) => included || obstacle)
    .map((term) => [
      capitalised(nameOf(term)),
      `${Math.round(100 * term.gain)}%`,
      h("span", {}, linked(standing(term))),
    ]);
  return table(["Term", "#Share of the error that it removes", ""], rows);
}

/** @param {string} primary @param {Change | undefined} change */
export const errorText = (primary, change) =>
  change &&
  `${short(change.untuned)} to ${short(change.tuned)} ${primary === "torque" ? "N·m or N" : "rad or m"}`;

/** A further fit is made with the page's controls. @param {NextStep} step */
function stepView({ why, command }) {
  const [, verb] = command.split(" ");
  if (verb === "excite")
    return h("li", {}, `${why}. In a terminal, in the run's folder: `, h("code", {}, command));
  if (verb === "lint") return h("li", {}, `${why}: see the findings under `, controlLink("stage"));
  if (verb !== "fit") return false;
  const options = [...command.matchAll(/ --([a-z-]+)(?: (?!--)(\S+))?/g)];
  const settings = options.filter(([, option]) => option !== "run-spec" && option !== "out");
  const parts = settings.flatMap(([, option = "", value], index) => [
    index > 0 && "; ",
    controlLink(option),
    value && ` ${value.replaceAll("'", "")}`,
  ]);
  return h("li", {}, `${why}: `, parts);
}

/** @param {Report} report @param {boolean} isCurrent It was made with the choices that the page has now. */
export function verdict(report, isCurrent) {
  const { accepted, objections, next_steps = [], model = [], disturbances = [] } = report;
  const { holdout, primary, overall } = report.validation_comparison;
  const [robot, errors] = [baseName(report.stage), errorText(primary, overall[primary])];
  const terms = model.filter(({ included }) => included).map(nameOf);
  const steps = next_steps.map(stepView).filter(Boolean);
  const stretches = disturbances.map(
    ({ start, end, recording }) => `${short(start)} to ${short(end)} s of ${recording}`,
  );
  if (!isCurrent)
    return banner(
      "plain",
      `An earlier run, of ${robot}`,
      `It was made with other choices than the page has now, and was ${accepted ? "accepted" : "not accepted"}.`,
    );
  return banner(
    accepted ? (holdout ? "good" : "warn") : "bad",
    `${accepted ? "Accepted" : "Not accepted"}: ${robot}`,
    errors &&
      `The ${words(primary)} RMSE on the ${holdout ? "holdout" : "training data"} goes from ${errors}.`,
    accepted &&
      !holdout &&
      h("span", {}, linked("That says little of other motion. To prove the gain, add --holdout.")),
    ...objections.map((reason) => h("span", {}, linked(`Because ${reason}.`))),
    steps.length > 0 && h("ul.steps", { "aria-label": "Next steps" }, steps),
    terms.length > 0 && `Fitted: ${terms.join("; ")}.`,
    stretches.length > 0 &&
      `Something outside the model acted on the robot from ${stretches.join(", ")}.`,
  );
}
