// What the user has chosen, and what the server has said about it.
//
// Whatever follows from the choices is kept with those that it was made for, and is read only through
// `current`. So no edit has anything to clear, and nothing stale can pass for the present result.

import { ask, findingOf, hasEnded, insist, pause } from "./api.js";

/**
 * @typedef {import("./api.js").Finding} Finding
 * @typedef {import("./api.js").Job} Job
 * @typedef {{name: string, role: string, start: number, end: number, weight?: number}} Chunk
 * @typedef {{path: string, mapping?: string, chunks?: Chunk[], episodes?: number[], [more: string]: any}} Source
 * @typedef {{param_type: string, prims?: string, component?: string, tied?: boolean, min?: number, max?: number}} Selection
 *
 * @typedef {object} Conditions
 * @property {string} [torque_semantics]
 * @property {string} [feedforward]
 * @property {{joints: string, stiffness?: number, damping?: number}[]} [gains]
 * @property {{link: string, mass?: number, position?: number[]}[]} [payloads]
 * @property {number[]} [gravity]
 * @property {number[]} [imu_position]
 * @property {string} [held_by]
 * @property {boolean} [fixed_base]
 * @property {boolean} [effort_commands]
 * @property {boolean} [contact]
 *
 * @typedef {object} Spec A run spec. Fields that the page has no control for pass through.
 * @property {1} schema_version
 * @property {string} stage
 * @property {{robot?: string, engine?: string, actuator_runtime?: string, timestep?: number, isaac_lab?: boolean, variants?: Record<string, string>}} stage_options
 * @property {Source[]} telemetry
 * @property {Source[]} holdout
 * @property {number} [holdout_fraction]
 * @property {Conditions} conditions
 * @property {string} [recipe]
 * @property {Selection[]} [select]
 * @property {object} [residuals]
 * @property {{optimizer?: string, max_iterations?: number, seed?: number, promote?: boolean}} solver
 *
 * @typedef {{param_type: string, component: string, name: string, prim: string, unit: string, value: number | null, needs_promotion: boolean, obstacle: string | null}} Parameter
 * @typedef {{name: string, unit: string, limits: (number | null)[], owner: string | null}} Joint
 * @typedef {{path: string, engine: string, timestep: number, floating_base: boolean, links: number, mass: number, joints: Joint[], parameters: Parameter[]}} Robot
 * @typedef {{prim: string, set: string, selection: string | null, choices: string[]}} Variant
 * @typedef {{name: string, position: (number | null)[]}} Trace
 * @typedef {{seconds: number, rate_hz: number, undrawn_episodes: number, signals: string[], time: number[], joints: Trace[], bodies: {name: string, place: (number | null)[][]}[]}} Motion
 * @typedef {{names: [string, string | null][], suggested?: Record<string, string>, findings: Finding[], motion?: Motion}} Preview
 * @typedef {{name: string, help: string | null}} Choice
 * @typedef {Record<"engines" | "runtimes" | "optimizers" | "feedforwards" | "torque_semantics" | "parameter_types" | "terms" | "recipes", Choice[]>} Choices
 *
 * @typedef {object} Stage One of the six.
 * @property {string} title
 * @property {string} purpose
 * @property {() => [string, string]} status A tone, and a line for the list of stages.
 * @property {() => import("./dom.js").Child[]} view
 */

/**
 * Neither while the answer is on its way.
 * @template T
 * @typedef {{value?: T, error?: Finding, isOld?: boolean}} Answer
 */

/**
 * Something, and the choices that it was made for.
 * @template T
 * @typedef {{value: T, of: string} | undefined} Dated
 */

const KEPT = "usdtune state";

/** @returns {Spec} */
export const emptySpec = () => ({
  schema_version: 1,
  stage: "",
  recipe: "auto",
  stage_options: {},
  telemetry: [],
  holdout: [],
  conditions: {},
  solver: {},
});

/** It outlasts a reload of the page. */
export const state = {
  stage: 0,
  spec: emptySpec(),
  specFile: "",
  /** The text of mappings that are edited and not yet saved, by recording. @type {Record<string, string>} */
  drafts: {},
  /** Counts the saves of mappings. One that replaces its file is an edit that the spec does not show. */
  savedMappings: 0,
  /** Counts the changes to files that a check may have read. */
  revision: 0,
  /** By recording, its chunks as long as the training ones are only what validation left over. @type {Record<string, string>} */
  leftOver: {},
  out: "",
  replacesOut: false,
  /** The ids of the last check and the last fit. @type {Dated<string>} */
  check: undefined,
  /** @type {Dated<string>} */
  fit: undefined,
  /** The earlier run that was opened under Results. @type {Dated<string>} */
  earlier: undefined,
  /** What opening or saving a run spec has to tell. @type {Dated<{text: string, findings: Finding[]}>} */
  notice: undefined,
};
Object.assign(state, JSON.parse(sessionStorage.getItem(KEPT) ?? "{}"));

/** Changes with every edit. */
export const choicesMade = () => JSON.stringify([state.spec, state.drafts, state.savedMappings]);

/** @template T @param {T} value @returns {Dated<T>} */
export const dated = (value, of = choicesMade()) => ({ value, of });

/** Nothing, unless the choices are still those that it was made for. @template T @param {Dated<T>} kept */
export const current = (kept, of = choicesMade()) => (kept?.of === of ? kept.value : undefined);

/** The stages, by their places. */
export const STAGE = { robot: 0, data: 1, parameters: 2, check: 3, solve: 4, results: 5 };

let draw = () => {};
let isDue = false;

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
  redraw();
}

