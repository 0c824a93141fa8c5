// ISA-L called from C, and the memory limit. bench/contenders/programs.mts describes the protocol.
// Usage: isal POOL [avx2]

#include <crc.h>
#include <erasure_code.h>
#include <raid.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kMostShards = 256, kMostJobs = 64, kPoolStep = 4099, kPage = 4096 };

typedef struct Job Job;
struct Job {
  void (*run)(Job*), (*encode)(Job*);
  int k, m, bytes, lost;
  uint8_t *arena, *tables;
  // The data, the parity, and then as much scratch as the operation needs.
  uint8_t* shards[2 * kMostShards];
  uint32_t checksums[kMostShards];
};

static void (*init_tables)(int, int, uint8_t*, uint8_t*) = ec_init_tables;
static void (*multiply)(int, int, int, uint8_t*, uint8_t**, uint8_t**) = ec_encode_data;
static unsigned (*crc)(uint8_t*, int, unsigned) = crc32_iscsi;

static void fail(const char* message) {
  fprintf(stderr, "isal: %s\n", message);
  exit(1);
}

// The routines that ISA-L chooses on a CPU without GFNI and AVX-512.
static void use_avx2(void) {
#ifdef __x86_64__
  extern unsigned crc32_iscsi_01(uint8_t*, int, unsigned);
  init_tables = ec_init_tables_base;
  multiply = ec_encode_data_avx2;
  crc = crc32_iscsi_01;
#else
  fail("AVX2 needs an x86-64 CPU");
#endif
}

static void take_checksums(Job* job) {
  for (int i = 0; i < job->k + job->m; i++) job->checksums[i] = ~crc(job->shards[i], job->bytes, ~0u);
}

static void encode(Job* job) { multiply(job->bytes, job->k, job->m, job->tables, job->shards, job->shards + job->k); }

static void encode_xor(Job* job) { xor_gen(job->k + 1, job->bytes, (void**)job->shards); }

static void encode_with_checksums(Job* job) {
  job->encode(job);
  take_checksums(job);
}

// Rebuilds the first `lost` shards from the k after them.
static void decode(Job* job) {
  multiply(job->bytes, job->k, job->lost, job->tables, job->shards + job->lost, job->shards);
}

static void decode_xor(Job* job) {
  job->shards[job->k + 1] = job->shards[0];
  xor_gen(job->k + 1, job->bytes, (void**)job->shards + 1);
}

static void verify(Job* job) {
  uint8_t** scratch = job->shards + job->k + job->m;
  multiply(job->bytes, job->k, job->m, job->tables, job->shards, scratch);
  for (int i = 0; i < job->m; i++)
    if (memcmp(scratch[i], job->shards[job->k + i], job->bytes) != 0) fail("the parity does not verify");
}

static void verify_xor(Job* job) {
  if (xor_check(job->k + 1, job->bytes, (void**)job->shards) != 0) fail("the parity does not verify");
}

static void update(Job* job) {
  const uint8_t *before = job->shards[0], *after = job->shards[job->k + job->m];
  uint8_t* change = job->shards[job->k + job->m + 1];
  for (int at = 0, bytes = job->bytes; at < bytes; at++) change[at] = before[at] ^ after[at];
  ec_encode_data_update(job->bytes, job->k, job->m, 0, job->tables, change, job->shards + job->k);
}

// Reads k shards and writes m, as a coder must, but multiplies nothing.
static inline void stream_with(Job* job, int prefetch_bytes) {
  typedef uint8_t Line __attribute__((vector_size(64), aligned(1)));
  const int k = job->k, m = job->m, bytes = job->bytes;
  for (int at = 0; at + 2 * (int)sizeof(Line) <= bytes; at += 2 * sizeof(Line)) {
    Line first = {0}, second = {0};
    for (int i = 0; i < k; i++) {
      const Line* lines = (const Line*)(job->shards[i] + at);
      if (prefetch_bytes) __builtin_prefetch((const uint8_t*)lines + prefetch_bytes);
      if (prefetch_bytes) __builtin_prefetch((const uint8_t*)(lines + 1) + prefetch_bytes);
      first ^= lines[0];
      second ^= lines[1];
    }
    for (int i = k; i < k + m; i++) {
      Line* lines = (Line*)(job->shards[i] + at);
      lines[0] = first;
      lines[1] = second;
    }
  }
}

