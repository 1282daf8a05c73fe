// A guess: its question, the covers of its results, and the reader's answer beside the first result.
// All that it says about an answer comes from the notebook. docs/writing.md gives the cell's form.
import { readNumber } from "./typed-number.js";

const RANGE = /^([\d,.]+)(?: to ([\d,.]+))? ?(.*)$/;

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const link = (label, onclick) => make("button", { type: "button", className: "poollab-link", onclick }, label);
const copy = (element) => make("span", {}, ...element.cloneNode(true).childNodes);
const words = (element) => element.textContent.replace(/\s+/g, " ").trim();

// An item of a list, without the paragraph that one of the two Markdown renderers puts in it.
const inside = (item) => make("span", {}, ...(item.querySelector(":scope > p") ?? item).childNodes);

function readAnswer(item, choice) {
  const reason = inside(item);
  const label = choice ? inside(choice) : inside(reason.removeChild(reason.querySelector("strong")));
  reason.normalize();
  const [verdict] = reason.firstChild.data.match(/^\s*(Right|No)\.\s*/);
  reason.firstChild.deleteData(0, verdict.length);
  const answer = { label, reason, right: verdict.includes("Right") };
  if (choice) return answer;
  const [, low, high = low, unit] = words(label).match(RANGE);
  return { ...answer, unit, bounds: [low, high].map((end) => Number(end.replaceAll(",", ""))) };
}

// Takes the parts out of a rendered guess cell. Gives nothing if someone has edited it out of shape.
export function readGuess(rendered) {
  try {
    const quote = rendered.querySelector("blockquote");
    const key = words(quote);
    const list = quote.querySelector("ol");
    const answers = [...rendered.querySelectorAll("details li")].map((item, at) => readAnswer(item, list?.children[at]));
    list?.remove();
    const right = answers.find((answer) => answer.right);
    return { key, question: [...quote.children], answers, right, unit: right.unit };
  } catch {}
}

export function uncoverAllButton(record, className) {
  const button = make("button", { type: "button", className });
  button.onclick = () => record.change({ uncovered: !record.current.uncovered });
  const update = () => (button.textContent = record.current.uncovered ? "Cover the results again" : "Uncover all results");
  return { button, update };
}

export class Guess {
  // `goBack` scrolls to the question. With `inClass`, the answer waits until someone asks for it.
  constructor(parts, record, { goBack, inClass = false }) {
    Object.assign(this, parts, { record, goBack, inClass });
    this.status = make("span", { role: "status" });
    this.action = link("", () => this.give(this.given ? undefined : { skipped: true }));
    const footer = make("p", { className: "poollab-guess-footer" }, this.status, this.action);
    const question = make("div", { className: "poollab-question" }, ...this.question);
    const form = this.unit === undefined ? this.choices() : this.numberForm();
    const properties = { className: "poollab-guess", role: "group", ariaLabel: words(question) };
    this.card = make("div", properties, question, form, footer);
    this.outcome = make("div", { className: "poollab-outcome" });
  }

  get given() {
    const given = this.record.current.answers[this.key];
    const fits = this.unit === undefined ? this.answers[given?.choice]?.label : Number.isFinite(given?.number);
    return fits || given?.skipped ? given : undefined;
  }

  get isCovered() {
    return !this.given && !this.record.current.uncovered;
  }

  give(answer) {
    this.record.answer(this.key, answer);
  }

  choices() {
    this.buttons = this.answers.map(({ label }, choice) => {
      const onclick = () => this.given || this.give({ choice });
      const letter = make("span", { className: "poollab-letter" }, "ABCD"[choice]);
      return make("button", { type: "button", className: "poollab-option", onclick }, letter, " ", copy(label));
    });
    return make("div", { className: "poollab-options" }, ...this.buttons);
  }

