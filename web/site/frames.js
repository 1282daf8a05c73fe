// An explorer's answers that publish/frames.py computed when the site was built.
import { loader, unpack } from "./download.js";

const VERSION = 1;

export class Frames {
  #known = {};

  constructor(name, controls) {
    this.combinations = controls.reduce((count, control) => count * control.texts.length, 1);
    [this.loadFirst, this.loadRest] = ["first", "rest"].map((part) =>
      loader("the frames", async () => {
        const { version, frames } = JSON.parse(await (await unpack(`frames/${name}-${part}`)).text());
        if (version === VERSION) Object.assign(this.#known, frames);
      }),
    );
  }

  at(positions) {
    return this.#known[positions.join()];
  }

  get complete() {
    return Object.keys(this.#known).length === this.combinations;
  }
}
