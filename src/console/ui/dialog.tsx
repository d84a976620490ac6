import { type ComponentChildren, createContext } from 'preact';
import { useContext, useId, useLayoutEffect, useRef } from 'preact/hooks';
import { useSession } from '../session.js';
import { useSubmit } from './use-submit.js';

export const DialogClosed = createContext(() => {});

interface DialogProps {
  title: string;
  /** What it is about, under the title. */
  subject?: string;
  wide?: boolean;
  children: ComponentChildren;
}

/** The browser's modal dialog keeps the focus inside, closes on Escape, and gives the focus back. */
export function Dialog({ title, subject, wide, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const onClosed = useContext(DialogClosed);
  const titleId = useId();
  useLayoutEffect(() => {
    dialog.current?.showModal();
    if (document.activeElement instanceof HTMLInputElement) document.activeElement.select();
  }, []);
  return (
    <dialog ref={dialog} class={wide ? 'wide' : undefined} aria-labelledby={titleId} onClose={onClosed}>
      <header>
        <h2 id={titleId}>{title}</h2>
        {subject && <p class="muted">{subject}</p>}
      </header>
      {children}
    </dialog>
  );
}

export function CloseButton({ children, autofocus }: { children: string; autofocus?: boolean }) {
  return (
    <button
      type="button"
      autofocus={autofocus}
      onClick={({ currentTarget }) => currentTarget.closest('dialog')?.close()}
    >
      {children}
    </button>
  );
}

interface FormDialogProps extends DialogProps {
  action: string;
  /** It cannot be undone, so the focus starts on Cancel. */
  destructive?: boolean;
  /** Resolves to the news of what it did. If it throws, the dialog stays, with the error and all that was typed. */
  onSubmit(this: void, form: FormData): Promise<string>;
}

export function FormDialog({ action, destructive, onSubmit, children, ...dialog }: FormDialogProps) {
  const { changed } = useSession();
  const { submit, busy, error } = useSubmit(async (form) => {
    changed(await onSubmit(new FormData(form)));
    form.closest('dialog')?.close();
  });
  return (
    <Dialog {...dialog}>
      <form onSubmit={submit}>
        <div class="dialog-body">{children}</div>
        <footer>
          {error && (
            <p class="error" role="alert">
              {error}
            </p>
          )}
          <CloseButton autofocus={destructive}>Cancel</CloseButton>
          <button class={destructive ? 'danger' : 'primary'} aria-disabled={busy}>
            {busy ? 'Working…' : action}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
