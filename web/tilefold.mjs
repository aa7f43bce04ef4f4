// Tilefold for Node and browsers, over the C API. docs/systems.md describes it.
import instantiate from "./tilefold-core.mjs";

const core = await instantiate();

// In the order of their numbers in tilefold.h.
const ERROR_CODES = [
  "ok", "other", "invalid_argument", "file", "invalid_model", "unsupported", "wrong_cpu", "out_of_memory",
  "over_limit", "cancelled", "run_failed",
];
const FITS = ["stretch", "letterbox", "cover"];
const FILTERS = ["bilinear", "antialias"];

// An array that serves several types stands for the first of them, unless a tensor names another.
const TYPES = [
  { name: "float32", number: 1, array: Float32Array },
  { name: "uint8", number: 2, array: Uint8Array },
  { name: "int8", number: 3, array: Int8Array },
  { name: "uint16", number: 4, array: Uint16Array },
  { name: "int16", number: 5, array: Int16Array },
  { name: "int32", number: 6, array: Int32Array },
  { name: "int64", number: 7, array: BigInt64Array },
  { name: "bool", number: 9, array: Uint8Array },
  { name: "float16", number: 10, array: Uint16Array },
  { name: "float64", number: 11, array: Float64Array },
  { name: "uint32", number: 12, array: Uint32Array },
  { name: "uint64", number: 13, array: BigUint64Array },
  { name: "bfloat16", number: 16, array: Uint16Array },
];
const typeNumbered = (number) => TYPES.find((type) => type.number === number);
const typeNamed = (name) => TYPES.find((type) => type.name === name);

export class TilefoldError extends Error {
  name = "TilefoldError";

  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

function require(condition, message) {
  if (!condition) throw new TilefoldError("invalid_argument", message);
}

/** Throws what a call of the C API returned, unless that is null. */
function check(error) {
  if (error === 0) return;
  const code = ERROR_CODES[core._tilefold_error_code(error)];
  const message = core.UTF8ToString(core._tilefold_error_message(error) >>> 0);
  core._tilefold_error_free(error);
  throw new TilefoldError(code, message);
}

// Growing the memory detaches every view of it, so none is kept across a call into the module. Addresses from
// 2 GiB up arrive as negative numbers, which `>>> 0` mends.
const wordsAt = (address, count) => new Uint32Array(core.HEAPU8.buffer, address >>> 0, count);
const shapeAt = (address, rank) => Array.from(wordsAt(address, rank), (size) => size | 0);

/** A copy of a typed array in the module's memory, which the caller frees. */
function copyIn(array) {
  const cacheLine = 64;
  const bytes = array.byteLength;
  const address = bytes < 2 ** 32 ? core._memalign(cacheLine, Math.max(bytes, 1)) >>> 0 : 0;
  if (address === 0) throw new TilefoldError("out_of_memory", `out of memory: cannot copy ${bytes} bytes`);
  if (bytes > 0) core.HEAPU8.set(new Uint8Array(array.buffer, array.byteOffset, bytes), address);
  return address;
}

/** Calls `body` with a form of `copyIn` whose copies last only as long as the call. */
function withCopies(body) {
  const addresses = [];
  try {
    return body((array) => {
      addresses.push(copyIn(array));
      return addresses.at(-1);
    });
  } finally {
    for (const address of addresses) core._free(address);
  }
}

/** Calls a function of the C API whose last parameter receives a pointer, and returns that pointer. */
function receive(call, ...parameters) {
  return withCopies((copy) => {
    const result = copy(new Uint32Array(1));
    check(call(...parameters, result));
    return wordsAt(result, 1)[0];
  });
}

/** Reads the array of `tilefold_value` that `list` gives for a model. */
function readValues(list, model) {
  return withCopies((copy) => {
    const count = copy(new Uint32Array(1));
    const first = list(model, count);
    return Object.freeze(Array.from({ length: wordsAt(count, 1)[0] }, (_, index) => {
      const [name, type, rank, shape] = wordsAt(first + 16 * index, 4);
      return Object.freeze({
        name: core.UTF8ToString(name),
        type: typeNumbered(type)?.name,
        shape: (rank | 0) < 0 ? null : Object.freeze(shapeAt(shape, rank)),
      });
    }));
  });
}

/** Copies a `tilefold_tensor` out of the module's memory. */
function readTensor(address) {
  const [number, rank, shape, data, bytes] = wordsAt(address, 5);
  const type = typeNumbered(number);
  const { buffer } = core.HEAPU8.slice(data, data + bytes);
  return { type: type.name, shape: shapeAt(shape, rank), data: new type.array(buffer) };
}

const isSize = (size) => Number.isInteger(size) && size >= 0 && size < 2 ** 31;
const isList = (value) => Array.isArray(value) || ArrayBuffer.isView(value);
const isBytes = (data) => data instanceof Uint8Array || data instanceof Uint8ClampedArray;

function checkShape(shape, { name }) {
  require(Array.isArray(shape) && shape.every(isSize), `input '${name}' needs a shape, with a size for each axis`);
}

/** The words of a `tilefold_tensor` for one of a model's inputs. */
function tensorWords(tensor, input, copy) {
  require(tensor != null, `input '${input.name}' is missing`);
  const { data, shape = input.shape, type: name } = ArrayBuffer.isView(tensor) ? { data: tensor } : tensor;
  const candidates = name === undefined ? [typeNamed(input.type), ...TYPES] : [typeNamed(name)];
  const type = candidates.find((candidate) => candidate && data instanceof candidate.array);
  require(type, `the data of input '${input.name}' is not a typed array for ${name ?? input.type}`);
  checkShape(shape, input);
  return [type.number, shape.length, copy(Int32Array.from(shape)), copy(data), data.byteLength];
}

/** The numbers of a `PictureSettings` in glue.cpp. A scale of 0 takes the library's default. */
function pictureSettings({
  fit = "stretch", filter = "bilinear", bgr = false, pad = 0, share = 1, scale = 0, mean = 0, deviation = 1,
  ...others
}) {
  require(Object.keys(others).length === 0, `there is no option '${Object.keys(others)[0]}'`);
  require(FITS.includes(fit), `fit must be one of ${FITS.join(", ")}`);
  require(FILTERS.includes(filter), `filter must be one of ${FILTERS.join(", ")}`);
  const [means, deviations] = [mean, deviation].map((value) => (isList(value) ? [...value] : [value, value, value]));
  require(means.length === 3 && deviations.length === 3, "mean and deviation take a number, or an array of three");
  const numbers = [pad, share, scale, ...means, ...deviations];
  require(numbers.every(Number.isFinite), "pad, share, scale, mean and deviation must be finite numbers");
  require(share !== 0 && !deviations.includes(0), "share and deviation must not be 0");
  return Float64Array.of(FITS.indexOf(fit), FILTERS.indexOf(filter), Boolean(bgr), ...numbers);
}

function release({ bytes, model, plan, session }) {
  core._tilefold_session_free(session);
  core._tilefold_plan_free(plan);
  core._tilefold_model_free(model);
  core._free(bytes);
}

const forgotten = new FinalizationRegistry(release);

export class Model {
  #handles = { bytes: 0, model: 0, plan: 0, session: 0 };

