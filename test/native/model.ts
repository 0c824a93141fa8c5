// Arithmetic plain enough to check by eye, which shares nothing with the addon.

function gfMultiply(a, b) {
  let product = 0;
  for (; b > 0; b >>= 1, a = (a << 1) ^ (a & 0x80 ? 0x11d : 0)) if (b & 1) product ^= a;
  return product;
}

const BYTES = Array.from({ length: 256 }, (_, byte) => byte);
const PRODUCTS = BYTES.map((a) => Uint8Array.from(BYTES, (b) => gfMultiply(a, b)));

export function cauchy(inputs, outputs) {
  return Uint8Array.from({ length: inputs * outputs }, (_, at) =>
    PRODUCTS[(inputs + Math.floor(at / inputs)) ^ (at % inputs)].indexOf(1),
  );
}

/** What the outputs should hold. `initial` is what is accumulated into. */
export function modelApply({ outputs, parts = 1, coefficients }, inputs, { chunkBytes, initial } = {}) {
  const length = inputs[0].length;
  const partBytes = (chunkBytes ?? length) / parts;
  const columns = inputs.length * parts;
  const results = Array.from({ length: outputs }, (_, i) => (initial ? Buffer.from(initial[i]) : Buffer.alloc(length)));
  coefficients.forEach((coefficient, index) => {
    if (coefficient === 0) return;
    const [row, column] = [Math.floor(index / columns), index % columns];
    const [output, input] = [results[Math.floor(row / parts)], inputs[Math.floor(column / parts)]];
    const products = PRODUCTS[coefficient];
    for (let chunk = 0; chunk < length; chunk += partBytes * parts) {
      const [to, from] = [chunk + (row % parts) * partBytes, chunk + (column % parts) * partBytes];
      for (let at = 0; at < partBytes; at++) output[to + at] ^= products[input[from + at]];
    }
  });
  return results;
}

const CRC_OF_BYTE = Int32Array.from(BYTES, (crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  return crc;
});

export function modelCrc(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = (crc >>> 8) ^ CRC_OF_BYTE[(crc ^ bytes[at]) & 255];
  return ~crc >>> 0;
}

export function cut(bytes, pieceBytes) {
  const count = bytes.length && Math.ceil(bytes.length / pieceBytes);
  return Array.from({ length: count }, (_, index) => bytes.subarray(index * pieceBytes, (index + 1) * pieceBytes));
}

export function modelChecksums(buffers, { parts = 1, chunkBytes = buffers[0].length, spanBytes } = {}) {
  const spansOf = (buffer) => cut(buffer, chunkBytes / parts).flatMap((part) => cut(part, spanBytes));
  return Uint32Array.from(spanBytes ? buffers.flatMap(spansOf) : buffers, modelCrc);
}
