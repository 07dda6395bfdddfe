// Colours %%cuda cells as C++. It imports nothing, so it needs no bundler: JupyterLab asks an
// extension only for the `init` and `get` at the end.
(() => {
  const CPP = "text/x-c++src";
  const watched = new WeakSet();

  function colour(notebook, cell) {
    if (cell.type !== "code") return;
    if (/^\s*%%cuda\b/.test(cell.sharedModel.getSource())) cell.mimeType = CPP;
    else if (cell.mimeType === CPP) cell.mimeType = notebook.codeMimetype;
  }

  function watch(panel) {
    const notebook = panel?.content;
    if (!notebook?.model?.cells || watched.has(notebook)) return;
    watched.add(notebook);
    const colourAll = () => {
      for (const cell of notebook.model?.cells ?? []) colour(notebook, cell);
    };
    // Later, since JupyterLab resets every cell's language when the kernel names its own.
    const soon = () => setTimeout(colourAll);
    notebook.model.contentChanged.connect(soon);
    notebook.model.metadataChanged.connect(soon);
    panel.context.ready.then(soon);
  }

  const plugin = {
    id: "gpt2course-cuda:colours",
    autoStart: true,
    activate: (app) => app.shell.currentChanged?.connect(() => watch(app.shell.currentWidget)),
  };
  (window._JUPYTERLAB ??= {})["gpt2course-cuda"] = {
    init: () => {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
