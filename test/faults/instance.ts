import { resolve } from 'node:path';
import { spawnBus } from '../support/bus-process.ts';
import { eventually } from '../support/processes.ts';
import { startProxy } from '../support/tcp-proxy.ts';

const nodeArgs = [`--require=${resolve('test/faults/skewed-clock.cjs')}`];

/** The built server behind an address that outlives its restarts. An exit that nobody asked for is a surprise. */
export async function createInstance(env, history) {
  const front = await startProxy();
  const instance = {
    front,
    origin: `http://127.0.0.1:${front.port}`,
    mayExit: false,
    /** It refuses to start while the database is down, so this tries again, as a supervisor would. */
    async start() {
      const bus = await eventually(() => spawnBus(env, { nodeArgs }), 120_000);
      Object.assign(instance, { bus, child: bus.child, mayExit: false });
      front.targetPort = Number(new URL(bus.url).port);
      bus.child.once('exit', (code) => {
        front.targetPort = undefined;
        if (!instance.mayExit) history.surprises.push(`An instance exited with ${code}: ${bus.stderr}`);
        const traces = bus.stdout.split('\n').filter((line) => line.includes('"stack"'));
        history.surprises.push(...traces);
      });
    },
    async stop(signal) {
      instance.mayExit = true;
      const code = await instance.bus?.stop(signal);
      if (signal === 'SIGTERM' && code !== 0)
        history.surprises.push(`SIGTERM gave exit code ${code}: ${instance.bus.stderr}`);
    },
  };
  return instance;
}
