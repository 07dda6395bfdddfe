// What every live figure shares. A figure declares its controls, which keep their values in
// `state`, and gives `start` a function that draws in pixels and returns a sentence.

const [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, INK, QUIET, RULE, GROUND] =
  "blue orange green red purple sky grey ink quiet rule ground"
    .split(" ")
    .map((c) => `var(--${c})`);
const PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY];
const state = {};
const svg = document.querySelector("svg");
const refreshers = []; // each makes one control show what `state` holds
let redraw, em, narrow; // the type's size in pixels, and whether this is a phone's width

const range = (n, first = 0) => Array.from({ length: n }, (_, i) => first + i);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
const tint = (colour, share = 0.25) => `color-mix(in srgb, ${colour} ${100 * share}%, ${GROUND})`;
const number = (x, digits = 3) =>
  (x + 0).toLocaleString("en-GB", { maximumSignificantDigits: digits }).replace("-", "−");
const whole = (n) => n.toLocaleString("en-GB");
const percent = (share) =>
  share > 0 && share < 0.001 ? "<0.1%" : `${number(100 * share, share < 0.1 ? 2 : 3)}%`;
const count = (n, noun, plural = `${noun}s`) => `${whole(n)} ${n === 1 ? noun : plural}`;
const oneLine = (words) => words.replaceAll("\n", "↵");
const visible = (token) => oneLine(token).replaceAll(" ", "·");

// Controls

const controls = document.getElementById("controls");
const add = (parent, tag, properties) =>
  parent.appendChild(Object.assign(document.createElement(tag), properties));

// A deck takes the keys back once the reader has finished with a control. A page ignores this.
const handBack = (key) => parent.postMessage({ figureIsDone: true, key }, "*");
const isTypedIn = (target) => target.matches("select, option, [type=text]");
addEventListener("click", (event) => event.detail && !isTypedIn(event.target) && handBack());
addEventListener("change", (event) => event.target.matches("select") && isPointing && handBack());
let isPointing = false;
addEventListener("pointerdown", () => (isPointing = true));
addEventListener("keydown", (event) => {
  isPointing = false;
  if (event.key.startsWith("Page") && isTypedIn(event.target)) handBack(event.key); // a clicker
});

function control(key, name, tag, properties, read) {
  const label = add(controls, "label");
  const caption = add(label, "span", { textContent: name });
  const input = add(label, tag, { name: key, ariaLabel: name, ...properties });
  input.oninput = () => {
    state[key] = read(input.value);
    redraw();
  };
  return [input, caption];
}

// `values` is a list, or a function that gives one if it depends on other controls.
function slider(key, name, values, first, format = String) {
  const list = () => (Array.isArray(values) ? values : values());
  const [input, caption] = control(key, name, "input", { type: "range" }, (i) => list()[i]);
  const shown = add(caption, "b");
  state[key] = first;
  refreshers.push(() => {
    if (!list().includes(state[key])) state[key] = list().at(-1);
    input.max = list().length - 1;
    input.value = list().indexOf(state[key]);
    input.ariaValueText = format(state[key]);
    shown.textContent = ` ${format(state[key])}`;
  });
}

function choice(key, name, options, first = options[0]) {
  const [select] = control(key, name, "select", {}, (i) => options[i]);
  options.forEach((option, value) =>
    add(select, "option", { value, textContent: oneLine(option) }),
  );
  state[key] = first;
  select.value = options.indexOf(first);
}

function entry(key, name, first) {
  const [input] = control(key, name, "input", { type: "text", maxLength: 24 }, String);
  state[key] = first;
  refreshers.push(() => input.value === state[key] || (input.value = state[key]));
}

function buttons(actions) {
  const group = add(controls, "div", { className: "buttons" });
  for (const [textContent, act] of Object.entries(actions)) {
    add(group, "button", { textContent, onclick: () => (act(), redraw()) });
  }
}

// A slider from 0 to last(), with buttons that wrap round at its ends.
function stepper(key, name, last, first = 0, format = (step) => `${step} of ${last()}`) {
  slider(key, name, () => range(last() + 1), first, format);
  const move = (by) => () => (state[key] = (state[key] + by + last() + 1) % (last() + 1));
  buttons({ Back: move(-1), Next: move(1) });
}

// Makes a shape clickable. Give it a name unless a control does the same for the keyboard.
function pick(shape, act, name) {
  shape.classList.add("pick");
  shape.onclick = () => (act(), redraw());
  if (!name) return;
  Object.assign(shape, { tabIndex: 0, role: "button", ariaLabel: name });
  shape.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    const place = [...svg.querySelectorAll("[tabindex]")].indexOf(shape);
    shape.onclick();
    svg.querySelectorAll("[tabindex]")[place].focus();
  };
}

// Drawing

