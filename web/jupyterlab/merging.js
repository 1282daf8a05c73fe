// Brings what another tab has saved into this tab's notebook, cell by cell.
import { text } from "./cells.js";
import { isReadable } from "./guess-record.js";

// `base` is the notebook as this tab last read or saved it, which tells who changed what.
export function merge(shared, base, stored) {
  const before = new Map(base.cells.map((cell) => [cell.id, cell]));
  const place = (id) => shared.cells.findIndex((cell) => cell.id === id);
  const isAsBefore = (mine) => mine.getSource() === text(before.get(mine.id)?.source);
  let next = 0;
  for (const theirs of stored.cells) {
    const [old, at, source] = [before.get(theirs.id), place(theirs.id), text(theirs.source)];
    const mine = shared.cells[at];
    const theyTyped = !old || source !== text(old.source);
    const onlyTheyRan =
      theirs.execution_count !== old?.execution_count && mine?.execution_count === old?.execution_count;
    if (!mine) {
      if (theyTyped) shared.insertCell(next++, theirs);
      continue;
    }
    next = at + 1;
    if (isAsBefore(mine) && (theyTyped || onlyTheyRan)) {
      shared.deleteCell(at);
      shared.insertCell(at, theirs);
    } else if (theyTyped && source !== mine.getSource()) {
      const label = `${theirs.cell_type === "code" ? "# " : ""}The cell above, as another tab saved it:`;
      shared.insertCell(next++, { cell_type: theirs.cell_type, source: `${label}\n${source}` });
    }
  }
  const kept = new Set(stored.cells.map((cell) => cell.id));
  for (const id of before.keys())
    if (!kept.has(id) && place(id) >= 0 && isAsBefore(shared.cells[place(id)])) shared.deleteCell(place(id));
  mergeGuesses(shared, base.metadata.guesses, stored.metadata.guesses);
}

// Takes each guess that the other tab has made or cleared, unless this tab has changed it too.
function mergeGuesses(shared, base, stored) {
  const mine = shared.getMetadata("guesses");
  const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
  if (!isReadable(stored) || same(base, stored)) return;
  const answers = { ...mine?.answers };
  for (const key of Object.keys({ ...base?.answers, ...stored.answers })) {
    if (!same(answers[key], base?.answers?.[key])) continue;
    if (stored.answers[key]) answers[key] = stored.answers[key];
    else delete answers[key];
  }
  const { uncovered } = !mine?.uncovered === !base?.uncovered ? stored : mine;
  shared.setMetadata("guesses", { ...stored, uncovered, answers });
}
