import { spawn } from 'node:child_process';
import { existsSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { eventually, findProgram, freePort, stopProcess } from '../../test/support/processes.ts';

// What Debian puts on the PATH is a wrapper that runs the system's own node, as the system's user.
const DEBIAN_SCRIPT = '/usr/lib/rabbitmq/bin/rabbitmq-server';
const program = existsSync(DEBIAN_SCRIPT) ? DEBIAN_SCRIPT : findProgram('rabbitmq-server');
const epmdProgram = findProgram('epmd');

export const rabbitMissing = program && epmdProgram ? undefined : 'rabbitmq-server';

/** Packages install it in a folder that is named for its version. */
export const rabbitVersion = () => program && /\d+\.\d+\.\d+/.exec(realpathSync(program))?.[0];

/** A throwaway node with an epmd of its own. AMQP, epmd and Erlang's distribution listen on loopback only. */
export async function startRabbit() {
  const folder = mkdtempSync(join(tmpdir(), 'weir-rabbitmq-'));
  const [port, epmdPort, distributionPort] = await Promise.all([freePort(), freePort(), freePort()]);
  writeFileSync(join(folder, 'rabbitmq.conf'), `listeners.tcp.1 = 127.0.0.1:${port}\n`);
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    ERL_EPMD_ADDRESS: '127.0.0.1',
    ERL_EPMD_PORT: epmdPort,
    ERL_AFLAGS: '-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}',
    RABBITMQ_NODENAME: 'bench@localhost',
    RABBITMQ_DIST_PORT: distributionPort,
    RABBITMQ_CONF_ENV_FILE: join(folder, 'rabbitmq-env.conf'),
    RABBITMQ_CONFIG_FILE: join(folder, 'rabbitmq.conf'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(folder, 'enabled_plugins'),
    RABBITMQ_MNESIA_BASE: join(folder, 'data'),
    RABBITMQ_LOG_BASE: join(folder, 'log'),
    // Its runtime guide advises against busy waiting where the cores are shared.
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '+sbwt none +sbwtdcpu none +sbwtdio none',
  };
  const [epmd, node] = [epmdProgram, program].map((path) =>
    spawn(path, [], { env, cwd: folder, stdio: 'ignore' }),
  );
  const url = `amqp://127.0.0.1:${port}`;
  const stop = async () => {
    await stopProcess(node);
    await stopProcess(epmd);
    rmSync(folder, { recursive: true, force: true });
  };
  try {
    await (await eventually(() => connect(url), 60_000)).close();
    return { url, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
