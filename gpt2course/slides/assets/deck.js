// What the export and JupyterLab share: fitting a slide to the screen, keys, and the notes' window.
// Sizes are in the pixels of a slide, which is 1280 by 720.

const BOTTOM = 696;
const CODE = { largest: 26, least: 19, leastInExercise: 16, smallest: 14 };
const GAPS = [20, 10, 0];
const PICTURE = { selector: "img.course-figure", least: 1.1, largest: 1.6 };
const LIVE = { selector: ".course-live", least: 1, largest: 1.25, height: 470 };
const KEYS = { ArrowRight: 1, " ": 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 };

const direction = (event) => (event.key === " " && event.shiftKey ? -1 : KEYS[event.key]);
const within = (parts, selector) => parts.flatMap((part) => [...part.querySelectorAll(selector)]);

// Shares the height that the rest leaves among the figures. Returns whether each is large enough.
function fitFigures(stage, parts, unit) {
  const figures = within(parts, `${PICTURE.selector}, ${LIVE.selector}`);
  const taken = figures.reduce((sum, figure) => sum + figure.getBoundingClientRect().height, 0);
  const each = (BOTTOM - bottomOf(stage, parts, unit) + taken / unit) / figures.length - 1;
  const scales = figures.map((figure) => {
    if (figure.matches(LIVE.selector)) {
      const scale = Math.max(0.5, Math.min(each / LIVE.height, LIVE.largest));
      figure.style.zoom = `calc(${scale} * var(--scale))`;
      return scale / LIVE.least;
    }
    const width = Number(figure.getAttribute("width"));
    const height = (width * figure.naturalHeight) / figure.naturalWidth || width;
    const scale = Math.max(0.5, Math.min(each / height, 1200 / width, PICTURE.largest));
    figure.style.width = `calc(${width * scale} * var(--u))`;
    return scale / PICTURE.least;
  });
  return scales.every((scale) => scale >= 1);
}

function bottomOf(stage, parts, unit) {
  const bottom = Math.max(...parts.map((part) => part.getBoundingClientRect().bottom));
  return (bottom + stage.scrollTop - stage.getBoundingClientRect().top) / unit;
}

function isTooWide(stage, parts, unit) {
  const right = stage.getBoundingClientRect().right - 38 * unit;
  const isFolded = (box) => box.closest(".jp-Cell-inputWrapper")?.clientHeight === 0;
  const boxes = within(parts, "table, mjx-math, .cm-content").filter((box) => !isFolded(box));
  return (
    within(parts, "pre").some((box) => box.scrollWidth > box.clientWidth + 1) ||
    boxes.some((box) => box.getBoundingClientRect().right > right)
  );
}

// Chooses the largest code, and then the widest gaps, that fit. Returns what is still wrong with it.
function fit(stage, parts, room) {
  const unit = Math.min(document.documentElement.clientWidth / 1280, room / 720);
  stage.style.setProperty("--scale", unit);
  const isExercise = parts.some((part) => part.matches(".deck-stub"));
  const least = isExercise ? CODE.leastInExercise : CODE.least;
  // On the parts alone, or the browser would lay out every slide again.
  const set = (name, value) => parts.forEach((part) => part.style.setProperty(name, value));
  let problems;
  set("--gap", 0);
  for (let size = CODE.largest; size >= CODE.smallest; size--) {
    set("--code", size);
    const small = !fitFigures(stage, parts, unit);
    const over = Math.round(bottomOf(stage, parts, unit) - BOTTOM);
    const wide = isTooWide(stage, parts, unit);
    if (size >= least) {
      problems = [
        over > 0 && `it overflows by ${over} pixels`,
        wide && "a line, formula or table is too wide",
        small && "the figure is left too small to read",
      ].filter(Boolean);
    }
    if (over <= 0 && !wide && (!small || size <= least)) break;
    if (isExercise && size <= least) break; // it can scroll instead
  }
  for (const gap of GAPS) {
    set("--gap", gap);
    if (fitFigures(stage, parts, unit) && bottomOf(stage, parts, unit) <= BOTTOM) break;
  }
  const prose = parts.filter((part) => part.matches(".deck-prose"));
  const raw = prose.some((part) => /\\[a-zA-Z([]|\$\S.*\$/.test(outsideCode(part)));
  if (raw || within(prose, "mjx-merror, mjx-mtext[style*='red']").length) {
    problems.push("a formula does not render");
  }
  return problems;
}

function outsideCode(part) {
  const copy = (part.querySelector(".jp-RenderedMarkdown") ?? part).cloneNode(true);
  copy.querySelectorAll("code, mjx-container").forEach((node) => node.remove());
  return copy.textContent;
}

// Gives a test of whether a key belongs to the control that has the focus. A clicker's never does,
// and a slider keeps the arrows only for someone who came to it with Tab.
function watchControls() {
  let cameByTab = false;
  addEventListener("keyup", (event) => (cameByTab ||= event.key === "Tab"), true);
  addEventListener("pointerdown", () => (cameByTab = false), true);
  return ({ key, target }) => {
    if (["PageUp", "PageDown", "F5"].includes(key)) return false;
    if (target.closest?.("input:not([type=range], [type=checkbox]), textarea, [contenteditable=true]")) return true;
    return cameByTab && Boolean(target.closest?.("input, select, button, .pick, .jupyter-widgets"));
  };
}

// Runs in a live figure, whose sandbox would keep every key from the deck once it has the focus.
function passKeysOut(isForControl) {
  addEventListener("keydown", (event) => {
    const { key, shiftKey } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || isForControl(event)) return;
    if (!/^(.|Arrow.*|Page.*|Home|End|Enter|Escape|F5)$/.test(key)) return;
    event.preventDefault();
    parent.postMessage({ key, shiftKey }, "*");
  });
}

const connected = new WeakSet();

// From now on, a key in one of these figures puts the focus on `home()` and is pressed there.
function connectFigures(parts, home) {
  for (const frame of within(parts, `${LIVE.selector} iframe`)) {
    if (connected.has(frame)) continue;
    connected.add(frame);
    frame.srcdoc += `<script>(${passKeysOut})((${watchControls})())<\/script>`;
    addEventListener("message", ({ source, data: { key, shiftKey } }) => {
      if (source !== frame.contentWindow) return;
      home().focus({ preventScroll: true });
      home().dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));
    });
  }
}

let notesWindow = null;

// All the notes, in a window for the lecturer's own screen. They print too.
function openNotes(slide, onKey) {
  notesWindow = window.open("", "gpt2course-notes", "popup,width=720,height=800");
  if (!notesWindow) return;
  const page = notesWindow.document;
  const sections = NOTES.map(
    (note, i) => `<section><h2>${i + 1}. ${note.title}</h2>${note.text}</section>`,
  );
  page.documentElement.innerHTML = `<title>Speaker notes</title><style>
    body { font: 22px/1.4 Arial, sans-serif; margin: 0 1em; }
    h2 { font-size: 1.1em; }
    @media screen { body { padding-bottom: 80vh; } section:not(.current) { opacity: 0.45; } }
    @media print { body { font-size: 11pt; } }
    </style>${sections.join("")}`;
  page.onkeydown = onKey;
  followInNotes(slide);
}

function followInNotes(slide) {
  if (!notesWindow || notesWindow.closed) return;
  const sections = notesWindow.document.querySelectorAll("section");
  sections.forEach((section, i) => section.classList.toggle("current", i === slide));
  sections[slide].scrollIntoView();
}
