// Stage 5: the fit, as it runs.

import { submit } from "./api.js";
import { checkState } from "./check.js";
import {
  banner,
  button,
  card,
  checkbox,
  field,
  h,
  hint,
  short,
  startButton,
  textInput,
} from "./dom.js";
import { failure } from "./findings.js";
import { axis, plot, seriesColour } from "./plots.js";
import {
  Action,
  STAGE,
  cancel,
  choicesMade,
  current,
  dated,
  edit,
  goTo,
  isBusy,
  state,
  watched,
} from "./state.js";
import { verdict } from "./verdict.js";

/** @typedef {import("./api.js").Step} Step */

/** @type {Record<string, string>} */
const PHASES = {
  loading: "Loading…",
  fitting: "Fitting…",
  validating: "Replaying the written layer…",
};
/** @type {Record<string, string>} */
const OBSTACLES = {
  none: "Solving needs a check.",
  running: "The check is still running.",
  stale: "Something has changed since the check.",
  failed: "The check found errors.",
};
const acting = new Action();

const watch = () => state.fit && watched(state.fit.value);

function solve() {
  const of = choicesMade();
  void acting.run(async () => {
    const out = { out: state.out || undefined, force: state.replacesOut && state.out !== "" };
    const job = await submit({ kind: "fit", run_spec: state.spec, ...out });
    Object.assign(state, { fit: dated(job.id, of), earlier: undefined });
  });
}

/** Opens the fit that this stage shows, whichever run was open under Results. */
function review() {
  state.earlier = current(state.fit) ? undefined : dated(state.fit?.value ?? "");
  goTo(STAGE.results);
}

/** Round numbers for a logarithmic axis, however narrow. @param {number} low @param {number} high */
function roundTicks(low, high) {
  if (!(low > 0 && high > low)) return [];
  const round = (/** @type {number} */ from, /** @type {number} */ to, digits = [1, 2, 5]) => {
    const first = Math.floor(Math.log10(from));
    const powers = Array.from({ length: Math.log10(to) - first + 1 }, (_, n) => 10 ** (first + n));
    const all = powers.flatMap((power) => digits.map((digit) => digit * power));
    return all.filter((tick) => from <= tick && tick <= to);
  };
  if (high > 6 * low) return round(low, high, high > 300 * low ? [1] : undefined);
  const [step = low] = round((high - low) / 6, high - low);
  const first = Math.ceil(low / step);
  return Array.from({ length: high / step - first + 1 }, (_, n) => (first + n) * step);
}

/** A search tries several starts, so each line is the lowest error so far. @param {string} title @param {Step[]} steps */
function costPlot(title, steps) {
  const searches = [...new Set(steps.map(({ joints }) => joints.join()))];
  const lines = searches.map((search) => {
    let lowest = Infinity;
    const own = steps.filter((step) => step.joints.join() === search && step.rmse > 0);
    return own.map(({ rmse }) => (lowest = Math.min(lowest, rmse)));
  });
  const length = Math.max(0, ...lines.map((line) => line.length));
  const numbers = Array.from({ length }, (_, index) => index);
  const data = /** @type {uPlot.AlignedData} */ ([
    numbers,
    ...lines.map((line) => numbers.map((index) => line[index] ?? null)),
  ]);
  const label = (/** @type {string} */ search) => {
    const [first, ...others] = search.split(",");
    return others.length > 0 ? `${first} and ${others.length} more` : first || "the prop";
  };
  const unit = steps[0]?.of_efforts ? "effort RMSE (N·m or N)" : "position RMSE (rad or m)";
  /** @returns {[Omit<uPlot.Options, "width">, uPlot.AlignedData]} */
  const make = () => [
    {
      height: 300,
      scales: {
        x: { time: false, range: (_, __, last) => [0, Math.max(last, 2)] },
        y: { distr: 3, range: (_, low, high) => [low / 1.1, high * 1.1] },
      },
      axes: [
        axis("step", { size: 26, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000] }),
        axis(unit, {
          size: 66,
          splits: (_, __, low, high) => roundTicks(low, high),
          filter: (_, ticks) => ticks,
          values: (_, ticks) => ticks.map(short),
        }),
      ],
      series: [
        {},
        ...searches.map((search, index) => ({
          label: label(search),
          stroke: seriesColour(index),
          width: 2,
        })),
      ],
      legend: { live: false },
      cursor: { show: false },
    },
    data,
  ];
  const chart =
    length > 0 &&
    plot(`${title}: error by step`, `${state.fit?.value} ${searches.join(" ")}`, make, (old) =>
      old.setData(data),
    );
  return card(title, chart || hint(isBusy(watch()) ? "Not begun yet." : "Not reached."));
}

