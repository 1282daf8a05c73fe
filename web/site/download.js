// Fetches the site's gzipped files, and says when it is worth trying again after a failure.
const LONGEST_SILENCE_MS = 30_000;

// A file that publish/assets.py has packed, as a blob. It fails if the line goes silent.
export async function unpack(path) {
  const stop = new AbortController();
  let timer;
  const heard = () => {
    clearTimeout(timer);
    timer = setTimeout(() => stop.abort(), LONGEST_SILENCE_MS);
  };
  const watch = new TransformStream({
    transform(chunk, next) {
      heard();
      next.enqueue(chunk);
    },
  });
  try {
    heard();
    const got = await fetch(new URL(`${path}.packed`, import.meta.url), { signal: stop.signal });
    if (!got.ok) throw new Error(`${path}: ${got.status}`);
    return await new Response(got.body.pipeThrough(watch).pipeThrough(new DecompressionStream("gzip"))).blob();
  } finally {
    clearTimeout(timer);
  }
}

const retries = [];
let chances = 0;

export const whenWorthRetrying = (retry) => retries.push(retry);

export function retryAll() {
  chances += 1;
  for (const retry of retries) retry();
}

addEventListener("online", retryAll);
addEventListener("pageshow", ({ persisted }) => persisted && retryAll());
addEventListener("visibilitychange", () => document.hidden || retryAll());

// Tries again if a chance to retry passed during the attempt. So it is after Back: the page is
// shown first, and only then hears that its download was cancelled when the reader left.
export async function persist(attempt) {
  const before = chances;
  try {
    return await attempt();
  } catch (error) {
    if (chances === before) throw error;
    return persist(attempt);
  }
}

// A function that loads once, or again after a failure, which it reports as that of `what`.
export function loader(what, load) {
  let loading;
  return () =>
    (loading ??= persist(load).catch((cause) => {
      loading = undefined;
      throw new Error(`${what} did not load`, { cause });
    }));
}
