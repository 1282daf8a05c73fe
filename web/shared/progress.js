// Shows which exercises have passed, on the welcome page of JupyterLab, JupyterLite and the site.
export const FORMAT = 1;
export const storageKey = (liteUrl) => `poollab:progress:${new URL(liteUrl, location).pathname}`;

// Exercises are known by their checks, which stay when a lesson is rewritten. Some lessons use one
// check twice, and the second use is "NAME#2".
export const exerciseNames = (checks) =>
  checks.map((check, at) => {
    const earlier = checks.slice(0, at).filter((other) => other === check).length;
    return earlier ? `${check}#${earlier + 1}` : check;
  });

export function parse(json) {
  let record;
  try {
    record = JSON.parse(json);
  } catch {}
  if (record?.format > FORMAT) throw new Error("A newer version of the course wrote it.");
  if (record?.format !== FORMAT || !Array.isArray(record.passed))
    throw new Error("It is damaged. Delete it, and it is made again from your notebooks.");
  return record;
}

const passes = (lesson, record) => exerciseNames(lesson.checks).map((name) => record.passed.includes(name));

// The lesson to go to: the last one worked on or, if that is finished, the next that is not.
export function summarise(course, record) {
  const lessons = course.lessons.filter(({ name }) => !(course.inBrowser && name.startsWith("labs/")));
  const all = lessons.flatMap((lesson) => passes(lesson, record));
  const isLast = (lesson) => (record.last ? lesson.name === record.last : passes(lesson, record).includes(true));
  const last = Math.max(0, lessons.findLastIndex(isLast));
  const next = [...lessons.slice(last), ...lessons].find((lesson) => passes(lesson, record).includes(false));
  const count = `You have passed ${all.filter(Boolean).length} of ${all.length} exercises.`;
  if (!next) return { words: count };
  const done = passes(next, record);
  const exercise = done.includes(true) && done.indexOf(false) + 1;
  return { words: `${count} Next: ${next.title}${exercise ? `, exercise ${exercise}` : ""}.`, next, exercise };
}

export function markTables(root, course, record) {
  for (const link of root.querySelectorAll("table td:first-child a")) {
    const lesson = course.lessons.find(({ title }) => title === link.textContent);
    if (!lesson) continue;
    const done = passes(lesson, record);
    const marks = done.map((passed) => (passed ? "✓" : "○")).join(" ");
    const [row, header] = [link.closest("tr"), link.closest("table").rows[0]];
    if (header.lastElementChild.textContent !== "Passed")
      header.append(Object.assign(document.createElement("th"), { textContent: "Passed" }));
    const cell = row.querySelector(".poollab-passed") ?? row.insertCell();
    if (cell.textContent === marks) continue;
    row.style.setProperty("--poollab-passed", done.filter(Boolean).length / done.length);
    Object.assign(cell, { className: "poollab-passed", textContent: marks });
    cell.ariaLabel = done.map((passed, at) => `Exercise ${at + 1} ${passed ? "passed" : "not passed"}.`).join(" ");
  }
}
