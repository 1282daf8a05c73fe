// Shows a notebook's guesses and covers their results. The guesses are kept in its metadata.
// JupyterLab draws a cell only near the view, and again after each edit. So this reads the model,
// and adds its own elements at the end of a cell, beside those that JupyterLab replaces.
import { GuessRecord } from "./guess-record.js";
import { Guess, make, readGuess, uncoverAllButton } from "./guesses.js";

const tagged = (cell, tag) => cell.model?.getMetadata("tags")?.includes(tag);
const hasFailed = ({ outputs }) =>
  Array.from({ length: outputs?.length ?? 0 }, (_, at) => outputs.get(at).type).includes("error");

// One for each view of a notebook.
class Guesses {
  parsed = new WeakMap(); // by cell: its source, and its guess
  added = new WeakMap(); // by cell: the element that holds what we add to it
  queue = Promise.resolve();

  constructor(panel, record, Widget) {
    Object.assign(this, { panel, record, notebook: panel.content });
    this.all = uncoverAllButton(record, "poollab-link poollab-uncover-button");
    this.tool = new Widget({ node: make("div", {}, this.all.button) });
  }

  // Reading the questions takes a moment, in which no result may show.
  begin() {
    for (const cell of this.notebook.widgets) cell.toggleClass("poollab-has-cover", Boolean(tagged(cell, "result")));
    this.updateSoon();
  }

  updateSoon() {
    if (this.isDue) return;
    this.isDue = true;
    this.queue = this.queue.then(() => this.update()).catch(console.error);
  }

  async update() {
    this.isDue = false;
    const { notebook, panel } = this;
    if (notebook.isDisposed) return;
    await Promise.all(notebook.widgets.filter((cell) => tagged(cell, "guess")).map((cell) => this.parse(cell)));
    if (notebook.isDisposed) return;

    let [guess, place] = [undefined, 0];
    const asked = [];
    for (const cell of notebook.widgets) {
      if (tagged(cell, "guess")) {
        [guess, place] = [this.parsed.get(cell)?.guess, 0];
        if (guess) asked.push({ cell, guess, changed: guess.update() });
      }
      const isResult = Boolean(guess && tagged(cell, "result"));
      const isCovered = isResult && guess.isCovered && !hasFailed(cell.model);
      cell.toggleClass("poollab-has-guess", Boolean(guess && tagged(cell, "guess")));
      cell.toggleClass("poollab-has-cover", isCovered);
      if (isResult) {
        asked.at(-1).hasResult = true;
        guess.covers[place] ??= guess.cover(place === 0);
        this.add(cell, [isCovered && guess.covers[place], place++ === 0 && guess.outcome]);
      } else if (asked.at(-1)?.cell !== cell) this.add(cell, []);
    }
    for (const { cell, guess, changed, hasResult } of asked) {
      this.add(cell, [guess.card, !hasResult && guess.outcome]);
      const formulas = [guess.card, guess.outcome].filter(({ textContent }) => changed && textContent.includes("$"));
      for (const element of formulas) notebook.rendermime.latexTypesetter?.typeset(element);
    }
    this.all.update();
    if (asked.length && !this.tool.parent) panel.toolbar.insertAfter("cellType", "poollab-uncover", this.tool);
  }

  async parse(cell) {
    const source = cell.model.sharedModel.getSource();
    if (this.parsed.get(cell)?.source === source) return;
    // The renderer removes scripts, as it does for any text cell.
    const { rendermime, model } = this.notebook;
    const renderer = rendermime.createRenderer("text/markdown");
    await renderer.renderModel(rendermime.createModel({ data: { "text/markdown": source } }));
    const parts = readGuess(renderer.node);
    renderer.dispose();
    const goBack = () => {
      this.notebook.activeCellIndex = this.notebook.widgets.indexOf(cell);
      return this.notebook.scrollToCell(cell, "center");
    };
    const options = { goBack, inClass: model.getMetadata("edition") === "live" };
    const guess = parts && Object.assign(new Guess(parts, this.record, options), { covers: [] });
    this.parsed.set(cell, { source, guess });
  }

  add(cell, elements) {
    const wanted = elements.filter(Boolean);
    if (wanted.length && !this.added.has(cell)) this.added.set(cell, holderIn(cell));
    const { children } = this.added.get(cell) ?? { children: [] };
    if (children.length !== wanted.length || wanted.some((element, at) => element !== children[at]))
      this.added.get(cell).replaceChildren(...wanted);
  }
}

function holderIn(cell) {
  const holder = make("div", { className: "poollab-added jp-RenderedHTMLCommon" });
  // A double click would open the cell's text, which has the answer.
  holder.ondblclick = (event) => event.stopPropagation();
  // In a cell, Enter and most letters are JupyterLab's commands. These keys are for our controls.
  holder.onkeydown = (event) => {
    const presses = ["Enter", " "].includes(event.key) && !event.shiftKey;
    if (presses || event.target.readOnly === false) event.stopPropagation();
  };
  // While the number box has the focus, Shift+Enter and the keys of the slides do nothing.
  holder.onsubmit = ({ target }) =>
    requestAnimationFrame(() => target.querySelector("input").readOnly && cell.node.focus({ preventScroll: true }));
  cell.ready.then(() => cell.node.append(holder));
  return holder;
}

export default ({ Widget }) => ({
  id: "poollab:guessing",
  autoStart: true,
  activate({ docRegistry }) {
    docRegistry.addWidgetExtension("Notebook", {
      createNew(panel, { model, ready }) {
        const update = () => guesses.updateSoon();
        const record = new GuessRecord(() => model.getMetadata("guesses"), (value) => model.setMetadata("guesses", value), update);
        const guesses = new Guesses(panel, record, Widget);
        ready.then(() => {
          if (panel.isDisposed) return;
          // With the panel as their receiver, these end when it is closed.
          model.contentChanged.connect(update, panel);
          model.metadataChanged.connect(update, panel);
          guesses.begin();
        });
      },
    });
  },
});
