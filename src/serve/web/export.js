// A run's values for another tool, as a file to download.

import { baseName, button, field, h, hint, select, textInput } from "./dom.js";
import { dialogButtons, openDialog } from "./files.js";
import { failure, findings } from "./findings.js";
import { answerTo, edit, refresh } from "./state.js";

/** @type {[string, string][]} */
const TOOLS = [
  ["isaac_lab", "Isaac Lab: a Python module"],
  ["mjcf", "MuJoCo: your MJCF file, with the values"],
  ["urdf", "URDF: your file, with the values"],
];

/** @param {string} name @param {string} text */
function download(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** @param {string} run Its folder. */
export function exportDialog(run) {
  let tool = "isaac_lab";
  let into = "";
  refresh((key) => key.startsWith('{"ask":"export"'));
  openDialog("Export the tuned values", () => {
    const splices = tool !== "isaac_lab";
    const isReady = !splices || into !== "";
    /** @type {import("./state.js").Answer<{text: string, findings: import("./api.js").Finding[]}>} */
    const { value, error } = isReady
      ? answerTo({ ask: "export", run, ...(splices && { [tool]: into }) })
      : {};
    const name = splices ? `tuned_${baseName(into)}` : "robot_cfg.py";
    return [
      field(
        "For",
        select(TOOLS, tool, (chosen) => edit(() => (tool = chosen))),
      ),
      splices &&
        field(
          "Your file",
          textInput(into, (path) => edit(() => (into = path)), { id: "into" }),
          "It is not changed. You get a copy.",
        ),
      isReady && !value && !error && hint("Exporting…"),
      failure(error),
      findings(value?.findings ?? []),
      value && h("pre.patch", { tabindex: 0, "aria-label": "The exported text" }, value.text),
      dialogButtons(
        button("Download", () => value && download(name, value.text), {
          class: "primary",
          disabled: !value,
        }),
      ),
    ];
  });
}
