// The reader's work, in this browser's localStorage. Format 1 has three plain texts for an exercise:
//   gpt2course.1.draft.ID    what is in the editor
//   gpt2course.1.checked.ID  what was in it at the last PASS
//   gpt2course.1.passed.ID   the answer that passed then, as a workspace stores it

import { strToU8, zipSync } from "fflate";

const key = (kind, id) => `gpt2course.1.${kind}.${id}`;
const listeners = [];

// Where the browser refuses storage, the work lasts as long as the page does.
const unsaved = new Map();
export const isSaving = () => unsaved.size === 0;

function stored() {
  try {
    return { ...localStorage, ...Object.fromEntries(unsaved) };
  } catch {
    return Object.fromEntries(unsaved);
  }
}

export const read = (kind, id) => stored()[key(kind, id)];

export function write(kind, id, text) {
  try {
    localStorage.setItem(key(kind, id), text);
    unsaved.delete(key(kind, id));
  } catch {
    unsaved.set(key(kind, id), text);
  }
  listeners.forEach((listener) => listener());
}

// Calls the listener now, and after each change in this tab or another.
export function watch(listener) {
  listeners.push(listener);
  addEventListener("storage", listener);
  addEventListener("pageshow", listener);
  listener();
}

export function passed() {
  const prefix = key("passed", "");
  const entries = Object.entries(stored()).filter(([name]) => name.startsWith(prefix));
  return Object.fromEntries(entries.map(([name, text]) => [name.slice(prefix.length), text]));
}

// The zip that `setup(carry=...)` reads.
export function download() {
  const files = Object.entries(passed()).map(([id, text]) => [`${id}.py`, strToU8(text)]);
  const zip = new Blob([zipSync(Object.fromEntries(files))], { type: "application/zip" });
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(zip), download: "answers.zip" }).click();
}
