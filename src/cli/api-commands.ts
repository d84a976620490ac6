import { type Command, type CommandOptions, Option } from 'commander';
import { LIMITS } from '../protocol/limits.js';
import { GROUPS_BY_DEFAULT, listGroups, resetGroup, setGroup } from './groups.js';
import { createKey, listKeys, revokeKey } from './keys.js';
import { addLimitFlags } from './limit-flags.js';
import { addItem, addTag, moment, wholeNumber } from './option-values.js';
import { peek, PEEKED_BY_DEFAULT, showMessage } from './peek.js';
import { publish } from './publish/publish.js';
import { pull } from './pull.js';
import { redrive } from './redrive.js';
import { replay } from './replay.js';
import { status } from './status.js';
import { addSubscribeFlags, rotateSecret, subscribe } from './subscribe.js';

function apiCommand(parent: Command, usage: string, description: string, options?: CommandOptions): Command {
  return parent
    .command(usage, options)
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

  addSubscribeFlags(
    apiCommand(program, 'subscribe <client> <type>', 'create a subscription, or change some of its settings'),
  ).action(subscribe);

  apiCommand(program, 'publish <type> [message]', 'send a message, a file, or one message a line')
    .option('--file <file>', 'send the file as one message; - is standard input')
    .option('--lines [file]', 'send each line of the file, or of standard input')
    .option('--content-type <type>', 'default: UTF-8 text, or bytes with --file')
    .option('--priority <0-9>', 'higher first', wholeNumber(0, LIMITS.priority))
    .option('--delay-ms <ms>', 'deliver no earlier', wholeNumber(0, LIMITS.delayMs))
    .option('--tag <name=value>', 'may be repeated', addTag)
    .option('--idempotency-key <key>', 'for 24 hours, a rerun with this key makes no duplicates')
    .addOption(
      new Option('--if-no-subscribers <what>', 'when nobody would get it (default: refuse)').choices([
        'refuse',
        'ignore',
      ]),
    )
    .option('--traceparent <context>', 'a W3C trace context, handed to the receiver')
    .option('--from-line <n>', 'skip the lines before this one', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .option(
      '--batch-size <n>',
      `most lines in a request (default: ${LIMITS.batchMessages})`,
      wholeNumber(1, LIMITS.batchMessages),
    )
    .option('--max-wait-ms <ms>', 'give up when refused for this long (default: never)', wholeNumber(0))
    .action(publish);

  apiCommand(program, 'pull <client> <type>', 'print messages, and remove them from the queue')
    .option('--max <n>', 'stop after this many (default: 1)', wholeNumber(1))
    .option('--all', 'go on until none is ready')
    .addOption(new Option('--follow', 'go on until interrupted').conflicts(['all', 'waitMs']))
    .option('--wait-ms <ms>', 'when none is ready, wait this long for one', wholeNumber(0, LIMITS.waitMs))
    .addHelpText(
      'after',
      '\nA printed message is acknowledged, even if a pipe such as `| head` discards it.\nTo look without taking, use `weir peek`.',
    )
    .action(pull);

  apiCommand(program, 'peek <client> <type>', 'print messages, and leave them in the queue')
    .option('--max <n>', `stop after this many (default: ${PEEKED_BY_DEFAULT})`, wholeNumber(1))
    .option('--all', 'go on to the end')
    .option('--dead', 'print dead letters instead')
    .option('--search <text>', 'only those with this text in the body or a tag')
    .action(peek);

  apiCommand(
    program,
    'message <client> <type> <id>',
    "show one message's state, attempts and last error",
  ).action(showMessage);

  apiCommand(program, 'redrive <client> <type> [ids...]', 'deliver dead letters again')
    .option('--all', 'all of them')
    .action(redrive);

  apiCommand(program, 'replay <client> <type> [ids...]', 'deliver retained messages again')
    .option('--from <time>', 'those published since this time, as in 2027-01-31T09:00Z', moment)
    .option('--to <time>', 'and until this one (default: now)', moment)
    .option('--after <next>', 'go on where an earlier replay stopped')
    .action(replay);

  apiCommand(program, 'rotate-secret <client> <type>', "print a new secret for a subscription's webhook")
    .option(
      '--grace-ms <ms>',
      'the old one signs too for this long (default: 24 hours)',
      wholeNumber(0, LIMITS.delayMs),
    )
    .action(rotateSecret);

  const groups = program.command('groups').description("list a subscription's groups, and limit one of them");
  apiCommand(groups, 'list <client> <type>', 'list groups, longest first', { isDefault: true })
    .option('--all', `more than the first ${GROUPS_BY_DEFAULT}`)
    .action(listGroups);
  addLimitFlags(
    apiCommand(groups, 'set <client> <type> <name>', "change a group's own limits; the others stay"),
  )
    .addOption(new Option('--pause', "stop the group's delivery, but not its intake").conflicts('resume'))
    .option('--resume', 'deliver again')
    .action(setGroup);
  apiCommand(groups, 'reset <client> <type> <name>', "remove a group's own limits and its pause").action(
    resetGroup,
  );

  const keys = program.command('keys').description("create, list and revoke a client's keys");
  apiCommand(keys, 'create <client>', 'print a new key; makes the client if it is new')
    .option('--can-send <type>', 'also let the client send this type, or * for all; may be repeated', addItem)
    .option('--label <text>', 'tells the key from the others in a listing')
    .action(createKey);
  apiCommand(keys, 'list <client>', "list a client's keys").action(listKeys);
  apiCommand(keys, 'revoke <client> <id>', 'revoke a key on every instance').action(revokeKey);
}
