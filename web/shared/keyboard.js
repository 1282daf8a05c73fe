// Plotly draws a replay's buttons and its scrubber for the mouse alone. This adds the keyboard.
const STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

function makeControl(element, attributes, onKey) {
  for (const [name, value] of Object.entries({ tabindex: 0, ...attributes }))
    element.setAttribute(name, value);
  element.onkeydown = (event) => {
    if (!onKey(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
  };
}

export function addKeyboard(Plotly, plot) {
  for (const button of plot.querySelectorAll(".updatemenu-button"))
    makeControl(button, { role: "button" }, (key) => {
      return ["Enter", " "].includes(key) && button.dispatchEvent(new MouseEvent("click"));
    });

  const scrubber = plot.querySelector(".slider-group");
  if (!scrubber) return;
  const { steps } = plot.layout.sliders[0];
  const position = () => plot.layout.sliders[0].active ?? 0;
  const attributes = { role: "slider", "aria-label": "Moment", "aria-valuemax": steps.length - 1 };
  makeControl(scrubber, attributes, (key) => {
    const step = steps[position() + STEPS[key]];
    return step && Plotly.animate(plot, ...step.args).catch(() => {}); // rejected if overtaken
  });
  const announce = () => {
    scrubber.setAttribute("aria-valuenow", position());
    scrubber.setAttribute("aria-valuetext", steps[position()].label);
  };
  plot.removeAllListeners("plotly_sliderchange");
  plot.on("plotly_sliderchange", announce);
  announce();
}
