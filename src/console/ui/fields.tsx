import type { ComponentChildren } from 'preact';
import { useId } from 'preact/hooks';

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  placeholder?: string;
  required?: boolean;
  autofocus?: boolean;
}

interface ControlProps {
  id: string;
  'aria-describedby': string | undefined;
}

export function Field({
  label,
  hint,
  children,
}: Pick<FieldProps, 'label' | 'hint'> & { children: (control: ControlProps) => ComponentChildren }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, 'aria-describedby': hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function TextField({ label, hint, value, ...input }: FieldProps & { value?: string }) {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <input
          {...control}
          {...input}
          defaultValue={value}
          autocomplete="off"
          autocapitalize="off"
          spellcheck={false}
        />
      )}
    </Field>
  );
}

export function NumberField({
  label,
  hint,
  value,
  min = 1,
  ...input
}: FieldProps & { value?: number | null; min?: number }) {
  return (
    <Field label={label} hint={hint}>
      {(control) => <input {...control} {...input} type="number" min={min} defaultValue={value ?? ''} />}
    </Field>
  );
}

interface ChoiceProps extends FieldProps {
  value: string;
  options: Record<string, string>;
  onChange?(this: void, value: string): void;
}

export function ChoiceField({ label, hint, name, value, options, onChange }: ChoiceProps) {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <select {...control} name={name} onChange={({ currentTarget }) => onChange?.(currentTarget.value)}>
          {Object.entries(options).map(([option, text]) => (
            <option key={option} value={option} selected={option === value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Fields({ legend, children }: { legend?: string; children: ComponentChildren }) {
  return (
    <fieldset>
      {legend && <legend>{legend}</legend>}
      {children}
    </fieldset>
  );
}

export function textIn(form: FormData, name: string): string {
  return ((form.get(name) ?? '') as string).trim();
}

/** Undefined if the field is empty. */
export function numberIn(form: FormData, name: string): number | undefined {
  return textIn(form, name) === '' ? undefined : Number(textIn(form, name));
}
