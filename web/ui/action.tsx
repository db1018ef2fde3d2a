import { Button, type ButtonProps } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { type Identity, useHasRole } from "../api/queries.ts";
import { tCommon } from "../i18n/common.ts";
import { FormDialog, type FormDialogProps } from "./dialog.tsx";
import { showToast } from "./toasts.tsx";

interface ControlProps extends Omit<ButtonProps, "children"> {
  label: string;
  /** The button is hidden from users with a lower role. */
  minRole: Identity["role"];
}

export function DialogButton(props: ControlProps & { children(close: () => void): ReactNode }) {
  const { label, minRole, children, ...buttonProps } = props;
  const [open, setOpen] = useState(false);
  if (!useHasRole(minRole)) return null;
  return (
    <>
      <Button variant="default" {...buttonProps} onClick={() => setOpen(true)}>
        {label}
      </Button>
      {open && children(() => setOpen(false))}
    </>
  );
}

type FormButtonProps = ControlProps & Pick<FormDialogProps<unknown>, "onSubmit" | "children">;

/** A button that opens a form dialog, whose `title` defaults to `label`. */
export function FormButton(props: FormButtonProps & { title?: string; submitLabel?: string }) {
  const { title = props.label, submitLabel = tCommon("add"), onSubmit, children, ...buttonProps } = props;
  return (
    <DialogButton {...buttonProps}>
      {(close) => (
        <FormDialog title={title} submitLabel={submitLabel} onSubmit={onSubmit} onClose={close}>
          {children}
        </FormDialog>
      )}
    </DialogButton>
  );
}

interface ActionProps<Output> extends ControlProps {
  action(): Promise<Output>;
  /** Returns the success toast's text, for changes that are not otherwise visible. */
  formatSuccess?(output: Output): string;
}

/** A button that runs `action` without confirmation. */
export function ActionButton<Output>(props: ActionProps<Output>) {
  const { label, minRole, action, formatSuccess, ...buttonProps } = props;
  const { mutate, isPending } = useMutation({
    mutationFn: action,
    onSuccess: (output) => showToast(formatSuccess?.(output) ?? null),
    onError: showToast,
  });
  if (!useHasRole(minRole)) return null;
  return (
    <Button variant="default" {...buttonProps} loading={isPending} onClick={() => mutate()}>
      {label}
    </Button>
  );
}

/** A button that opens a confirmation dialog. `description` states the consequences. */
export function ConfirmButton<Output>(
  props: ActionProps<Output> & { question: ReactNode; description: ReactNode; nonDestructive?: boolean },
) {
  const { question, description, nonDestructive, action, formatSuccess, ...buttonProps } = props;
  return (
    <DialogButton {...buttonProps}>
      {(close) => (
        <FormDialog
          title={question}
          submitLabel={buttonProps.label}
          danger={!nonDestructive}
          onSubmit={action}
          onClose={close}
          onSuccess={(output) => {
            close();
            showToast(formatSuccess?.(output) ?? null);
          }}
        >
          <div>{description}</div>
        </FormDialog>
      )}
    </DialogButton>
  );
}
