// A process that opens the built embedded database and runs the SQL its parent sends.
import pg from 'pg';
import { openEmbeddedDatabase } from '../../dist/src/database/embedded/embedded-database.js';

const fatal = [];
try {
  const database = await openEmbeddedDatabase(process.argv[2], {
    onFatal: (error) => fatal.push(error.message),
  });
  const pool = new pg.Pool(database.poolOptions);
  process.on('message', async (statements) => {
    const results = await Promise.allSettled(statements.map((sql) => pool.query(sql)));
    process.send({ results: results.map(({ value, reason }) => reason?.message ?? value.rows), fatal });
  });
  process.on('disconnect', async () => {
    await pool.end();
    await database.close();
  });
  process.send({ opened: true });
} catch (error) {
  process.send({ refusal: error.message });
}
