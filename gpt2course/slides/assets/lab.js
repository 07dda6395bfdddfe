// Runs inside JupyterLab. jupyterlab-slideshow shows the slide of the active cell; this starts it,
// runs the set-up, steps from pause to pause instead of from cell to cell, and adds W and S.

const app = window.jupyterapp;
const isPresenting = () => document.body.dataset.jpDeckMode === "presenting";
const isCode = (cell) => cell.model.type === "code";
const isCheck = (cell) => cell.hasClass("deck-check");

// JupyterLab's shortcuts cut, add and move cells, and a clicker sends B. So it gets only these
// keys. I and 0 interrupt and restart the kernel.
const HARMLESS = ["escape", "arrowup", "arrowdown", "i", "0"];
const CLICKER = ["pageup", "pagedown", "f5"]; // its "play" button would reload the page
const TYPED_IN = "input:not([type=checkbox]), textarea, select, .cm-editor";

const facts = new WeakMap(); // since JupyterLab copies a cell's metadata on every reading
function factsOf(cell) {
  if (cell?.model && !facts.has(cell)) facts.set(cell, cell.model.getMetadata("gpt2course"));
  return facts.get(cell);
}

// A verdict must be seen. If there is no room for it, the answer scrolls, and shows its end.
function fitExercise(stage, parts, stub) {
  const scroller = stub.querySelector(".cm-scroller");
  if (!scroller) return fit(stage, parts, innerHeight);
  const below = scroller.scrollHeight - scroller.clientHeight - scroller.scrollTop;
  stub.style.removeProperty("--editor");
  const problems = fit(stage, parts, innerHeight);
  const unit = parseFloat(stage.style.getPropertyValue("--u"));
  const over = (bottomOf(stage, parts, unit) - BOTTOM) * unit;
  if (over >= 1) {
    stub.style.setProperty("--editor", `${Math.max(scroller.offsetHeight - over, 120 * unit)}px`);
    scroller.scrollTop = scroller.scrollHeight - scroller.clientHeight - below;
  }
  return problems;
}

