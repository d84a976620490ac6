import type { GroupLimits, GroupView, SubscriptionView } from '../../protocol/settings.js';
import { readThenWrite } from '../../sdk/read-then-write.js';
import type { Api } from '../api.js';
import { count, groupName, queueName, rateLimit } from '../format.js';
import { editsIn } from '../forms/edits.js';
import type { Entries } from '../forms/entries.js';
import { Fields, NumberField, TickField } from '../forms/fields.js';
import { useSession } from '../session.js';
import { ActionButton, Opens } from '../ui/controls.js';
import { FormDialog } from '../ui/dialog.js';
import { RateLimitFields, rateLimitIn } from './rate-limit-fields.js';

type Props = { queue: SubscriptionView; group: GroupView };

/** The bus replaces a group's limits whole, so the change is applied to the limits that it has now. */
async function changeLimits(
  api: Api,
  { queue, group }: Props,
  changeOf: (latest: GroupLimits) => GroupLimits,
): Promise<void> {
  await readThenWrite(
    async () => (await api.findGroup(queue, group.name))?.limits ?? null,
    (limits) =>
      api.putGroup(queue, group.name, { ...limits, ...changeOf(limits ?? {}), ifUnchanged: { limits } }),
  );
}

function limitsIn(form: Entries): GroupLimits {
  const unlimited = (name: string) => (form.ticked(`without.${name}`) ? null : undefined);
  return {
    maxQueueLength: form.number('maxQueueLength') ?? unlimited('maxQueueLength'),
    maxConcurrency: form.number('maxConcurrency') ?? unlimited('maxConcurrency'),
    rateLimit: rateLimitIn(form) ?? unlimited('rateLimit'),
  };
}

function GroupLimitsDialog({ queue, group }: Props) {
  const { api } = useSession();
  const own = group.limits ?? {};
  const shared: GroupLimits = queue.groups ?? {};
  const save = async (form: Entries): Promise<string> => {
    await changeLimits(api, { queue, group }, (latest) => editsIn(form, limitsIn, latest));
    return `Saved the limits of ${groupName(group.name)}`;
  };
  const exemption = (name: keyof GroupLimits, label: string) =>
    (shared[name] || own[name] === null) && (
      <TickField label={label} name={`without.${name}`} value={own[name] === null} />
    );
  return (
    <FormDialog
      title="Limit the group"
      subject={`${groupName(group.name)} in ${queueName(queue)}`}
      action="Save"
      onSubmit={save}
    >
      <p>Where a field is empty, the group has the limit that every group has, shown in grey.</p>
      <Fields>
        <NumberField
          label="Bound"
          name="maxQueueLength"
          value={own.maxQueueLength}
          placeholder={shared.maxQueueLength ? count(shared.maxQueueLength) : 'No bound'}
        />
        <NumberField
          label="Most in flight"
          name="maxConcurrency"
          value={own.maxConcurrency}
          placeholder={shared.maxConcurrency ? count(shared.maxConcurrency) : 'No limit'}
        />
        <RateLimitFields
          label="Deliveries"
          setting={own.rateLimit}
          placeholder={shared.rateLimit ? rateLimit(shared.rateLimit) : 'No limit'}
        />
      </Fields>
      {exemption('maxQueueLength', 'Exempt from the shared bound')}
      {exemption('maxConcurrency', 'Exempt from the shared concurrency')}
      {exemption('rateLimit', 'Exempt from the shared rate')}
    </FormDialog>
  );
}

/** Resuming also lifts a hold that a receiver asked for. */
export function GroupButtons({ queue, group }: Props) {
  const { api } = useSession();
  const isPaused = group.limits?.paused === true;
  const toggle = async (): Promise<string> => {
    await changeLimits(api, { queue, group }, () => ({ paused: !isPaused }));
    return `${isPaused ? 'Resumed' : 'Paused'} the group ${groupName(group.name)}`;
  };
  return (
    <>
      <Opens class="small" dialog={<GroupLimitsDialog queue={queue} group={group} />}>
        Limit group
      </Opens>
      <ActionButton class="small" perform={toggle}>
        {isPaused ? 'Resume group' : 'Pause group'}
      </ActionButton>
    </>
  );
}
