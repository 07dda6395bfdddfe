// The keys and buttons of an exported deck. The address holds the slide's number.

const stage = document.querySelector("#deck");
const slides = [...stage.children];
const notes = document.querySelector(".deck-notes");
const lastStep = (i) => Number(slides[i].lastElementChild.dataset.step);
let slide = 0;
let step = 0;

// A slide would be too small to read on an upright phone, so there its parts flow down the page.
const upright = matchMedia("screen and (orientation: portrait) and (max-width: 700px)");
let isPrinting = false;

function refit() {
  if (isPrinting) return [];
  document.body.classList.toggle("deck-upright", upright.matches);
  const parts = [...slides[slide].children];
  if (!upright.matches) return fit(stage, parts, innerHeight - notes.offsetHeight);
  for (const box of within(parts, "mjx-math[display], .deck-prose table")) {
    box.style.removeProperty("--shrink");
    const share = (slides[slide].clientWidth - 2) / box.getBoundingClientRect().width;
    box.style.setProperty("--shrink", Math.min(Math.max(share, 0.6), 1));
  }
  return [];
}

async function slideProblems() {
  await Promise.all([...slides[slide].querySelectorAll("img")].map((image) => image.decode()));
  return refit();
}

function show() {
  slides.forEach((section, i) => section.classList.toggle("deck-current", i === slide));
  for (const part of slides[slide].children) {
    part.classList.toggle("deck-pending", part.dataset.step > step);
  }
  notes.innerHTML = NOTES[slide].text;
  document.querySelector(".deck-corner output").value = `${slide + 1} / ${slides.length}`;
  history.replaceState(null, "", `#${slide + 1}`);
  followInNotes(slide);
  refit();
}

function go(by) {
  if (step + by >= 0 && step + by <= lastStep(slide)) {
    step += by;
  } else if (slides[slide + by]) {
    slide += by;
    step = by > 0 ? 0 : lastStep(slide);
    stage.scrollTop = 0;
  }
  show();
}

function goTo(number) {
  slide = Math.min(Math.max(number || 1, 1), slides.length) - 1;
  step = 0;
  show();
}

// Each slide at its full size, for a page of its own.
function fitForPaper() {
  isPrinting = true;
  document.body.classList.remove("deck-upright");
  for (const section of slides) {
    slides.forEach((other) => other.classList.toggle("deck-current", other === section));
    fit(stage, [...section.children], 720, 1280);
  }
}

function toggleNotes() {
  notes.hidden = !notes.hidden;
  refit();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const action = {
    n: toggleNotes,
    w: () => openNotes(slide, onKey),
    home: () => goTo(1),
    end: () => goTo(slides.length),
  }[event.key.toLowerCase()];
  if (direction(event)) go(direction(event));
  else if (action) action();
  else return;
  event.preventDefault();
}

const fromAddress = () => goTo(parseInt(location.hash.slice(1)));
document.querySelector("#back").onclick = () => go(-1);
document.querySelector("#forward").onclick = () => go(1);
document.querySelector("#notes").onclick = toggleNotes;
stage.onclick = ({ target }) => target.closest(PICTURE.selector)?.classList.toggle("deck-enlarged");
addEventListener("keydown", onKey);
addEventListener("hashchange", fromAddress);
addEventListener("resize", refit);
addEventListener("beforeprint", fitForPaper);
addEventListener("afterprint", () => ((isPrinting = false), show()));
addEventListener("load", () => Promise.resolve(MathJax.startup?.promise).then(refit));
fromAddress();
