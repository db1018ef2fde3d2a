/** The subset of saxen's API that is used here. The package ships no types. */
declare module "saxen" {
  export class Parser {
    on(event: "openTag", handler: (tag: string, attributes: () => Record<string, string>) => void): void;
    on(event: "closeTag", handler: (tag: string) => void): void;
    on(event: "text", handler: (value: string, decode: (value: string) => string) => void): void;
    write(xml: string): void;
    end(): void;
  }
}
