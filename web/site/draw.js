// Draws a plotly figure in the colours of the page around it.
import { addKeyboard } from "./keyboard.js";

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
  // Plotly writes into what it is given, so it gets a copy.
  const copy = structuredClone(figure);
  copy.config = { responsive: true, ...copy.config };
  copy.layout.paper_bgcolor = "rgba(0,0,0,0)";
  copy.layout.font = { ...copy.layout.font, color: getComputedStyle(element).color };
  // A replay that is playing would go on to draw its old frames over the new chart.
  if (element.layout && copy.frames) Plotly.purge(element);
  await Plotly.react(element, copy);
  if (copy.frames) addKeyboard(Plotly, element);
}
