// Stage 4: whether the data can tell the parameters. Solving needs a fresh one.

import { submit } from "./api.js";
import { lackOfConditions } from "./conditions.js";
import { linked } from "./controls.js";
import {
  badge,
  banner,
  button,
  capitalised,
  card,
  counted,
  h,
  hint,
  short,
  startButton,
  table,
  words,
} from "./dom.js";
import { failure, findings } from "./findings.js";
import {
  Action,
  cancel,
  choicesMade,
  current,
  dated,
  isBusy,
  robot,
  state,
  watched,
} from "./state.js";
import { termsTable } from "./verdict.js";

/**
 * @typedef {{name: string, verdict: string, changes: boolean, plausible_range: number[] | null, confounded_with: string[], advice: string | null}} Prospect
 * @typedef {{name: string, range: number[], coverage: number | null, command_lag_seconds: number | null}} JointQuality
 * @typedef {object} CheckReport
 * @property {boolean} ok
 * @property {import("./verdict.js").Term[]} model
 * @property {Prospect[]} parameters
 * @property {{path: string, quality: {joints: JointQuality[]}}[]} telemetry
 * @property {import("./api.js").Finding[]} findings
 */

/** @type {Record<string, string>} */
const TONES = { identifiable: "good", weak: "warn", suspect: "warn", not_identifiable: "bad" };
const starting = new Action();

/** A check is also stale once a file that it read has changed. */
const fingerprint = () => `${state.revision} ${choicesMade()}`;

const watch = () => state.check && watched(state.check.value);

/** What the other stages still lack. */
function lack() {
  if (!robot()) return "Choose a robot first.";
  if (state.spec.telemetry.length === 0) return "Add a recording for training first.";
  if (Object.keys(state.drafts).length > 0) return "Save or discard the edited mapping first.";
  return lackOfConditions();
}

/** @returns {"none" | "running" | "stale" | "failed" | "doubtful" | "passed"} */
export function checkState() {
  const latest = watch();
  if (starting.isBusy || isBusy(latest)) return "running";
  if (!latest || latest.error?.code === "cancelled") return "none";
  if (!current(state.check, fingerprint())) return "stale";
  /** @type {CheckReport | undefined} */
  const report = latest.result;
  if (!report || report.findings.some(({ severity }) => severity === "error")) return "failed";
  return report.ok ? "passed" : "doubtful";
}

export function runCheck() {
  if (checkState() === "running" || lack()) return;
  const of = fingerprint();
  void starting.run(async () => {
    state.check = undefined;
    state.check = dated((await submit({ kind: "check", run_spec: state.spec })).id, of);
  });
}

