const HEADER_BYTES = 20;
const ELEMENT_TYPES = { bytea: 17, text: 25 };

/** An array in PostgreSQL's binary format. pg would send it as one escaped string, at twice the size. */
export function binaryArray(type: keyof typeof ELEMENT_TYPES, elements: Uint8Array[]): Buffer {
  const array = Buffer.allocUnsafe(
    elements.reduce((size, element) => size + 4 + element.length, HEADER_BYTES),
  );
  let offset = 0;
  // Dimensions, whether there are nulls, element type, length, first index.
  for (const field of [1, 0, ELEMENT_TYPES[type], elements.length, 1])
    offset = array.writeInt32BE(field, offset);
  for (const element of elements) {
    offset = array.writeInt32BE(element.length, offset);
    array.set(element, offset);
    offset += element.length;
  }
  return array;
}
