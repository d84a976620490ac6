import { InvalidArgumentError } from 'commander';
import type { Tags } from '../protocol/messages.js';

export function wholeNumber(min: number, max = 2 ** 31 - 1): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

export function limitOrNone(text: string): number | 'none' {
  return text === 'none' ? text : wholeNumber(1)(text);
}

export function addTag(text: string, tags: Tags = {}): Tags {
  const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('It must be NAME=VALUE.');
  if (Object.hasOwn(tags, name)) throw new InvalidArgumentError('That tag is given twice.');
  return { ...tags, [name]: value };
}

export function addItem(text: string, items: string[] = []): string[] {
  return [...items, text];
}
