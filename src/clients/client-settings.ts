import { Allow, ArrayMaxSize, IsArray } from 'class-validator';
import { checkName } from '../input/fields.js';
import { checkRateLimit, SenderRateLimitRules } from '../input/rate-limit-setting.js';
import { checkSettings, MayBeOmitted } from '../input/settings.js';
import type { ClientSettings } from '../protocol/settings.js';

export const DEFAULT_CLIENT_SETTINGS: ClientSettings = { canSend: [], rateLimit: null };

class ClientRules implements Partial<ClientSettings> {
  @MayBeOmitted()
  @ArrayMaxSize(1000)
  @IsArray()
  canSend?: string[];

  @Allow()
  rateLimit?: ClientSettings['rateLimit'];
}

export function checkClientSettings(value: unknown): Partial<ClientSettings> {
  const settings = checkSettings(ClientRules, value);
  if (settings.canSend) {
    const types = settings.canSend.map((type, index) =>
      type === '*' ? type : checkName(`canSend[${index}]`, type),
    );
    settings.canSend = [...new Set(types)];
  }
  if (settings.rateLimit !== undefined && settings.rateLimit !== null) {
    settings.rateLimit = checkRateLimit(SenderRateLimitRules, settings.rateLimit);
  }
  return settings;
}
