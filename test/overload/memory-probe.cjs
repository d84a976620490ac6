// Preloaded into a server, whose memory it reports on stderr.
const { isMainThread } = require('node:worker_threads');

function report() {
  const { rss, heapUsed } = process.memoryUsage();
  const peak = process.resourceUsage().maxRSS * 1024;
  process.stderr.write(`memory ${JSON.stringify({ rss, heapUsed, peak })}\n`);
}

if (isMainThread) setInterval(report, 200).unref();
