// Puts the entries that match a pasted error in front of Sphinx's own search results.
// `Search` and `_displayNextItem` are the globals of Sphinx's searchtools.js.
import data from "./error-entries.js";
import { match } from "./error-match.js";

const LABELS = { whole: "Matches", short: "Many programs use these words. They match" };

// Only what the build prepared is shown. The pasted text never reaches the page.
function show({ entry, kind, product, wording, library }) {
  const add = (parent, tag, properties) =>
    parent.appendChild(Object.assign(document.createElement(tag), properties));
  const item = add(Search.output, "li", { className: "poollab-error" });
  const field = (name, html) => add(item, "p", { innerHTML: `<strong>${name}.</strong> ${html}` });
  add(item, "a", { href: entry.url, textContent: entry.title });
  const label = LABELS[kind] ?? "Only a partial match, so compare it with";
  const matched = add(item, "p", { textContent: `${label} this message of ${product}: ` });
  add(matched, "code", { textContent: wording });
  field("Cause", entry.fields.Cause);
  field("Fix", entry.fields.Fix);
  if (library) field(`In ${library}`, data.settings[entry.table][library]);
  field("Learn", entry.fields.Learn);
}

function searchPages(text) {
  // Sphinx makes a regular expression of each word, and fails on a word such as "constructor".
  const [query, terms, ...rest] = Search._parseQuery(text.slice(0, 300));
  for (const term of terms) if (term in Object.prototype) terms.delete(term);
  const pages = Search._performSearch(query, terms, ...rest);
  // The page of errors has most words in some heading. It goes after the lessons: last is first.
  const isErrors = ([page]) => page === data.page;
  const others = pages.filter((page) => !isErrors(page));
  return { pages: [...pages.filter(isErrors), ...others], others, terms, marked: rest[1] };
}

Search.query = (text) => {
  const { pages, others, terms, marked } = searchPages(text);
  // One or two words of a message are an ordinary search, unless no other page has them.
  const hits = match(text, data)
    .filter((hit) => hit.kind !== "hint" || !others.length)
    .slice(0, 3);
  hits.forEach(show);
  // Or the next page would highlight every word of the line.
  if (hits.length) localStorage.removeItem("sphinx_highlight_terms");
  _displayNextItem(pages, hits.length + pages.length, terms, marked);
};
