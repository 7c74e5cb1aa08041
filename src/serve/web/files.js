// Dialogs, and choosing and saving files beneath the server's roots.

import { request } from "./api.js";
import { button, checkbox, field, h, hint, textInput } from "./dom.js";
import { failure } from "./findings.js";
import { Action, answerTo, edit, forget, server } from "./state.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {{title: string, view: () => Child[]} | undefined} */
let dialog;

/** @param {string} title @param {() => Child[]} view */
export const openDialog = (title, view) => edit(() => (dialog = { title, view }));

/** The browser gives focus back to what opened it. */
export const closeDialog = () => document.querySelector("dialog")?.close();

export function dialogView() {
  const onclose = () => edit(() => (dialog = undefined));
  return (
    dialog &&
    h(
      "dialog",
      { onclose, "aria-label": dialog.title },
      h("h3", {}, dialog.title),
      ...dialog.view(),
    )
  );
}

/** @param {...Child} buttons */
export const dialogButtons = (...buttons) =>
  h("div.row.end", {}, button("Cancel", closeDialog), buttons);

let lastFolder = ".";

/**
 * @param {string} title
 * @param {RegExp} names The files to offer.
 * @param {(path: string) => void} choose
 */
export function browse(title, names, choose, takesFolders = false) {
  const question = () => ({ ask: "folder", path: lastFolder });
  const enter = (/** @type {string} */ path) => {
    edit(() => (lastFolder = path));
    forget(JSON.stringify(question()));
    /** @type {HTMLElement | null} */ (document.querySelector("dialog .entries"))?.focus();
  };
  const take = (/** @type {string} */ path) => {
    closeDialog();
    choose(path);
  };
  enter(lastFolder);
  openDialog(title, () => {
    /** @type {import("./state.js").Answer<{path: string, parent: string | null, is_cut_short: boolean, entries: {name: string, path: string, is_folder: boolean}[]}>} */
    const { value, error } = answerTo(question());
    const roots = server().value?.roots ?? [];
    const offered = (value?.entries ?? []).filter(
      (entry) => entry.is_folder || names.test(entry.name),
    );
    const parent = value?.parent;
    const entries = [
      ...(parent ? [button("../", () => enter(parent), { "aria-label": "Up one folder" })] : []),
      ...offered.map(({ name, path, is_folder }) =>
        is_folder
          ? button(`${name}/`, () => enter(path))
          : button(name, () => take(path), { class: "file" }),
      ),
    ];
    return [
      h(
        "div.row",
        {},
        roots.map((root) => button(root, () => enter(root), { class: "link" })),
      ),
      h("code.muted", {}, value?.path === "." ? "" : value?.path),
      h("div.entries", { tabindex: -1, onkeydown: moveWithArrows }, entries),
      value && offered.length === 0 && hint("Nothing of that kind is here."),
      value?.is_cut_short && hint("This folder is too large to list whole. Type the path instead."),
      failure(error),
      dialogButtons(takesFolders && value && button("Use this folder", () => take(value.path))),
    ];
  });
}

/** @param {KeyboardEvent} event */
function moveWithArrows(event) {
  const [list, from] = /** @type {Element[]} */ ([event.currentTarget, event.target]);
  const below = from === list ? list?.firstElementChild : from?.nextElementSibling;
  const to = { ArrowDown: below, ArrowUp: from === list ? null : from?.previousElementSibling }[
    event.key
  ];
  if (to instanceof HTMLElement) {
    event.preventDefault();
    to.focus();
  }
}

/**
 * A path that can be typed or browsed for.
 * @param {string} label @param {string | undefined} path @param {RegExp} names
 * @param {(path: string) => void} set @param {import("./dom.js").Props} props
 */
export function pathField(label, path, names, set, props) {
  const open = () => browse(label, names, set);
  return h(
    "div.path",
    {},
    field(label, textInput(path, set, { title: path, ...props })),
    button("Browse…", open, { "aria-label": `Browse: ${label}` }),
  );
}

/**
 * @param {object} options
 * @param {string} options.title
 * @param {string} options.path The one to propose.
 * @param {string} [options.own] The file that is being edited, which is replaced without asking.
 * @param {{ask: string, [name: string]: unknown}} options.question Without its `path` and `replace`.
 * @param {(path: string) => void} options.saved
 * @param {(path: string) => Child} [options.more]
 */
export function saveDialog({ title, path, own, question, saved, more }) {
  const saving = new Action();
  let replace = false;
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    void saving.run(async () => {
      await request("/page/ask", { ...question, path, replace: replace || path === own });
      closeDialog();
      saved(path);
    });
  };
  openDialog(title, () => [
    h(
      "form",
      { onsubmit },
      field(
        "File",
        textInput(path, (typed) => edit(() => (path = typed)), { required: true }),
      ),
      path !== own &&
        checkbox("Replace it if it exists", replace, (checked) => edit(() => (replace = checked))),
      more?.(path),
      failure(saving.error),
      dialogButtons(h("button.primary", { type: "submit" }, "Save")),
    ),
  ]);
}

export const DOCUMENTS = /\.(json|ya?ml)$/i;
