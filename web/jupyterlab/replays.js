// Makes replays accessible in JupyterLab. Plotly's extension does not say when it has drawn one, so
// this looks for them as Tab is pressed, before the focus moves.
import { addKeyboard } from "./keyboard.js";
import { isReplay, respectReducedMotion } from "./motion.js";

function addKeyboards({ key }) {
  if (key !== "Tab") return;
  for (const plot of document.querySelectorAll(".js-plotly-plot"))
    if (isReplay(plot)) addKeyboard(window.Plotly, plot);
}

export default {
  id: "poollab:replays",
  autoStart: true,
  activate() {
    document.addEventListener("keydown", addKeyboards, { capture: true });
    respectReducedMotion();
  },
};
