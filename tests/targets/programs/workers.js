// The thread pool, a worker thread, a loopback connection and a child.
"use strict";
const { execFile } = require("child_process");
const { once } = require("events");
const net = require("net");
const { promisify } = require("util");
const { Worker } = require("worker_threads");
const zlib = require("zlib");

async function main() {
  const packed = await promisify(zlib.gzip)(Buffer.alloc(9999));
  const unpacked = await promisify(zlib.gunzip)(packed);
  const source = "require('worker_threads').parentPort.postMessage(6 * 7)";
  const [answer] = await once(new Worker(source, { eval: true }), "message");
  const server = net.createServer((socket) => socket.end("hello")).listen(0, "127.0.0.1");
  await once(server, "listening");
  let greeting = "";
  for await (const part of net.connect(server.address().port, "127.0.0.1")) greeting += part;
  server.close();
  const { stdout } = await promisify(execFile)("echo", ["child"]);
  console.log(unpacked.length, answer, greeting, stdout.trim());
}

main();
