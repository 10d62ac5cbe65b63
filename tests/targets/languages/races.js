// Bugs of each kind, with their fixes: node races.js CASE buggy|fixed
"use strict";
const assert = require("assert");
const { once } = require("events");
const fs = require("fs/promises");
const { Worker, isMainThread, workerData } = require("worker_threads");

const { name, fixed, cells, memory, role } = isMainThread
  ? { name: process.argv[2], fixed: process.argv[3] === "fixed" }
  : workerData;

const inWorkers = {
  counter() {
    if (fixed) Atomics.add(cells, 0, 1);
    else Atomics.store(cells, 0, Atomics.load(cells, 0) + 1); // counter
  },
  wakeup() {
    if (role === 0) {
      if (Atomics.load(cells, 1) === 0) Atomics.wait(cells, fixed ? 1 : 2, 0); // wakeup
    } else {
      Atomics.store(cells, 1, 1);
      Atomics.notify(cells, fixed ? 1 : 2);
    }
    Atomics.add(cells, 0, 1);
  },
  spin() {
    if (fixed) {
      while (Atomics.compareExchange(cells, 1, 0, 1) !== 0);
    } else {
      while (Atomics.load(cells, 1) !== 0);
      Atomics.store(cells, 1, 1);
    }
    const seen = cells[0];
    Atomics.load(cells, 2);
    cells[0] = seen + 1;
    Atomics.store(cells, 1, 0);
  },
  plain() {
    Atomics.load(cells, 2);
    if (fixed) Atomics.add(cells, 0, 1);
    else cells[0]++;
  },
  flag() {
    if (role === 0) {
      if (fixed) cells[0] = 1;
      cells[1] = 1;
      if (!fixed) cells[0] = 1;
    } else {
      while (cells[1] === 0);
      cells[0] += 1;
    }
  },
  context() {
    const add = fixed ? "Atomics.add(cells, 0, 1)" : "Atomics.store(cells, 0, Atomics.load(cells, 0) + 1)";
    require("vm").runInNewContext(add, { cells });
  },
  // The memory grows first, and then its first word is counted up.
  assembly() {
    const section = (id, ...bytes) => [id, bytes.length, ...bytes];
    const [zero, one] = [0, 1].map((value) => [0x41, value]);
    const load = [0x28, 2, 0], add = [0x6a], store = [0x36, 2, 0];
    const atomicAdd = [0xfe, 0x1e, 2, 0], drop = [0x1a];
    const steps = fixed ? [zero, one, atomicAdd, drop] : [zero, zero, load, one, add, store];
    const body = [0, ...steps.flat(), 0x0b];
    const code = [
      ...Buffer.from("\0asm\x01\0\0\0"),
      ...section(1, 1, 0x60, 0, 0), // one type of function
      ...section(2, 1, ...Buffer.from("\x01a\x01b"), 2, 3, 1, 4), // shared memory, imported as a.b
      ...section(3, 1, 0), // one function
      ...section(8, 0), // which runs at the start
      ...section(10, 1, body.length, ...body),
    ];
    memory.grow(1);
    new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(code)), { a: { b: memory } });
  },
  many() {
    for (let i = 0; i < 30000; i++) cells[1 + role] = i;
    Atomics.add(cells, 0, 1);
  },
  kernel() {
    const { openSync, readSync } = require("fs");
    assert.equal(readSync(openSync(__filename), cells, 4, 4), 4);
    Atomics.add(cells, 0, 1);
  },
};

async function pool() {
  const order = [];
  const first = fs.access(__filename).then(() => order.push("first")); // pool
  if (fixed) await first;
  await Promise.all([first, fs.stat(__dirname).then(() => order.push("second"))]);
  assert.equal(order[0], "first");
}

async function main() {
  if (name === "pool") return pool();
  const memory = name === "assembly" && new WebAssembly.Memory({ initial: 1, maximum: 4, shared: true });
  const shared = new Int32Array(memory ? memory.buffer : new SharedArrayBuffer(12));
  const start = (role) => new Worker(__filename, { workerData: { name, fixed, cells: shared, memory, role } });
  await Promise.all([0, 1].map((role) => once(start(role), "exit")));
  assert.equal(shared[0], 2);
}

if (isMainThread) main();
else inWorkers[name]();
