// The server's errors, warnings and notes.

import { linked } from "./controls.js";
import { badge, counted, h } from "./dom.js";

/** @typedef {import("./api.js").Finding} Finding */

const TONES = { error: "bad", warning: "warn", note: "plain" };

/** The page has a table for what the command line gives as the text of a mapping. @param {Finding} finding */
const remedyOf = ({ code, remedy }) =>
  code === "unknown-joint" && remedy?.includes("--mapping")
    ? "if the recording is of this robot, match its names in --joints"
    : remedy;

/** @param {Finding} finding */
function findingView(finding) {
  const { severity, message, file, line, prim } = finding;
  const place = [file && (line ? `${file}:${line}` : file), prim].filter(Boolean).join("  ");
  const remedy = remedyOf(finding);
  return h(
    "li",
    {},
    badge(TONES[severity], severity),
    h(
      "div",
      {},
      h("div", {}, linked(message)),
      place && h("code.muted", {}, place),
      remedy && h("div.remedy", {}, linked(remedy)),
    ),
  );
}

/** Errors and warnings in the open, and notes folded away. @param {Finding[]} all */
export function findings(all) {
  const of = (/** @type {string} */ severity) =>
    all.filter((f) => f.severity === severity).map(findingView);
  const [serious, notes] = [[...of("error"), ...of("warning")], of("note")];
  return (
    all.length > 0 &&
    h(
      "div.findings",
      {},
      serious.length > 0 && h("ul", {}, serious),
      notes.length > 0 &&
        h("details", {}, h("summary", {}, counted(notes.length, "note")), h("ul", {}, notes)),
    )
  );
}

/** @param {Finding | undefined} finding */
export const failure = (finding) => finding && h("div", { role: "alert" }, findings([finding]));
