// Keeps the record of passed exercises: in the student's folder or, for JupyterLite, in the browser.
import { checkIn, isCourses, isExercise, text } from "./cells.js";
import { FORMAT, exerciseNames, markTables, parse, storageKey, summarise } from "./progress.js";
import { oneTabAtATime } from "./saving.js";

const FILE = ".poollab/progress.json";
const ADDRESS = "poollab/progress";

function passedIn({ cells }) {
  const isRight = ({ outputs }) => outputs?.some(({ data }) => text(data?.["text/plain"]).startsWith("✓ Correct."));
  const exercises = cells.filter(isExercise);
  const names = exerciseNames(exercises.map(checkIn));
  // A student may answer in a cell of their own. That counts if its check belongs to one exercise.
  const own = cells.filter((cell) => !isCourses(cell) && !isExercise(cell) && isRight(cell)).map(checkIn);
  return [
    ...names.filter((_, at) => isRight(exercises[at])),
    ...own.filter((check) => names.includes(check) && !names.includes(`${check}#2`)),
  ].filter(Boolean);
}

async function goTo({ context, content: notebook }, exercise) {
  await context.ready;
  const cell = notebook.widgets.filter(({ model }) => isExercise(model))[exercise - 1];
  if (!cell) return;
  notebook.activeCellIndex = notebook.widgets.indexOf(cell);
  await notebook.scrollToCell(cell, "center");
}

export class Record {
  constructor(course, contents) {
    Object.assign(this, { course, contents, key: storageKey(course.home) });
    this.tabs = new BroadcastChannel("poollab:progress");
  }

  async read() {
    const { course } = this;
    const json = course.inBrowser ? localStorage.getItem(this.key) : await (await course.fetch(ADDRESS)).text();
    return json ? parse(json) : this.write({ format: FORMAT, passed: await this.findPasses() });
  }

  async write(record) {
    const body = JSON.stringify(record, null, 1);
    if (this.course.inBrowser) localStorage.setItem(this.key, body);
    else await this.course.fetch(ADDRESS, { method: "PUT", body });
    this.tabs.postMessage("changed");
    return record;
  }

  // With no record yet, the notebooks' own verdicts say what has passed.
  async findPasses() {
    const { course, contents } = this;
    // JupyterLite lists the notebooks that it has stored with their content, and the rest without.
    const files = course.inBrowser
      ? (await contents.get("")).content
      : await Promise.all(course.workedOn.map((name) => contents.get(course.folder + name).catch(() => ({}))));
    return [...new Set(files.filter((file) => file.content?.cells).flatMap((file) => passedIn(file.content)))];
  }

  // A record that cannot be read is left alone. The welcome page says so.
  change(changed) {
    const work = async () => {
      const record = await this.read();
      const next = { ...record, ...changed(record) };
      if (JSON.stringify(next) !== JSON.stringify(record)) await this.write(next);
    };
    return oneTabAtATime(FILE, work).catch(() => {});
  }

  addPasses(notebook) {
    const passed = passedIn(notebook);
    if (passed.length) this.change((record) => ({ passed: [...new Set([...record.passed, ...passed])] }));
  }

  visit(last) {
    if (this.course.lessons.some(({ name }) => name === last)) this.change(() => ({ last }));
  }

  showIn(panel, notices, open) {
    let record;
    const mark = () => record && markTables(panel.content.node, this.course, record);
    const show = async () => {
      try {
        record = await oneTabAtATime(FILE, () => this.read());
      } catch (error) {
        const where = this.course.inBrowser ? "this browser's record" : FILE;
        return notices.say("progress", `Your progress could not be read from ${where}. ${error.message}`);
      }
      mark();
      if (!record.last && !record.passed.length) return notices.drop("progress");
      const { words, next, exercise } = summarise(this.course, record);
      notices.say("progress", words, next && { Continue: () => open(this.course.folder + next.name).then((lesson) => goTo(lesson, exercise)) });
    };
    new MutationObserver(mark).observe(panel.content.node, { childList: true, subtree: true });
    const changes = Object.assign(new BroadcastChannel("poollab:progress"), { onmessage: show });
    panel.disposed.connect(() => changes.close());
    show();
  }
}
