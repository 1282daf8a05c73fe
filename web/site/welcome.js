// Adds to the site's welcome page what the reader has passed in JupyterLite, in this browser.
import { markTables, parse, storageKey, summarise } from "./progress.js";

const lite = new URL("../../lite/", import.meta.url);
const stored = localStorage.getItem(storageKey(lite));
if (stored) {
  const record = parse(stored);
  const settings = await (await fetch(new URL("jupyter-lite.json", lite))).json();
  const course = settings["jupyter-config-data"].poollab;
  const { words, next } = summarise(course, record);
  const line = Object.assign(document.createElement("p"), { className: "poollab-launch" });
  line.append(`${words} `);
  if (next) {
    const href = new URL(`lab/index.html?path=${next.name}`, lite);
    line.append(Object.assign(document.createElement("a"), { href, textContent: "Continue" }));
  }
  document.querySelector("#three-ways-in").before(line);
  markTables(document.querySelector("article"), course, record);
}
