// Stage 6: a run's report, and the ways into the asset and into other tools.

import { insist } from "./api.js";
import { badge, banner, baseName, button, card, h, table } from "./dom.js";
import { apply, rollBack } from "./edits.js";
import { exportDialog } from "./export.js";
import { failure, findings } from "./findings.js";
import {
  STAGE,
  answerTo,
  current,
  dated,
  edit,
  filesChanged,
  goTo,
  remembered,
  state,
  watched,
} from "./state.js";
import { errorText, verdict } from "./verdict.js";

/**
 * @typedef {import("./api.js").Job} Job
 * @typedef {import("./api.js").Finding} Finding
 * @typedef {import("./verdict.js").Report} Report
 * @typedef {{state: "pending" | "applied" | "drifted", stage: string, findings: Finding[], later_edit: Finding | null}} Standing
 */

/** @type {Record<Standing["state"], [string, string]>} */
const STANDINGS = {
  pending: ["plain", "Not applied"],
  applied: ["good", "Applied"],
  drifted: ["warn", "Files have changed since"],
};
/** Older ones are still in their folders. */
const MOST_RUNS = 30;

/** Newest first, without those whose folder a later run has taken. @returns {Job[]} */
function finishedRuns() {
  const { value } = remembered("jobs", () => insist("/api/v1/jobs"));
  /** @type {Job[]} */
  const all = (value?.jobs ?? []).filter((/** @type {Job} */ job) => job.report_url);
  return all.filter((job) => all.find(({ out }) => out === job.out) === job).slice(0, MOST_RUNS);
}

/** The fit of the present choices. */
function ownRun() {
  const id = current(state.fit);
  return id ? watched(id) : undefined;
}

/** @param {Job} job @returns {import("./state.js").Answer<Standing>} */
const standingOf = (job) => answerTo({ ask: "standing", run: job.out });

/** @param {string | undefined} open The id of the run that is shown. */
function earlierRuns(open) {
  const runs = finishedRuns().filter(({ id }) => id !== current(state.fit));
  if (runs.length === 0) return false;
  /** @type {import("./state.js").Answer<({stage: string, primary: string, change?: import("./verdict.js").Change} | null)[]>} */
  const { value } = answerTo({ ask: "runs", folders: runs.map(({ out }) => out) });
  const rows = runs.flatMap(({ id, ok, out, submitted_at }, index) => {
    const summary = value?.[index];
    if (!summary) return [];
    const when = new Date(submitted_at).toLocaleString(undefined, {
      dateStyle: "medium",
      timeStyle: "medium",
    });
    const show = () => {
      edit(() => (state.earlier = dated(id)));
      scrollTo(0, 0);
    };
    return [
      [
        button(summary.stage, show, {
          class: "link",
          "aria-label": `Open the run in ${out}`,
          "aria-current": String(id === open),
        }),
        errorText(summary.primary, summary.change),
        ok ? "accepted" : "not accepted",
        when,
      ],
    ];
  });
  return (
    rows.length > 0 &&
    card("Earlier runs", table(["Robot", "RMSE before and after", "Verdict", "Started"], rows))
  );
}

/** What has changed since the run, and the ways on from there. @param {Standing} standing */
function changes({ state: now, findings: found, later_edit: edited }) {
  if (!edited && now !== "drifted") return findings(found);
  const file = baseName(edited?.file ?? "");
  const again = button("Read the files again", filesChanged, { class: "link" });
  const ways = [
    now === "applied" &&
      h("li", {}, "Keep it. The physics is unchanged, so the tuned values are still in the asset."),
    edited
      ? h(
          "li",
          {},
          `To roll back, first undo your edit of ${file}, since a rollback would discard it. Then: `,
          again,
        )
      : h("li", {}, "Undo that change. Then: ", again),
    now === "drifted" &&
      h(
        "li",
        {},
        "Or fit the asset as it is now: ",
        button("Go to Check", () => goTo(STAGE.check), { class: "link" }),
      ),
  ];
  return h(
    "div.stack",
    {},
    banner(
      "warn",
      edited ? `${file} was edited after the apply` : "Files have changed since this run",
      h("ul.steps", { "aria-label": "What can be done" }, ways.filter(Boolean)),
    ),
    findings([
      ...(edited ? [{ ...edited, severity: /** @type {const} */ ("note") }] : []),
      ...found,
    ]),
  );
}

/** @param {Job} job @param {Report} report */
function toolbar(job, report) {
  const { value, error } = standingOf(job);
  const stage = value?.stage ?? "";
  const isUsable = report.accepted && value?.state !== "drifted" && !error;
  return h(
    "section.card",
    {},
    h(
      "div.row",
      {},
      h("strong", {}, baseName(report.stage)),
      h("code.muted.grow", {}, job.out),
      h("a", { href: job.report_url, target: "_blank", rel: "noopener" }, "Open the report"),
      h("span", { role: "status" }, value && badge(...STANDINGS[value.state])),
      button("Export…", () => exportDialog(job.out ?? ""), { disabled: !isUsable }),
      value?.state === "applied" || value?.later_edit
        ? button("Roll back…", () => rollBack(stage), { disabled: Boolean(value.later_edit) })
        : button("Apply…", () => value && apply(job, report, stage), {
            class: "primary",
            "aria-disabled": String(!value),
            disabled: !isUsable,
          }),
    ),
    failure(error),
    value && changes(value),
  );
}

/** @type {import("./state.js").Stage} */
export const resultsStage = {
  title: "Results",
  purpose: "Review the run, and move its values into the asset if you trust them.",
  status() {
    const { job, result } = ownRun() ?? {};
    if (!job || !result) return ["", "No result yet"];
    if (!result.accepted) return ["bad", "Not accepted"];
    return ["good", standingOf(job).value?.state === "applied" ? "Accepted, applied" : "Accepted"];
  },
  view() {
    const earlier = current(state.earlier);
    const { job, result } = (earlier ? watched(earlier) : ownRun()) ?? {};
    if (!job || !result)
      return [
        banner("plain", "No result yet", "No fit with the present choices has finished."),
        earlierRuns(undefined),
      ];
    const close = () => edit(() => (state.earlier = undefined));
    return [
      earlier &&
        h("div.headline", {}, h("div.grow", {}, verdict(result, false)), button("Close it", close)),
      toolbar(job, result),
      standingOf(job).error
        ? verdict(result, !earlier)
        : h("iframe", {
            key: job.id,
            title: "Report",
            src: job.report_url,
            sandbox: "allow-scripts",
          }),
      earlierRuns(job.id),
    ];
  },
};
