import { sleep } from '../../base/clock.js';
import { hasCode, ShardsmithError, throwIfAborted } from '../../base/errors.js';
import { allShards, stripeCapacity } from '../../format/layout.js';
import { wholeStripesIn } from '../../format/spans.js';
import { coderOf } from '../../stripe/group.js';
import type { ShardFailure } from '../../stripe/shard-upload.js';
import { storedGroup } from '../../stripe/stored-group.js';
import { StripedReader } from '../../stripe/striped-reader.js';
import { newToken } from '../catalog/catalog.js';
import type { Transaction } from '../catalog/database.js';
import { findGroup, type Group, raiseGeneration, voidCopiesOf } from '../catalog/groups.js';
import { deadlines, findExclusiveLease, findOverdueLease, releaseLease, updateLease } from '../catalog/leases.js';
import { findObject, getObject, publish } from '../catalog/objects.js';
import type { LeaseRow } from '../catalog/schema.js';
import { nextSerial } from '../catalog/settings.js';
import type { Context } from '../context.js';
import { decodableStripes } from '../decisions/safe-length.js';
import { quote } from '../keys.js';
import { Topology } from '../targets/topology.js';
import { examineShards } from '../upkeep/examine.js';
import { type Entry, GroupChain } from './group-chain.js';
import { Lease } from './lease.js';

const POLL_MS = 100;

function recoveryLimits({ limits }: Context) {
  const limitMs = Math.min(limits.claimMs, limits.leaseSoftMs);
  return { softMs: limitMs, hardMs: limitMs };
}

/** The first step of recovery: fences whoever holds the lease, writer or recoverer, before any shard is looked at. */
export async function takeOver(context: Context, transaction: Transaction, old: LeaseRow): Promise<LeaseRow> {
  const { db, now } = transaction;
  const epoch = await nextSerial(transaction);
  const changes = { holder: newToken(), kind: 'recovery', epoch, ...deadlines(now, recoveryLimits(context)) } as const;
  await updateLease(db, old.holder, changes);
  if (old.open_group) {
    await raiseGeneration(db, old.open_group);
    await voidCopiesOf(transaction, old.version, old.open_group);
  }
  return { ...old, ...changes };
}

/**
 * Keeps what can be confirmed of the writer's open group, and closes the object in one commit. The bytes go into a
 * group with a new id, since a paused writer still has the old files open. Returns the object's length.
 */
export async function recover(context: Context, row: LeaseRow, force: boolean, signal?: AbortSignal): Promise<number> {
  const lease = new Lease(context, row, recoveryLimits(context), signal);
  let chain = new GroupChain(context, lease, 0);
  try {
    const { survivor, open } = await context.catalog.read(async (db) => {
      const object = await findObject(db, row.key);
      // A `create` replaces the old version only at its first sync, and this one never got there.
      if (object && object.version !== row.version) return { survivor: object };
      return { open: row.open_group ? await findGroup(db, row.open_group) : undefined };
    }, lease.signal);
    let recordCopy: Entry | undefined;
    if (open) {
      chain = new GroupChain(context, lease, open.label.offset);
      recordCopy = await copyConfirmedBytes(context, open, chain, force).catch(async (error) => {
        if (!force || lease.signal.aborted) throw error;
        await chain.abortGroup();
        return undefined;
      });
    }
    return await lease.finish(async (transaction) => {
      await recordCopy?.(transaction);
      return (survivor ?? (await publish(transaction, row))).length;
    });
  } catch (error) {
    const retryMs = context.limits.claimMs;
    await chain.abandon(async ({ db, now }) => {
      await updateLease(db, row.holder, { kind: 'orphan', soft_at: now, hard_at: now + retryMs });
    });
    throw error;
  }
}

