// What the export and JupyterLab share: fitting a slide to the screen, and the window of notes.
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
      figure.style.zoom = scale * unit;
      return scale / LIVE.least;
    }
    const width = Number(figure.getAttribute("width"));
    const height = (width * figure.naturalHeight) / figure.naturalWidth || width;
    const scale = Math.max(0.5, Math.min(each / height, 1200 / width, PICTURE.largest));
    figure.style.width = `${width * scale * unit}px`;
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
function fit(stage, parts, room, width = innerWidth) {
  const unit = Math.min(width / 1280, room / 720);
  stage.style.setProperty("--u", `${unit}px`);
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

// A live figure's frame would keep the keys after it was touched. kit.js says when it is done.
addEventListener("message", ({ data, source }) => {
  const frame = document.activeElement;
  if (!data?.figureIsDone || frame?.contentWindow !== source) return;
  frame.blur();
  window.focus();
  if (KEYS[data.key]) dispatchEvent(new KeyboardEvent("keydown", { key: data.key }));
});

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
