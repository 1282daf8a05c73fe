// JupyterLab loads a prebuilt extension as a container with `init` and `get`. This one is written
// by hand, so that students need no Node to install it.
(() => {
  const here = document.currentScript.src;
  const href = new URL("lab.css", here);
  document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));

  let shared;
  const own = async (name) => (await import(new URL(name, here))).default;
  const jupyters = async (name) => (await Object.values(shared[name])[0].get())();

  (window._JUPYTERLAB ??= {}).poollab = {
    init(scope) {
      shared = scope;
    },
    async get() {
      const [charts, sitting, guessing, ...plugins] = await Promise.all(
        ["charts.js", "sitting.js", "guessing.js", "live.js", "slides.js"].map(own),
      );
      const widgets = await jupyters("@lumino/widgets");
      const [rendermime, notebook, coreutils, services] = await Promise.all(
        ["rendermime", "notebook", "coreutils", "services"].map((name) => jupyters(`@jupyterlab/${name}`)),
      );
      // From publish/handout.py. A server that shows no student's copy has none.
      const course = JSON.parse(coreutils.PageConfig.getOption("poollab") || "null");
      plugins.push(
        charts(widgets, rendermime, course?.inBrowser),
        sitting(widgets, notebook, coreutils, services, course),
        guessing(widgets),
      );
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
