import Sequencer from '@jest/test-sequencer';

// Not the overload test: beside the fault test's many processes, it could run into the server's time limits.
const SLOWEST = /(install|faults|api)\.test\.ts$/;

/** With no timings from an earlier run Jest goes by file size, and these small files would run alone at the end. */
export default class SlowestFirst extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => Number(SLOWEST.test(b.path)) - Number(SLOWEST.test(a.path)));
  }
}
