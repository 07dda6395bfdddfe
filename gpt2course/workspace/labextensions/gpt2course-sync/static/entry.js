// Keeps an open notebook of the course and its file the same, since `reset`, `update` and `grade`
// work on the file: typing is saved at once, and a change to the file is merged in, cell by cell.
// It also tells a check what the cells say now (see ../../../shown.py).
(() => {
  const TICK_MS = 500;
  const watched = new WeakSet();

  const text = (cell) => [cell.source].flat().join("");
  const same = (a, b) => a.cell_type === b.cell_type && text(a) === text(b);
  const sameRun = (a, b) => same(a, b) && (a.execution_count ?? 0) === (b.execution_count ?? 0);
  const byId = (cells) => new Map(cells.map((cell) => [cell.id, cell]));
  const outline = (notebook) =>
    notebook.cells.map(({ id, cell_type, source, execution_count }) => {
      return { id, cell_type, source, execution_count };
    });

  // The file's cells, with what was done here since `base`. A cell that both changed comes twice.
  function merge(base, open, file) {
    const [was, mine, theirs] = [base, open, file].map(byId);
    const merged = file.flatMap((cell) => {
      const [old, own] = [was.get(cell.id), mine.get(cell.id)];
      if (!own) return old && same(old, cell) ? [] : [cell];
      const kept = { ...own, metadata: { ...own.metadata, ...cell.metadata } };
      if (old && sameRun(old, cell)) return [kept];
      if (same(own, cell) || (old && same(old, own))) return [cell];
      if (old && same(old, cell)) return [kept];
      return [{ ...own, id: `typed-${Date.now()}-${open.indexOf(own)}`, metadata: {} }, cell];
    });
    let place = 0;
    for (const cell of open) {
      const old = was.get(cell.id);
      if (theirs.has(cell.id)) place = merged.findIndex(({ id }) => id === cell.id) + 1;
      else if (!old || !same(old, cell)) merged.splice(place++, 0, cell);
    }
    return merged;
  }

  // Changes cells where they stand, so that the cursor stays in its own.
  function show(notebook, cells) {
    const wanted = byId(cells);
    const remove = (unwanted) => {
      for (let i = notebook.cells.length; i--; ) {
        if (unwanted(notebook.cells[i])) notebook.deleteCell(i);
      }
    };
    remove((cell) => !wanted.has(cell.id) || cell.cell_type !== wanted.get(cell.id).cell_type);
    cells.forEach((cell, i) => {
      const open = notebook.cells[i];
      if (!open || open.id !== cell.id) {
        remove(({ id }) => id === cell.id);
        return notebook.insertCell(i, cell);
      }
      open.setMetadata(cell.metadata);
      if (sameRun(open, cell)) return;
      if (!same(open, cell)) open.setSource(text(cell));
      if (cell.cell_type !== "code") return;
      open.setOutputs(cell.outputs);
      open.execution_count = cell.execution_count;
    });
  }

  function follow(app, panel) {
    const { context, model } = panel;
    const notebook = model.sharedModel;
    let base = outline(notebook); // as the file was when we last read or wrote it
    let unreadable, failed;

    // Every reload comes through here, "Reload Notebook from Disk" too.
    model.fromJSON = (file) => {
      const cells = merge(base, notebook.toJSON().cells, file.cells);
      notebook.transact(() => notebook.setMetadata(file.metadata), false);
      show(notebook, cells);
      base = file.cells;
      model.dirty = !isSaved();
    };

    async function pull() {
      const file = await app.serviceManager.contents.get(context.path, { content: false });
      if ([context.contentsModel.last_modified, unreadable].includes(file.last_modified)) return;
      await context.revert().catch(() => (unreadable = file.last_modified));
    }

    let queue = Promise.resolve();
    const inTurn = (job) => (queue = queue.catch(() => {}).then(job));
    const save = context.save.bind(context);
    context.save = () =>
      inTurn(async () => {
        await pull().catch(() => {});
        const [before, saved] = [base, outline(notebook)];
        failed = true; // then we leave saving to the user, who has seen JupyterLab's message
        await save();
        failed = false;
        if (base === before) base = saved;
      });

    const isSaved = () =>
      base.length === notebook.cells.length &&
      notebook.cells.every((cell, i) => cell.id === base[i].id && sameRun(cell, base[i]));
    async function tick() {
      if (context.isDisposed) return;
      if (!isSaved() && !failed && context.contentsModel.writable) await context.save().catch(() => {});
      else if (!document.hidden && panel.isVisible) await inTurn(pull).catch(() => {});
      setTimeout(tick, TICK_MS);
    }
    tick();
  }

  function tellChecks(panel) {
    const kernel = panel.sessionContext.session?.kernel;
    if (!kernel || watched.has(kernel)) return;
    watched.add(kernel);
    const execute = kernel.requestExecute.bind(kernel);
    kernel.requestExecute = (request, dispose, metadata) => {
      if (!request.code.includes("check(") || !panel.model) return execute(request, dispose, metadata);
      const cells = panel.model.sharedModel.cells.filter((cell) => cell.cell_type === "code");
      return execute(request, dispose, { ...metadata, shown_cells: cells.map(text) });
    };
  }

  // The start page is written anew after each PASS.
  async function refresh(app, panel) {
    const { context } = panel;
    watched.add(context);
    await context.ready;
    for (; !context.isDisposed; await new Promise((wake) => setTimeout(wake, TICK_MS))) {
      if (document.hidden || !panel.isVisible || context.model.dirty) continue;
      const file = await app.serviceManager.contents.get(context.path, { content: false }).catch(() => {});
      if (file && file.last_modified !== context.contentsModel.last_modified) await context.revert();
    }
  }

  async function watch(app, panel) {
    if (panel.context?.path.endsWith("start-here.md") && !watched.has(panel.context)) refresh(app, panel);
    if (!panel?.content?.model?.cells || watched.has(panel.context)) return;
    watched.add(panel.context);
    await panel.context.ready;
    if (!panel.model?.getMetadata("gpt2course")?.released) return;
    if (!panel.model.collaborative) follow(app, panel);
    panel.sessionContext.kernelChanged.connect(() => tellChecks(panel));
    tellChecks(panel);
  }

  const plugin = {
    id: "gpt2course-sync:plugin",
    autoStart: true,
    activate(app) {
      const watchAll = () => [...app.shell.widgets("main")].forEach((panel) => watch(app, panel));
      app.shell.currentChanged?.connect(watchAll);
      app.restored.then(watchAll);
    },
  };
  (window._JUPYTERLAB ??= {})["gpt2course-sync"] = {
    init: () => {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
