import { parseXml, XmlElement } from '@rgrove/parse-xml';

export type { XmlElement };

/** The root element, or undefined if the text is not XML. */
export function parseDocument(text: string): XmlElement | undefined {
  try {
    // S3 sends blanks ahead of a slow reply, to keep the connection alive.
    return parseXml(text.trim()).root ?? undefined;
  } catch {
    return undefined;
  }
}

export function childrenOf(parent: XmlElement | undefined, name: string): XmlElement[] {
  return (
    parent?.children.filter((child): child is XmlElement => child instanceof XmlElement && child.name === name) ?? []
  );
}

export function textOf(parent: XmlElement | undefined, name: string): string | undefined {
  return childrenOf(parent, name)[0]?.text;
}

export function escapeXml(text: string): string {
  return text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}
