// Reading and writing safetensors: the length of a JSON header, that header, and the tensors' bytes.

const TYPES = [
  { code: "F32", type: "float32", Values: Float32Array },
  { code: "F64", type: "float64", Values: Float64Array },
  { code: "I64", type: "int64", Values: BigInt64Array },
];

/** The tensors by name, each as {type, data, dims}, and the metadata. */
export function read(buffer) {
  const start = 8 + Number(new DataView(buffer).getBigUint64(0, true));
  const { __metadata__: metadata, ...header } = JSON.parse(new TextDecoder().decode(buffer.slice(8, start)));
  const tensors = {};
  for (const [name, { dtype, shape, data_offsets: [from, to] }] of Object.entries(header)) {
    const { type, Values } = TYPES.find(({ code }) => code === dtype);
    tensors[name] = { type, dims: shape, data: new Values(buffer.slice(start + from, start + to)) };
  }
  return { tensors, metadata };
}

/** A file of the tensors. The metadata holds LoRA's alpha, which merging adapters needs. */
export function write(tensors, metadata) {
  const header = { __metadata__: metadata };
  let end = 0;
  for (const [name, { type, dims, data }] of Object.entries(tensors)) {
    const dtype = TYPES.find((entry) => entry.type === type).code;
    header[name] = { dtype, shape: dims, data_offsets: [end, (end += data.byteLength)] };
  }
  const text = new TextEncoder().encode(JSON.stringify(header));
  const padding = " ".repeat((8 - (text.length % 8)) % 8);
  const length = BigUint64Array.of(BigInt(text.length + padding.length));
  return new Blob([length, text, padding, ...Object.values(tensors).map(({ data }) => data)]);
}
