// The live edition's two commands. A blank keeps its code in its metadata, as `answer`.
const isUntouched = (cell) => cell.sharedModel.getSource().replace(/#.*/g, "").trim() === "";

function fill(cell) {
  const answer = cell.getMetadata("answer");
  if (answer !== undefined) cell.sharedModel.setSource(answer);
}

export default {
  id: "poollab:live",
  autoStart: true,
  activate({ commands, contextMenu, docRegistry, shell }) {
    const notebook = () => shell.currentWidget.content;

    function add(command, label, keys, execute) {
      const selector = ".poollab-live .jp-Notebook";
      commands.addCommand(command, { label, execute, describedBy: { args: {} } });
      commands.addKeyBinding({ command, keys: [keys], selector });
      contextMenu.addItem({ command, selector: `${selector} .jp-Cell`, rank: 0 });
    }

    add("poollab:fill", "Fill In This Blank and Run It", "Alt Shift F", () => {
      fill(notebook().activeCell.model);
      return commands.execute("notebook:run-cell");
    });

    add("poollab:start-here", "Start Here: Fill In and Run All Above", "Alt Shift H", () => {
      const above = [...notebook().model.cells].slice(0, notebook().activeCellIndex);
      above.filter(isUntouched).forEach(fill);
      return commands.execute("notebook:run-all-above");
    });

    docRegistry.addWidgetExtension("Notebook", {
      createNew(panel, context) {
        context.ready.then(() => {
          panel.toggleClass("poollab-live", context.model.getMetadata("edition") === "live");
        });
      },
    });
  },
};
