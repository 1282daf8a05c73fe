// Draws a figure on an element that may hold an earlier one.
export function redraw(Plotly, plot, figure) {
  // A replay that is playing would go on to draw its old frames over the new chart.
  if (plot.layout && figure.frames) Plotly.purge(plot);
  // Plotly writes into what it is given, so it gets a copy.
  return Plotly.react(plot, structuredClone(figure));
}
