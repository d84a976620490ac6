/** Keeps the sweeper from scanning, so that the next claim is the first to look at new messages. */
export const leaveUnscanned = (bus, queue) =>
  bus.sql(
    `update weir.delivery_state set scanned = 1e9, version = version + 1 from weir.subscription s
     where s.id = subscription and s.client = $1 and weir.lock_delivery($1, s."messageType", 2000)`,
    [queue.client],
  );
