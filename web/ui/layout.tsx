import { Button, type ButtonProps, Group } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { createLink } from "@tanstack/react-router";
import { type ComponentProps, Fragment, type ReactNode, useId } from "react";
import { formatTime } from "../i18n/format.ts";
import { getLanguage } from "../i18n/texts.ts";

interface HeadingProps {
  title: string;
  note?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, note, actions, children }: HeadingProps) {
  useDocumentTitle(`${title} · ipvet`);
  return (
    <>
      <div className="page-header">
        <div>
          <h1>{title}</h1>
          {note && <p className="muted">{note}</p>}
        </div>
        {actions && <Group gap="xs">{actions}</Group>}
      </div>
      {children}
    </>
  );
}

type PanelProps = Omit<HeadingProps, "title"> & { title?: ReactNode };

export function Panel({ title, note, actions, children }: PanelProps) {
  const id = useId();
  return (
    <section className="panel" aria-labelledby={title ? id : undefined}>
      {title && (
        <div className="panel-header">
          <div>
            <h2 id={id}>{title}</h2>
            {note && <p className="muted small">{note}</p>}
          </div>
          {actions && <Group gap="xs">{actions}</Group>}
        </div>
      )}
      {children}
    </section>
  );
}

export const EmptyState = ({ children }: { children: ReactNode }) => <p className="empty">{children}</p>;

type DescriptionListProps = { items: (readonly [label: string, value: ReactNode])[]; spaced?: boolean };

/** Omits items whose value is null, undefined or empty. */
export const DescriptionList = ({ items, spaced }: DescriptionListProps) => (
  <dl className="description-list" data-spaced={spaced}>
    {items
      .filter(([, value]) => (value ?? "") !== "")
      .map(([label, value]) => (
        <Fragment key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
  </dl>
);

export const Stats = ({ children }: { children: ReactNode }) => <dl className="stats">{children}</dl>;

export const Stat = ({ label, children }: { label: ReactNode; children: ReactNode }) => (
  <div>
    <dt>{label}</dt>
    <dd>{children}</dd>
  </div>
);

export function Timestamp({ at, muted }: { at: string | null; muted?: boolean }) {
  const time = at && (
    <time dateTime={at} title={new Date(at).toLocaleString(getLanguage(), { timeZoneName: "short" })}>
      {formatTime(at)}
    </time>
  );
  return muted ? <span className="muted small">{time}</span> : time;
}

export const SmallButton = Button.withProps({ variant: "default", size: "xs" });

export const ButtonLink = createLink((props: ButtonProps & Omit<ComponentProps<"a">, "style">) => (
  <Button component="a" {...props} />
));
