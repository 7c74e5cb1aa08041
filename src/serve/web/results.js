// Stage 6: a run's report, and the way into the asset and out again.

import { carryOut, request } from "./api.js";
import {
  badge,
  banner,
  button,
  checkbox,
  failure,
  findings,
  h,
  hint,
  select,
  short,
} from "./dom.js";
import { closeDialog, dialogButtons, openDialog } from "./files.js";
import { Action, answerTo, edit, filesChanged, remembered, state, watched } from "./state.js";

/**
 * @typedef {import("./api.js").Job} Job
 * @typedef {{untuned: number | null, tuned: number | null}} Change
 * @typedef {{accepted: boolean, objections: string[], next_steps?: {why: string, command: string}[], validation_comparison: {holdout: boolean, primary: string, overall: Record<string, Change>}}} Report
 * @typedef {{state: "pending" | "applied" | "drifted", stage: string, findings: import("./api.js").Finding[]}} Standing
 */

/** @type {Record<Standing["state"], [string, string]>} */
const STANDINGS = {
  pending: ["plain", "Not applied"],
  applied: ["good", "Applied"],
  drifted: ["warn", "Files have changed since"],
};

/** @param {Report} report */
export function outcome({
  accepted,
  objections,
  next_steps = [],
  validation_comparison: { holdout, primary, overall },
}) {
  const change = overall[primary];
  const figures =
    change &&
    `The ${primary.replaceAll("_", " ")} RMSE on the ${holdout ? "holdout" : "training data"} goes from ${short(change.untuned)} to ${short(change.tuned)} ${primary === "torque" ? "(N·m or N)" : "(rad or m)"}.`;
  return banner(
    accepted ? "good" : "bad",
    accepted ? "Accepted" : "Not accepted",
    figures,
    ...objections,
    next_steps.length > 0 ? "Next, from the run's folder:" : "",
    ...next_steps.map(({ why, command }) => h("span", {}, `${why}: `, h("code", {}, command))),
  );
}

/** @returns {Job[]} */
function runs() {
  const { value } = remembered("jobs", () => request("/api/v1/jobs"));
  return (value?.jobs ?? []).filter((/** @type {Job} */ job) => job.report_url);
}

/** The chosen run if it is done, or else the latest that is. */
function reviewed() {
  const chosen = state.reviewed ? watched(state.reviewed) : undefined;
  const latest = runs()[0];
  return chosen?.result ? chosen : latest && watched(latest.id);
}

/** @param {Job} job @returns {import("./state.js").Answer<Standing>} */
const standingOf = (job) => answerTo({ ask: "standing", run: job.out });

/** @param {string} patch */
function patchView(patch) {
  const kind = (/** @type {string} */ line) =>
    /^(\+\+\+|---|@@)/.test(line) ? "muted" : { "+": "added", "-": "removed" }[line.charAt(0)];
  const lines = (/** @type {string} */ text) =>
    text
      .replace(/\n$/, "")
      .split("\n")
      .map((line) => h("div", { class: kind(line) }, line));
  // The hashes come first in a layer, and would push the values out of sight.
  const pins = /^([+-] *)dictionary usdtune = \{\r?\n(?:.*\r?\n)*?\1\}\r?\n/gm;
  const parts = [];
  let done = 0;
  for (const { 0: text, index } of patch.matchAll(pins)) {
    const summary = h(
      "summary",
      { class: kind(text) },
      `Provenance and pins, ${lines(text).length} lines`,
    );
    parts.push(...lines(patch.slice(done, index)), h("details", {}, summary, lines(text)));
    done = index + text.length;
  }
  return h(
    "pre.patch",
    { tabindex: 0, "aria-label": "The changes" },
    parts,
    lines(patch.slice(done)),
  );
}

/**
 * Shows what a job would write, and then lets it.
 * @param {string} title @param {string} verb
 * @param {() => {kind: string}} submission @param {(again: () => void) => import("./dom.js").Child} [options]
 */
