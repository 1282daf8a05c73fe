// Plays a scene from show/scene.py, with its buttons. Python has decided all that happens in it.
import { Drawing } from "./drawing.js";

const FORMAT = 1;
const SECONDS_FOR_A_HOLD = 1.4; // on the screen, for the median hold time
const LONGEST_PAUSE = 1.6;
const LONGEST_RUN = 45;
const ICONS = {
  Play: "M4 2l10 6-10 6z",
  Pause: "M3 2h4v12H3zM9 2h4v12H9z",
  "Step back": "M2 2h2v12H2zM14 2v12L5 8z",
  "Step forward": "M12 2h2v12h-2zM2 2v12l9-6z",
};
const BAR = `
  <button type="button"></button><button type="button"></button><button type="button"></button>
  <input type="range" min="0" max="1000" step="any" aria-label="Time">
  <span class="poollab-clock" aria-hidden="true"></span>
  <select aria-label="Speed">${[0.25, 0.5, 1, 2, 4].map((n) => `<option value="${n}">${n}×</option>`).join("")}</select>
  <span class="poollab-spoken" role="status"></span>`;

const players = new WeakMap();
const lessMotion = matchMedia("(prefers-reduced-motion: reduce)");

export function play(element, scene, svg) {
  if (scene.format > FORMAT) return element.replaceChildren(Drawing.still(svg));
  if (!element.contains(players.get(element)?.root)) players.set(element, new Player(element));
  players.get(element).load(scene, svg);
}

function label(button, name) {
  if (button.title === name) return;
  button.title = button.ariaLabel = name;
  button.innerHTML = `<svg viewBox="0 0 16 16" aria-hidden="true"><path d="${ICONS[name]}"/></svg>`;
}

// When each moment is shown, in seconds on the screen.
function schedule(times, hold) {
  for (let slowness = SECONDS_FOR_A_HOLD / hold; ; slowness *= 0.8) {
    let sum = 0.4;
    const due = times.map((time, at) => at && (sum += Math.min((time - times[at - 1]) * slowness, LONGEST_PAUSE)));
    if (sum <= LONGEST_RUN) return due;
  }
}

class Player {
  constructor(element) {
    this.root = Object.assign(document.createElement("div"), { className: "poollab-player", role: "group" });
    this.root.ariaLabel = "Moving picture of the pool";
    this.root.innerHTML = `<div class="poollab-views" aria-hidden="true"></div><div class="poollab-bar">${BAR}</div>`;
    element.replaceChildren(this.root);
    const bar = this.root.lastChild;
    const [back, toggle, forward, scrubber, clock, speed, spoken] = bar.children;
    Object.assign(this, { toggle, scrubber, clock, speed, spoken });
    label(back, "Step back");
    label(forward, "Step forward");
    speed.value = 1;
    back.onclick = () => this.step(-1);
    forward.onclick = () => this.step(1);
    toggle.onclick = () => this.playOrPause();
    scrubber.oninput = () => this.stopAt((scrubber.value / 1000) * this.length);
    scrubber.onfocus = () => this.describe();
    bar.onkeydown = (event) => this.onKey(event);
    bar.dataset.lmSuppressShortcuts = true; // or JupyterLab takes the arrow keys
    // A player that is hidden, covered or scrolled away is not intersecting.
    new IntersectionObserver(
      (entries) => {
        const { intersectionRatio, intersectionRect } = entries.at(-1);
        this.inView = intersectionRatio >= 0.4 || intersectionRect.height > innerHeight / 3;
        this.wake();
      },
      { threshold: [0, 0.2, 0.4] },
    ).observe(this.root);
  }

  load(scene, svg) {
    this.scene = scene;
    this.drawing = new Drawing(scene, svg, this.root.firstChild, () => this.wake());
    this.due = schedule(this.drawing.times, scene.hold);
    this.length = this.due.at(-1);
    // It shows the still until it has been seen. A reader who has paused keeps it paused.
    this.playing = !(scene.paused || this.pausedByReader || lessMotion.matches);
    this.fresh = true;
    this.position = this.due[scene.still];
    this.show(Infinity);
    this.describe();
    this.wake();
  }

  onKey(event) {
    if (event.target !== this.scrubber || event.ctrlKey || event.altKey || event.metaKey) return;
    const steps = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (steps) this.step(steps);
    else if (event.key === " ") this.playOrPause();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  playOrPause() {
    if (this.playing) return this.stopAt(this.position);
    this.playing = true;
    this.pausedByReader = false;
    this.fresh ||= this.position >= this.length;
    this.wake();
  }

  step(steps) {
    const between = steps < 0 && this.position > this.due[this.moment];
    this.stopAt(this.due[this.moment + (between ? 0 : steps)] ?? this.position, steps > 0);
  }

  stopAt(position, glide = false) {
    Object.assign(this, { position, playing: false, fresh: false, pausedByReader: true });
    this.show(glide && !lessMotion.matches ? 0 : Infinity);
    const words = this.describe();
    if (document.activeElement !== this.scrubber) this.spoken.textContent = words;
    this.wake();
  }

  describe() {
    const words = `${this.moment ? `At ${this.clock.textContent}` : "At the start"}: ${this.drawing.counts()}.`;
    this.scrubber.setAttribute("aria-valuetext", words);
    return words;
  }

  wake() {
    label(this.toggle, this.playing ? "Pause" : "Play");
    if (this.awake || !this.inView) return;
    this.awake = true;
    let before;
    const tick = (now) => {
      const seconds = Math.min(0.1, (now - (before ?? now)) / 1000) * this.speed.value;
      before = now;
      if (this.playing && this.inView) this.advance(seconds);
      const gliding = this.show(lessMotion.matches ? Infinity : seconds);
      this.awake = (this.playing || gliding) && this.inView && this.root.isConnected;
      if (this.awake) requestAnimationFrame(tick);
      label(this.toggle, this.playing ? "Pause" : "Play");
    };
    requestAnimationFrame(tick);
  }

  advance(seconds) {
    this.position += seconds;
    if (this.fresh || (this.scene.repeat && this.position > this.length + 2.5)) {
      Object.assign(this, { fresh: false, position: 0 });
      this.show(Infinity);
    } else if (this.position >= this.length && !this.scene.repeat) {
      Object.assign(this, { playing: false, position: this.length });
      this.show(0);
      this.describe();
    }
  }

  // Lets the requests glide for this many seconds. Returns whether any is still on its way.
  show(seconds) {
    const { due, position, drawing } = this;
    const moment = (this.moment = due.findLastIndex((time) => time <= position + 1e-9));
    const [from, to = from] = drawing.times.slice(moment, moment + 2);
    const time = from + (to - from) * (Math.max(0, position - due[moment]) / (due[moment + 1] - due[moment]) || 0);
    const inMs = drawing.times.at(-1) < 3;
    const places = inMs ? +(drawing.times.at(-1) < 0.05) : this.scene.hold < 0.5 ? 2 : 1;
    this.clock.textContent = inMs ? `${(time * 1000).toFixed(places)} ms` : `${time.toFixed(places)} s`;
    this.scrubber.value = (position / this.length) * 1000;
    return drawing.show(moment, time, seconds);
  }
}
