// Runs a lesson's cells one at a time, each after the cells above it that this kernel has not run.
// JupyterLab would clear every queued cell at once, and after a failure leave them all empty.
import { checkIn, isCourses, isExercise, text } from "./cells.js";

export class Runner {
  queue = Promise.resolve();
  failures = 0;
  views = [];

  constructor(context, notices, runCell, saver, onRun) {
    Object.assign(this, { context, notices, runCell, saver, onRun });
    this.ran = new WeakSet();
    whenKernelForgets(context.sessionContext, () => (this.ran = new WeakSet()));
  }

  run(options) {
    const { cell } = options;
    const hasCode = cell.model.type === "code" && cell.model.sharedModel.getSource().trim();
    if (!hasCode || ![...this.context.model.cells].some(isCourses)) return this.runCell(options);
    const check = checkIn(cell.model.toJSON());
    const save = () => check && this.saver.save().catch(() => {}); // it says why
    const failuresBefore = this.failures;
    cell.model.executionState = "running";
    save();
    const done = this.queue.then(async () => {
      let success = false;
      try {
        if (this.failures !== failuresBefore || cell.isDisposed) return false;
        return (success = (await this.prepare(options)) && (await this.runOne(options)));
      } finally {
        if (!success && this.failures === failuresBefore) this.failures++;
        if (!cell.isDisposed) cell.model.executionState = "idle";
        save();
      }
    });
    this.queue = done.catch(() => {});
    return done;
  }

  async prepare(options) {
    const { cell: wanted, sessionContext } = options;
    this.notices.drop("running");
    await connectedKernel(sessionContext);
    if (!this.ran.has(wanted.model)) this.onRun();
    // In class, the instructor chooses what runs.
    if (this.context.model.getMetadata("edition") === "live") return true;

    const notebook = this.views.find((view) => view.widgets.includes(wanted));
    const cells = notebook?.widgets ?? [];
    const above = cells.slice(0, cells.indexOf(wanted)).filter(({ model }) => this.isDue(model));
    let skipped = false;
    const Skip = () => {
      skipped = true;
      above.forEach(({ model }) => model && this.ran.add(model));
    };
    for (const [done, cell] of above.entries()) {
      if (skipped || cell.isDisposed) continue;
      const words = `This cell needs the cells above it, so they run first: ${done + 1} of ${above.length}.`;
      this.notices.say("running", words, { "Skip the rest": Skip });
      const { model } = cell;
      const failure = await this.runOne({ ...options, cell }).then((success) => !success && {}, (error) => error);
      if (!failure) continue;
      if (!failure.errorName || failure.errorName === "KeyboardInterrupt") {
        this.notices.drop("running");
        return false;
      }
      if (!isLessonCode(model)) continue;
      this.explainFailure(notebook, cell);
      return !isCourses(wanted.model); // a student's own cell has no saved result to lose
    }
    this.notices.drop("running");
    return true;
  }

  // A student's own code is run again only if it ran to its end before: it may be what hung.
  isDue(model) {
    return model.type === "code" && !this.ran.has(model) && (isLessonCode(model) || model.executionCount);
  }

  async runOne(options) {
    const { model } = options.cell;
    const saved = model.outputs.toJSON();
    if (!isLessonCode(model)) this.ran.add(model); // even if it fails, the lesson goes on
    if (!(await this.runCell(options))) return false;
    this.ran.add(model);
    // See `installed` in servers/requirements.py.
    const printed = model.outputs.length ? text(model.outputs.get(0).toJSON().text) : "";
    const skipped = printed.startsWith("Skipped, for want of");
    // The cell after a skipped one may have nothing to draw.
    const blank = this.justSkipped && !model.outputs.length;
    this.justSkipped = skipped;
    if ((skipped || blank) && isLessonCode(model)) model.outputs.fromJSON(saved);
    const Close = () => this.notices.drop("skipped");
    if (skipped) this.notices.say("skipped", `A section keeps its saved results. ${printed.trim()}`, { Close });
    return true;
  }

  explainFailure(notebook, failed) {
    const actions = { "Show that cell": () => notebook.scrollToCell(failed, "center") };
    if (failed.model.sharedModel.getSource().includes("require_lab(")) {
      const words = "This lab cannot run here, so its saved results are kept. Its first cell says what is missing.";
      return this.notices.say("running", words, actions);
    }
    actions["Go on without it"] = () => {
      this.ran.add(failed.model);
      this.notices.say("running", "That cell will be skipped. Now run your cell again.");
    };
    this.notices.say("running", "A cell above failed, and the cells after it may need it. Fix it first.", actions);
  }
}

const isLessonCode = (model) => isCourses(model) && !isExercise(model);

// After the server is started again, the tab still has the old kernel, and what it sends there is lost.
async function connectedKernel(sessionContext) {
  await sessionContext.ready;
  for (let kernel; (kernel = sessionContext.session?.kernel)?.connectionStatus !== "connected"; ) {
    if (sessionContext.isDisposed) return;
    if (!kernel || kernel.isDisposed) return sessionContext.changeKernel({ name: sessionContext.specsManager.specs.default });
    if (kernel.connectionStatus === "disconnected") kernel.reconnect().catch(() => {});
    await sessionContext.sessionManager.refreshRunning(); // drops a session that the server does not know
    await new Promise((wake) => setTimeout(wake, 500));
  }
}

export function whenKernelForgets(sessionContext, react) {
  sessionContext.kernelChanged.connect(() => react());
  sessionContext.statusChanged.connect((_, status) => /restarting|dead/.test(status) && react());
}
