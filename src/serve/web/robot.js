// Stage 1: the asset, and how to simulate it.

import {
  baseName,
  card,
  checkbox,
  counted,
  field,
  h,
  hint,
  numberInput,
  select,
  short,
  table,
  words,
} from "./dom.js";
import { pathField } from "./files.js";
import { failure, findings } from "./findings.js";
import { asset, edit, helpFor, namesOf, robot, setter, state } from "./state.js";

/** @type {Record<string, string>} */
const OWNERS = {
  drive: "drive",
  mjc_servo: "MuJoCo servo",
  mjc_motor: "MuJoCo motor",
  newton_actuator: "NewtonActuator",
};
const COLUMNS = {
  Stiffness: "joint_stiffness",
  Damping: "joint_damping",
  Friction: "joint_friction",
  Armature: "joint_armature",
};

/** @param {string} path */
function chooseStage(path) {
  edit(() => {
    // These name prims of the old stage.
    delete state.spec.stage_options.robot;
    delete state.spec.stage_options.variants;
    state.spec.stage = path;
  });
}

/** Sets with the same name and choices are selected together. @param {import("./state.js").Variant[]} variants */
function variantFields(variants) {
  const options = state.spec.stage_options;
  const sets = Map.groupBy(variants, ({ set }) => set);
  return [...sets].map(([set, members], index) => {
    const names = [...new Set(members.flatMap(({ choices }) => choices))];
    const chosen = options.variants?.[set] ?? "";
    const authored = chosen ? "As authored" : `As authored (${members[0]?.selection ?? "none"})`;
    const choose = (/** @type {string} */ name) => setter((options.variants ??= {}), set)(name);
    return field(
      `Variant: ${set}`,
      select([["", authored], ...names], chosen, choose, { id: index === 0 && "variant" }),
    );
  });
}

/** What the last stage that could be opened had to offer, so that controls stay while one loads. */
let offered = {
  stage: "",
  robots: /** @type {string[]} */ ([]),
  variants: /** @type {import("./state.js").Variant[]} */ ([]),
};

function settings() {
  const { stage, stage_options: options } = state.spec;
  const { value } = asset();
  if (value || offered.stage !== stage)
    offered = { stage, robots: value?.robots ?? [], variants: value?.variants ?? [] };
  const only =
    offered.robots.length > 1 ? "Choose one" : (offered.robots[0] ?? "The stage's only one");
  const robots = offered.robots.length > 1 ? offered.robots : [];
  const engine =
    robot() && !options.engine ? `From the asset (${robot()?.engine})` : "From the asset";
  const runtime = options.actuator_runtime ?? "auto";
  return card(
    "Asset",
    pathField("USD stage", stage, /\.usd[acz]?$/i, chooseStage, {
      id: "stage",
      placeholder: "robot.usda",
    }),
    h(
      "div.fields",
      {},
      field(
        "Articulation",
        select([["", only], ...robots], options.robot ?? "", setter(options, "robot"), {
          id: "robot",
        }),
      ),
      field(
        "Engine",
        select(
          [["", engine], ...namesOf("engines")],
          options.engine ?? "",
          setter(options, "engine"),
          { id: "engine" },
        ),
        helpFor("engines", options.engine ?? robot()?.engine) ??
          "The values are fitted to this engine's step",
      ),
      field(
        "Actuator runtime",
        select(
          namesOf("runtimes").map((name) => [name, words(name)]),
          runtime,
          setter(options, "actuator_runtime"),
          { id: "actuator-runtime" },
        ),
        helpFor("runtimes", runtime),
      ),
      field(
        "Time step (s)",
        numberInput(options.timestep, setter(options, "timestep"), {
          id: "timestep",
          min: 0,
          placeholder: robot() ? `The scene's (${short(robot()?.timestep)})` : "The scene's",
        }),
      ),
      variantFields(offered.variants),
    ),
    checkbox(
      "Read it as Isaac Lab does",
      options.isaac_lab ?? false,
      setter(options, "isaac_lab"),
      { id: "isaac-lab" },
    ),
  );
}

/** @param {import("./state.js").Robot} robot */
function joints({ joints, parameters }) {
  const values = new Map(parameters.map((p) => [`${p.param_type} ${p.name}`, p.value]));
  const rows = joints.map(({ name, unit, limits: [low, high], owner }) => [
    name,
    owner ? (OWNERS[owner] ?? owner) : "none",
    low === null && high === null ? "none" : `${short(low)} to ${short(high)} ${unit}`,
    ...Object.values(COLUMNS).map((kind) => short(values.get(`${kind} ${name}`))),
  ]);
  return table(
    ["Joint", "Controller", "#Limits", ...Object.keys(COLUMNS).map((name) => `#${name}`)],
    rows,
  );
}

function description() {
  const { value, error } = asset();
  const found = robot();
  if (!state.spec.stage) {
    return h(
      "section.card.empty",
      {},
      h("h3", {}, "Choose the robot's USD file"),
      hint(
        "Its joints will be listed here, as the engine reads them. Nothing in it changes until you apply a result.",
      ),
      hint(
        "No robot at hand? ",
        h("code", {}, "usdtune demo"),
        " unpacks an arm and its recordings.",
      ),
    );
  }
  return card(
    found?.path ?? baseName(state.spec.stage),
    !value && !error && hint("Reading the stage…"),
    found &&
      hint(
        `${counted(found.joints.length, "joint")}, ${counted(found.links, "link")}, ${short(found.mass)} kg. `,
        found.floating_base &&
          (found.joints.length > 0
            ? "Its floating base follows a recorded IMU or pose, and is held fixed without one. "
            : "It is a prop, which moves freely. "),
        "Values are as authored, in SI units.",
      ),
    failure(error),
    findings(value?.findings ?? []),
    found && joints(found),
  );
}

/** @type {import("./state.js").Stage} */
export const robotStage = {
  title: "Robot",
  purpose: "Choose the asset, and the engine that it will run in.",
  status() {
    const { value, error } = asset();
    if (!state.spec.stage) return ["", "No stage yet"];
    if (!value && !error) return ["", "Reading…"];
    const isSound = value?.robot && value.findings.every(({ severity }) => severity !== "error");
    return isSound
      ? ["good", `${baseName(state.spec.stage)}, ${value.robot?.engine}`]
      : ["bad", "Needs attention"];
  },
  view: () => [settings(), description()],
};
