// Questions about a notebook in the form in which it is stored.
export const text = (lines) => [lines ?? ""].flat().join("");
export const typedIn = (notebook) => JSON.stringify(notebook.cells.map((cell) => text(cell.source)));
export const isExercise = (cell) => cell.metadata.tags?.includes("exercise");
// `poollab refresh` numbers the course's cells. A cell that a student adds gets a random id.
export const isCourses = (cell) => /^cell-\d+$/.test(cell.id);
export const checkIn = (cell) => text(cell.source).match(/\b(lesson\d\d|lab_[a-z])\.check\w*/g)?.at(-1);

// A widget's view means nothing without its kernel. An explorer's outputs also hold a still chart,
// which shows once the view is left out. Returns whether there was a view.
export function removeViews(outputs) {
  const view = "application/vnd.jupyter.widget-view+json";
  const live = outputs.filter(({ data }) => data?.["application/vnd.poollab.explorer+json"] && data[view]);
  for (const { data } of live) delete data[view];
  return live.length > 0;
}
