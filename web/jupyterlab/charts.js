// Draws a chart once, on the element of the chart that it replaces. Plotly's own extension starts
// afresh and draws three times, once for a PNG, which is most of the time that a slider takes.
// So this draws an explorer's redraws in JupyterLab, and every chart in JupyterLite.
// It also gives the picture of the pool its player.
import { play } from "./player.js";
import { redraw } from "./redraw.js";

const PLOTLY = "application/vnd.plotly.v1+json";
const PICTURE = "application/vnd.poollab.picture+json";
const REDRAW = "application/vnd.poollab.redraw+json";

// JupyterLite shares the site's drawing, whose plotly is a quarter of the size.
const siteDrawing = new URL("../../../../_static/poollab/draw.js", import.meta.url);
const drawAsTheSite = async (plot, figure) => (await import(siteDrawing)).draw(plot, figure);
const drawWithLoadedPlotly = (plot, figure) => redraw(window.Plotly, plot, figure);

export default function charts({ Widget }, { IRenderMimeRegistry }, inBrowser) {
  let spare;

  class Chart extends Widget {
    constructor(draw) {
      super();
      this.plot = spare ?? document.createElement("div");
      spare = undefined;
      this.node.append(this.plot);
      this.node.style.color = "var(--jp-content-font-color1)";
      this.draw = () => {
        // A chart can only be measured, and so drawn, while it has a width.
        const size = { width: this.node.clientWidth, height: this.height };
        if (this.figure && size.width)
          draw(this.plot, { ...this.figure, layout: { ...size, ...this.figure.layout } });
      };
      this.sizes = new ResizeObserver(this.draw);
      this.sizes.observe(this.node);
    }

    async renderModel(model) {
      this.figure = model.data[PLOTLY];
      this.height = this.figure.layout?.height ?? 360;
      this.node.style.height = `${this.height}px`;
      this.draw();
    }

    dispose() {
      if (this.isDisposed) return;
      this.sizes.disconnect();
      const { plot } = this;
      spare = plot;
      // Unless a redraw takes it over at once, let it go.
      setTimeout(() => {
        if (spare === plot) spare = undefined;
        if (plot.parentNode === this.node) window.Plotly?.purge(plot);
      });
      super.dispose();
    }
  }

  // A new picture for an explorer takes over the last one's player, with its speed and its pause.
  let spareStage;

  class Picture extends Widget {
    constructor() {
      super();
      this.node.append(spareStage ?? document.createElement("div"));
      spareStage = undefined;
      this.node.style.color = "var(--jp-content-font-color1)";
    }

    async renderModel({ data }) {
      play(this.node.firstChild, data[PICTURE], data["image/svg+xml"]);
    }

    dispose() {
      if (this.isDisposed) return;
      if (this.node.closest(".poollab-explorer")) spareStage = this.node.firstChild;
      setTimeout(() => (spareStage = undefined));
      super.dispose();
    }
  }

  return {
    id: "poollab:charts",
    autoStart: true,
    requires: [IRenderMimeRegistry],
    activate(_, registry) {
      const add = (mimeType, createRenderer) =>
        registry.addFactory({ safe: true, mimeTypes: [mimeType], createRenderer }, 1);
      add(PICTURE, () => new Picture());
      if (inBrowser) return add(PLOTLY, () => new Chart(drawAsTheSite));
      // Plotly's extension loads the library when it first draws.
      add(REDRAW, (options) =>
        window.Plotly
          ? new Chart(drawWithLoadedPlotly)
          : registry.getFactory(PLOTLY).createRenderer({ ...options, mimeType: PLOTLY }),
      );
    },
  };
}
