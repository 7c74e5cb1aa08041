// How the recordings were made: what the robot's controller did, what it carried and how it was held.

import {
  button,
  card,
  checkbox,
  field,
  h,
  numberInput,
  select,
  table,
  textInput,
  words,
} from "./dom.js";
import { edit, helpFor, namesOf, preview, robot, setter, sources, state } from "./state.js";

/** What was declared and not filled in. */
export function lackOfConditions() {
  const { gains = [], payloads = [] } = state.spec.conditions;
  if (gains.some((own) => own.stiffness === undefined || own.damping === undefined))
    return "Fill in the declared gains under Data, or remove them.";
  if (payloads.some((own) => !own.link || own.mass === undefined))
    return "Fill in the declared payload under Data, or remove it.";
  return undefined;
}

/** @param {string} name @returns {[string, string]} */
const labelled = (name) => [name, words(name)];

const links = () =>
  (robot()?.parameters ?? []).filter((p) => p.param_type === "link_mass").map(({ name }) => name);

/**
 * Three numbers in one field. Anything else leaves the value as it was.
 * @param {number[] | undefined} vector @param {(vector: number[] | undefined) => void} set
 * @param {import("./dom.js").Props} props
 */
function vectorInput(vector, set, props) {
  const parse = (/** @type {string} */ text) => {
    const numbers = text.split(/[\s,]+/).map(Number);
    set(
      text === ""
        ? undefined
        : numbers.length === 3 && numbers.every(Number.isFinite)
          ? numbers
          : vector,
    );
  };
  return textInput(vector?.join(", "), parse, props);
}

/** @param {unknown[]} list @param {number} index @param {string} what */
const removeButton = (list, index, what) =>
  button("Remove", () => edit(() => list.splice(index, 1)), {
    class: "link",
    "aria-label": `Remove ${what} ${index + 1}`,
  });

/** @param {string} label @param {unknown} value */
const required = (label, value) => ({
  "aria-label": label,
  "aria-invalid": String(value === undefined || value === ""),
  min: 0,
});

function gainsTable() {
  const gains = state.spec.conditions.gains ?? [];
  const rows = gains.map((entry, index) => [
    textInput(entry.joints, (joints) => edit(() => (entry.joints = joints || "*")), {
      "aria-label": `Joints of gains ${index + 1}`,
    }),
    numberInput(
      entry.stiffness,
      setter(entry, "stiffness"),
      required(`Stiffness of gains ${index + 1}`, entry.stiffness),
    ),
    numberInput(
      entry.damping,
      setter(entry, "damping"),
      required(`Damping of gains ${index + 1}`, entry.damping),
    ),
    removeButton(gains, index, "gains"),
  ]);
  return (
    rows.length > 0 &&
    table(["Joints", "Stiffness (N·m/rad or N/m)", "Damping (N·m·s/rad or N·s/m)", ""], rows)
  );
}

function payloadsTable() {
  const payloads = state.spec.conditions.payloads ?? [];
  const rows = payloads.map((entry, index) => [
    select(
      links(),
      entry.link,
      setter(entry, "link"),
      required(`Link of payload ${index + 1}`, entry.link),
    ),
    numberInput(
      entry.mass,
      setter(entry, "mass"),
      required(`Mass of payload ${index + 1}`, entry.mass),
    ),
    vectorInput(entry.position, setter(entry, "position"), {
      "aria-label": `Place of payload ${index + 1}`,
      placeholder: "0, 0, 0",
    }),
    removeButton(payloads, index, "payload"),
  ]);
  return rows.length > 0 && table(["Carried by", "Mass (kg)", "Place in that link (m)", ""], rows);
}

function baseFields() {
  const { conditions } = state.spec;
  const hasImu = sources().some((own) => preview(own).value?.motion?.signals.includes("an IMU"));
  const contact = { "": undefined, with: true, without: false };
  const setContact = (/** @type {string} */ choice) =>
    edit(() => (conditions.contact = contact[/** @type {keyof contact} */ (choice)]));
  return h(
    "details",
    { open: hasImu },
    h(
      "summary",
      {},
      hasImu ? "The base follows the recorded IMU" : "Mounting, a moving base and contact",
    ),
    h(
      "div.fields",
      {},
      field(
        "Held by",
        select(
          [["", "The base"], ...links()],
          conditions.held_by ?? "",
          setter(conditions, "held_by"),
          { id: "held-by" },
        ),
        "The link that ropes or a clamp held",
      ),
      field(
        "Accelerometer's place (m)",
        vectorInput(conditions.imu_position, setter(conditions, "imu_position"), {
          id: "imu-position",
          placeholder: "0, 0, 0",
        }),
        "In the frame of its link",
      ),
      field(
        "Gravity (m/s²)",
        vectorInput(conditions.gravity, setter(conditions, "gravity"), {
          id: "gravity",
          placeholder: "As in the stage",
        }),
        "In the base's frame, for another mounting",
      ),
      field(
        "Contact",
        select(
          [
            ["", "As the recipe says"],
            ["with", "With"],
            ["without", "Without"],
          ],
          conditions.contact === undefined ? "" : conditions.contact ? "with" : "without",
          setContact,
          { id: "contact" },
        ),
        "With the stage's floor and tables",
      ),
    ),
    checkbox(
      "Hold the base still, whatever was recorded of it",
      conditions.fixed_base ?? false,
      setter(conditions, "fixed_base"),
      { id: "fixed-base" },
    ),
  );
}

export function conditionsCard() {
  const { spec } = state;
  const { conditions } = spec;
  const declareGains = () => edit(() => (conditions.gains ??= []).push({ joints: "*" }));
  const declarePayload = () =>
    edit(() => (conditions.payloads ??= []).push({ link: links().at(-1) ?? "" }));
  return card(
    "How it was recorded",
    h(
      "div.fields",
      {},
      field(
        "Recorded efforts",
        select(
          [["", "Not used"], ...namesOf("torque_semantics").map(labelled)],
          conditions.torque_semantics ?? "",
          setter(conditions, "torque_semantics"),
          { id: "torque-semantics" },
        ),
        helpFor("torque_semantics", conditions.torque_semantics) ??
          "Unless a mapping says what they mean",
      ),
      field(
        "Firmware feedforward",
        select(
          namesOf("feedforwards").map(labelled),
          conditions.feedforward ?? "none",
          setter(conditions, "feedforward"),
          { id: "feedforward" },
        ),
        helpFor("feedforwards", conditions.feedforward),
      ),
      field(
        "Share held out",
        numberInput(spec.holdout_fraction, setter(spec, "holdout_fraction"), {
          min: 0,
          max: 0.9,
          placeholder: "0.2",
        }),
        "From the end, when nothing else is for validation",
      ),
    ),
    checkbox(
      "Commands to motors are efforts",
      conditions.effort_commands ?? false,
      setter(conditions, "effort_commands"),
      { id: "effort-commands" },
    ),
    gainsTable(),
    payloadsTable(),
    h(
      "div.row",
      {},
      button("Declare gains", declareGains, { id: "gains" }),
      button("Declare a payload", declarePayload, { id: "payload" }),
      h(
        "span.muted",
        {},
        "If the robot ran with other gains than the asset has, or carried a load.",
      ),
    ),
    baseFields(),
  );
}
