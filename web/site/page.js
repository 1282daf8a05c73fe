// Draws each chart as it scrolls near, and connects each explorer's controls to Python.
import { draw, whenThemeChanges } from "./draw.js";
import * as python from "./python.js";
import "./theme.js";

class Figure {
  constructor(element) {
    this.element = element;
    Object.assign(this, JSON.parse(element.querySelector("script").textContent));
    this.plot = element.querySelector(".poollab-plot");
    this.result = element.querySelector(".poollab-result");
    new IntersectionObserver(
      (entries, observer) => {
        if (!entries.some((entry) => entry.isIntersecting)) return;
        observer.disconnect();
        this.seen = true;
        this.show();
      },
      { rootMargin: "600px" },
    ).observe(element);
  }

  async show() {
    if (!this.seen) return;
    try {
      await draw(this.plot, this.figure);
    } catch (error) {
      this.plot.textContent = `No picture, because ${error.message}. The numbers are below.`;
    }
  }
}

class Explorer extends Figure {
  constructor(element) {
    super(element);
    this.inputs = [...element.querySelectorAll(".poollab-controls :is(input, select)")];
    this.status = element.querySelector(".poollab-status");
    this.shown = this.controls.map((control) => control.start);
    this.setControls(this.shown);
    this.setState("ready", "Move a control, and this lesson’s Python runs in your browser.");
    element.querySelector("form").addEventListener("input", () => {
      this.setControls(this.positions());
      if (!this.busy) this.catchUp();
    });
  }

  positions() {
    return this.inputs.map((input) => Number(input.type === "checkbox" ? input.checked : input.value));
  }

  setControls(positions) {
    this.inputs.forEach((input, index) => {
      input[input.type === "checkbox" ? "checked" : "value"] = positions[index];
      if (input.type !== "range") return;
      const text = this.controls[index].texts[positions[index]];
      input.setAttribute("aria-valuetext", text);
      input.nextElementSibling.textContent = text;
    });
  }

  setState(state, message) {
    this.element.dataset.state = state;
    this.status.textContent = message;
  }

  // One question at a time, always about where the controls are now: a drag queues nothing.
  async catchUp() {
    this.busy = this.seen = true;
    try {
      while (String(this.positions()) !== String(this.shown)) {
        if (python.running) this.setState("working", "");
        else this.setState("loading", "Loading Python. This happens once for each page…");
        const positions = this.positions();
        const { figure, caption } = await python.ask({ cells: this.cells, positions });
        this.shown = positions;
        this.plot.style.visibility = figure ? "" : "hidden";
        this.figure = figure ?? this.figure;
        await this.show();
        const open = this.result.querySelector("details")?.open;
        this.result.innerHTML = caption;
        this.result.querySelector("details")?.toggleAttribute("open", Boolean(open));
      }
      this.setState("live", "");
    } catch (error) {
      this.setControls(this.shown);
      this.setState("failed", `The chart is as it was: ${error.message}. Move a control to retry.`);
    }
    this.busy = false;
  }
}

const figures = [...document.querySelectorAll(".poollab-figure")].map((element) =>
  element.querySelector("form") ? new Explorer(element) : new Figure(element),
);

whenThemeChanges(() => figures.forEach((figure) => figure.show()));