function shape(tag, attributes, style) {
  const node = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  Object.assign(node.style, style);
  return node;
}

const rect = (x, y, width, height, fill, stroke = "none", strokeWidth = 1, rx = 2) =>
  shape(
    "rect",
    { x, y, width: Math.max(width, 0), height: Math.max(height, 0), rx },
    { fill, stroke, strokeWidth },
  );
const dot = (cx, cy, r, fill, stroke = GROUND) =>
  shape("circle", { cx, cy, r }, { fill, stroke, strokeWidth: 1.5 });
const line = (points, stroke = INK, strokeWidth = 1, strokeDasharray = "none") =>
  shape(
    "polyline",
    { points: points.join(" ") },
    { fill: "none", stroke, strokeWidth, strokeDasharray },
  );

// Centred on y. `size` is in ems, and shrinks if the words would be wider than `room`.
function text(x, y, words, { anchor = "middle", fill = INK, size = 1, bold, turn, room } = {}) {
  const look = {
    fill,
    textAnchor: anchor,
    dominantBaseline: "central",
    fontWeight: bold ? 700 : 400,
  };
  const node = shape("text", { x, y }, { ...look, fontSize: `${size * em}px` });
  node.textContent = words;
  if (turn) node.setAttribute("transform", `rotate(${turn} ${x} ${y})`);
  const excess = room ? node.getComputedTextLength() / room : 0;
  if (excess > 1) node.style.fontSize = `${(size * em) / excess}px`;
  return node;
}
const NOTE = { fill: QUIET, size: 0.88 };

function arrow([x0, y0], [x1, y1], colour = INK, width = 1.5) {
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const back = (turn, by = 5 + 2 * width) => [
    x1 - by * Math.cos(angle + turn),
    y1 - by * Math.sin(angle + turn),
  ];
  line([[x0, y0], back(0, 5)], colour, width);
  shape("polygon", { points: [[x1, y1], back(0.45), back(-0.45)].join(" ") }, { fill: colour });
}

// Two boxes: side by side, or on a phone one above the other. `share` is the first one's.
function halves(w, h, share = 0.5, shareOnPhone = share) {
  const gap = 16;
  const [left, top] = [w * share, h * shareOnPhone];
  return narrow
    ? [
        { x: 0, y: 0, w, h: top - gap / 2 },
        { x: 0, y: top + gap / 2, w, h: h - top - gap / 2 },
      ]
    : [
        { x: 0, y: 0, w: left - gap, h },
        { x: left + gap, y: 0, w: w - left - gap, h },
      ];
}

// Draws axes in a box, and returns the function from data to pixels.
// An axis is {name, ends, ticks, log}.
function axes(box, across, up) {
  const [left, right] = [box.x + 4.3 * em, box.x + box.w - 1.3 * em];
  const [top, bottom] = [box.y + 0.6 * em, box.y + box.h - 2.6 * em];
  const scale = ({ ends: [low, high], log }, from, to) => {
    const f = log ? Math.log : Number;
    return (value) => from + ((to - from) * (f(value) - f(low))) / (f(high) - f(low));
  };
  const [x, y] = [scale(across, left, right), scale(up, bottom, top)];
  for (const tick of across.ticks) {
    line(
      [
        [x(tick), bottom],
        [x(tick), bottom + 4],
      ],
      GREY,
    );
    text(x(tick), bottom + 0.85 * em, number(tick), NOTE);
  }
  for (const tick of up.ticks) {
    line(
      [
        [left, y(tick)],
        [right, y(tick)],
      ],
      RULE,
      0.6,
    );
    text(left - 8, y(tick), number(tick), { ...NOTE, anchor: "end" });
  }
  line(
    [
      [left, top],
      [left, bottom],
      [right, bottom],
    ],
    GREY,
  );
  text((left + right) / 2, bottom + 1.95 * em, across.name, { ...NOTE, room: right - left });
  text(box.x + 0.6 * em, (top + bottom) / 2, up.name, { ...NOTE, turn: -90, room: bottom - top });
  return (a, b) => [x(a), y(b)];
}

function start(draw) {
  redraw = () => {
    refreshers.forEach((refresh) => refresh()); // first, since a label that wraps takes room
    const { width, height } = svg.getBoundingClientRect();
    if (width < 200 || height < 100) return; // hidden, as on a slide that is not showing
    em = parseFloat(getComputedStyle(svg).fontSize);
    narrow = innerWidth < 600;
    svg.replaceChildren();
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`); // paper may give it another size
    const [sentence, said] = [document.getElementById("sentence"), draw(width, height)];
    if (sentence.textContent !== said) sentence.textContent = said;
  };
  // A frame later, since a longer sentence resizes the drawing in its turn.
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(svg.parentNode);
  addEventListener("beforeprint", redraw); // it may never have been in view
  redraw();
}
