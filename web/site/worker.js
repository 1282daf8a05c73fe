// Runs a lesson's own Python, away from the page's thread so that the page never freezes.
import { loadPyodide } from "./load-pyodide.js";

async function start() {
  const library = fetch(new URL("poollab.zip", import.meta.url)).then((got) => got.arrayBuffer());
  const [pyodide, archive] = await Promise.all([loadPyodide(), library]);
  pyodide.unpackArchive(archive, "zip");
  return [pyodide.FS, pyodide.pyimport("poollab.publish.worker").answer];
}

// Lets Python read the reader's own files where they are. Each choice of files has a new number.
function mount(FS, { number, files }) {
  const folder = `/trace-${number}`;
  if (!FS.analyzePath(folder).exists) {
    FS.mkdir(folder);
    FS.mount(FS.filesystems.WORKERFS, { blobs: files }, folder);
  }
  return [...new Set(files.map(({ name }) => `${folder}/${name.split("/")[0]}`))];
}

const started = start().catch(() => Promise.reject(new Error("Python did not load")));

onmessage = async ({ data: { trace, ...question } }) => {
  try {
    const [FS, answer] = await started;
    postMessage({ running: true });
    if (trace) question.paths = mount(FS, trace);
    postMessage({ answer: JSON.parse(answer(JSON.stringify(question))) });
  } catch (error) {
    postMessage({ error: error.message.trim().split("\n").pop() });
  }
};
