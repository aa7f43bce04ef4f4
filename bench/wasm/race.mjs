#!/usr/bin/env node
// Races the WebAssembly build that has SIMD against the one that has none. bench/publish has the command.
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

import { readCase } from "./cases.mjs";

const USAGE = "usage: race.mjs [--simd BUILD] [--scalar BUILD] [--turns N] MODEL...";
const TURN_MS = 20;
const WARM_UP_MS = 1000;
// The builds choose different convolution algorithms, which round differently.
const MOST_ERROR = { float16: 5e-3, other: 1e-3 };

const nearby = (path) => fileURLToPath(new URL(path, import.meta.url));
const builds = nearby("../../build");

function halfToNumber(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction === 0 ? sign * Infinity : NaN;
  return sign * (exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15));
}

/** The relative L2 error. An output whose RMS is under 0.01 is judged as if it were 0.01. */
function errorOf(actual, expected) {
  if (String(actual.shape) !== String(expected.shape)) return Infinity;
  const number = expected.type === "float16" ? halfToNumber : Number;
  let [difference, size] = [0, 0];
  expected.data.forEach((element, index) => {
    difference += (number(actual.data[index]) - number(element)) ** 2;
    size += number(element) ** 2;
  });
  return difference === 0 ? 0 : Math.sqrt(difference / Math.max(size, 1e-4 * expected.data.length));
}

/** Returns the largest error of any output, or throws if that is too large. */
function compare(actual, expected) {
  return Math.max(...Object.entries(expected).map(([name, tensor]) => {
    const error = errorOf(actual[name], tensor);
    if (error <= (MOST_ERROR[tensor.type] ?? MOST_ERROR.other)) return error;
    throw new Error(`the builds differ by ${error.toExponential(1)} in output '${name}'`);
  }));
}

/** Runs for at least this long, and returns the milliseconds that a run took. */
function turn(run, milliseconds) {
  const start = performance.now();
  for (let runs = 1; ; ++runs) {
    run();
    const elapsed = performance.now() - start;
    if (elapsed >= milliseconds) return elapsed / runs;
  }
}

function race(path, modules, turns) {
  const { name, bytes, inputsFor } = readCase(path);
  const [scalar, simd] = modules.map(({ Model }) => new Model(bytes));
  if (scalar.isa !== "scalar" || simd.isa !== "wasm_simd")
    throw new Error(`the builds run ${scalar.isa} and ${simd.isa}, not scalar and wasm_simd`);
  const inputs = inputsFor(simd);
  const runs = [scalar, simd].map((model) => () => model.run(inputs));
  const error = compare(runs[1](), runs[0]());

  // V8 optimises a function only once it is hot.
  for (const run of runs) turn(run, WARM_UP_MS);
  const times = [[], []];
  for (let round = 0; round < turns; ++round) {
    for (const side of round % 2 === 0 ? [0, 1] : [1, 0]) times[side].push(turn(runs[side], TURN_MS));
  }
  scalar.free();
  simd.free();
  return { name, scalar: times[0], simd: times[1], error };
}

async function main() {
  const { values, positionals: paths } = parseArgs({
    allowPositionals: true,
    options: {
      simd: { type: "string", default: `${builds}/wasm` },
      scalar: { type: "string", default: `${builds}/wasm-scalar` },
      turns: { type: "string", default: "11" },
    },
  });
  if (paths.length === 0 || !/^[1-9]\d*$/.test(values.turns)) throw new Error(USAGE);
  const load = (build) => import(pathToFileURL(resolve(build, "web/tilefold.mjs")));
  const modules = [await load(values.scalar), await load(values.simd)];

  const races = paths.map((path) => {
    try {
      return race(path, modules, Number(values.turns));
    } catch (error) {
      throw new Error(`${path}: ${error.message}`, { cause: error });
    }
  });
  const env = { ...process.env, PYTHONPATH: nearby("..") };
  const table = execFileSync("python3", [nearby("table.py")], { env, input: JSON.stringify(races) });
  process.stdout.write(`Node ${process.version}, ${cpus()[0]?.model}, ${values.turns} rounds\n\n${table}`);
}

await main().catch((error) => {
  console.error(`race: ${error.message}`);
  process.exitCode = 1;
});
