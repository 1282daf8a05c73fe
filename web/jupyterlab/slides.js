// Keys for presenting the live edition. jupyterlab-deck's own wait for the notebook to have the
// focus, but JupyterLab now gives the focus to a cell.
const PRESENTING = '[data-jp-deck-mode="presenting"] .poollab-live .jp-Notebook';
const ON_A_CELL = `${PRESENTING}.jp-mod-commandMode:not(.jp-mod-readWrite) .jp-Cell:focus`;
const ON_A_GUESS = `${PRESENTING}:not(.jp-mod-readWrite) .poollab-added :focus`;
const STEPS = { ArrowLeft: -1, PageUp: -1, ArrowRight: 1, PageDown: 1 };

const startsSlide = (cell) => cell?.model.getMetadata("slideshow")?.slide_type === "slide";

async function turn(notebook, step) {
  const starts = notebook.widgets.flatMap((cell, index) => (startsSlide(cell) ? [index] : []));
  const current = starts.findLastIndex((index) => index <= notebook.activeCellIndex);
  notebook.activeCellIndex = starts[current + step] ?? notebook.activeCellIndex;
  // A cell can take the focus only once the deck has shown it.
  const { node } = notebook.activeCell;
  for (let frame = 0; frame < 60 && document.activeElement !== node; frame++) {
    await new Promise(requestAnimationFrame);
    node.focus();
  }
}

export default {
  id: "poollab:slides",
  autoStart: true,
  activate({ commands, shell }) {
    commands.addCommand("poollab:turn-slide", {
      execute: ({ step }) => turn(shell.currentWidget.content, step),
    });
    for (const [key, step] of Object.entries(STEPS)) {
      const args = { step };
      for (const selector of [ON_A_CELL, ON_A_GUESS])
        commands.addKeyBinding({ command: "poollab:turn-slide", args, keys: [key], selector });
    }

    // Moving on from a slide's last cell would take its result off the screen unseen.
    commands.addCommand("poollab:run-on-slide", {
      execute() {
        const { widgets, activeCellIndex } = shell.currentWidget.content;
        const last = startsSlide(widgets[activeCellIndex + 1]);
        return commands.execute(last ? "notebook:run-cell" : "notebook:run-cell-and-select-next");
      },
    });
    for (const selector of [ON_A_CELL, ON_A_GUESS, `${PRESENTING}.jp-mod-editMode .jp-Cell .cm-editor`]) {
      commands.addKeyBinding({ command: "poollab:run-on-slide", keys: ["Shift Enter"], selector });
    }
  },
};
