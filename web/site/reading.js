// Connects the guesses and results that publish/reading.py has marked. Guesses stay in this browser.
import { GuessRecord } from "./guess-record.js";
import { Guess, make, readGuess, uncoverAllButton } from "./guesses.js";

const root = new URL("../../", import.meta.url).pathname;
const KEY = `poollab:guesses:${root}`;
// Some hosts also serve a page without its ".html".
const page = location.pathname.slice(root.length).replace(/\.html$/, "");

const read = () => JSON.parse(localStorage.getItem(KEY));
const record = new GuessRecord(read, (value) => localStorage.setItem(KEY, JSON.stringify(value)), update);
const groups = [];
const all = uncoverAllButton(record, "poollab-link");
const note = make("span", {});

// guesses.css shows this once the site's search has marked a word in the hidden text.
const found = (place) => make("span", { className: "poollab-found" }, `A word that you searched for is in ${place}.`);

function begin(text) {
  const parts = readGuess(text.cloneNode(true));
  if (!parts) return { results: [] };
  const goBack = () => guess.card.scrollIntoView({ block: "center" });
  const guess = new Guess({ ...parts, key: `${page}: ${parts.key}` }, record, { goBack });
  guess.card.append(found("the answer"));
  text.after(guess.card);
  text.classList.add("poollab-for-print");
  groups.push({ guess, results: [] });
  return groups.at(-1);
}

function update() {
  all.update();
  note.textContent = record.current.uncovered ? "All results are shown, on every page." : "Results are covered until you guess.";
  for (const { guess, results } of groups) {
    guess.update();
    for (const { element, cover } of results) {
      cover.hidden = !guess.isCovered || element.contains(document.querySelector(":target"));
      element.classList.toggle("poollab-covered", !cover.hidden);
    }
  }
}

let group;
for (const element of document.querySelectorAll(".poollab-guess-text, .poollab-spoiler")) {
  if (element.matches(".poollab-guess-text")) group = begin(element);
  else if (group?.guess) {
    const isFirst = !group.results.length;
    const cover = group.guess.cover(isFirst);
    cover.firstChild.append(found("this result"));
    element.before(cover);
    if (isFirst) element.after(group.guess.outcome);
    group.results.push({ element, cover });
  }
}

if (groups.length) {
  const bar = make("p", { className: "poollab-uncover-all" }, note, " ", all.button);
  (document.querySelector("article .poollab-launch") ?? document.querySelector("article h1")).after(bar);
  update();
  // Another tab, Back, and a link to something that is covered.
  for (const event of ["storage", "pageshow", "hashchange"]) addEventListener(event, update);
}
