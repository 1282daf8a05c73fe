// The page's one Python worker. It starts at the first question, and again after any failure.
const LONGEST_START_MS = 180_000;
const LONGEST_RUN_MS = 20_000;

let worker = null;
let turn = Promise.resolve();
export let running = false;

export function ask(question, longestRun = LONGEST_RUN_MS) {
  const answer = turn.then(() => send(question, longestRun));
  turn = answer.catch(() => {
    worker?.terminate();
    worker = null;
    running = false;
  });
  return answer;
}

function send(question, longestRun) {
  let timer;
  return new Promise((resolve, reject) => {
    const giveUpAfter = (delay, reason) => {
      clearTimeout(timer);
      timer = setTimeout(() => reject(new Error(reason)), delay);
    };
    giveUpAfter(LONGEST_START_MS, "Python did not load");
    worker ??= new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    worker.onerror = () => reject(new Error("Python did not load"));
    worker.onmessage = ({ data }) => {
      if (data.running) {
        running = true;
        giveUpAfter(longestRun, "the calculation took too long");
      } else if (data.error) reject(new Error(data.error));
      else resolve(data.answer);
    };
    worker.postMessage(question);
  }).finally(() => clearTimeout(timer));
}
