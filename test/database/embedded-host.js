// A process that opens the built embedded database and runs the SQL its parent sends.
import { on } from 'node:events';
import pg from 'pg';
import { openEmbeddedDatabase } from '../../dist/src/database/embedded/embedded-database.js';

const fatal = [];
try {
  const database = await openEmbeddedDatabase(process.argv[2], {
    onFatal: (error) => fatal.push(error.message),
  });
  const pool = new pg.Pool(database.poolOptions);
  process.send({ opened: true });
  for await (const [statements] of on(process, 'message', { close: ['disconnect'] })) {
    const results = await Promise.allSettled(statements.map((sql) => pool.query(sql)));
    process.send({ results: results.map(({ value, reason }) => reason?.message ?? value.rows), fatal });
  }
  await pool.end();
  await database.close();
} catch (error) {
  process.send({ refusal: error.message });
}
