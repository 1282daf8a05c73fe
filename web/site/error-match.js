// Finds the entries of lessons/errors.md whose messages are in a pasted text.
// Both are compared as lists of words, so case, quotes and line breaks do not matter.

// These say little alone: they are in many unrelated errors, and in ordinary searches.
const COMMON = new Set(
  `a an and at be been by for from has in is it not of on or out the this to was with while after
  error exception failed invalid closed open timed timeout time wait waiting read request response
  connection connections pool pooled pooling size max maximum limit idle server client session
  database transaction statement prepared query queue mode leak detection only redis sql http
  postgresql mysql pgbouncer could cannot no unexpected end file exhausted full reading command
  address available`.split(/\s+/),
);
const VARIES = 25; // the most words that a "…" stands for
const ADDED = 2; // the most words in a row that another version may have added

function split(text) {
  const plain = text
    .toLowerCase()
    .replace(/\\[nrt]|\x1b\[[\d;]{0,12}m/g, "\n") // JSON's escapes, and a terminal's colours
    .replace(/n(?:\\?['’]|&#39;)t/g, "nt");
  // `before` is the punctuation in front of a word.
  const parts = plain.split(/(\w+)/);
  return {
    plain,
    words: parts.filter((_, i) => i % 2),
    before: parts.filter((_, i) => i % 2 === 0),
  };
}

// Follows a message through the line from its word `from`, which is the line's word `start`.
function follow(line, message, start, from) {
  const run = { start, end: start, found: [message.words[from]], added: 0 };
  for (let next = from + 1; next < message.words.length; next++) {
    const word = message.words[next];
    const varies = message.before[next].includes("…");
    const last = Math.min(run.end + 1 + (varies ? VARIES : ADDED), line.words.length - 1);
    for (let at = run.end + 1; at <= last; at++) {
      if (line.words[at] !== word) continue;
      run.added += varies ? 0 : at - run.end - 1;
      run.end = at;
      run.found.push(word);
      break;
    }
  }
  return run;
}

const telling = (words) => words.filter((word) => !COMMON.has(word)).length;

// "whole", "short" (whole, but many programs could say it), "part" (another wording, or a line
// that was cut off), or nothing.
function judge(line, message, run, named) {
  const { found, added, start, end } = run;
  const size = message.words.length;
  if (found.length === size && !added) {
    // "invalid connection" must not match "invalid connection string".
    const stop = (at) => at === 0 || at === line.words.length || line.before[at].trim() !== "";
    const begins = stop(start) || line.words[start - 1] === "error";
    const clause = begins && (stop(end + 1) || line.before[end + 1].includes("\n"));
    if (telling(found) || size > 3 || named) return "whole";
    return clause ? "short" : "";
  }
  const reworded = found.length >= Math.max(4, 0.75 * size) && added <= 3 && telling(found) >= 2;
  // A cut leaves the start of the message at the end of the line, perhaps with a number and
  // half a word after it.
  const rest = line.words.slice(end + 1, end + 5).filter((word) => !/^\d/.test(word));
  const cutOff =
    start > 0 &&
    found.every((word, at) => word === message.words[at]) &&
    end + 5 >= line.words.length &&
    message.words[found.length]?.startsWith(rest.join(" "));
  const enough = found.length >= (named ? 3 : telling(found) ? 4 : 5);
  return reworded || (cutOff && enough && !added) ? "part" : "";
}

function bestMatch(line, message, named) {
  let best;
  // A match may lack up to a quarter of the words, so it starts within the first quarter.
  message.words.slice(0, 1 + message.words.length / 4).forEach((word, from) => {
    for (const start of line.places.get(word) ?? []) {
      const run = follow(line, message, start, from);
      const kind = judge(line, message, run, named);
      const length = run.found.length - (kind === "part" ? 1.5 : 0);
      if (kind && !(best?.length >= length)) best = { ...run, kind, length };
    }
  });
  if (best) return best;
  // A few words typed from memory, in any order.
  const { typed } = line;
  if (telling(typed) && typed.every((word) => message.words.includes(word))) {
    const length = typed.length / message.words.length;
    return { start: 0, end: line.words.length, kind: typed.length > 2 ? "typed" : "hint", length };
  }
}

// The hits, best first. Each names the library whose setting applies, if the text tells.
export function match(text, { entries, libraries, settings }) {
  const line = { ...split(text), places: new Map() };
  line.words.forEach((word, at) => {
    if (!line.places.has(word)) line.places.set(word, []);
    line.places.get(word).push(at);
  });
  const names = (part) => (name) => libraries[name].some((word) => part.includes(word));
  const named = Object.keys(libraries).filter(names(line.plain));
  line.typed = line.words.filter((word) => word !== "error" && !named.some(names(word)));

  const hits = entries.flatMap((entry) =>
    entry.messages.flatMap(([product, wording]) => {
      const isNamed = named.includes(product);
      const hit = bestMatch(line, split(wording), isNamed);
      if (!hit) return [];
      const likely = hit.kind === "short" ? named : [...named, product];
      const library = likely.find((name) => settings[entry.table]?.[name]);
      // Several libraries share some wordings: prefer the one that the text names.
      const score = hit.length + (isNamed ? 0.4 : product in libraries ? -0.1 : 0);
      return { ...hit, entry, product, wording, library, score };
    }),
  );
  // Of two that claim the same words, the longer wins. Of those that are left, the inner error.
  const kept = [];
  for (const hit of hits.sort((a, b) => b.score - a.score)) {
    if (!kept.some((other) => hit.start <= other.end && other.start <= hit.end)) kept.push(hit);
  }
  const rank = (hit) => hit.entry.rank - (hit.kind === "part" ? 1.5 : 0);
  kept.sort((a, b) => rank(b) - rank(a));
  return kept.filter((hit, i) => kept.findIndex((other) => other.entry === hit.entry) === i);
}
