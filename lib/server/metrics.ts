import type { Capacity } from '../targets/target.js';

export const METRICS_TYPE = 'text/plain; version=0.0.4';

/** What a node counts. No label holds a client's text. */
export class Metrics {
  receivedBytes = 0;
  sentBytes = 0;
  openUploads = 0;
  private readonly requests = new Map<string, { count: number; seconds: number }>();

  countRequest(operation: string, status: number, seconds: number): void {
    const labels = `{operation="${operation}",status="${status}"}`;
    const sum = this.requests.get(labels) ?? { count: 0, seconds: 0 };
    this.requests.set(labels, { count: sum.count + 1, seconds: sum.seconds + seconds });
  }

  /** In Prometheus's text format. */
  render(capacity: Capacity | undefined): string {
    const byRequest = (field: 'count' | 'seconds') =>
      Object.fromEntries([...this.requests].map(([labels, sum]) => [labels, sum[field]]));
    return [
      family('requests_total', 'Requests answered.', byRequest('count')),
      family('request_seconds_total', 'Time spent answering.', byRequest('seconds')),
      family('received_bytes_total', 'Shard bytes received.', this.receivedBytes),
      family('sent_bytes_total', 'Shard bytes sent.', this.sentBytes),
      family('open_uploads', 'Uploads in progress.', this.openUploads),
      family('disk_size_bytes', 'Size of the file system.', capacity?.totalBytes ?? {}),
      family('disk_free_bytes', 'Free space on the file system.', capacity?.freeBytes ?? {}),
      family('resident_memory_bytes', 'Memory that the process holds.', process.memoryUsage.rss()),
    ].join('');
  }
}

function family(suffix: string, help: string, values: number | Record<string, number>): string {
  const name = `shardsmith_node_${suffix}`;
  const samples = Object.entries(typeof values === 'number' ? { '': values } : values);
  const lines = samples.map(([labels, value]) => `${name}${labels} ${value}\n`);
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n${lines.join('')}`;
}
