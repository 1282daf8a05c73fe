// Runs the printed settings of node-postgres. See pasted.py.
import { createInterface } from "node:readline";
import { pool } from "./settings.mjs";

// The default is 10 s, and the tests cannot wait that long to see what it closes.
pool.options.idleTimeoutMillis = 100;

async function repeat(client, sql, index) {
  for (let number = 0; number < 20; number++) {
    const text = `${sql.replace("?", "$1")} + ${index}`;
    const { rows } = await client.query({ text, values: [number], rowMode: "array" });
    if (Number(rows[0][0]) !== number + index) throw new Error(`got ${rows[0][0]}`);
  }
}

const held = [];
console.log("ok");
for await (const command of createInterface({ input: process.stdin })) {
  try {
    if (command === "checkout") held.push(await pool.connect());
    else if (command === "release") held.splice(0).forEach((client) => client.release());
    else await Promise.all(held.map((client, index) => repeat(client, command, index)));
    console.log("ok");
  } catch (error) {
    console.log(error.message);
  }
}
