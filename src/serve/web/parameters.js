// Stage 3: what to fit, and within which bounds.

import { linked } from "./controls.js";
import {
  badge,
  button,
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
  textInput,
  words,
} from "./dom.js";
import { DOCUMENTS, browse } from "./files.js";
import { failure } from "./findings.js";
import { answerTo, choices, edit, helpFor, namesOf, robot, setter, state } from "./state.js";

/** @typedef {import("./state.js").Selection} Selection */

/** What a run spec means that names none. */
const IMPLIED_RECIPE = "drive_calibration_inair";

const recipeName = () => state.spec.recipe ?? IMPLIED_RECIPE;

/** @returns {import("./state.js").Answer<{select: Selection[], chooses_terms?: boolean}>} */
const recipe = () => answerTo({ ask: "recipe", name: recipeName() });

const isEdited = () => Boolean(state.spec.select?.length);

const selections = () => (isEdited() ? state.spec.select : recipe().value?.select) ?? [];

/** The first edit makes the recipe's selection the spec's own. @param {(own: Selection[]) => unknown} change */
function editSelections(change) {
  state.spec.select = structuredClone(selections());
  const own = state.spec.select;
  edit(() => change(own));
}

/** @param {string} name */
function chooseRecipe(name) {
  edit(() => {
    state.spec.recipe = name;
    delete state.spec.select;
    delete state.spec.residuals;
  });
}

/** The check has the last word; this only previews a pattern. @param {string} pattern */
function globTest(pattern) {
  const source = pattern
    .replace(/[.+^${}()|\\]/g, "\\$&")
    .replaceAll("[!", "[^")
    .replaceAll("?", ".")
    .replace(/\*+/g, ".*");
  try {
    const expression = new RegExp(`^${source}$`);
    return (/** @type {string} */ name) => name === pattern || expression.test(name);
  } catch {
    return (/** @type {string} */ name) => name === pattern;
  }
}

/** @param {Selection} selection */
function matches({ param_type, component, prims }) {
  const fits = globTest(prims ?? "*");
  return (robot()?.parameters ?? []).filter(
    (p) =>
      p.param_type === param_type &&
      (!component || p.component === component) &&
      (fits(p.name) || fits(p.prim)),
  );
}

/** @param {Selection} selection */
function authored(selection) {
  const all = matches(selection);
  const usable = all.filter(({ obstacle }) => !obstacle);
  if (!robot()) return "";
  if (all.length === 0) return badge("bad", "Matches nothing");
  if (usable.length === 0) return h("span.muted", {}, linked(`Not available: ${all[0]?.obstacle}`));
  if (!state.spec.solver.promote && usable.every((p) => p.needs_promotion))
    return h("span", {}, linked("Needs --promote"));
  if ((selection.min ?? -Infinity) >= (selection.max ?? Infinity))
    return badge("bad", "The bounds leave no room");
  const values = usable.flatMap(({ value }) => value ?? []);
  const [low, high] = [Math.min(...values), Math.max(...values)].map(short);
  const units = [...new Set(usable.map(({ unit }) => unit))].join(" or ");
  const range =
    values.length === 0
      ? `unlimited, in ${units}`
      : `${low === high ? low : `${low} to ${high}`} ${units}`;
  return h("span", {}, `${range} `, h("small.muted.whole", {}, counted(usable.length, "value")));
}

/** @param {Selection} selection @param {number} index */
function selectionRow(selection, index) {
  const set = (/** @type {keyof Selection} */ key) => (/** @type {unknown} */ value) =>
    editSelections((own) => setter(own[index] ?? selection, key)(value));
  const retype = (/** @type {string} */ name) => {
    const [param_type = "", component] = name.split(".");
    // Bounds in one unit mean nothing in another.
    editSelections(
      (own) =>
        (own[index] = { param_type, component, prims: selection.prims, tied: selection.tied }),
    );
  };
  const types = namesOf("parameter_types").flatMap((type) => {
    const parts = new Set(matches({ param_type: type }).map(({ component }) => component));
    return [type, ...[...parts].filter(Boolean).map((part) => `${type}.${part}`)];
  });
  const type = [selection.param_type, selection.component].filter(Boolean).join(".");
  const named = (/** @type {string} */ what) => ({
    "aria-label": `${what} of selection ${index + 1}`,
  });
  return [
    select(
      types.map((name) => [name, words(name).replace(".", ": ")]),
      type,
      retype,
      named("Parameter"),
    ),
    textInput(selection.prims, set("prims"), {
      ...named("Prims"),
      placeholder: "All",
      list: type.startsWith("link") ? "links" : "joints",
      class: "narrow",
    }),
    numberInput(selection.min, set("min"), { ...named("Minimum"), placeholder: "Auto" }),
    numberInput(selection.max, set("max"), { ...named("Maximum"), placeholder: "Auto" }),
    checkbox(`Tie selection ${index + 1}`, selection.tied ?? false, set("tied"), {
      isLabelHidden: true,
    }),
    authored(selection),
    button("Remove", () => editSelections((own) => own.splice(index, 1)), {
      class: "link",
      "aria-label": `Remove selection ${index + 1}`,
      disabled: selections().length === 1,
    }),
  ];
}

