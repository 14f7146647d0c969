// Reads JSON without rounding its integers.

/** An integer beyond 2^53. Its text and its JSON are exact; arithmetic takes the nearest number. */
class LargeInteger extends Number {
  #digits;

  constructor(digits) {
    super(digits);
    this.#digits = digits;
  }

  toString() {
    return this.#digits;
  }

  toLocaleString(...format) {
    return BigInt(this.#digits).toLocaleString(...format);
  }

  toJSON() {
    return JSON.rawJSON(this.#digits);
  }
}

// A reviver makes parsing several times slower, so it is used only where it may be needed.
export const parseJson = (text) => JSON.parse(text, /[:,[]\s*-?\d{16}/.test(text) ? exact : undefined);

function exact(_, value, context) {
  const isRounded = typeof value === "number" && !Number.isSafeInteger(value);
  return isRounded && /^-?\d+$/.test(context?.source) ? new LargeInteger(context.source) : value;
}
