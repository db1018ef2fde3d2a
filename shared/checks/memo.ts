/** A cache of values shared by the checks of one `ServerCheckRunner`. */
export class Memo {
  private readonly entries = new Map<string, { value: unknown; close(): void }>();

  /** Returns the value for `key`, creating it on first use. A key's first word identifies the value's type. */
  get<T>(key: string, create: () => T, close?: (value: T) => void): T {
    const cached = this.entries.get(key);
    if (cached) return cached.value as T;
    const value = create();
    this.entries.set(key, { value, close: () => close?.(value) });
    return value;
  }

  close(): void {
    for (const entry of this.entries.values()) entry.close();
    this.entries.clear();
  }
}
