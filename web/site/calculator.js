// Gives the calculator's fields and files to Python, and shows what comes back.
import { whenWorthRetrying } from "./download.js";
import * as python from "./python.js";
import { View } from "./view.js";

const LONGEST_WITH_A_TRACE_MS = 180_000;
const root = document.querySelector(".poollab-calculator");
const [form, status, result, chosen] = ["form", ".poollab-status", ".poollab-advice", ".poollab-chosen"]
  .map((selector) => root.querySelector(selector));
const controls = [...form.querySelectorAll("[name]:not([type=file])")];
const view = new View(result.querySelector(".poollab-view"), { figure: JSON.parse(root.querySelector("script").textContent) });
let trace = { number: 0, files: [] };
let busy = false;

const valueOf = (control) =>
  control.disabled || (control.type === "checkbox" && !control.checked) ? "" : control.value;
const fields = () => Object.fromEntries(controls.map((control) => [control.name, valueOf(control)]));
const inputs = () => JSON.stringify([fields(), trace.number]);

function setState(state, message) {
  root.dataset.state = state;
  status.textContent = message;
}

function unfold(control) {
  control.closest("details")?.toggleAttribute("open", true);
}

function show(answer) {
  for (const control of form.querySelectorAll("[name]")) {
    const wrong = control.name === answer.field;
    control.setAttribute("aria-invalid", wrong);
    root.querySelector(`#error-${control.name}`).textContent = wrong ? answer.problem : "";
    if (wrong || answer.problem?.includes(`--${control.name}`)) unfold(control);
  }
  if (answer.problem) {
    return setState("refused", answer.field ? "No advice yet. See the message above." : answer.problem);
  }
  const title = (fold) => fold.firstChild.textContent;
  const open = [...result.querySelectorAll("details[open]")].map(title);
  result.innerHTML = answer.html; // Python has escaped every text in it
  result.querySelector(".poollab-plot").replaceWith(view.element);
  for (const fold of result.querySelectorAll("details")) fold.open = open.includes(title(fold));
  setState("live", "This page’s address is now a link that keeps what you typed, but never a trace.");
  view.show(answer);
}

// One question at a time, always about what the form has now: typing queues nothing.
async function calculate() {
  const typed = Object.entries(fields()).filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(typed)}`);
  if (busy) return;
  busy = true;
  try {
    let asked, answer;
    while (asked !== inputs()) {
      asked = inputs();
      if (python.running) setState("working", "Calculating…");
      else setState("loading", "Loading Python. This happens once, and may take some seconds…");
      const longest = trace.files.length ? LONGEST_WITH_A_TRACE_MS : undefined;
      answer = await python.ask({ fields: fields(), trace }, longest);
    }
    show(answer);
  } catch (error) {
    setState("failed", `No advice, because ${error.message}. Press Enter in a field to try again.`);
  }
  busy = false;
}

function choose(files) {
  trace = { number: trace.number + 1, files };
  chosen.hidden = !files.length;
  chosen.firstChild.textContent = files.length === 1 ? files[0].name : `${files.length} files`;
  for (const name of ["rate", "hold-ms"]) form.elements[name].disabled = files.length > 0;
  form.elements.files.value = "";
  calculate();
}

// A dropped file, or the files directly inside a dropped folder.
async function filesOf(entry, folder = "") {
  if (entry.isFile) {
    return [{ name: folder + entry.name, data: await new Promise((...ends) => entry.file(...ends)) }];
  }
  const reader = entry.createReader();
  const inside = [];
  for (let some; !folder && (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    inside.push(...some);
  }
  return (await Promise.all(inside.map((one) => filesOf(one, `${entry.name}/`)))).flat();
}

const named = (file) => ({ name: file.name, data: file });

// On the whole page, as a browser would leave the page to show a file that is dropped beside the form.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", async (event) => {
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  if (!items.length) return;
  event.preventDefault();
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry ? filesOf(entry) : named(item.getAsFile());
  });
  choose((await Promise.all(found)).flat());
});
form.addEventListener("input", ({ target }) =>
  target.type === "file" ? choose([...target.files].map(named)) : calculate(),
);
form.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.type === "text" && calculate());
chosen.querySelector("button").addEventListener("click", () => choose([]));
result.addEventListener("click", async ({ target }) => {
  if (target.type !== "button") return;
  getSelection().selectAllChildren(target.nextSibling);
  await navigator.clipboard?.writeText(target.nextSibling.textContent);
  target.textContent = navigator.clipboard ? "Copied" : "Selected: copy it";
});
whenWorthRetrying(() => root.dataset.state === "failed" && calculate());

const link = new URLSearchParams(location.search);
if (controls.some((control) => link.has(control.name))) {
  for (const control of controls) {
    if (control.type === "checkbox") control.checked = link.has(control.name);
    else control.value = link.get(control.name) ?? "";
    if (valueOf(control)) unfold(control);
  }
  calculate();
} else if (controls.some((control) => control.type === "text" && control.value !== control.defaultValue)) {
  calculate(); // typed before this script had loaded
} else {
  setState("ready", "This is an example. Type your own numbers, and the advice changes.");
}