  numberForm() {
    const problem = make("span", { className: "poollab-guess-problem", role: "alert" });
    const complain = (message) => {
      problem.textContent = message;
      this.box.ariaInvalid = String(Boolean(message));
    };
    this.box = make("input", { inputMode: "decimal", autocomplete: "off", maxLength: 30, oninput: () => complain("") });
    this.buttons = [make("button", { className: "poollab-commit" }, "Guess")];
    const onsubmit = (event) => {
      event.preventDefault();
      try {
        if (!this.given) this.give({ number: readNumber(this.box.value, this.unit) });
      } catch (error) {
        complain(error.message);
      }
    };
    this.complain = complain;
    const label = make("label", {}, "Your guess", this.box, this.unit);
    return make("form", { className: "poollab-number", onsubmit }, label, ...this.buttons, problem);
  }

  // The first cover of a guess explains itself. The later ones are a single line.
  cover(isFirst) {
    const back = link("Go to the question", async () => {
      await this.goBack();
      this.card.querySelector("input, button").focus({ preventScroll: true });
    });
    const skip = link("Skip and show it", () => {
      this.give({ skipped: true });
      requestAnimationFrame(() => this.outcome.querySelector("summary")?.focus({ preventScroll: true }));
    });
    const title = isFirst ? make("strong", {}, "This result is covered until you guess.") : "Also covered until you guess.";
    const why = isFirst && " You remember a result better if you predict it first.";
    const actions = make("span", { className: "poollab-cover-actions" }, back, isFirst && skip);
    const className = `poollab-cover ${isFirst ? "poollab-cover-first" : ""}`;
    return make("div", { className }, make("span", {}, title, why), actions);
  }

  // Returns whether anything changed.
  update() {
    const { given, isCovered } = this;
    const state = JSON.stringify([given, isCovered]);
    if (state === this.state) return false;
    this.state = state;
    const skipped = given?.skipped;
    this.status.textContent = given ? `${skipped ? "You skipped this question" : "You have guessed"}. The result is below.` : "";
    const undo = skipped ? "Guess after all" : "Clear my guess";
    this.action.textContent = given ? undo : this.inClass ? "Show the result" : "Skip this question";
    this.buttons.forEach((button, at) => {
      button.ariaDisabled = String(Boolean(given));
      if (!this.box) button.ariaPressed = String(given?.choice === at);
    });
    if (this.box) {
      Object.assign(this.box, { value: given?.number ?? "", readOnly: Boolean(given) });
      this.complain("");
    }
    this.outcome.replaceChildren(...(isCovered ? [] : [this.explain(given)]));
    return true;
  }

  // The answer that the reader gave. A number outside all the ranges is only too low or too high.
  match({ choice, number }) {
    if (this.unit === undefined) return this.answers[choice];
    const listed = this.answers.find(({ bounds: [low, high] }) => low <= number && number <= high);
    return listed ?? { reason: number < this.right.bounds[0] ? "That is too low." : "That is too high." };
  }

  explain(given) {
    const mine = given && !given.skipped ? this.match(given) : undefined;
    const row = (title, label, reason) => [make("dt", {}, title), make("dd", {}, make("b", {}, label), " ", reason)];
    const typed = `${given?.number?.toLocaleString("en", { maximumSignificantDigits: 12 })} ${this.unit}`.trim();
    const rows = mine ? row("Your guess", this.box ? typed : copy(mine.label), mine.reason) : [];
    if (mine !== this.right) rows.push(...row("The answer", copy(this.right.label), this.right.reason));
    this.answers
      .filter((answer) => answer !== mine && !answer.right)
      .forEach(({ label, reason }) => rows.push(...row("Common mistake", copy(label), reason)));

    let [className, title] = ["", "The answer to the question"];
    if (this.inClass) title = "Show the answer";
    else if (mine?.right) [className, title] = ["poollab-hit", "Your guess was right"];
    else if (mine) [className, title] = ["poollab-miss", "Your guess was not right"];
    return make("details", { className, open: !this.inClass }, make("summary", {}, title), make("dl", {}, ...rows));
  }
}
