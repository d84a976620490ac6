export type Locale = 'ru' | 'en';

export interface WeirOptions {
  /** PostgreSQL 14 or later. The bus keeps its tables in the schema `weir`, and opens its own pool. */
  databaseUrl?: string;
  /** The folder of an embedded database, in place of `databaseUrl`. */
  dataDir?: string;
  /** Connections to PostgreSQL, plus one that listens for wake-ups. Default 10. */
  poolSize?: number;
  /** Without one, only clients' keys open the HTTP API. */
  adminKey?: string;
  /** Opens `/metrics` and nothing else. */
  metricsKey?: string;
  /** The language of the overflow text. Default `ru`. */
  locale?: Locale;
  /** The embedded database has failed and cannot go on. Default: throws, which ends the process. */
  onFatal?(this: void, error: Error): void;
}

export const WEIR_OPTIONS = Symbol('WEIR_OPTIONS');

const KEY_PATTERN = /^[\x21-\x7e]+$/;
const NAMES = ['databaseUrl', 'dataDir', 'poolSize', 'adminKey', 'metricsKey', 'locale', 'onFatal'];

/** `nameOf` gives an option's name as the user wrote it. No message repeats a value that may be a secret. */
export function checkOptions(
  options: WeirOptions,
  nameOf = (option: keyof WeirOptions): string => option,
): WeirOptions {
  const require = (holds: boolean, option: keyof WeirOptions, rule: string): void => {
    if (!holds) throw new Error(`${nameOf(option)} ${rule}`);
  };
  const { databaseUrl, dataDir, poolSize = 10, locale = 'ru' } = options;
  for (const name of Object.keys(options))
    require(NAMES.includes(name), name as keyof WeirOptions, 'is not an option of Weir');
  require(Boolean(databaseUrl ?? dataDir), 'databaseUrl', `or ${nameOf('dataDir')} must be set`);
  require(databaseUrl === undefined ||
    /^postgres(ql)?:\/\//.test(
      databaseUrl,
    ), 'databaseUrl', 'must look like postgres://user:password@host:5432/database');
  require(Number.isInteger(poolSize) &&
    poolSize >= 2 &&
    poolSize <= 1000, 'poolSize', 'must be a whole number from 2 to 1000');
  require(locale === 'ru' || locale === 'en', 'locale', 'must be ru or en');
  for (const option of ['adminKey', 'metricsKey'] as const) {
    const key = options[option];
    require(key === undefined || KEY_PATTERN.test(key), option, 'must be printable ASCII without spaces');
  }
  require(options.metricsKey === undefined ||
    options.metricsKey !== options.adminKey, 'metricsKey', `must differ from ${nameOf('adminKey')}`);
  return options;
}
