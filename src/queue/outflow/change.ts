/**
 * The fields of the type `weir.change`, in order, with their defaults. `order_key` and `serial` name a leader that is
 * gone, `lane` and `due_at` say that something became due, and the last three are added to the counters.
 */
const NO_CHANGE = {
  group_key: 'null',
  order_key: 'null',
  serial: 'null',
  lane: 'null',
  due_at: 'null',
  held_until: 'null',
  in_flight: '0',
  dead: '0',
  removed: '0',
};

/** An expression for one `weir.change`, from an expression for each field that it has. */
export const change = (fields: Partial<typeof NO_CHANGE>): string =>
  `row(${Object.values({ ...NO_CHANGE, ...fields }).join(', ')})::weir.change`;
