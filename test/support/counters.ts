/** Each subscription's counters beside the rows that they count, from one snapshot. Returns those that differ. */
export async function counterMismatches(sql) {
  const rows = await sql(`
    select s.client, s."messageType",
      array[i.entered - d.removed - d.dead, d.in_flight, d.dead, i.entered - d.removed - d.dead] as counters,
      array[
        (select count(*) from weir.message where subscription = s.id),
        leased.count,
        (select count(*) from weir.dead_letter where subscription = s.id),
        leased.count + (select count(*) from weir.due where subscription = s.id) + (
          select count(*) from weir.message
          where subscription = s.id and position / 1e14::bigint <= 10 and position % 1e14::bigint > d.cursors[position / 1e14::bigint])
      ] as actual
    from weir.subscription s, weir.read_intake(s.id) i, weir.read_delivery(s.id) d,
      lateral (select coalesce(sum(weir.count_positions(positions)), 0)::bigint as count from weir.lease where subscription = s.id) leased`);
  return rows.filter(({ counters, actual }) => counters.join() !== actual.join());
}