/** @param {string} id @param {string} param_type */
const suggestions = (id, param_type) =>
  h(
    "datalist",
    { id },
    matches({ param_type }).map(({ name }) => h("option", { value: name })),
  );

function selectionsCard() {
  const unused = namesOf("parameter_types").find((type) =>
    selections().every((s) => s.param_type !== type),
  );
  const add = () => editSelections((own) => own.push({ param_type: unused ?? "joint_friction" }));
  const rule = isEdited()
    ? "Edited: exactly these are fitted, and no other term is added. Where two rows name one value, the later holds."
    : recipe().value?.chooses_terms
      ? "The fit starts from these, and adds masses, offsets, a delay and other terms where they predict the data better."
      : "As the recipe has it. What the robot or the data cannot support is left out.";
  return card(
    "Selection",
    table(
      ["Parameter", "Joints or links", "Minimum", "Maximum", "Tied", "As authored", ""],
      selections().map(selectionRow),
    ),
    h(
      "div.row",
      {},
      button("Add parameter", add, { id: "select" }),
      h("span.muted.grow", {}, rule),
      isEdited() && button("Back to the recipe", () => edit(() => delete state.spec.select)),
    ),
    suggestions("joints", "joint_friction"),
    suggestions("links", "link_mass"),
  );
}

function recipeCard() {
  const recipes = (choices().value?.recipes ?? []).map(
    ({ name }) => /** @type {[string, string]} */ ([name, words(name)]),
  );
  return card(
    "Recipe",
    h(
      "div.row",
      {},
      select(recipes, recipeName(), chooseRecipe, { "aria-label": "Recipe", id: "recipe" }),
      h("span.muted.grow", {}, helpFor("recipes", recipeName())),
      button("From a file…", () => browse("Recipe", DOCUMENTS, chooseRecipe)),
    ),
    failure(recipe().error),
  );
}

function solverCard() {
  const { solver } = state.spec;
  const optimizer = solver.optimizer ?? "auto";
  return card(
    "Search",
    h(
      "div.fields",
      {},
      field(
        "Optimizer",
        select(
          namesOf("optimizers").map((name) => [name, words(name)]),
          optimizer,
          setter(solver, "optimizer"),
          { id: "optimizer" },
        ),
        helpFor("optimizers", optimizer),
      ),
      field(
        "Iterations",
        numberInput(solver.max_iterations, setter(solver, "max_iterations"), {
          min: 1,
          step: 1,
          placeholder: "30",
        }),
        "At most, for each stage of the search",
      ),
      field(
        "Seed",
        numberInput(solver.seed, setter(solver, "seed"), { min: 0, step: 1, placeholder: "0" }),
      ),
    ),
    checkbox(
      "Add a NewtonActuator where a delay, integral gain or motor needs one",
      solver.promote ?? false,
      setter(solver, "promote"),
      { id: "promote" },
    ),
  );
}

/** @type {import("./state.js").Stage} */
export const parametersStage = {
  title: "Parameters",
  purpose: "Start from a recipe, then narrow or bound what is fitted. Numbers are in SI units.",
  status() {
    if (recipe().error) return ["bad", "Needs attention"];
    return [
      robot() ? "good" : "",
      isEdited() ? counted(selections().length, "selection") : words(recipeName()),
    ];
  },
  view: () => [
    recipeCard(),
    selections().length > 0 ? selectionsCard() : hint("Reading the recipe…"),
    solverCard(),
  ],
};
