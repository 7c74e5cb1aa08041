// The server's advice names command-line options. Here each becomes a link to the page's own control.

import { h } from "./dom.js";
import { STAGE, goTo } from "./state.js";

/**
 * By option: the control's name, and its stage unless it is in the open dialog. Its element has the
 * option's name as its id.
 * @type {Record<string, [string, number?]>}
 */
const CONTROLS = {
  stage: ["USD stage", STAGE.robot],
  robot: ["Articulation", STAGE.robot],
  variant: ["Variant", STAGE.robot],
  engine: ["Engine", STAGE.robot],
  "actuator-runtime": ["Actuator runtime", STAGE.robot],
  timestep: ["Time step", STAGE.robot],
  "isaac-lab": ["Read it as Isaac Lab does", STAGE.robot],
  holdout: ["a recording whose Use is Holdout", STAGE.data],
  joints: ["the table of joints", STAGE.data],
  mapping: ["The mapping as text", STAGE.data],
  "torque-semantics": ["Recorded efforts", STAGE.data],
  feedforward: ["Firmware feedforward", STAGE.data],
  gains: ["Declare gains", STAGE.data],
  payload: ["Declare a payload", STAGE.data],
  gravity: ["Gravity", STAGE.data],
  contact: ["Contact", STAGE.data],
  "no-contact": ["Contact, set to Without", STAGE.data],
  "effort-commands": ["Commands to motors are efforts", STAGE.data],
  "held-by": ["Held by", STAGE.data],
  "imu-position": ["Accelerometer's place", STAGE.data],
  "fixed-base": ["Hold the base still", STAGE.data],
  recipe: ["Recipe", STAGE.parameters],
  select: ["Selection", STAGE.parameters],
  optimizer: ["Optimizer", STAGE.parameters],
  promote: ["Add a NewtonActuator", STAGE.parameters],
  force: ["Replace an earlier run", STAGE.solve],
  layer: ["Layer"],
  "allow-no-holdout": ["Apply although no data was held out"],
  into: ["Your file"],
};

/** @param {string} option */
function reveal(option) {
  const stage = CONTROLS[option]?.[1];
  if (stage !== undefined) {
    document.querySelector("dialog")?.close();
    goTo(stage);
  }
  requestAnimationFrame(() => {
    const control = document.getElementById(option.replace(/^no-/, ""));
    control?.closest("details")?.setAttribute("open", "");
    control?.scrollIntoView({ block: "center" });
    control?.focus({ preventScroll: true });
  });
}

/** @param {string} option Without its dashes. */
export function controlLink(option) {
  const onclick = (/** @type {Event} */ event) => {
    event.preventDefault();
    reveal(option);
  };
  const name = CONTROLS[option]?.[0];
  return name ? h("a", { href: `#${option}`, onclick }, name) : h("code", {}, `--${option}`);
}

/** An option, with the verb before it and the placeholder after it that suit only a command line. */
const OPTION =
  /(?:\b(?:pass|give|add) (?=--))?(?<![\w/-])--([a-z][a-z-]*)(?: (?:\[GLOB=\]|GLOB=)?(?:KP|0),KD| LINK\b| X,Y,Z)?/g;

/** `text`, with a link in place of each option. @param {string} text @returns {import("./dom.js").Child[]} */
export function linked(text) {
  const spelled = text
    .replace("set `force` to replace an earlier run", "pass --force")
    .replace(", and pass it with --mapping:", ", and paste it into --mapping:");
  const parts = [];
  let done = 0;
  for (const { 0: whole, 1: option = "", index } of spelled.matchAll(OPTION)) {
    if (!Object.hasOwn(CONTROLS, option)) continue;
    parts.push(
      spelled.slice(done, index),
      whole.startsWith("--") ? "" : "use ",
      controlLink(option),
    );
    done = index + whole.length;
  }
  return [...parts, spelled.slice(done)];
}
