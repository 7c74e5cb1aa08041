// Applying a run to its asset and rolling it back, each after the patch has been seen.

import { carryOut } from "./api.js";
import { button, checkbox, h, hint, select } from "./dom.js";
import { closeDialog, dialogButtons, openDialog } from "./files.js";
import { failure } from "./findings.js";
import { Action, filesChanged, refresh } from "./state.js";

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

/** Has the server say again which runs are applied. */
export const standingsChanged = () => refresh((key) => key.startsWith('{"ask":"standing"'));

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
      const written = await carryOut({ ...submission(), dry_run: true }).finally(standingsChanged);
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

/** @param {import("./api.js").Job} job @param {import("./verdict.js").Report} report @param {string} stage */
export function apply(job, report, stage) {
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
      select(layers, submission.layer, (layer) => change({ layer }), {
        "aria-label": "Layer",
        id: "layer",
      }),
      !report.validation_comparison.holdout &&
        checkbox(
          "Apply although no data was held out",
          submission.allow_no_holdout,
          (allow_no_holdout) => change({ allow_no_holdout }),
          { id: "allow-no-holdout" },
        ),
    );
  };
  confirmEdit(`Apply to ${stage}`, "Apply", () => submission, options);
}

/** @param {string} stage */
export const rollBack = (stage) =>
  confirmEdit(`Roll back ${stage}`, "Roll back", () => ({ kind: "rollback", stage }));
