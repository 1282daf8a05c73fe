// Gives a stored notebook the course's newest text. `publish/handout.py` explains the stamp.
import { text } from "./cells.js";

async function digest(notebook) {
  const texts = notebook.cells.map((cell) => text(cell.source) + (cell.metadata.answer ?? ""));
  const bytes = new TextEncoder().encode(texts.filter((each) => each.trim()).join("\0"));
  // A page on plain HTTP has no `subtle`. Then every notebook counts as edited, which is safe.
  const hash = new Uint8Array((await crypto.subtle?.digest("SHA-256", bytes)) ?? []);
  return [...hash.slice(0, 8)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

export async function offerNewText(course, context, saver, notices, open) {
  await context.ready;
  const { path, model } = context;
  const name = course.nameOf(path);
  const handedOut = () => model.getMetadata("poollab")?.text ?? course.unstamped[name];
  const isOld = () => context.path === path && handedOut() && handedOut() !== course.texts[name];
  const isEdited = async () => (await digest(model.toJSON())) !== handedOut();
  const Close = () => notices.drop("version");

  async function renew() {
    // Fetched first, so that what is typed while a slow line delivers it is kept too.
    const original = await (await course.fetch(course.originals + name)).json();
    await saver.inTurn(async () => {
      await saver.catchUp();
      if (!isOld()) return Close();
      const old = (await isEdited()) && (await saver.keepBeside());
      await saver.write(path, original);
      await context.revert();
      if (!old) return;
      notices.say("version", `This is the new text. Your work is in ${old}.`, { "Open it": () => open(old), Close });
    });
  }

  function offer(problem = "") {
    const news = "The course has a new version of this notebook. If you get it, your file is kept beside it.";
    notices.say("version", news + problem, { "Get the new version": tryToRenew, "Not now": Close });
  }

  const tryToRenew = () => renew().catch((error) => offer(`\nThat did not work: ${error.message}`));
  if (course.texts[name] && isOld()) (await isEdited()) ? offer() : tryToRenew();
}
