#!/usr/bin/env -S node --no-warnings --no-liftoff --no-wasm-lazy-compilation --wasm-num-compilation-tasks=0
// Runs a WASI command under V8's optimizing tier alone, compiled on one thread before it starts. The last line of stderr is
// JSON, as from `airloom run --stats`.
const { readFileSync } = require("node:fs");
const { WASI } = require("node:wasi");

function timed(work) {
  const start = performance.now();
  return [work(), (performance.now() - start) / 1000];
}

const path = process.argv[2];
const bytes = readFileSync(path);
const [compiled, compile_s] = timed(() => new WebAssembly.Module(bytes));
const wasi = new WASI({ version: "preview1", args: [path], returnOnExit: true });
const [status, run_s] = timed(() => {
  const instance = new WebAssembly.Instance(compiled, wasi.getImportObject());
  return instance.exports._start ? wasi.start(instance) : 0;
});
console.error(JSON.stringify({ compile_s, run_s }));
process.exitCode = status;
