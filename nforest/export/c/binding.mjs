// Carries pixels and numbers into an instance of nforest.wasm, and results out of it.

const SHAPE_WORDS = 8; // of nf_shape
const GROUP_WORDS = 3; // of nf_group

export class Binding {
  static async create(module, data) {
    return new Binding((await WebAssembly.instantiate(module, { Math })).exports, data);
  }

  constructor(exports, data) {
    this.exports = exports;
    const address = granted(exports.allocate(data.length));
    new Uint8Array(this.#memory).set(data, address);
    this.call("createModel", address, data.length);
    this.info = this.#info();
  }

  /** Calls a function that returns a status, and throws its message. */
  call(name, ...values) {
    const status = this.exports[name](...values);
    if (status) throw new Error(`nforest: ${this.#text(this.exports.message(status))}`);
  }

  /** Runs `name` on a checked image and on rows of numbers, and copies out its shapes. */
  run(name, { data, width, height, channels, stride }, rows = [], rowLength = 0) {
    const numberBytes = 4 * rows.length * rowLength;
    const address = granted(this.exports.scratch(numberBytes + data.length));
    rows.forEach((row, i) => new Float32Array(this.#memory, address).set(row, i * rowLength));
    new Uint8Array(this.#memory).set(data, address + numberBytes);
    this.exports.setImage(address + numberBytes, width, height, channels, stride);
    this.call(name, address, rows.length);
    const [first, count] = this.#words(this.exports.result(), 2);
    return Array.from({ length: count }, (_, i) => this.#shape(first + 4 * SHAPE_WORDS * i));
  }

  get #memory() {
    return this.exports.memory.buffer; // which is another object once the memory has grown
  }

  #words(address, count) {
    return Array.from(new Int32Array(this.#memory, address, count));
  }

  #floats(address, count) {
    return address ? new Float32Array(this.#memory, address, count).slice() : null;
  }

  #text(address) {
    const bytes = new Uint8Array(this.#memory, address);
    return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  }

  #info() {
    const [landmarks, domains, finds, count, groups, names, terms] = this.#words(
      this.exports.info(),
      7,
    );
    const group = (_, i) => {
      const [name, members, size] = this.#words(groups + 4 * GROUP_WORDS * i, GROUP_WORDS);
      return [this.#text(name), this.#words(members, size)];
    };
    return {
      landmarks,
      domains,
      finds: Boolean(finds),
      names: this.#words(names, landmarks).map((name) => this.#text(name)),
      groups: Object.fromEntries(Array.from({ length: count }, group)),
      terms: this.#text(terms),
    };
  }

  #shape(address) {
    const words = this.#words(address, SHAPE_WORDS);
    const [points, error, visibility, composition, likelihood, , , id] = words;
    const [confidence, score] = this.#floats(address + 20, 2);
    return {
      points: this.#floats(points, 2 * this.info.landmarks),
      error: this.#floats(error, this.info.landmarks),
      visibility: this.#floats(visibility, this.info.landmarks),
      composition: this.#floats(composition, this.info.domains),
      likelihood: this.#floats(likelihood, this.info.landmarks),
      confidence,
      score: score < 0 ? null : score,
      id: id < 0 ? null : id,
    };
  }
}

function granted(address) {
  if (!address) throw new RangeError("nforest: there is not enough memory");
  return address;
}
