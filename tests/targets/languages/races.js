// Bugs of each kind, with their fixes: node races.js CASE buggy|fixed
"use strict";
const assert = require("assert");
const { once } = require("events");
const fs = require("fs/promises");
const { Worker, isMainThread, workerData } = require("worker_threads");

const { name, fixed, cells, role } = isMainThread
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
    cells[0]++;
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
  const shared = new Int32Array(new SharedArrayBuffer(12));
  const start = (role) => new Worker(__filename, { workerData: { name, fixed, cells: shared, role } });
  await Promise.all([0, 1].map((role) => once(start(role), "exit")));
  assert.equal(shared[0], 2);
}

if (isMainThread) main();
else inWorkers[name]();
