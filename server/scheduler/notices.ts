import type { CheckResult } from "../../shared/contracts/check-result.ts";
import type { NoticeKind } from "../../shared/contracts/states.ts";
import type { LiveState } from "../state/live-state.ts";
import type { Notice } from "../state/rows.ts";
import type { Tx } from "../state/transaction.ts";

type Evidence = Record<string, unknown>;

const MAX_EVIDENCE_COUNT = 5;
const SINGLE_FAILURE_TTL_MS = 3_600_000;

const getNoticeId = (kind: NoticeKind, subject: string) => `${kind}:${subject}`;

export const getCheckSubject = ({ id, site }: CheckResult): string => (site ? `${id}/${site}` : id);

export const findNotice = (state: LiveState, kind: NoticeKind, subject: string): Notice | undefined =>
  state.notices.get(getNoticeId(kind, subject));

/** Reports a fault that is not an address's. `notice_raised` is emitted once, until it is dismissed. */
export function raiseNotice(tx: Tx, kind: NoticeKind, subject: string, evidence: Evidence): void {
  const id = getNoticeId(kind, subject);
  const existing = tx.notices.get(id);
  tx.notices.put({
    id,
    kind,
    subject,
    count: (existing?.count ?? 0) + 1,
    evidence: [...(existing?.evidence ?? []), evidence].slice(-MAX_EVIDENCE_COUNT),
    first_at: existing?.first_at ?? tx.now,
    last_at: tx.now,
  });
  if (!existing) tx.emitEvent("notice_raised", {}, { kind, subject, evidence });
}

export function deleteNotice(tx: Tx, notice: Notice, actor: string | null): void {
  const { kind, subject, count } = notice;
  tx.notices.delete(notice);
  tx.emitEvent("notice_dismissed", { actor }, { kind, subject, count });
}

/** Called on a passed self-check. Dismisses a notice of one failure after SINGLE_FAILURE_TTL_MS. */
export function expireSingleFailureNotice(tx: Tx, validatorId: string): void {
  const notice = tx.notices.get(getNoticeId("validator_self_check", validatorId));
  if (notice?.count === 1 && tx.now - notice.last_at >= SINGLE_FAILURE_TTL_MS) deleteNotice(tx, notice, null);
}