export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    sessionStorage.setItem(KEPT, JSON.stringify(state));
    draw();
  });
}

/** @param {() => unknown} change */
export function edit(change) {
  change();
  redraw();
}

/**
 * A handler that sets one field. An empty value removes it, so that its default holds.
 * @template {object} T
 * @param {T} object @param {keyof T} key
 */
export const setter = (object, key) => (/** @type {any} */ value) =>
  edit(() => {
    if (value === "" || value === undefined || value === false) delete object[key];
    else object[key] = value;
  });

/** @param {number} stage */
function show(stage) {
  edit(() => (state.stage = stage));
  queueMicrotask(() => {
    scrollTo(0, 0);
    document.querySelector("h2")?.focus({ preventScroll: true });
  });
}

/** The browser's Back button returns from there. @param {number} stage */
export function goTo(stage) {
  if (stage !== state.stage) {
    history.replaceState({ stage: state.stage }, "");
    history.pushState({ stage }, "");
  }
  show(stage);
}

addEventListener("popstate", (event) => event.state && show(event.state.stage));

/** @type {Map<string, Answer<any>>} */
const answers = new Map();

/** @param {string} key @param {() => Promise<unknown>} load */
export function remembered(key, load) {
  const known = answers.get(key);
  if (known && !known.isOld) return known;
  /** @type {Answer<any>} */
  const answer = { ...known, isOld: false };
  answers.set(key, answer);
  load()
    .then(
      (value) => Object.assign(answer, { value, error: undefined }),
      (thrown) => Object.assign(answer, { value: undefined, error: findingOf(thrown) }),
    )
    .finally(redraw);
  return answer;
}

/** Asks again. Until then the old answers stand, so that nothing flickers. @param {(key: string) => boolean} picks */
export function refresh(picks) {
  for (const [key, answer] of answers) if (picks(key)) answer.isOld = true;
  redraw();
}

/** @param {string} key */
export const forget = (key) => answers.delete(key);

/** @param {{ask: string, [name: string]: unknown}} question */
export const answerTo = (question) => remembered(JSON.stringify(question), () => ask(question));

/** Makes the check stale, and has every file read again. */
export function filesChanged() {
  for (const key of answers.keys()) if (key.startsWith("{")) answers.delete(key);
  edit(() => state.revision++);
}

/** @returns {Answer<{tool_version: string, roots: string[]}>} */
export const server = () => remembered("server", () => insist("/api/v1/server"));

/** @returns {Answer<Choices>} */
export const choices = () => remembered("choices", () => ask({ ask: "choices" }));

/** @param {keyof Choices} kind */
export const namesOf = (kind) => (choices().value?.[kind] ?? []).map(({ name }) => name);

/** @param {keyof Choices} kind @param {string | undefined} name */
export const helpFor = (kind, name) => choices().value?.[kind].find((c) => c.name === name)?.help;

/** @returns {Answer<{robots: string[], variants: Variant[], robot: Robot | null, findings: Finding[]}>} */
export function asset() {
  const { stage, stage_options: options } = state.spec;
  return stage ? answerTo({ ask: "stage", stage, options }) : {};
}

export const robot = () => asset().value?.robot ?? undefined;

export const sources = () => [...state.spec.telemetry, ...state.spec.holdout];

/** @param {Source} source @returns {Answer<Preview>} */
export function preview(source) {
  if (!robot()) return {};
  const { stage, stage_options: options } = state.spec;
  const { path, mapping, episodes, command_alignment_seconds } = source;
  const read = { path, mapping, episodes, command_alignment_seconds };
  return answerTo({ ask: "telemetry", stage, options, source: read });
}

/** @typedef {{job?: Job, progress: import("./api.js").Progress, result?: any, error?: Finding}} Watch */

/** @type {Map<string, Watch>} */
const watches = new Map();

/** Follows a job until it ends. A job that is done comes with its result. @param {string} id */
export function watched(id) {
  const known = watches.get(id);
  if (known) return known;
  /** @type {Watch} */
  const watch = { progress: { phase: null, done: 0, steps: [] } };
  watches.set(id, watch);
  follow(`/api/v1/jobs/${id}`, watch)
    .catch((thrown) => (watch.error = findingOf(thrown)))
    .finally(redraw);
  return watch;
}

/** @param {string} address @param {Watch} watch */
async function follow(address, watch) {
  for (;;) {
    /** @type {Job} */
    const job = await insist(address);
    const seen = watch.progress.steps;
    const progress = await insist(`${address}/progress?after=${seen.length}`);
    const result = job.state === "done" ? await insist(`${address}/result`) : undefined;
    progress.steps = [...seen, ...progress.steps];
    Object.assign(watch, { job, progress, result, error: job.error ?? undefined });
    if (hasEnded(job)) return refresh((key) => /^(jobs|{"ask":"(runs|standing|export)")/.test(key));
    redraw();
    await pause();
  }
}

/** @param {Watch | undefined} watch */
export const isBusy = (watch) => watch !== undefined && !watch.error && !watch.result;

/** @param {string} id */
export const cancel = (id) => insist(`/api/v1/jobs/${id}/cancel`, {});

/** Something that the user starts, and that may be refused. */
export class Action {
  isBusy = false;
  /** @type {Finding | undefined} */
  error = undefined;

  /** @param {() => Promise<unknown>} work */
  async run(work) {
    if (this.isBusy) return;
    edit(() => Object.assign(this, { isBusy: true, error: undefined }));
    try {
      await work();
    } catch (thrown) {
      this.error = findingOf(thrown);
    }
    edit(() => (this.isBusy = false));
  }
}
