declare const describes: unique symbol;

/** JSON Schema that the compiler ties to a type: a field that is added, retyped or made optional there fails here. */
export interface Schema<Type> {
  json: Record<string, unknown>;
  optional?: boolean;
  [describes]?: (value: Type) => Type;
}

export type Fields<Type> = { [Name in keyof Required<Type>]: Schema<Type[Name]> };
export type AnySchema = Pick<Schema<unknown>, 'json' | 'optional'>;

interface Notes {
  description?: string;
  default?: unknown;
  examples?: unknown[];
  format?: string;
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
}

const INT32_MAX = 2 ** 31 - 1;

/** The document's `components.schemas`. `named` fills it. */
export const namedSchemas: Record<string, object> = {};

/** Gives generated clients a type of that name. */
export function named<Type>(name: string, { json }: Schema<Type>): Schema<Type> {
  namedSchemas[name] = json;
  return { json: { $ref: `#/components/schemas/${name}` } };
}

export function noted<Type>(schema: Schema<Type>, notes: Notes | string): Schema<Type> {
  return {
    ...schema,
    json: { ...schema.json, ...(typeof notes === 'string' ? { description: notes } : notes) },
  };
}

export function text(notes: Notes | string = {}): Schema<string> {
  return noted({ json: { type: 'string' } }, notes);
}

export function flag(notes: Notes | string = {}): Schema<boolean> {
  return noted({ json: { type: 'boolean' } }, notes);
}

export function integer(minimum: number, maximum = INT32_MAX, notes: Notes | string = {}): Schema<number> {
  const format = maximum > INT32_MAX ? 'int64' : 'int32';
  return noted({ json: { type: 'integer', format, minimum, maximum } }, notes);
}

export function count(notes: Notes | string = {}): Schema<number> {
  return noted({ json: { type: 'integer', format: 'int64', minimum: 0 } }, notes);
}

export function decimal(notes: Notes | string = {}): Schema<number> {
  return noted({ json: { type: 'number' } }, notes);
}

export function choice<const Value extends string>(
  values: readonly Value[],
  notes: Notes | string = {},
): Schema<Value> {
  return noted({ json: { type: 'string', enum: values } }, notes);
}

export function list<Item>(item: Schema<Item>, notes: Notes | string = {}): Schema<Item[]> {
  return noted({ json: { type: 'array', items: item.json } }, notes);
}

export function dictionary<Value>(
  value: Schema<Value>,
  notes: Notes | string,
): Schema<Record<string, Value>> {
  return noted({ json: { type: 'object', additionalProperties: value.json } }, notes);
}

export function nullable<Type>({ json }: Schema<Type>, notes: Notes | string = {}): Schema<Type | null> {
  const plain = typeof json.type === 'string' && !json.enum;
  return noted(
    { json: plain ? { ...json, type: [json.type, 'null'] } : { anyOf: [json, { type: 'null' }] } },
    notes,
  );
}

export function optional<Type>({ json }: Schema<Type>): Schema<Type | undefined> {
  return { json, optional: true };
}

export function allOptional<Type>(fields: Fields<Type>): Fields<Partial<Type>> {
  const entries = Object.entries<AnySchema>(fields).map(([name, field]) => [name, optional(field)]);
  return Object.fromEntries(entries) as Fields<Partial<Type>>;
}

/** An object in an answer, to which a later version may add fields. */
export function object<Type>(fields: Fields<Type>): Schema<Type> {
  const entries = Object.entries<AnySchema>(fields);
  const required = entries.filter(([, field]) => !field.optional).map(([name]) => name);
  const properties = Object.fromEntries(entries.map(([name, field]) => [name, field.json]));
  return { json: { type: 'object', properties, ...(required.length > 0 && { required }) } };
}

export function record<Name extends string, Value>(
  names: readonly Name[],
  value: Schema<Value>,
): Schema<Record<Name, Value>> {
  return object(Object.fromEntries(names.map((name) => [name, value])) as Fields<Record<Name, Value>>);
}

/** An object in a request, where an unknown field is refused. */
export function input<Type>(fields: Fields<Type>): Schema<Type> {
  return { json: { ...object(fields).json, additionalProperties: false } };
}

export function page(name: string, field: string, item: AnySchema): AnySchema {
  const next = nullable(text('Send it as `after` to get the next page. Null on the last.'));
  return named(
    name,
    object<Record<string, unknown>>({ [field]: { json: list(item).json }, next: { json: next.json } }),
  );
}
