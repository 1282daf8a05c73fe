// Draws a plotly figure in the colours of the page around it.
import { loader, unpack } from "./download.js";
import { redraw } from "./redraw.js";

const BASIC_TRACES = ["scatter", "bar", "pie"];

// The download is apart from the start, which keeps the page busy for a moment.
function bundle(file) {
  const download = loader("the chart library", () => unpack(`plotly/${file}`));
  const run = loader("the chart library", async () => {
    const src = URL.createObjectURL(new Blob([await download()], { type: "text/javascript;charset=utf-8" }));
    await new Promise((onload, onerror) => {
      document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
    });
    URL.revokeObjectURL(src);
    return window.Plotly;
  });
  return { download, start: () => download().then(run) };
}

const whole = bundle("plotly.min.js");
let chosen = bundle("plotly-basic.min.js");

export function plotlyFor(figure) {
  if (!figure.data.every((trace) => BASIC_TRACES.includes(trace.type ?? "scatter"))) chosen = whole;
  return chosen;
}

export async function draw(element, figure) {
  const Plotly = await plotlyFor(figure).start();
  const font = { ...figure.layout.font, color: getComputedStyle(element).color };
  const layout = { ...figure.layout, font, paper_bgcolor: "rgba(0,0,0,0)" };
  await redraw(Plotly, element, { ...figure, layout, config: { responsive: true, ...figure.config } });
}
