// The page's side of the worker: starts it when first needed, and ends it when it must be stopped.

const WORKER = new URL(`worker.js?${CHECKS}${PYTHON}`, document.currentScript.src);

let worker = null;
let queue = Promise.resolve();

export const isStarted = () => worker !== null;

function end() {
  worker?.terminate();
  worker = null;
}

// Resolves to {verdict}, or to {late: the number of the probe that ran out of time}.
function ask(request, { signal, onRunning, onPrint }) {
  signal.throwIfAborted();
  worker ??= new Worker(WORKER, { type: "module" });
  let timer, stop;
  return new Promise((resolve, reject) => {
    const fail = (error) => (end(), reject(error));
    stop = () => fail(signal.reason);
    signal.addEventListener("abort", stop);
    worker.onerror = (event) => fail(new Error(event.message ?? "its script did not load"));
    worker.onmessage = ({ data }) => {
      if (data.running) onRunning();
      else if (data.printed) onPrint(data.printed);
      else if (data.verdict) resolve(data);
      else if ("error" in data) fail(new Error(data.error));
      else {
        clearTimeout(timer);
        const late = () => (end(), resolve({ late: data.probe }));
        if (data.probe) timer = setTimeout(late, 1000 * data.seconds);
      }
    };
    worker.postMessage(request);
  }).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  });
}

async function judge(request, watcher) {
  const late = [];
  for (;;) {
    const reply = await ask({ ...request, late }, watcher);
    if (reply.verdict) return reply.verdict;
    // The check itself words the verdict: see Clock in session.py. The printing has been seen.
    late.push(reply.late);
    watcher = { ...watcher, onPrint() {} };
  }
}

// Checks wait for each other. `makeRequest` is called at its turn, to see the passes before it.
export function check(makeRequest, watcher) {
  const turn = queue.then(() => judge(makeRequest(), watcher));
  queue = turn.catch(() => {});
  const { signal } = watcher;
  const stopped = new Promise((_, reject) => (signal.onabort = () => reject(signal.reason)));
  return Promise.race([turn, stopped]);
}