function start(panel) {
  const notebook = panel.content;
  const stage = notebook.viewportNode;
  const corner = Object.assign(document.createElement("output"), { className: "deck-corner" });
  const typed = new Map();
  let isFresh = true; // the kernel has not run the set-up

  // A cell that the lecturer adds has no facts, and goes with the one before.
  const placeOf = (index) => notebook.widgets.slice(0, index + 1).map(factsOf).findLast(Boolean);
  const here = () => placeOf(notebook.activeCellIndex) ?? { slide: 0, step: 0 };
  const order = (a, b) => a.slide - b.slide || a.step - b.step;
  const cellsOf = (slide) =>
    notebook.widgets.slice(0, -1).filter((_, i) => placeOf(i)?.slide === slide);

  function refit() {
    const { slide, step } = here();
    const cells = cellsOf(slide);
    for (const cell of cells) {
      cell.node.classList.add(...(factsOf(cell)?.classes ?? ["deck-part"]));
      cell.node.classList.toggle("deck-pending", factsOf(cell)?.step > step);
      cell.outputArea?.addClass("deck-output");
    }
    const isIdle = panel.sessionContext.session?.kernel?.status === "idle" && !isFresh;
    corner.value = `${isIdle ? "" : "busy · "}${slide + 1} / ${NOTES.length}`;
    const parts = cells.map((cell) => cell.node);
    if (!isPresenting()) return [];
    const stub = parts.find((part) => part.matches(".deck-stub"));
    return stub ? fitExercise(stage, parts, stub) : fit(stage, parts, innerHeight);
  }

  let isDue = false;
  function refitSoon() {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      refit();
    });
  }

  const takeFocus = () => notebook.activeCell?.node.focus({ preventScroll: true });

  // Lands on the step's first code cell, ready for Shift+Enter.
  function go(by) {
    const cells = notebook.widgets.filter(factsOf);
    const beyond = cells.filter((cell) => by * order(factsOf(cell), here()) > 0);
    if (!beyond.length) return;
    const step = beyond.filter((cell) => !order(factsOf(cell), factsOf(beyond.at(by > 0 ? 0 : -1))));
    notebook.mode = "command";
    notebook.activeCellIndex = notebook.widgets.indexOf(step.find(isCode) ?? step[0]);
    takeFocus();
  }

  // JupyterLab would move on to the next slide, and away from the output.
  function run() {
    const next = factsOf(notebook.widgets[notebook.activeCellIndex + 1]);
    const goesOn = next && !order(next, here()) && next.classes.includes("deck-check");
    app.commands.execute(goesOn ? "notebook:run-cell-and-select-next" : "notebook:run-cell");
  }

  function swapSolution() {
    for (const cell of cellsOf(here().slide)) {
      const forms = cell.hasClass("deck-stub") && EXERCISES[factsOf(cell).exercise];
      if (!forms) continue;
      const text = cell.model.sharedModel.getSource();
      if (text !== forms.solution) typed.set(cell, text);
      const other = text === forms.solution ? (typed.get(cell) ?? forms.stub) : forms.solution;
      cell.model.sharedModel.setSource(other);
      notebook.activeCellIndex = notebook.widgets.indexOf(cell);
      // Any error, and the verdict, were about the other form.
      cell.model.outputs.clear();
      const check = notebook.widgets.slice(notebook.activeCellIndex).find(isCheck);
      check?.model.outputs.clear();
    }
  }

  function onKey(event) {
    if (!isPresenting() || event.target.closest?.(".jp-Dialog, .lm-Menu")) return;
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    const key = event.key.toLowerCase();
    const runs = key === "enter" && (event.shiftKey || isChord);
    const isTyping = event.target.closest?.(TYPED_IN) && !CLICKER.includes(key);
    if (!runs && (isTyping || (HARMLESS.includes(key) && !isChord && !event.shiftKey))) return;
    event.stopImmediatePropagation();
    if (runs) run();
    else if (isChord) return; // the browser's
    else if (direction(event)) go(direction(event));
    else if (key === "enter") notebook.mode = isCode(notebook.activeCell) ? "edit" : "command";
    else if (key === "w") openNotes(here().slide, onKey);
    else if (key === "s") swapSolution();
    else if (!CLICKER.includes(key)) return;
    event.preventDefault();
  }

  // Asked of the kernel directly, so that the slide on the screen stays after a restart.
  // A panel runs too: it was filled in as a still, because its sliders need a kernel.
  function setUp() {
    for (const cell of notebook.widgets.filter(factsOf).filter(isCode)) {
      const code = cell.model.sharedModel.getSource();
      if (!factsOf(cell).classes.includes("deck-set-up") && !code.includes("live.panel(")) continue;
      const request = { code, allow_stdin: true };
      cell.outputArea.future = panel.sessionContext.session.kernel.requestExecute(request, false);
    }
  }

  function onStatus() {
    const status = panel.sessionContext.session?.kernel?.status;
    if (["restarting", "autorestarting", "dead"].includes(status)) isFresh = true;
    if (isFresh && status === "idle") {
      isFresh = false;
      setUp();
    }
    refitSoon();
  }

  stage.classList.add("deck-stage");
  for (let node = stage; (node = node.parentElement); ) node.classList.add("deck-ancestor");
  document.head.append(Object.assign(document.createElement("style"), { textContent: STYLE }));
  document.body.append(corner);
  notebook.activeCellChanged.connect(() => {
    followInNotes(here().slide);
    refit();
    refitSoon();
  });
  panel.sessionContext.statusChanged.connect(onStatus);
  panel.sessionContext.connectionStatusChanged.connect(onStatus);
  panel.sessionContext.ready.then(onStatus);
  new MutationObserver(refitSoon).observe(stage, { childList: true, subtree: true });
  new MutationObserver(refitSoon).observe(document.body, { attributes: true });
  for (const kind of ["load", "focusin", "focusout"]) stage.addEventListener(kind, refitSoon, true);
  addEventListener("resize", refitSoon);
  addEventListener("keydown", onKey, true);
  // A live figure hands the keys back to the page, where Esc would do nothing.
  addEventListener("message", ({ data }) => {
    if (data?.figureIsDone && isPresenting() && document.activeElement === document.body) takeFocus();
  });
  window.slideProblems = refit;
  app.commands.execute("deck:start").then(refitSoon);
}

// An output may be drawn more than once.
if (app && !window.deckHasStarted) {
  window.deckHasStarted = true;
  app.restored.then(async () => {
    const panel = [...app.shell.widgets("main")].find((w) => w.content?.widgets?.some?.(factsOf));
    await panel.context.ready;
    app.shell.activateById(panel.id);
    start(panel);
  });
}