async function copyConfirmedBytes(context: Context, group: Group, chain: GroupChain, force: boolean): Promise<Entry> {
  const { signal } = chain.lease;
  const { description } = group;
  const coder = coderOf(description, context.io);
  const findings = await examineShards(context, await Topology.load(context, signal), group, signal);
  const unjudged = (cause: ShardsmithError | undefined) => {
    const message = `cannot recover ${quote(group.label.key)} while so many of its targets are down`;
    const details = { key: group.label.key };
    return new ShardsmithError('ERR_UNAVAILABLE', `${message}: ${cause?.message}`, details, { cause });
  };
  const away = findings.filter(({ verdict }) => verdict === 'away');
  const answered = findings.filter(({ verdict }) => verdict !== 'away').map(({ copy }) => copy.shard);
  if (!force && away.length > 0 && !coder.canDecode(answered)) throw unjudged(away[0]!.error);

  const found = findings.filter(({ size }) => size !== undefined);
  const sizes = allShards(description).map((shard) => found.find(({ copy }) => copy.shard === shard)?.size);
  const stripes = decodableStripes(
    coder,
    sizes.map((size) => size && wholeStripesIn(description, size)),
  );
  const seal = found.find((finding) => finding.seal)?.seal;
  const extent = seal ?? { length: stripes * stripeCapacity(description), digests: undefined };
  const sources = await context.targets.sourcesOf(
    group,
    found.map(({ copy }) => copy),
  );
  const reader = new StripedReader(storedGroup({ ...description, ...extent }, sources, context.io), context.io);
  try {
    for await (const views of reader.chunks({ signal })) for (const view of views) await chain.write(view);
  } catch (error) {
    throwIfAborted(signal);
    // The first stripe that checksums do not confirm is the end, unless a target is what failed.
    if (!hasCode(error, 'ERR_UNRECOVERABLE')) throw error;
    const outage = (error.details.failures as ShardFailure[]).find((failure) => failure.error.code !== 'ERR_NOT_FOUND');
    if (outage && !force) throw unjudged(outage.error);
  } finally {
    await reader.close();
  }
  return chain.seal();
}

/** A recoverer that was too slow has not failed: another one is doing its work. */
export function unlessOvertaken(error: unknown): undefined {
  if (!hasCode(error, 'ERR_LEASE_LOST')) throw error;
}

export function isRecoveryUnderWay(lease: LeaseRow, now: number): boolean {
  return lease.kind === 'recovery' && now < lease.soft_at;
}

export function pauseForRecovery(context: Context, signal?: AbortSignal): Promise<void> {
  return sleep(POLL_MS, { ...context.io, signal });
}

/** Takes the lease from its writer at once. A recovery that is under way is waited for, unless it dies. */
export async function forceRecovery(context: Context, key: Uint8Array, signal?: AbortSignal): Promise<number> {
  for (;;) {
    const outcome = await context.catalog.write(async (transaction) => {
      const lease = await findExclusiveLease(transaction.db, key);
      if (!lease) return { length: (await getObject(transaction.db, key)).length };
      return isRecoveryUnderWay(lease, transaction.now) ? {} : { taken: await takeOver(context, transaction, lease) };
    }, signal);
    if (outcome.length !== undefined) return outcome.length;
    const length = outcome.taken && (await recover(context, outcome.taken, true, signal).catch(unlessOvertaken));
    if (length !== undefined) return length;
    await pauseForRecovery(context, signal);
  }
}

/** Recovers writers past their hard limit, and discards such puts. `onEach` gets the error of one that must wait. */
export async function recoverOverdue(
  context: Context,
  signal: AbortSignal | undefined,
  onEach: (key: string, error?: ShardsmithError) => void,
): Promise<void> {
  let startedAt: number | undefined;
  for (;;) {
    const lease = await context.catalog.write(async (transaction) => {
      // Those that fail here come due again, and must wait for the next round.
      startedAt ??= transaction.now;
      const overdue = await findOverdueLease({ ...transaction, now: startedAt });
      if (overdue?.kind === 'put') await releaseLease(transaction, overdue);
      return overdue && overdue.kind !== 'put' ? takeOver(context, transaction, overdue) : overdue;
    }, signal);
    if (!lease) return;
    if (lease.kind === 'put') continue;
    const error = await recover(context, lease, false, signal).then(
      () => undefined,
      (thrown) => thrown,
    );
    throwIfAborted(signal);
    if (!hasCode(error, 'ERR_LEASE_LOST')) onEach(Buffer.from(lease.key).toString(), error);
  }
}
