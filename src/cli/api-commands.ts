import { type Command, Option } from 'commander';
import { LIMITS } from '../protocol/limits.js';
import { ALGORITHMS } from '../rate-limiting/core/policy.js';
import { createKey, listKeys, revokeKey } from './keys.js';
import { addItem, addTag, limitOrNone, wholeNumber } from './option-values.js';
import { publish } from './publish/publish.js';
import { pull } from './pull.js';
import { redrive } from './redrive.js';
import { status } from './status.js';
import { subscribe } from './subscribe.js';

function apiCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .optionsGroup('Common options:')
    .option('--url <url>', 'default: WEIR_URL, or HOST and PORT')
    .option('--key <key>', 'default: WEIR_KEY, WEIR_ADMIN_KEY, or the one in the data folder')
    .option('--json', 'print JSON')
    .optionsGroup('Options:');
}

/** The commands that call a running bus. */
export function addApiCommands(program: Command): void {
  apiCommand(program, 'status [client] [type]', 'show queues, fullest first, or one in detail').action(
    status,
  );

  apiCommand(program, 'subscribe <client> <type>', 'create a subscription, or change some of its settings')
    .option('--max-queue-length <n|none>', 'refuse messages past this many', limitOrNone)
    .addOption(
      new Option('--on-overflow <what>', 'fail the publish, or miss the message').choices(['reject', 'drop']),
    )
    .option('--max-concurrency <n|none>', 'most messages in flight at once', limitOrNone)
    .option('--rate-limit <n|none>', 'most deliveries in an interval', limitOrNone)
    .option('--interval-ms <ms>', "the rate limit's interval", wholeNumber(1, LIMITS.delayMs))
    .addOption(new Option('--algorithm <name>', "the rate limit's algorithm").choices(ALGORITHMS))
    .option('--burst <n>', "the token bucket's capacity", wholeNumber(1))
    .option('--lease-ms <ms>', 'how long a receiver has for a message', wholeNumber(1, LIMITS.leaseMs))
    .option('--max-attempts <n|none>', 'past it, a message is a dead letter', limitOrNone)
    .option('--retry-delay-ms <ms>', 'after the first failed attempt; it doubles', wholeNumber(0))
    .option('--max-retry-delay-ms <ms>', 'where the doubling stops', wholeNumber(0))
    .option('--webhook <url|none>', 'deliver by POST to this URL')
    .option('--webhook-timeout-ms <ms>', 'how long the webhook has to answer', wholeNumber(1))
    .addOption(new Option('--pause', 'stop delivery, but not intake').conflicts('resume'))
    .option('--resume', 'deliver again')
    .action(subscribe);

  apiCommand(program, 'publish <type> [message]', 'send a message, a file, or one message a line')
    .option('--file <file>', 'send the file as one message; - is standard input')
    .option('--lines [file]', 'send each line of the file, or of standard input')
    .option('--content-type <type>', 'default: UTF-8 text, or bytes with --file')
    .option('--priority <0-9>', 'higher first', wholeNumber(0, LIMITS.priority))
    .option('--delay-ms <ms>', 'deliver no earlier', wholeNumber(0, LIMITS.delayMs))
    .option('--tag <name=value>', 'may be repeated', addTag)
    .option('--idempotency-key <key>', 'for 24 hours, a rerun with this key makes no duplicates')
    .option('--from-line <n>', 'skip the lines before this one', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .option(
      '--batch-size <n>',
      `most lines in a request (default: ${LIMITS.batchMessages})`,
      wholeNumber(1, LIMITS.batchMessages),
    )
    .option('--max-wait-ms <ms>', 'give up when refused for this long (default: never)', wholeNumber(0))
    .action(publish);

  apiCommand(program, 'pull <client> <type>', 'print messages, and acknowledge those printed')
    .option('--max <n>', 'stop after this many (default: 1)', wholeNumber(1))
    .option('--all', 'go on until none is ready')
    .addOption(new Option('--follow', 'go on until interrupted').conflicts(['all', 'waitMs']))
    .option('--wait-ms <ms>', 'when none is ready, wait this long for one', wholeNumber(0, LIMITS.waitMs))
    .action(pull);

  apiCommand(program, 'redrive <client> <type> [ids...]', 'deliver dead letters again')
    .option('--all', 'all of them')
    .action(redrive);

  const keys = program.command('keys').description("create, list and revoke a client's keys");
  apiCommand(keys, 'create <client>', 'print a new key; makes the client if it is new')
    .option('--can-send <type>', 'also let the client send this type, or * for all; may be repeated', addItem)
    .action(createKey);
  apiCommand(keys, 'list <client>', "list the ids of a client's keys").action(listKeys);
  apiCommand(keys, 'revoke <client> <id>', 'revoke a key on every instance').action(revokeKey);
}
