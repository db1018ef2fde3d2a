/** Control characters are not allowed in XML even when escaped, and direction marks could disguise text. */
const UNSAFE = /[&<>"']|[^\P{Cc}\t\n]|[\p{Cs}\p{Bidi_Control}\uFFFE\uFFFF]/gu;

/** Fast path: most strings need no escaping. */
const PLAIN = /^[\w .,:;@/-]*$/;

/** Makes any text safe inside an XML or HTML element or a quoted attribute. */
export const escapeMarkup = (text: string): string =>
  PLAIN.test(text)
    ? text
    : text.replace(UNSAFE, (character) =>
        `&<>"'`.includes(character) ? `&#${character.charCodeAt(0)};` : "\uFFFD",
      );
