// Saves within a second of each change, and never over what another tab has saved.
import { removeViews, typedIn } from "./cells.js";
import { merge } from "./merging.js";

// Browsers give locks only to pages on HTTPS or on this machine.
export const oneTabAtATime = (name, work) => navigator.locks?.request(`poollab:${name}`, work) ?? work();

export function saveSoon(context) {
  let timer;
  function save() {
    timer = clearTimeout(timer);
    if (!context.isDisposed && context.model.dirty) context.save().catch(() => {}); // it says why
  }
  context.ready.then(() => context.model.contentChanged.connect(() => (timer ??= setTimeout(save, 1000))));
  document.addEventListener("visibilitychange", save);
  context.disposed.connect(() => document.removeEventListener("visibilitychange", save));
}

// This is done in the browser because JupyterLite has no server for a pre-save hook.
export function leaveOutViews(contents) {
  const save = contents.save.bind(contents);
  contents.save = (path, model) => {
    if (model?.type === "notebook" && model.content?.cells) {
      model = { ...model, content: JSON.parse(JSON.stringify(model.content)) };
      removeViews(model.content.cells.flatMap((cell) => cell.outputs ?? []));
    }
    return save(path, model);
  };
}

// Takes the place of JupyterLab's own saving, which can only overwrite or give up.
export class Saver {
  changes = 0;

  constructor(context, contents, notices, onStored) {
    Object.assign(this, { context, contents, notices, onStored });
    this.queue = context.ready.then(() => this.remember());
    context.model.contentChanged.connect(() => this.changes++);
    context.save = () => this.save();
    const revert = context.revert.bind(context);
    context.revert = () => revert().then(() => this.remember());
    saveSoon(context);

    this.tabs = new BroadcastChannel("poollab:saved");
    this.tabs.onmessage = ({ data }) => data === context.path && this.inTurn(() => this.catchUp()).catch(() => {});
    context.disposed.connect(() => this.tabs.close());
  }

  remember(notebook = this.context.model.toJSON()) {
    this.base = notebook;
    this.onStored(notebook);
  }

  inTurn(work) {
    const ifOpen = () => (this.context.isDisposed ? undefined : work());
    const done = this.queue.then(() => oneTabAtATime(this.context.path, ifOpen));
    this.queue = done.catch(() => {});
    return done;
  }

  save() {
    return (this.waiting ??= this.inTurn(async () => {
      this.waiting = undefined;
      try {
        await this.catchUp();
        const [notebook, changes] = [this.context.model.toJSON(), this.changes];
        await this.write(this.context.path, notebook);
        this.remember(notebook);
        if (changes === this.changes) this.context.model.dirty = false;
        this.notices.drop("unsaved");
      } catch (error) {
        this.complain(error);
        throw error;
      }
    }));
  }

  async catchUp() {
    const { context, base } = this;
    const stored = await this.read(context.path);
    if (!stored) return;
    const sameLesson = stored.metadata.poollab?.text === base.metadata.poollab?.text;
    if (sameLesson && [...stored.cells, ...base.cells].every((cell) => cell.id)) {
      const { dirty } = context.model;
      merge(context.model.sharedModel, base, stored);
      context.model.dirty = dirty;
      this.base = stored;
    } else if (!sameLesson || typedIn(stored) !== typedIn(base)) {
      if (typedIn(context.model.toJSON()) !== typedIn(base)) {
        const copy = await this.keepBeside();
        const Close = () => this.notices.drop("version");
        this.notices.say("version", `This file was replaced. What you typed in this tab is in ${copy}.`, { Close });
      }
      await context.revert();
    }
  }

  async keepBeside() {
    for (let number = 1; ; number++) {
      const path = this.context.path.replace(/(\.ipynb)?$/, `.old${number > 1 ? `-${number}` : ""}.ipynb`);
      if (await this.read(path)) continue;
      await this.write(path, this.context.model.toJSON());
      return path;
    }
  }

  async read(path) {
    try {
      return (await this.contents.get(path, { content: true, type: "notebook", format: "json" })).content;
    } catch (error) {
      // A file that is not there is no error.
      if (error.response?.status !== 404) throw error;
    }
  }

  async write(path, content) {
    await this.contents.save(path, { type: "notebook", format: "json", content });
    if (!this.context.isDisposed) this.tabs.postMessage(path);
  }

  complain(error) {
    let cause = error.message;
    if (error.name === "QuotaExceededError") cause = "This browser's storage is full. Free some disk space.";
    else if (error instanceof TypeError || error.response?.status === 403)
      cause = "This tab has lost its server. Keep the tab open, and start the course again.";
    this.notices.say("unsaved", `Your latest work is not saved. ${cause}`, { "Download a copy": () => this.download() });
    clearTimeout(this.retry);
    this.retry = setTimeout(() => this.save().catch(() => {}), 3000);
  }

  download() {
    const href = URL.createObjectURL(new Blob([JSON.stringify(this.context.model.toJSON())]));
    Object.assign(document.createElement("a"), { href, download: this.context.path.split("/").at(-1) }).click();
  }
}
