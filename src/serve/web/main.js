// The frame around the six stages.

import { ask, connection, keepToken, takeToken } from "./api.js";
import { checkStage } from "./check.js";
import { controlLink } from "./controls.js";
import { dataStage } from "./data.js";
import { banner, button, card, field, h, patch, textInput } from "./dom.js";
import { standingsChanged } from "./edits.js";
import { DOCUMENTS, browse, dialogView, saveDialog } from "./files.js";
import { failure, findings } from "./findings.js";
import { parametersStage } from "./parameters.js";
import { resultsStage } from "./results.js";
import { robotStage } from "./robot.js";
import { solveStage } from "./solve.js";
import {
  Action,
  current,
  dated,
  drawWith,
  edit,
  emptySpec,
  filesChanged,
  goTo,
  redraw,
  server,
  sources,
  state,
} from "./state.js";

const STAGES = [robotStage, dataStage, parametersStage, checkStage, solveStage, resultsStage];

const opening = new Action();

/** @param {string} path */
function openSpec(path) {
  void opening.run(async () => {
    const { spec: opened, findings } = await ask({ ask: "open_spec", path });
    const { mapping, ...spec } = { ...emptySpec(), ...opened };
    Object.assign(state, { spec, specFile: path, drafts: {}, out: "", replacesOut: false });
    // A mapping belongs to its recording, so one that is added later does not inherit it.
    for (const source of sources()) source.mapping ??= mapping;
    state.notice = dated({ text: `Opened ${path}`, findings });
    filesChanged();
  });
}

function saveSpec() {
  const path = state.specFile.replace(/\.ya?ml$/i, ".json") || "run_spec.json";
  const edited = Object.keys(state.drafts).join(", ");
  const saved = (/** @type {string} */ file) => {
    state.specFile = file;
    const text = edited ? `Saved ${file}, without the edits to the joints` : `Saved ${file}`;
    state.notice = dated({ text, findings: [] });
  };
  const warning = () =>
    edited &&
    banner(
      "warn",
      `The edits to the joints of ${edited} are not saved`,
      h(
        "span",
        {},
        "They belong in a mapping file, and the run spec will lack them. First save them under ",
        controlLink("joints"),
        ".",
      ),
    );
  saveDialog({
    title: "Save the run spec",
    path,
    own: state.specFile,
    question: { ask: "save_spec", spec: state.spec },
    saved,
    more: warning,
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
      h("small.muted", { role: "status" }, current(state.notice)?.text),
      button("Open run spec…", () => browse("Run spec", DOCUMENTS, openSpec)),
      button("Save run spec…", saveSpec, { disabled: !isSavable }),
      button("Read the files again", filesChanged),
    ),
  );
}

function content() {
  const index = state.stage;
  const [stage = robotStage, before, next] = [STAGES[index], STAGES[index - 1], STAGES[index + 1]];
  const dismiss = () => edit(() => (opening.error = state.notice = undefined));
  const told = [...(opening.error ? [opening.error] : []), ...(state.notice?.value.findings ?? [])];
  return h(
    "main",
    {},
    h("header", {}, h("h2", { tabindex: -1 }, stage.title), h("span.muted", {}, stage.purpose)),
    connection.state === "down" && offline(),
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

const offline = () =>
  h(
    "div",
    { role: "alert" },
    banner(
      "warn",
      "The server does not answer",
      "The page keeps trying. A fit that is running goes on meanwhile.",
    ),
  );

/** @param {string} address */
const reconnect = (address) => keepToken(address) && location.reload();

function page() {
  if (connection.state === "locked")
    return alone(
      h(
        "div.stack",
        {},
        banner(
          "warn",
          "This page needs the server's token",
          "The server makes a new one each time it starts. Your choices on this page are kept.",
        ),
        field(
          "Address that the server printed",
          textInput("", reconnect, { placeholder: `${location.origin}/#token=…` }),
          "Paste all of it, and press Enter.",
        ),
      ),
    );
  const { value, error } = server();
  if (error) return alone(failure(error));
  if (!value) return connection.state === "down" ? alone(offline()) : [];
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

takeToken();
connection.changed = redraw;
// Pasting the address of a restarted server changes only the fragment.
addEventListener("hashchange", () => reconnect(location.hash));
// Another program may have changed the asset meanwhile.
addEventListener("focus", standingsChanged);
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
