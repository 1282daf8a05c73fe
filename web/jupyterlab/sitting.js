// Gives each open notebook what a student needs to stop at any moment and carry on another day.
import { Notices } from "./notices.js";
import { Record } from "./record.js";
import { offerNewText } from "./renewing.js";
import { Runner } from "./running.js";
import { Saver, leaveOutViews, saveSoon } from "./saving.js";
import { watchControls } from "./controls.js";

export default function sitting({ Widget }, { INotebookCellExecutor, runCell }, { PageConfig }, { ServerConnection }, course) {
  if (course) {
    course.home = new URL(PageConfig.getBaseUrl(), location).href;
    course.nameOf = (path) => (path.startsWith(course.folder) ? path.slice(course.folder.length) : "");
    course.fetch = async (path, options = {}) => {
      const response = await ServerConnection.makeRequest(course.home + path, options, ServerConnection.makeSettings());
      if (!response.ok) throw new Error(`The server answered ${response.status}.`);
      return response;
    };
  }

  return {
    id: "poollab:sitting",
    autoStart: true,
    provides: INotebookCellExecutor,
    activate({ commands, docRegistry, serviceManager: { contents } }) {
      const record = course && new Record(course, contents);
      const open = (path) => commands.execute("docmanager:open", { path });
      const sittings = new WeakMap(); // by model, as one notebook can have several views

      function begin(context) {
        const notices = new Notices(Widget);
        const saver = new Saver(context, contents, notices, (notebook) => record?.addPasses(notebook));
        const runner = new Runner(context, notices, runCell, saver, () => record?.visit(course.nameOf(context.path)));
        if (course) offerNewText(course, context, saver, notices, open);
        return { notices, runner };
      }

      docRegistry.addWidgetExtension("Notebook", {
        createNew(panel, context) {
          if (!sittings.has(context.model)) sittings.set(context.model, begin(context));
          const { notices, runner } = sittings.get(context.model);
          runner.views.push(panel.content);
          notices.showIn(panel);
          watchControls(panel, commands);
          if (course?.nameOf(context.path) === "welcome.ipynb") record.showIn(panel, notices, open);
        },
      });
      docRegistry.addWidgetExtension("Editor", { createNew: (_, context) => void saveSoon(context) });
      leaveOutViews(contents);
      return { runCell: (options) => sittings.get(options.notebook)?.runner.run(options) ?? runCell(options) };
    },
  };
}
