import { invalid } from '../../common/weir.exception.js';
import { Field, fieldsOf } from '../../input/declaration.js';
import { checkName } from '../../input/fields.js';
import { asRead, ifAbsent } from '../../input/preconditions.js';
import {
  choice,
  list,
  moment,
  name,
  nullable,
  optional,
  refined,
  shown,
  sizedText,
  text,
  uuid,
} from '../../input/kinds.js';
import { senderRate, type SenderRateLimitSetting } from './rate-limits.js';

const nameOrAll = refined(shown<string>(name.schema), (path, type) =>
  type === '*' ? type : checkName(path, type),
);
const messageTypes = refined(list(nameOrAll, { maxItems: 1000 }), (_path, types) => [...new Set(types)]);

export class ClientSettings {
  @Field(messageTypes, 'The message types that it may publish, or `["*"]` for all.')
  canSend!: string[];

  @Field(senderRate, 'Counts messages, not requests.')
  rateLimit!: SenderRateLimitSetting | null;
}

export class ClientPut extends ClientSettings {
  @Field(ifAbsent) ifAbsent?: boolean;
}

export class ClientPatch extends ClientSettings {
  @Field(asRead<Partial<ClientSettings>>(Object.keys(fieldsOf(ClientSettings))))
  ifUnchanged?: Partial<ClientSettings>;
}

export class ClientView extends ClientSettings {
  @Field(name) name!: string;
  @Field(moment) createdAt!: string;
}

const label = refined(sizedText(1, 100), (path, given) => {
  if (/[\p{Cc}\p{Cs}]/u.test(given))
    throw invalid(`${path} must be well-formed text without control characters`);
  return given;
});

export class KeyOptions {
  @Field(optional(label), 'Tells the key from the others in a listing.') label?: string;
}

export class KeyView {
  @Field(uuid) id!: string;
  @Field(nullable(text)) label!: string | null;
  @Field(nullable(text), 'Its first characters. Null for a key made by Weir 0.1.0.') prefix!: string | null;
  @Field(moment) createdAt!: string;
}

export class NewKey {
  @Field(uuid) id!: string;
  @Field(text, 'Shown this once.') key!: string;
}

/** Whom the request's key belongs to. */
export class Identity {
  @Field(choice(['admin', 'viewer', 'client'])) role!: 'admin' | 'viewer' | 'client';
  @Field(name, "The client's name, or else the role.") name!: string;
}
