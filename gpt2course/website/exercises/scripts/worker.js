// Python, in a worker of its own. The page sends one request at a time, and may end it at any moment.
// PYTHON and CHECKS are folders, which bundle.py names.

const START = `
import pathlib
from gpt2course.website.exercises import missing, tape
missing.install(tape.CallableHandle("torch"))
from gpt2course.website.exercises.session import Session
import json
session = Session(pathlib.Path("/tmp/trial"))
lambda request, tape, page: json.dumps(session.respond(json.loads(request), tape.to_bytes(), page))
`;

const address = (path) => new URL(path, import.meta.url).href;
const plainFetch = self.fetch.bind(self);

async function load(path) {
  const response = await plainFetch(address(path));
  if (!response.ok) throw new Error(`${path}: ${response.status} ${response.statusText}`);
  return response;
}

const bytes = async (path) => new Uint8Array(await (await load(path)).arrayBuffer());

async function start() {
  const [{ loadPyodide }, wasm] = await Promise.all([
    import(address(`${PYTHON}pyodide.mjs`)),
    bytes(`${PYTHON}wasm.bin`),
  ]);
  // The site holds Pyodide's WebAssembly compressed, and Pyodide has no setting for that.
  self.fetch = async (url, options) => {
    if (!String(url).endsWith("pyodide.asm.wasm")) return plainFetch(url, options);
    const stream = new Blob([wasm]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Response(stream, { headers: { "Content-Type": "application/wasm" } });
  };
  const [python, ...archives] = await Promise.all([
    loadPyodide({ indexURL: address(PYTHON), stdin: () => null }),
    bytes(`${PYTHON}numpy.zip`),
    bytes(`${CHECKS}course.zip`),
  ]);
  const extractDir = python.runPython("import site; site.getsitepackages()[0]");
  for (const archive of archives) python.unpackArchive(archive, "zip", { extractDir });
  return python.runPython(START);
}

const started = start();
const page = {
  print: (text) => postMessage({ printed: text }),
  deadline: (probe, seconds) => postMessage({ probe, seconds }),
};

self.onmessage = async ({ data: request }) => {
  try {
    const [respond, tape] = await Promise.all([started, bytes(`${CHECKS}${request.id}.bin`)]);
    postMessage({ running: true });
    postMessage({ verdict: JSON.parse(respond(JSON.stringify(request), tape, page)) });
  } catch (error) {
    postMessage({ error: String(error.message ?? error) });
  }
};
