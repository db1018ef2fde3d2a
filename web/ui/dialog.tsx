import { Button, Group, Modal, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";
import { tCommon } from "../i18n/common.ts";
import { ErrorBanner } from "./query-view.tsx";

interface DialogProps {
  title: ReactNode;
  wide?: boolean;
  onClose(): void;
  children: ReactNode;
}

/** Open while mounted, so that its fields reset each time it opens. */
export function Dialog({ title, wide, onClose, children }: DialogProps) {
  const [triggerElement] = useState(document.activeElement as HTMLElement | null);
  useEffect(() => () => triggerElement?.focus(), [triggerElement]);
  const size = wide ? "xl" : "md";
  return (
    <Modal.Root opened onClose={onClose} size={size} closeOnClickOutside={false} returnFocus={false}>
      <Modal.Overlay backgroundOpacity={0.45} />
      <Modal.Content>
        <Modal.Body>
          <Group justify="space-between" wrap="nowrap" mb="sm">
            <Modal.Title fw={600}>{title}</Modal.Title>
            <Modal.CloseButton aria-label={tCommon("close")} />
          </Group>
          <Stack gap="sm">{children}</Stack>
        </Modal.Body>
      </Modal.Content>
    </Modal.Root>
  );
}

export type GetField = (name: string) => string;

export interface FormDialogProps<Output> extends DialogProps {
  submitLabel: string;
  danger?: boolean;
  disabled?: boolean;
  /** `getField` returns the value of the named input. */
  onSubmit(getField: GetField): Promise<Output>;
  /** Called instead of `onClose` after success. */
  onSuccess?(output: Output): void;
}

export function FormDialog<Output>(props: FormDialogProps<Output>) {
  const { submitLabel, danger, disabled, onSubmit, onClose, onSuccess = onClose, children } = props;
  const { mutate, error, isPending } = useMutation({
    mutationFn: (form: FormData) => onSubmit((name) => String(form.get(name) ?? "")),
    onSuccess: (output) => onSuccess(output),
  });
  const color = danger ? "red" : undefined;
  // Block closing while the mutation is pending: its error or new token is shown only in the dialog.
  return (
    <Dialog {...props} onClose={() => isPending || onClose()}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          mutate(new FormData(event.currentTarget));
        }}
      >
        <Stack gap="sm">
          {children}
          <div className="dialog-footer">
            <ErrorBanner error={error} />
            <Group justify="flex-end" gap="xs" mt="xs">
              <Button variant="default" disabled={isPending} onClick={onClose}>
                {tCommon("cancel")}
              </Button>
              <Button type="submit" color={color} disabled={disabled} loading={isPending}>
                {submitLabel}
              </Button>
            </Group>
          </div>
        </Stack>
      </form>
    </Dialog>
  );
}
