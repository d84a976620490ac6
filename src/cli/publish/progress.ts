import { figure, inert, note } from '../output.js';

const REDRAW_MS = 100;
const CLEAR_LINE = '\r\x1b[K';

/** On a terminal, one line that is rewritten. Elsewhere, only each new reason for waiting. */
export class Progress {
  private readonly startedAt = performance.now();
  private readonly reasonsGiven = new Set<string>();
  private drawnAt = -Infinity;

  advance(published: number): void {
    const now = performance.now();
    if (now - this.drawnAt < REDRAW_MS) return;
    const rate = Math.round((published * 1000) / (now - this.startedAt));
    this.draw(`${figure(published)} published, ${figure(rate)} a second`);
    this.drawnAt = now;
  }

  wait(published: number, reason: string): void {
    if (!process.stderr.isTTY && !this.reasonsGiven.has(reason)) note(`Waiting: ${reason}`);
    this.reasonsGiven.add(reason);
    this.draw(`${figure(published)} published, waiting: ${reason}`);
  }

  end(): void {
    this.draw('');
  }

  private draw(text: string): void {
    const { isTTY, columns } = process.stderr;
    if (isTTY) process.stderr.write(CLEAR_LINE + inert(text).slice(0, (columns || 80) - 1));
  }
}