/** @param {Step[]} steps */
function costs(steps) {
  return h(
    "div.halves",
    {},
    costPlot(
      "Searching, on short windows",
      steps.filter((step) => !step.finishing),
    ),
    costPlot(
      "Choosing terms and finishing",
      steps.filter((step) => step.finishing),
    ),
  );
}

/** @param {import("./state.js").Watch} watch */
function standing({ job, progress, result, error }) {
  if (result)
    return h(
      "div.headline",
      {},
      h("div.grow", {}, verdict(result, Boolean(current(state.fit)))),
      button("Review the results", review, { class: current(state.fit) && "primary" }),
    );
  if (error?.code === "cancelled") return banner("plain", "Cancelled", "Nothing was written.");
  if (error) return card("The fit could not run", failure(error));
  const phase =
    job?.state === "queued"
      ? "Waiting for other jobs…"
      : (PHASES[progress.phase ?? "loading"] ?? "");
  const bar = h("progress", { "aria-label": "Progress of the fit", value: progress.done });
  const isOutdated = !current(state.fit) && "This fit was started before your last changes.";
  return h(
    "div.headline",
    {},
    h("div.grow", {}, banner("plain", phase, isOutdated, bar)),
    button("Cancel", () => acting.run(() => cancel(state.fit?.value ?? ""))),
  );
}

/** The last fit, unless it has ended in vain and the choices have changed since. */
function shown() {
  const latest = watch();
  return latest?.error && !current(state.fit) ? undefined : latest;
}

/** @type {import("./state.js").Stage} */
export const solveStage = {
  title: "Solve",
  purpose: "Fit on the training data. The result is a layer of its own; the asset stays as it is.",
  status() {
    const latest = watch();
    if (latest && isBusy(latest)) return ["", `${Math.round(100 * latest.progress.done)}% done`];
    if (!latest || !current(state.fit)) return ["", "Not solved yet"];
    if (latest.error)
      return latest.error.code === "cancelled" ? ["", "Cancelled"] : ["bad", "Failed"];
    return [latest.result.accepted ? "good" : "warn", "Done"];
  },
  view() {
    const latest = shown();
    const obstacle = isBusy(latest) ? undefined : OBSTACLES[checkState()];
    const out = textInput(state.out, (path) => edit(() => (state.out = path)), {
      placeholder: "A new folder in usdtune-runs",
    });
    return [
      obstacle &&
        h(
          "div.headline",
          {},
          h("div.grow", {}, banner("warn", "Check first", obstacle)),
          button("Go to Check", () => goTo(STAGE.check)),
        ),
      h(
        "section.card",
        {},
        h(
          "div.path",
          {},
          field("Output folder", out),
          startButton("Solve", solve, {
            class: latest?.result && current(state.fit) ? "" : "primary",
            disabled: Boolean(obstacle) || isBusy(latest),
          }),
        ),
        state.out !== "" &&
          checkbox(
            "Replace an earlier run in that folder",
            state.replacesOut,
            (checked) => edit(() => (state.replacesOut = checked)),
            { id: "force" },
          ),
        failure(acting.error),
      ),
      h("div", { role: "status" }, latest && standing(latest)),
      latest &&
        (isBusy(latest) || (current(state.fit) && latest.progress.steps.length > 0)) &&
        costs(latest.progress.steps),
    ];
  },
};
