// Shows a frame: its still at once, and in the still's place the live chart or picture when it can.
import { retryAll, whenWorthRetrying } from "./download.js";
import { draw, plotlyFor } from "./draw.js";
import { tell } from "./notice.js";
import { play } from "./player.js";

const QUIET_MS = 400;

// To start plotly, or a chart, keeps the page busy. So those go one at a time, and never while
// the reader is using a control.
let lastUse = -Infinity;
let turn = Promise.resolve();
for (const type of ["pointermove", "pointerdown", "focusin", "input"]) {
  addEventListener(type, ({ target }) => target.closest?.(".poollab-controls") && (lastUse = performance.now()), true);
}

function quietMoment() {
  return (turn = turn.then(async () => {
    do await new Promise((wake) => setTimeout(wake, 30));
    while (performance.now() - lastUse < QUIET_MS);
  }));
}

export class View {
  // The first frame's still is in the page already.
  constructor(element, frame) {
    this.element = element;
    [this.plot, this.image, this.live, this.notice] = ["plot", "image", "drawn", "notice"].map((part) =>
      element.querySelector(`.poollab-${part}`),
    );
    this.frame = { still: this.image.innerHTML, ...frame };
    const near = (entries) => {
      this.near = entries.at(-1).isIntersecting;
      this.#refresh();
    };
    new IntersectionObserver(near, { rootMargin: "600px" }).observe(this.plot);
    new ResizeObserver(() => requestAnimationFrame(() => this.#refresh())).observe(this.plot);
    new MutationObserver(() => this.#refresh()).observe(document.documentElement, { attributeFilter: ["data-theme"] });
    whenWorthRetrying(() => this.#refresh());
  }

  // Fetches what the live form needs.
  download() {
    return this.frame.figure && plotlyFor(this.frame.figure).download();
  }

  // A frame with neither a figure nor a scene leaves the place empty.
  show(frame) {
    if (!frame.figure !== !this.frame.figure || !frame.scene !== !this.frame.scene) {
      window.Plotly?.purge(this.live);
      const empty = Object.assign(document.createElement("div"), { className: "poollab-drawn" });
      this.live.replaceWith(empty);
      this.live = empty;
      this.drawn = null;
    }
    this.frame = frame;
    this.image.innerHTML = frame.still ?? "";
    if (frame.figure) this.plot.style.setProperty("--poollab-height", `${frame.figure.layout.height ?? 360}px`);
    if (frame.figure || frame.scene) this.plot.classList.toggle("poollab-is-chart", Boolean(frame.figure));
    this.plot.classList.remove("poollab-is-live"); // until the live form shows this frame too
    this.near = true;
    this.#refresh();
  }

  // What a drawing depends on, or null if there is nothing to draw now. A hidden chart has no width.
  #wanted() {
    const { frame, plot } = this;
    if (!this.near || !plot.clientWidth || !(frame.figure || frame.scene)) return null;
    return frame.scene ? [frame] : [frame, plot.clientWidth, document.documentElement.dataset.theme];
  }

  async #refresh() {
    if (this.busy) return;
    this.busy = true;
    try {
      for (let wanted; (wanted = this.#wanted()); ) {
        if (wanted.every((part, index) => part === this.drawn?.[index])) {
          this.plot.classList.add("poollab-is-live");
          tell(this.notice, "");
          break;
        }
        if (this.frame.scene) this.#play();
        else await this.#draw();
      }
    } catch (error) {
      this.drawn = null;
      this.plot.classList.remove("poollab-is-live");
      const what = this.frame.still ? "This is a still image" : "There is no chart";
      tell(this.notice, `${what}, because ${error.message}.`, { "Try again": retryAll });
    }
    this.busy = false;
  }

  #play() {
    this.plot.classList.add("poollab-is-live");
    play(this.live, this.frame.scene, this.frame.still);
    this.drawn = [this.frame];
  }

  async #draw() {
    if (!this.drawn) {
      const plotly = plotlyFor(this.frame.figure);
      await plotly.download();
      await quietMoment();
      await plotly.start();
      await quietMoment();
    }
    const wanted = this.#wanted();
    const [{ figure } = {}, width] = wanted ?? [];
    if (!figure) return;
    const { live } = this;
    const layout = { height: 360, ...figure.layout, width };
    await draw(live, { ...figure, layout, config: { ...figure.config, responsive: false } });
    if (live === this.live) this.drawn = wanted;
  }
}