function confirmEdit(title, verb, submission, options) {
  let [trying, patch] = [new Action(), ""];
  const writing = new Action();
  const tryOut = () => {
    const own = (trying = new Action());
    patch = "";
    void own.run(async () => {
      const written = await carryOut({ ...submission(), dry_run: true });
      if (own === trying) patch = written.patch;
    });
  };
  const write = () =>
    writing.run(async () => {
      await carryOut(submission()).finally(filesChanged);
      closeDialog();
    });
  tryOut();
  openDialog(title, () => [
    options?.(tryOut),
    h("div", {}, patch ? patchView(patch) : trying.isBusy && hint("Working out the changes…")),
    failure(trying.error ?? writing.error),
    dialogButtons(
      button(writing.isBusy ? "Writing…" : verb, write, { class: "primary", disabled: !patch }),
    ),
  ]);
}

/** @param {Job} job @param {Report} report @param {string} stage */
function apply(job, report, stage) {
  const submission = { kind: "apply", run: job.out, layer: "defining", allow_no_holdout: false };
  /** @type {[string, string][]} */
  const layers = [
    ["defining", "Into the layers that hold each value"],
    ["root", "Into the root layer"],
  ];
  const options = (/** @type {() => void} */ again) => {
    const change = (/** @type {object} */ fields) => {
      Object.assign(submission, fields);
      again();
    };
    return h(
      "div.row",
      {},
      select(layers, submission.layer, (layer) => change({ layer }), { "aria-label": "Layer" }),
      !report.validation_comparison.holdout &&
        checkbox(
          "Apply although no data was held out",
          submission.allow_no_holdout,
          (allow_no_holdout) => change({ allow_no_holdout }),
        ),
    );
  };
  confirmEdit(`Apply to ${stage}`, "Apply", () => submission, options);
}

/** @param {Job} job @param {Report} report */
function toolbar(job, report) {
  const { value, error } = standingOf(job);
  const label = (/** @type {Job} */ run) =>
    `${new Date(run.submitted_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })}, ${run.ok ? "accepted" : "not accepted"}`;
  const all = runs().some(({ id }) => id === job.id) ? runs() : [job, ...runs()];
  const stage = value?.stage ?? "";
  const rollBack = () =>
    confirmEdit(`Roll back ${stage}`, "Roll back", () => ({ kind: "rollback", stage }));
  return h(
    "section.card",
    {},
    h(
      "div.row",
      {},
      select(
        all.map((run) => [run.id, label(run)]),
        job.id,
        (id) => edit(() => (state.reviewed = id)),
        { "aria-label": "Run" },
      ),
      h("code.muted.grow", {}, job.out),
      h("a", { href: job.report_url, target: "_blank", rel: "noopener" }, "Open the report"),
      h("span", { role: "status" }, value && badge(...STANDINGS[value.state])),
      value?.state === "applied"
        ? button("Roll back…", rollBack)
        : button("Apply…", () => value && apply(job, report, stage), {
            class: "primary",
            "aria-disabled": String(!value),
            disabled: !report.accepted || value?.state === "drifted" || Boolean(error),
          }),
    ),
    failure(error),
    findings(value?.findings ?? []),
  );
}

/** @type {import("./state.js").Stage} */
export const resultsStage = {
  title: "Results",
  purpose: "Review the run, and move its values into the asset if you trust them.",
  status() {
    const { job, result } = reviewed() ?? {};
    if (!job || !result) return ["", "No run yet"];
    if (!result.accepted) return ["bad", "Not accepted"];
    return ["good", standingOf(job).value?.state === "applied" ? "Accepted, applied" : "Accepted"];
  },
  view() {
    const { job, result, error } = reviewed() ?? {};
    if (!job || !result)
      return [
        failure(error) ??
          banner("plain", "No run has finished yet", "Its report will be shown here."),
      ];
    return [
      toolbar(job, result),
      standingOf(job).error
        ? outcome(result)
        : h("iframe", {
            key: job.id,
            title: "Report",
            src: job.report_url,
            sandbox: "allow-scripts",
          }),
    ];
  },
};