  /** Loads the contents of an ONNX file or a packed one, from an ArrayBuffer or a Uint8Array. */
  constructor(file) {
    const bytes = file instanceof ArrayBuffer ? new Uint8Array(file) : file;
    require(isBytes(bytes), "a model is loaded from an ArrayBuffer or a Uint8Array");
    const own = this.#handles;
    try {
      own.bytes = copyIn(bytes);
      own.model = receive(core._tilefold_model_load_from_memory, own.bytes, bytes.length, 0);
      own.plan = receive(core._tilefold_plan_create, own.model, 0);
      own.session = receive(core._tilefold_session_create, own.plan);
      this.inputs = readValues(core._tilefold_model_inputs, own.model);
      this.outputs = readValues(core._tilefold_model_outputs, own.model);
      this.isa = core.UTF8ToString(core._tilefold_plan_isa(own.plan) >>> 0);
    } catch (error) {
      release(own);
      throw error;
    }
    forgotten.register(this, own, this);
  }

  /** Takes a tensor for each input, by name, and gives one for each output. Those are the caller's to keep. */
  run(tensors) {
    require(this.#handles, "the model has been freed");
    require(tensors?.[Symbol.iterator] === undefined, "run takes an object with a tensor for each input's name");
    const given = new Map(Object.entries(tensors ?? {}));
    for (const name of given.keys()) this.#input(name);
    return withCopies((copy) => {
      const words = this.inputs.flatMap((input) => tensorWords(given.get(input.name), input, copy));
      const inputs = copy(Uint32Array.from(words));
      const outputs = receive(core._tilefold_session_run, this.#handles.session, inputs, this.inputs.length);
      return Object.fromEntries(this.outputs.map(({ name }, index) => [name, readTensor(outputs + 20 * index)]));
    });
  }

  /** Resizes and normalises RGBA pixels, such as an ImageData, into a tensor for one of the inputs. */
  convert(picture, settings) {
    const { data, width, height } = picture ?? {};
    const { input: name = this.inputs[0]?.name, shape, ...options } = settings ?? {};
    require(isBytes(data) && isSize(width) && isSize(height), "a picture needs RGBA data, a width and a height");
    const input = this.#input(name);
    const sizes = shape ?? input.shape ?? [];
    if (shape !== undefined) checkShape(shape, input);
    return withCopies((copy) => {
      const text = copy(new TextEncoder().encode(`${name}\0`));
      const value = Uint32Array.of(text, typeNamed(input.type)?.number, sizes.length, copy(Int32Array.from(sizes)));
      const converter = receive(core._web_create_converter, copy(value), copy(pictureSettings(options)));
      try {
        check(core._web_convert_rgba(converter, copy(data), data.length, width, height));
        const tensor = copy(new Uint32Array(5));
        core._tilefold_converter_tensor(tensor, converter); // a struct is returned through a first parameter
        return readTensor(tensor);
      } finally {
        core._tilefold_converter_free(converter);
      }
    });
  }

  /** Gives the model's memory back now, and not when the garbage collector finds it. */
  free() {
    if (forgotten.unregister(this)) release(this.#handles);
    this.#handles = null;
  }

  #input(name) {
    const input = this.inputs.find((candidate) => candidate.name === name);
    require(input, `the model has no input '${name}', only: ${this.inputs.map((other) => other.name).join(", ")}`);
    return input;
  }
}

/** The bytes that are allocated in the module's memory. */
export const memoryInUse = () => core._web_memory_in_use() >>> 0;
