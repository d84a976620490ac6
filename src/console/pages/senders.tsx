import { useState } from 'preact/hooks';
import { HISTORY_MS, type SenderOptions } from '../../protocol/statistics.js';
import { Switch } from '../ui/controls.js';
import { Loaded, PageHeading } from '../ui/layout.js';
import { useReading } from '../use-reading.js';
import { SenderTable } from './sender-table.js';

const ROWS = 100;

export function SendersPage() {
  const [windowMs, setWindowMs] = useState(60_000);
  const [sort, setSort] = useState<Required<SenderOptions>['sort']>('volume');
  const reading = useReading(
    (api, signal) => api.getSenderStatistics({ windowMs, sort, limit: ROWS }, signal),
    [windowMs, sort],
  );
  return (
    <>
      <PageHeading
        title="Senders"
        note={`Messages by sender and type, over all instances. The top ${ROWS} are shown.`}
      >
        <Switch
          label="Order"
          value={sort}
          onChange={setSort}
          options={[
            ['volume', 'By volume'],
            ['refusals', 'By refusals'],
          ]}
        />
        <Switch
          label="Period"
          value={windowMs}
          onChange={setWindowMs}
          options={[
            [60_000, '1 min'],
            [600_000, '10 min'],
            [HISTORY_MS, '1 hour'],
          ]}
        />
      </PageHeading>
      <Loaded reading={reading}>
        {({ senders }) => (
          <div class="panel">
            <SenderTable senders={senders} withTypes />
          </div>
        )}
      </Loaded>
    </>
  );
}
