// Shows one moment of a scene, on the scene's own still. Requests glide to their new places.
const SVG = "http://www.w3.org/2000/svg";
const SPEED = 900; // in the picture's units a second
const ELEMENTS = /^(svg|g|rect|circle|line|path|text|defs|pattern)$/;
const ATTRIBUTES =
  /^(viewBox|class|id|width|height|[cr]?[xy][12]?|d[xy]?|r|transform|opacity|(fill|stroke|font|text|data)(-[a-z]+)?|pattern[A-Z]\w+|paint-order|dominant-baseline)$/;
const OTHER_FILE = /\\|url\((?!#)/i;
let copies = 0;

// A notebook can come from anyone, so only shapes and text are copied from it: no script or link.
function copy(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (!ELEMENTS.test(node.localName)) return "";
  const element = document.createElementNS(SVG, node.localName);
  for (const { name, value } of node.attributes) {
    // New ids, because a pattern is not drawn if a hidden copy of it has the same id.
    const own = name === "id" ? `${copies}-${value}` : value.replace("url(#", `url(#${copies}-`);
    if (ATTRIBUTES.test(name) && !OTHER_FILE.test(value)) element.setAttribute(name, own);
  }
  element.append(...[...node.childNodes].map(copy));
  return element;
}

function parse(svg) {
  copies++;
  return copy(new DOMParser().parseFromString(svg, "image/svg+xml").documentElement);
}

const group = (inside = "") => parse(`<g xmlns="${SVG}">${inside}</g>`);
const latest = (track, moment) => track.findLastIndex(([from]) => from <= moment);
const set = (element, attributes) => Object.entries(attributes).forEach((pair) => element.setAttribute(...pair));

export class Drawing {
  static still = (svg) => parse([svg].flat().join(""));

  constructor(scene, svg, holder, wake) {
    this.scene = scene;
    this.times = JSON.parse(scene.times);
    this.counted = new Map(JSON.parse(scene.counted));
    this.looks = [];
    this.followed = scene.follow;
    this.ring = group(scene.ring).firstChild;
    this.zones = scene.zones.map((zone) => JSON.parse(zone));

    // The stage and its chart become two drawings, so that they can stand side by side.
    const whole = Drawing.still(svg);
    const views = [...whole.querySelectorAll("svg")];
    for (const view of views) {
      set(view, { fill: "currentColor" });
      ["width", "height"].forEach((name) => view.removeAttribute(name));
    }
    views[0].setAttribute("font-size", whole.getAttribute("font-size"));
    holder.replaceChildren(...views);
    this.cursors = [...holder.querySelectorAll(".plot-area")].map((area) => {
      const [x, y, width, height] = ["x", "y", "width", "height"].map((name) => +area.getAttribute(name));
      const line = group(`<path class="poollab-cursor" d="M0 ${y}v${height}"/>`);
      area.ownerSVGElement.append(line);
      return { line, x, width, from: +area.dataset.from, to: +area.dataset.to };
    });

    this.layer = views[0].querySelector(".moving");
    this.parts = scene.parts.map((part) => {
      const [[x, y], track] = JSON.parse(part);
      const node = document.createElementNS(SVG, "g");
      set(node, { transform: `translate(${x} ${y})` });
      return { node, track };
    });
    this.layer.replaceChildren(...this.parts.map(({ node }) => node));
    this.circles = scene.circles.map((circle) => {
      const [number, origin, ring, track] = JSON.parse(circle);
      return { number, origin, ring, track };
    });
    views[0].onclick = ({ target }) => {
      const number = this.circles.find(({ node }) => node?.contains(target))?.number;
      this.followed = number === this.followed ? undefined : number;
      wake();
    };
  }

  dress(part, look, number) {
    if (part.look === look && part.shown === number) return;
    Object.assign(part, { look, shown: number });
    const copy = (this.looks[look] ??= group(this.scene.looks[look])).cloneNode(true);
    for (const text of copy.querySelectorAll("text")) text.textContent = text.textContent.replace("{}", number);
    part.node.replaceChildren(...copy.childNodes);
  }

  counts() {
    const totals = new Map();
    for (const { look, shown } of this.parts) {
      const what = this.counted.get(look);
      if (what) totals.set(what, (totals.get(what) ?? 0) + shown);
    }
    return [...totals].map(([what, count]) => `${count} ${what}`).join(", ");
  }

  show(moment, time, seconds) {
    if (moment !== this.moment) this.arrange(moment);
    this.moment = moment;
    for (const { line, x, width, from, to } of this.cursors) {
      const share = Math.min(1, Math.max(0, (time / this.scene.chartUnit - from) / (to - from)));
      set(line, { transform: `translate(${x + share * width})` });
    }
    let gliding = false;
    for (const circle of this.circles) if (circle.node) gliding = this.move(circle, time, seconds) || gliding;
    return gliding;
  }

  // Gives each request its seat: by order of arrival in its zone.
  arrange(moment) {
    for (const part of this.parts) this.dress(part, ...part.track[latest(part.track, moment)].slice(1));
    const present = this.zones.map(() => []);
    for (const circle of this.circles) {
      let at = latest(circle.track, moment);
      if (at < 0) {
        this.remove(circle);
        continue;
      }
      const [, zone, look] = circle.track[at];
      while (circle.track[at - 1]?.[1] === zone) at--;
      present[zone].push({ circle, look, since: circle.track[at][0], before: this.zones[circle.track[at - 1]?.[1]] });
    }
    present.forEach((crowd, number) => {
      const [seats, scale, via, newestFirst] = this.zones[number];
      crowd.sort((one, other) => one.since - other.since);
      if (newestFirst) crowd.reverse();
      crowd.forEach(({ circle, look, before }, rank) => {
        if (!seats[rank]) return this.remove(circle);
        if (!circle.node) {
          circle.node = this.layer.appendChild(document.createElementNS(SVG, "g"));
          circle.at = before ? (before[0].at(-1) ?? seats[rank]) : circle.origin;
          circle.way = [];
        }
        const stops = circle.zone === number ? circle.way.slice(0, -1) : via.filter(([x]) => x > circle.at[0]);
        Object.assign(circle, { zone: number, scale, way: [...stops, seats[rank]] });
        this.dress(circle, look, scale < this.scene.smallestNumbered ? "" : circle.number);
      });
    });
  }

  remove(circle) {
    circle.node?.remove();
    circle.node = circle.look = circle.zone = undefined;
  }

  move(circle, time, seconds) {
    const { node, way, ring } = circle;
    if (way.length) {
      for (let reach = seconds * SPEED; way.length; circle.at = way.shift()) {
        const [[x, y], [toX, toY]] = [circle.at, way[0]];
        const distance = Math.hypot(toX - x, toY - y);
        // The last stretch slows down, so that a step forward in a queue can be seen.
        if (way.length === 1 && distance > 0.5 && reach < Infinity) reach = Math.min(reach, distance * seconds * 14 + seconds * 20);
        if (reach < distance) {
          circle.at = [x + ((toX - x) * reach) / distance, y + ((toY - y) * reach) / distance];
          break;
        }
        reach -= distance;
      }
      set(node, { transform: `translate(${circle.at.join(" ")}) scale(${circle.scale})` });
    }
    if (circle.number !== this.followed) circle.mark?.remove();
    else if (circle.mark?.parentNode !== node) node.append((circle.mark = group(this.scene.highlight)));
    if (ring && time < ring[2] && circle.scale >= this.scene.smallestNumbered) {
      circle.arc ??= this.ring.cloneNode();
      if (circle.arc.parentNode !== node) node.append(circle.arc);
      const full = parseFloat(this.ring.getAttribute("stroke-dasharray"));
      set(circle.arc, { "stroke-dasharray": `${(full * (ring[1] - time)) / (ring[1] - ring[0])} 99` });
    } else circle.arc?.remove();
    return way.length > 0;
  }
}
