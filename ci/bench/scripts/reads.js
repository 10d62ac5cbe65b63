// Reads a file three times at once, through the thread pool.
const fs = require("fs");

let finished = 0;
for (let delay = 0; delay < 3; delay++) {
    fs.readFile(__filename, () => setTimeout(() => finished++, delay));
}
process.on("exit", () => (process.exitCode = finished === 3 ? 0 : 1));
