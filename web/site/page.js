// Brings each of a page's charts, pictures and explorers to life.
import { Explorer } from "./explorer.js";
import "./theme.js";
import { View } from "./view.js";

const views = [];
const explorers = [];
const lineIsFree = () =>
  Promise.allSettled([...explorers.map(({ frames }) => frames.loadFirst()), ...views.map((view) => view.download())]);

// Only those that have not started, since templates/layout.html may load this file a second time.
for (const element of document.querySelectorAll(".poollab-figure:not(.poollab-started)")) {
  element.classList.add("poollab-started");
  const { figure, scene, ...explorer } = JSON.parse(element.querySelector("script").textContent);
  const view = new View(element.querySelector(".poollab-view"), { figure, scene });
  views.push(view);
  if (explorer.controls) explorers.push(new Explorer(element, view, explorer, lineIsFree));
}
