// Draws a plotly figure in the colours of the page around it.
import { redraw } from "./redraw.js";

const BASIC_TRACES = ["scatter", "bar", "pie"];
const bundles = {};

function loadPlotly(figure) {
  const basic = figure.data.every((trace) => BASIC_TRACES.includes(trace.type ?? "scatter"));
  const file = basic && !bundles["plotly.min.js"] ? "plotly-basic.min.js" : "plotly.min.js";
  bundles[file] ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = new URL(`plotly/${file}`, import.meta.url);
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      delete bundles[file];
      reject(new Error("the chart library did not load"));
    };
    document.head.append(script);
  });
  return bundles[file];
}

export async function draw(element, figure) {
  const Plotly = await loadPlotly(figure);
  const font = { ...figure.layout.font, color: getComputedStyle(element).color };
  const layout = { ...figure.layout, font, paper_bgcolor: "rgba(0,0,0,0)" };
  await redraw(Plotly, element, { ...figure, layout, config: { responsive: true, ...figure.config } });
}

export function whenThemeChanges(react) {
  new MutationObserver(react).observe(document.documentElement, { attributeFilter: ["data-theme"] });
}
