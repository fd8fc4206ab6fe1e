import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";
import * as safetensors from "./safetensors.js";

const BATCH_SIZE = 64;
const STEPS_PER_FRAME = 10;
const element = (id) => document.getElementById(id);

async function fetched(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name} is missing: run make_files.py`);
  return response;
}

async function load() {
  const session = await ort.InferenceSession.create(await (await fetched("step.onnx")).arrayBuffer());
  const { tensors, metadata } = safetensors.read(await (await fetched("step.safetensors")).arrayBuffer());
  const state = {};
  for (const [name, { type, data, dims }] of Object.entries(tensors)) state[name] = new ort.Tensor(type, data, dims);
  return { session, state, metadata, data: await (await fetched("data.json")).json(), losses: [] };
}

function batchOf(data, step) {
  const rows = Array.from({ length: BATCH_SIZE }, (_, k) => (step * BATCH_SIZE + k) % data.labels.length);
  return {
    x: new ort.Tensor("float32", rows.flatMap((row) => data.x[row]), [BATCH_SIZE, data.x[0].length]),
    labels: new ort.Tensor("int64", rows.map((row) => BigInt(data.labels[row])), [BATCH_SIZE]),
  };
}

/** One step. Each output NAME_new is the next step's input NAME. */
async function step({ session, state, data, losses }, rate) {
  const learning_rate = new ort.Tensor("float32", [rate], []);
  const results = await session.run({ ...batchOf(data, losses.length), ...state, learning_rate });
  const loss = results.loss.data[0];
  if (!Number.isFinite(loss)) throw new Error(`the loss is ${loss}: reload, and lower the learning rate`);
  for (const name of Object.keys(state)) state[name] = results[`${name}_new`];
  losses.push(loss);
}

function draw(losses) {
  const { width, height } = element("chart");
  const context = element("chart").getContext("2d");
  const margin = 70;
  const highest = losses.reduce((a, b) => Math.max(a, b));
  const x = (step) => margin + (step / Math.max(losses.length - 1, 1)) * (width - 2 * margin);
  const y = (loss) => height - margin - (loss / highest) * (height - 2 * margin);
  context.clearRect(0, 0, width, height);
  context.font = "22px system-ui";
  context.fillText(`loss ${highest.toPrecision(3)}`, 10, margin - 20);
  context.fillText("0", margin - 30, y(0) + 8);
  context.fillText(`step ${losses.length}`, width - 2 * margin, y(0) + 40);
  context.fillRect(margin, y(0), width - 2 * margin, 1);
  context.strokeStyle = "#1f6feb";
  context.lineWidth = 3;
  context.beginPath();
  losses.forEach((loss, step) => context.lineTo(x(step), y(loss)));
  context.stroke();
}

async function train(run) {
  element("train").disabled = true;
  const count = element("steps").valueAsNumber;
  for (let done = 1; done <= count; done++) {
    await step(run, element("rate").valueAsNumber);
    if (done % STEPS_PER_FRAME === 0 || done === count) {
      element("status").textContent = `Step ${run.losses.length}: loss ${run.losses.at(-1).toFixed(6)}`;
      draw(run.losses);
      await new Promise((resolve) => setTimeout(resolve)); // lets the page repaint
    }
  }
  URL.revokeObjectURL(element("download").href);
  element("download").href = URL.createObjectURL(safetensors.write(run.state, run.metadata));
  element("result").hidden = false;
  element("train").disabled = false;
}

function report(error) {
  element("status").textContent = `Error: ${error.message ?? error}`;
}

load().then((run) => {
  element("settings").addEventListener("submit", (event) => {
    event.preventDefault();
    train(run).catch(report);
  });
  element("status").textContent = "Ready.";
  element("train").disabled = false;
}, report);
