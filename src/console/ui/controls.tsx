import type { ComponentChild, ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { useSession } from '../session.js';

export function Opens({
  dialog,
  children,
  ...button
}: {
  dialog: ComponentChild;
  class?: string;
  children: ComponentChildren;
}) {
  const { open } = useSession();
  return (
    <button type="button" {...button} onClick={() => open(dialog)}>
      {children}
    </button>
  );
}

interface SwitchProps<Value> {
  label: string;
  value: Value;
  options: [value: Value, text: string][];
  onChange(this: void, value: NoInfer<Value>): void;
}

export function Switch<Value extends string | number>({
  label,
  value,
  options,
  onChange,
}: SwitchProps<Value>) {
  return (
    <div class="switch" role="group" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </div>
  );
}

interface PagerProps {
  onPrevious?: (() => void) | false;
  onNext?: (() => void) | false;
  children?: ComponentChildren;
}

export function Pager({ onPrevious, onNext, children }: PagerProps) {
  if (!onPrevious && !onNext) return null;
  return (
    <footer class="pager">
      <span class="muted">{children}</span>
      <button aria-disabled={!onPrevious} onClick={onPrevious || undefined}>
        Previous
      </button>
      <button aria-disabled={!onNext} onClick={onNext || undefined}>
        Next
      </button>
    </footer>
  );
}

/** For the API's listings, where each page gives the cursor of the next. */
export function useCursor(): { after: string | undefined; pagerTo: (next: string | null) => PagerProps } {
  const [cursors, setCursors] = useState<string[]>([]);
  const after = cursors.at(-1);
  return {
    after,
    pagerTo: (next) => ({
      children: `Page ${cursors.length + 1}`,
      onPrevious: cursors.length > 0 && (() => setCursors(cursors.slice(0, -1))),
      onNext: next !== null && next !== after && (() => setCursors([...cursors, next])),
    }),
  };
}
