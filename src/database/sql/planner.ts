/**
 * For every function that the application calls. A queue's tables swing between empty and huge, and a plan made
 * while they were empty must still be an index lookup when they are not.
 */
export const INDEX_PLANS_ONLY = `
  set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off set jit = off
  set plan_cache_mode = force_generic_plan`;
