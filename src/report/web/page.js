// Brings a page to life. Its text and tables are there already; a part is drawn when first shown.

import { themeChanged } from "./common.js";
import { drawHeatmap } from "./heatmap.js";
import { drawPlots } from "./plots.js";
import { drawReplay } from "./replay.js";

/** @type {Record<string, (host: HTMLElement, data: never) => void>} */
const DRAWERS = { plots: drawPlots, heatmap: drawHeatmap, replay: drawReplay };

function drawVisible() {
  for (const source of document.querySelectorAll("script[data-draw]")) {
    const host = source.parentElement;
    if (!host || host.closest("[hidden], details:not([open])")) continue;
    source.remove();
    const data = /** @type {never} */ (JSON.parse(source.textContent));
    DRAWERS[source.getAttribute("data-draw") ?? ""](host, data);
  }
}

/** @param {Element} choice Its controls, and then a child for each case. */
function wireChoice(choice) {
  const [controls, ...cases] = choice.children;
  const buttons = [...controls.querySelectorAll("button")];
  const pick = (/** @type {number} */ picked) => {
    cases.forEach((shown, index) => shown.toggleAttribute("hidden", index !== picked));
    buttons.forEach((button, index) => (button.ariaPressed = String(index === picked)));
    drawVisible();
  };
  buttons.forEach((button, index) => (button.onclick = () => pick(index)));
  const menu = controls.querySelector("select");
  menu?.addEventListener("change", () => pick(menu.selectedIndex));
}

function wireTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", themeChanged);
  document.getElementById("theme")?.addEventListener("click", () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : system.matches;
    dataset.theme = isDark ? "light" : "dark";
    themeChanged();
  });
}

document.querySelectorAll(".choice").forEach(wireChoice);
document.addEventListener("toggle", drawVisible, true);
wireTheme();
drawVisible();
// uPlot paints in a microtask, so by the next frame everything is on the screen.
// The value is in ms since the page began to load.
requestAnimationFrame(() => (document.body.dataset.drawn = performance.now().toFixed()));
