// Draws a figure on an element that may hold an earlier one.
export function redraw(Plotly, plot, figure) {
  // Plotly writes into what it is given, so it gets a copy.
  return Plotly.react(plot, structuredClone(figure));
}
