// Messages at the top of a notebook, one for each topic, with buttons that put things right.
export function button(label, onclick) {
  const className = "poollab-button jp-mod-styled jp-mod-accept";
  return Object.assign(document.createElement("button"), { className, textContent: label, onclick });
}

export class Notices {
  messages = new Map();
  bars = [];

  constructor(Widget) {
    this.Widget = Widget;
  }

  showIn(panel) {
    const holder = new this.Widget();
    const bar = holder.node.appendChild(document.createElement("div"));
    panel.contentHeader.addWidget(holder);
    // JupyterLab's layout gives a header its min-height, whatever it holds.
    new ResizeObserver(() => {
      holder.node.style.minHeight = `${bar.offsetHeight}px`;
      if (!panel.isDisposed) panel.contentHeader.fit();
    }).observe(bar);
    this.bars.push(bar);
    this.draw();
  }

  say(topic, text, actions = {}) {
    if (this.messages.get(topic)?.text === text && topic === "unsaved") return;
    this.messages.set(topic, { text, actions });
    this.draw();
  }

  drop(topic) {
    if (this.messages.delete(topic)) this.draw();
  }

  draw() {
    const line = ([topic, { text, actions }]) => {
      const notice = Object.assign(document.createElement("div"), { role: "status" });
      notice.className = `poollab-notice poollab-notice-${topic}`;
      notice.append(Object.assign(document.createElement("span"), { textContent: text }));
      notice.append(...Object.entries(actions).map((action) => button(...action)));
      return notice;
    };
    for (const bar of this.bars) bar.replaceChildren(...[...this.messages].map(line));
  }
}
