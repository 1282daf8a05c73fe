// An explorer's controls need the kernel that made them. Without it, they give way to a button.
import { removeViews } from "./cells.js";
import { button } from "./notices.js";
import { whenKernelForgets } from "./running.js";

export function watchControls(panel, commands) {
  const { content: notebook, sessionContext } = panel;

  whenKernelForgets(sessionContext, () => {
    for (const cell of panel.model?.cells ?? []) {
      const outputs = cell.outputs?.toJSON() ?? [];
      if (removeViews(outputs)) cell.outputs.fromJSON(outputs);
    }
  });
  // The connection may come back, and the same controls with it. lab.css says so.
  sessionContext.connectionStatusChanged.connect((_, status) => {
    panel.toggleClass("poollab-disconnected", status !== "connected");
  });

  function runCellOf({ target }) {
    notebook.activeCellIndex = notebook.widgets.findIndex((cell) => cell.node.contains(target));
    notebook.deselectAll();
    if (panel.hasClass("poollab-live")) commands.execute("poollab:start-here");
    commands.execute("notebook:run-cell");
  }
  new MutationObserver(() => {
    for (const note of notebook.node.querySelectorAll(".poollab-still:not(:has(button))"))
      note.replaceChildren("This is a saved picture. ", button("Turn on its controls", runCellOf));
  }).observe(notebook.node, { childList: true, subtree: true });
}
