// Connects an explorer's controls to its frames and, for settings that have no frame, to Python.
//
// Its element's data-state says what is on the screen:
//   ready, live   the answer for the controls' settings, before and after the first move
//   working       an earlier answer, for a moment too short to notice
//   waiting       no answer yet, and a message
//   failed        no answer, and the reason
import { persist, retryAll, whenWorthRetrying } from "./download.js";
import { Frames } from "./frames.js";
import { tell } from "./notice.js";
import * as python from "./python.js";

const UNNOTICED_MS = 150;
const LONGEST_DISABLED_MS = 3000;

export class Explorer {
  // `lineIsFree` waits for the page's small downloads, which go before Python's large ones.
  constructor(element, view, { cells, controls, frames }, lineIsFree) {
    Object.assign(this, { element, view, cells, controls, lineIsFree });
    this.frames = new Frames(frames, controls);
    this.result = element.querySelector(".poollab-result");
    this.inputs = [...element.querySelectorAll(".poollab-controls :is(input, select)")];
    this.status = Object.assign(document.createElement("p"), { className: "poollab-status", role: "status" });
    view.plot.append(this.status);
    this.start = this.shown = controls.map((control) => control.start);
    const patience = new Promise((wake) => setTimeout(wake, LONGEST_DISABLED_MS));
    Promise.race([this.frames.loadFirst().catch(() => {}), patience]).then(() => this.#enable());
  }

  #enable() {
    this.element.querySelector(".poollab-unready").remove();
    for (const input of this.inputs) {
      input.disabled = false;
      for (const type of ["pointerenter", "focus"]) input.addEventListener(type, () => this.#warmUp());
    }
    this.element.querySelector("form").addEventListener("input", () => {
      this.#follow();
      this.#warmUp();
    });
    // A browser can put old values back in a form, with no input event.
    addEventListener("pageshow", () => this.#follow());
    whenWorthRetrying(() => this.#follow());
    this.#setState("ready");
    this.#follow();
  }

  get #positions() {
    return this.inputs.map((input) => Number(input.type === "checkbox" ? input.checked : input.value));
  }

  get #isAnswered() {
    return String(this.#positions) === String(this.shown);
  }

  #setState(state, message, actions) {
    clearTimeout(this.timer);
    this.element.dataset.state = this.state = state;
    tell(this.status, message, actions);
    if (state !== "working") return;
    const waiting = python.running ? "Calculating…" : "Loading Python, to calculate these settings…";
    this.timer = setTimeout(() => this.#setState("waiting", waiting), UNNOTICED_MS);
  }

  // Brings the screen into line with the controls, as far as it can without waiting.
  #follow() {
    const positions = this.#positions;
    this.inputs.forEach((input, index) => {
      if (input.type !== "range") return;
      const text = this.controls[index].texts[positions[index]];
      input.setAttribute("aria-valuetext", text);
      input.nextElementSibling.textContent = text;
    });
    if (!this.#isAnswered && this.frames.at(positions)) this.#show(positions, this.frames.at(positions));
    if (this.#isAnswered) {
      if (this.state !== "ready" || this.shown !== this.start) this.#setState("live");
      return;
    }
    if (this.state === "failed") this.#setState("waiting", "Trying again…");
    else if (this.state !== "working" && this.state !== "waiting") this.#setState("working");
    if (!this.busy) this.#catchUp();
  }

  #show(positions, frame) {
    this.shown = positions;
    this.view.show(frame);
    const open = this.result.querySelector("details")?.open;
    this.result.innerHTML = frame.caption; // Python has escaped every text in it
    this.result.querySelector("details")?.toggleAttribute("open", Boolean(open));
  }

  #goBack() {
    this.inputs.forEach((input, index) => (input[input.type === "checkbox" ? "checked" : "value"] = this.shown[index]));
    this.#follow();
  }

  // If these fail, Python can give the same answers.
  async #loadFrames() {
    await this.frames.loadFirst().catch(() => {});
    if (!this.frames.complete) await this.frames.loadRest().catch(() => {});
  }

  // Gets ready for settings that the first frames lack. A failure matters only once one is chosen.
  async #warmUp() {
    if (this.warm) return;
    this.warm = true;
    await this.#loadFrames();
    if (this.frames.complete) return;
    await this.lineIsFree();
    if (!this.busy) await python.ask({ cells: this.cells, positions: this.shown }).catch(() => (this.warm = false));
  }

  // One question at a time, always about where the controls are now: a drag queues nothing.
  async #catchUp() {
    this.busy = true;
    try {
      if (!python.running) {
        await this.#loadFrames();
        this.#follow();
        if (!this.#isAnswered) await this.lineIsFree();
      }
      while (!this.#isAnswered) {
        const positions = this.#positions;
        const frame = await persist(() => python.ask({ cells: this.cells, positions }));
        if (String(positions) === String(this.#positions)) this.#show(positions, frame);
        else if (this.state === "working") {
          this.#show(positions, frame); // in a drag, it is only a moment behind
          this.#setState("working");
        }
        this.#follow();
      }
    } catch (error) {
      const actions = { "Try again": retryAll, "Go back to the last chart": () => this.#goBack() };
      if (!this.#isAnswered) this.#setState("failed", `No chart for these settings, because ${error.message}.`, actions);
    }
    this.busy = false;
  }
}
