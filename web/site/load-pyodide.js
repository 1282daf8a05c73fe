// Starts Pyodide from its gzipped WebAssembly, which is a third of the size.
import { unpack } from "./download.js";
import { loadPyodide as load } from "./pyodide/pyodide.mjs";

export async function loadPyodide(options) {
  const folder = new URL("pyodide/", import.meta.url).href;
  // Fetched before Pyodide starts, because it would only log a failure and then wait for ever.
  const wasm = await unpack("pyodide/pyodide.asm.wasm");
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
