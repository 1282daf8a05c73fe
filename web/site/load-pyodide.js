// Pyodide's WebAssembly is the site's largest file, and not every host compresses that kind.
// So the site keeps it gzipped, at a third of the size, and it is unpacked here.
import { loadPyodide as load } from "./pyodide/pyodide.mjs";

export async function loadPyodide(options) {
  const folder = new URL("pyodide/", import.meta.url).href;
  // Fetched before Pyodide starts, because it would only log a failure and then wait for ever.
  const wasm = await fetch(`${folder}pyodide.asm.wasm.packed`)
    .then((packed) => new Response(packed.body.pipeThrough(new DecompressionStream("gzip"))).blob())
    .catch(() => Promise.reject(new Error("Python did not load")));
  const plainFetch = fetch;
  globalThis.fetch = async (url, ...rest) =>
    String(url).endsWith("/pyodide.asm.wasm")
      ? new Response(wasm, { headers: { "Content-Type": "application/wasm" } })
      : plainFetch(url, ...rest);
  try {
    return await load({ ...options, indexURL: folder });
  } finally {
    globalThis.fetch = plainFetch;
  }
}
