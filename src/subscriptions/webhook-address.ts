import { BlockList, isIP } from 'node:net';

const forbidden = new BlockList();
forbidden.addSubnet('169.254.0.0', 16);
forbidden.addSubnet('fe80::', 10, 'ipv6');
// 169.254.0.0/16 behind NAT64, and the two cloud metadata services that are not link-local.
forbidden.addSubnet('64:ff9b::a9fe:0', 112, 'ipv6');
forbidden.addAddress('fd00:ec2::254', 'ipv6');
forbidden.addAddress('100.100.100.200');

/** True for a link-local address, where clouds serve a machine's credentials. False for a host name. */
export function isForbiddenAddress(host: string): boolean {
  const address = host.replaceAll(/^\[|\]$|%.*/g, '');
  const family = isIP(address);
  return family !== 0 && forbidden.check(address, family === 6 ? 'ipv6' : 'ipv4');
}