/** What a fit will do with the values that the data cannot see. @param {Prospect[]} all */
function unseen(all) {
  const own = all.filter(({ verdict }) => verdict === "not_identifiable");
  const carried = own.filter(({ changes }) => changes).length;
  const kept = own.length - carried;
  return [
    own.length > 0 && `The data cannot see ${own.length} of them.`,
    kept > 0 && `${kept} will stay as authored.`,
    carried > 0 &&
      `${carried} will change all the same, because a link's mass, centre and inertia are written together as one body.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {CheckReport | undefined} report */
function verdict(report) {
  const all = report?.parameters ?? [];
  const count = (/** @type {string[]} */ ...verdicts) =>
    all.filter((p) => verdicts.includes(p.verdict)).length;
  const share = `${count("identifiable")} of ${counted(all.length, "parameter")} are identifiable`;
  const weak = count("weak") > 0 ? `, and ${count("weak")} weakly` : "";
  switch (checkState()) {
    case "none":
      return banner(
        "plain",
        "Not checked yet",
        lack() ?? "The check makes a trial fit on a part of the data, and writes nothing.",
      );
    case "running":
      return banner(
        "plain",
        "Checking…",
        watch()?.job?.state === "queued" ? "Waiting for other jobs." : "Replaying the recordings.",
      );
    case "stale":
      return banner(
        "warn",
        "The check is stale",
        lack() ?? "Something has changed since. Run it again before solving.",
      );
    case "failed":
      return banner("bad", "Not ready to solve", "Mend the errors below, and check again.");
    case "doubtful":
      return banner("warn", "Ready to solve, in part", `${share}${weak}.`, unseen(all));
    case "passed":
      return banner("good", "Ready to solve", `${share}${weak}.`);
  }
}

/** @param {Prospect} prospect */
function withParts(prospect) {
  const colon = prospect.name.indexOf(":");
  return {
    ...prospect,
    kind: prospect.name.slice(0, colon),
    owner: prospect.name.slice(colon + 1),
  };
}

/** @param {Prospect} prospect */
function cell({ verdict, changes, plausible_range: range }) {
  const fate = changes ? (verdict === "not_identifiable" ? "changes with its link" : "") : "stays";
  const detail = fate || range?.map(short).join(" to ");
  return h(
    "div",
    {},
    badge(TONES[verdict] ?? "plain", words(verdict)),
    h("small.muted.range", {}, detail),
  );
}

/** One row for each joint or link, and one column for each kind of value. @param {Prospect[]} prospects */
function grid(prospects) {
  const parts = prospects.map(withParts);
  const families = Map.groupBy(parts, ({ kind }) =>
    kind.startsWith("link_inertia") ? "Link's inertia" : kind.startsWith("link") ? "Link" : "Joint",
  );
  return [...families].map(([family, members]) => {
    const kinds = [...new Set(members.map(({ kind }) => kind))];
    const rows = [...Map.groupBy(members, ({ owner }) => owner)].map(([owner, own]) => [
      owner,
      ...kinds.map((kind) => {
        const found = own.find((part) => part.kind === kind);
        return found && cell(found);
      }),
    ]);
    const heads = kinds.map((kind) => capitalised(words(kind.replace(/^(joint|link)_/, ""))));
    return table([family, ...heads], rows);
  });
}

/** @param {Prospect[]} prospects */
function advice(prospects) {
  const doubtful = prospects.filter((p) => p.verdict !== "identifiable" && p.advice);
  const items = [...Map.groupBy(doubtful, (p) => p.advice ?? "")].map(([advice, group]) => {
    const kinds = [...Map.groupBy(group.map(withParts), ({ kind }) => kind)].map(([kind, own]) => {
      const owners =
        own.length > 3
          ? `${own[0]?.owner} and ${own.length - 1} more`
          : own.map(({ owner }) => owner).join(", ");
      return `${words(kind)} of ${owners}`;
    });
    return h(
      "div",
      {},
      h("div", {}, linked(`${capitalised(advice)}.`)),
      h("small.muted", {}, `For ${kinds.join("; ")}`),
    );
  });
  return items.length > 0 && card("What would help", items);
}

/** @param {CheckReport} report */
function quality({ telemetry }) {
  const rows = telemetry.flatMap(({ path, quality }) =>
    quality.joints.map(({ name, range, coverage, command_lag_seconds: lag }, index) => [
      index === 0 && path,
      name,
      range.map(short).join(" to "),
      coverage === null ? "–" : `${Math.round(100 * coverage)}%`,
      short(lag === null ? null : 1000 * lag),
    ]),
  );
  return card(
    "Motion in the data",
    table(
      ["Recording", "Joint", "#Visited (rad or m)", "#Of its range", "#Lag behind commands (ms)"],
      rows,
    ),
  );
}

/** @type {import("./state.js").Stage} */
export const checkStage = {
  title: "Check",
  purpose: "See which values the recordings can identify.",
  status: () =>
    /** @type {Record<ReturnType<typeof checkState>, [string, string]>} */ ({
      none: ["", "Not checked yet"],
      running: ["", "Checking…"],
      stale: ["warn", "Stale"],
      failed: ["bad", "Needs attention"],
      doubtful: ["warn", "Ready, in part"],
      passed: ["good", "Ready"],
    })[checkState()],
  view() {
    const [now, latest] = [checkState(), watch()];
    /** @type {CheckReport | undefined} */
    const report = latest?.result;
    const stop = () => cancel(state.check?.value ?? "").catch(() => {});
    const all = report?.findings ?? [];
    const found = all.length > 0 && card("Findings", findings(all));
    const isSerious = all.some(({ severity }) => severity !== "note");
    const isFresh = now === "passed" || now === "doubtful";
    const error = starting.error ?? (now === "failed" ? latest?.error : undefined);
    return [
      h(
        "div.headline",
        {},
        h("div.grow", { role: "status" }, verdict(report)),
        now === "running" && state.check && button("Cancel", stop),
        startButton("Run check", runCheck, {
          class: isFresh ? "" : "primary",
          disabled: now === "running" || Boolean(lack()),
        }),
      ),
      error && card("The check could not run", failure(error)),
      report &&
        h(
          "div.stack",
          { class: now === "stale" ? "stale" : "" },
          isSerious && found,
          report.model.length > 0 && card("Terms that the fit would use", termsTable(report.model)),
          report.parameters.length > 0 &&
            card(
              "What the data can tell",
              hint(
                "Under each verdict is the plausible range of the robot's own value, in SI units.",
              ),
              grid(report.parameters),
            ),
          advice(report.parameters),
          quality(report),
          !isSerious && found,
        ),
    ];
  },
};