static void stream(Job* job) { stream_with(job, 0); }

static void stream_with_prefetch(Job* job) { stream_with(job, 512); }

// Copies one half of the shards onto the other, which touches as many bytes as a coder does.
static void copy(Job* job) {
  const size_t half = (size_t)(job->k + job->m) * job->bytes / 2;
  memcpy(job->shards[0] + (half + 63) / 64 * 64, job->shards[0], half);
}

static void lose_shards(Job* job, uint8_t* matrix) {
  static uint8_t inverse[kMostShards * kMostShards];
  if (gf_invert_matrix(matrix + job->lost * job->k, inverse, job->k) != 0) fail("the loss cannot be decoded");
  init_tables(job->k, job->lost, inverse, job->tables);
  for (int i = 0; i < job->lost; i++) memset(job->shards[i], 0, job->bytes);
}

static void prepare(Job* job, FILE* pool) {
  static uint8_t matrix[kMostShards * kMostShards];
  char operation[16], family[16];
  size_t stride, offset;
  if (scanf("%15s %15s %d %d %d %d %zu %zu %*d", operation, family, &job->k, &job->m, &job->bytes, &job->lost, &stride,
            &offset) != 8)
    fail("cannot parse the job");
  const int k = job->k, m = job->m, is_xor = strcmp(family, "xor") == 0;
  const int count = k + m + (strcmp(operation, "verify") == 0 ? m : strcmp(operation, "update") == 0 ? 2 : 0);
  job->arena = aligned_alloc(kPage, (count * stride / kPage + 2) * kPage);
  job->tables = aligned_alloc(64, 64 * k * m);
  if (!job->arena || !job->tables) fail("out of memory");
  for (int i = 0; i < count; i++) {
    job->shards[i] = job->arena + offset + i * stride;
    fseek(pool, i * kPoolStep, SEEK_SET);
    if (fread(job->shards[i], job->bytes, 1, pool) != 1) fail("the pool is too short");
  }

  gf_gen_cauchy1_matrix(matrix, k + m, k);
  if (is_xor) memset(matrix + k * k, 1, k);
  init_tables(k, m, matrix + k * k, job->tables);
  const int can_xor = is_xor && (stride | offset) % 32 == 0;  // xor_gen needs aligned buffers.
  job->encode = can_xor ? encode_xor : encode;
  if (strcmp(operation, "encode") == 0) {
    job->run = job->encode;
  } else if (strcmp(operation, "checksum") == 0) {
    job->run = encode_with_checksums;
  } else if (strcmp(operation, "stream") == 0) {
    job->run = stream;
  } else if (strcmp(operation, "prefetch") == 0) {
    job->run = stream_with_prefetch;
  } else if (strcmp(operation, "memcpy") == 0) {
    job->run = copy;
  } else if (strcmp(operation, "decode") == 0) {
    encode(job);
    lose_shards(job, matrix);
    job->run = can_xor ? decode_xor : decode;
  } else {
    encode(job);
    job->run = strcmp(operation, "verify") != 0 ? update : can_xor ? verify_xor : verify;
  }

  job->run(job);
  if (job->run != encode_with_checksums) take_checksums(job);
  for (int i = 0; i < k + m; i++) printf("%u ", job->checksums[i]);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  static Job jobs[kMostJobs];
  int job_count = 0;
  FILE* pool = argc > 1 ? fopen(argv[1], "rb") : NULL;
  if (!pool) fail("cannot open the pool");
  if (argc > 2) use_avx2();

  for (char request[16]; scanf("%15s", request) == 1; puts(""), fflush(stdout)) {
    int index, calls;
    if (strcmp(request, "version") == 0) {
      printf("%s, from C", ISAL_RELEASE);
    } else if (strcmp(request, "prepare") == 0 && job_count < kMostJobs) {
      prepare(&jobs[job_count++], pool);
    } else if (strcmp(request, "run") == 0 && scanf("%d %d", &index, &calls) == 2) {
      const double start = now();
      while (calls-- > 0) jobs[index].run(&jobs[index]);
      printf("%.9f", now() - start);
    } else if (strcmp(request, "clear") == 0) {
      for (; job_count > 0; job_count--) {
        free(jobs[job_count - 1].arena);
        free(jobs[job_count - 1].tables);
      }
    } else {
      fail("cannot follow the request");
    }
  }
  return 0;
}
