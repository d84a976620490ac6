import { median } from '../harness/statistics.js';

export const threeDigits = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

const isWeir = ({ contender }) => contender.startsWith('Weir');
const moreIsBetter = (unit) => /\/s$|second/.test(unit);

/** Groups rows by their work. Each gains its `median`, and `ratio`: how many times better the group's first row is. */
export function byWork(rows) {
  return [...new Set(rows.map(({ work }) => work))].map((work) => {
    const group = rows.filter((row) => row.work === work);
    const [first] = group.filter(({ samples }) => samples);
    const compared = group.map((row) => {
      if (!row.samples) return row;
      const [own, firsts] = [median(row.samples), median(first.samples)];
      const ratio = moreIsBetter(row.unit) ? firsts / own : own / firsts;
      return { ...row, isWeir: isWeir(row), median: own, ratio: row === first ? undefined : ratio };
    });
    return { work, rows: compared };
  });
}

export const HEADINGS = ['Work', 'Contender', 'Median', 'Unit', 'Range', 'Ratio'];
export const RIGHT_ALIGNED = [false, false, true, false, true, true];

/** The text of a table's cells, line by line. */
export function cells(rows) {
  return byWork(rows).flatMap((group) =>
    group.rows.map((row, index) => {
      const names = [index === 0 ? group.work : '', row.contender];
      if (row.missing) return [...names, 'skipped', `needs ${row.missing}`, '', ''];
      const range = [Math.min(...row.samples), Math.max(...row.samples)].map(threeDigits).join(' to ');
      const ratio = Number.isFinite(row.ratio) ? `${row.ratio.toFixed(2)}×` : '';
      return [...names, threeDigits(row.median), row.unit, row.samples.length > 1 ? range : '', ratio];
    }),
  );
}
