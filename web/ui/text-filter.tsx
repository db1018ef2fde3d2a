import { TextInput } from "@mantine/core";
import { useState } from "react";

interface TextFilterProps {
  label: string;
  placeholder: string;
  value: string | undefined;
  validate(text: string): unknown;
  /** Shown on blur if `validate` rejects the text. */
  errorText: string;
  onChange(value: string | undefined): void;
}

/** Calls `onChange` whenever the text is valid or empty. */
export function TextFilter({ value, validate, errorText, onChange, ...inputProps }: TextFilterProps) {
  const [draft, setDraft] = useState<string>();
  const [focused, setFocused] = useState(false);
  const isValid = (text: string) => text.trim() === "" || !!validate(text.trim());
  const text = draft ?? value ?? "";
  return (
    <TextInput
      {...inputProps}
      size="xs"
      value={text}
      error={!focused && !isValid(text) && errorText}
      onFocus={() => setFocused(true)}
      onBlur={() => {
        setFocused(false);
        if (isValid(text)) setDraft(undefined);
      }}
      onChange={({ currentTarget }) => {
        setDraft(currentTarget.value);
        if (isValid(currentTarget.value)) onChange(currentTarget.value.trim() || undefined);
      }}
    />
  );
}
