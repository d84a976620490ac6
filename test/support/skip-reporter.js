/** Names the suites that were skipped for want of a server, and fails the run if it is CI's. */
export default class SkipReporter {
  #skipped = [];

  onRunComplete(_contexts, { testResults }) {
    const pending = testResults
      .flatMap((file) => file.testResults)
      .filter((test) => !['passed', 'failed'].includes(test.status));
    this.#skipped = [...new Set(pending.map((test) => test.ancestorTitles.join(' › ') || test.title))];
    if (this.#skipped.length > 0) console.error(`\nSkipped:\n  ${this.#skipped.join('\n  ')}`);
  }

  getLastError() {
    if (process.env.WEIR_TEST_FORBID_SKIPS && this.#skipped.length > 0)
      return new Error('Tests were skipped');
  }
}
