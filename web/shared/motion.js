// Answers a replay's Play and Pause, so that its dots jump for a reader who has asked for less
// motion. To change the figure instead would change what the notebook saves.
export const isReplay = (plot) =>
  plot.layout?.sliders?.[0]?.steps.every((step) => step.method === "animate");

function playOrPause(event) {
  const button = event.target.closest?.(".updatemenu-button");
  const plot = button?.closest(".js-plotly-plot");
  if (!plot || !isReplay(plot)) return;
  const buttons = plot.layout.updatemenus.flatMap((menu) => menu.buttons);
  const pressed = buttons.find(({ label }) => label === button.textContent);
  if (pressed?.method !== "animate") return;
  event.stopPropagation();
  const [frames, options] = pressed.args;
  const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
  const motion = still ? { ...options, transition: { duration: 0 } } : options;
  window.Plotly.animate(plot, frames, motion).catch(() => {}); // rejected if paused
}

export function respectReducedMotion() {
  document.addEventListener("click", playOrPause, { capture: true });
}
