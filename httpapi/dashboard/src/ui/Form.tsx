import { Button, FileInput, MultiSelect, NumberInput, PasswordInput, Select, Switch, Textarea, TextInput } from "@mantine/core";
import { useRef, useState, type FormEvent, type ReactNode } from "react";
import { Problem, within, type Attempt } from "../api/client";
import { Failure } from "./parts";

export type Control<T> = {
  label: string;
  description?: string;
  required?: boolean;
  error?: string;
  value: T | undefined;
  onChange: (value: T | undefined) => void;
};

export type Field<V> = {
  [Name in keyof V & string]-?: {
    name: Name;
    label: string;
    hint?: string;
    required?: boolean;
    placeholder?: string;
    autoComplete?: string;
    type?: "email" | "url" | "password" | "number" | "lines" | "code" | "switch" | "datetime-local" | "date" | "file" | "many";
    options?: (string | { value: string; label: string })[];
    /** Draws a control of its own. */
    render?: (control: Control<NonNullable<V[Name]>>, values: Partial<V>) => ReactNode;
    /** Fields that are emptied when this one changes, since their choices depend on it. */
    resets?: (keyof V)[];
    when?: (values: Partial<V>) => unknown;
  };
}[keyof V & string];

export type FormSpec<V> = {
  fields?: (Field<V> | false)[];
  initial?: { [Name in keyof V]?: V[Name] | null };
  /** Submit only what differs from `initial`, as a PATCH wants it. Otherwise, only what is not empty. */
  patch?: boolean;
  verb?: string;
  danger?: boolean;
  submit: (values: V) => Promise<unknown>;
};

type Values = Record<string, unknown>;

function Input({ field, control, first }: { field: Field<Values>; control: Control<unknown>; first: boolean }) {
  const { value, onChange, ...labels } = control;
  const common = { ...labels, placeholder: field.placeholder, autoComplete: field.autoComplete ?? "off" };
  // A dialog that begins with a text gives it the focus.
  const text = {
    ...common,
    "data-autofocus": first || undefined,
    value: (value ?? "") as string,
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
  };
  switch (field.type) {
    case "password":
      return <PasswordInput {...text} />;
    case "lines":
      return <Textarea {...text} rows={2} />;
    case "code":
      return <Textarea {...text} rows={16} spellCheck={false} classNames={{ input: "mono" }} />;
    case "number":
      return <NumberInput {...common} min={0} allowDecimal={false} hideControls value={(value ?? "") as number} onChange={onChange} />;
    case "switch":
      return <Switch {...labels} checked={!!value} onChange={(event) => onChange(event.target.checked)} />;
    case "file":
      return <FileInput {...labels} placeholder="Choose a file" value={(value ?? null) as File} onChange={onChange} />;
    case "many":
      return (
        <MultiSelect
          {...common}
          required={false}
          withAsterisk={labels.required}
          data={field.options}
          value={(value ?? []) as string[]}
          onChange={onChange}
        />
      );
    default:
      if (!field.options) return <TextInput {...text} type={field.type} />;
      return (
        <Select
          {...common}
          data={field.options}
          searchable={field.options.length > 12}
          limit={100}
          allowDeselect={!field.required}
          value={(value ?? null) as string}
          onChange={onChange}
        />
      );
  }
}

const isEmpty = (value: unknown) => value === undefined || value === null || value === "" || (Array.isArray(value) && !value.length);

/** Every form. It shows the server's verdict on each field beside that field. */
export function Form<V>({ onCancel, wide, ...spec }: FormSpec<V> & { onCancel?: () => void; wide?: boolean }) {
  const initial: Values = spec.initial ?? {};
  const [values, setValues] = useState(initial);
  const [error, setError] = useState<unknown>();
  const [busy, setBusy] = useState(false);
  const attempt = useRef<Attempt>(undefined);
  const fields = ((spec.fields ?? []) as (Field<Values> | false)[]).filter((field) => !!field).filter((field) => !field.when || field.when(values));
  const faults = (error instanceof Problem && error.document.errors) || [];

  async function submit(event: FormEvent) {
    event.preventDefault();
    const missing = fields.filter(({ name, required }) => required && isEmpty(values[name]));
    if (missing.length)
      return setError(new Problem({ detail: "Something is missing.", errors: missing.map(({ name }) => ({ field: name, message: "is required" })) }));
    const given = Object.entries(values).filter(([name, value]) => (spec.patch ? value !== initial[name] : !isEmpty(value)));
    setBusy(true);
    setError(undefined);
    attempt.current ??= { began: Date.now(), keys: new Map() };
    await within(attempt.current, () => spec.submit(Object.fromEntries(given) as V)).then(() => (attempt.current = undefined), setError);
    setBusy(false);
  }

  return (
    <form className="stack" onSubmit={submit}>
      {fields.map((field) => {
        const fault = faults.find((fault) => fault.field.split(/[.[]/)[0] === field.name);
        const control = {
          label: field.label,
          description: field.hint,
          required: field.required,
          error: fault && `${field.label} ${fault.message}`,
          value: values[field.name] ?? undefined,
          onChange: (value: unknown) =>
            setValues((old) => ({ ...old, ...Object.fromEntries((field.resets ?? []).map((name) => [name, undefined])), [field.name]: value })),
        };
        return (
          <div key={field.name}>
            {field.render ? field.render(control, values) : <Input field={field} control={control} first={field === fields[0]} />}
          </div>
        );
      })}
      <Failure error={error} />
      <div className="row end">
        {onCancel && (
          <Button variant="default" onClick={onCancel}>
            Cancel
          </Button>
        )}
        <Button type="submit" fullWidth={wide} loading={busy} color={spec.danger ? "red.9" : undefined}>
          {spec.verb ?? "Save"}
        </Button>
      </div>
    </form>
  );
}

export const nameField = { name: "name", label: "Name", required: true } as const;
export const descriptionField = { name: "description", label: "Description", type: "lines" } as const;
