import { normalizeIp } from '@nestjs/throttler';

const ADDRESS_WITH_PORT = /^\[(.+)\](?::\d+)?$|^([\d.]+):\d+$/;

/**
 * One key for one caller: IPv4 however it is spelt, an IPv6 /64, and no port, which some proxies forward.
 * `address` is the framework's `request.ip`, which believes forwarded headers only from a trusted proxy.
 */
export function addressKey(address: string | undefined): string {
  if (address === undefined) return 'unknown';
  if (!address.includes(':')) return address;
  const [, bracketed, dotted] = ADDRESS_WITH_PORT.exec(address) ?? [];
  return normalizeIp(bracketed ?? dotted ?? address);
}
