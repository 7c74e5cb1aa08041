// The frame around the six stages.

import { ask, takeToken } from "./api.js";
import { checkStage } from "./check.js";
import { dataStage } from "./data.js";
import { banner, button, card, failure, findings, h, patch } from "./dom.js";
import { DOCUMENTS, browse, dialogView, saveDialog } from "./files.js";
import { parametersStage } from "./parameters.js";
import { resultsStage } from "./results.js";
import { robotStage } from "./robot.js";
import { solveStage } from "./solve.js";
import {
  Action,
  drawWith,
  edit,
  emptySpec,
  filesChanged,
  goTo,
  redraw,
  server,
  state,
} from "./state.js";

const STAGES = [robotStage, dataStage, parametersStage, checkStage, solveStage, resultsStage];

const opening = new Action();
/** What opening or saving a run spec has to tell. @type {{text: string, findings: import("./api.js").Finding[]}} */
let notice = { text: "", findings: [] };

/** @param {string} path */
function openSpec(path) {
  void opening.run(async () => {
    const { spec, findings } = await ask({ ask: "open_spec", path });
    Object.assign(state, { spec: { ...emptySpec(), ...spec }, specFile: path, drafts: {} });
    notice = { text: `Opened ${path}`, findings };
    filesChanged();
  });
}

function saveSpec() {
  const path = state.specFile.replace(/\.ya?ml$/i, ".json") || "run_spec.json";
  saveDialog("Save the run spec", path, { ask: "save_spec", spec: state.spec }, (saved) => {
    state.specFile = saved;
    notice = { text: `Saved ${saved}`, findings: [] };
  });
}

/** @param {import("./state.js").Stage} stage @param {number} index */
function stageButton(stage, index) {
  const [tone, line] = stage.status();
  const props = {
    type: "button",
    class: tone,
    "aria-current": index === state.stage && "step",
    onclick: () => goTo(index),
  };
  return h(
    "li",
    {},
    h(
      "button",
      props,
      h("span.numeral", { "aria-hidden": "true" }, index + 1),
      h("span", {}, h("strong", {}, stage.title), h("small", {}, line)),
    ),
  );
}

function sidebar() {
  const isSavable = state.spec.stage !== "" && state.spec.telemetry.length > 0;
  return h(
    "aside",
    {},
    h("h1", {}, "usdtune ", h("small.muted", {}, server().value?.tool_version)),
    h("nav", { "aria-label": "Stages" }, h("ol", {}, STAGES.map(stageButton))),
    h(
      "div.tools",
      {},
      h("small.muted", { role: "status" }, notice.text),
      button("Open run spec…", () => browse("Run spec", DOCUMENTS, openSpec)),
      button("Save run spec…", saveSpec, { disabled: !isSavable }),
      button("Read the files again", filesChanged),
    ),
  );
}

function content() {
  const index = state.stage;
  const [stage = robotStage, before, next] = [STAGES[index], STAGES[index - 1], STAGES[index + 1]];
  const dismiss = () => edit(() => ([opening.error, notice.findings] = [undefined, []]));
  const told = [...(opening.error ? [opening.error] : []), ...notice.findings];
  return h(
    "main",
    {},
    h("header", {}, h("h2", { tabindex: -1 }, stage.title), h("span.muted", {}, stage.purpose)),
    told.length > 0 &&
      card("The run spec", findings(told), h("div", {}, button("Dismiss", dismiss))),
    h("div.stack.stage", { key: stage.title }, stage.view()),
    h(
      "footer",
      {},
      before && button(`Back: ${before.title}`, () => goTo(index - 1)),
      h("span.grow"),
      next &&
        button(`Next: ${next.title}`, () => goTo(index + 1), {
          class: stage.status()[0] === "good" ? "primary" : "",
        }),
    ),
  );
}

/** @param {import("./dom.js").Child} message */
const alone = (message) => [h("main.alone", {}, h("h1", {}, "usdtune"), message)];

function page() {
  const noToken = banner(
    "warn",
    "This page needs the server's token",
    "Open the whole address that `usdtune serve` printed.",
  );
  if (!hasToken) return alone(noToken);
  const { value, error } = server();
  if (error) return alone(error.code === "token" ? noToken : failure(error));
  if (!value) return [];
  if (value.roots.length === 0) {
    return alone(
      banner(
        "warn",
        "The server has no root, so it touches no file",
        "Start it again with --root and the folder that holds your robot.",
      ),
    );
  }
  return [sidebar(), content(), dialogView()];
}

const hasToken = takeToken();
// Pasting the address of a restarted server changes only the fragment.
addEventListener("hashchange", () => location.reload());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);

drawWith(() => {
  const focused = document.activeElement;
  const around = focused?.closest("dialog, section");
  patch(document.getElementById("app") ?? document.body, page());
  const dialog = document.querySelector("dialog");
  if (dialog && !dialog.open && !dialog.dataset.wasShown) {
    dialog.dataset.wasShown = "true";
    dialog.showModal();
  }
  // Someone who removes a row by keyboard goes on from where it was, not from the page's top.
  if (focused && !focused.isConnected && around instanceof HTMLElement && around.isConnected) {
    around.tabIndex = -1;
    around.focus({ preventScroll: true });
  }
});
